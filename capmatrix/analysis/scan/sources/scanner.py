"""Scan source files, and say what each asm statement in them needs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import get_args

from capmatrix.analysis.scan.accepted import AcceptedFindings, ScanCause
from capmatrix.analysis.scan.ptx.judge import ScanQuestion
from capmatrix.analysis.scan.section import Fault
from capmatrix.analysis.scan.sources.report import AsmCaseNeed, AsmEntry, SourceScan
from capmatrix.analysis.scan.sources.statements import AsmKind, SourceAsm, asm_statements
from capmatrix.disk.reading import as_text, read_bytes
from capmatrix.model.errors import FileError, either, reading
from capmatrix.model.requirement import Requirement
from capmatrix.model.version import Span
from capmatrix.report.words import at_ptx
from capmatrix.table.lookup.asm_paste import Undecided
from capmatrix.table.lookup.index import Composite, LookupResult
from capmatrix.table.subjects import name_of
from capmatrix.table.table import Table

MAX_SOURCE_SIZE = 64 * 2**20

_CAUSES: Mapping[AsmKind, ScanCause] = {"nowhere": "works nowhere", "unknown": "unknown"}


def read_source(path: Path) -> str:
    """Comments may be in any encoding that has ASCII in it."""
    with reading(path):
        return as_text(read_bytes(path, MAX_SOURCE_SIZE), "replace")


class SourceScanner:
    def __init__(self, table: Table, question: ScanQuestion, accepted: AcceptedFindings) -> None:
        self._table, self._accepted = table, accepted
        self._release = question.toolkit.release if question.toolkit else None
        self._asked = _cells_asked(table, question)

    def scan(self, files: Iterable[str]) -> tuple[SourceScan, list[Fault]]:
        entries, faults, read = [], [], 0
        for file in files:
            try:
                source = read_source(Path(file))
            except FileError as error:
                faults.append(Fault(file, error.line, error.cause))
                continue
            read += 1
            for cause in _CAUSES.values():
                self._accepted.note_checked(cause, file)
            entries += [self._entry(file, asm) for asm in asm_statements(self._table, source)]
        counts = Counter(entry.kind for entry in entries)
        each = {kind: counts[kind] for kind in get_args(AsmKind)}
        scan = SourceScan(None, read, list(self._asked), each, entries)
        if scan.open("nowhere"):
            scan.answer = "no"
        elif scan.open("unknown"):
            scan.answer = "unknown"
        elif counts["works"] or counts["nowhere"]:
            scan.answer = "yes"
        return scan, faults

    def _entry(self, file: str, asm: SourceAsm) -> AsmEntry:
        judgement = asm.judgement
        entry = AsmEntry(file, asm.line, judgement.kind, asm.text, judgement.reason)
        if cause := _CAUSES.get(judgement.kind):
            texts = [asm.site.template, asm.site.source]
            entry.accepted = self._accepted.accepting(cause, file, texts=texts)
        if (requirement := judgement.requirement(self._release)) is None:
            return entry
        entry.instruction = _narrowest_part(judgement.cases)
        entry.lacking = [name for name, cells in self._asked.items() if not requirement & cells]
        entry.requirement, entry.targets = self._in_words(asm, requirement)
        if isinstance(found := judgement.found, Undecided):
            entry.depends_on = found.depends_on
            needs = ((name, case.claim(self._release).requirement) for name, case in found.cases)
            entry.cases = [AsmCaseNeed(name, str(cells), bool(cells)) for name, cells in needs]
        return entry

    def _in_words(self, asm: SourceAsm, requirement: Requirement) -> tuple[str, list[str]]:
        words = str(requirement)
        if not requirement:
            # Only some releases take it, or only the one that was asked about refuses it.
            each = {it: asm.judgement.requirement(it) for it in self._table.toolkits}
            taking = {str(release): cells for release, cells in each.items() if cells}
            requirement = list(taking.values())[-1]
            words = f"{requirement}, with CUDA {either(taking)} only"
        return words, [target.name for target in requirement.targets]


def _cells_asked(table: Table, question: ScanQuestion) -> dict[str, Requirement]:
    """nvcc writes the newest PTX version that it has, so that is a target's default."""
    grid, toolkit, ptx = table.grid, question.toolkit, question.ptx
    cells = {}
    for target in question.targets or grid.existing.targets:
        version = table.version_for(target, ptx, toolkit)
        cell = grid.exactly({target: Span.through(version, version)})
        cells[target.name] = cell & (toolkit.builds if toolkit else grid.existing)
    if question.targets:
        return cells
    if not (toolkit or ptx):
        return {}
    name = f"{toolkit}{at_ptx(str(ptx or ''))}" if toolkit else f"PTX {ptx}"
    return {name: Requirement(grid, sum(cell.bits for cell in cells.values()))}


def _narrowest_part(cases: Iterable[LookupResult]) -> str:
    parts = [
        part for case in cases for part in (isinstance(case, Composite) and case.parts) or [case]
    ]
    # Of several that need the same, the last is what the others prepare.
    return name_of(min(parts[::-1], key=lambda part: part.claim().requirement.bits.bit_count()))
