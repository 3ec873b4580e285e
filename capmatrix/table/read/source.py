"""Read TOML so that every fault is collected, with its file, line and key."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from capmatrix.disk.reading import read_text
from capmatrix.model.errors import CapmatrixError, FileError, reading, suggestion
from capmatrix.table.read import limits
from capmatrix.table.table import DATA

T = TypeVar("T")

_KEY = r"""(?:[\w-]+|"[^"]*"|'[^']*')"""
_DOTTED = rf"{_KEY}(?:\s*\.\s*{_KEY})*"
_LINE = re.compile(rf"\s*(?:\[\s*(?P<header>{_DOTTED})\s*\]|(?P<key>{_DOTTED})\s*=)")
_TOML_WORDS = {"object": "table", "str": "string", "int": "integer", "bool": "boolean"}

# The built-in files are read again for each table that has a user's file. Caching them is safe,
# because nothing modifies the parsed values.
_built_in = cache(tomllib.loads)


class TableError(CapmatrixError):
    """All that is wrong with a table, one fault a line."""

    def __init__(self, problems: Collection[str]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))


@dataclass(eq=False)
class TomlFile:
    """One file of the table."""

    path: Path
    problems: list[str]
    """The faults found so far. All files of one table share this list."""
    text: str = ""

    def read(self) -> "TomlNode":
        try:
            return TomlNode(self, (), self._parse())
        except FileError as error:
            self.problems.append(str(error))
            return TomlNode(self, (), {})

    def _parse(self) -> dict[str, Any]:
        with reading(self.path):
            self.text = self.text or read_text(self.path, limits.FILE_BYTES)
        try:
            if self.path.parent == DATA:
                return _built_in(self.text)
            limits.refuse_outsize_toml(self.text, str(self.path))
            return tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            at = re.search(r"at line (\d+)", str(error))
            line = int(at[1]) if at else self.text.count("\n") + 1
            raise FileError(self.path, line, f"not valid TOML: {error}") from None

    @cached_property
    def _lines(self) -> dict[tuple[str, ...], int]:
        """Where each key is first written. tomllib keeps no positions."""
        lines: dict[tuple[str, ...], int] = {}
        header: tuple[str, ...] = ()
        for number, text in enumerate(self.text.split("\n"), 1):
            if match := _LINE.match(text):
                keys = tuple(key.strip("\"'") for key in re.findall(_KEY, match[0]))
                header = keys if match["header"] else header
                path = header if match["header"] else header + keys
                for length in range(1, len(path) + 1):
                    lines.setdefault(path[:length], number)
        return lines

    def line(self, path: tuple[str, ...]) -> int:
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)


# Not frozen: that would double the time to read the table.
@dataclass(slots=True, eq=False)
class TomlNode:
    """A value in a file. For a key that the file lacks, the value is None."""

    source: TomlFile
    path: tuple[str, ...]
    value: Any

    @property
    def key(self) -> str:
        return self.path[-1]

    @property
    def file_and_line(self) -> str:
        return f"{self.source.path}:{self.source.line(self.path)}"

    @property
    def where(self) -> str:
        keys = (key if re.fullmatch(r"[\w-]+", key) else f'"{key}"' for key in self.path)
        return f"{self.file_and_line}: {'.'.join(keys)}"

    @property
    def is_built_in(self) -> bool:
        return self.source.path.parent == DATA

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "TomlNode":
        value = self.value.get(key) if isinstance(self.value, dict) else None
        return TomlNode(self.source, (*self.path, key), value)

    def __iter__(self) -> Iterator["TomlNode"]:
        """The entries of a table."""
        entries = self.value if isinstance(self.value, dict) else self.read(dict[str, Any], {})
        return (self[key] for key in entries)

    def fault(self, message: str) -> None:
        problems = self.source.problems
        self.at_most(limits.FAULTS, len(problems) + 1, "faults; the rest is not read")
        problems.append(f"{self.where}: {message}")

    def at_most(self, limit: int, count: int, what: str) -> None:
        """Past a limit, reading stops: it could take too long to look for more faults."""
        if count > limit:
            fault = f"{self.where}: more than the limit of {limit:,} {what}"
            raise TableError([*self.source.problems, fault])

    def unknown(self, word: str, what: str, valid: Collection[str]) -> None:
        self.fault(f'"{word}" is not {what}{suggestion(word, valid)}')

    def expect(self, required: Collection[str], optional: Collection[str] = ()) -> None:
        """Check a table's keys."""
        for entry in self:
            if entry.key not in required and entry.key not in optional:
                entry.unknown(entry.key, "a key here", [*required, *optional])
        for key in required:
            if isinstance(self.value, dict) and not self[key]:
                self.fault(f'"{key}" is missing')

    def read(self, kind: Any, default: T) -> T:
        """The value if it is of that type, else `default`."""
        if self.value is None:
            return default
        try:
            value: T = self.value if type(self.value) is kind else msgspec.convert(self.value, kind)
        except msgspec.ValidationError as error:
            message = re.sub(r"\w+", lambda word: _TOML_WORDS.get(word[0], word[0]), str(error))
            self.fault(message[0].lower() + message[1:].replace("`", "").split(" - at ")[0])
            return default
        return value

    def text(self) -> str | None:
        text: str | None = self.read(str, None)
        return text

    def words(self) -> list[str]:
        """A list of strings, or one string for a list of one."""
        words: str | list[str] = self.read(str | list[str], [])
        return [words] if isinstance(words, str) else words

    def parse(self, parser: Callable[[str], T], text: str | None = None) -> T | None:
        """Parse `text`, or else the node's value. The parser's `CapmatrixError` becomes a fault."""
        text = self.text() if text is None else text
        try:
            return None if text is None else parser(text)
        except CapmatrixError as error:
            self.fault(str(error))
            return None
