"""What the table says of the page's rows, with each toolkit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import compress
from operator import or_

from packaging.version import Version

from capmatrix.model.feature import Feature
from capmatrix.model.form import Form
from capmatrix.model.operand import resolve
from capmatrix.model.requirement import Requirement
from capmatrix.model.rule import holds
from capmatrix.model.target import Target
from capmatrix.model.toolkit import Quirk, Toolkit
from capmatrix.model.verdict import Claim
from capmatrix.model.version import PtxVersion, Release
from capmatrix.report.page.data import (
    ClaimDisplay,
    LoweringText,
    PageClaims,
    Pool,
    PoolIndices,
    Profile,
    View,
)
from capmatrix.report.page.kinds import FormKinds
from capmatrix.report.page.outline import RowTree
from capmatrix.results.schema import ToolkitInfo
from capmatrix.table.table import Table


@dataclass(frozen=True, eq=False)
class ToolkitView:
    """The table as it applies to one toolkit, or to several together and then without quirks."""

    name: str
    label: str
    release: Release | None
    builds: Requirement
    toolkits: Sequence[str] = ()

    def page_view(self, targets: Sequence[Target | None]) -> View:
        built = (self.builds.versions(target) if target else [] for target in targets)
        newest = [str(versions[-1]) if versions else None for versions in built]
        release = str(self.release) if self.release else None
        return View(self.name, self.label, release, list(self.toolkits), newest)


def table_views(table: Table, only: Toolkit | None) -> list[ToolkitView]:
    toolkits = [only] if only else [*table.toolkits.values()][::-1]
    views = [
        ToolkitView(str(toolkit.release), str(toolkit), toolkit.release, toolkit.builds)
        for toolkit in toolkits
    ]
    return views if only else [ToolkitView("", "Any toolkit", None, table.grid.existing), *views]


def results_views(table: Table, toolkits: Sequence[ToolkitInfo]) -> list[ToolkitView]:
    by_version = {info.version: info for info in toolkits}
    views = []
    for version in sorted(by_version, key=Version, reverse=True):
        info = by_version[version]
        newest = PtxVersion.parse(info.newest_ptx)
        toolkit = table.toolkit_like(Release.parse(version), info.targets, newest)
        views.append(
            ToolkitView(version, f"ptxas {version}", toolkit.release, toolkit.builds, [version])
        )
    if len(views) < 2:
        return views or table_views(table, None)[:1]
    builds = reduce(or_, (view.builds for view in views)) & table.grid.existing
    return [
        ToolkitView("", f"All ({len(views)})", None, builds, [view.name for view in views]),
        *views,
    ]


@dataclass(frozen=True, eq=False)
class _Eras:
    """The releases, grouped by which of some quirks they have. None stands for having none."""

    firsts: Sequence[Release | None]
    like: Mapping[Release | None, Release | None]
    """For each release, the first of its group."""


class ClaimPools:
    """Works out each claim and lowering once, because thousands of forms share a few of them."""

    def __init__(
        self, table: Table, views: Sequence[ToolkitView], targets: Sequence[Target | None]
    ) -> None:
        """`targets` has None for a column that the table lacks."""
        self._toolkits, self._views, self._targets = table.toolkits, views, targets
        self._release_sets: Pool[PoolIndices] = Pool(())
        self._release_rows: Pool[PoolIndices] = Pool()
        self._versions: Pool[tuple[PtxVersion, ...]] = Pool(())
        self._displays: Pool[ClaimDisplay] = Pool()
        self._becomes: Pool[LoweringText | None] = Pool(None)
        self._lowerings: Pool[PoolIndices] = Pool()
        self._profiles: Pool[Profile | None] = Pool(None)
        self._profile_of: dict[object, int] = {}
        self._lowerings_of: dict[object, PoolIndices] = {}
        self.kinds = cache(FormKinds)
        self._eras = cache(self._eras_of)
        self._in_every_view = cache(self._displays_and_releases)
        self._display = cache(self._add_display)
        self._releases = cache(self._add_releases)
        self._by_column = cache(self._versions_by_column)
        self._columns_with = cache(self._columns_having)
        self._requirement_text = cache(str)

    def claims(self, rows: RowTree) -> PageClaims:
        of_forms = list(map(self.profile, rows.forms))
        of_forms += [0] * (len(rows.outline.ids) - len(of_forms))
        of_features = [self._add_profile(feature) for feature, _ in rows.features.values()]
        return PageClaims(
            list(map(str, self._toolkits)),
            self._release_sets.values(),
            self._release_rows.values(),
            [tuple(map(str, versions)) for versions in self._versions.values()],
            self._displays.values(),
            self._becomes.values(),
            self._lowerings.values(),
            self._profiles.values(),
            of_forms,
            of_features,
        )

    def profile(self, form: Form) -> int:
        entry = form.instruction
        has_kind = form.is_legal and not (entry.departures or form.immediates)
        key = (entry, self.kinds(entry).of(form.values)) if has_kind else form
        if key not in self._profile_of:
            self._profile_of[key] = self._add_profile(form, self._lowerings_by_view(form))
        return self._profile_of[key]

    def _add_profile(self, subject: Form | Feature, lowerings: PoolIndices = ()) -> int:
        forms = [subject] if isinstance(subject, Form) else subject.core
        eras = self._eras(frozenset(it.quirk for form in forms for it in form.amendments))
        claims = tuple(map(subject.claim, eras.firsts))
        return self._profiles.add(Profile(*self._in_every_view(eras, claims), lowerings))

    def _eras_of(self, quirks: frozenset[Quirk]) -> _Eras:
        """Only a quirk makes a claim depend on the release."""
        firsts: dict[frozenset[Quirk], Release | None] = {frozenset(): None}
        releases = [*self._toolkits, *(view.release for view in self._views if view.release)]
        like: dict[Release | None, Release | None] = {None: None}
        for release in releases:
            applying = frozenset(quirk for quirk in quirks if release in quirk.toolkits)
            like[release] = firsts.setdefault(applying, release)
        return _Eras(list(firsts.values()), like)

    def _displays_and_releases(
        self, eras: _Eras, claims: tuple[Claim, ...]
    ) -> tuple[PoolIndices, int]:
        by_first = dict(zip(eras.firsts, claims, strict=True))
        displays = (self._display(by_first[eras.like[view.release]], view) for view in self._views)
        requirements = (by_first[eras.like[release]].requirement for release in self._toolkits)
        return tuple(displays), self._releases(tuple(requirements))

    def _add_releases(self, requirements: Sequence[Requirement]) -> int:
        """By column, the releases that build it. `requirements` has one for each release."""
        having = [
            self._columns_with(requirement & toolkit.builds)
            for requirement, toolkit in zip(requirements, self._toolkits.values(), strict=True)
        ]
        places = range(len(having))
        sets = (tuple(compress(places, column)) for column in zip(*having, strict=True))
        return self._release_rows.add(tuple(map(self._release_sets.add, sets)))

    def _columns_having(self, supported: Requirement) -> list[bool]:
        having = set(supported.targets)
        return [target in having for target in self._targets]

    def _add_display(self, claim: Claim, view: ToolkitView) -> int:
        supported = claim.requirement & view.builds
        # A form that is newer than the toolkit is missing on every target, so it does not make
        # a row partial.
        is_buildable = bool(supported) or view.builds is claim.requirement.grid.existing
        expected = is_buildable and not claim.undefined
        text, remarks = self._requirement_text(claim.requirement), tuple(_remarks(claim))
        versions = self._by_column(supported)
        display = ClaimDisplay(text, versions, expected, remarks, bool(claim.undefined))
        return self._displays.add(display)

    def _versions_by_column(self, supported: Requirement) -> PoolIndices:
        rows = (supported.versions(target) if target else () for target in self._targets)
        return tuple(self._versions.add(tuple(row)) for row in rows)

    def _lowerings_by_view(self, form: Form) -> PoolIndices:
        expectations = [
            expectation
            for expectation in form.instruction.expectations
            if holds(expectation.when, form.choice) and not form.is_undefined
        ]
        key = tuple(
            (expectation, resolve(expectation.becomes, form.choice)) for expectation in expectations
        )
        if key not in self._lowerings_of:
            rows: dict[object, int] = {}
            indices = []
            for release in (view.release for view in self._views):
                # Releases to which the same expectations apply share a row.
                applicable = release and tuple(
                    release in expectation.toolkits for expectation in expectations
                )
                if applicable not in rows:
                    row = tuple(
                        self._add_lowering(form, target, release) for target in self._targets
                    )
                    rows[applicable] = self._lowerings.add(row)
                indices.append(rows[applicable])
            self._lowerings_of[key] = tuple(indices)
        return self._lowerings_of[key]

    def _add_lowering(self, form: Form, target: Target | None, release: Release | None) -> int:
        lowering = form.lowering(target, release) if target else None
        return self._becomes.add(
            LoweringText(lowering.quality, str(lowering)) if lowering else None
        )


def _remarks(claim: Claim) -> Iterator[tuple[str, str]]:
    if claim.illegal:
        yield "Illegal", claim.illegal
    if claim.undefined:
        yield "Undefined", claim.undefined
    if claim.unchecked:
        yield "Unchecked", "known from ptxas alone; not checked against the manual"
    yield from (("Quirk", str(quirk)) for quirk in claim.quirks)
