"""One statement that a guard gets wrong on one target, before such statements are grouped."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from capmatrix.analysis.scan.guards.report import (
    GuardCause,
    GuardedStatement,
    Origin,
    Place,
    SourceGuard,
)
from capmatrix.model.target import Target
from capmatrix.table.lookup.asm_paste import Undecided
from capmatrix.table.lookup.index import LookupResult

_FOLDER_OF_OTHERS = re.compile(
    r"(site|dist)-packages|[._]deps|(third|3rd)[_-]?party|extern(al)?|vendor", re.IGNORECASE
)


@dataclass(frozen=True)
class Hit:
    cause: GuardCause
    target: Target
    source: str
    statement: GuardedStatement
    need: LookupResult | Undecided
    guard: SourceGuard | None
    origin: Origin
    calls: Sequence[Place] = ()
    """The lines that the statement was inlined into."""
    kept_on: Sequence[Target] = ()
    lacking: int = 0

    def files(self) -> Iterator[str]:
        """Each file that has a part in it."""
        yield self.statement.place.file
        if self.guard:
            yield self.guard.place.file
            yield from (step.place.file for step in self.guard.through)
        yield from (call.file for call in self.calls)


@dataclass(frozen=True)
class Owners:
    """Says whose a file is, as seen from one source file."""

    source: str
    toolkit_folders: tuple[str, ...]
    system_headers: Collection[str]

    def of(self, file: str) -> Origin:
        if file.startswith(self.toolkit_folders):
            return "toolkit"
        if file in self.system_headers:
            return "system"
        folders = set(PurePath(file).parents) - set(PurePath(self.source).parents)
        is_foreign = any(_FOLDER_OF_OTHERS.fullmatch(folder.name) for folder in folders)
        return "dependency" if is_foreign else "project"
