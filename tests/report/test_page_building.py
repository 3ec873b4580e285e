"""A cell's CUDA releases, drivers and flags are those of `explain`."""

import json
import random
import re

import pytest

from capmatrix.model.version import Release
from capmatrix.report.answers.ranges import release_ranges
from capmatrix.table.hardware.drivers import driver_history

FACTS = """([name, target]) => {
    const [row, view] = [roots.find(it => it.name === name), viewAt(0)];
    const column = columns.findIndex(it => it.target === target);
    const text = part => part.textContent ?? (part || "");
    return Object.fromEntries(usageFacts(view, row, column, view.cell(row, column))
        .map(([label, ...parts]) => [label, parts.map(text).join("").replace(/Copy$/, "")]));
}"""


def test_fp8_mma_is_emulated_on_an_h100_and_native_on_an_rtx_5090(whole):
    whole.go("#q=fp8-mma").cell("fp8-mma", "sm_90").click()
    facts = whole.facts()
    assert whole.cell("fp8-mma", "sm_90").inner_text() == "12.4"
    assert (facts["Toolkit"], facts["Becomes"][:8]) == ("CUDA 12.4 or later", "emulated")
    assert "cubin needs driver 525.60.13" in facts["Driver"]
    assert "PTX alone needs driver 550.54.14" in facts["Driver"]
    assert "H100" in whole.detail.inner_text()
    whole.detail.get_by_role("button", name="Copy the flags for nvcc").click()
    whole.detail.get_by_text("Copied").wait_for()
    assert whole.clipboard() == "-gencode arch=compute_90,code=sm_90"

    facts = whole.go("#q=fp8-mma&feature=fp8-mma&target=sm_120").facts()
    assert (facts["Toolkit"], facts["Becomes"][:6]) == ("CUDA 12.8 or later", "native")
    assert "driver 570.26" in facts["Driver"]
    cell = whole.cell("fp8-mma", "sm_120")
    cell.hover()
    assert "driver 570.26" in cell.get_attribute("title")


def test_a_chosen_toolkit_adds_the_driver_for_what_it_builds(whole):
    facts = whole.go("#q=fp8-mma&toolkit=13.0&feature=fp8-mma&target=sm_90").facts()
    assert "built with CUDA 13.0, it needs driver 580.65.06" in facts["Driver"]


def test_an_unsupported_cell_says_what_would_work(whole):
    def facts(feature, target, more=""):
        return whole.go(f"#q={feature}&feature={feature}&target={target}{more}").facts()

    flag = facts("wgmma", "sm_90")
    assert flag["nvcc"].startswith("-gencode arch=compute_90a,code=sm_90a")
    assert flag["Target"] == "this GPU can run it; build for sm_90a"
    lacking = facts("wgmma", "sm_120a")
    assert (lacking["Instead"], "nvcc" in lacking) == ("mma, wmma", False)
    assert facts("fp8-mma", "sm_90", "&toolkit=12.0")["Toolkit"].startswith("CUDA 12.4 or later")
    too_old = whole.go("#q=wgmma&feature=wgmma&target=sm_90&toolkit=11.8").facts()
    assert too_old["Target"] == "CUDA 12.0 or later builds it for sm_90a, of the same GPU"
    removed = facts("shfl-legacy", "sm_70")
    assert ".version 6.3 or older" in removed["Removed"]
    assert not {"nvcc", "Driver"} & set(removed)


def test_every_feature_has_the_releases_that_build_it_on_every_target(scripts, table):
    releases = """name => {
        const row = roots.find(it => it.name === name);
        return Object.fromEntries(columns.map((it, i) => [it.target, releasesOf(row, i).join()]));
    }"""
    shown = scripts(releases, list(table.features))
    for feature, row in zip(table.features.values(), shown, strict=True):
        building = {
            str(release): set((feature.claim(release).requirement & toolkit.builds).targets)
            for release, toolkit in table.toolkits.items()
        }
        assert row == {
            target.name: ",".join(name for name, having in building.items() if target in having)
            for target in table.grid.targets
        }, feature.name


@pytest.mark.parametrize("rounds", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_the_panel_says_what_explain_says_on_each_target(scripts, cli, table, rounds):
    def explained(name, target, *more):
        return json.loads(cli("explain", name, "--target", target, "--json", *more).output)

    def loads(name, target, toolkit, cuda):
        return explained(name, target, "--toolkit", toolkit, "--driver", str(cuda))["supported"]

    draw, known = random.Random(0), [str(release) for release in table.toolkits]
    cells = [
        (name, target.name)
        for target in table.grid.targets
        for name in draw.sample([it for it in table.features if table.supports(it, target)], rounds)
    ]
    for (name, target), facts in zip(cells, scripts(FACTS, cells), strict=True):
        answer = explained(name, target)
        if facts["Toolkit"].startswith("none of the releases"):
            assert not any(table.supports(name, target, toolkit=it) for it in known), (name, target)
            continue
        assert facts.pop("Toolkit").split(";")[0] == release_ranges(answer["toolkits"], known)
        driver = facts.pop("Driver")
        assert facts == answer["flags"]
        # The first driver named loads the cubin, and the one before it does not.
        toolkit, *named = re.findall(r"CUDA (\d+\.\d)", driver)
        assert toolkit == answer["oldest_toolkit"]
        if not named:
            assert "no driver" in driver
            assert not loads(name, target, toolkit, toolkit), (name, target)
            continue
        before = max(it for it in driver_history().releases if it < Release.parse(named[0]))
        works = [loads(name, target, toolkit, cuda) for cuda in (before, named[0])]
        assert works == [False, True], (name, target, driver)
