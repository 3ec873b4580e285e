"""The one screen on which `run` ends. Whatever does not fit is counted."""

from pathlib import Path

from packaging.version import Version

from capmatrix.report.runs.screen.layout import Line, ScreenPart, folded, plain, shared
from capmatrix.report.runs.screen.lists import (
    disagreement_part,
    failure_part,
    note_part,
    skip_part,
    toolkit_part,
)
from capmatrix.report.runs.screen.matrix import ScreenMatrix
from capmatrix.report.runs.text import tests_line, totals_line
from capmatrix.report.runs.toolkits import newest_matrix
from capmatrix.report.words import counted
from capmatrix.results.schema import Results
from capmatrix.results.status import checked_nothing
from capmatrix.results.store.ownership import PAGE, RESULTS
from capmatrix.table.table import Table

HEIGHT = 37
"""With the lines that name the ptxas before it, the output has at most 40."""


def screen(results: Results, table: Table, folder: Path | None) -> list[Line]:
    """`folder` is None if the results could not be written anywhere."""
    style, verdict = _verdict(results)
    top = plain(folded(verdict, 2), f"bold {style}")
    if not checked_nothing(results):
        top += plain(folded(totals_line(results), 3))
    top += plain(folded(tests_line(results), 2))
    hint = "--verbose prints the whole matrix and every list in full"
    bottom = plain([f"{hint}. They are also in these files:" if folder else f"{hint}."], "dim")
    if folder:
        bottom += plain([f"results: {folder / RESULTS}", f"report: {folder / PAGE}"])
    parts = [
        failure_part(results),
        disagreement_part(results.disagreements, folder),
        note_part(results),
        toolkit_part(results),
        _matrix_part(results, table),
        skip_part(results),
    ]
    failures, disagreements, notes, toolkits, matrix, skips = parts
    paragraphs = [[failures], [disagreements], [matrix], [notes, toolkits, skips]]
    gaps = 1 + sum(any(part.lines(HEIGHT) for part in paragraph) for paragraph in paragraphs)
    drawn = dict(zip(parts, shared(parts, HEIGHT - len(top) - len(bottom) - gaps), strict=True))
    for paragraph in paragraphs:
        if lines := [line for part in paragraph for line in drawn[part]]:
            top += [[], *lines]
    return [*top, [], *bottom]


def _verdict(results: Results) -> tuple[str, str]:
    """The result in plain words, and its colour. It follows the exit status."""
    counts = {
        "disagreement": len(results.disagreements),
        "other failure" if results.disagreements else "failure": len(results.failures),
        "error": len(results.errors),
    }
    found = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    if results.disagreements or results.failures:
        return "red", f"Failed: {found}."
    if results.errors:
        return "red", f"Not everything could be checked: {found}."
    if checked_nothing(results):
        return "yellow", "No result: nothing could be checked."
    versions = sorted((matrix.toolkit or "0" for matrix in results.matrices), key=Version)
    if not (versions and results.summary.cells):
        text = "nothing that was checked failed"
    elif len(versions) == 1:
        text = f"ptxas {versions[0]} agrees with the table"
    else:
        text = (
            f"{len(versions)} toolkits, ptxas {versions[0]} to {versions[-1]}, agree with the table"
        )
    if results.known_issues:
        text += f", apart from {counted(len(results.known_issues), 'known issue')}"
    return "green", f"Passed: {text}."


def _matrix_part(results: Results, table: Table) -> ScreenPart:
    """The newest toolkit's matrix, or that of the newest that contradicts the table."""
    wrong = {cell.toolkit for cell in results.disagreements if cell.contradicts}
    matrix = newest_matrix(results, wrong) or newest_matrix(results)
    if matrix is None or not matrix.rows:
        return ScreenPart(lambda _: [], least=0, weight=1)
    toolkits = (it for it in results.environment.toolkits if it.version == matrix.toolkit)
    known = [target for toolkit in toolkits for target in toolkit.targets]
    return ScreenPart(ScreenMatrix(matrix, table.targets, known).lines, least=1, weight=6)
