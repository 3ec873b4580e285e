"""An answer for each part of a question: a topic's features, or the groups of a name's forms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from capmatrix.model.build import Build
from capmatrix.model.expectation import Lowering
from capmatrix.model.feature import Feature, FormSet, Topic
from capmatrix.model.form import Form
from capmatrix.model.gpu import GpuDevice, any_gpu
from capmatrix.model.target import Target
from capmatrix.model.version import Release
from capmatrix.report.answers.matrix import worst_lowering
from capmatrix.report.answers.question import Question, TargetAnswer
from capmatrix.table.lookup.asm_paste import Undecided
from capmatrix.table.lookup.index import Composite
from capmatrix.table.names.topics import alternatives_to, alternatives_to_feature
from capmatrix.table.subjects import Subject, forms_in, name_of


@dataclass(frozen=True)
class PartAnswers:
    name: str
    subject: Subject
    answers: list[TargetAnswer]
    """One for each answer to the whole question."""


def answer_parts(question: Question, build: Build, gpus: Sequence[GpuDevice]) -> list[PartAnswers]:
    return [
        PartAnswers(name, part, replace(question, subject=part).answers(build, gpus))
        for name, part in _parts(question.subject)
    ]


def _parts(subject: Subject) -> Sequence[tuple[str, Subject]]:
    parts: Sequence[Subject] = ()
    match subject:
        case Undecided():
            return subject.cases
        case Topic():
            return [(feature.name, feature) for feature in subject.features]
        case FormSet():
            parts = subject.groups
        case Composite():
            # Of a block's statements, only those that ask for something are worth a line.
            parts = [part for part in subject.parts if isinstance(part, Form) and _is_gated(part)]
    return [(name_of(part), part) for part in parts] if len(parts) > 1 else ()


def _is_gated(form: Form) -> bool:
    requirement = form.claim().requirement
    return bool(requirement.grid.existing - requirement)


def lowering_of(subject: Subject, target: Target, release: Release | None) -> Lowering | None:
    """What the subject becomes on a target that supports it.

    What is supported where any of its parts is counts as emulated only if all those parts are.
    """
    match subject:
        case Feature():
            return worst_lowering(subject.core, subject.typical, target, release)
        case Topic() | FormSet():
            parts = subject.features if isinstance(subject, Topic) else subject.forms
            first: Lowering | None = None
            for part in parts:
                if part.claim(release).requirement.versions(target):
                    lowering = lowering_of(part, target, release)
                    if not lowering or lowering.kind != "emulated":
                        return lowering if len(parts) == 1 else None
                    first = first or lowering
            return first
        case Composite():
            forms = [part for part in subject.parts if isinstance(part, Form)]
            worst = worst_lowering(forms, None, target, release)
            return worst if worst and worst.quality != "native" else None
    return subject.lowering(target, release) if isinstance(subject, Form) else None


def instead(question: Question, answer: TargetAnswer) -> list[str]:
    """What the GPU has in place of the subject, if neither a flag nor a newer toolkit helps."""
    if (verdict := answer.verdict) is None:
        return []
    is_removed = answer.obstacle == "version" and _is_missing(question.subject, verdict.target)
    if answer.obstacle != "gpu" and not is_removed:
        return []
    return features_instead(question, answer.gpu or any_gpu(verdict.target.number))


def features_instead(question: Question, gpu: GpuDevice) -> list[str]:
    """The features that do the subject's job on a GPU that lacks the subject."""
    table, subject = question.table, question.subject
    if isinstance(subject, Feature):
        others = alternatives_to_feature(table, subject)
    else:
        best = table.targets_of(gpu)[-1]
        lacking = (form for form in forms_in(table, subject) if _is_missing(form, best))
        others = alternatives_to(table, form) if (form := next(lacking, None)) else []
    return [
        other.name
        for other in others
        if replace(question, subject=other).answers(Build(()), [gpu])[0].supported
    ]


def _is_missing(subject: Subject, target: Target) -> bool:
    """Whether the target lacks it even at its newest PTX version."""
    requirement = subject.claim().requirement
    return not requirement.allows(target, requirement.grid.existing.versions(target)[-1])
