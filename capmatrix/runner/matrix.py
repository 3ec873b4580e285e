"""The support matrix of a run: the table's verdicts, each with the evidence behind it."""

from collections.abc import Sequence

from msgspec import Struct

from capmatrix.model.version import PtxVersion, Release
from capmatrix.report.answers.matrix import claimed_matrix, feature_row, instruction_rows
from capmatrix.results.merge.builder import ResultsBuilder
from capmatrix.results.merge.evidence import EvidenceBook
from capmatrix.results.schema import STRENGTH, Matrix, MatrixCell, ToolkitInfo
from capmatrix.runner.plan import Plan


class _ClaimedMatrix(Struct):
    """The matrix before any evidence, and the ids of each row's forms."""

    matrix: Matrix
    core: dict[str, list[str]]
    forms: dict[str, list[str]]


def observed_matrix(plan: Plan, info: ToolkitInfo, builder: ResultsBuilder) -> Matrix:
    """A row for each feature that the run covered, and for each instruction outside those
    features."""
    toolkit = info.version, info.targets, info.newest_ptx
    claimed = plan.remembered(["matrix", *toolkit], _ClaimedMatrix, lambda: _claimed(plan, info))
    known = [cell for issue in builder.known_issues() for cell in issue.disagreements]
    found = [cell for cell in [*builder.disagreements(), *known] if cell.toolkit == info.version]
    disputed = {(cell.subject, cell.target) for cell in found if cell.contradicts}
    for name, row in claimed.matrix.rows.items():
        for target, cell in row.items():
            if disputed and any((form, target) in disputed for form in claimed.forms[name]):
                cell.evidence = "contradicted"
            else:
                _add_evidence(cell, claimed.core[name], target, info.version, builder.evidence)
    return claimed.matrix


def _claimed(plan: Plan, info: ToolkitInfo) -> _ClaimedMatrix:
    table = plan.table
    toolkit = table.toolkit_like(
        Release.parse(info.version), info.targets, PtxVersion.parse(info.newest_ptx)
    )
    features = (table.features[name] for name in sorted(table.features))
    rows = [
        feature_row(table, feature) for feature in features if all(map(plan.includes, feature.core))
    ]
    shown = {form for row in rows for form in row.forms}
    instructions = (instruction for family in plan.families.values() for instruction in family)
    forms = (form for instruction in instructions for form in plan.forms(instruction))
    rows += instruction_rows([form for form in forms if form not in shown])
    targets = [target for target in plan.targets if toolkit.builds.versions(target)]
    matrix = claimed_matrix(rows, targets, toolkit)
    matrix.toolkit = info.version
    return _ClaimedMatrix(
        matrix,
        {row.name: [form.id for form in row.core] for row in rows},
        {row.name: [form.id for form in row.forms] for row in rows},
    )


def _add_evidence(
    cell: MatrixCell, core: Sequence[str], target: str, toolkit: str, evidence: EvidenceBook
) -> None:
    """Take each core form's strongest evidence on the target, and give the cell the weakest of
    those."""
    seen = [evidence.kinds(toolkit, form, target) for form in core]
    if all(seen):
        cell.evidence = min((max(kinds, key=STRENGTH.index) for kinds in seen), key=STRENGTH.index)
