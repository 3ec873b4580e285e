"""Draw the digest of a matrix in the screen's width."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from capmatrix.report.runs.screen.digest import DigestCell, DigestColumn, RowGroup
from capmatrix.report.runs.screen.layout import WIDTH, Line
from capmatrix.report.words import printable

_MOST_WIDTH_OF_CELLS = WIDTH - 22
"""The rest is for the rows' names."""


class DigestGrid:
    def __init__(self, columns: Mapping[int, DigestColumn], groups: Sequence[RowGroup]) -> None:
        """Each key of `columns` is an index into the groups' answers."""
        self._columns, self._groups = dict(columns), groups
        self.dropped: list[DigestColumn] = []
        """The oldest columns, if not all fit. A contradicted one is the last to go."""
        self._widths = self._best_widths()
        while sum(self._widths.values()) > _MOST_WIDTH_OF_CELLS:
            self.dropped.append(self._columns.pop(min(self._columns, key=self._is_contradicted)))
            self._widths = self._best_widths()
        self._left = WIDTH - sum(self._widths.values())

    def _is_contradicted(self, at: int) -> bool:
        return any(group.answers[at].is_contradicted for group in self._groups)

    def _generations(self) -> Iterator[tuple[str, list[int]]]:
        for generation, span in groupby(self._columns, lambda at: self._columns[at].generation):
            yield generation, list(span)

    def _best_widths(self) -> dict[int, int]:
        """Wide enough for the generations' names if there is room, and otherwise for the cells."""
        least = {
            at: 1 + max(len(column.name), *(len(_text(it.answers[at])) for it in self._groups))
            for at, column in self._columns.items()
        }
        airy = {at: width + 1 for at, width in least.items()}
        for widths in (self._with_generations(airy), self._with_generations(least), airy):
            if sum(widths.values()) <= _MOST_WIDTH_OF_CELLS:
                return widths
        return least

    def _with_generations(self, widths: Mapping[int, int]) -> dict[int, int]:
        wider = dict(widths)
        for generation, span in self._generations():
            wider[span[0]] += max(len(generation) + 1 - sum(widths[at] for at in span), 0)
        return wider

    def headings(self) -> list[str]:
        names = "".join(column.name.rjust(self._widths[at]) for at, column in self._columns.items())
        headings = ["sm_".rjust(self._left) + names]
        above = ""
        for generation, span in self._generations():
            width = sum(self._widths[at] for at in span) - 1
            if len(generation) > width:
                return headings
            is_spread = generation and len(span) > 1 and len(generation) + 4 <= width
            above += " " + (
                f" {generation} ".center(width, "-") if is_spread else generation.rjust(width)
            )
        return [" " * self._left + above, *headings] if above.strip() else headings

    def rows(self, lines_of_group: int) -> Iterator[Line]:
        for group in self._groups:
            answers = [(group.answers[at], width) for at, width in self._widths.items()]
            cells = [(_text(answer).rjust(width), _style(answer)) for answer, width in answers]
            for label in _labels(group.names, self._left, lines_of_group):
                yield [(label.ljust(self._left), ""), *cells]

    def legend(self) -> str:
        """Explain only the signs that are used."""
        used = [group.answers[at] for group in self._groups for at in self._columns]
        signs = {
            "f, a: only with that suffix": any(it.suffixes for it in used),
            "≤: up to that PTX version": any(it.last_ptx for it in used),
            "( ): emulated": any(it.is_emulated for it in used),
            "u: undefined": any(it.is_undefined for it in used),
            "·: unsupported": not all(it.works for it in used),
            "!: contradicted": any(it.is_contradicted for it in used),
            "?: not checked": any(it.is_unchecked and not it.is_contradicted for it in used),
            "+N: more rows alike": any(group.names[1:] for group in self._groups),
        }
        return "; ".join(words for words, is_used in signs.items() if is_used) or "yes: supported"


def _labels(names: Sequence[str], width: int, most: int) -> list[str]:
    """At most `most` lines of names, narrower than `width`. The last counts the other names."""
    lines: list[list[str]] = [[]]
    for shown, name in enumerate(names, 1):
        more = f" +{len(names) - shown}" if len(lines) == most and shown < len(names) else ""
        if lines[-1] and len(", ".join([*lines[-1], name]) + more) >= width:
            if len(lines) == most:
                break
            lines.append([])
        lines[-1].append(name)
    rest = len(names) - sum(map(len, lines))
    endings = [""] * (len(lines) - 1) + [f" +{rest}" if rest else ""]
    return [
        _clipped(printable(", ".join(line)), width - 1 - len(ending)) + ending
        for line, ending in zip(lines, endings, strict=True)
    ]


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _text(answer: DigestCell) -> str:
    where = ",".join(suffix or "plain" for suffix in answer.suffixes or ())
    text = where + (f"≤{answer.last_ptx}" if answer.last_ptx else "")
    text = text or ("yes" if answer.works else "·")
    if answer.is_emulated:
        text = f"({text})"
    if answer.is_undefined:
        text += " u"
    if answer.is_contradicted:
        return f"{text}!"
    return f"{text}?" if answer.is_unchecked else text


def _style(answer: DigestCell) -> str:
    if answer.is_contradicted:
        return "bold red"
    if not answer.works:
        return "dim"
    return "yellow" if answer.is_emulated or answer.is_undefined else "green"
