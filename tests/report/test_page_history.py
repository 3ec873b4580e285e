"""The last nights of a failure, a machine and a cell, in a browser."""

import pytest
from msgspec.structs import replace

from capmatrix.report.page import results_page
from capmatrix.results.compare.runs import compare

FAILING = "redux.sync.or.b32"


@pytest.fixture
def page(night, table):
    """32 nights. The run fails where the pattern has an F, and its machine is missing at the L."""
    passing = replace(
        night, disagreements=[], tests=[t for t in night.tests if not t.disagreements]
    )
    missing = replace(passing, tests=[], machines=[], evidence=[], executions=[])
    crash = next(cell for cell in night.disagreements if not cell.gpu)
    failed_test = next(test for test in night.tests if test.disagreements)
    cell = replace(
        crash, form=FAILING, stage="gating", ptx=night.environment.toolkits[-1].newest_ptx
    )
    failing = replace(passing, disagreements=[cell], tests=[*passing.tests, failed_test])
    runs = {"P": passing, "F": failing, "L": missing}
    baseline = passing
    for day, mark in enumerate("P" * 26 + "FPLFF", 1):
        started = f"2026-01-{day:02}T02:00:00+00:00"
        baseline, changes = compare(baseline, replace(runs[mark], started=started))
    return results_page(baseline, table, changes)


def strips(place):
    return place.locator("span.nights").evaluate_all(
        """strips => strips.map(strip =>
            [...strip.children].map(part => part.dataset.mark ?? part.textContent).join(""))"""
    )


def test_a_failure_a_machine_and_a_cell_show_30_nights_and_are_marked_flaky(read, page, night):
    reader = read(page, f"#form={FAILING}&target=sm_100a")
    expected = "P" * 25 + "FPLFFflaky"
    entry = reader.page.locator("#failures li", has_text=FAILING).first
    assert strips(reader.page.locator("#machines")) == [expected]
    # The failure had ended when the machine was missing, so nothing was due that night.
    assert strips(entry) == [expected.replace("L", "-")]
    facts = " ".join(entry.text_content().split())
    assert "Since2026-01-30 02:00 UTC (2 nights) Last good2026-01-28 02:00 UTC" in facts
    # The older toolkit never failed on this cell.
    assert sorted(strips(reader.detail)) == sorted([expected, "P" * 27 + "LPP"])
    assert (
        reader.detail.locator("i").last.get_attribute("title").startswith("2026-01-31 02:00 UTC: ")
    )
    reader = read(page, f"#form={FAILING}&target=sm_90")
    # On this target the stand-in driver has launched the form too.
    assert strips(reader.detail) == ["P" * 27 + "LPP"] * 3
    assert "Stand-in 9.0" in reader.detail.inner_text()


@pytest.mark.slow
def test_30_nights_stay_on_one_line_on_a_phone(read_on_phone, page):
    reader = read_on_phone(page, f"#form={FAILING}&target=sm_100a")
    boxes = [strip.bounding_box() for strip in reader.page.locator("span.nights:visible").all()]
    assert {(box["height"] < 25, box["x"] + box["width"] <= 390) for box in boxes} == {(True, True)}
