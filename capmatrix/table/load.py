"""Load the table: from the cache if its files, and the code that reads them, have not changed.

The code that reads the files is imported only when it is needed, so that a question starts quickly.
"""

import hashlib
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from os import PathLike
from pathlib import Path

from capmatrix.disk.cache import cache_dir, read_sealed, source_files, write_sealed
from capmatrix.disk.reading import read_text
from capmatrix.table.packed import pack, unpack
from capmatrix.table.read import limits
from capmatrix.table.table import DATA, Table

__all__ = ["DATA", "builtin_table", "load_table", "read_table"]

# Every package that reading the table imports, directly or not, can shape the cached table.
_READING_PACKAGES = ("disk", "model", "ptx", "table")
_USERS_TABLES_BYTES = 32 * 2**20
"""The room in the cache for tables with users' files. Each takes about a third of a MiB."""


@cache
def builtin_table() -> Table:
    # One file for each installation, so that two do not keep replacing each other's.
    installation = hashlib.sha256(bytes(DATA) + sys.version.encode()).hexdigest()[:16]
    path = cache_dir() / "tables" / installation
    if packed := read_sealed(path, _key()):
        return unpack(packed)
    table = read_table(_builtin_files())
    write_sealed(path, _key(), pack(table))
    return table


def load_table(extra: Iterable[str | PathLike[str]] | PathLike[str] = ()) -> Table:
    """The built-in table with the user's files added. The user's entries are linted too."""
    files = [extra] if isinstance(extra, str | PathLike) else extra
    paths = list(dict.fromkeys(Path(path) for path in files))
    if not paths:
        return builtin_table()
    try:
        texts = {path: read_text(path, limits.FILE_BYTES) for path in paths}
    except (OSError, ValueError):
        # The reader puts this into words, together with the faults of the other files.
        return _read_with_users_files(paths, {})
    return _cached_with_users_files(texts)


def read_table(paths: Sequence[Path]) -> Table:
    """Read exactly these files, and make every check that does not need to enumerate forms."""
    from capmatrix.table.read.whole import read_files

    return read_files(paths, {})


def _cached_with_users_files(texts: Mapping[Path, str]) -> Table:
    from capmatrix.disk.entries import Entries

    entries = Entries(cache_dir() / "tables-with-files", _USERS_TABLES_BYTES)
    # The paths are part of the table, since they name its families and appear in its messages.
    key = _key() + ascii([sys.version, *texts.items()]).encode()
    if packed := entries.get(key):
        return unpack(packed)
    table = _read_with_users_files(list(texts), texts)
    entries.put(key, pack(table))
    entries.prune()
    return table


def _read_with_users_files(paths: Sequence[Path], texts: Mapping[Path, str]) -> Table:
    from capmatrix.table.read.lint import lint_users_entries
    from capmatrix.table.read.whole import read_files

    table = read_files([*_builtin_files(), *paths], texts)
    lint_users_entries(table)
    return table


def _builtin_files() -> list[Path]:
    return sorted(DATA.glob("*.toml"))


@cache
def _key() -> bytes:
    files = _builtin_files()
    contents = (path.read_bytes() for path in files + source_files(*_READING_PACKAGES))
    return hashlib.sha256(b"\0".join([*contents, *map(bytes, files)])).digest()
