"""One ptxas binary: its version and targets, and its messages about a module."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from capmatrix.generate.module import Module, empty_module
from capmatrix.host.process.health import Health
from capmatrix.host.process.paths import require_utf8
from capmatrix.host.process.run import Finished, ToolError, run_on_file, run_process
from capmatrix.model.version import PtxVersion, Release

DEFAULT_TIMEOUT = 60.0

_QUERY_TIMEOUT = 20.0
# Every release can build these. They are used for a ptxas that does not list what it supports.
_COMMON_TARGET, _COMMON_PTX = "sm_75", PtxVersion(7, 7)
_SIGNATURE = "ptxas"
_DIAGNOSTIC = re.compile(
    # A newline is found twice as fast as `^`.
    # Phases after the checks no longer know the file's name.
    r"\nptxas(?: (?:module\.ptx|application ptx input), line (\d++);)?+ ++(error|fatal) *+: "
    r"(?!Ptx assembly aborted)(.*+)"
)
_REMARK = re.compile(
    r"^ptxas(?: [\w. ]+, line (\d+);)? +(warning|info) *: ([^\r\n]*)", re.MULTILINE
)


class PtxasRemark(NamedTuple):
    """A warning, an advisory or another note."""

    line: int | None
    severity: str
    text: str


class Error(NamedTuple):
    line: int | None
    fatal: bool
    text: str


@dataclass(frozen=True)
class Assembly:
    """The result of one ptxas process."""

    finished: Finished

    @cached_property
    def errors(self) -> list[Error]:
        return [
            Error(int(line) if line else None, severity == "fatal", text)
            for line, severity, text in self._printed_errors
        ]

    def errors_by_line(self) -> dict[int, tuple[str, ...]]:
        """The texts of `errors`, under 0 if they have no line. It is quicker for thousands."""
        found: dict[str, tuple[str, ...]] = {}
        for line, _, text in self._printed_errors:
            found[line] = (*found[line], text) if line in found else (text,)
        if "" in found:
            found["0"] = found.pop("")
        return dict(zip(map(int, found), found.values(), strict=True))

    def fatal_lines(self) -> set[int]:
        """The lines at which ptxas gave up. As above, 0 stands for no line."""
        if "fatal" not in map(itemgetter(1), self._printed_errors):
            return set()
        return {error.line or 0 for error in self.errors if error.fatal}

    @cached_property
    def _printed_errors(self) -> list[tuple[str, str, str]]:
        return _DIAGNOSTIC.findall("\n" + self.output.replace("\r", "\n"))

    @property
    def status(self) -> int | None:
        return self.finished.status

    @property
    def output(self) -> str:
        return self.finished.output

    @property
    def cubin(self) -> bytes:
        return self.finished.product

    @property
    def remarks(self) -> list[PtxasRemark]:
        found = _REMARK.findall(self.output)
        return [PtxasRemark(int(line) if line else None, *rest) for line, *rest in found]

    @property
    def breakdown(self) -> str | None:
        """How ptxas ended, if neither with success nor with an error message."""
        if self.status == 0:
            is_rubbish = not self.cubin and self.output.strip() and not self.remarks
            return self.finished.ending if is_rubbish else None
        return self.finished.cut_short if self._printed_errors else self.finished.ending

    @property
    def is_answer(self) -> bool:
        """Whether the result is about the module, which shows that ptxas itself works."""
        if self.status is None:
            return False
        if self.breakdown:
            # ptxas 12.0 refuses a PTX version that is too new for it, and then crashes.
            return any(error.fatal and error.line for error in self.errors)
        # A fatal error without a line may be about the machine, such as a lack of memory.
        return self.status == 0 or any(
            line or severity != "fatal" for line, severity, _ in self._printed_errors
        )


@dataclass(frozen=True)
class Ptxas:
    path: Path
    origin: str
    """Where this ptxas was found, in words."""
    version: str
    targets: tuple[str, ...] = ()
    """The targets that `--help` lists, if it lists any."""
    newest_ptx: PtxVersion | None = None
    timeout: float = DEFAULT_TIMEOUT
    signature: str = _SIGNATURE
    """The first word of its messages. ptxas takes it from its file name, such as ptxas-12.9."""
    _health: Health = field(default_factory=Health, init=False, repr=False, compare=False)

    @classmethod
    def ask(cls, path: Path, origin: str, timeout: float = DEFAULT_TIMEOUT) -> "Ptxas":
        """Ask a binary for its version, its targets and its newest PTX version."""
        require_utf8(path)
        banner = run_process([str(path), "--version"], _QUERY_TIMEOUT)
        if not (version := re.search(r"release \d+\.\d+, V(\d+\.\d+\.\d+)", banner.output)):
            raise ToolError(f"{path} is not a working ptxas: --version gave {banner.ending}")
        usage = run_process([str(path), "--help"], _QUERY_TIMEOUT).output
        targets = tuple(dict.fromkeys(re.findall(r"'(sm_\d+[a-z]?)'", usage)))
        signed = re.search(r"(?m)^(.+): NVIDIA \(R\)", banner.output)
        signature = signed[1] if signed else _SIGNATURE
        ptxas = cls(path, origin, version[1], targets, None, _QUERY_TIMEOUT, signature)
        # --list-version exists only from 13.0, but every release names its newest PTX version
        # when it refuses a newer one.
        refusal = ptxas._assemble(Module(".version 99.9\n", []), None).output
        newest = re.search(r"current version is '(\d+\.\d)'", refusal)
        return replace(ptxas, newest_ptx=newest and PtxVersion.parse(newest[1]), timeout=timeout)

    @property
    def release(self) -> Release:
        return Release.parse(self.version)

    def command(self, target: str | None, source: str, cubin: str) -> list[str]:
        return [str(self.path), *([f"-arch={target}"] if target else []), source, "-o", cubin]

    def assemble(self, module: Module, target: str | None) -> Assembly:
        return self._health.watch(
            self.path,
            lambda: self._assemble(module, target),
            lambda assembly: assembly.is_answer,
            self._examine,
        )

    def _examine(self) -> str | None:
        target = min(self.targets, key=lambda name: (len(name), name), default=_COMMON_TARGET)
        ptx = self.newest_ptx or _COMMON_PTX
        empty = self._assemble(empty_module(target, ptx), target)
        if empty.status == 0 and empty.cubin:
            return None
        return f"cannot build an empty kernel: {empty.finished.ending}"

    def _assemble(self, module: Module, target: str | None) -> Assembly:
        source, cubin = "module.ptx", "module.cubin"
        command = [*self.command(target, source, cubin), *module.flags]
        finished = run_on_file(command, self.timeout, source, module.text.encode(), cubin)
        if self.signature != _SIGNATURE:
            usual = re.sub(rf"(?m)^{re.escape(self.signature)} ", f"{_SIGNATURE} ", finished.output)
            finished = replace(finished, output=usual)
        return Assembly(finished)
