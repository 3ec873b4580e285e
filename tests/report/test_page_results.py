"""The page of a run, in Chromium."""

import random
from dataclasses import replace as with_fields

import msgspec
import pytest
from msgspec.structs import replace

from capmatrix.report.page import results_page
from capmatrix.results.compare.changes import EnvironmentChange
from capmatrix.results.compare.runs import compare
from capmatrix.results.schema import (
    CompilerFinding,
    Conflict,
    ConflictSide,
    Disagreement,
    EvidenceGroup,
    Executor,
    KnownIssue,
    Remark,
    Results,
    Skip,
)

CRASHED = "redux.sync.max.abs.f32"
PLAIN = "redux.sync.xor.b32"


def newest(results):
    return results.environment.toolkits[-1].version


def finding(results, form=PLAIN, **fields):
    plain = Disagreement(
        toolkit=newest(results),
        form=form,
        target="sm_90",
        ptx="9.5",
        claim="yes: it works",
        answer="refused",
        words=[],
        stage="gating",
        family="warp",
        expectation="supported",
    )
    return replace(plain, **fields)


def test_each_toolkits_cells_have_the_evidence_that_results_json_gives(read, night_folder, night):
    reader = read(night_folder / "report.html")
    assert (reader.names(), len(night.matrices)) == (["redux", "redux-f32"], 2)
    for matrix in night.matrices:
        reader.choose(toolkit=matrix.toolkit)
        shown = {
            name: {target: words.split(", ")[-1] for target, words in row.items()}
            for name, row in reader.matrix().items()
        }
        assert shown == {
            name: {target: cell.evidence for target, cell in row.items()}
            for name, row in matrix.rows.items()
        }


def test_a_failure_comes_first_and_links_to_its_cell(read, night_folder, ptxas):
    reader = read(night_folder / "report.html")
    failures = reader.page.locator("#failures")
    assert reader.page.locator("#headline").inner_text() == "Failed"
    assert failures.bounding_box()["y"] < reader.page.locator("#matrix").bounding_box()["y"]
    failures.locator("summary", has_text=CRASHED).click()
    failures.get_by_role("link", name=f"{CRASHED} on sm_100a at PTX 9.5").click()
    reader.detail.wait_for()
    assert reader.focused().endswith("from PTX 8.6 (CUDA 12.8 or later), native, contradicted")
    text = reader.detail.inner_text()
    sentence = f"It should be accepted at PTX 9.5, but ptxas {ptxas.version} on bench-1 crashed"
    for words in ("sm_100f, PTX 8.8 or later", sentence, "SIGSEGV"):
        assert words in text
    assert reader.page.locator("[name=toolkit]").input_value() == ptxas.version


def test_the_filter_for_evidence_follows_the_toolkit(read, night_folder, old_ptxas):
    reader = read(night_folder / "report.html")
    reader.choose(evidence="contradicted")
    assert (reader.names(), reader.names("form")) == (["redux-f32"], [CRASHED])
    reader.choose(toolkit=old_ptxas.version)
    assert reader.names() == []


def test_a_stand_in_neither_executes_nor_contradicts(read, night_folder, night):
    assert night.summary.stand_in
    assert any(cell.gpu for cell in night.disagreements)
    reader = read(night_folder / "report.html", "#evidence=executed")
    assert reader.names() == []
    assert "stand-in" in reader.page.locator("#notices").inner_text()
    reader = read(night_folder / "report.html", "#feature=redux&target=sm_90")
    assert reader.says("redux", "sm_90").endswith(("accepted", "assembled"))
    assert "Not executed: a stand-in" in reader.detail.inner_text()
    assert "a stand-in for Stand-in 90 on bench-1 gave wrong values" in reader.detail.inner_text()


def test_what_hardware_executed_is_marked_and_names_the_gpu(read, night, table):
    ran = replace(night.executions[0], hardware=True, forms=[PLAIN])
    night.executions = [replace(ran, gpu=replace(ran.gpu, name="NVIDIA H100"))]
    night.evidence.append(EvidenceGroup(ran.toolkit, [PLAIN], {"sm_90": {"executed": ["9.5"]}}))
    reader = read(results_page(night, table), "#evidence=executed")
    assert reader.names("form") == [PLAIN]
    reader.cell(PLAIN, "sm_90", "form").click()
    assert "Right values from NVIDIA H100 on bench-1" in reader.detail.inner_text()
    assert not reader.says("redux", "sm_90").endswith("executed")


def test_the_kinds_of_cell_differ_without_colour(read, night_folder):
    legend = read(night_folder / "report.html").page.locator("#legend .cell")
    shapes = legend.evaluate_all(r"""cells => cells.map(cell => {
        const [own, mark] = [getComputedStyle(cell), getComputedStyle(cell, "::before")];
        const filled = mark.backgroundColor !== "rgba(0, 0, 0, 0)";
        const look = [own.backgroundImage, own.boxShadow, mark.backgroundImage, mark.content];
        return [...look, mark.clipPath, mark.height, filled].join().replace(/rgba?\(.*?\)/g, "");
    })""")
    assert len(set(shapes)) == len(shapes) == 11


def test_findings_about_llc_are_listed_by_cause_and_contradict_nothing(read, night, table):
    night.disagreements = [
        finding(
            night,
            answer=cause,
            audit=CompilerFinding("llc", "22.1.2", cause, "redux", "llvm.nvvm.redux"),
        )
        for cause in ("gap", "bug", "gap")
    ]
    reader = read(results_page(night, table), "#evidence=contradicted")
    assert reader.page.locator("#failures h3").all_text_contents() == [
        "Audit: llc emits what ptxas refuses 1",
        "Audit: llc refuses what works 2",
    ]
    assert reader.names() == []


def test_changes_stand_beside_the_failures(read, night, table):
    before = msgspec.json.decode(msgspec.json.encode(night), type=Results)
    before.disagreements = [finding(night)]
    before.made_with.table_digest = ["0" * 64]
    night.evidence = [
        replace(group, forms=sorted({*group.forms} - {"redux.sync.or.b32"}))
        for group in night.evidence
    ]
    night, changes = compare(before, night)
    reader = read(results_page(night, table, changes))
    cards = (reader.page.locator(f"#{card} h3") for card in ("failures", "changes"))
    assert [[title.rsplit(" ", 1)[0] for title in it.all_text_contents()] for it in cards] == [
        ["New failures", "Lost coverage"],
        ["Environment", "Fixed"],
    ]
    assert reader.page.locator("#headline").inner_text() == "Regressed"


def test_a_conflict_a_flaky_execution_and_an_incomplete_run_are_shown(read, night, table):
    sides = [ConflictSide("bench-1", "assembled"), ConflictSide("bench-2", "refused")]
    night.conflicts = [Conflict(newest(night), "sm_90", "9.5", [PLAIN], sides)]
    execution = {"gpu": Executor("recording", "H100"), "expectation": "right values"}
    night.flaky = [finding(night, answer="timed out", **execution)]
    night.complete = False
    reader = read(results_page(night, table), f"#form={PLAIN}&target=sm_90")
    assert "The run is incomplete" in reader.page.locator("#notices").inner_text()
    conflict = "but bench-1 assembled it and bench-2 refused it"
    assert conflict in reader.page.locator("#failures").inner_text()
    flaky = "Flaky, as a second try passed. It should give the right values at PTX 9.5, but the"
    for words in ("bench-2 refused it", f"{flaky} recording of H100 timed out"):
        assert words in reader.detail.inner_text()
    assert "contradicted" not in reader.focused()


def test_results_need_not_be_of_this_table(read, night, table):
    cells = {"sm_90": {"assembled": ["9.5"]}, "sm_130a": {"accepted": ["10.0"]}}
    night.evidence.append(EvidenceGroup(newest(night), ["frob.sync.b32"], cells))
    reader = read(results_page(night, with_fields(table, digest="f" * 64)), "#form=frob.sync.b32")
    notices = reader.page.locator("#notices").inner_text()
    assert f"another table ({table.digest[:12]}) than this page (ffffffffffff)" in notices
    assert "lacks 1 form" in notices
    assert reader.says("frob.sync.b32", "sm_90", "form") == "not in the table, assembled"
    assert reader.says("frob.sync.b32", "sm_130a", "form") == "not in the table, accepted"
    reader.cell("redux", "sm_130a").click()
    assert "not in the table, no evidence" in reader.detail.inner_text()


@pytest.mark.slow
def test_a_run_that_checked_nothing_says_so(read, run):
    done = run("--only=elect", "--target=sm_35")
    reader = read(done.folder / "capmatrix-results/report.html")
    assert reader.page.locator("#headline").inner_text() == "Nothing was checked"
    assert "does not build the target" in reader.page.locator("#unchecked").inner_text()


def test_names_and_diagnostics_stay_text(read, night, table):
    text = "</script></pre>\"'><img src=x onerror=alert(1)><!--{{7*7}}&amp;=HYPERLINK(1)"
    feature = with_fields(table.features["redux"], name="odd", summary=text)
    table = with_fields(table, features={"odd": feature})
    toolkit, form = newest(night), f"odd{text}"
    gpu = Executor("hardware", text, text, text)
    odd = finding(night, claim=text, answer=text, words=[text], gpu=gpu, machine=text)
    night.disagreements = [odd, replace(odd, form=form)]
    night.evidence.append(EvidenceGroup(toolkit, [form], {"sm_90": {"accepted": ["9.5"]}}))
    night.known_issues = [KnownIssue(text, text, "javascript:alert(1)", [text], [odd])]
    night.remarks = [Remark(toolkit, "sm_90", text, [PLAIN])]
    night.skips = [Skip(None, text, [PLAIN], stage="execution")]
    night.failures = night.errors = night.selection.only = [text]
    night.machines[0].name = night.started = text
    night.tests.append(replace(night.tests[0], id=text, outcome="failed", reason=text))
    before = replace(
        night, disagreements=[], executions=[replace(night.executions[0], tests=[text])]
    )
    night, changes = compare(before, night)
    changes.against, changes.environment = text, [EnvironmentChange(text, text, text, None)]
    assert changes.lost
    reader = read(results_page(night, table, changes), "#feature=odd&target=sm_90")
    assert reader.detail.locator("pre").first.inner_text().startswith(f"{text}\n")
    assert text in reader.row("odd").text_content()
    for part in ("header.band", "#failures", "#changes", "#machines", "#unchecked"):
        assert text in reader.page.locator(part).text_content(), part
    reader.page.locator("details").evaluate_all("all => all.forEach(it => it.open = true)")
    reader.page.locator("#failures").get_by_role("link", name=form).click()
    reader.detail.get_by_role("heading", name=form).wait_for()
    reader.search(text)
    assert reader.names("instruction")
    assert reader.page.locator("img, [onerror], [href^=javascript]").count() == 0


@pytest.mark.slow
def test_a_flood_of_failures_keeps_the_page_small_and_every_cell_marked(read, night, table):
    noise = random.Random(0)
    night.disagreements = [
        finding(night, answer=f"fault {index % 99}", words=[noise.randbytes(1500).hex()])
        for index in range(3000)
    ]
    night.disagreements.append(finding(night, CRASHED, target="sm_100a", words=["the last"]))
    page = results_page(night, table)
    assert len(page.encode()) < 1_000_000
    reader = read(page, f"#form={CRASHED}&target=sm_100a")
    assert reader.focused().endswith("contradicted")
    assert "Its diagnostic is in results.json" in reader.detail.inner_text()
    assert "capmatrix run --only 'redux*' --target sm_100a" in reader.detail.inner_text()
    assert "results.json has the other 70" in reader.page.locator("#failures").text_content()
