"""The page's rows: features, their instructions, and the forms of those."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from capmatrix.model.errors import CapmatrixError
from capmatrix.model.feature import Feature
from capmatrix.model.form import Form, without_numbers
from capmatrix.model.instruction import Instruction
from capmatrix.report.page.data import FeatureRow, InstructionRow, encode_runs
from capmatrix.results.schema import Results
from capmatrix.table.names.topics import alternatives_to_feature, grouped_features
from capmatrix.table.table import Table

UNLISTED_FORMS_SHOWN = 5_000
"""Without a limit, a ptxas that accepts anything would add a row for every illegal form."""


@dataclass(frozen=True)
class Outline:
    """The forms that have a row."""

    ids: list[str]
    unknown: Mapping[str, list[str]]
    """The ids of forms that the table lacks, grouped by their first word. They come last."""
    left_out: int

    @cached_property
    def indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.ids)}


@dataclass(frozen=True)
class RunScope:
    """What a run covered. Its page's rows and columns depend on nothing else in the results."""

    accepted: list[list[str]]
    """Lists of forms that some ptxas did not refuse. Merging them would take longer than the rest
    of a page that is cached."""
    others: list[list[str]]
    """Lists of the other forms that were tried or skipped."""
    targets: list[str]
    disputed: list[tuple[str, str]]
    """The subject and target of each disagreement."""

    @classmethod
    def of(cls, results: Results) -> "RunScope":
        accepted: list[list[str]] = []
        others: list[list[str]] = []
        for group in results.evidence:
            is_accepted = any(kind != "refused" for row in group.cells.values() for kind in row)
            (accepted if is_accepted else others).append(group.forms)
        others += (skip.forms for skip in results.skips)
        others += (execution.forms for execution in results.executions)
        others += (audit.forms for audit in results.audits)
        targets = {execution.target for execution in results.executions}.union(
            (audit.target for audit in results.audits),
            *(matrix.targets for matrix in results.matrices),
            *(group.cells for group in results.evidence),
        )
        disputed = {(cell.subject, cell.target) for cell in results.all_disagreements()}
        return cls(accepted, others, sorted(targets), sorted(disputed))

    def targets_in(self, outline: Outline) -> set[str]:
        disputed = (target for subject, target in self.disputed if subject in outline.indices)
        return {*self.targets, *disputed}


@dataclass(frozen=True)
class RowTree:
    features: Mapping[str, tuple[Feature, list[Form]]]
    instructions: Mapping[Instruction, list[Form]]
    unknown: Mapping[str, list[str]]
    left_out: int = 0

    @cached_property
    def forms(self) -> list[Form]:
        return [form for forms in self.instructions.values() for form in forms]

    @cached_property
    def outline(self) -> Outline:
        unknown = (name for names in self.unknown.values() for name in names)
        return Outline([*(form.id for form in self.forms), *unknown], self.unknown, self.left_out)

    def instruction_rows(self) -> list[InstructionRow]:
        rows = []
        for instruction, forms in self.instructions.items():
            syntax = " ".join(instruction.syntax.split())
            rows.append(InstructionRow(instruction.name, syntax, instruction.link, len(forms)))
        rows += (InstructionRow(name, None, None, len(ids)) for name, ids in self.unknown.items())
        return rows

    def feature_rows(self, table: Table) -> list[FeatureRow]:
        groups = grouped_features(feature for feature, _ in self.features.values())
        return [
            self._feature_row(table, feature, group)
            for group, features in groups.items()
            for feature in features
        ]

    def _feature_row(self, table: Table, feature: Feature, group: str) -> FeatureRow:
        indices, (_, forms) = self.outline.indices, self.features[feature.name]
        return FeatureRow(
            name=feature.name,
            summary=feature.summary,
            aliases=feature.aliases,
            family=feature.core[0].instruction.family,
            group=group,
            core=[indices[form.id] for form in feature.core],
            typical=indices.get(feature.typical.id) if feature.typical else None,
            forms=encode_runs(indices[form.id] for form in [*feature.core, *forms]),
            is_universal=_is_universal(table, feature),
            instead=[other.name for other in alternatives_to_feature(table, feature)],
        )


def table_rows(table: Table, pattern: str | None) -> RowTree:
    if pattern is None:
        forms = [
            form
            for instruction in table.instructions.values()
            for form in table.forms_of(instruction)
        ]
        return _rows(table, forms, lambda _: True)
    forms = table.forms(pattern)
    return _rows(table, forms, {form.id for form in forms}.__contains__)


def results_rows(table: Table, scope: RunScope) -> RowTree:
    """The rows that the run covers, without the illegal forms that ptxas rightly refused."""
    accepted = {name for names in scope.accepted for name in names}
    tried = accepted.union(*scope.others, (subject for subject, _ in scope.disputed))
    # Listing an instruction's forms is slow, so list only those of instructions that were tried.
    words = set(map(first_word, {name.partition(".")[0] or name for name in tried}))
    instructions = (
        instruction
        for instruction in table.instructions.values()
        if first_word(instruction.mnemonic) in words
    )
    forms = [
        form
        for instruction in instructions
        for form in table.forms_of(instruction)
        if form.id in tried
    ]
    unlisted = sorted(set(map(without_numbers, accepted)) - {form.id for form in forms})
    found = {name: _look_up(table, name) for name in unlisted[:UNLISTED_FORMS_SHOWN]}
    unknown: dict[str, list[str]] = {}
    for name in (name for name, form in found.items() if form is None):
        unknown.setdefault(first_word(name), []).append(name)
    known = _rows(table, [*forms, *filter(None, found.values())], tried.__contains__)
    return RowTree(known.features, known.instructions, unknown, len(unlisted) - len(found))


def _rows(table: Table, forms: Iterable[Form], covers: Callable[[str], bool]) -> RowTree:
    """Rows for these forms, and for all forms of each feature whose core forms are covered."""
    covered = (it for it in table.features.values() if all(covers(form.id) for form in it.core))
    features = {
        feature.name: (feature, table.matching(feature.patterns))
        for group in grouped_features(covered).values()
        for feature in group
    }
    of_features = [
        form for feature, matching in features.values() for form in [*matching, *feature.core]
    ]
    by_instruction: dict[Instruction, list[Form]] = {
        instruction: [] for instruction in table.instructions.values()
    }
    for form in {form.id: form for form in [*forms, *of_features]}.values():
        by_instruction[form.instruction].append(form)
    used = {instruction: shown for instruction, shown in by_instruction.items() if shown}
    return RowTree(features, used, {})


def _is_universal(table: Table, feature: Feature) -> bool:
    works = feature.claim().requirement
    newest = ((target, table.version_for(target, None, None)) for target in table.grid.targets)
    return all(works.allows(target, ptx) for target, ptx in newest)


def first_word(name: str) -> str:
    return name.lstrip(".").partition(".")[0].partition("+")[0]


def _look_up(table: Table, name: str) -> Form | None:
    try:
        form = table.index.find(name)
    except CapmatrixError:
        return None
    return form if isinstance(form, Form) and form.id == name else None
