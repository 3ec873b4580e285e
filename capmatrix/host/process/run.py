"""Run a program with limits on its time and output, and leave no process or file behind."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from capmatrix.host.process.sweeper import NoRoom, scratch_folder, swept
from capmatrix.host.process.watchdog import watched
from capmatrix.model.errors import CapmatrixError

MAX_OUTPUT = 64 * 2**20

_TUNABLES = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864"
"""Put the heap in huge pages. That cuts page faults in ptxas by two thirds, and time by a tenth."""
# With this, an LLVM tool that aborts does not look up the names in its stack, which takes it as
# long as all the rest.
_RAW_STACK_DUMP = {"LLVM_ENABLE_SYMBOLIZER_MARKUP": "1"}
_SIGNALS = frozenset(signal.Signals)
_QUOTED = 200
_BLOCK = 4096


class ToolError(CapmatrixError):
    """A tool cannot be used at all."""


@dataclass(frozen=True)
class Finished:
    status: int | None
    """The exit status. It is negative for a signal, and None after a timeout."""
    output: str
    flooded: bool = False
    """Whether the program printed more than `MAX_OUTPUT`, in which case no output is kept."""
    product: bytes = b""
    """The content of the file that the program was asked to write."""

    @property
    def killer(self) -> str | None:
        # A shell reports its child's signal as 128 + n.
        number = -status if (status := self.status or 0) < 0 else status - 128
        return signal.Signals(number).name if number in _SIGNALS else None

    @property
    def cut_short(self) -> str | None:
        """Why the program was stopped, or None if it exited by itself."""
        if self.flooded:
            return f"more than {MAX_OUTPUT >> 20} MiB of output"
        if self.status is None:
            return "no answer within the time limit"
        return self.killer and f"killed by {self.killer}"

    @property
    def ending(self) -> str:
        """How the program ended, for a message. Its output is made safe to print on a terminal."""
        tail = " ".join(self.output.strip()[-_QUOTED:].split())
        printable = "".join(char if char.isprintable() else "\ufffd" for char in tail)
        return self.cut_short or f"exit status {self.status} with {printable or 'no message'}"


def run_on_file(
    command: Sequence[str], timeout: float, source: str, content: bytes, product: str | None = None
) -> Finished:
    """Run in a temporary folder, with `content` in the file `source`, and read back `product`."""
    with scratch_folder() as folder:
        try:
            (folder / source).write_bytes(content)
        except OSError as error:
            raise NoRoom.because(error.strerror) from None
        finished = run_process(command, timeout, folder)
        if product and (folder / product).is_file():
            return replace(finished, product=(folder / product).read_bytes())
        return finished


def run_process(
    command: Sequence[str],
    timeout: float,
    cwd: Path | None = None,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
    variables: Mapping[str, str] | None = None,
) -> Finished:
    """With a file for `stdout`, the result's `output` has only standard error.

    `variables` are added to the program's environment.
    """
    try:
        # Output goes to a file. With a pipe, each of the thousands of lines that ptxas prints
        # would wake this process.
        with tempfile.TemporaryFile() as output:
            files = output, stdout or output
            process = _start(command, cwd, stdin, stdout or output, output, variables or {})
            status = _wait(process, files, timeout)
            if any(map(_has_flooded, files)):
                return Finished(status or -1, "", flooded=True)
            output.seek(0)
            finished = Finished(status, output.read().decode(errors="replace"))
            # On a full disk a tool silently loses its messages or its output file. This write
            # fails if the disk is full.
            output.write(bytes(_BLOCK))
    except OSError as error:
        raise NoRoom.because(error.strerror) from None
    if finished.killer == "SIGXFSZ":
        raise NoRoom.because(os.strerror(errno.EFBIG))
    return finished


def _start(
    command: Sequence[str],
    cwd: Path | None,
    stdin: IO[bytes] | None,
    stdout: IO[bytes],
    stderr: IO[bytes],
    variables: Mapping[str, str],
) -> subprocess.Popen[bytes]:
    try:
        # A ptxas on PATH is often a script around the real one. A new session lets us kill both.
        return subprocess.Popen(
            command,
            stdin=stdin or subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            cwd=cwd,
            env={"GLIBC_TUNABLES": _TUNABLES, **_RAW_STACK_DUMP, **os.environ, **variables},
            start_new_session=True,
        )
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None


def _wait(
    process: subprocess.Popen[bytes], files: Sequence[IO[bytes]], timeout: float
) -> int | None:
    with swept(process.pid):
        try:
            _without_core_dump(process)
            with watched(
                timeout, lambda: any(map(_has_flooded, files)), lambda: _kill(process)
            ) as watch:
                process.wait()
        finally:
            _kill(process)
    return None if watch.was_stopped else process.returncode


def _has_flooded(output: IO[bytes]) -> bool:
    return os.fstat(output.fileno()).st_size > MAX_OUTPUT


def _without_core_dump(process: subprocess.Popen[bytes]) -> None:
    """Some compilers abort on input that they refuse, and would dump core each time.

    The limit is set from the parent, because a `preexec_fn` would slow down every start.
    """
    if sys.platform == "linux":
        import resource

        with suppress(OSError):
            resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Kill the process, and every process that it has started."""
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
