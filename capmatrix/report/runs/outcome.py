"""A run's or a night's outcome in one line."""

from capmatrix.report.words import counted
from capmatrix.results.compare.changes import Changes
from capmatrix.results.schema import Results


def outcome_line(results: Results, changes: Changes | None) -> str:
    """Sum up a run in one line, or what changed since an earlier run if there are `changes`."""
    if changes:
        parts = _change_phrases(changes)
    else:
        parts = [counted(results.summary.disagreements, "disagreement")]
        if results.failures:
            parts.append(counted(len(results.failures), "failure"))
    if results.errors:
        parts.append(counted(len(results.errors), "error"))
    if results.summary.flaky:
        parts.append(f"{results.summary.flaky:,} flaky")
    if not results.complete:
        parts.append("incomplete")
    return ", ".join(parts)


def _change_phrases(changes: Changes) -> list[str]:
    phrases = []
    if failures := len(changes.new_failures) + len(changes.newly_failed_tests):
        phrases.append(counted(failures, "new failure"))
    if changes.lost:
        phrases.append("lost coverage")
    if not changes.regressed:
        phrases.append("no regression")
    if fixes := len(changes.fixes) + len(changes.fixed_tests):
        phrases.append(f"{fixes:,} fixed")
    older = [standing for standing in changes.standing if standing.onset.nights > 1]
    if failing := sum(standing.failing.count for standing in older):
        phrases.append(f"{failing:,} still failing")
    if unchecked := sum(standing.unchecked.count for standing in older):
        phrases.append(f"{counted(unchecked, 'earlier failure')} not checked")
    if any(standing.lost for standing in older):
        phrases.append("coverage still lost")
    return phrases
