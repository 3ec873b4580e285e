"""report.html: one file that opens offline. docs/report.md describes it."""

from collections.abc import Sequence
from pathlib import Path

from capmatrix.disk.files import replace_file
from capmatrix.model.errors import CapmatrixError
from capmatrix.model.target import Target
from capmatrix.model.toolkit import Toolkit
from capmatrix.report.page.data import Observations, PageHistory, RunData
from capmatrix.report.page.document import document
from capmatrix.report.page.findings import change_sections, failure_sections, other_sections
from capmatrix.report.page.history import history_sections, machine_strips, page_history
from capmatrix.report.page.observations import observations
from capmatrix.report.page.overview import figures, headline, machine_rows, notices
from capmatrix.report.page.strips import MEANINGS
from capmatrix.report.page.table_part import part_for_results, part_for_table
from capmatrix.report.runs.triage import triage_of
from capmatrix.results.compare.changes import Changes
from capmatrix.results.schema import Results
from capmatrix.table.table import Table

__all__ = ["results_page", "table_page", "write_page"]


def results_page(results: Results, table: Table, changes: Changes | None = None) -> str:
    """The page of a run's results. `table` need not be the table that the run used."""
    part = part_for_results(table, results)
    outline = part.outline
    seen = observations(results, outline.indices, part.targets)
    triage = triage_of(results, changes)
    history = triage.history
    earlier = history_sections(triage, results, outline.indices)
    return document(
        part.packed,
        RunData(seen, page_history(history, outline.indices)),
        has_cells=bool(outline.ids and part.targets),
        results=results,
        headline=headline(results, changes, triage),
        notices=list(notices(results, table, outline)),
        figures=figures(results),
        failures=failure_sections(triage, results, outline.indices),
        changes=changes,
        changed=change_sections(triage, outline.indices),
        others=other_sections(results, outline.indices),
        nights=len(history.dates),
        earlier=earlier,
        meanings=MEANINGS,
        machines=machine_rows(results),
        machine_strips=machine_strips(history),
        digest=table.digest,
    )


def table_page(
    table: Table,
    pattern: str | None = None,
    targets: Sequence[Target] = (),
    toolkit: Toolkit | None = None,
) -> str:
    """The page of the table's claims, without evidence."""
    part = part_for_table(table, pattern, targets, toolkit)
    return document(
        part.packed,
        RunData(Observations([], [], {}, [], [], []), PageHistory()),
        has_cells=bool(part.outline.ids and part.targets),
        results=None,
        digest=table.digest,
    )


def write_page(page: str, path: Path) -> None:
    try:
        replace_file(path, page.encode())
    except OSError as error:
        raise CapmatrixError(f"cannot write {path}: {error.strerror}") from None
