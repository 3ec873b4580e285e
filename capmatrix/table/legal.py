"""Search for the combinations of an instruction's values that its rules allow."""

from collections.abc import Iterator

from capmatrix.model.condition_index import AxisValues
from capmatrix.model.instruction import Instruction
from capmatrix.model.operand import Choice


def legal_values(instruction: Instruction, fixed: Choice) -> Iterator[AxisValues]:
    """Each legal combination that has the `fixed` values, plainest first."""
    return _LegalSearch(instruction, fixed).extend(0, instruction.bans.every)


class _LegalSearch:
    """Tracks the bans that match the values chosen so far.

    If a ban still matches when all of its axes have values, the combination is illegal.
    """

    def __init__(self, instruction: Instruction, fixed: Choice) -> None:
        self._index, self._names, self._fixed = instruction.bans, instruction.names, fixed
        naming = self._index.naming
        # Axes that no ban names come last, so that a dead end is found without trying their values.
        self._order = sorted(self._names, key=lambda name: (name not in fixed, not naming[name]))
        self._decided = [-1] * len(self._order)
        """At each depth, the bans that name no later axis."""
        for depth in range(len(self._order) - 1, 0, -1):
            self._decided[depth - 1] = self._decided[depth] & ~naming[self._order[depth]]
        self._choice: dict[str, str | None] = {}
        self._dead_ends: set[tuple[int, int]] = set()

    def extend(self, depth: int, bans: int) -> Iterator[AxisValues]:
        choice = self._choice
        if depth == len(self._order):
            yield tuple(map(choice.__getitem__, self._names))
            return
        name, decided, found = self._order[depth], self._decided[depth], None
        admitting = self._index.admitting[name]
        for value in [self._fixed[name]] if name in self._fixed else admitting:
            choice[name], left = value, bans & admitting[value]
            if not left & decided and (depth + 1, left) not in self._dead_ends:
                for found in self.extend(depth + 1, left):
                    yield found
        if found is None:
            self._dead_ends.add((depth, bans))
