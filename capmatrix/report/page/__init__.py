"""report.html: one file that opens offline. docs/report.md describes it."""

from collections.abc import Sequence
from pathlib import Path

from capmatrix.disk.files import replace_file
from capmatrix.model.errors import CapmatrixError
from capmatrix.model.target import Target
from capmatrix.model.toolkit import Toolkit
from capmatrix.report.page.claims import ToolkitView, page_claims, results_views, table_views
from capmatrix.report.page.data import Column, Observations, PageData, PageHistory
from capmatrix.report.page.document import document
from capmatrix.report.page.findings import change_sections, failure_sections, other_sections
from capmatrix.report.page.generations import columns
from capmatrix.report.page.history import history_sections, machine_strips, page_history
from capmatrix.report.page.observations import observations
from capmatrix.report.page.outline import Outline, results_outline, table_outline
from capmatrix.report.page.overview import figures, headline, machine_rows, notices
from capmatrix.report.page.strips import MEANINGS
from capmatrix.report.runs.triage import triage_of
from capmatrix.results.compare.changes import Changes
from capmatrix.results.schema import Results
from capmatrix.table.table import Table

__all__ = ["results_page", "table_page", "write_page"]


def results_page(results: Results, table: Table, changes: Changes | None = None) -> str:
    """The page of a run's results. `table` need not be the table that the run used."""
    outline = results_outline(table, results)
    shown = columns(_targets(results, outline), table.targets)
    views = results_views(table, results.environment.toolkits)
    seen = observations(results, outline.indices, [column.target for column in shown])
    triage = triage_of(results, changes)
    history = triage.history
    earlier = history_sections(triage, results, outline.indices)
    return document(
        _data(table, outline, shown, views, seen, page_history(history, outline.indices)),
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
    chosen = targets or (toolkit.builds.targets if toolkit else table.grid.targets)
    shown = columns((target.name for target in chosen), table.targets)
    outline, views = table_outline(table, pattern), table_views(table, toolkit)
    data = _data(table, outline, shown, views, Observations([], [], {}, [], [], []), PageHistory())
    return document(data, results=None, digest=table.digest)


def write_page(page: str, path: Path) -> None:
    try:
        replace_file(path, page.encode())
    except OSError as error:
        raise CapmatrixError(f"cannot write {path}: {error.strerror}") from None


def _targets(results: Results, outline: Outline) -> set[str]:
    return {execution.target for execution in results.executions}.union(
        (audit.target for audit in results.audits),
        (cell.target for cell in results.all_disagreements() if cell.subject in outline.indices),
        *(matrix.targets for matrix in results.matrices),
        *(group.cells for group in results.evidence),
    )


def _data(
    table: Table,
    outline: Outline,
    shown: list[Column],
    views: Sequence[ToolkitView],
    seen: Observations,
    history: PageHistory,
) -> PageData:
    targets = [table.targets.get(column.target) for column in shown]
    return PageData(
        columns=shown,
        views=[view.page_view(targets) for view in views],
        forms=outline.ids,
        instructions=outline.instruction_rows(),
        features=outline.feature_rows(),
        claims=page_claims(outline, views, targets),
        observations=seen,
        history=history,
    )
