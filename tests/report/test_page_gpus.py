"""GPUs by name on the page of the whole table, and its first view."""

import pytest

from capmatrix.report.page import table_page
from capmatrix.table.hardware.products import gpu_named, products
from capmatrix.table.names.topics import grouped_features, vocabulary

HOPPER = ["sm_90", "sm_90a"]
RTX_5090 = ["sm_120", "sm_120f", "sm_120a"]
THOR = ["sm_101", "sm_101f", "sm_101a", "sm_110", "sm_110f", "sm_110a"]
EVERYWHERE = "Works on every GPU on this page"


def test_a_name_in_the_search_leaves_that_gpus_targets(scripts):
    expected = {
        "h100 sxm": HOPPER,
        "hopper": HOPPER,
        "sm_90": HOPPER,
        "9.0": HOPPER,
        "compute capability 9.0": HOPPER,
        "does the GH200 support fp8?": HOPPER,
        "GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-0a1b)": HOPPER,
        "sm_90a": ["sm_90a"],
        "-gencode arch=compute_90a,code=sm_90a": ["sm_90a"],
        "8.0;9.0a+PTX": ["sm_80", "sm_90a"],
        "80;90a-real": ["sm_80", "sm_90a"],
        "PTX ISA 8.0": [],
        "fp4 on Blackwell Ultra": ["sm_103", "sm_103f", "sm_103a"],
        "cc 8.9": ["sm_89"],
        "12.8": [],
        "NVIDIA GeForce RTX 4090": ["sm_89"],
        "01:00.0 VGA compatible controller: NVIDIA Corporation AD102 [GeForce RTX 4090]": ["sm_89"],
        "ada": ["sm_89"],
        "Ada Lovelace": ["sm_89"],
        "rtx 40 series": ["sm_89"],
        "rtx5090": RTX_5090,
        "blackwell 5090": RTX_5090,
        "nvfp4 b200": ["sm_100", "sm_100f", "sm_100a"],
        "tensor core t4": ["sm_75"],
        "t4, A100-SXM4-40GB and h100": ["sm_75", "sm_80", *HOPPER],
        "mma.sync v100": ["sm_70"],
        "Jetson AGX Thor": THOR,
        "L2": [],
        "ld.global.b32 a2, [p4];": [],
    }
    targets = "text => new Search(text).gpus.flatMap(gpu => gpu.targets.map(it => it.target))"
    assert dict(zip(expected, scripts(targets, list(expected)), strict=True)) == expected


def test_the_page_reads_every_products_name_as_the_command_line_does(scripts):
    known = products()
    listed = [product.name for product in known.listed]
    ways = ("{}", "NVIDIA GeForce {} Ti", "{} Laptop GPU", "{}-PCIE-16GB", "2x {}S", "RTX {}")
    names = [way.format(name) for name in listed for way in ways]
    names += [*known.chips, *(name.replace(" ", "") for name in listed), "H101", "constructor"]
    names += (name.split()[-1] for name in listed)
    found = scripts("name => gpuNamed(name)?.products.map(it => it.number) ?? []", names)
    assert {name: set(numbers) for name, numbers in zip(names, found, strict=True)} == {
        name: {product.number for product in known.find(name)} for name in names
    }


def test_searching_for_a_topic_and_a_gpu_answers_for_that_gpu(whole):
    whole.go("").search("fp8 h100")
    assert whole.targets() == HOPPER
    assert "The H100 is Hopper, compute capability 9.0" in whole.remarks()
    assert whole.tops()[:3] == ["tcgen05-mma", "wgmma-fp8", "fp8-mma"]
    cells = [whole.cell(name, "sm_90").inner_text() for name in ("wgmma-fp8", "fp8-mma")]
    assert cells == ["no (needs sm_90a)", "CUDA 12.4+ emulated"]


def test_columns_name_their_products_and_a_gpu_can_be_chosen(whole):
    whole.go("#q=redux")
    head = whole.page.locator(".products > *", has_text="RTX 5090")
    assert head.get_attribute("aria-colspan") == "3"
    head.click()
    assert (whole.targets(), "gpu=RTX+5090" in whole.page.url) == (RTX_5090, True)
    whole.page.locator("[name=gpu]").select_option(label="H100, H200, GH200 (9.0)")
    assert whole.targets() == HOPPER
    whole.go("#q=redux&gpu=RTX 5070")
    assert whole.page.locator(".products span").first.inner_text() == "RTX 5070"
    assert whole.go("#q=redux&generation=Hopper").targets() == HOPPER


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gtx 580", "no target for the GTX 580, of compute capability 2.0"),
        ("rtx 6000", "may mean the Quadro RTX 6000 (7.5), RTX 6000 Ada (8.9) or"),
        ("sm_91", "The table has no target sm_91"),
        ("h101", "nothing that matches “elect h101”"),
    ],
)
def test_a_gpu_that_is_too_old_ambiguous_or_unknown_is_named(whole, name, words):
    assert words in whole.go(f"#q=elect {name}").remarks()


def test_the_first_view_has_topics_and_folds_away_what_works_everywhere(whole, table):
    sections = whole.go("").sections()
    assert list(sections)[-1] == EVERYWHERE
    assert set(list(sections)[:-1]) <= set(vocabulary().groups)
    assert "fp8-mma" in sections["Tensor cores: mma, by one warp"]
    shown = set(whole.names())
    whole.page.locator(".fold button").focus()
    whole.press("Enter")
    assert sorted(whole.names()) == sorted(table.features)
    whole.press("Enter")
    folded = set(table.features) - set(whole.names())
    everywhere = {
        name
        for name in table.features
        if all(table.supports(name, target) for target in table.grid.targets)
    }
    assert {"load-store", "shfl-sync"} <= folded <= everywhere
    for name in everywhere & shown:
        cells = {whole.says(name, target.name) for target in table.grid.targets}
        assert any("emulated" in words for words in cells), name


def test_two_named_gpus_leave_what_tells_them_apart(whole):
    tops = whole.go("#q=h100 vs b200").tops()
    assert {"wgmma", "tcgen05-mma"} <= set(tops)
    assert not {"tma", "block-scaled-mma"} & set(tops)


def test_a_link_unfolds_its_row(whole):
    whole.go("#gpu=T4&feature=load-store&target=sm_75")
    assert whole.focused().startswith("sm_75: ")
    assert "From the link" not in whole.lines()


def test_a_gpu_that_a_narrow_page_lacks_is_named(read, table):
    reader = read(table_page(table, "elect", table.targets_in(["90a"])), "#q=b200")
    assert "no column for B200 (sm_100, sm_100f or sm_100a)" in reader.remarks()
    assert "no column for sm_90." in reader.go("#q=h100").remarks()
    assert "leaves out wgmma.fence" in reader.go("#q=wgmma.fence").remarks()
    assert reader.tops() == []


def test_every_built_in_feature_has_a_group_and_every_group_names_real_things(table):
    groups = vocabulary().groups
    assert list(grouped_features(table.features.values())) == list(groups)
    families = {entry.family for entry in table.instructions.values()}
    assert sorted(name for group in groups.values() for name in group.families) == sorted(families)
    assert {name for group in groups.values() for name in group.features} <= set(table.features)


def test_the_names_over_a_column_are_gpus_of_its_compute_capability(table):
    examples = products().examples
    assert {
        (gpu_named(name).number, number) for number in examples for name in examples[number]
    } == {(number, number) for number in examples}
    sold = {product.number for product in products().listed}
    assert set(examples) == sold & {target.number for target in table.grid.targets}
