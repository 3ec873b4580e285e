"""A night on which several machines and toolkits fail: its page, its summary.md and its output."""

from pathlib import Path

import pytest

from capmatrix.report.page import results_page
from capmatrix.report.runs.night import night_text
from capmatrix.report.runs.summary import summary_markdown
from capmatrix.report.runs.triage import triage_of

from . import fleet
from .fleet import good_night, machine, red_morning, red_night, report_of, worse_night

NEW = [
    "redux.sync.add.s32 should give the right values on sm_90 at PTX 9.5, "
    "but H100 on lab-1 gave wrong values",
    "redux.sync.min.f32 and 1 more should be refused as unsupported on sm_120a at PTX 9.5, "
    "but ptxas 13.5.37 on cpu-13 assembled it, while lab-1 refused it · 2 cells",
    "test_build[tanh-sm_80] and 1 more should run, but crashed on lab-1: " + fleet.BROKEN,
    "elect.sync should be refused as unsupported on sm_80 at PTX 9.5, "
    "but ptxas 13.0.88 on lab-2 refused it for another reason",
    "redux.sync.or.b32 should be accepted on sm_100a at PTX 9.5, "
    "but ptxas 13.0.88 on lab-2 crashed",
    "tanh.approx.f32 should have the table's SASS (native, as MUFU.TANH) on sm_90 at PTX 9.5, "
    "but ptxas 13.0.88 on lab-2 made other SASS",
    "vote.sync.all.pred should be accepted on sm_100a at PTX 9.5, "
    "but ptxas 13.0.88 on lab-2 refused it",
    "redux.sync.and.b32 should compile on sm_90 at PTX 9.5, but llc 22.1.2 on cpu-13 refused it",
    "mine/scan.ptx::case1[sm_90] should pass, but failed on cpu-13: "
    "on sm_90 at PTX 9.5, ptxas 13.5.37: mine/scan.ptx:6: CHECK: not found",
]
LOST = [
    "A100 on lab-2 no longer checks the execution of 2 forms on sm_80: "
    "the GPU is gone; found no driver",
    "cpu-12 (ptxas 12.9.86) no longer checks the assembly and disassembly of 10 forms "
    "on sm_80, sm_90, sm_100a, sm_120a: there are no results from cpu-12",
]
STANDING = (
    "match.any.sync.b32 should be accepted on sm_90 at PTX 9.5, "
    "but ptxas 13.5.37 on cpu-13 timed out · since 2026-01-02"
)
FIXED = (
    "redux.sync.xor.b32 is right again on sm_80 at PTX 9.5; "
    "before, ptxas 13.5.37 on cpu-13 refused it"
)


@pytest.fixture(scope="module")
def page(table):
    results, changes = red_morning()
    return results_page(results, table, changes)


def lines_of(reader, card):
    """The line of each entry in a card, whether it is folded away or not."""
    entries = reader.page.locator(f"#{card} .findings > li").locator("summary, p")
    return [" ".join(text.split()) for text in entries.all_text_contents()]


def lost_lines(*nights, accept=()):
    triage = triage_of(*report_of(nights, accept))
    return [
        [f"{it.subject} {it.sentence}" for it in own]
        for own in (triage.newly_lost, triage.still_lost)
    ], triage


def test_each_failure_is_one_line_with_what_was_expected_what_happened_and_where(read, page):
    reader = read(page)
    assert lines_of(reader, "failures") == [*NEW, *LOST, STANDING]
    assert lines_of(reader, "changes") == [
        "lab-1: driver 580.65 for CUDA 13.0 → 590.44 for CUDA 13.0",
        "lab-2: driver 580.65 for CUDA 13.0 → no driver",
        FIXED,
    ]
    assert reader.page.locator("#history, #failures .rest").count() == 0
    assert reader.page.locator("#failures").bounding_box()["width"] > 900


def test_the_history_has_a_card_once_it_has_something_to_list(read, table):
    results, changes = report_of([good_night(), good_night()[1:], good_night()[1:]])
    reader = read(results_page(results, table, changes))
    assert [line.partition(" no longer")[0] for line in lines_of(reader, "history")] == [
        "cpu-12 (ptxas 12.9.86)"
    ]
    assert "the newest on the right" in reader.page.locator("#history").inner_text()
    assert reader.page.locator("#failures").count() == 0


def test_a_failure_names_only_what_changed_on_its_own_machine(read, page):
    entry = read(page).page.locator("#failures .findings > li", has_text="gave wrong values")
    assert "lab-1: driver from 580.65" in entry.text_content()
    assert [words for words in ("lab-2", "12.9") if words in entry.text_content()] == []


@pytest.mark.parametrize(
    ("address", "command"),
    [
        (f"{fleet.MIN_F32}&target=sm_120a", "&& ptxas -arch=sm_120a cell.ptx -o cell.cubin\n"),
        (
            f"{fleet.MAX_F32}&target=sm_120a",
            f"--only {fleet.MAX_F32} --target sm_120a --toolkit 13.5",
        ),
        (
            f"{fleet.ADD}&target=sm_90",
            f"with H100:\ncapmatrix run --only {fleet.ADD} --target sm_90",
        ),
    ],
    ids=["with a reproducer", "without one", "on a GPU"],
)
def test_every_contradicted_cell_has_a_command(read, page, address, command):
    panel = read(page, f"#form={address}").detail.inner_text()
    assert (command in panel, "/opt/" in panel, "reproducers/" in panel) == (True, False, False)


def test_without_a_baseline_each_failure_is_listed_once_too(read, table):
    results = fleet.merge([run.results() for run in red_night()])
    lines = lines_of(read(results_page(results, table)), "failures")
    assert sorted(lines) == sorted([*NEW, STANDING.partition(" · ")[0]])


def test_the_summary_and_the_terminal_list_each_once_in_the_same_words():
    results, changes = red_morning()
    triage = triage_of(results, changes)
    summary = summary_markdown(results, changes, triage).replace(" | ", " ").replace("\\", "")
    for line in [*NEW, *LOST, STANDING, FIXED]:
        assert summary.count(line.partition(" · ")[0]) == 1, line
    printed = night_text(results, changes, triage, [], Path("out"))
    once = ["cpu-13 assembled it, while lab-1 refused it", "mine/scan.ptx:6", fleet.BROKEN]
    once += "12.9.86", "A100", "timed out", "seen with: llc 22.1.2 on cpu-13"
    assert [printed.count(words) for words in once] == [1] * len(once), printed


def test_a_toolkit_that_its_machine_dropped_is_one_line_and_then_stands():
    def night(*toolkits):
        return [machine("cpu", toolkit) for toolkit in toolkits]

    both, one = ("12.9.86", "13.5.37"), ("13.5.37",)
    line = (
        "ptxas 12.9.86 no longer checks the assembly and disassembly of 10 forms "
        "on sm_80, sm_90, sm_100a, sm_120a: there are no results with it"
    )
    lines, triage = lost_lines(night(*both), night(*one))
    assert (lines, triage.environment) == ([[line], []], [])
    assert lost_lines(night(*both), night(*one), night(*one))[0] == [[], [line]]


def test_a_machine_that_takes_its_gpu_and_its_toolkit_with_it_is_one_line():
    (new, _), triage = lost_lines(good_night(), good_night()[:-1])
    assert [line.partition(" no longer")[0] for line in new] == ["lab-2 (A100, ptxas 13.0.88)"]
    assert triage.environment == []


def test_what_is_accepted_on_its_first_night_is_still_listed_as_new():
    (lost, _), triage = lost_lines(good_night(), worse_night()[1:], accept=["*"])
    assert (len(lost), len(triage.new), triage.accepted) == (1, 2, [])
    nights = good_night(), worse_night(), worse_night()
    triage = triage_of(*report_of(nights, accept=["match*"]))
    lists = triage.new, triage.standing, triage.accepted
    assert [[it.subject for it in own] for own in lists] == [[], [fleet.XOR], [fleet.MATCH]]
