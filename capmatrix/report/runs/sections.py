"""A night's lists as tables of text, for the terminal and for Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

from capmatrix.report.runs.disagreements import example_of
from capmatrix.report.runs.failures import FailureGroup
from capmatrix.report.runs.lost import LostCoverage
from capmatrix.report.runs.onsets import changes_text, since_text
from capmatrix.report.runs.sentences import conflict_sentence, first_and_count
from capmatrix.report.runs.triage import Triage
from capmatrix.report.words import readable_time
from capmatrix.results.compare.changes import Changes, Onset
from capmatrix.results.compare.history import History

_WHAT = ["what", "what went wrong"]
_WHEN = ["since", "last good", "changed in between"]


@dataclass(frozen=True)
class TextSection:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def night_sections(triage: Triage, changes: Changes | None) -> list[TextSection]:
    """What needs attention first comes first. A section may be empty."""
    history = triage.history
    since = f" since {readable_time(changes.against)}" if changes else ""
    environment = [
        [change.machine, change.what, change.before or "none", change.after or "none"]
        for change in triage.environment
    ]
    return [
        TextSection("Errors", ["error"], [[text] for text in triage.errors]),
        _failures("New failures" if history.nights else "Failures", triage.new, history),
        TextSection("Other failures", ["failure"], [[text] for text in triage.messages]),
        _losses("Lost coverage", triage.newly_lost, history),
        conflict_section(triage),
        TextSection(
            f"Changes in the environment{since}",
            ["machine", "what", "before", "after"],
            environment,
        ),
        _failures("Standing failures", triage.standing, history),
        _failures("Standing failures that were not checked tonight", triage.unchecked, history),
        _losses("Standing lost coverage", triage.still_lost, history),
        _failures("Accepted failures", triage.accepted, history),
        _failures("Flaky: passed at the second try", triage.flaky, history),
        TextSection("Fixed", ["what", "now"], [[it.subject, it.sentence] for it in triage.fixed]),
    ]


def conflict_section(triage: Triage) -> TextSection:
    rows = [[first_and_count(it.forms), conflict_sentence(it)] for it in triage.conflicts]
    return TextSection("Conflicting evidence", _WHAT, rows)


def _failures(title: str, failures: Sequence[FailureGroup], history: History) -> TextSection:
    rows = [
        [it.subject, it.sentence, "".join(example_of(it.cells).words[:1]) if it.cells else ""]
        for it in failures
    ]
    section = TextSection(title, [*_WHAT, "diagnostic"], rows)
    return _dated(section, [failure.onset(history) for failure in failures], history)


def _losses(title: str, lost: Sequence[LostCoverage], history: History) -> TextSection:
    section = TextSection(title, _WHAT, [[it.subject, it.sentence] for it in lost])
    return _dated(section, [it.onset(history) for it in lost], history)


def _dated(section: TextSection, onsets: Sequence[Onset | None], history: History) -> TextSection:
    """What went bad since the last night has no dates, as the changes in the environment follow."""
    last_night = history.dates[-2:-1]

    def dates(began: Onset | None) -> list[str]:
        if not began or (began.nights == 1 and began.last_good in (None, *last_night)):
            return [""] * len(_WHEN)
        good = began.last_good and f"last good {readable_time(began.last_good)}"
        return [f"since {since_text(began)}", good or "no good night known", changes_text(began)]

    when = list(map(dates, onsets))
    if not any(map(any, when)):
        return section
    rows = [[*row, *own] for row, own in zip(section.rows, when, strict=True)]
    return TextSection(section.title, [*section.columns, *_WHEN], rows)


def sections_text(sections: Sequence[TextSection], limit: int) -> str:
    blocks = []
    for section in sections:
        if not section.rows:
            continue
        lines = [f"{section.title}:"]
        lines += ("  " + " | ".join(filter(None, row)) for row in section.rows[:limit])
        if len(section.rows) > limit:
            lines.append(f"  ... and {len(section.rows) - limit:,} more")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)
