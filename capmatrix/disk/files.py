"""Write a file so that nothing is lost if that fails."""

import os
import shutil
from pathlib import Path


def replace_file(path: Path, data: bytes, keep_mode: bool = False) -> None:
    """The old content stays until the new is whole."""
    partial = path.with_name(f".{path.name}-{os.getpid()}")
    try:
        partial.write_bytes(data)
        if keep_mode:
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError:
        partial.unlink(missing_ok=True)
        raise
