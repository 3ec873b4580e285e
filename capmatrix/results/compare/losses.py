"""Describe the coverage that a history has as lost, with the reasons that the results give."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace

from capmatrix.results.compare.absences import Absence, absence_behind
from capmatrix.results.compare.changes import Check, Loss
from capmatrix.results.compare.environment import gpu_names
from capmatrix.results.compare.history import History, ScopeKind, Track
from capmatrix.results.compare.marks import LOST
from capmatrix.results.compare.names import NameIndex, bits_of
from capmatrix.results.order import target_order
from capmatrix.results.schema import Results

_CHECKS: dict[ScopeKind, Check] = {
    "execution": "execution",
    "assembly": "assembly",
    "build": "assembly",
    "disassembly": "disassembly",
    "audit": "audit",
    "test file": "test file",
}


@dataclass(frozen=True)
class LossRecord:
    loss: Loss
    last_checked: int
    marks: str
    absence: Absence | None


def losses(history: History, results: Results) -> list[LossRecord]:
    """`results` are those of the history's last night."""
    index = NameIndex(history.names)
    records: list[LossRecord] = []
    alike: dict[tuple[Check, str, str, str, str, int], list[Track]] = {}
    lost = (track for track in history.tracks if track.marks.endswith(LOST))
    for track in sorted(lost, key=_order):
        scope = track.scope
        place = scope.version, scope.target, track.machine
        key = _CHECKS[scope.kind], _by(track), *place, track.last_checked
        alike.setdefault(key, []).append(track)
    for (check, by, _, target, _, last_checked), tracks in alike.items():
        forms, tests = set[str](), set[str]()
        for track in tracks:
            (tests if track.scope.has_tests else forms).update(index.names_in(bits_of(track.names)))
        loss = Loss(check, by, target, sorted(forms), sorted(tests), "")
        absence = absence_behind(tracks[0], history)
        records += (
            LossRecord(part, last_checked, tracks[0].marks, absence)
            for part in _with_reasons(loss, tracks[0], results)
        )
    return records


def _order(track: Track) -> tuple[object, ...]:
    target = target_order(track.scope.target) if track.scope.target else ()
    return get_args(ScopeKind).index(_CHECKS[track.scope.kind]), track.by, target


def _by(track: Track) -> str:
    is_stand_in = track.scope.kind == "execution" and not track.scope.hardware
    return f"a stand-in for {track.by}" if is_stand_in else track.by


def _with_reasons(loss: Loss, track: Track, results: Results) -> Iterator[Loss]:
    toolkit = track.scope.version if track.scope.tool == "ptxas" else ""
    reason = _missing_results(track, toolkit, results)
    if loss.check != "test file":
        reason = reason or _reason_of_skip(loss, toolkit, track.machine, results)
        yield replace(loss, reason=reason or _reason_of_crash(loss, results) or _no_reason(results))
        return
    own_reasons = {test.id: test.reason for test in results.tests if not test.has_verdict}
    by_reason: dict[str, list[str]] = {}
    for name in loss.tests:
        by_reason.setdefault(own_reasons.get(name) or reason or _no_reason(results), []).append(
            name
        )
    yield from (replace(loss, tests=tests, reason=why) for why, tests in by_reason.items())


def _missing_results(track: Track, toolkit: str, results: Results) -> str | None:
    if toolkit and all(found.version != toolkit for found in results.environment.toolkits):
        return f"there are no results with ptxas {toolkit}"
    if track.scope.kind != "execution" or track.by in gpu_names(results.environment.drivers):
        return None
    if all(machine.name != track.machine for machine in results.machines):
        return f"there are no results from {track.machine or 'such a GPU'}"
    return None


def _reason_of_skip(loss: Loss, toolkit: str, machine: str, results: Results) -> str | None:
    names = {*loss.forms, *loss.tests}
    skips = [
        skip
        for skip in results.skips
        if skip.stage == loss.check
        and (not toolkit or skip.toolkit in (None, toolkit))
        and (loss.target in skip.targets or not names.isdisjoint(skip.forms))
    ]
    skips.sort(key=lambda skip: (machine not in skip.machines, loss.target not in skip.targets))
    return skips[0].reason if skips else None


def _reason_of_crash(loss: Loss, results: Results) -> str | None:
    crashed = any(test.has_crashed and test.target == loss.target for test in results.tests)
    return "tests of that target crashed" if crashed else None


def _no_reason(results: Results) -> str:
    return "no test covered it" if results.complete else "a run is incomplete"
