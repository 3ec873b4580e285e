"""A key-value cache of limited size in a folder, which any number of processes may share.

Any fault in the folder shows only as a cache miss.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cramjam import zstd

from capmatrix.disk.cache import read_sealed, sealed

_BLOCK = 4096


@dataclass(frozen=True)
class Entries:
    folder: Path
    limit: int
    """The most disk space, in bytes, that the entries take after `prune`."""

    def get(self, key: bytes) -> bytes | None:
        path = self._path(key)
        if (packed := read_sealed(path, key)) is None:
            return None
        with suppress(OSError):
            os.utime(path)
        return bytes(zstd.decompress(packed))

    def put(self, key: bytes, value: bytes) -> None:
        """It writes in place, which is quicker. A reader takes a half-written entry as damaged."""
        path, content = self._path(key), sealed(key, bytes(zstd.compress(value, level=1)))
        with suppress(OSError):
            try:
                path.write_bytes(content)
            except FileNotFoundError:
                self.folder.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)

    def prune(self) -> None:
        """Remove the least recently used entries, until the rest fit within the limit."""
        files = []
        with suppress(OSError), os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(OSError):
                    status = entry.stat()
                    files.append((status.st_mtime, status.st_size, entry.path))
        room = self.limit
        for _, size, path in sorted(files, reverse=True):
            room -= size + -size % _BLOCK
            if room < 0:
                with suppress(OSError):
                    os.unlink(path)

    def _path(self, key: bytes) -> Path:
        return self.folder / hashlib.sha256(key).hexdigest()
