"""Group the statements by their guard, and write the guard that they need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from capmatrix.analysis.scan.accepted import AcceptedFindings
from capmatrix.analysis.scan.guards.hits import Hit
from capmatrix.analysis.scan.guards.report import GuardCause, GuardFinding, Origin
from capmatrix.analysis.scan.guards.too_narrow import group_of
from capmatrix.generate.guards.cuda import cuda_guard
from capmatrix.model.target import Target
from capmatrix.table.lookup.asm_paste import Undecided
from capmatrix.table.lookup.index import Composite, LookupResult
from capmatrix.table.table import Table


@dataclass(frozen=True)
class _Group:
    """What the hits of one finding share."""

    cause: GuardCause
    guard: tuple[object, ...]
    requirement: str | None
    """If a guard is too wide for statements that need different things, each needs its own."""
    known_issue: str | None


def findings_of(
    table: Table, hits: Iterable[Hit], accepted: AcceptedFindings
) -> list[GuardFinding]:
    by_target: dict[tuple[_Group, Target], list[Hit]] = {}
    issues: dict[tuple[object, ...], str | None] = {}
    for hit in hits:
        if (key := (hit.cause, hit.target, hit.statement, hit.guard)) not in issues:
            issues[key] = _accepting(hit, accepted)
        requirement = str(hit.need.claim().requirement) if hit.cause == "too wide" else None
        group = _Group(
            hit.cause, group_of(hit.guard, hit.statement.place), requirement, issues[key]
        )
        by_target.setdefault((group, hit.target), []).append(hit)
    # Targets share a finding if it has the same statements for them.
    merged: dict[tuple[_Group, object], list[Hit]] = {}
    for (group, _), own in by_target.items():
        lines = frozenset((hit.statement.place, hit.statement.form) for hit in own)
        merged.setdefault((group, lines), []).extend(own)
    findings = [_finding(table, group, own) for (group, _), own in merged.items()]
    return sorted(findings, key=_order)


def _accepting(hit: Hit, accepted: AcceptedFindings) -> str | None:
    texts = [hit.statement.text, hit.statement.form]
    if hit.guard:
        texts += (hit.guard.text, *(step.text for step in hit.guard.through))
    files = dict.fromkeys(hit.files())
    names = (accepted.accepting(hit.cause, file, hit.target.name, texts) for file in files)
    return next(filter(None, names), None)


def _finding(table: Table, group: _Group, hits: list[Hit]) -> GuardFinding:
    hits.sort(
        key=lambda hit: (hit.statement.place, hit.statement.form, hit.target.order, hit.source)
    )
    statements = {(it.statement.place, it.statement.form): it.statement for it in reversed(hits)}
    return GuardFinding(
        cause=group.cause,
        targets=_names(hit.target for hit in hits),
        origin=hits[0].origin,
        guard=hits[0].guard,
        right_guard=_right_guard(table, [hit.need for hit in hits]),
        statements=[statements[key] for key in sorted(statements)],
        sources=sorted({hit.source for hit in hits}),
        kept_on=_names(target for hit in hits for target in hit.kept_on),
        lacking=max(hit.lacking for hit in hits),
        known_issue=group.known_issue,
    )


def _right_guard(table: Table, needs: Sequence[LookupResult | Undecided]) -> str | None:
    cases = (dict(it.cases).values() if isinstance(it, Undecided) else [it] for it in needs)
    found = list(dict.fromkeys(case for group in cases for case in group))
    parts = (part for it in found for part in (it.parts if isinstance(it, Composite) else [it]))
    claims = (claim for it in found if isinstance(it, Composite) for claim in it.header_claims)
    whole = Composite("these statements", tuple(dict.fromkeys(parts)), tuple(claims))
    return cuda_guard(table, whole) if whole.claim().requirement & table.grid.existing else None


def _names(targets: Iterable[Target]) -> list[str]:
    return [target.name for target in sorted(set(targets), key=lambda target: target.order)]


def _order(finding: GuardFinding) -> tuple[object, ...]:
    cause, origin = (
        get_args(GuardCause).index(finding.cause),
        get_args(Origin).index(finding.origin),
    )
    first = finding.statements[0]
    return cause, origin, bool(finding.lacking), first.place, first.form, finding.targets
