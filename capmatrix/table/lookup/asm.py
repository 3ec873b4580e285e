"""Find what inline asm needs, as it is written in CUDA C++."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from capmatrix.model.errors import CapmatrixError, either
from capmatrix.model.form import Form
from capmatrix.model.verdict import Claim
from capmatrix.ptx.asm_body import AsmBody, body_of, with_own_operands, with_placeholders
from capmatrix.ptx.conditionals import names_of_branch
from capmatrix.ptx.cpp import shown
from capmatrix.ptx.inline_asm import AsmOperand, AsmVersion, read_versions
from capmatrix.table.lookup.asm_cases import MAX_WORK, AsmCase, CaseFinder, ConflictingUses
from capmatrix.table.lookup.asm_paste import MAX_LENGTH, Undecided
from capmatrix.table.lookup.asm_readings import claims_of, in_words
from capmatrix.table.lookup.index import Composite, FormIndex, LookupResult, Miscombination
from capmatrix.table.lookup.opcode import UnknownMnemonic
from capmatrix.table.lookup.shared_limits import SharedMemoryUse

_NAMED_PARTS = 3


def read_inline_asm(index: FormIndex, text: str) -> LookupResult | Undecided:
    """What a paste needs: whole asm statements, their strings, or the text in those."""
    if len(text) > MAX_LENGTH:
        raise CapmatrixError(f"inline asm may have at most {MAX_LENGTH:,} characters")
    text = text.lstrip("\ufeff").strip()
    if register := re.fullmatch(r'"?%(%[\w.]++)"?', text):
        return index.find(register[1])
    versions = read_versions(text)
    answers = [answer for version in versions for answer in _answers(index, version, versions)]
    if len({frozenset(map(claims_of, _parts(answer.found))) for answer in answers}) == 1:
        return answers[0].found
    missing = dict.fromkeys(name for answer in answers for name in answer.assumed)
    cases = tuple((answer.name(is_alone=len(missing) == 1), answer.found) for answer in answers)
    parts = (part for answer in answers for part in _parts(answer.found))
    return Undecided(_id_of(parts), either(missing, "and"), cases)


@dataclass(frozen=True)
class _Answer:
    found: LookupResult
    assumed: Mapping[str, tuple[str, str]]
    """For each thing that is not given, what it is taken to be: in short, and in full."""

    def name(self, is_alone: bool) -> str:
        words = [short if is_alone else full for short, full in self.assumed.values()]
        return either(words or ["any other case"], "and")


def _answers(
    index: FormIndex, version: AsmVersion, versions: Sequence[AsmVersion]
) -> list[_Answer]:
    chosen = {
        f'"{shown(lines[0])}"': names_of_branch(lines, taken)
        for lines, taken in version.taken.items()
        if any(other.taken.get(lines, taken) != taken for other in versions)
    }
    body, work = body_of(version.statements), MAX_WORK // len(versions)
    try:
        try:
            answers = list(_cases(index, body, work))
        except ConflictingUses:
            # The strings must come from several asm statements, which each number their operands.
            body = with_own_operands(body)
            answers = list(_cases(index, body, work))
        return [_Answer(answer.found, {**chosen, **answer.assumed}) for answer in answers]
    except UnknownMnemonic as error:
        raise index.unknown_opcode(with_placeholders(str(error), body.slots)) from None
    except CapmatrixError as error:
        error.args = (with_placeholders(str(error), body.slots),)
        raise


def _cases(index: FormIndex, body: AsmBody, work: int) -> Iterator[_Answer]:
    for name in body.special:
        _require_special(index, name)
    others = [index.find(text) for text in body.others]
    if body.instructions:
        others = [found for found in others if not _holds_everywhere(found)]
    elif not others:
        # `asm volatile("" ::: "memory")` is a barrier for the compiler alone.
        everywhere = Claim(index.find("ret").claim().requirement.grid.everywhere)
        others = [Composite("asm without a PTX statement", header_claims=(everywhere,))]
    finder = CaseFinder(index, body, work)
    cases = finder.cases()
    for case in cases:
        forms = [finder.find(instruction, case.readings) for instruction in body.instructions]
        assumed = dict(_assumed(body.slots[slot], slot, case, cases) for slot in case.alike)
        yield _Answer(_together([*forms, *others]), assumed)


def _assumed(
    operand: AsmOperand, slot: str, case: AsmCase, cases: Sequence[AsmCase]
) -> tuple[str, tuple[str, str]]:
    """An item of `_Answer.assumed`."""
    readings = [reading for other in cases for reading in other.alike.get(slot, ())]
    what = "type" if any(isinstance(reading, str) for reading in readings) else "value"
    expression = f" ({operand.expression})" if operand.expression else ""
    alike = case.alike[slot]
    words = in_words(alike, [reading for reading in readings if reading not in alike])
    return f"the {what} of {operand.label}{expression}", (words, f"{words} in {operand.label}")


def _require_special(index: FormIndex, name: str) -> None:
    try:
        index.find(name)
    except CapmatrixError as error:
        raise CapmatrixError(f"{error}, and no .reg in this asm declares it") from None


def _holds_everywhere(found: LookupResult) -> bool:
    """Most declarations do, and would only clutter an answer."""
    if not isinstance(found, Form) or found.amendments:
        return False
    claim = found.claim()
    return not (claim.undefined or claim.requirement.grid.existing - claim.requirement)


def _together(results: Iterable[LookupResult]) -> LookupResult:
    distinct = list(dict.fromkeys(results))
    if len(distinct) == 1:
        return distinct[0]
    parts = tuple(dict.fromkeys(part for found in distinct for part in _parts(found)))
    return Composite(_id_of(parts), parts)


def _parts(found: LookupResult) -> Sequence[Form | Miscombination | SharedMemoryUse]:
    return found.parts if isinstance(found, Composite) else [found]


def _id_of(parts: Iterable[LookupResult]) -> str:
    names = list(dict.fromkeys(p.opcode if isinstance(p, Form) else p.id for p in parts))
    if len(names) == 1:
        return names[0]
    if len(names) > _NAMED_PARTS:
        names[_NAMED_PARTS - 1 :] = [f"{len(names) - _NAMED_PARTS + 1} others"]
    return f"the asm with {either(names, 'and')}"
