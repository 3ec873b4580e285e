"""Results in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from capmatrix.report.runs.audit import audit_text, audited_compilers
from capmatrix.report.runs.disagreements import kinds_text
from capmatrix.report.runs.sentences import cell_name, happened, witness
from capmatrix.report.runs.skips import listed_skips, skip_line
from capmatrix.report.runs.toolkits import toolkit_table
from capmatrix.report.words import counted
from capmatrix.results.driver_facts import CheckedLoad, SavedRecording
from capmatrix.results.schema import Disagreement, Execution, KnownIssue, Results

_FAILURES_SHOWN = 10


def disagreements_text(
    found: Sequence[Disagreement], limit: int | None, folder: Path | None
) -> str:
    """`folder` holds the reproducers. Without one, the first reproducer's source is printed."""
    return "\n\n".join(filter(None, [audit_text(found, folder), kinds_text(found, limit, folder)]))


def summary_text(results: Results, limit: int | None = _FAILURES_SHOWN) -> str:
    """`limit` is for each list of failures. With 0 there are none, for a caller that lists them."""
    lines = [*note_lines(results), *dict.fromkeys(map(skip_line, listed_skips(results)))]
    lines += gpu_lines(results)
    lines += map(known_issue_line, results.known_issues)
    lists = {
        "flaky execution": list(map(flaky_line, results.flaky)),
        "failure": [f"failed: {failure}" for failure in results.failures],
        "error": [f"error: {error}" for error in results.errors],
    }
    for noun, entries in lists.items():
        lines += entries[:limit]
        if limit and len(entries) > limit:
            lines.append(f"... results.json has {counted(len(entries) - limit, f'more {noun}')}")
    lines += toolkit_table(results)
    return "\n".join([*lines, tests_line(results), totals_line(results)])


def note_lines(results: Results) -> Iterator[str]:
    for toolkit in results.environment.toolkits:
        yield from (f"note: {note}" for note in toolkit.notes)
    yield from (f"note: {note}" for note in driver_notes(results))


def gpu_lines(results: Results) -> Iterator[str]:
    yield from _execution_lines(results.executions)
    yield from load_lines(results.loads)
    if results.recording:
        yield _recording_line(results.recording)


def tests_line(results: Results) -> str:
    summary = results.summary
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in summary.outcomes.items())
    line = f"tests: {outcomes or 'none'}, in {results.seconds:.0f} s"
    if results.shard:
        line += f"; shard {results.shard.index}/{results.shard.count}"
    if summary.cached:
        line += f"; {counted(summary.cached, 'batch')} came from the cache"
    return line


def totals_line(results: Results) -> str:
    summary = results.summary
    evidence = ", ".join(f"{count:,} {kind}" for kind, count in summary.evidence.items() if count)
    checked = [
        (summary.cells, f"{counted(summary.cells, 'cell')} ({evidence})"),
        (summary.disassembled, f"{summary.disassembled:,} with the expected SASS"),
        (summary.kernels, f"{counted(summary.kernels, 'whole kernel')} assembled"),
        (summary.file_cases, f"{counted(summary.file_cases, 'case')} of test files passed"),
        (summary.executed, counted(summary.executed, "execution")),
        (summary.stand_in, f"{counted(summary.stand_in, 'launch test')} behind a stand-in"),
        (summary.loads, _loads_total(results.loads)),
        (
            summary.audited,
            f"{counted(summary.audited, 'cell')} given to {audited_compilers(results)}",
        ),
        (summary.replayed, f"{counted(summary.replayed, 'case')} replayed"),
    ]
    if not (summary.checked or summary.disagreements or results.failures):
        return "nothing could be checked"
    parts = [text for count, text in checked if count]
    if results.failures:
        parts.append(counted(len(results.failures), "failure"))
    if summary.flaky:
        parts.append(f"{summary.flaky:,} flaky")
    if summary.conflicts:
        parts.append(f"{counted(summary.conflicts, 'cell')} in conflict")
    return "; ".join([*parts, counted(summary.disagreements, "disagreement")])


def _execution_lines(executions: Sequence[Execution]) -> Iterator[str]:
    totals: Counter[str] = Counter()
    for execution in executions:
        verb = "executed on" if execution.hardware else "not hardware, but a stand-in for"
        where = f"{verb} {execution.gpu.name}: {execution.target}"
        if execution.built_for != execution.target:
            where += f" built for {execution.built_for}"
        totals[where] += len(execution.forms) + len(execution.tests)
    return (f"{where}, {count:,} passed" for where, count in sorted(totals.items()))


def driver_notes(results: Results) -> Iterator[str]:
    for refusal in results.refused_cubins:
        if not refusal.is_error:
            yield f"{refusal}; its kernels were built with the next toolkit, or else are skipped"
    for wanted in results.required_launches:
        yield f"whether --require {wanted.name} saw a launch is judged when the shards are merged"


def load_lines(loads: Sequence[CheckedLoad]) -> Iterator[str]:
    for gpu, hardware in sorted({(load.gpu, load.hardware) for load in loads}):
        errors = [load.error for load in loads if (load.gpu, load.hardware) == (gpu, hardware)]
        who = f"the driver of {gpu}" if hardware else f"not hardware, but a stand-in for {gpu}"
        loaded, refused = errors.count(0), len(errors) - errors.count(0)
        yield f"{who}: {loaded:,} cubins and PTX loaded and {refused:,} refused, as `env` says"


def _loads_total(loads: Sequence[CheckedLoad]) -> str:
    on_hardware = sum(load.hardware for load in loads)
    counts = {"": on_hardware, " behind a stand-in": len(loads) - on_hardware}
    return "; ".join(
        counted(count, "load test") + where for where, count in counts.items() if count
    )


def _recording_line(saved: SavedRecording) -> str:
    line = f"recorded the outputs of {counted(saved.cases, 'case')} in {saved.path}"
    if not saved.complete:
        line += ", from the tests that had ended"
    if saved.left_out:
        line += f"; it has no room for those of {saved.left_out:,} more"
    return line


def known_issue_line(issue: KnownIssue) -> str:
    link = f" ({issue.link})" if issue.link else ""
    return f"known issue {issue.name}, in {counted(len(issue.tests), 'test')}: {issue.reason}{link}"


def flaky_line(cell: Disagreement) -> str:
    first_try = f"{witness(cell)} {happened(cell)}"
    return f"flaky: {cell_name(cell)}: {first_try}, then passed in a fresh process"
