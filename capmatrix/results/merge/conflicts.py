"""Find the cells on which runs gave opposite answers with the same toolkit."""

from collections.abc import Iterable, Iterator, Sequence

from capmatrix.results.merge.evidence import seen_in
from capmatrix.results.schema import Conflict, ConflictSide, Evidence, EvidenceGroup, Results

_OpposedAnswers = tuple[str, str, str, frozenset[ConflictSide], Iterable[str]]
"""A toolkit, a target, a PTX version, who said what, and the forms."""


def conflicts_among(runs: Sequence[Results]) -> list[Conflict]:
    toolkits = {toolkit.version for run in runs for toolkit in run.environment.toolkits}
    found = [answers for toolkit in toolkits for answers in _of_ptxas(runs, toolkit)]
    alike: dict[tuple[str, str, str, frozenset[ConflictSide]], set[str]] = {}
    for toolkit, target, ptx, witnesses, forms in [*found, *_of_gpus(runs)]:
        alike.setdefault((toolkit, target, ptx, witnesses), set()).update(forms)
    return [
        Conflict(toolkit, target, ptx, sorted(forms), sorted(witnesses, key=str))
        for (toolkit, target, ptx, witnesses), forms in alike.items()
    ]


def _of_ptxas(runs: Sequence[Results], toolkit: str) -> Iterator[_OpposedAnswers]:
    groups = [(run, group) for run in runs for group in run.evidence if group.toolkit == toolkit]
    by_form: dict[str, tuple[int, ...]] = {}
    for number, (_, group) in enumerate(groups):
        for form in group.forms:
            by_form[form] = (*by_form.get(form, ()), number)
    meetings: dict[tuple[int, ...], list[str]] = {}
    for form, numbers in by_form.items():
        if len(numbers) > 1:
            meetings.setdefault(numbers, []).append(form)
    for numbers, forms in meetings.items():
        sides = [groups[number] for number in numbers]
        if any(group.cells != sides[0][1].cells for _, group in sides):
            yield from ((toolkit, *cell, forms) for cell in _opposed(sides))


def _opposed(
    sides: Sequence[tuple[Results, EvidenceGroup]],
) -> Iterator[tuple[str, str, frozenset[ConflictSide]]]:
    answers: dict[tuple[str, str], set[tuple[str, Evidence]]] = {}
    for run, group in sides:
        users = (machine.name for machine in run.machines if group.toolkit in machine.toolkits)
        machines = ", ".join(users)
        for target, row in seen_in(group).items():
            for ptx, evidence in row.items():
                answers.setdefault((target, ptx), set()).add((machines, evidence))
    for (target, ptx), pairs in answers.items():
        if len({evidence == "refused" for _, evidence in pairs}) > 1:
            yield target, ptx, frozenset(ConflictSide(*pair) for pair in pairs)


def _of_gpus(runs: Sequence[Results]) -> Iterator[_OpposedAnswers]:
    failed: dict[tuple[str, str, str], dict[str, set[ConflictSide]]] = {}
    for run in runs:
        for wrong in run.all_disagreements():
            if wrong.gpu:
                subjects = failed.setdefault((wrong.toolkit, wrong.target, wrong.ptx), {})
                witness = ConflictSide(wrong.machine, wrong.answer, str(wrong.gpu))
                subjects.setdefault(wrong.subject, set()).add(witness)
    passed: dict[tuple[str, str, str, str], set[ConflictSide]] = {}
    for ran in (execution for run in runs for execution in run.executions):
        cell = ran.toolkit, ran.target, ran.ptx or ""
        for name in failed.get(cell, {}).keys() & {*ran.forms, *ran.tests}:
            answer = "executed" if ran.hardware else "passed behind a stand-in driver"
            passed.setdefault((*cell, name), set()).add(
                ConflictSide(ran.machine, answer, ran.gpu.name)
            )
    for (toolkit, target, ptx, name), witnesses in passed.items():
        against = failed[toolkit, target, ptx][name]
        yield toolkit, target, ptx, frozenset(witnesses | against), [name]
