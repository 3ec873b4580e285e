"""The screen's matrix: all of it where that fits, and otherwise its digest."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from capmatrix.model.target import Target
from capmatrix.report.render import legend, terminal_lines
from capmatrix.report.runs.screen.digest import (
    DigestColumn,
    RowGroup,
    columns_of,
    merged,
    row_groups,
)
from capmatrix.report.runs.screen.grid import DigestGrid
from capmatrix.report.runs.screen.layout import WIDTH, Line, folded, plain
from capmatrix.report.words import counted
from capmatrix.results.schema import Matrix

_MOST_GROUPS = 14
_MOST_LINES_OF_GROUP = 4
_ROOM_FOR_GENERATIONS = 12


class ScreenMatrix:
    def __init__(self, matrix: Matrix, targets: Mapping[str, Target], known: Iterable[str]) -> None:
        """`targets` are the table's, and `known` are those that the matrix's toolkit builds."""
        self._matrix, self._known = matrix, [*known, *matrix.targets]
        self._columns = columns_of(matrix, targets)
        self._title = f"Support with ptxas {matrix.toolkit}"

    @cached_property
    def _groups(self) -> list[RowGroup]:
        return row_groups(self._matrix, self._columns)

    def lines(self, room: int) -> list[Line]:
        if len(self._matrix.rows) < room:
            whole = [[(self._title, "bold")], *terminal_lines(self._matrix, WIDTH, of_run=True)]
            whole += plain(folded(legend(self._matrix, of_run=True)), "dim")
            if len(whole) <= room and max(map(_width, whole)) <= WIDTH:
                return whole
        for count in range(min(len(self._groups), _MOST_GROUPS, room), 0, -1):
            if len(lines := self._digest(count, room)) <= room:
                return lines
        rows = counted(len(self._matrix.rows), "row")
        return plain([f"{self._title}: there is no room here for its {rows}"], "bold")

    def _digest(self, count: int, room: int) -> list[Line]:
        groups = sorted(self._groups[:count], key=_staircase)
        grid = DigestGrid(merged(self._columns, groups, self._known), groups)
        is_telling = any(group.is_telling for group in groups)
        title = f"{self._title}: what tells the targets apart" if is_telling else self._title
        headings = grid.headings()
        top = plain(
            [title, *(headings if room >= _ROOM_FOR_GENERATIONS else headings[-1:])], "bold"
        )
        bottom = folded(grid.legend())
        if rest := _left_out(self._groups[count:], grid.dropped):
            bottom += folded(rest, 2)
        each = min(max((room - len(top) - len(bottom)) // count, 1), _MOST_LINES_OF_GROUP)
        return [*top, *grid.rows(each), *plain(bottom, "dim")]


def _width(line: Line) -> int:
    return sum(len(text) for text, _ in line)


def _staircase(group: RowGroup) -> tuple[bool, int, int]:
    """Contradicted rows come first, and then the rows in the order in which GPUs gained them."""
    works = [answer.works for answer in group.answers]
    return not group.is_contradicted, [*works, True].index(True), -sum(works)


def _left_out(groups: Sequence[RowGroup], columns: Sequence[DigestColumn]) -> str:
    def rows(chosen: Iterable[RowGroup]) -> int:
        return sum(len(group.names) for group in chosen)

    sound = [group for group in groups if not group.is_contradicted]
    counts = {
        "contradicted": rows(groups) - rows(sound),
        "with other patterns": rows(group for group in sound if group.is_telling),
        "the same on every target": rows(group for group in sound if not group.is_telling),
    }
    kinds = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    parts = [f"{counted(rows(groups), 'more row')}: {kinds}"] if groups else []
    if columns:
        names = ", ".join(column.name for column in columns)
        parts.append(f"{counted(len(columns), 'more column')}: {names}")
    return f"… and {'; '.join(parts)}" if parts else ""
