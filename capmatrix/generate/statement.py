"""Write a form as one statement, naming its registers as `BARE_REGISTERS` does."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from capmatrix.generate.harness import Harness
from capmatrix.model.form import Form, usual
from capmatrix.model.operand import REGISTER_BITS, Argument, Direction, OperandGroup, Symbol
from capmatrix.model.rule import Amendment
from capmatrix.ptx.statement import BARE_REGISTERS

_PREFIX = {reg: prefix for prefix, reg in reversed(BARE_REGISTERS.items())}
_PUNCTUATION = {
    "": ("", ", ", ""),
    "[": ("[", ", ", "]"),
    "{": ("{", ", ", "}"),
    "(": ("(", ", ", ")"),
    "|": ("", "|", ""),
}


@dataclass(frozen=True, eq=False)
class Binding:
    """The registers that an operand was given."""

    argument: Argument
    type: str
    registers: tuple[str, ...]


@dataclass(eq=False, slots=True)
class RenderedStatement:
    """A form written out as a PTX statement.

    It is never changed. It is not frozen only because a run makes 200,000 of them, and a frozen
    one takes five times as long to make.
    """

    form: Form
    form_id: str
    text: str
    bindings: tuple[Binding, ...]
    counts: Mapping[str, int]
    """How many registers of each type it names."""
    symbols: tuple[Symbol, ...] = ()
    has_sampler: bool = False
    is_relocatable: bool = False
    has_frame: bool = False
    """Like `form_id`, these two repeat the form, since a run asks for them a million times."""
    harness: Harness | None = None


def declared_type(reg: str) -> str:
    """The bare register type that stands for a type: `.b32` for `.s32`."""
    return reg if reg in _PREFIX else f"b{REGISTER_BITS[reg]}"


def write_statement(form: Form, operands_of: Form | None = None) -> RenderedStatement:
    """Pass `operands_of` to borrow its operands for an illegal form that has none in the table."""
    instruction = form.instruction
    operands, rest = _operands((operands_of or form).arguments, form.immediates, form.amendments)
    text = f"{form.opcode}{operands}{instruction.ending}"
    context = instruction.context
    return RenderedStatement(form, form.id, text, *rest, context.relocatable, bool(context.frame))


def with_modifiers(statement: RenderedStatement, form: Form) -> RenderedStatement:
    """The statement of another form of its instruction that has the same operands."""
    opcode, old = form.instruction.opcode(form.values), len(statement.form.opcode)
    return RenderedStatement(
        form,
        opcode + statement.form_id[old:],
        opcode + statement.text[old:],
        statement.bindings,
        statement.counts,
        statement.symbols,
        statement.has_sampler,
        statement.is_relocatable,
        statement.has_frame,
    )


def with_harness(statement: RenderedStatement, harness: Harness) -> RenderedStatement:
    """Attach a harness. Its inputs and outputs go in the same records as the operands."""

    def bind(name: str, count: int, io: Direction) -> Binding:
        registers = [f"%{name}{index}" for index in range(count)] if count > 1 else [f"%{name}"]
        return Binding(Argument(name, "b32", io=io), "b32", tuple(registers))

    bindings = (
        *statement.bindings,
        *(bind(name, count, "in") for name, count in harness.inputs.items()),
        *(bind(name, count, "out") for name, count in harness.outputs.items()),
    )
    return replace(statement, bindings=bindings, symbols=harness.symbols, harness=harness)


def harness_of(statement: RenderedStatement) -> Harness:
    """The statement's harness, or an empty one with the threads and memory that the table gives."""
    context = statement.form.instruction.context
    return statement.harness or _empty_harness(context.threads, context.memory)


@cache
def _empty_harness(threads: int, memory: int) -> Harness:
    return Harness((), threads, memory=memory)


@lru_cache(maxsize=4096)
def _operands(
    arguments: OperandGroup[Argument],
    immediates: tuple[tuple[str, int], ...],
    amendments: tuple[Amendment, ...],
) -> tuple[str, tuple[tuple[Binding, ...], Mapping[str, int], tuple[Symbol, ...], bool]]:
    """The text after the opcode, and the next fields of `RenderedStatement`.

    It is cached because thousands of forms share a few operand lists.
    """
    writer = _OperandWriter(dict(immediates), amendments)
    text = writer.write(arguments)
    symbols = tuple(dict.fromkeys(writer.symbols))
    counts = _shared_counts(*writer.used.items())
    return f" {text}".rstrip(), (tuple(writer.bindings), counts, symbols, writer.has_sampler)


@lru_cache(maxsize=4096)
def _shared_counts(*pairs: tuple[str, int]) -> Mapping[str, int]:
    """One object for equal counts, so that a module of thousands of statements has few to merge."""
    return dict(pairs)


class _OperandWriter:
    def __init__(self, numbers: Mapping[str, int], amendments: tuple[Amendment, ...]) -> None:
        self._numbers, self._amendments = numbers, amendments
        self.used: dict[str, int] = {}
        self.bindings: list[Binding] = []
        self.symbols: list[Symbol] = []
        self.has_sampler = False

    def write(self, item: Argument | OperandGroup[Argument]) -> str:
        if isinstance(item, OperandGroup):
            opener, separator, closer = _PUNCTUATION[item.kind]
            return opener + separator.join(map(self.write, item.items)) + closer
        self.has_sampler |= item.sampler
        if item.text:
            return item.text
        if item.symbol:
            self.symbols.append(item.symbol)
            return _bracketed(item, (item.symbol.name,))
        if item.name in self._numbers:
            return _with_number(item, self._numbers[item.name])
        if (register := item.register) is None:
            return _with_number(item, usual(item, self._amendments))
        reg = declared_type(register)
        first = self.used.get(reg, 0)
        text, binding = _with_registers(item, reg, first)
        self.used[reg] = first + len(binding.registers)
        self.bindings.append(binding)
        return text


@lru_cache(maxsize=4096)
def _with_registers(argument: Argument, reg: str, first: int) -> tuple[str, Binding]:
    names = tuple(f"{_PREFIX[reg]}{first + index}" for index in range(argument.count or 1))
    return _bracketed(argument, names), Binding(argument, reg, names)


def _with_number(argument: Argument, number: int) -> str:
    return _bracketed(argument, (_literal(argument, number),) * (argument.count or 1))


def _bracketed(argument: Argument, elements: tuple[str, ...]) -> str:
    brackets = "(" if argument.parens else "[" if argument.addr else "{" if argument.count else ""
    opener, separator, closer = _PUNCTUATION[brackets]
    suffix = argument.suffix and f".{argument.suffix}"
    return argument.prefix + opener + separator.join(elements) + closer + suffix


def declarations(counts: Mapping[str, int]) -> list[str]:
    """The `.reg` lines that declare the given number of registers of each type."""
    return [f".reg .{reg} {_PREFIX[reg]}<{count}>;" for reg, count in counts.items()]


def _literal(argument: Argument, value: int) -> str:
    if argument.reg == "f32":
        return "0f" + struct.pack(">f", value).hex().upper()
    if argument.reg == "f64":
        return "0d" + struct.pack(">d", value).hex().upper()
    return str(value)
