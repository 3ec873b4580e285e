"""Sort what went wrong in a night into lists, so that each failure is in exactly one.

The page, summary.md and the output of `report` all show these lists.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from capmatrix.report.runs.failures import FailureGroup, Sighting, grouped_failures
from capmatrix.report.runs.lost import LostCoverage, by_cause
from capmatrix.results.compare.absences import is_absence
from capmatrix.results.compare.changes import Changes, EnvironmentChange, Loss
from capmatrix.results.compare.history import FailureRecord, History, unpack_history
from capmatrix.results.compare.losses import LossRecord, losses
from capmatrix.results.compare.marks import LOST, comes_and_goes
from capmatrix.results.schema import Conflict, Disagreement, Results, Test


@dataclass(frozen=True)
class Triage:
    history: History
    errors: list[str]
    messages: list[str]
    """This and `errors` have only the texts of `Results` that no listed test accounts for."""
    new: list[FailureGroup]
    """Without a history, these are all the failures."""
    standing: list[FailureGroup]
    unchecked: list[FailureGroup]
    """They failed when they were last checked, which was before tonight."""
    accepted: list[FailureGroup]
    flaky: list[FailureGroup]
    """They passed at the second try tonight."""
    intermittent: list[FailureGroup]
    """They come and go, and did not fail tonight."""
    fixed: list[FailureGroup]
    conflicts: list[Conflict]
    """Only those that no failure has."""
    newly_lost: list[LostCoverage]
    still_lost: list[LostCoverage]
    environment: list[EnvironmentChange]
    """Without the machines, GPUs and tools whose absence is in `newly_lost`."""


def triage_of(results: Results, changes: Changes | None) -> Triage:
    history = unpack_history(results.history)
    tonight = {_key(it.found): it for it in history.failures if it.last_seen == history.last}
    earlier = [record for record in history.failures if record.last_seen < history.last]
    broken = [test for test in results.tests if test.broken]
    new, standing, accepted = (list[Sighting]() for _ in range(3))
    for found, record in _with_records([*results.disagreements, *broken], tonight):
        if not record or record.since == history.last:
            new.append((found, record))
        else:
            (accepted if record.state == "accepted" else standing).append((found, record))
    accepted += _last_seen(record for record in earlier if record.state == "accepted")
    failures = [grouped_failures(it, results.conflicts) for it in (new, standing, accepted)]
    flaky = grouped_failures(_with_records(results.flaky, tonight))
    fixed = _fixed(changes, earlier, results.flaky)
    listed = {id(record) for _, record in fixed}
    intermittent = (
        record
        for record in earlier
        if record.state == "ended" and comes_and_goes(record.marks) and id(record) not in listed
    )
    lost = by_cause(_losses(history, results, changes))
    newly_lost = [it for it in lost if it.last_checked == history.last - 1]
    absences = {record.absence for it in newly_lost for record in it.records if record.absence}
    return Triage(
        history=history,
        errors=errors_of_no_test(results),
        messages=_failures_of_no_test(results.failures, broken),
        new=failures[0],
        standing=failures[1],
        unchecked=grouped_failures(_last_seen(it for it in earlier if it.state == "failing")),
        accepted=failures[2],
        flaky=flaky,
        intermittent=grouped_failures(_last_seen(intermittent)),
        fixed=grouped_failures(fixed, is_fixed=True),
        conflicts=_other_conflicts(results.conflicts, [it for own in failures for it in own]),
        newly_lost=newly_lost,
        still_lost=lost[len(newly_lost) :],
        environment=[
            change
            for change in (changes.environment if changes else ())
            if not is_absence(change, absences)
        ],
    )


def _key(found: Disagreement | Test) -> Hashable:
    if isinstance(found, Test):
        return found.id, found.toolkit, found.machine, found.outcome
    return found.toolkit, found.form, found.target, found.ptx, found.gpu, found.audit


def _with_records(
    found: Iterable[Disagreement | Test], records: dict[Hashable, FailureRecord]
) -> list[Sighting]:
    return [(it, records.get(_key(it)) if records else None) for it in found]


def _last_seen(records: Iterable[FailureRecord]) -> list[Sighting]:
    return [(record.found, record) for record in records]


def _fixed(
    changes: Changes | None, earlier: Sequence[FailureRecord], flaky: Sequence[Disagreement]
) -> list[Sighting]:
    """What passed only at the second try is listed as flaky instead."""
    if not changes:
        return []
    retried = set(map(_key, flaky))
    fixes = [cell for cell in changes.fixes if _key(cell) not in retried]
    return _with_records([*fixes, *changes.fixed_tests], {_key(it.found): it for it in earlier})


def _losses(history: History, results: Results, changes: Changes | None) -> list[LossRecord]:
    """A loss that was accepted on its first night is new, although the history does not have it."""
    records, last_night = losses(history, results), history.last - 1
    if not (changes and history.nights):
        return records
    kept = {_key_of_loss(it.loss): it for it in records if it.last_checked == last_night}
    new = []
    for loss in changes.lost:
        own = kept.get(_key_of_loss(loss), LossRecord(loss, last_night, LOST, None))
        new.append(LossRecord(loss, last_night, own.marks, own.absence))
    return [*new, *(record for record in records if record.last_checked < last_night)]


def _key_of_loss(loss: Loss) -> Hashable:
    return loss.check, loss.by, loss.target, loss.reason


def errors_of_no_test(results: Results) -> list[str]:
    """A crashed test has its error as its reason. Merging puts a machine's name in front."""
    reasons = tuple({test.reason for test in results.tests if test.has_crashed and test.reason})
    return [text for text in results.errors if not text.endswith(reasons)]


def _failures_of_no_test(texts: Sequence[str], broken: Sequence[Test]) -> list[str]:
    """A test's failure starts with its id, and perhaps with its machine's name before that."""
    ids = {test.id for test in broken}
    return [text for text in texts if ids.isdisjoint(text.split(": ", 2)[:2])]


def _other_conflicts(
    conflicts: Sequence[Conflict], failures: Sequence[FailureGroup]
) -> list[Conflict]:
    """What is left are conflicts over cells that known issues excuse."""
    listed = {
        (cell.toolkit, cell.target, cell.ptx, form)
        for failure in failures
        if failure.conflicts
        for cell in failure.cells
        for form in (cell.form, cell.subject)
    }
    rest = (
        replace(it, forms=[f for f in it.forms if (it.toolkit, it.target, it.ptx, f) not in listed])
        for it in conflicts
    )
    return [conflict for conflict in rest if conflict.forms]
