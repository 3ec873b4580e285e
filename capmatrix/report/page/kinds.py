"""Sort an instruction's forms into kinds. The table says the same of all legal forms of one kind.

An instruction with a hundred thousand forms has a few hundred kinds. So the page can have an exact
verdict on every legal opcode, and works each verdict out once for a kind and not for each form.
"""

from collections.abc import Iterator
from functools import cached_property

from capmatrix.model.condition_index import AxisValues, ConditionIndex
from capmatrix.model.instruction import Instruction
from capmatrix.model.operand import axes_of
from capmatrix.model.rule import Conditions


class FormKinds:
    """A kind is the set of `conditions` that a form meets, as the bits of an integer.

    A user's target can gain or lose forms by their ids. Kinds do not cover such departures.
    """

    def __init__(self, instruction: Instruction) -> None:
        self._instruction = instruction
        self._values = {axis.name: axis.values for axis in instruction.axes}
        distinct = {frozenset(found.items()): found for found in self._deciding() if found}
        self.conditions = list(distinct.values())
        self._index = ConditionIndex(self._values, self.conditions)

    def of(self, values: AxisValues) -> int:
        return self._index.holding(values)

    @cached_property
    def examples(self) -> dict[int, AxisValues]:
        """A legal form of each kind, found without listing the forms.

        Two partial choices that leave the same bans and conditions open go on alike, so only the
        first of them is kept.
        """
        bans, names = self._instruction.bans, self._instruction.names
        partial: dict[tuple[int, int], AxisValues] = {(bans.every, self._index.every): ()}
        for depth, name in enumerate(names):
            undecided = 0
            for later in names[depth + 1 :]:
                undecided |= bans.naming[later]
            longer: dict[tuple[int, int], AxisValues] = {}
            for (open_bans, kind), chosen in partial.items():
                for value in self._values[name]:
                    left = open_bans & bans.admitting[name][value]
                    if not left & ~undecided:
                        key = left, kind & self._index.admitting[name][value]
                        longer.setdefault(key, (*chosen, value))
            partial = longer
        return {kind: chosen for (_, kind), chosen in partial.items()}

    def _deciding(self) -> Iterator[Conditions]:
        """Every condition that `Form.claim` or `Form.lowering` tests on a legal form."""
        instruction = self._instruction
        for rule in instruction.rules:
            if rule.requirement is not None or rule.undefined or rule.unchecked:
                yield rule.when
            if rule.undefined:
                yield from rule.bans(self._values)
        for amendment in instruction.amendments:
            yield amendment.rule.when
            if amendment.rule.restricts:
                # The reason why such a quirk refuses a form names the form's values.
                yield from self._each_value(*amendment.rule.axes)
        for expectation in instruction.expectations:
            yield expectation.when
            yield from self._each_value(*axes_of(expectation.becomes))

    def _each_value(self, *axes: str) -> Iterator[Conditions]:
        return ({axis: frozenset([value])} for axis in axes for value in self._values[axis])
