"""Find the form that an opcode, a form's id or a statement spells."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import TypeAlias

from capmatrix.model.errors import CapmatrixError, either, suggestion
from capmatrix.model.form import Form
from capmatrix.model.operand import ANY, NONE, MissingCase, OperandGroup, Symbol
from capmatrix.model.requirement import Grid
from capmatrix.model.verdict import Claim
from capmatrix.model.version import Release
from capmatrix.ptx import header
from capmatrix.ptx.declaration import laid_out, parse_variables
from capmatrix.ptx.directive import DIRECTIVE, VARIABLES, directive_parts
from capmatrix.ptx.grammar import syntax_error
from capmatrix.ptx.statement import (
    LABEL,
    Atom,
    Statement,
    parse_statement,
    without_register_numbers,
)
from capmatrix.table.legal import legal_values
from capmatrix.table.lookup.matching import OperandComparison, is_illegal, plainest, reads
from capmatrix.table.lookup.opcode import IncompleteOpcode, Opcodes
from capmatrix.table.lookup.scalars import is_special, kind_of
from capmatrix.table.lookup.shared_limits import SharedMemoryUse
from capmatrix.table.lookup.spellings import spellings

MAX_LENGTH = 20_000

_RESEMBLANCE = 0.75
_REMEMBERED = 50_000
_NO_OPERANDS: OperandGroup[Atom] = OperandGroup("", ())
_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_LIKE_SPECIAL = re.compile(r"%(?!te?mp(?![a-z]))[a-z]{3}[a-z_]*+\d*+")
_ID = re.compile(r"[^\s\[;+]*\+[^\s\[;]*")


@dataclass(frozen=True)
class Miscombination:
    """A known mnemonic, with modifiers or operands that ptxas refuses on every target."""

    id: str
    reason: str
    grid: Grid

    def claim(self, release: Release | None = None) -> Claim:
        return Claim(self.grid.nowhere, illegal=self.reason)


@dataclass(frozen=True)
class Composite:
    """A directive that consists of several forms, or a line of the module's header."""

    id: str
    parts: tuple[Form | Miscombination | SharedMemoryUse, ...] = ()
    header_claims: tuple[Claim, ...] = ()

    def claim(self, release: Release | None = None) -> Claim:
        return Claim.of_all([*self.header_claims, *(part.claim(release) for part in self.parts)])


LookupResult: TypeAlias = Form | Miscombination | SharedMemoryUse | Composite


class FormIndex:
    def __init__(self, opcodes: Opcodes, grid: Grid) -> None:
        self.by_mnemonic = opcodes.by_mnemonic
        self.ordered = opcodes.ordered
        self._instructions = [entry for entries in self.by_mnemonic.values() for entry in entries]
        operands = (operand for entry in self._instructions for operand in entry.operands.leaves())
        self._special = frozenset(
            name for operand in operands for name in operand.shapes if name[0] == "%"
        )
        self._opcodes = opcodes
        self._grid = grid
        self._found: dict[tuple[str, ...], LookupResult] = {}

    def find(self, text: str) -> LookupResult:
        if len(text) > MAX_LENGTH:
            raise CapmatrixError(f"a statement may have at most {MAX_LENGTH} characters")
        key = without_register_numbers(text)
        if (found := self._found.get(key)) is None:
            if len(self._found) >= _REMEMBERED:
                self._found.clear()
            found = self._found[key] = self._find(text)
        return found

    def _find(self, text: str) -> LookupResult:
        text = (_COMMENT.sub(lambda match: match[1] or " ", text) if "/" in text else text).strip()
        if text.startswith("%"):
            return self._special_register(text)
        if _ID.fullmatch(text):
            opcode, *tags = text.split("+")
            return self._by_id(opcode, tags)
        if start := DIRECTIVE.match(text):
            return self._directive(text[start.end() :])
        return self.find_statement(parse_statement(text))

    def find_statement(self, statement: Statement) -> Form | Miscombination:
        forms = self.forms_spelled(statement.opcode)
        if not forms:
            return self._unmatched(statement.opcode)
        if statement.operands is None:
            return plainest([form for form in forms if not reads(form)]) or forms[0]
        found = self._with_operands(statement.opcode, forms, statement.operands)
        if isinstance(found, Form) and not found.is_legal:
            self._require_no_surplus(found)
        elif isinstance(found, Form) and statement.guard:
            self._require_known_guard(found, statement.guard)
        return found

    def has_legal(self, text: str) -> bool:
        """Whether some legal form is written like this statement."""
        opcode = text.split(maxsplit=1)[0].rstrip(";")
        if not (legal := _legal_forms(self._opcodes, opcode)):
            return False
        parts = directive_parts(text) if text.startswith(".") else [parse_statement(text)]
        return not any(
            all(map(is_illegal, self._compare(legal, part.operands or _NO_OPERANDS).fitting()))
            for part in parts
            if part.opcode == opcode
        )

    def heeds_numbers(self, opcode: str) -> bool:
        """Whether one number in place of another can change a verdict on this opcode."""
        for form in self.forms_spelled(opcode):
            try:
                arguments = list(form.arguments.leaves())
            except MissingCase:
                continue
            if any(amendment.imm for amendment in form.amendments) or any(
                argument.imm not in (ANY, NONE)
                or argument.defined != ANY
                or argument.fraction
                or argument.at_most
                or (argument.text or "").isdigit()
                for argument in arguments
            ):
                return True
        return False

    def why_unknown(self, opcode: str) -> str:
        """The message for an opcode that does not start with a known mnemonic."""
        first, *modifiers = opcode[1:].split(".")
        start = opcode[0] + first
        if any(name.startswith(f"{start}.") for name in self.by_mnemonic):
            start = ".".join([start, *modifiers[:1]])
        return f"the table has no {opcode}{suggestion(start, self.by_mnemonic, 3)}"

    def unknown_opcode(self, opcode: str) -> CapmatrixError:
        """The error for a statement whose opcode does not start with a known mnemonic."""
        if mnemonics := self._opcodes.lacking_a_word(opcode):
            words = either(f".{name.rpartition('.')[2]}" for name in mnemonics)
            return IncompleteOpcode(f"{opcode} is not a whole opcode: it lacks {words}")
        return CapmatrixError(self.why_unknown(opcode))

    def _directive(self, text: str) -> LookupResult:
        keyword, *operands = text.split(maxsplit=1)
        if keyword in header.KEYWORDS and operands:
            claim = header.header_claim(self._grid, keyword, operands[0])
            return Composite(" ".join(text.split()), header_claims=(claim,))
        parts = directive_parts(text)
        forms = list(dict.fromkeys(map(self.find_statement, parts)))
        if VARIABLES.match(text) and any(
            part.opcode == ".shared" and part.operands for part in parts
        ):
            memory = SharedMemoryUse(laid_out(parse_variables(text).variables), self._grid)
            if not memory.fits_everywhere:
                return Composite(memory.id, (memory, *forms))
        for form in sorted(forms, key=lambda part: not part.id.startswith(f"{keyword}+")):
            if all(_implies(form, other) for other in forms):
                return form
        names = either(dict.fromkeys(part.id.partition("+")[0] for part in forms), "and")
        return Composite(f"a directive with {names}", tuple(forms))

    def _with_operands(
        self, opcode: str, forms: Sequence[Form], operands: OperandGroup[Atom]
    ) -> Form | Miscombination:
        # The operands of a directive are only samples of its text.
        is_directive = opcode.startswith(".")
        if not is_directive and (error := syntax_error(operands)):
            return Miscombination(f"{opcode} with these operands", error, self._grid)
        comparison = self._compare(forms, operands)
        if form := comparison.best():
            return form
        if all(map(is_illegal, forms)):
            return forms[0]
        self._require_known_names(forms, operands)
        mismatch = comparison.mismatch()
        lines = either(dict.fromkeys(form.instruction.syntax for form in forms))
        caveat = self._opcodes.caveat(forms[0].instruction.mnemonic)
        if mismatch.is_refused and not (is_directive or caveat):
            what = "with these operands" if operands.items else "without operands"
            reason = f"{mismatch.reason}; its syntax is {_with_opcode(opcode, forms)}"
            return Miscombination(f"{opcode} {what}", reason, self._grid)
        cause = "" if is_directive else f": {mismatch.reason}"
        example = f"; `capmatrix explain {opcode}` shows a statement"
        raise CapmatrixError(
            f"the table has {opcode}, but not with these operands{cause}; "
            f"its syntax is {lines}{caveat or example}"
        )

    def _compare(self, forms: Sequence[Form], operands: OperandGroup[Atom]) -> OperandComparison:
        sources = [item for item in operands.items[1:] if isinstance(item, Atom)]
        stray = {a.text for a in sources if self._is_stray(a, forms)}
        return OperandComparison.of(
            forms, operands, self._special | stray if stray else self._special
        )

    def _require_no_surplus(self, form: Form) -> None:
        """Raise if the form is illegal only for a modifier that ptxas may overlook."""
        words = form.opcode.split(".")
        for word in spellings().surplus.get(form.instruction.mnemonic, frozenset()) & set(words):
            without = self.forms_spelled(".".join(other for other in words if other != word))
            if any(other.is_legal for other in without):
                raise CapmatrixError(
                    f"in {form.opcode}, {form.claim().illegal}, but ptxas may overlook that"
                )

    def _require_known_guard(self, form: Form, guard: Atom) -> None:
        if is_special(guard, self._special):
            raise CapmatrixError("the table does not know a special register as a guard")
        if not all(argument.guard for argument in form.arguments.leaves()):
            raise CapmatrixError(f"the table has {form.plain.id} only without a guard")

    def _require_known_names(self, forms: Sequence[Form], operands: OperandGroup[Atom]) -> None:
        instruction = forms[0].instruction
        shapes = (
            shape for operand in instruction.operands.leaves() for shape in operand.shapes.values()
        )
        symbols = (shape.given.get("symbol") for shape in shapes)
        takes_labels = any(
            isinstance(symbol, Symbol) and kind_of(symbol) == LABEL for symbol in symbols
        )
        for atom in operands.leaves():
            if self._is_stray(atom, forms):
                self._special_register(atom.text)
            if atom.symbol == LABEL and not (takes_labels or atom.text in (*self._special, "_")):
                raise CapmatrixError(
                    f"an operand of {forms[0].opcode} is not declared, "
                    "and is no special register that the table has"
                )

    def _is_stray(self, atom: Atom, forms: Sequence[Form]) -> bool:
        """Whether an undeclared name may be a special register, for an opcode that can read one.

        Their names are words. One such as `%tmp` or `%v3` is taken for a register of the user's.
        """
        if atom.is_declared or not re.match("%[a-z]", atom.text):
            return False
        # In a module, any name that is not declared is unknown anyway.
        return any(map(reads, forms)) and bool(
            is_special(atom, self._special)
            or (_LIKE_SPECIAL.fullmatch(atom.name) and atom.symbol != LABEL)
            or get_close_matches(atom.name, self._special, 1, _RESEMBLANCE)
        )

    def _by_id(self, opcode: str, tags: list[str]) -> Form | Miscombination:
        forms = self.forms_spelled(opcode)
        if not forms:
            return self._unmatched(opcode)
        wanted = {f"+{tag}" for tag in tags}
        for form in sorted(forms, key=is_illegal):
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

    def forms_spelled(self, opcode: str) -> Sequence[Form]:
        """The forms with this opcode, legal or not, in every operand shape."""
        return _spelled(self._opcodes, opcode)

    def _unmatched(self, opcode: str) -> Miscombination:
        return Miscombination(opcode, self._opcodes.why_illegal(opcode), self._grid)


# The forms are cached because each remembers its operands and rules. The cache is outside the
# index so that it is not pickled with the index.
@lru_cache(maxsize=2048)
def _spelled(opcodes: Opcodes, opcode: str) -> Sequence[Form]:
    return [
        Form(attempt.instruction, attempt.values + shapes)
        for attempt in opcodes.readings(opcode)
        for shapes in attempt.instruction.operand_shapes
    ]


@lru_cache(maxsize=2048)
def _legal_forms(opcodes: Opcodes, opcode: str) -> Sequence[Form]:
    """Those of `_spelled` that are legal. A run asks this of 80,000 opcodes, and most have none."""
    forms = []
    for instruction, modifiers, _ in opcodes.readings(opcode):
        bans = instruction.bans.holding(modifiers)
        if not all(map(bans.__and__, instruction.shape_bans)):
            shapes = zip(instruction.operand_shapes, instruction.shape_bans, strict=True)
            forms += [Form(instruction, modifiers + it) for it, own in shapes if not bans & own]
    return forms


def _with_opcode(opcode: str, forms: Sequence[Form]) -> str:
    """The syntax lines of the legal forms, with this opcode in place of all that it could be."""
    lines = (form.instruction.syntax for form in forms if form.is_legal or form.amendments)
    return either(dict.fromkeys(" ".join([opcode, *line.split()[1:]]) for line in lines))


def _implies(form: Form | Miscombination, other: Form | Miscombination) -> bool:
    """Whether `other` adds nothing to the verdict on `form`, in any toolkit."""
    if form is other:
        return True
    theirs = other.claim()
    # A quirk may take a requirement away.
    mine = theirs.requirement.grid.existing if _has_quirks(form) else form.claim().requirement
    return not (
        theirs.undefined or theirs.unchecked or _has_quirks(other) or mine - theirs.requirement
    )


def _has_quirks(form: Form | Miscombination) -> bool:
    return isinstance(form, Form) and bool(form.amendments)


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
