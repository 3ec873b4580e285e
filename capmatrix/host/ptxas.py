"""One ptxas binary: what it says of itself, and what it says of a module."""

import re
import signal
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from capmatrix.generate.module import Module
from capmatrix.host.process import ToolError, run_process
from capmatrix.model.version import PtxVersion, Release

DEFAULT_TIMEOUT = 60.0

_QUERY_TIMEOUT = 20.0
_DIAGNOSTIC = re.compile(
    # Phases after the checks no longer know the file's name.
    r"^ptxas(?: (?:module\.ptx|application ptx input), line (\d+);)? +(error|fatal) *: "
    r"(?!Ptx assembly aborted)([^\r\n]*)",
    re.MULTILINE,
)
_REMARK = re.compile(
    r"^ptxas(?: [\w. ]+, line (\d+);)? +(warning|info) *: ([^\r\n]*)", re.MULTILINE
)


class Remark(NamedTuple):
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

    status: int | None
    output: str
    errors: list[Error]
    cubin: bytes

    @property
    def remarks(self) -> list[Remark]:
        found = _REMARK.findall(self.output)
        return [Remark(int(line) if line else None, *rest) for line, *rest in found]

    @property
    def breakdown(self) -> str | None:
        """How ptxas ended, if neither with success nor with an error message."""
        if self.status is None:
            return "no answer within the time limit"
        # A shell reports its child's signal as 128 + n. ptxas's own status for errors is 255.
        number = -self.status if self.status < 0 else self.status - 128
        if number > 0 and number in set(signal.Signals):
            return f"killed by {signal.Signals(number).name}"
        if self.status and not self.errors:
            return f"exit status {self.status} with {self.output.strip()[-300:] or 'no message'}"
        return None


@dataclass(frozen=True)
class Ptxas:
    path: Path
    origin: str
    """How it was found."""
    version: str
    targets: tuple[str, ...] = ()
    """As its help lists them; empty if it does not."""
    newest_ptx: PtxVersion | None = None
    timeout: float = DEFAULT_TIMEOUT

    @classmethod
    def ask(cls, path: Path, origin: str, timeout: float = DEFAULT_TIMEOUT) -> "Ptxas":
        """Ask a binary for its version, its targets and its newest PTX version."""
        said = run_process([str(path), "--version"], _QUERY_TIMEOUT)
        if not (version := re.search(r"release \d+\.\d+, V(\d+\.\d+\.\d+)", said.output)):
            answer = "nothing in time" if said.status is None else repr(said.output.strip()[:100])
            raise ToolError(f"{path} is not a working ptxas: --version printed {answer}")
        usage = run_process([str(path), "--help"], _QUERY_TIMEOUT).output
        targets = tuple(dict.fromkeys(re.findall(r"'(sm_\d+[a-z]?)'", usage)))
        ptxas = cls(path, origin, version[1], targets, timeout=_QUERY_TIMEOUT)
        # --list-version exists only from 13.0, but every release names its newest when refusing.
        refusal = ptxas.assemble(Module(".version 99.9\n", []), None).output
        newest = re.search(r"current version is '(\d+\.\d)'", refusal)
        return replace(ptxas, newest_ptx=newest and PtxVersion.parse(newest[1]), timeout=timeout)

    @property
    def release(self) -> Release:
        return Release.parse(self.version)

    def command(self, target: str | None, source: str, cubin: str) -> list[str]:
        return [str(self.path), *([f"-arch={target}"] if target else []), source, "-o", cubin]

    def assemble(self, module: Module, target: str | None) -> Assembly:
        try:
            with tempfile.TemporaryDirectory(prefix="capmatrix-") as name:
                folder = Path(name)
                (folder / "module.ptx").write_text(module.text, encoding="utf-8")
                command = [*self.command(target, "module.ptx", "module.cubin"), *module.flags]
                finished = run_process(command, self.timeout, folder)
                cubin = folder / "module.cubin"
                built = cubin.read_bytes() if cubin.exists() else b""
        except OSError as error:
            raise ToolError(f"cannot write a temporary file for ptxas: {error}") from None
        errors = [
            Error(int(line) if line else None, severity == "fatal", text)
            for line, severity, text in _DIAGNOSTIC.findall(finished.output)
        ]
        return Assembly(finished.status, finished.output, errors, built)
