"""Find the form that an opcode, a form's id or a statement spells."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice, product

from capmatrix.model.errors import CapmatrixError, either, suggestion
from capmatrix.model.form import Form
from capmatrix.model.operand import Group, MissingCase
from capmatrix.model.requirement import Grid
from capmatrix.model.verdict import Claim
from capmatrix.model.version import Release
from capmatrix.table.fit import fit, with_long_addresses
from capmatrix.table.legal import legal_values
from capmatrix.table.opcode import Opcodes
from capmatrix.table.statement import Atom, Statement, parse_statement

_RESEMBLANCE = 0.75


@dataclass(frozen=True)
class Miscombination:
    """Modifiers that a mnemonic has, but that none of its syntax lines takes together."""

    id: str
    reason: str
    grid: Grid

    def claim(self, release: Release | None = None) -> Claim:
        return Claim(self.grid.nowhere, illegal=self.reason)


class Index:
    def __init__(self, opcodes: Opcodes, grid: Grid) -> None:
        self.by_mnemonic = opcodes.by_mnemonic
        self._instructions = [one for ones in self.by_mnemonic.values() for one in ones]
        operands = (operand for one in self._instructions for operand in one.operands.leaves())
        self._special = frozenset(name for one in operands for name in one.shapes if name[0] == "%")
        self._opcodes = opcodes
        self._grid = grid

    def find(self, text: str) -> Form | Miscombination:
        text = text.strip()
        if text.startswith("%"):
            return self._special_register(text)
        opcode, *tags = text.split("+")
        if tags and not any(character in text for character in " \t\n[;"):
            return self._by_id(opcode, tags)
        return self.find_statement(parse_statement(text))

    def find_statement(self, statement: Statement) -> Form | Miscombination:
        forms = list(self._spelled(statement.opcode))
        if not forms:
            return self._unmatched(statement.opcode)
        if statement.operands is None:
            candidates = [form for form in forms if not any("%" in tag for tag in form.tags)]
        else:
            names = {atom.text for atom in statement.operands.leaves()}
            said = {one: _said(one, names) for one in self._fitting(forms, statement.operands)}
            candidates = [one for one in said if said[one] == max(said.values())]
        if candidates:
            return min(candidates, key=_preference)
        if all(map(_is_illegal, forms)):
            return forms[0]
        for atom in statement.operands.leaves() if statement.operands else ():
            if self._is_stray(atom, forms[0].instruction.mnemonic):
                self._special_register(atom.text)
        lines = either(dict.fromkeys(form.instruction.syntax for form in forms))
        caveat = self._opcodes.caveat(forms[0].instruction.mnemonic)
        example = f"; `capmatrix explain {statement.opcode}` shows a statement"
        raise CapmatrixError(
            f"the table has {statement.opcode}, but not with these operands; "
            f"its syntax is {lines}{caveat or example}"
        )

    def has_legal(self, text: str) -> bool:
        """Whether some legal form is written like this statement."""
        opcode = text.split(maxsplit=1)[0].rstrip(";")
        legal = [form for form in self._spelled(opcode) if form.is_legal]
        if not legal:
            return False
        operands = parse_statement(text).operands or Group("", ())
        return not all(map(_is_illegal, self._fitting(legal, operands)))

    def _fitting(self, forms: Sequence[Form], operands: Group[Atom]) -> Iterator[Form]:
        sources = [one for one in operands.items[1:] if isinstance(one, Atom)]
        stray = {a.text for a in sources if self._is_stray(a, forms[0].instruction.mnemonic)}
        special = self._special | stray
        for form in forms:
            try:
                numbers = fit(form.arguments, operands, special)
                if numbers is None and form.instruction.short_addresses:
                    numbers = fit(form.arguments, with_long_addresses(operands), special)
            except MissingCase:
                continue
            if numbers is not None:
                yield Form(form.instruction, form.values, tuple(numbers))

    def _is_stray(self, atom: Atom, mnemonic: str) -> bool:
        """Whether it looks like a special register, and so is none of the user's, as `%tmp` is."""
        if atom.register or not re.match("%[a-z]", atom.text):
            return False
        if atom.text not in self._special and not get_close_matches(
            atom.text, self._special, 1, _RESEMBLANCE
        ):
            return False
        axes = (axis for one in self.by_mnemonic[mnemonic] for axis in one.operand_axes)
        return any(not self._special.isdisjoint(axis.values) for axis in axes)

    def _by_id(self, opcode: str, tags: list[str]) -> Form | Miscombination:
        forms = list(self._spelled(opcode))
        if not forms:
            return self._unmatched(opcode)
        wanted = {f"+{tag}" for tag in tags}
        for form in sorted(forms, key=_is_illegal):
            if wanted.issuperset(form.tags):
                numbered = _with_numbers(form, wanted.difference(form.tags))
                if numbered is not None:
                    return numbered
        given = "+".join([opcode, *tags])
        ids = [form.id for form in forms]
        raise CapmatrixError(f'"{given}" is not a form\'s id{suggestion(given, ids)}')

    def _special_register(self, name: str) -> Form:
        """A special register stands for the plainest instruction that reads it."""
        readers = [
            Form(instruction, values)
            for instruction in self._instructions
            for axis in instruction.operand_axes
            if name in axis.values
            for values in islice(legal_values(instruction, {axis.name: name}), 1)
        ]
        if readers:
            return min(readers, key=lambda form: form.opcode.count("."))
        hint = suggestion(name, self._special, 3)
        raise CapmatrixError(f'the table has no special register "{name}"{hint}')

    def _spelled(self, opcode: str) -> Iterator[Form]:
        """The forms with this opcode, legal or not, in every operand shape."""
        for attempt in self._opcodes.readings(opcode):
            for shapes in product(*(axis.values for axis in attempt.instruction.operand_axes)):
                yield Form(attempt.instruction, attempt.values + shapes)

    def _unmatched(self, opcode: str) -> Miscombination:
        return Miscombination(opcode, self._opcodes.why_illegal(opcode), self._grid)


def _preference(form: Form) -> tuple[int, ...]:
    return _is_illegal(form), not form.is_legal, len(form.tags)


def _said(form: Form, names: Collection[str]) -> int:
    """Any register may have `!` or any name, but a shape that says so has the better claim."""
    arguments = form.arguments.leaves()
    return sum(bool(one.prefix or (one.symbol and one.symbol.name in names)) for one in arguments)


def _is_illegal(form: Form) -> bool:
    return form.claim().illegal is not None


def _with_numbers(form: Form, tags: Collection[str]) -> Form | None:
    """The form with tags such as `+f=2`, as the ids of tests of immediates have them."""
    if not tags:
        return form
    try:
        names = [argument.name for argument in form.arguments.leaves()]
        numbers = [(name, int(value)) for name, value in (t[1:].split("=") for t in sorted(tags))]
    except (MissingCase, ValueError):
        return None
    known = all(name in names for name, _ in numbers)
    return Form(form.instruction, form.values, tuple(numbers)) if known else None
