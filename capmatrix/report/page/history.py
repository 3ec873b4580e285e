"""What the page shows of earlier nights: for failures, lost coverage, machines and cells."""

from collections.abc import Container, Iterator, Mapping
from functools import cache

import msgspec

from capmatrix.report.page.data import CellNights, PageHistory, Pool, RunLengths, encode_runs
from capmatrix.report.page.entries import PageSection, non_empty
from capmatrix.report.page.failures import FailureEntries
from capmatrix.report.page.strips import MEANINGS, Strip
from capmatrix.report.runs.triage import Triage
from capmatrix.report.words import readable_time
from capmatrix.results.compare import marks
from capmatrix.results.compare.checked import scope_of
from capmatrix.results.compare.environment import version_numbers
from capmatrix.results.compare.history import CheckScope, History
from capmatrix.results.compare.marks import comes_and_goes
from capmatrix.results.compare.names import NameIndex, bits_of
from capmatrix.results.schema import Results


def history_sections(triage: Triage, results: Results, shown: Container[str]) -> list[PageSection]:
    """What earlier nights left, apart from tonight's failures."""
    entries = FailureEntries(triage.history, shown, results.selection.tables)
    return non_empty(
        entries.section("Failed when last checked", "bad", triage.unchecked),
        entries.loss_section("Not checked any more", triage.still_lost),
        entries.section("Accepted", "warning", triage.accepted),
        entries.section("Flaky, but not failing now", "warning", triage.intermittent),
    )


def machine_strips(history: History) -> dict[str, Strip]:
    bad = marks.FAILED + marks.CRASHED + marks.LOST
    return {
        name: Strip.of(record.marks, history.dates, comes_and_goes(record.marks, bad))
        for name, record in history.machines.items()
    }


def page_history(history: History, indices: Mapping[str, int]) -> PageHistory:
    """`indices` has the number of each form that the page has a row for."""
    names, sets = NameIndex(history.names), Pool[RunLengths]()

    @cache
    def set_of(stored: bytes) -> int:
        forms = (indices[name] for name in names.names_in(bits_of(stored)) if name in indices)
        return sets.add(encode_runs(forms))

    cells = [
        CellNights(
            label,
            _toolkit(track.scope),
            track.scope.target,
            set_of(track.names),
            track.marks,
            comes_and_goes(track.marks, marks.LOST),
        )
        for track in history.tracks
        if (label := _label(track.scope)) and track.scope.kind not in ("build", "disassembly")
    ]
    cells += _failed_cells(history, indices, sets)
    return PageHistory(list(map(readable_time, history.dates)), MEANINGS, sets.values(), cells)


def _failed_cells(
    history: History, indices: Mapping[str, int], sets: Pool[RunLengths]
) -> Iterator[CellNights]:
    """A cell keeps its failures across an upgrade, so they go to the version that has its track."""
    versions = {(track.scope.tool, track.scope.version) for track in history.tracks}
    alike: dict[tuple[str, str | None, str, str], list[int]] = {}
    for record in history.failures:
        if record.cell and record.cell.subject in indices:
            scope, _ = scope_of(record.cell)
            if (scope.tool, scope.version) not in versions:
                scope = _with_successor(scope, versions)
            if label := _label(scope):
                key = label, _toolkit(scope), scope.target, record.marks
                alike.setdefault(key, []).append(indices[record.cell.subject])
    for (label, toolkit, target, own_marks), forms in alike.items():
        forms_set = sets.add(encode_runs(forms))
        yield CellNights(label, toolkit, target, forms_set, own_marks, comes_and_goes(own_marks))


def _with_successor(scope: CheckScope, versions: set[tuple[str, str]]) -> CheckScope:
    others = [version for tool, version in versions if tool == scope.tool]
    later = [v for v in others if version_numbers(v) > version_numbers(scope.version)]
    version = min(later or others, key=version_numbers, default=scope.version)
    return msgspec.structs.replace(scope, version=version)


def _label(scope: CheckScope) -> str | None:
    if scope.has_tests or scope.kind in ("target", "replay"):
        return None
    if scope.kind != "execution":
        return f"{scope.tool} {scope.version}"
    return f"{'GPU' if scope.hardware else 'Stand-in'} {scope.capability}"


def _toolkit(scope: CheckScope) -> str | None:
    return scope.version if scope.tool == "ptxas" else None
