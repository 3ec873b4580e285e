"""When something went bad, and what changed then, in plain words."""

from capmatrix.report.words import and_more, counted, readable_time
from capmatrix.results.compare.changes import EnvironmentChange, Onset

_CHANGES_NAMED = 6


def since_text(onset: Onset) -> str:
    return f"{readable_time(onset.since)} ({counted(onset.nights, 'night')})"


def changes_text(onset: Onset) -> str:
    """Empty if there is no good night to compare with."""
    if not onset.environment:
        return "nothing changed there" if onset.last_good else ""
    named = "; ".join(map(_change_text, onset.environment[:_CHANGES_NAMED]))
    return named + and_more(len(onset.environment) - _CHANGES_NAMED)


def _change_text(change: EnvironmentChange) -> str:
    what = f"{change.machine}: {change.what}" if change.machine else change.what
    return f"{what} from {change.before or 'none'} to {change.after or 'none'}"
