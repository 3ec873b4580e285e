"""End this process's tools and remove its temporary folders, even if it is killed.

A killed process cannot clean up, so a shell does it as soon as its pipe from this process closes.
"""

import atexit
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from capmatrix.model.errors import CapmatrixError

# Each line names all the process groups that are running.
_SCRIPT = """
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
command -p rm -rf -- "${1:?}"*
"""


class NoRoom(CapmatrixError):
    """The temporary folder cannot be written to. No tool is to blame for that."""

    @classmethod
    def because(cls, cause: str | None) -> "NoRoom":
        folder = f" {tempfile.tempdir}" if tempfile.tempdir else ""
        return cls(f"cannot write into the temporary folder{folder}: {cause}; TMPDIR names another")


class _Sweeper:
    """Without /bin/sh there is no sweeper, and nothing cleans up after a killed process."""

    def __init__(self, folder: str) -> None:
        self.prefix = f"capmatrix-{os.urandom(6).hex()}-"
        self.groups: set[int] = set()
        self.empty_folders: list[Path] = []
        """Scratch folders that are not in use."""
        self._shell: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, "capmatrix-sweeper", os.path.join(folder, self.prefix)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # A signal to this process's group must not reach the shell.
                start_new_session=True,
            )
            atexit.register(self._shell.communicate)

    def new_folder(self) -> Path:
        try:
            return Path(tempfile.mkdtemp(prefix=self.prefix))
        except OSError as error:
            raise NoRoom.because(error.strerror) from None

    def tell(self) -> None:
        if self._shell and self._shell.stdin:
            with suppress(OSError):
                self._shell.stdin.write(f"{' '.join(map(str, list(self.groups)))}\n".encode())


@cache
def _sweeper_of(_process: int, folder: str) -> _Sweeper:
    return _Sweeper(folder)


def _sweeper() -> _Sweeper:
    return _sweeper_of(os.getpid(), tempfile.gettempdir())


@contextmanager
def temporary_folder() -> Iterator[Path]:
    try:
        folder = tempfile.TemporaryDirectory(prefix=_sweeper().prefix, ignore_cleanup_errors=True)
    except OSError as error:
        raise NoRoom.because(error.strerror) from None
    with folder as name:
        yield Path(name)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder for one start of a tool. It is emptied and kept for the next.

    Making and removing a folder each time would take a fifth of what a start costs this process.
    """
    sweeper = _sweeper()
    try:
        folder = sweeper.empty_folders.pop()
    except IndexError:
        folder = sweeper.new_folder()
    try:
        yield folder
    finally:
        try:
            for name in os.listdir(folder):
                os.unlink(os.path.join(folder, name))
            sweeper.empty_folders.append(folder)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def swept(group: int) -> Iterator[None]:
    """Kill the process group if this process dies inside the block."""
    sweeper = _sweeper()
    sweeper.groups.add(group)
    sweeper.tell()
    try:
        yield
    finally:
        sweeper.groups.discard(group)
        sweeper.tell()
