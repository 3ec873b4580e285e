"""Comparisons and links say nothing false, and drop nothing without a word."""

import pytest


def test_a_comparison_keeps_gains_apart_from_losses(whole):
    sections = whole.go("#a=sm_100a&b=sm_103a").sections()
    assert whole.targets() == ["sm_100a", "sm_103a"]
    assert "tcgen05-ld-red" in sections["Only on sm_103a (B300)"]
    assert "tcgen05-i8" in sections["Only on sm_100a (B200)"]
    assert "tcgen05" in sections["Some forms only on sm_103a (B300)"]
    assert "tcgen05" in sections["Some forms only on sm_100a (B200)"]
    assert "redux" not in whole.tops()
    # Each of the two rows sums up its own forms, and has a link of its own.
    whole.cell("tcgen05", "sm_103a").last.click()
    assert whole.focused() == "sm_103a: unsupported, claimed"
    address = "#" + whole.page.url.split("#")[1]
    whole.go("#q=elect").go(address)
    assert whole.focused() == "sm_103a: unsupported, claimed"
    assert whole.cell("tcgen05", "sm_103a").first.inner_text().startswith("CUDA 12.9+")
    whole.page.get_by_role("button", name="Clear").click()
    assert "redux" in whole.names()


def test_a_comparison_shows_emulation_and_removal_and_takes_gpus_names(whole):
    assert whole.go("#q=fp8-mma&a=RTX 4090&b=h100").sections() == {
        "Better on sm_89 (L40): emulated or advised against on sm_90a (H100)": [
            *("fp8-mma", "sparse-fp8-mma")
        ]
    }
    assert whole.go("#q=shfl-legacy&a=61&b=7.0").sections() == {
        "Only on sm_61 (P40)": ["shfl-legacy"]
    }


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("q=zork&a=sm_90&b=sm_100a", "nothing that matches “zork”"),
        ("q=st.const.f32&a=sm_90&b=sm_100a", "is illegal"),
        ("toolkit=11.8&a=sm_100a&b=sm_120a", "CUDA 11.8 does not build sm_120a (RTX 5090)"),
        ("toolkit=11.8&a=sm_90&b=sm_120a", "That takes CUDA 12.8 or later"),
        ("q=elect&evidence=emulated&a=sm_90&b=sm_100a", "No matching form is emulated"),
        ("a=sm_90&b=sm_90", "two different targets"),
    ],
)
def test_a_comparison_of_nothing_does_not_say_that_nothing_differs(whole, address, words):
    whole.go(f"#{address}")
    assert words in whole.remarks()
    assert ("differs" in whole.page.locator("#matrix").inner_text(), whole.tops()) == (False, [])


def test_a_comparison_without_a_difference_says_whether_both_have_it(whole):
    assert "differs between sm_90 and sm_100. Both have" in (
        whole.go("#q=elect&a=sm_90&b=sm_100").remarks()
    )
    assert "Neither has any" in whole.go("#q=elect&a=sm_80&b=sm_86").remarks()


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("toolkit=10.2", "no toolkit “10.2”. It has 13.5, "),
        ("target=sm_91", "no target “sm_91”"),
        ("feature=elect&target=sm_91", "no target “sm_91”"),
        ("a=sm_91&b=sm_90", "no target “sm_91”"),
        ("a=blackwell&b=sm_90", "several GPUs"),
        ("a=sm_90", "Choose a second target"),
        ("gpu=H101", "no GPU called “H101”"),
        ("generation=Tesla", "no GPU called “Tesla”"),
        ("gpu=B200&toolkit=12.0", "CUDA 12.0 does not build sm_100 (B200)"),
        ("gpu=T4&feature=elect&target=sm_90", "leave no column for sm_90"),
        ("evidence=executed", "cannot show evidence “executed”"),
        ("feature=gone", "no row “gone”"),
        ("feature=elect&form=add.s32", "no row “add.s32” under “elect”"),
        ("form=st.const.f32", "no row “st.const.f32”"),
        ("toolkit=cuda", "no toolkit “cuda”"),
        ("toolkit=12.8&toolkit=12.9", "has toolkit more than once. The page follows “12.9”"),
        ("tolkit=12.9", "“tolkit” means nothing"),
        ("<img src=x>=1&gpu=<b>&toolkit=__proto__&form=%", "“<img src” means nothing"),
    ],
)
def test_what_a_link_names_and_the_page_lacks_is_said(whole, part, words):
    assert words in whole.go(f"#q=elect&{part}").remarks()
    assert whole.page.locator("#remarks :is(img, b)").count() == 0


def test_a_link_may_spell_things_as_people_do(whole):
    whole.go("#q=min&toolkit=CUDA 12.9.86&form=min.f32+c&target=10.0a")
    assert whole.detail.get_by_role("heading").first.inner_text() == "min.f32+c on sm_100a"
    assert (whole.page.locator("[name=toolkit]").input_value(), whole.remarks()) == ("12.9", "")
    whole.go("#q=dsmem&feature=DSMEM&target=H100")
    title = whole.detail.get_by_role("heading").first.inner_text()
    assert title == "distributed-shared-memory on sm_90a"
    whole.go("#q=elect&gpu=T4&gpu=B200&toolkit=cu128")
    assert whole.targets() == ["sm_75", "sm_100", "sm_100a"]


def test_the_back_button_undoes_a_choice(whole):
    whole.go("#q=elect&gpu=T4").choose(gpu="A100")
    whole.page.go_back()
    whole.page.locator(".targets > [aria-label=sm_75]").wait_for()
    assert whole.page.url.endswith("#q=elect&gpu=T4")


def test_a_release_finds_a_runs_toolkit_and_anchors_keep_the_address(read, night_folder, old_ptxas):
    reader = read(night_folder / "report.html", "#toolkit=12.9&q=xor")
    assert reader.page.locator("[name=toolkit]").input_value() == old_ptxas.version
    address = reader.page.url
    for name, part in (("1 machine", "#machines"), ("go to the matrix", "#matrix")):
        reader.page.get_by_role("link", name=name).click()
        assert reader.page.url == address
        assert reader.page.locator(":focus").get_attribute("id") == part[1:]
        assert reader.page.locator(part).bounding_box()["y"] < 600
    assert f"It shows {old_ptxas.version}" in reader.go("#toolkit=12.9.1").remarks()


def test_copy_link_copies_also_where_the_browser_has_no_clipboard_api(whole):
    def copied(target):
        whole.go("#q=elect&toolkit=12.9").cell("elect", target).click()
        whole.detail.get_by_role("button", name="Copy link").click()
        whole.detail.get_by_text("Copied").wait_for()
        assert whole.page.url.endswith(f"#q=elect&toolkit=12.9&feature=elect&target={target}")
        return whole.clipboard()

    assert copied("sm_90") == whole.page.url
    whole.page.evaluate("navigator.clipboard.writeText = undefined")
    try:
        assert copied("sm_89") == whole.page.url
    finally:
        whole.page.evaluate("delete navigator.clipboard.writeText")
