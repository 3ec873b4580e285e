"""A run at a glance: its outcome, its figures, notices for the reader, and its machines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from capmatrix.report.page.entries import Tone
from capmatrix.report.page.outline import Outline
from capmatrix.report.page.wording import clipped
from capmatrix.report.runs.audit import audited_compilers
from capmatrix.report.runs.text import driver_notes, load_lines
from capmatrix.report.runs.triage import Triage
from capmatrix.report.words import counted
from capmatrix.results.compare.changes import Changes
from capmatrix.results.schema import DriverInfo, MachineInfo, Results
from capmatrix.table.table import Table


@dataclass(frozen=True)
class MachineRow:
    name: str
    system: str
    toolkits: str
    drivers: list[str]
    executions: list[str]


def headline(results: Results, changes: Changes | None, triage: Triage) -> tuple[Tone, str]:
    if changes and changes.regressed:
        return "bad", "Regressed"
    if results.disagreements or results.failures or results.errors or results.conflicts:
        return "bad", "Failed"
    if not (results.summary.checked or results.unfinished):
        return "warning", "Nothing was checked"
    if not results.complete:
        return "warning", "Incomplete"
    if triage.unchecked or triage.newly_lost or triage.still_lost:
        return "warning", "Passed, with lost coverage"
    return "good", "Passed"


def figures(results: Results) -> list[tuple[str, str]]:
    summary = results.summary
    counts = [
        (summary.cells, "cell{} with evidence"),
        (summary.evidence.get("assembled", 0), "assembled"),
        (summary.executed, "executed on hardware"),
        *([(summary.audited, f"given to {audited_compilers(results)}")] if summary.audited else []),
        (summary.disagreements, "disagreement{}"),
        (summary.skipped, "test{} skipped"),
    ]
    return [
        (f"{count:,}", label.replace("{}", "" if count == 1 else "s")) for count, label in counts
    ]


def notices(results: Results, table: Table, outline: Outline) -> Iterator[str]:
    if not results.complete:
        yield "The run is incomplete: some planned tests did not end, or nothing was checked."
    if cached := results.summary.cached:
        yield f"{counted(cached, 'batch')} came from the cache, with unchanged tools and input."
    if results.shard:
        yield f"This is shard {results.shard.index} of {results.shard.count}, not a whole run."
    if other_digests := sorted({*results.made_with.table_digest} - {table.digest}):
        yield _other_table_notice(other_digests, table, outline)
    if outline.left_out:
        yield f"{outline.left_out:,} more forms that the table does not list are in results.json."
    if any(driver.gpus and not driver.hardware for driver in results.environment.drivers):
        yield "A stand-in took the driver's place. What it answered is never shown as executed."
    notes = (note for toolkit in results.environment.toolkits for note in toolkit.notes)
    yield from (f"Note: {clipped(note)}" for note in dict.fromkeys(notes))
    yield from (f"Note: {clipped(note)}" for note in driver_notes(results))


def _other_table_notice(other_digests: Sequence[str], table: Table, outline: Outline) -> str:
    others = ", ".join(digest[:12] for digest in other_digests)
    notice = (
        f"Results were made with another table ({others}) than this page "
        f"({table.digest[:12]}). Evidence and failures are the run's; requirements and "
        "features are those of the page's table"
    )
    if unknown := sum(map(len, outline.unknown.values())):
        notice += f", which lacks {counted(unknown, 'form')} of the run"
    return f"{notice}."


def machines_of(results: Results) -> list[MachineInfo]:
    """Results that list no machine come from a single one, which their environment describes."""
    environment = results.environment
    versions = [toolkit.version for toolkit in environment.toolkits]
    only = MachineInfo("", environment.platform, environment.python, versions, environment.drivers)
    return results.machines or [only]


def machine_rows(results: Results) -> list[MachineRow]:
    return [
        MachineRow(
            machine.name,
            f"{machine.platform}, Python {machine.python}",
            ", ".join(
                [
                    *machine.toolkits,
                    *(f"{name} {version}" for name, version in machine.libraries.items()),
                ]
            ),
            list(map(_driver, machine.drivers)),
            _executions(results, machine.name),
        )
        for machine in machines_of(results)
    ]


def _driver(driver: DriverInfo) -> str:
    text = driver.found
    if driver.release:
        text += f", driver {driver.release}"
    if driver.cuda:
        text += f", for CUDA {driver.cuda}"
    return clipped(text)


def _executions(results: Results, machine: str) -> list[str]:
    totals: Counter[tuple[str, bool]] = Counter()
    for execution in results.executions:
        if execution.machine == machine:
            totals[execution.gpu.name, execution.hardware] += len(execution.forms) + len(
                execution.tests
            )
    executed = [
        f"{count:,} on {gpu}" if hardware else f"none; a stand-in for {gpu} answered {count:,}"
        for (gpu, hardware), count in sorted(totals.items())
    ]
    return [*executed, *load_lines([load for load in results.loads if load.machine == machine])]
