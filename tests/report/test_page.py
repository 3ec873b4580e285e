"""The page of the table alone, in Chromium."""

import re
from dataclasses import replace

import pytest

from capmatrix.report.answers.matrix import claimed_matrix, feature_rows
from capmatrix.report.page import table_page

FEATURES = (
    *("shfl-legacy", "redux", "redux-f32", "fp8-mma", "sparse-mma", "fp64-mma", "fences"),
    *("tcgen05-i8", "tcgen05-ws", "tcgen05-ld-red"),
)


@pytest.fixture(scope="module")
def part(table):
    """A table with a few features: ones that end, are partial, emulated or have quirks."""
    features = {name: table.features[name] for name in FEATURES}
    used = {
        form.instruction
        for feature in features.values()
        for form in table.matching(feature.patterns)
    }
    instructions = {name: entry for name, entry in table.instructions.items() if entry in used}
    return replace(table, features=features, instructions=instructions)


@pytest.fixture(scope="module")
def some(tmp_path_factory, part):
    path = tmp_path_factory.mktemp("page") / "some.html"
    path.write_text(table_page(part), encoding="utf-8")
    return path


def words(cell):
    if cell.support == "unsupported":
        return "unsupported, claimed"
    end = "only" if cell.last_ptx == cell.first_ptx else f"to {cell.last_ptx}"
    span = f"at PTX {cell.first_ptx} {end}" if cell.last_ptx else f"from PTX {cell.first_ptx}"
    quality = f", {cell.quality}" if cell.quality else ""
    support = "partly supported" if cell.support == "partial" else "supported"
    return f"{support} {span}{quality}, claimed"


def hold_against_the_terminal(reader, table, releases):
    rows = feature_rows(table)
    for release in releases:
        reader.choose(toolkit=release)
        kit = table.toolkit(release) if release else None
        expected = claimed_matrix(rows, kit.builds.targets if kit else table.grid.targets, kit)
        shown = {
            name: {target: re.sub(r" \(CUDA .*?\)", "", text) for target, text in row.items()}
            for name, row in reader.matrix().items()
        }
        assert shown == {
            name: {target: words(cell) for target, cell in row.items()}
            for name, row in expected.rows.items()
        }, release


def test_cells_say_what_the_terminal_says(read, some, part):
    hold_against_the_terminal(read(some), part, ["", "11.8", "12.8"])


@pytest.mark.slow
def test_the_whole_table_is_small_and_as_in_the_terminal(cli, read, table, tmp_path):
    done = cli("matrix", "--html", tmp_path / "all.html")
    assert (done.exit_code, done.output) == (0, "")
    assert (tmp_path / "all.html").stat().st_size < 500_000
    hold_against_the_terminal(read(tmp_path / "all.html"), table, ["", *map(str, table.toolkits)])


def test_targets_are_grouped_by_generation_and_one_can_be_chosen(read, some):
    reader = read(some)
    generations = reader.page.locator(".generations > [title]").all_text_contents()
    assert generations[-4:] == ["Ada", "Hopper", "Blackwell", "Rubin"]
    reader.choose(gpu="Hopper")
    assert reader.targets() == ["sm_90", "sm_90a"]


def test_a_feature_opens_to_instructions_and_forms_and_a_cell_to_its_requirement(read, some):
    reader = read(some)
    assert reader.says("tcgen05-i8", "sm_103a") == "unsupported, claimed"
    assert reader.cell("tcgen05-i8", "sm_100a").inner_text() == "12.8"
    reader.choose(versions="ptx")
    assert reader.cell("tcgen05-i8", "sm_100a").inner_text() == "8.6"
    assert reader.names("form") == []
    reader.row("shfl-legacy").get_by_role("link").click()
    reader.row("shfl-legacy", "instruction").get_by_role("link").click()
    reader.cell("shfl.up.b32", "sm_72", "form").click()
    text = reader.detail.inner_text()
    assert "supported at PTX 6.1 to 6.3" in text
    assert "sm_35 to sm_62, PTX 3.1 or later; or sm_70 to sm_75, PTX 5.1 to 6.3" in text
    reader.row("shfl-legacy").get_by_role("link").click()
    assert reader.names("form") == []


def test_search_finds_aliases_summaries_and_forms(read, some):
    reader = read(some)
    reader.search("F64-MMA")
    assert reader.names() == ["fp64-mma"]
    reader.search("warp maximum")
    assert reader.names() == ["redux-f32"]
    reader.search("xor redux")
    assert (reader.names(), reader.names("form")) == (["redux"], ["redux.sync.xor.b32"])
    reader.search("no-such-thing")
    assert reader.page.get_by_role("status").inner_text() == "Nothing matches."


def test_a_toolkit_brings_its_targets_and_versions(read, some):
    reader = read(some, "#q=redux&toolkit=11.8")
    assert reader.targets()[-2:] == ["sm_89", "sm_90"]
    assert {*reader.matrix()["redux-f32"].values()} == {"unsupported, claimed"}
    reader.choose(toolkit="13.0")
    assert reader.targets()[0] == "sm_75"


def test_the_address_leads_back_to_a_cell_with_its_filters(read, some):
    reader = read(some)
    reader.choose(toolkit="12.9")
    reader.search("xor redux")
    reader.cell("redux.sync.xor.b32", "sm_80", "form").click()
    shown, address = reader.detail.inner_text(), "#" + reader.page.url.split("#")[1]
    reader.cell("redux.sync.xor.b32", "sm_75", "form").click()
    reader.page.go_back()
    reader.detail.get_by_text("on sm_80").wait_for()

    reader = read(some, address)
    assert (reader.detail.inner_text(), reader.names()) == (shown, ["redux"])
    assert reader.targets()[0] == "sm_50"


def test_a_link_needs_only_a_name_and_scrolls_to_it(read, some, table):
    last = table.forms("tcgen05-ws")[-1].id.replace("+", "%2B")
    reader = read(some, f"#form={last}&target=sm_121a")
    assert reader.focused() == "sm_121a: unsupported, claimed"
    box = reader.page.locator(":focus").bounding_box()
    assert 0 < box["y"] < reader.detail.bounding_box()["y"] - box["height"]
    assert 200 < box["x"] < 1000 - box["width"]

    reader = read(some, "#q=shfl&feature=redux")
    assert (reader.focused(), reader.detail.is_visible()) == ("redux", False)


@pytest.mark.slow
def test_a_long_list_of_forms_comes_in_parts(read, some):
    reader = read(some, "#feature=tcgen05-ws&instruction=tcgen05-mma-ws")
    reader.press("Enter")
    assert len(reader.names("form")) == 100
    reader.page.get_by_role("button", name="Show more").click()
    names = reader.names("form")
    assert (len(names), reader.focused()) == (300, names[100])
    last = reader.page.locator("#rows > .form").last
    assert last.locator(".cell").count() == 0
    last.evaluate("row => row.scrollIntoView()")
    last.locator(".cell").first.wait_for()


def test_the_keyboard_alone_reaches_a_cell_and_comes_back(read, some):
    reader = read(some, "#generation=Hopper")
    reader.press("/", *"redux", "ArrowDown")
    assert reader.focused() == "redux"
    reader.press("Enter", "ArrowDown", "Space", "ArrowDown", "End")
    assert (
        reader.focused() == "sm_90a: supported from PTX 8.0 (CUDA 12.0 or later), native, claimed"
    )
    reader.press("ArrowLeft", "Enter")
    assert reader.detail.get_by_role("heading").first.inner_text() == "redux.sync.add.u32 on sm_90"
    reader.press("Tab")
    assert reader.focused() == "Copy link"
    reader.press("Escape")
    assert not reader.detail.is_visible()
    assert reader.focused() == "sm_90: supported from PTX 7.8 (CUDA 11.8 or later), native, claimed"
    reader.press("Control+Home")
    assert reader.focused() == "redux"


def test_the_options_of_matrix_narrow_the_page(cli, read, tmp_path):
    path = tmp_path / "narrow.html"
    cli("matrix", "fp8-mma", "--target=8.9", "--gpu=H100", "--toolkit=12.9", "--html", path)
    reader = read(path, "#evidence=emulated")
    assert reader.matrix() == {
        "fp8-mma": {
            "sm_89": "supported from PTX 8.4 (CUDA 12.4 or later), native, claimed",
            "sm_90a": "supported from PTX 8.4 (CUDA 12.4 or later), emulated, claimed",
        }
    }
    assert reader.page.locator("[name=toolkit] option").all_text_contents() == ["CUDA 12.9"]


def test_an_undefined_form_is_marked(cli, read, tmp_path):
    path, start = tmp_path / "page.html", "red.async.relaxed.cluster.mbarrier::complete_tx::bytes"
    cli("matrix", f"{start}.add.?64", "--target=90", "--html", path)
    reader = read(path, "#q=64")
    assert [reader.says(f"{start}.add.{name}", "sm_90", "form") for name in ("u64", "s64")] == [
        "supported from PTX 8.1 (CUDA 12.1 or later), claimed",
        "supported from PTX 8.1 (CUDA 12.8 or later), undefined, claimed",
    ]
    assert reader.page.locator("#rows .undefined").count() == 1


def test_a_page_that_cannot_be_written_is_an_error(cli, tmp_path):
    done = cli("matrix", "elect", "--html", tmp_path / "no/page.html")
    assert (done.exit_code, "cannot write" in done.output) == (2, True)
    assert cli("matrix", "--json", "--html", tmp_path / "page.html").exit_code == 2
    assert list(tmp_path.iterdir()) == []
