"""What the marks on a test say about it."""

from dataclasses import dataclass

import pytest

from capmatrix.model.errors import CapmatrixError, suggestion
from capmatrix.model.feature import Feature
from capmatrix.model.target import Target
from capmatrix.model.version import PtxVersion
from capmatrix.runner.files.kernel_source import KernelSource, read_kernel_source
from capmatrix.runner.files.needs import folder_needs
from capmatrix.runner.plugin.state import name_of_test
from capmatrix.table.table import Table

MARKS = (
    "kernel(file, *features): the `kernel` fixture's .ptx, .ll or .mlir file",
    "gpu(target, *features): what the `gpu` fixture must run",
    "capmatrix_stage(name, compiler=None): repeat the test, and give it a `StageRun`",
    "capmatrix_each_requirement: repeat the test for each --require, as `required`",
    "capmatrix_each_known_issue: repeat the test for each known issue, as `issue`",
)


@dataclass(frozen=True)
class WholeKernel:
    """What the mark of a hand-written test says."""

    function: str
    """The test's id without its parameters."""
    target: Target
    features: list[Feature]
    source: KernelSource | None = None

    @property
    def ptx(self) -> PtxVersion | None:
        return self.source.ptx if self.source else None


def marked_kernel(item: pytest.Function, table: Table) -> WholeKernel:
    mark = item.get_closest_marker("kernel") or item.get_closest_marker("gpu")
    where = f"{item.path}:{(item.location[1] or 0) + 1}"
    if mark is None or not mark.args:
        raise CapmatrixError(f"{where}: the test needs a kernel mark with a file, or a gpu mark")
    file_or_target, *names = mark.args
    features = []
    for name in names:
        if (feature := table.feature(name)) is None:
            hint = suggestion(name, table.features)
            raise CapmatrixError(f'{where}: "{name}" is not a feature{hint}')
        features.append(feature)
    assert item.parent
    function = f"{name_of_test(item.parent.nodeid)}::{item.originalname}"
    if mark.name == "gpu":
        marked = WholeKernel(function, table.target(file_or_target), features)
    else:
        source = read_kernel_source(item.path.parent / file_or_target, table)
        marked = WholeKernel(function, source.target, features, source)
    needs = folder_needs(item.path, table)
    if not needs.can_run(marked.target, marked.ptx, table):
        reason = needs.why_not(marked.target, marked.ptx)
        raise CapmatrixError(f"{where}: this can never run in its folder: {reason}")
    return marked
