"""The one screen on which `run` ends, for results that are too large to make in a test."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace
from nights import Night

from capmatrix.report.answers.matrix import claimed_matrix, feature_rows
from capmatrix.report.runs.screen import HEIGHT, screen
from capmatrix.report.runs.screen.layout import folded
from capmatrix.results.schema import KnownIssue, Reproducer, Skip

OLDER = [f"12.{minor}.1" for minor in range(16)]


@pytest.fixture(scope="module")
def claimed(table):
    """Every feature on every target."""
    return claimed_matrix(feature_rows(table), table.grid.targets, None)


@pytest.fixture
def results(table, claimed):
    """A run that passed, with a matrix for these targets."""

    def on(targets=None, release="13.5"):
        targets = targets or [target.name for target in table.toolkit(release).builds.targets]
        rows = {
            name: {target: replace(row[target], evidence="accepted") for target in targets}
            for name, row in claimed.rows.items()
        }
        run = Night(toolkit=f"{release}.1")
        run.toolkit = replace(run.toolkit, targets=tuple(table.targets))
        made = run.saw("accepted", "a").results()
        made.matrices = [replace(claimed, toolkit=f"{release}.1", targets=targets, rows=rows)]
        return made

    return on


@pytest.fixture
def show(table):
    def lines(results):
        drawn = screen(results, table, Path("capmatrix-results"))
        texts = ["".join(text for text, _ in line) for line in drawn]
        assert (len(texts) <= HEIGHT, max(map(len, texts)) <= 100) == (True, True), "\n".join(texts)
        assert texts[-1] == "report: capmatrix-results/report.html"
        return texts

    return lines


def grid(lines):
    """What each row of the digest says, by its first name and by column."""
    start = next(index for index, line in enumerate(lines) if line.lstrip().startswith("sm_ "))
    columns = lines[start].split()[1:]
    rows = (line.split() for line in lines[start + 1 :] if len(line) == 100 and "; " not in line)
    return {
        row[0].rstrip(","): dict(zip(columns, row[-len(columns) :], strict=True)) for row in rows
    }


def rows_accounted_for(lines):
    """Those that the digest names, those behind a +N, and those that its last line counts."""
    labels = [
        line.split("  ")[0] for line in lines if line.split(" ")[0].rstrip(",") in grid(lines)
    ]
    named = sum(label.count(",") + 1 for label in labels)
    counts = re.findall(r" \+(\d+)$|^… and (\d+) more rows", "\n".join([*labels, *lines]), re.M)
    return named + sum(int(alike or others) for alike, others in counts)


def add_disagreements(results, kinds, each):
    file = "reproducers/griddepcontrol-launch_de-bfafe9f8-sm_90-ptx9.5"
    reproducer = Reproducer(f"{file}.ptx", "", f"/opt/cuda/bin/ptxas {file}.ptx -o {file}.cubin")
    cell = Night(toolkit=results.matrices[-1].toolkit).cell("", "refused", words=["why " * 60] * 9)
    results.disagreements += (
        replace(cell, form=f"kind{kind}.{'long.' * 20}{number}", reproducer=reproducer)
        for kind in range(kinds)
        for number in range(each)
    )


def test_a_default_run_shows_what_people_ask_about_and_counts_the_rest(results, show, claimed):
    lines = show(results())
    assert lines[0] == "Passed: ptxas 13.5.1 agrees with the table."
    rows = grid(lines)
    assert [column for column, cell in rows["wgmma"].items() if cell != "·"] == ["90"]
    assert [rows["tcgen05-mma"][column] for column in ("90", "100", "120-121")] == ["·", "f,a", "·"]
    assert [rows["tcgen05-i8"][column] for column in ("100", "103", "110")] == ["a", "·", "a"]
    assert [rows["fp8-mma"][column] for column in ("80-88", "89", "90")] == ["·", "yes", "(yes)"]
    assert {"tma", "fp4-cvt", "block-scaled-mma"} < rows.keys()
    assert rows_accounted_for(lines) == len(claimed.rows)


def test_a_range_of_columns_spans_no_target_that_was_left_out(results, show):
    rows = grid(show(results(["sm_80", "sm_87", "sm_88", "sm_100f", "sm_100a"])))
    assert list(rows["tcgen05-i8"].items()) == [
        *[("80", "·"), ("87-88", "·"), ("100f", "·"), ("100a", "yes")]
    ]


def test_one_target_gets_its_features_by_what_they_are_there(results, show):
    lines = show(results(["sm_90a"]))
    ends = {name: line.split()[-1] for line in lines for name in line.replace(",", "").split()}
    assert [ends[name] for name in ("wgmma", "fp8-mma", "tcgen05-mma")] == ["yes", "(yes)", "·"]


def test_a_contradicted_or_unchecked_cell_is_marked_however_obscure_its_row(results, show):
    run = results()
    run.matrices[0].rows["trace-mark"]["sm_86"].evidence = "contradicted"
    run.matrices[0].rows["wgmma"]["sm_90a"].evidence = "claimed"
    add_disagreements(run, kinds=1, each=1)
    rows = grid(show(run))
    assert (next(iter(rows)), rows["trace-mark"]["86"], rows["wgmma"]["90"]) == (
        "trace-mark",
        "·!",
        "a?",
    )


def test_columns_that_do_not_fit_are_named_and_a_contradicted_one_stays(results, show, table):
    run = results(list(table.targets))
    for name, target in zip(
        run.matrices[0].rows, ["sm_35", "sm_52", "sm_61", "sm_86"], strict=False
    ):
        run.matrices[0].rows[name][target].evidence = "contradicted"
    lines = show(run)
    assert grid(lines)["activemask"]["35"].endswith("!")
    assert re.search(r"more columns: 37, 50", " ".join(" ".join(lines).split()))


def test_thousands_of_disagreements_leave_room_for_a_command_the_matrix_and_the_skips(
    results, show
):
    run = results()
    add_disagreements(run, kinds=50, each=100)
    run.skips = [Skip(None, f"reason {n}", [f"form{n}"], stage="execution") for n in range(30)]
    run.skips.append(Skip(None, "no nvdisasm", targets=["sm_90"], stage="disassembly"))
    lines = show(run)
    text = "\n".join(lines)
    assert lines[0] == "Failed: 5,000 disagreements."
    shown = text.count("should be accepted, but ptxas 13.5.1 refused it")
    assert (
        f"… and {50 - shown} more kinds of disagreement, in {5000 - 100 * shown:,} cells" in lines
    )
    assert ("reproduce: " in text, len(grid(lines)) >= 3) == (True, True), text
    hidden = 30 - text.count("skipped execution")
    assert "skipped disassembly for sm_90: no nvdisasm" in lines
    assert f"… and {hidden} more skips: execution of {hidden} forms" in lines


@pytest.mark.parametrize("is_red", [False, True])
def test_seventeen_toolkits_and_everything_else_at_once_still_fit(results, show, is_red):
    run = results()
    run.matrices += (replace(run.matrices[0], toolkit=version) for version in OLDER)
    stages = "assembly", "disassembly", "execution", "loading"
    run.skips = [Skip(None, f"{n} " * 99, ["a"], stage=stage) for stage in stages for n in range(9)]
    run.skips.append(Skip(OLDER[0], "too new", ["a", "b"]))
    run.known_issues = [KnownIssue(f"issue{n}", "why " * 99, None, ["t"], []) for n in range(20)]
    if is_red:
        add_disagreements(run, kinds=20, each=2)
        run.errors = [f"{n}\n" * 99 for n in range(20)]
        run.failures = ["\x1b[2J" + "x" * 5000] * 7
    text = " ".join(" ".join(show(run)).split())
    assert all(re.search(f"{stage} of 1 form", text) for stage in stages), text
    assert "each of the 17 toolkits skipped assembly of up to 2 forms" in text
    assert "more known issues" in text
    red = (
        "Failed: 40 disagreements, 7 other failures, 20 errors.",
        "7 more failures",
        "40 with 12.15.1",
    )
    green = ("Passed: 17 toolkits, ptxas 12.0.1 to 13.5.1, agree with the table, apart from 20",)
    assert [words for words in (red if is_red else green) if words not in text] == [], text


def test_verbose_prints_every_row_that_the_screen_only_counts(run):
    done = run("--only=tcgen05", "--target=sm_35", "--target=90", "--verbose")
    rows = done.results["matrices"][0]["rows"]
    assert rows.keys() <= {line.split(" ")[0] for line in done.output.split("\n")}
    assert "--verbose" not in done.output


def test_a_long_path_stays_whole_with_its_line_number_and_another_long_word_is_broken():
    path = f"/{'folder/' * 20}case.ptx:12:"
    assert folded(f"error: {path} no such target", 4) == [
        "error:",
        f"    {path}",
        "    no such target",
    ]
    assert max(map(len, folded("x" * 150))) == 100
