"""Search for the combinations of an instruction's values that its rules leave."""

from collections.abc import Iterator
from itertools import permutations

from capmatrix.model.instruction import Axis, Instruction
from capmatrix.model.operand import Choice
from capmatrix.model.rule import Conditions, Rule

Values = tuple[str | None, ...]


class LegalValues:
    """The rules become bans, each a set of values for some axes, and each one bit.

    A search keeps the bans that still fit its values. One that fits to its last axis is broken.
    """

    def __init__(self, instruction: Instruction) -> None:
        self._names = instruction.names
        self._axes = axes = {axis.name: axis for axis in instruction.axes}
        bans = [ban for rule in instruction.exclusions for ban in _bans(rule, axes)]
        self._every_ban = (1 << len(bans)) - 1
        self._constrained = {name for rule in instruction.exclusions for name in rule.axes}
        self._naming = {
            name: sum(1 << bit for bit, ban in enumerate(bans) if name in ban) for name in axes
        }
        self._fitting = {
            (name, value): sum(
                1 << i for i, ban in enumerate(bans) if value in ban.get(name, [value])
            )
            for name, axis in axes.items()
            for value in axis.values
        }

    def having(self, fixed: Choice) -> Iterator[Values]:
        """Each legal combination that has the `fixed` values, plainest first."""
        # With free axes last, a dead end is found without trying their values.
        order = sorted(self._names, key=lambda n: (n not in fixed, n not in self._constrained))
        undecided = [0] * len(order)
        for depth in range(len(order) - 1, 0, -1):
            undecided[depth - 1] = undecided[depth] | self._naming[order[depth]]
        choice: dict[str, str | None] = {}
        dead_ends = set()

        def extend(depth: int, bans: int) -> Iterator[Values]:
            if depth == len(order):
                yield tuple(map(choice.__getitem__, self._names))
                return
            name, found = order[depth], None
            for value in [fixed[name]] if name in fixed else self._axes[name].values:
                choice[name], left = value, bans & self._fitting[name, value]
                if not left & ~undecided[depth] and (depth + 1, left) not in dead_ends:
                    for found in extend(depth + 1, left):
                        yield found
            if found is None:
                dead_ends.add((depth, bans))

        return extend(0, self._every_ban)


def _bans(rule: Rule, axes: dict[str, Axis]) -> Iterator[Conditions]:
    def all_but(name: str, *values: str | None) -> frozenset[str | None]:
        return frozenset(axes[name].values).difference(values)

    faults = [{name: all_but(name, *values)} for name, values in rule.allowed.items()]
    for first, other in permutations(rule.same, 2):
        faults += [{first: frozenset([v]), other: all_but(other, v)} for v in axes[first].values]
    for first, other in permutations(rule.together, 2):
        faults.append({first: frozenset([None]), other: all_but(other, None)})
    for fault in faults:
        yield {**rule.when, **{name: own & rule.when.get(name, own) for name, own in fault.items()}}
