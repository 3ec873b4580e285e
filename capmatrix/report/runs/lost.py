"""Lost coverage in plain words. One cause is one line, however many checks and targets it cost."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from capmatrix.model.errors import either
from capmatrix.report.runs.sentences import first_and_count, on_machine, targets_text
from capmatrix.report.words import counted
from capmatrix.results.compare.changes import Onset
from capmatrix.results.compare.history import History
from capmatrix.results.compare.losses import LossRecord
from capmatrix.results.compare.standing import onset


@dataclass(frozen=True)
class LostCoverage:
    records: Sequence[LossRecord]
    """They have one cause, and were last checked on the same night."""

    @property
    def last_checked(self) -> int:
        return self.records[0].last_checked

    @property
    def names(self) -> list[str]:
        """The forms and tests, each once."""
        losses = [record.loss for record in self.records]
        return sorted(set[str]().union(*(it.forms for it in losses), *(it.tests for it in losses)))

    @property
    def subject(self) -> str:
        """What did the checks before."""
        absence = self.records[0].absence
        if absence and absence.kind == "machine":
            tools = sorted({it.absence.name for it in self.records if it.absence} - {""})
            return f"{absence.machine} ({', '.join(tools)})" if tools else absence.machine
        if absence:
            return absence.name + on_machine(absence.machine)
        return first_and_count(record.loss.by for record in self.records)

    @property
    def sentence(self) -> str:
        losses = [record.loss for record in self.records]
        parts = []
        if forms := set[str]().union(*(loss.forms for loss in losses)):
            checks = either(dict.fromkeys(loss.check for loss in losses if loss.forms), "and")
            parts.append(f"the {checks} of {counted(len(forms), 'form')}")
        if tests := set[str]().union(*(loss.tests for loss in losses)):
            parts.append(counted(len(tests), "test"))
        targets = targets_text(loss.target for loss in losses if loss.target)
        where = f" on {targets}" if targets else ""
        absence = self.records[0].absence
        reason = absence.reason if absence else losses[0].reason
        return f"no longer checks {' and '.join(parts)}{where}: {reason}"

    def onset(self, history: History) -> Onset:
        return onset(history, self.last_checked + 1, self.last_checked)


def by_cause(records: Sequence[LossRecord]) -> list[LostCoverage]:
    """The most recent losses come first."""
    causes: dict[Hashable, list[LossRecord]] = {}
    for record in sorted(records, key=lambda record: -record.last_checked):
        cause: Hashable = record.loss.reason
        if absence := record.absence:
            cause = absence.machine if absence.kind == "machine" else absence
        causes.setdefault((bool(absence), cause, record.last_checked), []).append(record)
    return list(map(LostCoverage, causes.values()))
