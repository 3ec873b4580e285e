"""Write a file so that nothing is lost if that fails."""

import os
import shutil
from pathlib import Path


def replace_file(path: Path, data: bytes, keep_mode: bool = False, durable: bool = False) -> None:
    """The old content stays until the new is whole; if `durable`, even through a loss of power."""
    # Not by the process's id, which containers that share a folder have in common.
    partial = path.with_name(f".{path.name}-{os.urandom(6).hex()}")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if keep_mode:
            shutil.copymode(path, partial)
        partial.replace(path)
    except (OSError, KeyboardInterrupt):
        partial.unlink(missing_ok=True)
        raise
