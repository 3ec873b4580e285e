"""The stages of a run. Each call is one test: a batch of cells on one target."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

from capmatrix.generate.misses import near_misses
from capmatrix.generate.module import empty_module
from capmatrix.generate.statement import Written, write_statement
from capmatrix.host.batch import ACCEPTED, ASSEMBLED, Answers
from capmatrix.model.form import Form
from capmatrix.model.instruction import Instruction
from capmatrix.model.target import Target
from capmatrix.model.verdict import Claim
from capmatrix.model.version import PtxVersion
from capmatrix.reference.registry import variants
from capmatrix.runner.bench import Bench, toolkit_of
from capmatrix.runner.plan import boundary_versions
from capmatrix.runner.record import Record

Claims = list[tuple[Claim, Sequence[Written]]]

SECOND_OPINIONS = 500
"""How many forms of one cell get a full build because the checks wrongly accepted them."""


def check_target(record: Record) -> None:
    """The toolkit takes the target, from its first to its newest PTX version and at no other."""
    bench, target = record.bench, record.target
    toolkit = toolkit_of(bench.ptxas, bench.plan.table)
    versions = bench.plan.table.grid.versions
    built = toolkit.builds.versions(target)
    edges = [versions.index(built[0]), versions.index(built[-1])] if built else []
    near = {versions[i] for edge in edges for i in (edge - 1, edge, edge + 1) if i < len(versions)}
    for ptx in sorted(near) or [toolkit.newest_ptx]:
        answer = bench.assembler(target, ptx).empty
        if answer.kind != ("assembled" if ptx in built else "refused"):
            verb = "yes: {} builds" if ptx in built else "no: {} does not build"
            claim = f"{verb.format(toolkit)} {target} at PTX {ptx}"
            record.add(
                ".target", ptx, claim, answer.kind, answer.words, empty_module(target.name, ptx)
            )


def check_gating(record: Record, family: str) -> None:
    """Each form is accepted where the table says yes, and refused where it says no."""
    bench, target = record.bench, record.target
    built = bench.toolkit.builds.versions(target)
    for reason, forms in bench.family(family).untestable.items():
        record.skip(reason, forms)
    by_version: dict[PtxVersion, Claims] = {}
    for cohort in bench.family(family).cohorts:
        full = bench.plan.options.full
        for ptx in built if full else boundary_versions(cohort.claim.requirement, target, built):
            by_version.setdefault(ptx, []).append((cohort.claim, cohort.statements))
    for ptx, claims in sorted(by_version.items()):
        record.hold(ptx, claims, _check(record, ptx, claims), bench.controls(family))


def check_illegal(record: Record, family: str) -> None:
    """What is one value away from a supported form, and illegal, is refused. So is a number
    just outside an operand's range, while the ends of the range are accepted.

    That is tried on one of the form's targets; on all with `--full`, or where a quirk applies.
    """
    bench, target = record.bench, record.target
    misses = _near_misses(bench, family)
    by_version: dict[PtxVersion, dict[Written, tuple[Claim, Written]]] = {}
    for cohort in bench.family(family).cohorts:
        for ptx in bench.supported(cohort.claim).versions(target)[-1:]:
            hosts, pairs = bench.hosts(cohort.claim), by_version.setdefault(ptx, {})
            for control in cohort.statements:
                every = bench.plan.options.full or _host(control.form, hosts) == target
                for miss, claim in misses.get(control.form, ()):
                    if every or claim.quirks:
                        pairs.setdefault(miss, (claim, control))
    for ptx, pairs in sorted(by_version.items()):
        by_claim: dict[Claim, list[Written]] = {}
        for miss, (claim, _) in pairs.items():
            by_claim.setdefault(claim, []).append(miss)
        claims: Claims = list(by_claim.items())
        controls = {miss: control for miss, (_, control) in pairs.items()}
        answers = _check(record, ptx, claims, list(dict.fromkeys(controls.values())))
        record.hold(ptx, claims, answers, {miss: answers[one] for miss, one in controls.items()})


def build_forms(record: Record, family: str) -> None:
    """Supported forms become kernels in a cubin: with `--full` all, else each on one target,
    and one of each instruction on every target. So do the kernels that a GPU would execute."""
    bench, target = record.bench, record.target
    by_version: dict[PtxVersion, Claims] = {}
    represented: set[Instruction] = set()
    for cohort in bench.family(family).cohorts:
        supported, hosts = bench.supported(cohort.claim), bench.hosts(cohort.claim)
        if target not in hosts:
            continue
        chosen = []
        for statement in cohort.statements:
            form = statement.form
            is_host = _host(form, hosts) == target
            if bench.plan.options.full or is_host or form.instruction not in represented:
                represented.add(form.instruction)
                chosen.append(statement)
            if bench.plan.options.full or is_host:
                chosen += (write_statement(case) for case in variants(form) if case != form)
        if chosen:
            by_version.setdefault(supported.versions(target)[-1], []).append((cohort.claim, chosen))
    for ptx, claims in sorted(by_version.items()):
        record.hold(ptx, claims, bench.assembler(target, ptx).build(_statements(claims)))


def _host(form: Form, hosts: Sequence[Target]) -> Target:
    # By the id alone, so that adding a form moves no other to another target.
    return hosts[zlib.crc32(form.id.encode()) % len(hosts)]


def _check(
    record: Record, ptx: PtxVersion, claims: Claims, controls: Sequence[Written] = ()
) -> Answers:
    bench, target = record.bench, record.target
    assembler = bench.assembler(target, ptx)
    # A crash is traced by halving its batch, which is slow in a large one.
    apart = _statements([(claim, ones) for claim, ones in claims if claim.crashes])
    others = _statements([(claim, ones) for claim, ones in claims if not claim.crashes])
    answers = assembler.check([*others, *controls]) | assembler.check(apart)
    # Some refusals come only in a phase after the checks.
    unsupported = [
        (c, ones) for c, ones in claims if not bench.verdict(ones[0].form, c, target, ptx)
    ]
    surprises = [one for one in _statements(unsupported) if answers[one] == ACCEPTED]
    if surprises and assembler.empty == ASSEMBLED:
        answers.update(assembler.build(surprises[:SECOND_OPINIONS]))
    return answers


def _statements(claims: Claims) -> list[Written]:
    return [statement for _, statements in claims for statement in statements]


# Tests come family by family. Keeping more would keep each earlier toolkit's bench too.
@lru_cache(maxsize=1)
def _near_misses(bench: Bench, family: str) -> dict[Form, list[tuple[Written, Claim]]]:
    """For each form that the toolkit supports, what differs from it in one value or number."""
    cohorts = bench.family(family).cohorts
    forms = [one.form for cohort in cohorts if cohort.home for one in cohort.statements]
    misses: dict[Form, list[tuple[Written, Claim]]] = {}
    claims: dict[Written, Claim] = {}
    for control, miss in near_misses(forms, bench.plan.table.index):
        if miss not in claims:
            claims[miss] = miss.form.claim(bench.toolkit.release)
        misses.setdefault(control, []).append((miss, claims[miss]))
    return misses
