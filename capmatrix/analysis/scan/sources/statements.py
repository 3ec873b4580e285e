"""The asm statements of a source text, each with its line and its requirement."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import pairwise, starmap
from operator import or_
from typing import Literal, TypeAlias

from capmatrix.analysis.scan.sources.site import Site, sites_in
from capmatrix.model.errors import CapmatrixError
from capmatrix.model.requirement import Requirement
from capmatrix.model.version import Release
from capmatrix.ptx.asm_body import MissingSemicolon
from capmatrix.ptx.cpp import shown
from capmatrix.ptx.inline_asm import BadPlaceholder, BuiltText, read_versions
from capmatrix.table.lookup.asm import read_inline_asm
from capmatrix.table.lookup.asm_paste import Undecided
from capmatrix.table.lookup.index import Composite, LookupResult
from capmatrix.table.lookup.opcode import IncompleteOpcode
from capmatrix.table.subjects import name_of
from capmatrix.table.table import Table

AsmKind: TypeAlias = Literal["works", "nowhere", "unknown", "macro", "not-ptx"]
"""It works on some target; it works on none; the table does not know it; a macro builds its
text; or it is for another processor."""

_FLOAT_CONSTRAINT = re.compile(r'"([=+&]*+)([fd])"(?=\s*+\()')
_LAST_ELIF = re.compile(r"#[ \t]*+elif\b[^\n]*+(?=[^#]*+#[ \t]*+endif\b)")
_ANY_OPERAND = re.compile(r'"[=+&]*+\w"\s*+\(')
_NAME = re.compile(r"(?<![\w.$])[A-Za-z_$][\w$]*+")
_MOST_DECLARATIONS = 100


@dataclass(frozen=True)
class Judgement:
    kind: AsmKind
    found: LookupResult | Undecided | None = None
    """What the statement is in the table, if it works somewhere."""
    reason: str | None = None
    """For `nowhere`, `unknown` and `macro`, the cause in words."""

    @property
    def cases(self) -> Sequence[LookupResult]:
        """There are several if a number or an `#if` inside the statement decides what it is."""
        if isinstance(self.found, Undecided):
            return [case for _, case in self.found.cases]
        return [self.found] if self.found else []

    def requirement(self, release: Release | None = None) -> Requirement | None:
        """Where at least one of its cases works. None unless the kind is `works`."""
        each = [case.claim(release).requirement for case in self.cases]
        return reduce(or_, each) & each[0].grid.existing if each else None


@dataclass(frozen=True)
class SourceAsm:
    site: Site
    judgement: Judgement

    @property
    def line(self) -> int:
        """The line of its keyword."""
        return self.site.line

    @property
    def last_line(self) -> int:
        return self.line + self.site.source.count("\n")

    @property
    def text(self) -> str:
        """The start of its PTX, or of its C++ if a macro builds the PTX, on one line."""
        template = "" if self.judgement.kind == "macro" else self.site.template.strip()
        return shown(template or self.site.source.replace("\\\n", " "))


def asm_statements(table: Table, source: str) -> list[SourceAsm]:
    """`source` has LF line ends. It may be a preprocessor's output; its line markers are skipped.

    Statements in comments and under `#if 0` are left out. No other condition is evaluated.
    """
    sites = list(sites_in(source))
    statements = []
    for number, site in enumerate(sites):
        judgement = _judge(table, site.source)
        if judgement.kind in ("nowhere", "unknown"):
            judgement = _among_neighbours(table, sites, number) or judgement
        statements.append(SourceAsm(site, judgement))
    return statements


@lru_cache(maxsize=20_000)
def _judge(table: Table, source: str) -> Judgement:
    site = Site(1, source)
    try:
        found = read_inline_asm(table.index, source)
        _require_operands(site)
    except BuiltText as error:
        return Judgement("macro", reason=str(error))
    except CapmatrixError as error:
        is_refused = _is_refused(table, site, error)
        judgement = Judgement("nowhere" if is_refused else "unknown", reason=str(error))
    else:
        if _works_somewhere(table, judgement := Judgement("works", found)):
            return judgement
        judgement = _unless_bits_work(table, site, _why_nowhere(judgement.cases[0]))
    if site.is_cut_by_branches:
        return Judgement("macro", reason="#if lines choose where this asm statement starts or ends")
    # An #if that has #elif lines but no #else is not meant for any other case.
    with_else = _LAST_ELIF.sub("#else", source)
    if with_else != source and (complete := _works(table, with_else)):
        return complete
    return judgement if site.is_like_ptx(table.index) else Judgement("not-ptx")


def _require_operands(site: Site) -> None:
    """A paste may leave its operands out, but in a source nvcc then copies `%0` as it is."""
    if _ANY_OPERAND.search(site.source) or not site.source.endswith(")") or site.declarations:
        return
    if not read_versions(site.source)[0].statements[0].is_whole:
        raise BadPlaceholder("this asm statement has placeholders such as %0, but no operands")


def _works_somewhere(table: Table, judgement: Judgement) -> bool:
    """A quirk may let one release take what the others refuse."""
    return any(map(judgement.requirement, [None, *table.toolkits]))


def _works(table: Table, source: str) -> Judgement | None:
    with suppress(CapmatrixError):
        judgement = Judgement("works", read_inline_asm(table.index, source))
        return judgement if _works_somewhere(table, judgement) else None
    return None


def _is_refused(table: Table, site: Site, error: CapmatrixError) -> bool:
    """Whether the fault is certain, and not a gap in the table or in one `#if` branch alone."""
    if site.has_branches:
        return False
    return isinstance(error, BadPlaceholder | IncompleteOpcode | MissingSemicolon)


def _unless_bits_work(table: Table, site: Site, reason: str) -> Judgement:
    as_bits = _FLOAT_CONSTRAINT.sub(
        lambda match: f'"{match[1]}{"r" if match[2] == "f" else "l"}"', site.source
    )
    if as_bits != site.source and _works(table, as_bits):
        caveat = 'but from compute_100 on, nvcc gives "f" and "d" registers of plain bits'
        return Judgement("unknown", reason=f"{reason}; {caveat}")
    return Judgement("nowhere", reason=reason)


def _why_nowhere(found: LookupResult) -> str:
    parts = found.parts if isinstance(found, Composite) else [found]
    for part in parts:
        if illegal := part.claim().illegal:
            return f"{name_of(part)} is illegal: {illegal}"
    needs = {part.claim().requirement: name_of(part) for part in parts}
    each = (f"{name} needs {requirement}" for requirement, name in needs.items())
    return f"no target has all of it: {'; '.join(each)}"


def _among_neighbours(table: Table, sites: Sequence[Site], number: int) -> Judgement | None:
    """One asm statement may declare what a later one uses, or end what an earlier one began."""
    site = sites[number]
    if any(starmap(_goes_on_in, pairwise(sites[max(number - 1, 0) : number + 2]))):
        return Judgement("macro", reason="several asm statements build this PTX statement")
    names = set(_NAME.findall(site.template))
    declarations = [
        declaration.replace("%%", "%")
        for earlier in sites[max(number - _MOST_DECLARATIONS, 0) : number]
        for declaration in earlier.declarations
        if any(name.startswith(tuple(_NAME.findall(declaration))) for name in names)
    ]
    if not declarations:
        return None
    text = " ".join(" ".join(dict.fromkeys(declarations)).split())
    return _works(table, f'asm("{text}"); {site.source}')


def _goes_on_in(first: Site, second: Site) -> bool:
    end, start = first.template.rstrip(), second.template.lstrip()
    is_open = bool(end) and not end.endswith(";")
    is_after_opcode = first.template.endswith(" ") and len(end.split()) == 1
    return is_open and (
        end.endswith((",", ".", "[")) or is_after_opcode or start.startswith((";", ",", "%", "["))
    )
