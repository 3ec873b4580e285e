"""ptxas builds supported forms into kernels, including those that a GPU would execute.

Each form is built on one of its targets, and one form of each instruction on every target. With
`--full`, all forms are built on all their targets.
"""

from collections.abc import Sequence

from capmatrix.generate.statement import write_statement
from capmatrix.model.version import PtxVersion
from capmatrix.reference.registry import variants
from capmatrix.results.schema import BUILD_STAGE
from capmatrix.runner.assembly.check import AssemblyCheck
from capmatrix.runner.assembly.statements import ClaimedStatements, statements_of
from capmatrix.runner.stages.base import Stage, in_cached_batches


def build_forms(checks: Sequence[AssemblyCheck]) -> None:
    (check,) = checks
    session, target, full = check.session, check.target, check.session.plan.options.full
    groups = [
        group
        for group in session.family(check.family).claim_groups
        if target in group.supporting_targets
    ]
    shares = [group.statements if full else group.shares[target] for group in groups]
    represented = {statement.form.instruction for share in shares for statement in share}
    by_version: dict[PtxVersion, ClaimedStatements] = {}
    for group, share in zip(groups, shares, strict=True):
        forms = [statement.form for statement in share]
        executed = (it for form in forms for it in variants(form) if it is not form and it != form)
        chosen = [*share, *map(write_statement, executed)]
        for instruction, statement in group.first_of_each_instruction.items():
            if instruction not in represented:
                represented.add(instruction)
                chosen.append(statement)
        if chosen:
            ptx = session.supported(group.claim).versions(target)[-1]
            by_version.setdefault(ptx, []).append((group.claim, chosen))
    for ptx, claims in sorted(by_version.items()):
        check.compare(ptx, claims, session.assembler(target, ptx).build(statements_of(claims)))


STAGE = Stage(
    BUILD_STAGE, "test_table.py::test_build", in_cached_batches(build_forms), per_family=True
)
