"""What each of a run's toolkits checked, skipped and got wrong."""

from collections import Counter
from collections.abc import Container
from itertools import chain
from typing import NamedTuple

from packaging.version import Version

from capmatrix.results.schema import Matrix, Results


class ToolkitCounts(NamedTuple):
    disagreements: int
    forms_skipped: int
    targets_skipped: int


def newest_matrix(results: Results, among: Container[str | None] | None = None) -> Matrix | None:
    """The matrix of the newest toolkit that builds any of the run's targets."""
    matrices = [matrix for matrix in results.matrices if matrix.targets]
    if among is not None:
        matrices = [matrix for matrix in matrices if matrix.toolkit in among]
    return max(matrices, key=lambda matrix: Version(matrix.toolkit or "0"), default=None)


def toolkit_counts(results: Results) -> dict[str, ToolkitCounts]:
    """By version, the oldest first. It is empty for one toolkit, whose counts are the run's."""
    if len(results.matrices) < 2:
        return {}
    disagreements = Counter(cell.toolkit for cell in results.disagreements)
    counts = {}
    for version in sorted((matrix.toolkit or "0" for matrix in results.matrices), key=Version):
        skips = [
            skip for skip in results.skips if (skip.toolkit, skip.stage) == (version, "assembly")
        ]
        forms = set[str]().union(*(skip.forms for skip in skips))
        targets = set[str]().union(*(skip.targets for skip in skips))
        counts[version] = ToolkitCounts(disagreements[version], len(forms), len(targets))
    return counts


def toolkit_table(results: Results) -> list[str]:
    if not (counts := toolkit_counts(results)):
        return []
    cells: Counter[str] = Counter()
    for group in results.evidence:
        versions = chain.from_iterable(map(dict.values, group.cells.values()))
        cells[group.toolkit] += sum(map(len, versions)) * len(group.forms)
    row = "{:<9}{:>11}{:>15}{:>15}{:>17}".format
    return [
        row("ptxas", "cells", "disagreements", "forms skipped", "targets skipped"),
        *(row(name, *(f"{n:,}" for n in (cells[name], *own))) for name, own in counts.items()),
    ]
