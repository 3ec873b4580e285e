"""Results and their changes as Markdown, for the summary of a CI job."""

from collections.abc import Iterable, Iterator, Sequence

from capmatrix.report.render import cell_text, legend, markdown_text
from capmatrix.report.runs.outcome import outcome_line
from capmatrix.report.runs.sections import TextSection, night_sections
from capmatrix.report.runs.text import totals_line
from capmatrix.report.runs.toolkits import newest_matrix
from capmatrix.report.runs.triage import Triage
from capmatrix.results.compare.changes import Changes
from capmatrix.results.schema import MachineInfo, Matrix, Results

# These limits keep the summary under 1 MiB, because GitHub drops a larger one.
_MAX_ROWS = 40
_MAX_CHARACTERS = 400
_MAX_MATRIX_BYTES = 400_000


def summary_markdown(results: Results, changes: Changes | None, triage: Triage) -> str:
    blocks = [
        f"## capmatrix: {outcome_line(results, changes)}",
        _clipped_markdown(totals_line(results)),
    ]
    sections = night_sections(triage, changes)
    blocks += (_section(section) for section in [*sections, _machines(results)] if section.rows)
    if matrix := newest_matrix(results):
        blocks += _matrix(matrix)
    return "\n\n".join(blocks) + "\n"


def _section(section: TextSection) -> str:
    text = f"### {section.title}\n\n{_table(section.columns, section.rows[:_MAX_ROWS])}"
    if len(section.rows) > _MAX_ROWS:
        text += (
            f"\n\n… and {len(section.rows) - _MAX_ROWS:,} more. The report's files have them all."
        )
    return text


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *([*map(_clipped_markdown, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _clipped_markdown(text: str) -> str:
    if len(text) > _MAX_CHARACTERS:
        text = text[:_MAX_CHARACTERS] + "…"
    return markdown_text(text)


def _machines(results: Results) -> TextSection:
    def row(machine: MachineInfo) -> list[str]:
        executed = sum(
            len(execution.forms) + len(execution.tests)
            for execution in results.executions
            if execution.machine == machine.name and execution.hardware
        )
        found = "; ".join(driver.found for driver in machine.drivers)
        return [machine.name, ", ".join(machine.toolkits), found, f"{executed:,}"]

    columns = ["machine", "ptxas", "found", "executed"]
    return TextSection("Machines", columns, [row(machine) for machine in results.machines])


def _matrix(matrix: Matrix) -> Iterator[str]:
    rows = (
        [
            name,
            *(
                cell_text(row[target], of_run=True) if target in row else ""
                for target in matrix.targets
            ),
        ]
        for name, row in matrix.rows.items()
    )
    table = _table(["", *matrix.targets], rows)
    if len(table.encode()) <= _MAX_MATRIX_BYTES:
        yield f"<details><summary>Support with ptxas {matrix.toolkit}</summary>"
        yield table
        yield markdown_text(legend(matrix, of_run=True))
        yield "</details>"
