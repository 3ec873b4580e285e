"""Find the asm that a target has and does not get, although a comparable target gets it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from capmatrix.analysis.scan.guards.branches import IfBranch, SourceFiles
from capmatrix.analysis.scan.guards.compilers import CudaCompiler
from capmatrix.analysis.scan.guards.hits import Hit, Owners
from capmatrix.analysis.scan.guards.locate import Dropping
from capmatrix.analysis.scan.guards.preprocessed import AsmSite, Preprocessed
from capmatrix.analysis.scan.guards.report import GuardedStatement, Place, SourceGuard
from capmatrix.model.errors import CapmatrixError
from capmatrix.model.requirement import Requirement
from capmatrix.model.target import Target
from capmatrix.ptx.cpp import shown, unescaped
from capmatrix.table.lookup.asm import read_inline_asm
from capmatrix.table.lookup.asm_paste import Undecided
from capmatrix.table.lookup.index import LookupResult
from capmatrix.table.subjects import name_of
from capmatrix.table.table import Table

_STRINGS = re.compile(r'\w[\w\s]*+\(((?:\s*+"(?:[^"\\]++|\\.)*+")*+)')
_FIRST_WORD = re.compile(r'(?:^|[;{])[\s"]*+([a-z]\w*+)\.')


class AsmNeeds(dict[str, LookupResult | Undecided | None]):
    """What the text of each asm statement needs, or None if it cannot be read."""

    def __init__(self, table: Table) -> None:
        self._index = table.index
        self._by_first_word: dict[str, Requirement] = {}
        for entry in table.instructions.values():
            word = entry.mnemonic.partition(".")[0]
            others = self._by_first_word.get(word, table.grid.nowhere)
            self._by_first_word[word] = others | (
                entry.rules[0].requirement or table.grid.everywhere
            )

    def __missing__(self, text: str) -> LookupResult | Undecided | None:
        try:
            self[text] = read_inline_asm(self._index, text)
        except CapmatrixError:
            self[text] = None
        return self[text]

    def is_ruled_out(self, text: str, target: Target) -> bool:
        """Whether the target has no instruction that starts as one of its statements does.

        This spares reading thousands of `wgmma` statements, with hundreds of operands each.
        """
        strings = _STRINGS.match(text)
        words = _FIRST_WORD.findall(unescaped(strings[1])) if strings else ()
        known = (self._by_first_word[word] for word in words if word in self._by_first_word)
        return not all(requirement.has_target(target) for requirement in known)


def group_of(guard: SourceGuard | None, statement: Place) -> tuple[object, ...]:
    """Equal for the `#if` lines that test the same macro in the same way, in whatever file."""
    if not guard:
        return (statement,)
    if not guard.through:
        return (guard.place,)
    macro = guard.through[0].macro
    plain = (f"#if {macro}", f"#ifdef {macro}", f"#if defined({macro})", f"#if defined {macro}")
    is_plain = guard.text in plain or not guard.text.startswith("#")
    return guard.through[0].place, macro, is_plain or guard.text


@dataclass
class NarrowSearch:
    """For one source file and one target."""

    target: Target
    units: Mapping[Target, Preprocessed]
    compiler: CudaCompiler
    files: SourceFiles
    needs: AsmNeeds
    owners: Owners

    def __post_init__(self) -> None:
        self._unit = self.units[self.target]
        others = sorted((it for it in self.units if it != self.target), key=self._distance)
        self._finders = {it: Dropping(self.files, self.units[it], self._unit) for it in others}
        self._keepers: dict[AsmSite, list[Target]] = {}
        for other in others:
            for site in self.units[other].sites:
                if site not in self._unit.sites:
                    self._keepers.setdefault(site, []).append(other)
        self._kept: dict[str, list[AsmSite]] = {}
        for site in self._unit.sites:
            self._kept.setdefault(site.place.file, []).append(site)

    def _distance(self, other: Target) -> tuple[bool, int]:
        """A guard was most likely written for an older target."""
        return other.number > self.target.number, abs(other.number - self.target.number)

    def unread(self) -> list[Place]:
        sites = (it for it in self._keepers if not self.needs.is_ruled_out(it.text, self.target))
        return [site.place for site in sites if self.needs[site.text] is None]

    def hits(self) -> list[Hit]:
        hits: list[Hit] = []
        lacking: Counter[tuple[object, ...]] = Counter()
        for site, keepers in self._keepers.items():
            is_ruled_out = self.needs.is_ruled_out(site.text, self.target)
            need = None if is_ruled_out else self.needs[site.text]
            if not is_ruled_out and (need is None or self._needs_no_guard(need)):
                continue
            finder = self._finders[keepers[0]]
            guard = finder.guard_at(site.place)
            if need is None or not self._has(self.target, need):
                lacking[group_of(guard, site.place)] += 1
            elif not self._is_replaced(site, need, finder.branch_at(site.place)):
                hits.append(self._hit(site, need, guard))
        return [replace(it, lacking=lacking[group_of(it.guard, it.statement.place)]) for it in hits]

    def _hit(self, site: AsmSite, need: LookupResult | Undecided, guard: SourceGuard | None) -> Hit:
        claim = need.claim(self.compiler.toolkit.release)
        requirement = f"{name_of(need)} needs {claim.requirement}"
        statement = GuardedStatement(site.place, shown(site.text), name_of(need), requirement, None)
        origin = self.owners.of((guard or site).place.file)
        source, kept_on = self.owners.source, self._keepers[site]
        return Hit("too narrow", self.target, source, statement, need, guard, origin, (), kept_on)

    def _has(self, target: Target, need: LookupResult | Undecided) -> bool:
        return bool(self.compiler.judge(need.id, need.claim(self.compiler.toolkit.release), target))

    def _needs_no_guard(self, need: LookupResult | Undecided) -> bool:
        """A `trap` or a `mov` is guarded only because of the code around it."""
        requirement = need.claim().requirement
        return requirement.targets == list(requirement.grid.targets)

    def _is_replaced(
        self, site: AsmSite, need: LookupResult | Undecided, branch: IfBranch | None
    ) -> bool:
        """Whether the target gets the same instruction instead, or one that a keeper lacks.

        The dropped statement is then the fallback for those that lack it.
        """
        keepers = self._keepers[site]
        return any(
            name_of(other) == name_of(need)
            or not all(self._has(keeper, other) for keeper in keepers)
            for other in self._instead(site, branch, keepers)
        )

    def _instead(
        self, site: AsmSite, branch: IfBranch | None, keepers: Sequence[Target]
    ) -> Iterator[LookupResult | Undecided]:
        for kept in self._kept.get((branch or site).place.file, ()):
            is_near = branch.is_beside(kept.place) if branch else kept.place == site.place
            is_other = is_near and kept not in self.units[keepers[0]].sites
            if is_other and (need := self.needs[kept.text]) and self._has(self.target, need):
                yield need
