"""The part of the page that follows from the table. For a run's page it is cached."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from capmatrix.disk.cache import remembered, source_files
from capmatrix.model.target import Target
from capmatrix.model.toolkit import Toolkit
from capmatrix.report.page.claims import ClaimPools, ToolkitView, results_views, table_views
from capmatrix.report.page.data import TableData
from capmatrix.report.page.document import packed
from capmatrix.report.page.generations import columns
from capmatrix.report.page.gpus import building, gpu_names
from capmatrix.report.page.grammar import grammar
from capmatrix.report.page.names import refusals, topics
from capmatrix.report.page.outline import Outline, RowTree, RunScope, results_rows, table_rows
from capmatrix.results.schema import Results
from capmatrix.table.table import DATA, Table

_SHAPING_PACKAGES = ("model", "ptx", "table", "generate", "results", "report")


@dataclass(frozen=True)
class TablePart:
    outline: Outline
    targets: list[str]
    """Of the columns, in order."""
    packed: str
    """Its `TableData`, as it goes into the page."""


def part_for_table(
    table: Table, pattern: str | None, targets: Sequence[Target], toolkit: Toolkit | None
) -> TablePart:
    chosen = targets or (toolkit.builds.targets if toolkit else table.grid.targets)
    names = [target.name for target in chosen]
    return _part(table, table_rows(table, pattern), names, table_views(table, toolkit))


def part_for_results(table: Table, results: Results) -> TablePart:
    scope, toolkits = RunScope.of(results), results.environment.toolkits

    def compute() -> TablePart:
        rows = results_rows(table, scope)
        return _part(table, rows, scope.targets_in(rows.outline), results_views(table, toolkits))

    built = [(info.version, info.newest_ptx, info.targets) for info in toolkits]
    key = _digest(msgspec.json.encode([_contents(table), scope, built]), *_own_files())
    # Runs of different scopes do not replace each other's file, but there are at most 16.
    return remembered(f"pages/{key.hex()[0]}", key, compute)


def _part(
    table: Table, rows: RowTree, names: Iterable[str], views: Sequence[ToolkitView]
) -> TablePart:
    shown, outline = columns(names, table.targets), rows.outline
    targets = [table.targets.get(column.target) for column in shown]
    pools = ClaimPools(table, views, targets)
    # The grammar adds to the pools, so it comes before the claims.
    spellings = grammar(table, rows.instructions, pools)
    data = TableData(
        columns=shown,
        building=[building(table, target) if target else None for target in targets],
        gpus=gpu_names(table),
        views=[view.page_view(targets) for view in views],
        forms=outline.ids,
        instructions=rows.instruction_rows(),
        features=rows.feature_rows(table),
        claims=pools.claims(rows),
        grammar=spellings,
        topics=topics(rows.features),
        refusals=refusals(outline.indices),
    )
    return TablePart(outline, [column.target for column in shown], packed(data))


def _contents(table: Table) -> object:
    """The digest covers the files' text, but not their names or changes made after loading."""
    return [
        table.digest,
        [(entry.name, entry.family) for entry in table.instructions.values()],
        [(it.name, it.summary, it.aliases, it.patterns) for it in table.features.values()],
    ]


def _own_files() -> list[bytes]:
    """The code, and the lists that the table's digest does not cover, such as the drivers."""
    lists = (path for kind in ("toml", "json") for path in DATA.parent.glob(f"*/*.{kind}"))
    outside = sorted(path for path in lists if path.parent != DATA)
    return list(map(Path.read_bytes, [*source_files(*_SHAPING_PACKAGES), *outside]))


def _digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"\0".join(parts)).digest()
