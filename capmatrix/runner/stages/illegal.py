"""ptxas refuses an illegal form that differs from a supported one in a single value.

It also refuses a number just outside an operand's range, and accepts both ends of the range. Each
is tried on one of the form's targets; on all of them with `--full`, or where a quirk applies.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from capmatrix.generate.misses import near_misses
from capmatrix.generate.statement import RenderedStatement
from capmatrix.model.condition_index import AxisValues
from capmatrix.model.instruction import Instruction
from capmatrix.model.verdict import Claim
from capmatrix.model.version import PtxVersion
from capmatrix.results.schema import ILLEGAL_STAGE
from capmatrix.runner.assembly.check import AssemblyCheck
from capmatrix.runner.assembly.statements import ClaimedStatements, ask_ptxas
from capmatrix.runner.stages.base import Stage, in_cached_batches
from capmatrix.runner.worker.ptxas_session import PtxasSession

Misses = dict[RenderedStatement, list[tuple[RenderedStatement, Claim]]]
"""Near misses, by the supported form that is their control."""


def check_illegal(checks: Sequence[AssemblyCheck]) -> None:
    (check,) = checks
    session, target = check.session, check.target
    misses, with_quirks = _near_misses(session, check.family)
    by_version: dict[PtxVersion, dict[RenderedStatement, tuple[Claim, RenderedStatement]]] = {}
    for group in session.family(check.family).claim_groups:
        for ptx in session.supported(group.claim).versions(target)[-1:]:
            pairs = by_version.setdefault(ptx, {})
            share = group.statements if session.plan.options.full else group.shares[target]
            in_share = set(share)
            for control in group.statements if with_quirks else share:
                wanted = misses if control in in_share else with_quirks
                for miss, claim in wanted.get(control, ()):
                    pairs.setdefault(miss, (claim, control))
    for ptx, pairs in sorted(by_version.items()):
        by_claim: dict[Claim, list[RenderedStatement]] = {}
        for miss, (claim, _) in pairs.items():
            by_claim.setdefault(claim, []).append(miss)
        claims: ClaimedStatements = list(by_claim.items())
        controls = {miss: control for miss, (_, control) in pairs.items()}
        answers = ask_ptxas(session, target, ptx, claims, list(dict.fromkeys(controls.values())))
        control_answers = {miss: answers[control] for miss, control in controls.items()}
        check.compare(ptx, claims, answers, control_answers)


# Tests run family by family. A larger cache would keep each earlier toolkit's session alive.
@lru_cache(maxsize=1)
def _near_misses(session: PtxasSession, family: str) -> tuple[Misses, Misses]:
    """Return the near misses of each form that the toolkit supports, and the subset with a
    quirk."""
    groups = [group for group in session.family(family).claim_groups if group.control_cell]
    by_instruction: dict[Instruction, dict[AxisValues, RenderedStatement]] = {}
    for statement in (statement for group in groups for statement in group.statements):
        by_instruction.setdefault(statement.form.instruction, {})[statement.form.values] = statement
    misses: Misses = defaultdict(list)
    with_quirks: Misses = defaultdict(list)
    release, table = session.toolkit.release, session.plan.table
    illegal = Claim(table.grid.nowhere, illegal="a rule excludes it")
    for instruction, controls in by_instruction.items():
        # Most illegal forms can share one claim. Only a disagreement needs the words of their own.
        is_plain = not instruction.may_crash and not any(
            release in amendment.quirk.toolkits for amendment in instruction.amendments
        )
        for form, miss in near_misses([it.form for it in controls.values()], table.index):
            claim = illegal if is_plain and not miss.form.immediates else miss.form.claim(release)
            misses[controls[form.values]].append((miss, claim))
            if claim.quirks:
                with_quirks[controls[form.values]].append((miss, claim))
    return misses, with_quirks


STAGE = Stage(
    ILLEGAL_STAGE, "test_table.py::test_illegal", in_cached_batches(check_illegal), per_family=True
)
