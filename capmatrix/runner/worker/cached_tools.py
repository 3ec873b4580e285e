"""ptxas and nvdisasm for test files and whole kernels, which need not build the same input twice.

Only what a tool built is cached, and never a verdict: the test still makes all its checks on it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from capmatrix.generate.module import Module
from capmatrix.host.tools.nvdisasm import Nvdisasm
from capmatrix.host.tools.ptxas import Assembly, Ptxas
from capmatrix.runner.cache import RunCache, binary_digest

T = TypeVar("T")


@dataclass
class CachedTools:
    """The tools of one test."""

    cache: RunCache
    reused: list[str]
    """The test's list of what came from the cache. `cubin` and `SASS` are added to it."""

    def assemble(self, ptxas: Ptxas, module: Module, arch: str) -> Assembly:
        return self._output(
            "cubin",
            ptxas,
            [module.text, module.flags, arch],
            Assembly,
            lambda: ptxas.assemble(module, arch),
            lambda assembly: assembly.status == 0 and bool(assembly.cubin),
        )

    def disassemble(self, nvdisasm: Nvdisasm, cubin: bytes) -> str:
        return self._output("SASS", nvdisasm, [cubin], str, lambda: nvdisasm.disassemble(cubin))

    def _output(
        self,
        name: str,
        tool: Ptxas | Nvdisasm,
        given: list[object],
        kind: type[T],
        run: Callable[[], T],
        has_succeeded: Callable[[T], bool] = bool,
    ) -> T:
        if not self.cache.is_on:
            return run()
        key = [name, tool.version, binary_digest(tool.path), *given]
        if (known := self.cache.get(key, kind)) is not None:
            if name not in self.reused:
                self.reused.append(name)
            return known
        if has_succeeded(output := run()):
            self.cache.put(key, output)
        return output
