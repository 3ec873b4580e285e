"""Which forms and targets a run covers. Nothing here depends on the machine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from msgspec import Struct

from capmatrix.model.errors import CapmatrixError, suggestion
from capmatrix.model.feature import Feature
from capmatrix.model.form import Form
from capmatrix.model.instruction import Instruction
from capmatrix.model.requirement import Requirement
from capmatrix.model.rule import FormSelector
from capmatrix.model.target import Target
from capmatrix.model.version import PtxVersion, Span
from capmatrix.reference.registry import reference_of, why_not_executed
from capmatrix.results.driver_facts import RequiredLaunch
from capmatrix.results.store.recording import Recording, read_recording
from capmatrix.runner.cache import KeyParts, RunCache
from capmatrix.runner.known_issues import IssueEntry, read_issues
from capmatrix.runner.options import Options
from capmatrix.runner.selection import selection_of
from capmatrix.table.hardware.archlist import is_arch_list
from capmatrix.table.load import load_table
from capmatrix.table.read.lint import lint
from capmatrix.table.table import Table

T = TypeVar("T")


class ExecutionScope(Struct):
    """What of one family a GPU could execute."""

    targets: frozenset[str]
    """The targets that support some form that has a reference."""
    not_executed: dict[str, list[str]]
    """The ids of the forms that no GPU would execute, grouped by the reason."""


@dataclass(frozen=True, eq=False)
class Plan:
    table: Table
    options: Options
    targets: tuple[Target, ...]
    chosen: frozenset[Form] | None
    """The forms that `--only` selects, or None for all forms."""
    call_names: tuple[str, ...] = ()
    """The globs with which an audit selects calls by their names, besides those for `chosen`."""
    _obstacles: dict[str, dict[str | None, list[Form]]] = field(default_factory=dict)
    _scopes: dict[str, ExecutionScope] = field(default_factory=dict)

    @classmethod
    def of(cls, options: Options, table: Table | None = None) -> "Plan":
        """Pass `table` if the table that the options name is already loaded."""
        table = table or load_table(options.tables)
        targets = tuple(table.targets_in(options.targets) or table.grid.targets)
        forms, call_names = selection_of(table, options.only, options.audit)
        return cls(table, options, targets, forms if options.only else None, call_names)

    @cached_property
    def families(self) -> dict[str, list[Instruction]]:
        wanted = {form.instruction for form in self.chosen or ()}
        families: dict[str, list[Instruction]] = {}
        for instruction in self.table.instructions.values():
            if instruction in wanted or self.chosen is None:
                families.setdefault(instruction.family, []).append(instruction)
        return families

    @cached_property
    def cache(self) -> RunCache:
        return RunCache(not self.options.no_cache)

    def remembered(self, name: KeyParts, kind: type[T], compute: Callable[[], T]) -> T:
        """Cache what follows from the table, the chosen forms and targets, and `name` alone.

        An unchanged rerun then need not list the table's forms.
        """
        # The table's digest covers its files' text, but not their names, which name the families.
        families = [instruction.family for instruction in self.table.instructions.values()]
        targets = [target.name for target in self.targets]
        chosen = self.options.only, self.options.audit
        key = [name, self.table.digest, families, targets, chosen]
        return self.cache.remembered(key, kind, compute)

    def forms(self, instruction: Instruction) -> list[Form]:
        return [form for form in self.table.forms_of(instruction) if self.includes(form)]

    def includes(self, form: Form) -> bool:
        return self.chosen is None or form in self.chosen

    def covers(self, target: Target, features: Sequence[Feature]) -> bool:
        """Whether the run includes a hand-written test."""
        return target in self.targets and self.selects(features)

    def selects(self, features: Sequence[Feature]) -> bool:
        """`--only` selects a hand-written test by the features that it needs."""
        named = any(all(map(self.includes, feature.core)) for feature in features)
        return named or self.chosen is None

    @cached_property
    def issues(self) -> list[IssueEntry]:
        path = self.options.known_issues
        return read_issues(path, self.table) if path else []

    def executable(self, family: str) -> list[Form]:
        return self._by_obstacle(family).get(None, [])

    def execution_scope(self, family: str) -> ExecutionScope:
        if family not in self._scopes:
            self._scopes[family] = self.remembered(
                ["execution", family], ExecutionScope, lambda: self._execution_scope(family)
            )
        return self._scopes[family]

    def _execution_scope(self, family: str) -> ExecutionScope:
        requirements = {form.claim().requirement for form in self.executable(family)}
        groups = self._by_obstacle(family).items()
        return ExecutionScope(
            frozenset(target.name for cells in requirements for target in cells.targets),
            {reason: [form.id for form in forms] for reason, forms in groups if reason},
        )

    def _by_obstacle(self, family: str) -> dict[str | None, list[Form]]:
        if family not in self._obstacles:
            groups = self._obstacles[family] = {}
            for instruction in self.families[family]:
                for form in self.forms(instruction):
                    groups.setdefault(why_not_executed(form), []).append(form)
        return self._obstacles[family]

    @cached_property
    def recording(self) -> Recording | None:
        """The recording that takes the GPU's place in a replay."""
        return read_recording(self.options.replay) if self.options.replay else None

    def required_cells(self, name: str) -> Requirement:
        """The cells of which a GPU must run at least one, to meet `--require NAME`.

        The name is `gpu`, a list of targets or a feature.
        """
        grid = self.table.grid
        if name.lower() == "gpu":
            return grid.existing & grid.exactly(dict.fromkeys(self.targets, Span()))
        if feature := self.table.feature(name):
            return grid.existing & feature.claim().requirement
        if not is_arch_list(name):
            hint = suggestion(name, ["gpu", "ptxas", *self.table.features])
            raise CapmatrixError(
                f'cannot require "{name}": it is not gpu, ptxas, a target or a feature{hint}'
            )
        return grid.existing & grid.exactly(dict.fromkeys(self.table.targets_in([name]), Span()))

    @cached_property
    def required_launches(self) -> list[RequiredLaunch]:
        required = []
        for name in dict.fromkeys(self.options.require):
            if name.lower() == "gpu":
                required.append(RequiredLaunch(name))
            elif feature := self.table.feature(name):
                required.append(RequiredLaunch(name, feature=feature.name))
            elif name.lower() != "ptxas":
                targets = self.required_cells(name).targets
                required.append(RequiredLaunch(name, tuple(target.name for target in targets)))
        return required

    @cached_property
    def named_targets(self) -> set[Target]:
        """The targets that `--target`, `--gpu` or `--require` names."""
        required = (name for wanted in self.required_launches for name in wanted.targets)
        return {*(self.targets if self.options.targets else ()), *map(self.table.target, required)}

    def features_of(self, forms: Iterable[Form]) -> set[str]:
        """The names of the features that any of these forms belongs to."""
        given = set(forms)
        found = {name for name, feature in self.table.features.items() if given & {*feature.core}}
        for form in given:
            for name, selectors in self._feature_selectors.get(form.instruction, ()):
                if name not in found and form.is_selected(selectors):
                    found.add(name)
        return found

    @cached_property
    def _feature_selectors(self) -> dict[Instruction, list[tuple[str, list[FormSelector]]]]:
        found: dict[Instruction, list[tuple[str, list[FormSelector]]]] = {}
        for name, feature in self.table.features.items():
            for instruction, selectors in self.table.patterns.selectors(feature.patterns).items():
                found.setdefault(instruction, []).append((name, selectors))
        return found

    def lint(self) -> None:
        """Lint the entries that someone may be working on. The tests lint the whole table."""
        instructions = [
            instruction
            for family in self.families.values()
            for instruction in family
            if self.chosen or not instruction.is_built_in
        ]
        # A user's table is linted when it is loaded. It may leave built-in entries without forms or
        # targets, so those are linted only if there is no such table.
        if not self.options.tables:
            lint(self.table, instructions, ())
        for instruction in instructions:
            reference_of(instruction)

    def check_options(self) -> None:
        _ = self.issues, self.required_launches
        if self.recording and self.options.record:
            raise CapmatrixError("a replay makes no recording: only real hardware does")


def boundary_versions(
    requirement: Requirement, target: Target, built: Sequence[PtxVersion]
) -> list[PtxVersion]:
    """Choose the PTX versions to try, from those that a toolkit builds for a target.

    They are the newest, and those on both sides of each change of verdict. The oldest is tried too
    if the requirement begins at or before it, since a change may hide just below or above it.
    """
    versions = {built[-1]}
    allowed = requirement.versions(target)
    if allowed and allowed[0] <= built[0]:
        versions.add(built[0])
    for older, newer in pairwise(built):
        if (older in allowed) != (newer in allowed):
            versions.update((older, newer))
    return sorted(versions)
