"""Boil a matrix down to what tells its targets apart.

A column stands for an architecture's targets, and a row for all rows with the same answers.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from capmatrix.model.target import Target, number_of
from capmatrix.results.schema import Matrix, MatrixCell
from capmatrix.table.names.topics import vocabulary


class DigestCell(NamedTuple):
    """One row's cells on the targets of one column."""

    suffixes: tuple[str, ...] | None
    """The suffixes of the targets on which it works, or None if it works on all."""
    last_ptx: str | None
    is_emulated: bool
    is_undefined: bool
    is_contradicted: bool
    is_unchecked: bool

    @property
    def works(self) -> bool:
        return self.suffixes != ()


@dataclass(frozen=True)
class DigestColumn:
    targets: tuple[str, ...]
    generation: str

    @property
    def name(self) -> str:
        first, last = self.targets[0].removeprefix("sm_"), number_of(self.targets[-1])
        return first if number_of(self.targets[0]) == last else f"{first}-{last}"


@dataclass(frozen=True)
class RowGroup:
    names: Sequence[str]
    """The best known come first."""
    answers: Sequence[DigestCell]
    """By column."""

    @property
    def is_contradicted(self) -> bool:
        return any(answer.is_contradicted for answer in self.answers)

    @property
    def is_telling(self) -> bool:
        """Whether its answers differ between any two targets."""
        kinds = {(it.suffixes, it.last_ptx, it.is_emulated) for it in self.answers}
        return len(kinds) > 1 or bool(self.answers[0].suffixes)


def columns_of(matrix: Matrix, targets: Mapping[str, Target]) -> list[DigestColumn]:
    """By generation, the oldest first. Without its plain target, an architecture is not folded."""
    columns: list[DigestColumn] = []
    for _, alike in groupby(sorted(matrix.targets, key=number_of), number_of):
        names = tuple(alike)
        generation = targets[names[0]].generation if names[0] in targets else None
        parts = [names] if _is_plain(names[0]) else [(name,) for name in names]
        columns += (DigestColumn(part, generation or "") for part in parts)
    generations = [column.generation for column in columns]
    return sorted(columns, key=lambda column: generations.index(column.generation))


def row_groups(matrix: Matrix, columns: Sequence[DigestColumn]) -> list[RowGroup]:
    """The most worth showing come first: contradicted, then telling, then well known."""
    alike: dict[tuple[DigestCell, ...], list[str]] = {}
    for name, row in matrix.rows.items():
        alike.setdefault(tuple(_answer(row, column) for column in columns), []).append(name)
    fame = _fame(matrix.rows)
    groups = [
        RowGroup(sorted(names, key=lambda name: (-fame[name], "." in name, len(name))), answers)
        for answers, names in alike.items()
    ]

    def rank(group: RowGroup) -> tuple[bool, bool, int, int]:
        best = sum(fame[name] for name in group.names[:2])
        return group.is_contradicted, group.is_telling, best, len(group.names)

    return sorted(groups, key=rank, reverse=True)


def _fame(names: Collection[str]) -> Counter[str]:
    """How likely people are to look for each row.

    It counts the topics that name a feature, the features that it can replace, and the features
    that are named after it, as tma-reduce is after tma.
    """
    words = vocabulary()
    fame = Counter(name for entry in words.alternatives.values() for name in entry.instead)
    for topic in words.topics.values():
        fame.update(dict.fromkeys(topic.features, 2))
    namesakes = Counter(part for name in names if "-" in name for part in name.split("-", 1))
    fame.update({name: min(namesakes[name], 3) for name in names})
    return fame


def _answer(row: Mapping[str, MatrixCell], column: DigestColumn) -> DigestCell:
    cells = [row[target] for target in column.targets]
    working = {
        target[-1]: cell
        for target, cell in zip(column.targets, cells, strict=True)
        if cell.support != "unsupported"
    }
    evidence = {cell.evidence for cell in cells}
    plainest = next(iter(working.values()), cells[0])
    return DigestCell(
        None if len(working) == len(cells) else tuple(s if s.isalpha() else "" for s in working),
        plainest.last_ptx,
        plainest.quality == "emulated",
        bool(plainest.undefined),
        "contradicted" in evidence,
        "claimed" in evidence,
    )


def merged(
    columns: Sequence[DigestColumn], groups: Sequence[RowGroup], known: Iterable[str]
) -> dict[int, DigestColumn]:
    """Join the neighbours of one generation that these rows do not tell apart.

    Each key is an index into the rows' answers. `known` has all of the toolkit's targets, so that
    a range such as 80-88 never spans an architecture that the run left out.
    """
    numbers = {number_of(name) for name in known}
    joined = dict(enumerate(columns[:1]))
    for index, column in enumerate(columns[1:], 1):
        at = max(joined)
        last = joined[at]
        between = range(number_of(last.targets[-1]) + 1, number_of(column.targets[0]))
        if (
            all(_is_plain(it.targets[0]) for it in (last, column))
            and last.generation == column.generation
            and numbers.isdisjoint(between)
            and all(group.answers[at] == group.answers[index] for group in groups)
        ):
            joined[at] = DigestColumn(last.targets + column.targets, last.generation)
        else:
            joined[index] = column
    return joined


def _is_plain(target: str) -> bool:
    return target[-1].isdigit()
