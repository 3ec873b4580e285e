"""The interface for writing tests of whole kernels. See docs/kernels.md."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from capmatrix.generate.module import Module
from capmatrix.host.gpu import jobs
from capmatrix.host.tools.discovery import HOW_TO_GET_ONE
from capmatrix.host.tools.ptxas import Ptxas
from capmatrix.model.errors import CapmatrixError
from capmatrix.model.target import Target
from capmatrix.model.verdict import Claim, judge
from capmatrix.model.version import Span
from capmatrix.reference.core.compare import expect_equal
from capmatrix.reference.core.draw import Array, Draw
from capmatrix.runner.files.kernel_source import KernelPtx, KernelSource
from capmatrix.runner.gpu.test import NO_CUBIN_LOADS, GpuTest
from capmatrix.runner.outcomes import CheckFailed, CheckSkipped
from capmatrix.runner.plugin.outcomes import as_pytest_outcome
from capmatrix.runner.worker.cached_tools import CachedTools

__all__ = ["Draw", "Gpu", "Kernel", "Output", "TensorMap", "expect_equal"]

Size: TypeAlias = int | Sequence[int]


@dataclass(frozen=True)
class Output:
    """A pointer to poisoned memory, which `launch` returns as an array."""

    shape: Size
    dtype: DTypeLike


@dataclass(frozen=True)
class TensorMap:
    """A tiled tensor map of an array, passed by value.

    `box` lists its dimensions in NumPy's order, like the array's shape.
    """

    array: Array
    box: Sequence[int]
    swizzle: int = 0
    """The swizzle size in bytes: 0, 32, 64 or 128."""


class Gpu:
    """The `gpu` fixture: a GPU that runs the test's target, for calls into a library."""

    def __init__(self, gpu_test: GpuTest) -> None:
        self._gpu_test = gpu_test

    def uses(self, library: str, version: str) -> None:
        """Record a library's version, for the results and for known issues."""
        self._gpu_test.findings().libraries[library.lower()] = version

    @as_pytest_outcome()
    def skip(self, reason: str) -> None:
        """Skip the test, with a reason that the run's summary shows."""
        self._gpu_test.skip(reason)

    @as_pytest_outcome()
    def call(
        self, function: Callable[..., list[bytes]], *arguments: bytes | int | float | str
    ) -> list[bytes]:
        """Call `function(context, *arguments)` in the GPU's process.

        That process must be able to import the function.
        """
        return self._gpu_test.run(jobs.LibraryCall(function, arguments))


class Kernel:
    """The `kernel` fixture: the file that the test's `kernel` mark names."""

    def __init__(self, gpu_test: GpuTest, source: KernelSource) -> None:
        self._gpu_test = gpu_test
        self._source = source
        self._cubins = self._cubin_of_each_toolkit()
        self._cubin: bytes | None = None

    @as_pytest_outcome()
    def launch(
        self,
        entry: str,
        *arguments: Array | np.generic | Output | TensorMap,
        grid: Size = 1,
        block: Size = 32,
        cluster: Size | None = None,
        shared: int = 0,
    ) -> list[Array]:
        """Run an entry, and return its `Output`s. An array is passed as a pointer to a copy.

        The file is assembled first, so that it is checked even where the test is then skipped.
        """
        if not self._gpu_test.recording:
            self._cubin = self._cubin or next(self._cubins)
        parameters = tuple(map(_parameter, arguments))
        clusters = None if cluster is None else _three_dimensions(cluster)
        job = jobs.Launch(
            entry, parameters, _three_dimensions(grid), _three_dimensions(block), clusters, shared
        )
        outputs = [argument for argument in arguments if isinstance(argument, Output)]
        return [
            np.frombuffer(data, output.dtype).reshape(output.shape)
            for data, output in zip(self._run(job), outputs, strict=True)
        ]

    @cached_property
    def _ptx(self) -> KernelPtx:
        try:
            return self._source.to_ptx(self._gpu_test.environment, self._gpu_test.findings())
        except CheckSkipped as skipped:
            self._gpu_test.skip(str(skipped), "assembly")

    def _run(self, job: jobs.Launch) -> list[bytes]:
        while True:
            try:
                return self._gpu_test.run(job, self._cubin)
            except jobs.ImageRefused as error:
                if not self._gpu_test.is_fault_of_toolkit(self._ptx.version):
                    self._gpu_test.refused(error)
            self._cubin = next(self._cubins)

    def _cubin_of_each_toolkit(self) -> Iterator[bytes]:
        """Yield a cubin from each toolkit in turn, and skip the test when none is left."""
        gpu_test, source, ptx = self._gpu_test, self._source, self._ptx.version
        grid = gpu_test.environment.plan.table.grid
        if (session := gpu_test.environment.session) is None:
            gpu_test.skip(HOW_TO_GET_ONE, "assembly")
        claim = Claim(grid.everywhere)
        verdict = judge(source.path.name, claim, source.target, ptx, session.toolkit)
        if not verdict:
            gpu_test.skip(f"{source.path.name}: {verdict.reason}", "assembly")
        cubin = self._assemble(session.ptxas, source.target)
        gpu_test.findings().kernels.append(f"{source.path.name} for {source.target}")
        wanted = grid.exactly({source.target: Span.through(ptx, ptx)})
        for site in gpu_test.sites(wanted):
            if gpu_test.fallback.is_known_to_fail(site, ptx):
                continue
            is_built = (site.session, site.arch) == (session, source.target)
            yield cubin if is_built else self._assemble(site.session.ptxas, site.arch)
        gpu_test.fallback.give_up()
        gpu_test.skip(NO_CUBIN_LOADS)

    def _assemble(self, ptxas: Ptxas, arch: Target) -> bytes:
        gpu_test = self._gpu_test
        tools = CachedTools(gpu_test.environment.plan.cache, gpu_test.findings().cached)
        assembly = tools.assemble(ptxas, Module(self._ptx.text, []), arch.name)
        if assembly.status != 0 or not assembly.cubin:
            errors = [
                f"{self._ptx.name}:{error.line or 1}: {error.text}" for error in assembly.errors
            ]
            message = "\n".join(errors) or assembly.breakdown or "it wrote no cubin"
            raise CheckFailed(f"ptxas {ptxas.version} did not build it for {arch}:\n{message}")
        return assembly.cubin


def _parameter(argument: Array | np.generic | Output | TensorMap) -> jobs.KernelParameter:
    if isinstance(argument, Output):
        size = np.empty(argument.shape, argument.dtype).nbytes
        return jobs.Buffer(bytes([jobs.POISON]) * size, read_back=True)
    if isinstance(argument, TensorMap):
        array, box = argument.array, tuple(argument.box)
        if len(box) != array.ndim or argument.swizzle not in (0, 32, 64, 128):
            raise CapmatrixError(
                "a TensorMap needs a size per dimension, and swizzle 0, 32, 64 or 128"
            )
        return jobs.TiledMap(
            array.tobytes(), array.itemsize, array.shape[::-1], box[::-1], argument.swizzle
        )
    if isinstance(argument, np.ndarray):
        return jobs.Buffer(argument.tobytes())
    if isinstance(argument, np.generic):
        return jobs.Scalar(argument.tobytes())
    raise CapmatrixError(
        f"a kernel cannot take {argument!r}; give a number a type, as np.uint32(1)"
    )


def _three_dimensions(size: Size) -> jobs.Dimensions:
    x, y, z = [*([size] if isinstance(size, int) else size), 1, 1][:3]
    return x, y, z
