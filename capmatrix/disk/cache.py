"""Where capmatrix keeps what it can fetch or work out again."""

import hashlib
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from capmatrix.disk.files import replace_file

T = TypeVar("T")


def source_files(*packages: str) -> list[Path]:
    """The source files of some or all of capmatrix's packages, to hash into a cache key."""
    root = Path(__file__).parents[1]
    folders = [root / package for package in packages] or [root]
    return sorted(path for folder in folders for path in folder.rglob("*.py"))


def cache_dir() -> Path:
    """The folder may not exist yet. A user without a home gets a path that cannot be created."""
    with suppress(RuntimeError):
        chosen = os.environ.get("CAPMATRIX_CACHE") or user_cache_path("capmatrix", appauthor=False)
        if not (expanded := os.path.expanduser(chosen)).startswith("~"):
            return Path(expanded).absolute()
    return Path(os.devnull, "no-home")


def remembered(name: str, key: bytes, compute: Callable[[], T]) -> T:
    """Return the value cached under this key, or else call `compute` and try to cache that."""
    path = cache_dir() / name
    if (pickled := read_sealed(path, key)) is not None:
        known: T = pickle.loads(pickled)
        return known
    value = compute()
    write_sealed(path, key, pickle.dumps(value))
    return value


def read_sealed(path: Path, key: bytes) -> bytes | None:
    """None if the file is missing, damaged, or was written under another key."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    seal, content = stored[:32], stored[32:]
    return content if seal == _seal(key, content) else None


def write_sealed(path: Path, key: bytes, content: bytes) -> None:
    """If this fails, the content is simply not cached."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, sealed(key, content))


def sealed(key: bytes, content: bytes) -> bytes:
    return _seal(key, content) + content


def _seal(key: bytes, content: bytes) -> bytes:
    """The checksum covers the content too, so that a damaged file is never unpacked."""
    return hashlib.sha256(key + content).digest()
