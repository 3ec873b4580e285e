"""Fit text into a screen: fold long lines, shorten lists, and share the rows between parts."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

from capmatrix.report.render import StyledText
from capmatrix.report.words import counted, printable

WIDTH = 100

Line: TypeAlias = list[StyledText]

_HANGING_INDENT = "    "
_RESERVED_DETAILS = 8


@dataclass(frozen=True)
class ScreenPart:
    lines: Callable[[int], list[Line]]
    """Its lines, given the most that it may take."""
    least: int
    """The room in which it can still count what it leaves out."""
    weight: int
    """Its share of the spare room."""


@dataclass(frozen=True)
class ListItem:
    """An entry of a list. Its heading is shown before any entry's details."""

    heading: Sequence[str]
    details: Sequence[str] = ()
    command: Sequence[str] = ()
    """It follows the details, and is never cut, because half a command is of no use."""
    style: str = ""
    """The style of its first line."""

    @property
    def height(self) -> int:
        return len(self.heading) + len(self.details) + len(self.command)


def folded(text: str, most: int | None = None) -> list[str]:
    """Break a line at spaces, into at most `most` lines. The later ones are indented.

    A word is broken only if no line has room for it, and never if it is a path.
    """
    text = printable(text.expandtabs(4)).rstrip()
    if len(text) <= WIDTH:
        return [text]
    indent = " " * min(len(text) - len(text.lstrip()), WIDTH // 4) + _HANGING_INDENT
    return textwrap.wrap(
        text[: WIDTH * (most + 1)] if most else text,
        WIDTH,
        subsequent_indent=indent,
        break_long_words="/" not in max(text.split(), key=len),
        break_on_hyphens=False,
        max_lines=most,
        placeholder=" …",
    )


def folded_command(label: str, words: Sequence[str]) -> list[str]:
    """Continue a command with backslashes. A word that is wider than the screen stays whole."""
    lines = [f"{label} {words[0]}"]
    for word in words[1:]:
        if len(f"{lines[-1]} {word} \\") <= WIDTH:
            lines[-1] += f" {word}"
        else:
            lines[-1] += " \\"
            lines.append(_HANGING_INDENT + word)
    return lines


def plain(texts: Iterable[str], style: str = "") -> list[Line]:
    return [[(text, style)] for text in texts]


def listing(
    items: Iterable[ListItem], count: int, rest: Callable[[int], str], room: int
) -> list[Line]:
    """As much of `count` items as fits. `rest` sums up the items from a position on."""
    first = list(islice(items, room))
    if len(first) == count and sum(item.height for item in first) <= room:
        return [line for item in first for line in _item_lines(item, item.height)]
    shown, closing = _most_headings(first, count, rest, room)
    spare = room - sum(len(item.heading) for item in shown) - max(len(closing), 1)
    lines: list[Line] = []
    for item in shown:
        own = _item_lines(item, len(item.heading) + spare)
        spare = spare - (len(own) - len(item.heading)) if len(own) == item.height else 0
        lines += own
    hidden = sum(item.height for item in shown) - len(lines)
    return [*lines, *plain(closing or [f"… and {counted(hidden, 'more line')} of detail"], "dim")]


def _most_headings(
    items: Sequence[ListItem], count: int, rest: Callable[[int], str], room: int
) -> tuple[Sequence[ListItem], list[str]]:
    """The items whose headings fit, and the lines that sum up the others."""
    # The first item's details say more than a few more headings would.
    reserved = min(items[0].height - len(items[0].heading), room * 2 // 3, _RESERVED_DETAILS)
    for shown in range(len(items), 0, -1):
        spare = room - sum(len(item.heading) for item in items[:shown])
        spare -= reserved if shown > 1 else 0
        if spare > 0:
            closing = folded(f"… and {rest(shown)}") if shown < count else []
            if len(closing) <= spare:
                return items[:shown], closing
    return [], folded(f"… and {rest(0)}", room)


def _item_lines(item: ListItem, room: int) -> list[Line]:
    spare = room - len(item.heading)
    command = item.command if len(item.command) + min(len(item.details), 2) <= spare else ()
    details = list(item.details[: spare - len(command)])
    if details and len(details) < len(item.details):
        details[-1] = f"{details[-1][: WIDTH - 2]} …"
    return [*plain(item.heading[:1], item.style), *plain([*item.heading[1:], *details, *command])]


def shared(parts: Sequence[ScreenPart], room: int) -> list[list[Line]]:
    """Each part's lines. Room that one part does not use goes to the parts after it."""
    wanted = [len(part.lines(room)) for part in parts]
    given = [min(part.least, most) for part, most in zip(parts, wanted, strict=True)]
    for _ in range(room - sum(given)):
        if hungry := [index for index, most in enumerate(wanted) if given[index] < most]:
            given[min(hungry, key=lambda index: given[index] / parts[index].weight)] += 1
    drawn, unused = [], room - sum(given)
    for part, own in zip(parts, given, strict=True):
        drawn.append(part.lines(own + max(unused, 0)) if own else [])
        unused += own - len(drawn[-1])
    return drawn
