"""Failing cells or tests that one line describes."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from capmatrix.report.runs.disagreements import conflicts_on, example_of, kind_of, urgency
from capmatrix.report.runs.sentences import (
    disagreement_sentence,
    dissent,
    failed_test_sentence,
    first_and_count,
    fix_sentence,
    on_machine,
    place,
)
from capmatrix.results.compare.changes import Onset
from capmatrix.results.compare.history import FailureRecord, History
from capmatrix.results.compare.standing import onset
from capmatrix.results.schema import Conflict, Disagreement, Test


@dataclass(frozen=True)
class FailureGroup:
    """It has either cells or tests."""

    cells: Sequence[Disagreement]
    tests: Sequence[Test]
    records: Sequence[FailureRecord]
    """What the history has of them. All began on the same night."""
    conflicts: Sequence[Conflict]
    """Where other machines answered otherwise."""
    is_fixed: bool = False

    @property
    def count(self) -> int:
        return len(self.cells) + len(self.tests)

    @property
    def subject(self) -> str:
        if self.tests:
            return first_and_count(test.id for test in self.tests)
        return first_and_count(cell.form for cell in [example_of(self.cells), *self.cells])

    @property
    def sentence(self) -> str:
        if self.tests and self.is_fixed:
            return f"passes again{on_machine(first_and_count(it.machine for it in self.tests))}"
        if self.tests:
            return failed_test_sentence(self.tests)
        if self.is_fixed:
            return fix_sentence(self.cells)
        sentence = disagreement_sentence(self.cells, place(self.cells))
        return sentence + dissent(self.cells, self.conflicts)

    def onset(self, history: History) -> Onset | None:
        """When it went bad, with only those changes that can be the cause."""
        if not self.records or self.records[0].state == "ended":
            return None
        began = onset(history, self.records[0].since, self.records[0].last_good)
        own = {name for it in self.records for name in (it.machine, it.found.machine)}
        tools = history.setups[history.last].tools
        changes = [
            change
            for change in began.environment
            if change.machine in {"", *own} or own == {""}
            if change.after or change.what not in tools
        ]
        return replace(began, environment=changes)


Sighting = tuple[Disagreement | Test, FailureRecord | None]


def grouped_failures(
    sightings: Iterable[Sighting], conflicts: Sequence[Conflict] = (), is_fixed: bool = False
) -> list[FailureGroup]:
    """The most recent come first, and among those the most urgent."""
    groups: dict[Hashable, list[Sighting]] = {}
    for found, record in sightings:
        # A broken tool crashes hundreds of tests for one reason.
        kind = (found.outcome, found.reason) if isinstance(found, Test) else kind_of(found)
        nights = record and (record.since, record.last_good)
        groups.setdefault((kind, nights), []).append((found, record))
    failures = []
    for group in groups.values():
        cells = [found for found, _ in group if isinstance(found, Disagreement)]
        tests = [found for found, _ in group if isinstance(found, Test)]
        records = [record for _, record in group if record]
        failures.append(
            FailureGroup(cells, tests, records, conflicts_on(cells, conflicts), is_fixed)
        )
    return sorted(failures, key=_rank, reverse=True)


def _rank(failure: FailureGroup) -> tuple[int, bool, int]:
    is_of_hardware, _ = urgency(failure.cells)
    return failure.records[0].since if failure.records else 0, is_of_hardware, failure.count
