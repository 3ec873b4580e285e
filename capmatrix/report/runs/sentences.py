"""A failure in one sentence: what was expected, what happened, and on which machine."""

from collections.abc import Iterable, Sequence

from capmatrix.model.errors import either
from capmatrix.report.words import and_more, at_ptx, counted
from capmatrix.results.order import by_number
from capmatrix.results.schema import (
    ILLEGAL_STAGE,
    REQUIRE_STAGE,
    Cause,
    Conflict,
    ConflictSide,
    Disagreement,
    Outcome,
    Test,
)

_TARGETS_NAMED = 6
_WITNESSES_NAMED = 2

_OF_COMPILER: dict[Cause, tuple[str, str]] = {
    "bug": ("be refused or become valid PTX", "emitted PTX that ptxas refuses"),
    "abort": ("get a diagnostic", "aborted"),
    "wrong instruction": ("become this instruction", "emitted another"),
    "gap": ("compile", "refused it"),
    "unknown": ("compile", "does not know it"),
    "quirk": ("become PTX that ptxas accepts", "ran into a quirk of ptxas"),
}
"""For each cause, what the call should do, and what the compiler did."""

_AS_VERB = {
    "accepted": "accepted it",
    "assembled": "assembled it",
    "loaded": "loaded it",
    "refused": "refused it",
    "refused another line": "refused another line of its kernel",
    "refused for another reason": "refused it for another reason",
    "refused, not for the target or version": "refused it for another reason",
    "refused, as is its control": "refused its legal control too",
    "executed": "gave the right values",
    "passed behind a stand-in driver": "passed behind a stand-in driver",
    "wrong value": "gave wrong values",
    "faulted": "faulted",
    "crashed": "crashed",
    "timed out": "timed out",
}
"""Only wording: nothing is decided by it, and any other answer is quoted."""

_OF_TEST: dict[Outcome, tuple[str, str]] = {
    "crashed": ("run", "crashed"),
    "timed out": ("end in time", "timed out"),
    "unexpected pass": ("fail as a known issue", "passed"),
}


def cell_name(cell: Disagreement) -> str:
    return f"{cell.form} on {cell.target}{at_ptx(cell.ptx)}"


def first_and_count(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return distinct[0] + and_more(len(distinct) - 1) if distinct else ""


def targets_text(targets: Iterable[str]) -> str:
    names = by_number(set(targets))
    if len(names) <= _TARGETS_NAMED:
        return ", ".join(names)
    return f"{len(names)} targets ({', '.join(names[: _TARGETS_NAMED // 2])}, …)"


def on_machine(*names: str) -> str:
    return f" on {', '.join(filter(None, names))}" if any(names) else ""


def expected(cell: Disagreement) -> str:
    """The words that follow "should"."""
    if cell.audit:
        return _OF_COMPILER[cell.audit.cause][0]
    if cell.expectation == "SASS":
        return f"have the table's SASS ({cell.claim})"
    if cell.expectation == "right values":
        return "give the right values"
    is_supported = cell.expectation == "supported"
    if cell.gpu:
        return "load" if is_supported else "be refused as unloadable"
    if is_supported:
        return "be accepted"
    return f"be refused as {'illegal' if cell.stage == ILLEGAL_STAGE else 'unsupported'}"


def happened(cell: Disagreement) -> str:
    """The words that follow the `witness`."""
    if cell.audit:
        return _OF_COMPILER[cell.audit.cause][1]
    if cell.expectation == "SASS":
        return "made other SASS"
    return cell.breakdown or _as_verb(cell.answer)


def _as_verb(answer: str) -> str:
    # A tool's own words may follow in parentheses. They are too long for the sentence.
    return _AS_VERB.get(answer.partition(" (")[0], f'answered "{answer}"')


def witness(cell: Disagreement) -> str:
    """The compiler, GPU or ptxas that gave the answer, and its machine."""
    if cell.audit:
        who = " ".join(cell.audit.program)
    elif cell.gpu:
        role = {"stand-in": "a stand-in for ", "recording": "the recording of "}
        who = role.get(cell.gpu.source, "") + cell.gpu.name
    else:
        who = f"ptxas {cell.toolkit}"
    return who + on_machine(cell.machine)


def witnesses(cells: Sequence[Disagreement]) -> str:
    return _some(map(witness, cells))


def place(cells: Sequence[Disagreement]) -> str:
    """A phrase such as " on sm_90 at PTX 8.6". The version is named if the cells have only one."""
    version = cells[0].ptx if len({cell.ptx for cell in cells}) == 1 else ""
    return f" on {targets_text(cell.target for cell in cells)}{at_ptx(version)}"


def disagreement_sentence(cells: Sequence[Disagreement], where: str = "") -> str:
    """The cells are of one kind. `where` is their `place`, unless the reader has it already."""
    return f"should {expected(cells[0])}{where}, but {witnesses(cells)} {happened(cells[0])}"


def fix_sentence(cells: Sequence[Disagreement]) -> str:
    return f"is right again{place(cells)}; before, {witnesses(cells)} {happened(cells[0])}"


def dissent(cells: Sequence[Disagreement], conflicts: Sequence[Conflict]) -> str:
    """What other machines answered on the failing cells, such as ", while lab accepted it"."""
    sides = [side for conflict in conflicts for side in conflict.witnesses]
    machines, answers = {cell.machine for cell in cells}, {cell.answer for cell in cells}
    others = [side for side in sides if side.machine not in machines]
    # One machine can have two GPUs, or give results twice.
    others = others or [side for side in sides if side.answer not in answers]
    return f", while {_some(map(side_text, others))}" if others else ""


def conflict_sentence(conflict: Conflict) -> str:
    where = f"on {conflict.target}{at_ptx(conflict.ptx)} with ptxas {conflict.toolkit}"
    sides = either(map(side_text, conflict.witnesses), "and") if conflict.witnesses else "did not"
    return f"should get one answer {where}, but {sides}"


def side_text(side: ConflictSide) -> str:
    who = side.gpu + on_machine(side.machine) if side.gpu else side.machine or "one run"
    return f"{who} {_as_verb(side.answer)}"


def failed_test_sentence(tests: Sequence[Test]) -> str:
    """The tests have one outcome and one reason."""
    first = tests[0]
    should, did = _OF_TEST.get(first.outcome, ("pass", "failed"))
    if first.stage == REQUIRE_STAGE and first.outcome == "failed":
        should, did = "be met", "was not"
    # A test file's reason gives the cell in its first line, and the fault in its second.
    reason = ": ".join((first.reason or "").splitlines()[:2])
    machines = _some(filter(None, (test.machine for test in tests)))
    return f"should {should}, but {did}{on_machine(machines)}{f': {reason}' if reason else ''}"


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _WITNESSES_NAMED:
        distinct[1:] = [counted(len(distinct) - 1, "other")]
    return " and ".join(distinct)
