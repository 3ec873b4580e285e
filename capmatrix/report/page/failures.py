"""The page's entry for a failure or for lost coverage, with its nights if there is a history."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from capmatrix.report.page.entries import (
    CELLS_SHOWN,
    MAX_NAME,
    PageEntry,
    PageSection,
    Tone,
    facts_of,
    link_to,
    links_to_forms,
    section,
    short_list,
)
from capmatrix.report.page.strips import Strip, worst_marks
from capmatrix.report.page.wording import clipped
from capmatrix.report.runs.audit import entry_notice
from capmatrix.report.runs.disagreements import example_of
from capmatrix.report.runs.failures import FailureGroup
from capmatrix.report.runs.lost import LostCoverage
from capmatrix.report.runs.onsets import changes_text, since_text
from capmatrix.report.runs.reproduce import portable_script
from capmatrix.report.runs.sentences import side_text, witness
from capmatrix.report.words import counted, readable_time
from capmatrix.results.compare import marks
from capmatrix.results.compare.changes import Onset
from capmatrix.results.compare.history import History
from capmatrix.results.compare.marks import comes_and_goes

_MAX_SENTENCE = 400


@dataclass(frozen=True)
class FailureEntries:
    history: History
    shown: Container[str]
    """The forms that have a row in the matrix, and so can be linked to."""
    tables: Sequence[str] = ()
    """The run's `--table` files."""

    def section(self, title: str, tone: Tone, failures: Sequence[FailureGroup]) -> PageSection:
        return section(title, tone, failures, self._failure, sum(it.count for it in failures))

    def loss_section(self, title: str, lost: Sequence[LostCoverage]) -> PageSection:
        return section(title, "bad", lost, self._loss)

    def _failure(self, failure: FailureGroup) -> PageEntry:
        entry = self._cells(failure) if failure.cells else _tests(failure)
        if not failure.records:
            return entry
        own_marks = {record.marks for record in failure.records}
        is_flaky = any(map(comes_and_goes, own_marks))
        entry = replace(entry, strip=Strip.of(worst_marks(own_marks), self.history.dates, is_flaky))
        return _dated(entry, failure.onset(self.history))

    def _cells(self, failure: FailureGroup) -> PageEntry:
        """Describe one of the cells in full, and link to those that are like it."""
        cells, first = failure.cells, example_of(failure.cells)
        others = [cell for cell in cells if cell is not first]
        sides = (side for conflict in failure.conflicts for side in conflict.witnesses)
        sources = dict.fromkeys(map(witness, cells))
        facts = [
            ("Table", first.claim),
            ("Answer", f"{first.answer}, from {first.gpu or witness(first)}"),
            ("Seen with", "; ".join(sources) if len(sources) > 1 else ""),
            ("Conflict", "; ".join(dict.fromkeys(map(side_text, sides)))),
            ("Stand-in", "not hardware, so it contradicts no cell" * first.is_of_stand_in),
            (
                "Op" if first.audit and first.audit.is_op else "Intrinsic",
                short_list(cell.audit.intrinsic for cell in cells if cell.audit),
            ),
            ("Note", entry_notice(cells) or ""),
        ]
        extent = f" · {counted(len(cells), 'cell')}" if others else ""
        paragraphs = clipped("\n".join(first.words)), "\n".join(portable_script(first, self.tables))
        return PageEntry(
            clipped(failure.subject, MAX_NAME),
            clipped(failure.sentence, _MAX_SENTENCE) + extent,
            facts_of(facts),
            "\n\n".join(filter(None, paragraphs)),
            [link_to(cell, self.shown) for cell in [first, *others[: CELLS_SHOWN - 1]]],
            max(len(cells) - CELLS_SHOWN, 0),
        )

    def _loss(self, lost: LostCoverage) -> PageEntry:
        own_marks = {record.marks for record in lost.records}
        is_flaky = any(comes_and_goes(own, marks.LOST) for own in own_marks)
        targets = {record.loss.target for record in lost.records}
        entry = PageEntry(
            clipped(lost.subject, MAX_NAME),
            clipped(lost.sentence, _MAX_SENTENCE),
            facts_of([("Checked by", ", ".join(dict.fromkeys(it.loss.by for it in lost.records)))]),
            "",
            *links_to_forms(lost.names, self.shown, targets.pop() if len(targets) == 1 else ""),
            Strip.of(worst_marks(own_marks), self.history.dates, is_flaky),
        )
        return _dated(entry, lost.onset(self.history))


def _dated(entry: PageEntry, began: Onset | None) -> PageEntry:
    if not began:
        return entry
    facts = [
        ("Since", since_text(began)),
        ("Last good", readable_time(began.last_good or "unknown")),
        ("In between", changes_text(began)),
    ]
    age = f" · since {began.since.partition('T')[0]}" if began.nights > 1 else ""
    return replace(entry, detail=entry.detail + age, facts=[*entry.facts, *facts_of(facts)])


def _tests(failure: FailureGroup) -> PageEntry:
    tests = failure.tests
    facts = [
        ("Tests", short_list(test.id for test in tests) if tests[1:] else ""),
        ("Toolkit", short_list(test.toolkit for test in tests if test.toolkit)),
        ("Machine", short_list(test.machine for test in tests)),
    ]
    return PageEntry(
        clipped(failure.subject, MAX_NAME),
        clipped(failure.sentence, _MAX_SENTENCE),
        facts_of(facts),
        clipped(tests[0].reason or ""),
    )
