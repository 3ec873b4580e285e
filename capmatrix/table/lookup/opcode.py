"""Match an opcode's words to the axes of the entries that it could belong to."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from operator import contains
from typing import NamedTuple

from capmatrix.model.errors import CapmatrixError, either, suggestion
from capmatrix.model.instruction import Axis, Instruction
from capmatrix.table.lookup.spellings import spellings


class UnknownMnemonic(CapmatrixError):
    """The opcode does not start with the mnemonic of any entry."""


class IncompleteOpcode(CapmatrixError):
    """The opcode lacks a word. A question may leave it out, but ptxas refuses such a statement."""


class Attempt(NamedTuple):
    """An opcode, read as a spelling of one entry."""

    instruction: Instruction
    values: tuple[str | None, ...]
    left: list[str]
    """The words that no axis had room for."""

    @property
    def missing(self) -> list[Axis]:
        pairs = zip(self.instruction.modifiers, self.values, strict=True)
        return [axis for axis, value in pairs if value not in axis.values]

    @property
    def fits(self) -> bool:
        return not self.left and all(map(contains, self.instruction.axis_values, self.values))


class Opcodes:
    def __init__(
        self,
        instructions: Iterable[Instruction],
        ordered: Mapping[str, Sequence[str]],
        incomplete: Collection[str],
    ) -> None:
        self.by_mnemonic: dict[str, list[Instruction]] = {}
        for instruction in instructions:
            self.by_mnemonic.setdefault(instruction.mnemonic, []).append(instruction)
        self._by_first_word: dict[str, list[str]] = {}
        """The mnemonics that start with each word, the longest first."""
        for name in sorted(self.by_mnemonic, key=len, reverse=True):
            self._by_first_word.setdefault(_first_word(name), []).append(name)
        self.ordered = ordered
        self._incomplete = incomplete
        self._classes: dict[str, str | None] = {}

    def attempts(self, opcode: str) -> list[Attempt]:
        """An attempt for each entry whose mnemonic starts the opcode, longest mnemonic first."""
        return [
            self._assign(instruction, words)
            for instructions, words in self._entries(opcode)
            for instruction in instructions
        ]

    def readings(self, opcode: str) -> list[Attempt]:
        """The attempts that fit."""
        found = []
        for instructions, words in self._entries(opcode):
            given = set(words)
            for instruction in instructions:
                if instruction.words >= given >= instruction.fixed_words:
                    attempt = self._assign(instruction, words)
                    if attempt.fits:
                        found.append(attempt)
        return found

    def _entries(self, opcode: str) -> Iterator[tuple[list[Instruction], list[str]]]:
        """The entries of each mnemonic that starts the opcode, and the words that follow it."""
        for mnemonic in self._by_first_word.get(_first_word(opcode), ()):
            if opcode.startswith(mnemonic):
                joint, *words = opcode[len(mnemonic) :].split(".")
                if not joint:
                    yield self.by_mnemonic[mnemonic], words

    def lacking_a_word(self, opcode: str) -> list[str]:
        """The mnemonics that would take the opcode if it had their last word, as dp2a.lo."""
        words = opcode.split(".")
        return [
            name
            for name in self.by_mnemonic
            if opcode.startswith(f"{name.rpartition('.')[0]}.")
            and self.readings(".".join([name, *words[name.count(".") :]]))
        ]

    def caveat(self, mnemonic: str) -> str:
        """The end of a message about an unknown form, if the mnemonic is listed as incomplete."""
        if mnemonic in self._incomplete:
            return f"; only some forms of {mnemonic} are in the table"
        return ""

    def why_illegal(self, opcode: str) -> str:
        """Why no entry takes this opcode. Raises if it is unknown or unfinished, not illegal."""
        attempts = self.attempts(opcode)
        if not attempts:
            raise UnknownMnemonic(opcode)
        axes_of: dict[str, set[str]] = {}
        for axis in (axis for attempt in attempts for axis in attempt.instruction.modifiers):
            for value in filter(None, axis.values):
                axes_of.setdefault(value, set()).add(axis.name)
        # For a dense mma with a sparse one's shape, blame the shape and not the missing `.sp`.
        best = min(
            attempts,
            key=lambda attempt: (
                not _has_another_entrys_value(attempt, axes_of),
                len(attempt.left),
                -len(attempt.instruction.mnemonic),
                len(attempt.missing),
            ),
        )
        mnemonic, syntax = best.instruction.mnemonic, best.instruction.syntax.split()[0]
        caveat = self.caveat(mnemonic)
        for word in best.left:
            if word not in axes_of:
                hint = caveat or suggestion(word, sorted(axes_of))
                raise CapmatrixError(f'the table has no modifier "{word}" for {mnemonic}{hint}')
        if not best.left:
            names = (f".{a.values[0] if len(a.values) == 1 else a.name}" for a in best.missing)
            may_build = caveat or any(
                attempt.instruction.mnemonic in spellings().forgiving for attempt in attempts
            )
            raise (CapmatrixError if may_build else IncompleteOpcode)(
                f"{opcode} is not a whole opcode: it lacks {either(names, 'and')}, as in {syntax}"
                f"{caveat}; `capmatrix matrix {mnemonic}` lists the forms"
            )
        # ptxas overlooks some surplus types, so the table cannot call one illegal.
        if not best.missing and all(self._class(word) == "types" for word in best.left):
            raise CapmatrixError(f"{opcode} has more types than {syntax}")
        for attempt in attempts:
            overlooked = spellings().surplus.get(attempt.instruction.mnemonic, frozenset())
            if not attempt.missing and overlooked.issuperset(attempt.left):
                raise CapmatrixError(
                    f"{attempt.instruction.syntax.split()[0]} has no place for "
                    f".{attempt.left[0]}, but ptxas overlooks that in some forms"
                )
        if caveat:
            raise CapmatrixError(f"the table does not know {opcode}{caveat}")
        if best.left[0] in best.values and not self._class(best.left[0]):
            return f"it has .{best.left[0]} twice"
        nearest = f"the nearest, {syntax}, has no place for .{best.left[0]}"
        return f"no syntax line takes these modifiers; {nearest}"

    def _assign(self, instruction: Instruction, words: list[str]) -> Attempt:
        """Give each word to the first free axis that has it. Words of a class keep their order."""
        values: list[str | None] = [None] * len(instruction.modifiers)
        reached: dict[str | None, int] = {}
        left, classes, places = [], self._classes, instruction.places
        for word in words:
            kind = classes[word] if word in classes else self._class(word)
            for index in places.get(word, ()):
                if values[index] is None and index >= reached.get(kind, 0):
                    values[index] = word
                    if kind:
                        reached[kind] = index + 1
                    break
            else:
                if word not in values or word not in spellings().repeatable:
                    left.append(word)
        return Attempt(instruction, tuple(values), left)

    def _class(self, word: str) -> str | None:
        """The word's class under `[ordered]`, such as types. Order matters within a class."""
        if word not in self._classes:
            matching = (
                name
                for name, patterns in self.ordered.items()
                if any(fnmatchcase(word, pattern) for pattern in patterns)
            )
            self._classes[word] = next(matching, None)
        return self._classes[word]


def _first_word(opcode: str) -> str:
    """A directive's first word includes its dot."""
    return opcode[:1] + opcode[1:].partition(".")[0]


def _has_another_entrys_value(attempt: Attempt, axes_of: Mapping[str, set[str]]) -> bool:
    missing = attempt.missing
    return len(missing) == len(attempt.left) == 1 and missing[0].name in axes_of.get(
        attempt.left[0], ()
    )
