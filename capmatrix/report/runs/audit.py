"""An audit's findings in plain words, grouped by cause."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from capmatrix.compilers.registry import compilers
from capmatrix.model.errors import either
from capmatrix.model.version import PtxVersion
from capmatrix.report.runs.sentences import witnesses
from capmatrix.report.words import and_more
from capmatrix.results.order import by_number
from capmatrix.results.schema import AUDIT_DECLARED_STAGE, Cause, Disagreement, Results

_CAUSES: dict[Cause, str] = {
    "bug": "{} emits what ptxas refuses",
    "abort": "{} aborts where a diagnostic was due",
    "wrong instruction": "{} emits another instruction",
    "gap": "{} refuses what works",
    "unknown": "unknown to this {}",
    "quirk": "a quirk of this ptxas, and no fault of {}",
}

_MAX_LINE_LENGTH = 150
_MAX_CLAUSES = 4


class AuditTopic(NamedTuple):
    compiler: str
    cause: Cause

    def __str__(self) -> str:
        return _CAUSES[self.cause].format(self.compiler)


def topic_order(topic: AuditTopic) -> tuple[str, int]:
    return topic.compiler, list(_CAUSES).index(topic.cause)


def grouped(found: Sequence[Disagreement]) -> dict[AuditTopic, list[list[Disagreement]]]:
    """Group the findings by topic, and within a topic by instruction or op, and by requirement."""
    topics: dict[AuditTopic, dict[tuple[str, str, str], list[Disagreement]]] = {}
    for cell in found:
        if cell.audit:
            groups = topics.setdefault(AuditTopic(cell.audit.compiler, cell.audit.cause), {})
            groups.setdefault((cell.audit.subject, cell.claim, cell.stage), []).append(cell)
    order = sorted(topics, key=topic_order)
    return {topic: [topics[topic][key] for key in sorted(topics[topic])] for topic in order}


def audit_text(
    found: Sequence[Disagreement], folder: Path | None, with_machines: bool = False
) -> str:
    """Describe the findings. Commands to reproduce them are shown only if there is a `folder`."""
    blocks = []
    for topic, groups in grouped(found).items():
        blocks.append(f"{topic.cause}: {topic} ({len(groups)})")
        blocks += ("\n".join(_group_lines(group, folder, with_machines)) for group in groups)
    return "\n\n".join(blocks)


def audited_compilers(results: Results) -> str:
    """The names of the compilers that were audited, joined into a phrase."""
    return either(sorted({audit.compiler for audit in results.audits}) or ["a compiler"], "and")


def entry_notice(group: Sequence[Disagreement]) -> str | None:
    """A warning that the table, and not the compiler, may be at fault for some of a group."""
    doubtful = [cell for cell in group if cell.audit and cell.audit.unconfirmed_entry]
    if not doubtful:
        return None
    entries = sorted({cell.audit.unconfirmed_entry for cell in doubtful if cell.audit})
    forms = sorted({cell.form for cell in doubtful})
    which = "this" if len(doubtful) == len(group) else f"{forms[0]}{and_more(len(forms) - 1)}"
    return (
        f"no target gave the right instruction for {which}, so the table's entry may be at fault: "
        f"{entries[0]}{and_more(len(entries) - 1)}"
    )


def _group_lines(
    group: Sequence[Disagreement], folder: Path | None, with_machines: bool
) -> Iterator[str]:
    first = next((cell for cell in group if cell.reproducer), group[0])
    assert first.audit
    intrinsics = {cell.audit.intrinsic for cell in group if cell.audit}
    yield f"  {first.audit.subject} on {_targets_and_versions(group)}"
    if first.audit.is_op or first.stage == AUDIT_DECLARED_STAGE:
        label = "form:" if first.audit.is_op else "call: "
        yield f"    {label} {first.form}{and_more(len({cell.form for cell in group}) - 1)}"
    elif first.audit.intrinsic:
        compiler = compilers().get(first.audit.compiler)
        prefix = compiler.language.call_prefix if compiler else ""
        yield f"    {prefix}{first.audit.intrinsic}{and_more(len(intrinsics) - 1)}"
    yield f"    table: {first.claim}"
    for text in first.words:
        fits = len(text) <= _MAX_LINE_LENGTH
        yield f"    {text}" if fits else f"    {text[: _MAX_LINE_LENGTH - 4]} ..."
    if with_machines:
        yield f"    seen with: {witnesses(group)}"
    if notice := entry_notice(group):
        yield f"    note: {notice}"
    if folder and (reproducer := first.reproducer):
        file = shlex.quote(str(folder / reproducer.file))
        yield f"    reproduce: {reproducer.command.replace(shlex.quote(reproducer.file), file)}"


def _targets_and_versions(group: Sequence[Disagreement]) -> str:
    """Give a clause to each set of PTX versions, or only the ranges if that takes too many."""
    versions: dict[str, set[PtxVersion]] = {}
    for cell in group:
        versions.setdefault(cell.target, set()).add(PtxVersion.parse(cell.ptx))
    clauses: dict[str, list[str]] = {}
    names = by_number(versions)
    for target in names:
        clauses.setdefault(either(map(str, sorted(versions[target])), "and"), []).append(target)
    if len(clauses) > _MAX_CLAUSES:
        oldest, newest = min(map(min, versions.values())), max(map(max, versions.values()))
        return f"{len(names)} targets, {names[0]} to {names[-1]}, at PTX {oldest} to {newest}"
    return "; ".join(f"{', '.join(targets)} at PTX {ptx}" for ptx, targets in clauses.items())
