"""Disagreements with the table for the terminal: one of each kind in full, and those like it."""

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from capmatrix.report.runs.reproduce import local_command, portable_script
from capmatrix.report.runs.sentences import (
    cell_name,
    disagreement_sentence,
    dissent,
    expected,
    happened,
    targets_text,
    witnesses,
)
from capmatrix.report.words import counted
from capmatrix.results.schema import Conflict, Disagreement

_SIMILAR_CELLS_SHOWN = 3


def kind_of(cell: Disagreement) -> Hashable:
    """One sentence is true of all disagreements of a kind. A wrong table entry has thousands."""
    if cell.audit:
        what: Hashable = cell.audit.compiler, cell.audit.subject, cell.claim, cell.stage
    else:
        what = cell.form.lstrip(".").partition(".")[0], cell.gpu and cell.gpu.source
    return what, expected(cell), happened(cell)


def by_kind(found: Iterable[Disagreement]) -> list[list[Disagreement]]:
    """The most urgent come first."""
    kinds: dict[Hashable, list[Disagreement]] = {}
    for cell in found:
        kinds.setdefault(kind_of(cell), []).append(cell)
    return sorted(kinds.values(), key=urgency, reverse=True)


def urgency(cells: Sequence[Disagreement]) -> tuple[bool, int]:
    """A real GPU's answer comes before a tool's, and then the kind with the most cells."""
    return any(cell.gpu and cell.gpu.source == "hardware" for cell in cells[:1]), len(cells)


def example_of(cells: Sequence[Disagreement]) -> Disagreement:
    return next((cell for cell in cells if cell.reproducer), cells[0])


def conflicts_on(cells: Sequence[Disagreement], conflicts: Sequence[Conflict]) -> list[Conflict]:
    """Those of the conflicts that are about these cells."""
    if not conflicts:
        return []
    forms: dict[tuple[str, str, str], set[str]] = {}
    for cell in cells:
        if not cell.audit:
            key = cell.toolkit, cell.target, cell.ptx
            forms.setdefault(key, set()).update([cell.form, cell.subject])
    return [
        conflict
        for conflict in conflicts
        if (own := forms.get((conflict.toolkit, conflict.target, conflict.ptx)))
        and not own.isdisjoint(conflict.forms)
    ]


def kinds_text(
    found: Iterable[Disagreement],
    limit: int | None,
    folder: Path | None,
    conflicts: Sequence[Conflict] = (),
) -> str:
    """A paragraph for each of the first `limit` kinds. Findings about compilers are left out."""
    kinds = by_kind(cell for cell in found if not cell.audit)
    blocks = [
        "\n".join(_kind_lines(cells, folder, index == 0, conflicts))
        for index, cells in enumerate(kinds[:limit])
    ]
    if rest := len(kinds) - len(blocks):
        blocks.append(f"... and {counted(rest, 'more kind')}; results.json lists every cell")
    return "\n\n".join(blocks)


def _kind_lines(
    cells: Sequence[Disagreement],
    folder: Path | None,
    with_source: bool,
    conflicts: Sequence[Conflict],
) -> list[str]:
    """`folder` holds the reproducers. Without one, `with_source` prints the reproducer's source."""
    first = example_of(cells)
    sentence = disagreement_sentence([first]) + dissent(cells, conflicts_on(cells, conflicts))
    lines = [cell_name(first), f"  {sentence}", *answer_lines(first)]
    if first.reproducer and folder:
        lines.append(f"  reproduce: {' '.join(local_command(first, folder))}")
    elif first.reproducer and with_source:
        lines += portable_script(first, ())
    if similar := [cell for cell in cells if cell is not first]:
        lines.append(f"  {_likewise(first, similar)}:")
        lines += (f"    {cell_name(cell)}" for cell in similar[:_SIMILAR_CELLS_SHOWN])
        if len(similar) > _SIMILAR_CELLS_SHOWN:
            lines.append("    ...")
    return lines


def answer_lines(cell: Disagreement) -> list[str]:
    return [
        f"  table: {cell.claim}",
        f"  GPU:   {cell.answer} ({cell.gpu})" if cell.gpu else f"  ptxas: {cell.answer}",
        *(f"         {text}" for text in cell.words),
    ]


def _likewise(first: Disagreement, similar: Sequence[Disagreement]) -> str:
    forms = counted(len({cell.form for cell in similar}), "form")
    text = f"likewise {counted(len(similar), 'cell')} of {forms}"
    text += f", on {targets_text(cell.target for cell in similar)}"
    source = first.toolkit, first.machine
    if others := [cell for cell in similar if (cell.toolkit, cell.machine) != source]:
        text += f", also with {witnesses(others)}"
    return text
