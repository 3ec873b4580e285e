"""Compare ptxas's answers with the table's verdicts, and collect the findings."""

import hashlib
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import PurePosixPath
from typing import TypeVar

from capmatrix.generate.module import Module, kernel_module
from capmatrix.generate.statement import RenderedStatement
from capmatrix.host.tools.batch import ACCEPTED, PtxasAnswer
from capmatrix.model.expectation import Lowering, Quality
from capmatrix.model.form import Form
from capmatrix.model.target import Target
from capmatrix.model.verdict import Claim
from capmatrix.model.version import PtxVersion
from capmatrix.results.findings import Findings
from capmatrix.results.schema import (
    REPRODUCERS,
    Disagreement,
    Evidence,
    Lowered,
    Remark,
    Reproducer,
    Skip,
    SkippedCheck,
)
from capmatrix.runner.worker.ptxas_session import PtxasSession

REPRODUCERS_PER_BATCH = 20

T = TypeVar("T")

_FORM_ID = attrgetter("form_id")


class AssemblyCheck:
    """The findings on one target: of a test, or of one family's batch in it."""

    def __init__(self, session: PtxasSession, target: Target, stage: str, family: str = "") -> None:
        self.stage = stage
        self.session = session
        self.target = target
        self.family = family
        self._seen: dict[tuple[RenderedStatement, ...], dict[str, Evidence]] = defaultdict(dict)
        """For some statements, the evidence that they all have at each PTX version."""
        self._disagreements: list[Disagreement] = []
        self._skips: list[Skip] = []
        self._lowered: dict[tuple[Quality, str], list[str]] = {}
        self._remarks: dict[str, list[str]] = {}
        self._reproduced: Counter[object] = Counter()
        self._batches: list[Findings] = []
        self._control_broke_down = False

    @property
    def is_repeatable(self) -> bool:
        """Whether a later run may reuse these findings. A failure is always checked again."""
        return not self._disagreements and not self._control_broke_down

    def include(self, batch: Findings) -> None:
        self._batches.append(batch)

    def compare(
        self,
        ptx: PtxVersion,
        claims: Sequence[tuple[Claim, Sequence[RenderedStatement]]],
        answers: Mapping[RenderedStatement, PtxasAnswer],
        controls: Mapping[RenderedStatement, PtxasAnswer] | None = None,
    ) -> None:
        """Compare one cell's answers with its verdicts. A refusal needs an accepted control."""
        version = str(ptx)
        for claim, statements in claims:
            supported = self.session.supports(claim, self.target, ptx)
            own_controls = {} if supported else controls or {}
            # Nearly always, all of a claim's statements agree with it in the same way.
            evidence = _unanimous(_distinct(map(answers.__getitem__, statements)), claim, supported)
            control_answers = _distinct(map(own_controls.get, statements)) if own_controls else ()
            if evidence and {ACCEPTED, None}.issuperset(control_answers):
                self._seen[tuple(statements)][version] = evidence
                continue
            for statement in statements:
                answer, control = answers[statement], own_controls.get(statement)
                if answer.kind == "refused" and control and control.kind != "accepted":
                    self._without_control(statement, claim, ptx, answer, control)
                else:
                    self._compare_one(statement, claim, ptx, answer, supported)

    def _compare_one(
        self,
        statement: RenderedStatement,
        claim: Claim,
        ptx: PtxVersion,
        answer: PtxasAnswer,
        supported: bool,
    ) -> None:
        evidence = _evidence(answer, claim, supported)
        for text in answer.words if evidence == "assembled" else ():
            self._remarks.setdefault(text, []).append(statement.form.id)
        if evidence:
            self._seen[(statement,)][str(ptx)] = evidence
        if not evidence or (evidence == "refused") == supported:
            self.disagree(statement, claim, ptx, answer, _describe_answer(answer, evidence))

    def _without_control(
        self,
        statement: RenderedStatement,
        claim: Claim,
        ptx: PtxVersion,
        answer: PtxasAnswer,
        control: PtxasAnswer,
    ) -> None:
        words = "; ".join(control.words)
        if control.kind == "refused":
            self.disagree(statement, claim, ptx, answer, f"refused, as is its control ({words})")
        else:
            # The crash or timeout is the control's own disagreement, and not this form's fault.
            self._control_broke_down = True
            self.skip(f"their control {control.kind} ({words})", [statement.form.id])

    def disagree(
        self,
        statement: RenderedStatement,
        claim: Claim,
        ptx: PtxVersion,
        answer: PtxasAnswer,
        description: str,
    ) -> None:
        form = statement.form
        if claim.illegal:
            # Illegal forms may share a claim, which does not say what is wrong with each.
            claim = form.claim(self.session.toolkit.release)
        verdict = self.session.verdict(form, claim, self.target, ptx)
        kind = form.instruction, claim, description
        self._reproduced[kind] += 1
        # One wrong line in the table can cause thousands of disagreements, so only the first of
        # each kind gets a reproducer.
        wanted = self._reproduced[kind] == 1 and len(self._reproduced) <= REPRODUCERS_PER_BATCH
        module = kernel_module([statement], self.target.name, ptx) if wanted else None
        self.add(
            self.disagreement(form.id, ptx, str(verdict), bool(verdict), answer, description),
            module,
        )

    def disagreement(
        self,
        what: str,
        ptx: PtxVersion,
        claim: str,
        supported: bool,
        answer: PtxasAnswer,
        description: str | None = None,
    ) -> Disagreement:
        """`description` replaces the answer's kind, where that does not say enough."""
        return Disagreement(
            toolkit=self.session.ptxas.version,
            form=what,
            target=self.target.name,
            ptx=str(ptx),
            claim=claim,
            answer=description or answer.kind,
            words=list(answer.words),
            stage=self.stage,
            family=self.family,
            expectation="supported" if supported else "unsupported",
            breakdown=answer.kind
            if answer.kind == "crashed" or answer.kind == "timed out"
            else None,
        )

    def add(self, disagreement: Disagreement, module: Module | None) -> None:
        """With a `module`, the disagreement gets a reproducer."""
        if module:
            disagreement.reproducer = self._reproducer(disagreement, module)
        self._disagreements.append(disagreement)

    def lowered(self, form: Form, lowering: Lowering) -> None:
        self._lowered.setdefault((lowering.quality, lowering.becomes), []).append(form.id)

    def skip(
        self, reason: str, forms: Sequence[str] = (), stage: SkippedCheck = "assembly"
    ) -> None:
        targets = [] if forms else [self.target.name]
        self._skips.append(Skip(self.session.ptxas.version, reason, list(forms), targets, stage))

    def findings(self) -> Findings:
        by_evidence: dict[tuple[tuple[str, Evidence], ...], list[str]] = {}
        for statements, evidence in self._seen.items():
            by_evidence.setdefault(tuple(evidence.items()), []).extend(map(_FORM_ID, statements))
        seen = [
            (list(dict.fromkeys(forms)), dict(evidence)) for evidence, forms in by_evidence.items()
        ]
        cell = self.session.ptxas.version, self.target.name
        findings = Findings(
            toolkit=self.session.info,
            target=self.target.name,
            seen=seen,
            disagreements=[*self._disagreements],
            skips=[*self._skips],
            lowerings=[Lowered(*cell, *kind, forms) for kind, forms in self._lowered.items()],
            remarks=[Remark(*cell, text, forms) for text, forms in self._remarks.items()],
        )
        for batch in self._batches:
            for name in ("seen", "disagreements", "skips", "lowerings", "remarks", "cached"):
                getattr(findings, name).extend(getattr(batch, name))
        return findings

    def _reproducer(self, found: Disagreement, module: Module) -> Reproducer:
        ptxas, what, ptx = self.session.ptxas, found.form, found.ptx
        digest = hashlib.sha256(f"{ptxas.version} {what}".encode()).hexdigest()[:8]
        stem = re.sub(r"\W+", "-", what).strip("-")[:24].rstrip("-")
        file = PurePosixPath(REPRODUCERS, f"{stem}-{digest}-{self.target}-ptx{ptx}.ptx")
        cubin = str(file.with_suffix(".cubin"))
        program, *arguments = ptxas.command(self.target.name, str(file), cubin)
        command = shlex.join([program, *module.flags, *arguments])
        if found.expectation == "SASS" and (nvdisasm := self.session.nvdisasm):
            command += f" && {shlex.join([str(nvdisasm.path), '--print-code', cubin])}"
        return Reproducer(str(file), module.text, command)


def _distinct(items: Iterable[T]) -> set[T]:
    """Neighbours are mostly the same object, which is quicker to see than to hash."""
    return {item for item, _ in groupby(items)}


def _unanimous(answers: Collection[PtxasAnswer], claim: Claim, supported: bool) -> Evidence | None:
    """The evidence that all these answers give, if it is as the table says and has no remarks."""
    evidence, *others = {_evidence(answer, claim, supported) for answer in answers}
    if others or (evidence == "refused") == supported:
        return None
    has_remarks = evidence == "assembled" and any(answer.words for answer in answers)
    return None if has_remarks else evidence


def _evidence(answer: PtxasAnswer, claim: Claim, supported: bool) -> Evidence | None:
    """The evidence that an answer gives for its cell, or None if it proves nothing."""
    if answer.kind == "accepted" or answer.kind == "assembled":
        return answer.kind
    if answer.kind == "crashed" and claim.crashes and not supported:
        return "refused"
    if answer.kind != "refused" or answer.elsewhere:
        return None
    if supported or claim.illegal:
        return "refused"
    # A misspelt form is refused everywhere, which says nothing about the target or the version.
    return "refused" if any(map(claim.is_gating, answer.words)) else None


def _describe_answer(answer: PtxasAnswer, evidence: Evidence | None) -> str:
    if answer.kind != "refused" or evidence:
        return answer.kind
    return "refused another line" if answer.elsewhere else "refused, not for the target or version"
