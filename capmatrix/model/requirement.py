"""Requirements: sets of (target, PTX version), written and printed as alternatives."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from capmatrix.model.errors import either
from capmatrix.model.target import Target
from capmatrix.model.version import PtxVersion, Span


class Grid:
    """Every known target × every known PTX version, one bit each.

    A requirement is a set of these bits. It therefore needs no normal form, and intersection and
    subtraction are exact.
    """

    def __init__(self, versions: Iterable[PtxVersion], exists: Mapping[Target, Span]) -> None:
        self.versions = tuple(sorted(versions))
        self.targets = tuple(sorted(exists, key=lambda target: target.order))
        self._column = {version: index for index, version in enumerate(self.versions)}
        self._row = {target: i * len(self.versions) for i, target in enumerate(self.targets)}
        self.alternatives_of: dict[int, tuple[Alternative, ...]] = {}
        """Remembered, because finding them is slow and few requirements differ."""
        self._versions_in: dict[int, tuple[PtxVersion, ...]] = {}
        self._columns_of: dict[Span, int] = {}
        self.everywhere = Requirement(self, (1 << len(self.targets) * len(self.versions)) - 1)
        self.nowhere = Requirement(self, 0)
        self.existing = self.exactly(exists)
        """The pairs of target and version that some toolkit builds."""

    def __contains__(self, target: Target) -> bool:
        return target in self._row

    def bit(self, target: Target, ptx: PtxVersion) -> int:
        return self._row[target] + self._column[ptx]

    def exactly(self, spans: Mapping[Target, Span]) -> "Requirement":
        """Allow each target at its versions, but not the other targets that it covers."""
        bits = 0
        for target, span in spans.items():
            bits |= self._columns(span) << self._row[target]
        return Requirement(self, bits)

    def any_of(self, alternatives: Mapping[Target, Span]) -> "Requirement":
        """Allow each target, and all targets that it covers, at its versions."""
        bits = 0
        for target, span in alternatives.items():
            columns = self._columns(span)
            for other in filter(target.covers, self.targets):
                bits |= columns << self._row[other]
        return Requirement(self, bits)

    def versions_on(self, target: Target, bits: int) -> tuple[PtxVersion, ...]:
        row = bits >> self._row[target] & (1 << len(self.versions)) - 1
        if row not in self._versions_in:
            self._versions_in[row] = tuple(p for p, i in self._column.items() if row >> i & 1)
        return self._versions_in[row]

    def targets_in(self, bits: int) -> list[Target]:
        columns = (1 << len(self.versions)) - 1
        return [target for target, row in self._row.items() if bits >> row & columns]

    def first_version(self, bits: int) -> PtxVersion | None:
        columns = 0
        for row in self._row.values():
            columns |= bits >> row
        return next((ptx for ptx, index in self._column.items() if columns >> index & 1), None)

    def _columns(self, span: Span) -> int:
        if span not in self._columns_of:
            columns = (index for version, index in self._column.items() if version in span)
            self._columns_of[span] = sum(1 << index for index in columns)
        return self._columns_of[span]


@dataclass(frozen=True)
class Alternative:
    """`target` and the targets that it covers up to `last_target`, in a range of PTX versions."""

    target: Target
    first_ptx: PtxVersion
    last_target: Target | None = None
    last_ptx: PtxVersion | None = None

    @property
    def targets(self) -> str:
        if self.last_target == self.target:
            return f"{self.target} only"
        if self.last_target:
            return f"{self.target} to {self.last_target}"
        return self.target.name if self.target.suffix else f"{self.target} or later"

    @property
    def versions(self) -> str:
        if self.last_ptx == self.first_ptx:
            return f"PTX {self.first_ptx} only"
        return f"PTX {self.first_ptx} " + (f"to {self.last_ptx}" if self.last_ptx else "or later")


@dataclass(frozen=True, repr=False)
class Requirement:
    """Where something works. Combine with `&`, `|` and `-`."""

    grid: Grid
    bits: int

    def allows(self, target: Target, ptx: PtxVersion) -> bool:
        return bool(self.bits >> self.grid.bit(target, ptx) & 1)

    def versions(self, target: Target) -> list[PtxVersion]:
        """The PTX versions that are allowed on `target`, oldest first."""
        return list(self.grid.versions_on(target, self.bits))

    def has_target(self, target: Target) -> bool:
        """Whether some version is allowed on a target, which need not be one of the grid's."""
        return target in self.grid and bool(self.grid.versions_on(target, self.bits))

    @property
    def targets(self) -> list[Target]:
        """The targets on which some version is allowed."""
        return self.grid.targets_in(self.bits)

    @property
    def first_ptx(self) -> PtxVersion | None:
        """The oldest version that is allowed on any target."""
        return self.grid.first_version(self.bits & self.grid.existing.bits)

    def __and__(self, other: "Requirement") -> "Requirement":
        return Requirement(self.grid, self.bits & other.bits)

    def __or__(self, other: "Requirement") -> "Requirement":
        return Requirement(self.grid, self.bits | other.bits)

    def __sub__(self, other: "Requirement") -> "Requirement":
        return Requirement(self.grid, self.bits & ~other.bits)

    def __bool__(self) -> bool:
        return bool(self.bits)

    @property
    def alternatives(self) -> tuple[Alternative, ...]:
        """A short list of alternatives that allows the same existing pairs as this requirement."""
        if self.bits not in (known := self.grid.alternatives_of):
            known[self.bits] = self._find_alternatives()
        return known[self.bits]

    def _find_alternatives(self) -> tuple[Alternative, ...]:
        grid = self.grid
        left = grid.existing & self
        found = []
        for target in sorted(grid.targets, key=lambda target: target.order[::-1]):
            for span, last_ptx in self._runs(target) if left.has_target(target) else ():
                if not left & grid.exactly({target: span}):
                    continue
                covered = list(filter(target.covers, grid.targets))
                promised = grid.existing & grid.exactly(dict.fromkeys(covered, span))
                wrong = (promised - self).targets
                right = [t for t in promised.targets if not wrong or t.order < wrong[0].order]
                left -= grid.exactly(dict.fromkeys(right, span))
                # "sm_70 or later, PTX 6.0 to 6.3" would wrongly suggest support on sm_80.
                bounded = wrong or (last_ptx and not target.suffix and right[-1] != covered[-1])
                first_ptx = PtxVersion(*span.start or target.first_ptx)
                last_target = right[-1] if bounded else None
                found.append(Alternative(target, first_ptx, last_target, last_ptx))
        return tuple(sorted(found, key=lambda item: (item.first_ptx, item.target.order)))

    def _runs(self, target: Target) -> Iterator[tuple[Span, PtxVersion | None]]:
        """Each unbroken run of allowed versions, with the last version of the run.

        The last version is None if the run lasts as long as the target exists.
        """
        existing = self.grid.existing.versions(target)
        for allowed, group in groupby(existing, lambda ptx: self.allows(target, ptx)):
            run = list(group)
            if allowed and run[-1] == existing[-1]:
                yield Span(run[0]), None
            elif allowed:
                yield Span(run[0], existing[existing.index(run[-1]) + 1]), run[-1]

    def __str__(self) -> str:
        by_versions: dict[str, list[str]] = {}
        for alternative in self.alternatives:
            by_versions.setdefault(alternative.versions, []).append(alternative.targets)
        clauses = [f"{either(targets)}, {versions}" for versions, targets in by_versions.items()]
        return "; or ".join(clauses) or "no target"

    def __repr__(self) -> str:
        return f"<Requirement: {self}>"
