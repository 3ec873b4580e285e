"""What a run keeps for later runs, so that they need not work it out or ask a tool again."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from capmatrix.disk.cache import cache_dir, source_files
from capmatrix.disk.entries import Entries
from capmatrix.host.process.run import ToolError

LIMIT = 512 * 2**20

T = TypeVar("T")

KeyParts = Sequence[object]
"""All that a value depends on, besides capmatrix's own code. msgpack must be able to write it."""


class RunCache:
    """One process's access to the cache. If it is off, nothing is read or written."""

    def __init__(self, is_on: bool) -> None:
        self.is_on = is_on
        self._entries = Entries(cache_dir() / "batches", LIMIT)
        self._has_grown = False

    def get(self, parts: KeyParts, kind: type[T]) -> T | None:
        stored = self._entries.get(_key(parts)) if self.is_on else None
        return None if stored is None else msgspec.msgpack.decode(stored, type=kind)

    def put(self, parts: KeyParts, value: object) -> None:
        if self.is_on:
            self._entries.put(_key(parts), msgspec.msgpack.encode(value))
            self._has_grown = True

    def remembered(self, parts: KeyParts, kind: type[T], compute: Callable[[], T]) -> T:
        if (value := self.get(parts, kind)) is None:
            self.put(parts, value := compute())
        return value

    def close(self) -> None:
        if self._has_grown:
            self._entries.prune()


def binary_digest(path: Path) -> str:
    try:
        status = path.stat()
        return _content_digest(path, status.st_size, status.st_ctime_ns)
    except OSError as error:
        raise ToolError(f"cannot read {path}: {error.strerror}; use --no-cache") from None


def _key(parts: KeyParts) -> bytes:
    return _code_digest() + msgspec.msgpack.encode(parts)


@cache
def _content_digest(path: Path, *_size_and_time: int) -> str:
    """The file's size and time are arguments so that a changed file is read again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _code_digest() -> bytes:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in source_files())).digest()
