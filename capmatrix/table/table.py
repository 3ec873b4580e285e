"""The loaded table, and the questions that it answers."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import TypeAlias

from capmatrix.model.build import Build
from capmatrix.model.errors import CapmatrixError, either
from capmatrix.model.feature import Feature
from capmatrix.model.form import Form
from capmatrix.model.gpu import GpuDevice
from capmatrix.model.instruction import Instruction
from capmatrix.model.requirement import Grid, Requirement
from capmatrix.model.rule import FormSelector, holds
from capmatrix.model.target import Target
from capmatrix.model.toolkit import Toolkit
from capmatrix.model.verdict import Verdict
from capmatrix.model.version import PtxVersion, Release, Span
from capmatrix.table.enumerate import enumerate_forms
from capmatrix.table.hardware.archlist import ArchLists, Native
from capmatrix.table.hardware.old import OldTargetError, OldToolkitError, old_targets, old_toolkits
from capmatrix.table.hardware.pytorch import pytorch
from capmatrix.table.lookup.index import FormIndex
from capmatrix.table.lookup.ops import OpIndex
from capmatrix.table.lookup.patterns import FormPatterns
from capmatrix.table.subjects import Subject, find_subject, unknown_name, verdict_on

DATA = Path(__file__).parent / "data"
"""The folder of the built-in table."""

_QUIRKS = "quirks:"

TargetSpelling: TypeAlias = str | int | tuple[int, int] | Target


@dataclass(frozen=True, eq=False)
class Table:
    grid: Grid
    toolkits: Mapping[Release, Toolkit]
    instructions: Mapping[str, Instruction]
    features: Mapping[str, Feature]
    index: FormIndex
    digest: str
    _forms: dict[Instruction, tuple[Form, ...]] = field(default_factory=dict, repr=False)

    @cached_property
    def targets(self) -> Mapping[str, Target]:
        return {target.name: target for target in self.grid.targets}

    def target(self, spelling: TargetSpelling) -> Target:
        """A target, or an arch list of one."""
        if known := self.targets.get(str(spelling)):
            return known
        first, *others = found = self.targets_in([spelling])
        if others:
            names = either(map(str, found), "and")
            raise CapmatrixError(f'"{spelling}" names {names}, but one target is wanted here')
        return first

    def targets_in(
        self,
        texts: Iterable[TargetSpelling],
        toolkit: Toolkit | None = None,
        native: Native | None = None,
    ) -> list[Target]:
        """The targets in any mix of single targets and arch lists, sorted by number."""
        return self.build(texts, toolkit, native).targets

    def build(
        self,
        texts: Iterable[TargetSpelling],
        toolkit: Toolkit | None = None,
        native: Native | None = None,
        *,
        old: bool = False,
    ) -> Build:
        """The cubins and PTX that arch lists ask for. `all` is `toolkit`'s, else the newest's.

        A target that is older than the table raises `OldTargetError`, unless `old` is set.
        """
        newest = self.toolkits[max(self.toolkits)]
        return ArchLists(self.targets, newest, toolkit, native, old).read(texts)

    def targets_of(self, gpu: GpuDevice, toolkit: Toolkit | None = None) -> list[Target]:
        """The targets of a GPU's compute capability, the most capable last.

        If `toolkit` builds any of them, only those are returned.
        """
        number = self.as_seen_by(gpu, toolkit).number
        matching = [target for target in self.grid.targets if target.number == number]
        if not matching and (old := old_targets().get(f"sm_{number}")):
            raise OldTargetError(old, self.grid.targets[0], gpu.name)
        if not matching:
            raise CapmatrixError(f"the table has no target of compute capability {gpu.capability}")
        return [
            target for target in matching if toolkit and toolkit.builds.versions(target)
        ] or matching

    def as_seen_by(self, gpu: GpuDevice, toolkit: Toolkit | None) -> GpuDevice:
        """A GPU as this toolkit treats it.

        A named Thor is 10.1 before CUDA 13, and Orin loads other GPUs' cubins from CUDA 13.2 on.
        """
        if toolkit is None:
            return gpu
        built = [] if gpu.uuid else toolkit.builds.targets
        former = (target.number for target in built if target.renamed == f"sm_{gpu.number}")
        since = pytorch().unified.get(gpu.number)
        unified = since is not None and toolkit.release >= since
        return replace(gpu, number=next(former, gpu.number), unified=unified)

    def version(self, spelling: object) -> PtxVersion:
        version = PtxVersion.parse(spelling)
        if version not in self.grid.versions:
            hint = _neighbours(version, self.grid.versions)
            if toolkit := self.toolkits.get(Release(*version)):
                hint = f"; it is a CUDA release, whose newest PTX version is {toolkit.newest_ptx}"
            raise CapmatrixError(f"the table has no PTX version {version}{hint}")
        return version

    def toolkit(self, spelling: object) -> Toolkit:
        """Raises `OldToolkitError` for a release that is older than the table."""
        release, first = Release.parse(spelling), min(self.toolkits)
        if release in self.toolkits:
            return self.toolkits[release]
        is_ptx = PtxVersion(*release) in self.grid.versions
        if release in self.old_toolkits:
            hint = f"; if you mean PTX {release}, give it as --ptx" if is_ptx else ""
            raise OldToolkitError(release, first, hint)
        hint = _neighbours(release, self.toolkits)
        if is_ptx:
            hint = f"; it is a PTX version, and toolkits begin with CUDA {first}"
        raise CapmatrixError(f"the table has no toolkit {release}{hint}")

    @cached_property
    def old_toolkits(self) -> Mapping[Release, Toolkit]:
        """The releases before the table's first. They say what builds and loads, and no more."""
        return old_toolkits(self.grid, min(self.toolkits))

    def toolkit_or_none(self, spelling: object) -> Toolkit | None:
        return None if spelling is None else self.toolkit(spelling)

    def toolkit_or_old(self, spelling: object) -> Toolkit | None:
        """Like `toolkit_or_none`, but it also takes a release that is older than the table."""
        try:
            return self.toolkit_or_none(spelling)
        except OldToolkitError as old:
            return self.old_toolkits[old.release]

    def toolkit_like(
        self, release: Release, targets: Collection[str], newest_ptx: PtxVersion | None
    ) -> Toolkit:
        """The toolkit of a ptxas binary.

        If the table lacks its release, the toolkit has the targets and PTX versions that both the
        binary and the table know.
        """
        if release in self.toolkits:
            return self.toolkits[release]
        newest = max(v for v in self.grid.versions if v <= (newest_ptx or v))
        spans = {
            t: Span.through(t.first_ptx, newest) for t in self.grid.targets if t.name in targets
        }
        return Toolkit(release, newest, self.grid.exactly(spans))

    @cached_property
    def feature_names(self) -> Mapping[str, Feature]:
        features = self.features.values()
        return {
            name.lower(): feature
            for feature in features
            for name in (feature.name, *feature.aliases)
        }

    def feature(self, name: str) -> Feature | None:
        return self.feature_names.get(name.strip().lower())

    def subject(self, what: str | Form) -> Subject:
        """What a name, an opcode, a form's id or a statement stands for."""
        return what if isinstance(what, Form) else find_subject(self, what)

    @cached_property
    def ops(self) -> OpIndex:
        return OpIndex(self.instructions.values(), self.forms_of)

    def supports(
        self,
        what: str | Form,
        target: TargetSpelling,
        ptx: object = None,
        *,
        toolkit: object = None,
    ) -> Verdict:
        """For an arch list, the verdict on the first target that lacks it, or else on the last."""
        subject = self.subject(what)
        chosen = self.toolkit_or_none(toolkit)
        known = self.targets.get(str(target))
        for on in [known] if known else self.targets_in([target], chosen):
            verdict = verdict_on(subject, on, self.version_for(on, ptx, chosen), chosen)
            if not verdict:
                break
        return verdict

    def version_for(self, target: Target, ptx: object, toolkit: Toolkit | None) -> PtxVersion:
        """`ptx` if it is given, else the toolkit's newest version, else the target's newest."""
        if ptx is not None:
            return self.version(ptx)
        return toolkit.newest_ptx if toolkit else self._newest[target.name]

    @cached_property
    def _newest(self) -> Mapping[str, PtxVersion]:
        existing = self.grid.existing
        return {target.name: existing.versions(target)[-1] for target in existing.targets}

    def requirement(self, what: str | Form) -> Requirement:
        return self.subject(what).claim().requirement & self.grid.existing

    def forms_of(self, instruction: Instruction) -> tuple[Form, ...]:
        if instruction not in self._forms:
            self._forms[instruction] = enumerate_forms(instruction)
        return self._forms[instruction]

    def forms(self, pattern: str) -> list[Form]:
        """The forms under a feature, an instruction's name, a mnemonic or a glob on ids.

        A word that is several of these, as `tcgen05` is, selects the forms of all.
        """
        if pattern.startswith(_QUIRKS):
            return self._in_families_with_quirks(pattern.removeprefix(_QUIRKS))
        feature = self.feature(pattern)
        patterns = [*(feature.patterns if feature else ()), pattern.strip()]
        if forms := self.matching(patterns) or self._with_modifiers(pattern.strip()):
            return forms
        if of_op := self.ops.forms(pattern.strip()):
            return list(of_op)
        raise unknown_name(
            self, pattern, "a feature, an instruction or a pattern that matches a form"
        )

    @cached_property
    def patterns(self) -> FormPatterns:
        return FormPatterns(self.instructions)

    def matching(self, patterns: Iterable[str]) -> list[Form]:
        return list(_matching(self, tuple(patterns)))

    def each_matching(self, patterns: Iterable[str]) -> Iterator[Form]:
        chosen = self.patterns.selectors(patterns).items()
        return (
            form
            for entry, selectors in chosen
            for form in _selected(self.forms_of(entry), selectors)
        )

    def _in_families_with_quirks(self, spelling: str) -> list[Form]:
        toolkit = self.toolkit(spelling)
        files = [
            f"{entry.family}.toml"
            for entry in self.instructions.values()
            if any(toolkit.release in amendment.quirk.toolkits for amendment in entry.amendments)
        ]
        if not files:
            raise CapmatrixError(f"no instruction has a quirk in {toolkit}")
        return self.matching(dict.fromkeys(files))

    def _with_modifiers(self, opcode: str) -> list[Form]:
        """For a name such as `mad.cc`, whose forms have other modifiers in between."""
        first, *words = opcode.split(".")
        forms = self.matching([first]) if words else []
        return [form for form in forms if set(words) <= set(form.opcode.split("."))]


def _selected(forms: Sequence[Form], selectors: Sequence[FormSelector]) -> Iterable[Form]:
    """Like asking `is_selected` of each form, but without a call for each form and selector."""
    is_selected = [False] * len(forms)
    for selector in selectors:
        places: Iterable[int] = range(len(forms))
        if selector.ids:
            places = compress(places, map(selector.ids.match, map(attrgetter("id"), forms)))
        for place in places:
            if not selector.when or holds(selector.when, forms[place].choice):
                is_selected[place] = not selector.takes_away
    return compress(forms, is_selected)


# The matrix of each toolkit, and the page, all ask for the forms of every feature.
@lru_cache(maxsize=512)
def _matching(table: Table, patterns: tuple[str, ...]) -> tuple[Form, ...]:
    return tuple(table.each_matching(patterns))


def _neighbours(wanted: tuple[int, int], known: Iterable[tuple[int, int]]) -> str:
    ordered = sorted(known)
    around = [v for v in ordered if v < wanted][-1:] + [v for v in ordered if v > wanted][:1]
    return f" (did you mean {either(map(str, around))}?)"
