"""What `report` prints."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from capmatrix.report.runs.audit import audit_text
from capmatrix.report.runs.disagreements import kinds_text
from capmatrix.report.runs.outcome import outcome_line
from capmatrix.report.runs.sections import conflict_section, night_sections, sections_text
from capmatrix.report.runs.text import summary_text
from capmatrix.report.runs.triage import Triage
from capmatrix.results.compare.changes import Changes
from capmatrix.results.schema import Results

_ROWS_SHOWN = 10


def night_text(
    results: Results, changes: Changes | None, triage: Triage, notes: Sequence[str], folder: Path
) -> str:
    """New disagreements are described in full, with their reproducers in `folder`."""
    new = [cell for failure in triage.new for cell in failure.cells]
    if triage.history.nights:
        tests = [failure for failure in triage.new if failure.tests]
        sections = night_sections(replace(triage, new=tests, errors=[]), changes)
        summary = "\n".join([*(f"error: {it}" for it in triage.errors), summary_text(results, 0)])
    else:
        summary, sections = summary_text(results), [conflict_section(triage)]
    blocks = [
        audit_text(new, folder, with_machines=len(results.machines) > 1),
        kinds_text(new, _ROWS_SHOWN, folder, results.conflicts),
        "\n".join([*notes, summary]),
        sections_text(sections, _ROWS_SHOWN),
    ]
    if changes:
        blocks.append(f"since {changes.against}: {outcome_line(results, changes)}")
    return "\n\n".join(filter(None, blocks))
