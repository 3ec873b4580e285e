"""Tell at once which of many conditions hold for a form's values."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate
from operator import and_, getitem
from typing import TypeAlias

from capmatrix.model.rule import Conditions

AxisValues: TypeAlias = tuple[str | None, ...]


class ConditionIndex:
    """A set of conditions is an integer, in which bit N stands for the Nth condition."""

    def __init__(self, axes: Mapping[str, AxisValues], conditions: Sequence[Conditions]) -> None:
        self.every = (1 << len(conditions)) - 1
        self.naming = dict.fromkeys(axes, 0)
        """For each axis, the conditions that name it."""
        self.admitting = {name: dict.fromkeys(values, self.every) for name, values in axes.items()}
        """For each axis and value, the conditions that the value does not rule out."""
        for bit, condition in enumerate(conditions):
            for name, admitted in condition.items():
                self.naming[name] |= 1 << bit
                for value in set(axes[name]) - admitted:
                    self.admitting[name][value] ^= 1 << bit

    def holding(self, values: AxisValues) -> int:
        """With values for only the first axes, the conditions that those do not rule out."""
        bits: int = reduce(and_, map(getitem, self.admitting.values(), values), self.every)
        return bits

    def holding_but_for_one(self, values: AxisValues) -> list[int]:
        """For each axis, the conditions that the values of all the other axes meet."""
        admitted = list(map(getitem, self.admitting.values(), values))
        before = accumulate(admitted, and_, initial=self.every)
        from_here_on = list(accumulate(reversed(admitted), and_, initial=self.every))
        return list(map(and_, before, from_here_on[-2::-1]))
