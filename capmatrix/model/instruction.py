"""A table entry: one syntax line with its axes and rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from itertools import compress, product
from operator import and_, getitem
from typing import TypeVar

from capmatrix.model.condition_index import AxisValues, ConditionIndex
from capmatrix.model.errors import either
from capmatrix.model.expectation import Expectation
from capmatrix.model.intrinsic import Intrinsic
from capmatrix.model.op import Op
from capmatrix.model.operand import Argument, Choice, OperandGroup, OperandShape
from capmatrix.model.rule import PRESENT, Amendment, Conditions, Departure, Rule, holds

T = TypeVar("T")

MANUAL = "https://docs.nvidia.com/cuda/parallel-thread-execution/index.html"


@dataclass(frozen=True)
class Axis:
    """A modifier's place in the opcode, or an operand that is optional or has several shapes."""

    name: str
    values: tuple[str | None, ...]
    """The plainest value comes first. For an optional axis that is None, which means absent."""

    @property
    def word(self) -> str:
        """Its name, or for a fixed word of the opcode, which has only a number, that word."""
        return self.name if self.name[0] != "." else self.values[0] or ""


@dataclass(frozen=True)
class Operand:
    name: str
    shapes: Mapping[str, OperandShape]
    optional: bool = False
    when: Conditions | None = None
    """The conditions under which the operand is present, if other axes decide that."""

    @property
    def axis(self) -> Axis | None:
        values: tuple[str | None, ...] = tuple(self.shapes)
        if self.optional and self.when is None:
            values = (None, *values)
        # A special register is part of the id, even where it is the only one.
        special = any(shape.startswith("%") for shape in self.shapes)
        return Axis(self.name, values) if len(values) > 1 or special else None

    def argument(self, choice: Choice) -> Argument | None:
        shape = choice.get(self.name, next(iter(self.shapes)))
        if shape is None or (self.when and not holds(self.when, choice)):
            return None
        return self.shapes[shape].argument(self.name, choice)

    def depends_on(self) -> list[str]:
        shaping = (axis for shape in self.shapes.values() for axis in shape.axes)
        return [self.name, *(self.when or ()), *shaping]

    def tag(self, shape: str | None) -> str:
        """What this shape adds to a form's id."""
        if shape is None:
            return ""
        if shape == PRESENT:
            return f"+{self.name}"
        # A special register is named even when it is listed first: none is the plain one.
        if shape.startswith("%"):
            return f"+{shape}"
        plain = not self.optional and shape == next(iter(self.shapes))
        return "" if plain else f"+{self.name}={shape}"


@dataclass(frozen=True)
class KernelContext:
    """The PTX that a kernel needs around the instruction for ptxas to keep it as written."""

    directives: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    frame: tuple[str, ...] = ()
    """Lines that take the place of the whole kernel, with `$name` and `$statement` in them."""
    relocatable: bool = False
    """Whether ptxas builds it only with `--compile-only`."""
    threads: int = 32
    memory: int = 0
    """Bytes that the kernel's addresses point into. Without any, it cannot be executed."""
    updates: bool = False
    """Whether the instruction changes that memory even where it has results."""


@dataclass(frozen=True, eq=False, repr=False)
class Instruction:
    name: str
    family: str
    """The name of the table file that has the entry, without `.toml`."""
    where: str
    syntax: str
    mnemonic: str
    modifiers: tuple[Axis, ...]
    """All that follows the mnemonic, in canonical order. A fixed word is an axis of one value."""
    operands: OperandGroup[Operand]
    rules: tuple[Rule, ...]
    """The first rule holds the requirement of the instruction as a whole."""
    context: KernelContext = field(default_factory=KernelContext)
    manual: str | None = None
    reference: str | None = None
    """The name of the reference that computes the instruction's correct results."""
    amendments: tuple[Amendment, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    intrinsics: tuple[Intrinsic | Op, ...] = ()
    """The entries of all compilers. Each has the `section` that it is under."""
    departures: tuple[Departure, ...] = ()
    ending: str = ";"
    """What ends a statement. It is empty for some directives."""
    short_addresses: bool = False
    """Whether ptxas builds it with a generic or global address in a 32-bit register."""
    limit: int | None = None
    """With more legal combinations than this, only some are generated. None is the default."""
    is_built_in: bool = False
    """Whether the entry comes with capmatrix, and not from a user's file."""

    @cached_property
    def operand_axes(self) -> tuple[Axis, ...]:
        return tuple(axis for operand in self.operands.leaves() if (axis := operand.axis))

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return self.modifiers + self.operand_axes

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self.axes)

    @cached_property
    def axis_values(self) -> tuple[frozenset[str | None], ...]:
        return tuple(frozenset(axis.values) for axis in self.axes)

    @cached_property
    def operand_shapes(self) -> tuple[AxisValues, ...]:
        """Every combination of the operand axes' values, legal or not."""
        return tuple(product(*(axis.values for axis in self.operand_axes)))

    @cached_property
    def may_crash(self) -> bool:
        """Whether ptxas crashes on some forms, instead of refusing them."""
        return any(rule.crashes for rule in self.rules)

    @cached_property
    def exclusions(self) -> tuple[Rule, ...]:
        """The rules that make combinations illegal."""
        return tuple(rule for rule in self.rules if rule.restricts and not rule.undefined)

    @cached_property
    def bans(self) -> ConditionIndex:
        """The combinations that the rules exclude. A form is legal if it matches none of them."""
        return ConditionIndex(
            self._values, [ban for rule in self.exclusions for ban in rule.bans(self._values)]
        )

    @cached_property
    def shape_bans(self) -> tuple[int, ...]:
        """For each of `operand_shapes`, the bans that it does not rule out."""
        admitting = [self.bans.admitting[axis.name] for axis in self.operand_axes]
        return tuple(
            reduce(and_, map(getitem, admitting, shapes), self.bans.every)
            for shapes in self.operand_shapes
        )

    @cached_property
    def opcode_only(self) -> tuple[bool, ...]:
        """For each axis, whether a statement's operands are the same for all its values."""
        with_numbers = (amendment.rule for amendment in self.amendments if amendment.imm)
        amended = {name for rule in with_numbers for name in rule.when}
        return tuple(
            index < len(self.modifiers) and not shapes and name not in amended
            for index, (name, shapes) in enumerate(zip(self.names, self._shaping, strict=True))
        )

    def opcode(self, values: AxisValues) -> str:
        return ".".join([self.mnemonic, *filter(None, values[: len(self.modifiers)])])

    def rules_for(self, values: AxisValues) -> tuple[Rule, ...]:
        return _chosen(self.rules, self._rule_index.holding(values))

    def amendments_for(self, values: AxisValues) -> tuple[Amendment, ...]:
        if not self.amendments:
            return ()
        return _chosen(self.amendments, self._amendment_index.holding(values))

    @cached_property
    def _values(self) -> Mapping[str, AxisValues]:
        return {axis.name: axis.values for axis in self.axes}

    @cached_property
    def _rule_index(self) -> ConditionIndex:
        return ConditionIndex(self._values, [rule.when for rule in self.rules])

    @cached_property
    def _amendment_index(self) -> ConditionIndex:
        return ConditionIndex(self._values, [amendment.rule.when for amendment in self.amendments])

    @cached_property
    def places(self) -> Mapping[str, list[int]]:
        """For each word, the positions of the modifiers that have it as a value."""
        places: dict[str, list[int]] = {}
        for index, axis in enumerate(self.modifiers):
            for word in filter(None, axis.values):
                places.setdefault(word, []).append(index)
        return places

    @cached_property
    def words(self) -> frozenset[str]:
        """All the values of its modifiers."""
        return frozenset(self.places)

    @cached_property
    def fixed_words(self) -> frozenset[str]:
        """The modifiers that all its forms have."""
        return frozenset(axis.word for axis in self.modifiers if axis.name[0] == ".")

    @cached_property
    def barred(self) -> frozenset[tuple[str, str | None]]:
        """Each (axis, value) that a rule without `when` excludes.

        The entry lists such a value only so that it is known to be illegal, and not unknown.
        """
        return frozenset(
            (axis.name, value)
            for rule in self.exclusions
            for axis in self.axes
            if not rule.when and axis.name in rule.allowed
            for value in axis.values
            if value not in rule.allowed[axis.name]
        )

    @cached_property
    def tags(self) -> tuple[Mapping[str | None, str], ...]:
        """For each operand axis, what each value adds to an id."""
        return tuple(
            {value: operand.tag(value) for value in operand.axis.values}
            for operand in self.operands.leaves()
            if operand.axis
        )

    @property
    def link(self) -> str | None:
        return f"{MANUAL}#{self.manual}" if self.manual else None

    def arguments(self, values: AxisValues) -> OperandGroup[Argument]:
        # The result is cached, because thousands of forms share a few lists of arguments.
        key = tuple(compress(values, self._shaping))
        if key not in self._arguments:
            choice = dict(zip(self.names, values, strict=True))
            self._arguments[key] = _arguments(self.operands, choice)
        return self._arguments[key]

    @cached_property
    def _shaping(self) -> list[bool]:
        """For each axis, whether an operand depends on it."""
        names = {name for operand in self.operands.leaves() for name in operand.depends_on()}
        return [name in names for name in self.names]

    @cached_property
    def _arguments(self) -> dict[AxisValues, OperandGroup[Argument]]:
        return {}

    def conditions_text(self, rule: Rule) -> str:
        """The forms that a rule matches, as in `with kind = kind::i8, without sp`."""
        words = []
        for axis in (axis for axis in self.axes if axis.name in rule.when):
            chosen = [value for value in axis.values if value in rule.when[axis.name]]
            if chosen == [None]:
                words.append(f"without {axis.name}")
            elif (None, *chosen) == axis.values:
                words.append(f"with {axis.name}")
            else:
                words.append(f"with {axis.name} = {either(v or 'absent' for v in chosen)}")
        return ", ".join(words)

    def __repr__(self) -> str:
        return f"<Instruction {self.name}>"


@lru_cache(maxsize=4096)
def _chosen(items: tuple[T, ...], bits: int) -> tuple[T, ...]:
    return tuple([item for bit, item in enumerate(items) if bits >> bit & 1])


def _arguments(operands: OperandGroup[Operand], choice: Choice) -> OperandGroup[Argument]:
    items: list[Argument | OperandGroup[Argument]] = []
    for operand in operands.items:
        if isinstance(operand, OperandGroup):
            group = _arguments(operand, choice)
            # `d{|p}` without its p is a plain d.
            items.append(group.items[0] if group.kind == "|" and len(group.items) == 1 else group)
        elif argument := operand.argument(choice):
            items.append(argument)
    return OperandGroup(operands.kind, tuple(items))
