"""Gather all that `explain` says: yes or no, the reason, and where the instruction does work."""

from collections.abc import Sequence
from dataclasses import replace

from capmatrix.generate.flags import build_flags, llvm_flags
from capmatrix.generate.statement import write_statement
from capmatrix.model.build import Build, Image
from capmatrix.model.errors import either
from capmatrix.model.feature import Feature, FormSet, Topic
from capmatrix.model.form import Form
from capmatrix.model.gpu import Driver, GpuDevice
from capmatrix.model.requirement import Requirement
from capmatrix.model.target import Target
from capmatrix.model.toolkit import Toolkit
from capmatrix.model.verdict import Verdict, judge
from capmatrix.model.version import PtxVersion
from capmatrix.report.answers.explanation import (
    Answer,
    Explanation,
    Gap,
    MachineCode,
    Part,
    QuirkNote,
    TargetExplanation,
)
from capmatrix.report.answers.matrix import distinct_claims
from capmatrix.report.answers.parts import PartAnswers, answer_parts, instead, lowering_of
from capmatrix.report.answers.question import Question, TargetAnswer
from capmatrix.report.answers.with_driver import with_driver
from capmatrix.table.lookup.asm_paste import Undecided
from capmatrix.table.names.intrinsics import intrinsic_name
from capmatrix.table.subjects import Subject, depends_on, forms_in, name_of
from capmatrix.table.table import Table


def explain(
    question: Question, build: Build, gpus: Sequence[GpuDevice], driver: Driver | None = None
) -> Explanation:
    table, subject = question.table, question.subject
    version, toolkit, claim = question.ptx, question.toolkit, question.claim
    works = claim.requirement & (toolkit.builds if toolkit else table.grid.existing)
    if driver and works and not (build.images or gpus):
        earliest = min(works.targets, key=lambda target: works.versions(target)[0])
        build = Build((Image(earliest, earliest),))
    parts = answer_parts(question, build, gpus)
    answers = [
        _with_parts(subject, answer, parts, at)
        for at, answer in enumerate(question.answers(build, gpus))
    ]
    if driver:
        answers = [with_driver(question, build, answer, driver) for answer in answers]
    only = answers[0] if len(answers) == 1 else None
    verdict = only.verdict if only else None
    forms = _core(subject, verdict)
    targets = _where(works, None if verdict is not None else version)
    toolkits = _toolkits(table, subject, None if verdict is None else verdict.target, version)
    supported = [answer.verdict.target for answer in answers if answer.verdict]
    is_supported = all(answer.supported for answer in answers) if answers else bool(targets)
    build_for = {answer.build_for for answer in answers}
    buildable = [target for target in table.grid.targets if target in build_for]
    return Explanation(
        what=name_of(subject),
        answer=_answer(subject, is_supported, answers, parts),
        supported=is_supported,
        reason=only.reason if only else _overall(subject, targets, version, toolkit),
        answers=[_explain_answer(question, answer) for answer in answers],
        flags=build_flags(buildable, toolkit) if buildable else {},
        target=None if verdict is None else verdict.target.name,
        ptx=(version and str(version)) if verdict is None else str(verdict.ptx),
        toolkit=str(toolkit.release) if toolkit else None,
        requirement=str(subject.claim().requirement),
        targets=targets,
        toolkits=toolkits,
        oldest_toolkit=next(iter(toolkits), None),
        advice=only.advice if only else question.about_size,
        undefined=claim.undefined,
        summary=subject.summary if isinstance(subject, Feature | Topic | FormSet) else None,
        statement=write_statement(forms[0]).text if forms and forms[0].is_legal else None,
        parts=[_explain_part(part, toolkit) for part in parts],
        lowerings=_lowerings(subject, list(dict.fromkeys(supported)) or works.targets, toolkit),
        missing=_gaps(table, subject, verdict) if verdict else [],
        quirks=_quirks(table, subject, verdict, toolkit),
        differs=list(dict.fromkeys(r.differs for form in forms for r in form.rules if r.differs)),
        manual=forms[0].instruction.link if forms else None,
        unchecked=claim.unchecked,
        not_executed=_no_reference(forms),
    )


def _with_parts(
    subject: Subject, answer: TargetAnswer, parts: Sequence[PartAnswers], at: int
) -> TargetAnswer:
    """Add to the answer for a topic, an intrinsic or inline asm what its parts show."""
    working = {part.name: part.answers[at] for part in parts if part.answers[at].supported}
    if isinstance(subject, Topic) and working:
        targets = (found.build_for for found in working.values() if found.build_for)
        return replace(
            answer,
            reason=f"{subject.name} works on {_place(answer)}, through {either(working, 'and')}",
            build_for=max(targets, key=lambda target: target.order),
        )
    if isinstance(subject, FormSet) and intrinsic_name(subject.name) and answer.verdict:
        form, target = _core(subject, answer.verdict)[0], answer.verdict.target
        flags = llvm_flags(target, form.claim().requirement)
        return replace(answer, advice=f"It becomes {form.opcode}; compile with {flags}.")
    if isinstance(subject, Undecided) and working and not answer.supported:
        works = {part.name: part.name in working for part in parts}
        reason = (
            depends_on(subject, _place(answer), works)
            if len(working) < len(parts)
            else answer.reason
        )
        return replace(answer, reason=reason, obstacle=None, advice=None)
    return answer


def _answer(
    subject: Subject,
    is_supported: bool,
    answers: Sequence[TargetAnswer],
    parts: Sequence[PartAnswers],
) -> Answer:
    if is_supported:
        lacks_some = not all(answer.supported for part in parts for answer in part.answers)
        return "partly" if isinstance(subject, FormSet) and lacks_some else "yes"
    may_work = (
        any(part.answers[at].supported for part in parts) and answer.obstacle != "driver"
        for at, answer in enumerate(answers)
    )
    return "depends" if isinstance(subject, Undecided) and answers and all(may_work) else "no"


def _place(answer: TargetAnswer) -> str:
    if answer.gpu:
        return answer.gpu.name
    return "" if answer.verdict is None else answer.verdict.target.name


def _explain_answer(question: Question, answer: TargetAnswer) -> TargetExplanation:
    return TargetExplanation(
        target=None if answer.verdict is None else answer.verdict.target.name,
        gpu=answer.gpu.name if answer.gpu else None,
        supported=answer.supported,
        reason=answer.reason,
        obstacle=answer.obstacle,
        advice=answer.advice,
        instead=instead(question, answer),
    )


def _explain_part(part: PartAnswers, toolkit: Toolkit | None) -> Part:
    targets = [answer.verdict.target for answer in part.answers if answer.verdict]
    qualities = [lowering.quality for lowering in _lowerings(part.subject, targets, toolkit)]
    claim = part.subject.claim(toolkit.release if toolkit else None)
    return Part(
        name=part.name,
        kind="feature" if isinstance(part.subject, Feature) else "forms",
        requirement=str(claim.requirement),
        supported=[_place(answer) for answer in part.answers if answer.supported],
        quality=max(qualities, key=("native", "advised against", "emulated").index, default=None),
    )


def _core(subject: Subject, verdict: Verdict | None) -> Sequence[Form]:
    """The forms that stand for the subject in examples and notes."""
    if isinstance(subject, Feature):
        return subject.core
    if isinstance(subject, FormSet):
        forms = (form for group in subject.groups for form in group.forms)
        working = (f for f in forms if verdict and f.claim().requirement.versions(verdict.target))
        return [next(working, subject.groups[0].forms[0])]
    return [subject] if isinstance(subject, Form) else []


def _lowerings(
    subject: Subject, targets: Sequence[Target], toolkit: Toolkit | None
) -> list[MachineCode]:
    found: dict[object, MachineCode] = {}
    for target in targets:
        if lowering := lowering_of(subject, target, toolkit.release if toolkit else None):
            fields = lowering.quality, lowering.becomes, lowering.advisory
            found.setdefault(fields, MachineCode([], *fields)).targets.append(target.name)
    return list(found.values())


def _no_reference(forms: Sequence[Form]) -> str | None:
    # Ask only the table. Loading the references would import NumPy, which slows `explain` down.
    legal = [form for form in forms if form.is_legal]
    lacks = legal and not any(form.instruction.reference for form in legal)
    return "it has no reference" if lacks else None


def _where(works: Requirement, ptx: PtxVersion | None) -> dict[str, list[str]]:
    rows = {target.name: works.versions(target) for target in works.targets}
    return {
        name: [str(row[0]), str(row[-1])] for name, row in rows.items() if not ptx or ptx in row
    }


def _overall(
    subject: Subject, targets: dict[str, list[str]], ptx: PtxVersion | None, toolkit: Toolkit | None
) -> str:
    name, claim = name_of(subject), subject.claim(toolkit.release if toolkit else None)
    if claim.illegal:
        return f"{name} is illegal: {claim.illegal}"
    if not subject.claim().requirement.alternatives:
        return f"{name} works on no target that the table has"
    needs = f"needs {subject.claim().requirement}"
    within = (f" at PTX {ptx}" if ptx else "") + (f" with {toolkit}" if toolkit else "")
    return f"{name} {needs}" if targets else f"{name} works on no target{within}; it {needs}"


def _toolkits(
    table: Table, subject: Subject, target: Target | None, ptx: PtxVersion | None
) -> list[str]:
    works = {
        str(release): subject.claim(release).requirement & toolkit.builds
        for release, toolkit in table.toolkits.items()
    }
    on_target = [release for release, cells in works.items() if target and cells.versions(target)]
    on_cell = [
        release for release in on_target if target and ptx and works[release].allows(target, ptx)
    ]
    return on_cell or on_target or [release for release, cells in works.items() if cells]


def _gaps(table: Table, subject: Subject, verdict: Verdict) -> list[Gap]:
    return [
        Gap(len(forms), forms[0].id, claim.illegal or str(claim.requirement))
        for claim, forms in distinct_claims(forms_in(table, subject), verdict.toolkit).items()
        if not judge(name_of(subject), claim, verdict.target, verdict.ptx, verdict.toolkit)
    ]


def _quirks(
    table: Table, subject: Subject, verdict: Verdict | None, toolkit: Toolkit | None
) -> list[QuirkNote]:
    """The quirks of every toolkit that affect any of the subject's forms, or the target."""
    forms = forms_in(table, subject)
    quirks = [amendment.quirk for form in forms for amendment in form.amendments]
    if verdict is not None:
        of_targets = (pair for known in table.toolkits.values() for pair in known.quirks)
        quirks += [quirk for quirk, cells in of_targets if cells.versions(verdict.target)]
    return [
        QuirkNote(
            quirk.name,
            quirk.releases,
            quirk.reason,
            applied=bool(toolkit and toolkit.release in quirk.toolkits),
        )
        for quirk in dict.fromkeys(quirks)
    ]
