"""The stage that compares the SASS that nvdisasm shows with what the table expects."""

import zlib
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from capmatrix.check import Checks, Settings, parse_checks
from capmatrix.generate.module import kernel_module
from capmatrix.generate.statement import RenderedStatement
from capmatrix.host.tools.batch import Assembler, PtxasAnswer
from capmatrix.host.tools.discovery import HOW_TO_GET_NVDISASM
from capmatrix.host.tools.nvdisasm import Nvdisasm, UnreadableCubin, by_kernel
from capmatrix.model.expectation import Lowering
from capmatrix.model.target import Target
from capmatrix.model.verdict import Claim
from capmatrix.model.version import PtxVersion
from capmatrix.runner.assembly.check import AssemblyCheck
from capmatrix.runner.stages.base import Stage, in_cached_batches
from capmatrix.runner.worker.ptxas_session import PtxasSession

KERNELS_PER_CUBIN = 500
"""More than in other stages, because nvdisasm takes most of a second to start."""

Chosen = dict[RenderedStatement, tuple[AssemblyCheck, Claim, Lowering]]


def check_sass(checks: Sequence[AssemblyCheck]) -> None:
    """Check that each chosen form compiles to the SASS that the table expects.

    With `--full`, every form is checked on every target. Otherwise one form is checked for each
    different expectation of an instruction, on one target of each architecture.
    """
    session, target = checks[0].session, checks[0].target
    by_version: dict[PtxVersion, Chosen] = {}
    for check in checks:
        for statement, claim, lowering in _choose(session, target, check.family):
            ptx = session.supported(claim).versions(target)[-1]
            by_version.setdefault(ptx, {})[statement] = check, claim, lowering
    try:
        for ptx, chosen in sorted(by_version.items()):
            if session.nvdisasm is None:
                raise UnreadableCubin(HOW_TO_GET_NVDISASM)
            _check(session.assembler(target, ptx), session.nvdisasm, chosen)
    except UnreadableCubin as error:
        for check in {check for own in by_version.values() for check, _, _ in own.values()}:
            check.skip(str(error), stage="disassembly")


def _choose(
    session: PtxasSession, target: Target, family: str
) -> list[tuple[RenderedStatement, Claim, Lowering]]:
    full, release = session.plan.options.full, session.toolkit.release
    alike: dict[object, list[tuple[RenderedStatement, Claim, Lowering]]] = {}
    for claim_group in session.family(family).claim_groups:
        siblings = [t for t in claim_group.supporting_targets if t.number == target.number]
        if claim_group.claim.undefined or target not in siblings:
            continue
        # The last target of an architecture stands for the others, unless an advisory differs.
        proxy = None if full or target == siblings[-1] else siblings[-1]
        for statement in claim_group.with_expectations:
            expectations = statement.form.instruction.expectations
            if proxy and not any(expectation.targets for expectation in expectations):
                continue
            lowering = statement.form.lowering(target, release)
            if lowering and not (proxy and lowering == statement.form.lowering(proxy, release)):
                key = statement if full else (statement.form.instruction, lowering)
                alike.setdefault(key, []).append((statement, claim_group.claim, lowering))
    # Each architecture picks a different form, so that together they cover more.
    return [group[zlib.crc32(target.name.encode()) % len(group)] for group in alike.values()]


def _check(assembler: Assembler, nvdisasm: Nvdisasm, chosen: Chosen) -> None:
    answers, ptx = assembler.build(list(chosen), KERNELS_PER_CUBIN), assembler.ptx
    for statement, (check, claim, _) in chosen.items():
        check.compare(ptx, [(claim, [statement])], answers)
    cubins = {answer.kernel.cubin for answer in answers.values() if answer.kernel}
    code = {cubin: by_kernel(nvdisasm.disassemble(cubin)) for cubin in cubins}
    for statement, (check, _, lowering) in chosen.items():
        if (kernel := answers[statement].kernel) is None:
            continue
        sass = code[kernel.cubin].get(kernel.name, "")
        if words := _differences(lowering, sass, answers[statement]):
            module = kernel_module([statement], check.target.name, ptx)
            found = check.disagreement(
                statement.form.id, ptx, str(lowering), True, answers[statement], "other SASS"
            )
            check.add(replace(found, expectation="SASS", words=list(words)), module)
        else:
            check.lowered(statement.form, lowering)


def _differences(lowering: Lowering, sass: str, answer: PtxasAnswer) -> Sequence[str]:
    if not sass:
        return ["nvdisasm printed nothing for its kernel"]
    if mismatch := _parsed(lowering.checks).match(sass, "SASS"):
        return str(mismatch).split("\n")
    advisories = [text for text in answer.words if text.startswith("Advisory")]
    if lowering.advisory is None:
        return [f"an advisory that the table lacks: {text}" for text in advisories]
    found = any(lowering.advisory in text for text in advisories)
    return [] if found else [f'no advisory with "{lowering.advisory}"', *advisories]


@cache
def _parsed(checks: tuple[str, ...]) -> Checks:
    return parse_checks("\n".join(checks), "expectation", Settings(strict_directives=True))


# One test covers all families, since starting nvdisasm costs more than one family's work.
STAGE = Stage("sass", "test_table.py::test_sass", in_cached_batches(check_sass, disassembles=True))
