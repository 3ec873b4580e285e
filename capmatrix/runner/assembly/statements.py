"""Ask ptxas whether it accepts statements, some of which the table says it must refuse."""

from collections.abc import Sequence
from itertools import chain

from capmatrix.generate.statement import RenderedStatement
from capmatrix.host.tools.batch import ACCEPTED, ASSEMBLED, PtxasAnswers
from capmatrix.model.target import Target
from capmatrix.model.verdict import Claim
from capmatrix.model.version import PtxVersion
from capmatrix.runner.worker.ptxas_session import PtxasSession

ClaimedStatements = list[tuple[Claim, Sequence[RenderedStatement]]]

SECOND_OPINIONS = 500
"""How many forms of one cell get a full build because ptxas's checks wrongly accepted them."""


def ask_ptxas(
    session: PtxasSession,
    target: Target,
    ptx: PtxVersion,
    claims: ClaimedStatements,
    controls: Sequence[RenderedStatement] = (),
) -> PtxasAnswers:
    assembler = session.assembler(target, ptx)
    # A crash is traced by halving its batch, which is slow in a large one. So statements that are
    # known to crash ptxas get a batch of their own.
    crashing = statements_of([(claim, group) for claim, group in claims if claim.crashes])
    others = statements_of([(claim, group) for claim, group in claims if not claim.crashes])
    answers = assembler.check([*others, *controls])
    answers |= assembler.check(crashing)
    # ptxas makes some refusals only in a later phase, which needs a full build.
    unsupported = statements_of(
        [(claim, group) for claim, group in claims if not session.supports(claim, target, ptx)]
    )
    surprises = [statement for statement in unsupported if answers[statement] == ACCEPTED]
    if surprises and assembler.empty == ASSEMBLED:
        answers.update(assembler.build(surprises[:SECOND_OPINIONS]))
    return answers


def statements_of(claims: ClaimedStatements) -> list[RenderedStatement]:
    return list(chain.from_iterable([statements for _, statements in claims]))
