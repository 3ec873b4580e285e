"""Whether a statement's operands are those of a form."""

from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase

from capmatrix.model.operand import ADDRESS_REGISTERS, REGISTER_BITS, Argument, Group
from capmatrix.table.statement import Atom

Numbers = list[tuple[str, int]]

_COMPONENTS = ("", *"xyzwrgba")
_VECTOR_REGISTERS = (2, 4)


def fit(
    expected: Argument | Group[Argument], given: Atom | Group[Atom], special: Collection[str]
) -> Numbers | None:
    """The numbers that `given` puts in place of operands, or None if it has another shape.

    A number out of range still fits: that makes a statement illegal, not unknown.
    `special` has the names that are never a register of the user's, such as `%laneid`.
    """
    if isinstance(expected, Group):
        if not isinstance(given, Group) or given.kind != expected.kind:
            return None
        items = expected.items
        if items and isinstance(items[-1], Argument) and items[-1].repeats:
            items += items[-1:] * (len(given.items) - len(items))
        if len(given.items) != len(items):
            return None
        if given.kind == "|" and all(atom.text == "_" for atom in given.leaves()):
            return None
        return _all([fit(*pair, special) for pair in zip(items, given.items, strict=True)])
    if expected.parens:
        return [] if _is_list(expected, given, special) else None
    if expected.addr:
        return [] if _is_address(expected, given) else None
    if isinstance(given, Group):
        return _vector(expected, given, special)
    if expected.count == 1 and expected.braces and not given.is_number:
        return _scalar(expected, given, special)
    if expected.count:
        return [] if expected.count in _VECTOR_REGISTERS and _is_name(given, special) else None
    return _scalar(expected, given, special)


def with_long_addresses(operands: Group[Atom]) -> Group[Atom]:
    """As if each address that is in a 32-bit register were in a 64-bit one."""

    def lengthened(item: Atom | Group[Atom]) -> Atom | Group[Atom]:
        match item:
            case Group("[", [Atom(register="b32") as address]):
                return Group("[", (replace(address, register="b64"),))
        return item

    return Group(operands.kind, tuple(map(lengthened, operands.items)))


def _all(parts: list[Numbers | None]) -> Numbers | None:
    if None in parts:
        return None
    return list(dict.fromkeys(number for part in parts for number in part or ()))


def _is_name(atom: Atom, special: Collection[str]) -> bool:
    """Whether it may be anything that the user has declared."""
    other = atom.register or atom.prefix or atom.suffix or atom.is_number or atom.is_placeholder
    return not other and atom.text != "_" and atom.text not in special


def _is_list(expected: Argument, given: Atom | Group[Atom], special: Collection[str]) -> bool:
    if not isinstance(given, Group) or given.kind != "(":
        return False
    return not expected.symbol or all(_is_name(atom, special) for atom in given.leaves())


def _is_address(expected: Argument, given: Atom | Group[Atom]) -> bool:
    if isinstance(given, Atom):
        return given.text.endswith("]") and not expected.suffix
    atom = given.items[0] if given.kind == "[" and len(given.items) == 1 else None
    if not isinstance(atom, Atom) or not _has_suffix(expected, atom):
        return False
    if atom.is_number:
        return expected.addr == "local"
    if not expected.offset and "+" in atom.text:
        return False
    return atom.register in (None, *ADDRESS_REGISTERS[expected.addr or ""])


def _vector(expected: Argument, given: Group[Atom], special: Collection[str]) -> Numbers | None:
    length = expected.count or (1 if expected.braces else None)
    if given.kind != "{" or len(given.items) != length:
        return None
    atoms = list(given.leaves())
    widths = {REGISTER_BITS[atom.register] for atom in atoms if atom.register}
    if len(widths) > 1 or all(atom.text == "_" for atom in atoms):
        return None
    # A .bf16 vector is refused if it starts with a number, and an .f16 one is not.
    if atoms[0].is_number and expected.reg == "b16" and not (expected.floats or expected.imm):
        return None
    rest = replace(expected, reg="b32") if expected.indexed else expected
    numbers = _all([_scalar(rest if i else expected, one, special) for i, one in enumerate(atoms)])
    # One register gives a vector its type, and then the other elements may be any numbers.
    return [] if numbers and not expected.imm and not all(a.is_number for a in atoms) else numbers


def _scalar(expected: Argument, atom: Atom, special: Collection[str]) -> Numbers | None:
    if expected.text:
        return [] if _is_like(atom.text, expected.text, expected) else None
    if expected.symbol:
        return [] if _is_name(atom, special) else None
    if atom.text == "_":
        return [] if expected.sink else None
    if atom.text in special or not _has_prefix(expected, atom) or not _has_suffix(expected, atom):
        return None
    is_float = atom.is_float or atom.register in ("f32", "f64")
    if is_float and not expected.floats and (expected.reg or "").startswith("b"):
        return None
    if atom.is_number:
        if expected.io != "in" or not _takes_literal(expected, atom):
            return None
        return [(expected.name, atom.integer or 0)]
    if expected.reg is None:
        return [] if atom.is_placeholder else None
    return [] if atom.register is None or _compatible(expected, atom.register) else None


def _is_like(given: str, written: str, expected: Argument) -> bool:
    matches = [glob for glob in expected.takes if fnmatchcase(given, glob.removeprefix("!"))]
    return given == written or (bool(matches) and not any(glob[0] == "!" for glob in matches))


def _has_prefix(expected: Argument, atom: Atom) -> bool:
    is_condition = expected.reg == "pred" and expected.io == "in" and not expected.prefix
    return atom.prefix == expected.prefix or (is_condition and atom.prefix == "!")


def _has_suffix(expected: Argument, atom: Atom) -> bool:
    if expected.suffix:
        return _is_like(atom.suffix, expected.suffix, expected)
    return not atom.suffix if atom.register else atom.suffix in _COMPONENTS


def _takes_literal(expected: Argument, atom: Atom) -> bool:
    if atom.integer is not None:
        return expected.reg not in ("f32", "f64")
    # `imm` speaks of integers. Of a float where no integer goes, the table knows nothing.
    if not expected.imm:
        return False
    if expected.reg in ("f32", "f64") and not expected.count:
        return True
    width = "32" if atom.text.lstrip("-").lower().startswith("0f") else "64"
    return expected.reg in (f"b{width}", f"f{width}")


def _compatible(expected: Argument, given: str) -> bool:
    """PTX's rule: a `.b` type goes with any type of its width."""
    wanted = expected.reg or ""
    spare = REGISTER_BITS[given] - REGISTER_BITS[wanted]
    wide_enough = spare == 0 or (expected.wider and spare > 0)
    return wide_enough and (wanted == given or "b" in (wanted[0], given[0]))
