"""Rules: what some of an instruction's forms need, and which combinations do not exist."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import TypeAlias

from capmatrix.model.operand import Choice, Immediates
from capmatrix.model.requirement import Requirement
from capmatrix.model.toolkit import Quirk

Conditions: TypeAlias = Mapping[str, frozenset[str | None]]
"""For each of some axes, the values that meet the condition."""

PRESENT = "present"
"""The value of an optional operand's axis when the operand has only one shape."""


def holds(conditions: Conditions, choice: Choice) -> bool:
    # This runs a million times, and `all` with a generator takes twice as long.
    for axis, values in conditions.items():  # noqa: SIM110
        if choice[axis] not in values:
            return False
    return True


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    when: Conditions = field(default_factory=dict)
    allowed: Conditions = field(default_factory=dict)
    """The values that the rule's `only` and `never` leave for each axis."""
    same: tuple[str, ...] = ()
    together: tuple[str, ...] = ()
    requirement: Requirement | None = None
    """The cells of the rule's `requires`, without those of its `removed`."""
    undefined: str | None = None
    """Why the manual gives no meaning to forms that ptxas accepts.

    These are the forms that the rule excludes or, if it excludes none, all that it matches.
    """
    diagnostic: str | None = None
    """ptxas's words when the requirement is not met, where they name no target or version."""
    differs: str | None = None
    """What the manual says instead."""
    unchecked: bool = False
    """Set where the forms that it matches are known from ptxas alone, without a manual."""
    crashes: bool = False
    """Whether ptxas crashes, instead of giving an error, where the rule is not met."""

    @cached_property
    def restricts(self) -> bool:
        return bool(self.allowed or self.same or self.together)

    @cached_property
    def axes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.when, *self.allowed, *self.same, *self.together]))

    def bans(self, axes: Mapping[str, Sequence[str | None]]) -> Iterator[Conditions]:
        """The conditions under which a form breaks the rule. Any one of them is enough."""

        def all_but(name: str, *values: str | None) -> frozenset[str | None]:
            return frozenset(axes[name]).difference(values)

        faults = [{name: all_but(name, *values)} for name, values in self.allowed.items()]
        for first, other in permutations(self.same, 2):
            faults += [
                {first: frozenset([value]), other: all_but(other, value)} for value in axes[first]
            ]
        for first, other in permutations(self.together, 2):
            faults.append({first: frozenset([None]), other: all_but(other, None)})
        for fault in faults:
            narrowed = {
                name: banned & self.when.get(name, banned) for name, banned in fault.items()
            }
            yield {**self.when, **narrowed}

    def broken_by(self, choice: Choice) -> tuple[str, ...]:
        """The axes whose values cannot go together under this rule; empty if there are none."""
        if not holds(self.when, choice):
            return ()
        for axis, values in self.allowed.items():
            if choice[axis] not in values:
                return (*self.when, axis)
        if self.same and len({choice[axis] for axis in self.same}) > 1:
            return (*self.when, *self.same)
        if self.together and len({choice[axis] is None for axis in self.together}) > 1:
            return (*self.when, *self.together)
        return ()


@dataclass(frozen=True, eq=False)
class Amendment:
    """What a quirk changes in one instruction, for the forms that its rule matches."""

    quirk: Quirk
    rule: Rule
    waives: frozenset[str] = frozenset()
    imm: Mapping[str, Immediates] = field(default_factory=dict)
    refused: bool = False


@dataclass(frozen=True, eq=False)
class FormSelector:
    """Some of one instruction's forms."""

    when: Conditions = field(default_factory=dict)
    ids: re.Pattern[str] | None = None
    takes_away: bool = False
    """Whether these forms are removed from those that earlier selectors have selected."""


@dataclass(frozen=True, eq=False)
class Departure:
    """Forms that a target gains or loses, compared with the target that it is `like`."""

    selectors: tuple[FormSelector, ...]
    cells: Requirement
    gains: bool
