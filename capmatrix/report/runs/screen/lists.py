"""The screen's lists: failures, disagreements, notes, toolkits and skips."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

from capmatrix.report.runs.disagreements import answer_lines, by_kind, example_of
from capmatrix.report.runs.reproduce import local_command
from capmatrix.report.runs.screen.layout import (
    Line,
    ListItem,
    ScreenPart,
    folded,
    folded_command,
    listing,
    plain,
)
from capmatrix.report.runs.sentences import cell_name, disagreement_sentence, targets_text
from capmatrix.report.runs.skips import listed_skips, skip_line, skips_summed_up
from capmatrix.report.runs.text import flaky_line, gpu_lines, known_issue_line, note_lines
from capmatrix.report.runs.toolkits import toolkit_counts, toolkit_table
from capmatrix.report.words import counted
from capmatrix.results.schema import Disagreement, Results, Skip

_MOST_LINES_OF_TEXT = 8
"""How many lines of the screen one line of a message may take. A warp's inputs take six."""
_MOST_LINES_OF_SKIP = 3
_ROOM_FOR_SKIPS = 8
_MOST_TOOLKITS_IN_TABLE = 4


def failure_part(results: Results) -> ScreenPart:
    """Errors come first, since a broken tool often explains the rest."""
    lists = {
        "error": [f"error: {text}" for text in results.errors],
        "failure": [f"failed: {text}" for text in results.failures],
    }
    return ScreenPart(partial(_messages, lists, "red"), least=3, weight=4)


def note_part(results: Results) -> ScreenPart:
    lists = {
        "flaky execution": list(map(flaky_line, results.flaky)),
        "note": list(dict.fromkeys(note_lines(results))),
        "known issue": list(map(known_issue_line, results.known_issues)),
        "line": list(gpu_lines(results)),
    }
    return ScreenPart(partial(_messages, lists, ""), least=2, weight=2)


def _messages(lists: dict[str, list[str]], style: str, room: int) -> list[Line]:
    """`lists` has the messages of each kind, by the noun that counts them."""
    nouns = [noun for noun, texts in lists.items() for _ in texts]

    def item(text: str) -> ListItem:
        # A test file's failure gives the cell in its first line, and the fault in its second.
        lines = [folded(line, _MOST_LINES_OF_TEXT) for line in text.split("\n")]
        heading, details = list(chain(*lines[:2])), list(chain(*lines[2:]))
        most = max(room - 2, 1)
        return ListItem(heading[:most], [*heading[most:], *details], style=style)

    def rest(shown: int) -> str:
        hidden = nouns[shown:]
        return ", ".join(counted(hidden.count(n), f"more {n}") for n in lists if n in hidden)

    return listing(map(item, chain(*lists.values())), len(nouns), rest, room)


def disagreement_part(found: Sequence[Disagreement], folder: Path | None) -> ScreenPart:
    kinds = by_kind(found)
    items: list[ListItem] = []

    def rest(shown: int) -> str:
        cells = counted(sum(map(len, kinds[shown:])), "cell")
        return f"{counted(len(kinds) - shown, 'more kind')} of disagreement, in {cells}"

    def lines(room: int) -> list[Line]:
        items.extend(_disagreement(cells, folder) for cells in kinds[len(items) : room])
        return listing(items, len(kinds), rest, room)

    return ScreenPart(lines, least=9, weight=10)


def _disagreement(cells: Sequence[Disagreement], folder: Path | None) -> ListItem:
    first = example_of(cells)
    name = cell_name(first)
    if similar := [cell.target for cell in cells if cell is not first]:
        name += f", and {counted(len(similar), 'more cell')} on {targets_text(similar)}"
    heading = [*folded(name, 2), *folded(f"  {disagreement_sentence(cells)}", 2)]
    details = [line for text in answer_lines(first) for line in folded(text, _MOST_LINES_OF_TEXT)]
    command = []
    if first.reproducer and folder:
        command = folded_command("  reproduce:", local_command(first, folder))
    return ListItem(heading, details, command, "bold red")


def toolkit_part(results: Results) -> ScreenPart:
    """A table of a few toolkits. Of many, those that disagree and the most that any skipped."""
    counts = toolkit_counts(results)
    table = toolkit_table(results) if len(counts) <= _MOST_TOOLKITS_IN_TABLE else None

    def lines(room: int) -> list[Line]:
        if table is not None and len(table) <= room:
            return plain(table)
        forms = counted(max(it.forms_skipped for it in counts.values()), "form")
        targets = counted(max(it.targets_skipped for it in counts.values()), "target")
        skipped = (
            f"each of the {len(counts)} toolkits skipped assembly of up to {forms} and {targets}"
        )
        wrong = [f"{it.disagreements:,} with {v}" for v, it in counts.items() if it.disagreements]
        if not wrong:
            return plain([skipped])
        disagreed = (
            f"disagreements, with {len(wrong)} of {len(counts)} toolkits: {', '.join(wrong)}"
        )
        return plain([*folded(disagreed, 2 if room > 2 else 1), skipped])

    return ScreenPart(lines, least=2, weight=2)


def skip_part(results: Results) -> ScreenPart:
    """Each kind of check gets its widest skip listed before any gets a second."""
    by_stage: dict[str, dict[str, Skip]] = {}
    widest_first = sorted(listed_skips(results), key=lambda s: (-len(s.targets), -len(s.forms)))
    for skip in widest_first:
        by_stage.setdefault(skip.stage, {}).setdefault(skip_line(skip, is_brief=True), skip)
    turns = zip_longest(*(own.items() for own in by_stage.values()))
    skips = dict(filter(None, chain(*turns)))

    def rest(shown: int) -> str:
        hidden = list(skips.values())[shown:]
        return f"{counted(len(hidden), 'more skip')}: {skips_summed_up(hidden)}"

    def lines(room: int) -> list[Line]:
        items = (ListItem(folded(text, _MOST_LINES_OF_SKIP)) for text in skips)
        # Without a matrix the run was of test files, and each skip is a line of the user's own.
        most = min(room, _ROOM_FOR_SKIPS) if results.matrices else room
        return listing(items, len(skips), rest, most)

    return ScreenPart(lines, least=4, weight=1)
