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


def cache_dir() -> Path:
    """It may not exist yet."""
    chosen = os.environ.get("CAPMATRIX_CACHE") or user_cache_path("capmatrix", appauthor=False)
    return Path(os.path.expanduser(chosen)).absolute()


def remembered(name: str, key: bytes, compute: Callable[[], T]) -> T:
    """What `compute` gave when the key was last the same. Without a usable cache it is called."""
    path = cache_dir() / name
    with suppress(OSError):
        stored = path.read_bytes()
        seal, pickled = stored[:32], stored[32:]
        if seal == _seal(key, pickled):
            value: T = pickle.loads(pickled)
            return value
    value = compute()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        pickled = pickle.dumps(value)
        replace_file(path, _seal(key, pickled) + pickled)
    return value


def _seal(key: bytes, pickled: bytes) -> bytes:
    """Over the content too, so that a damaged file is never unpickled."""
    return hashlib.sha256(key + pickled).digest()
