"""A matrix and results as CSV. Each cell has a line, which suits filters and pivot tables."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from capmatrix.compilers.registry import compilers
from capmatrix.report.runs.triage import errors_of_no_test
from capmatrix.results.compare.changes import Changes, Failures
from capmatrix.results.schema import FILE_STAGE, Disagreement, Matrix, MatrixCell, Results, Test

_MATRIX_COLUMNS = "name target support first_ptx last_ptx quality becomes"
_SUPPORT_COLUMNS = "toolkit name target support first_ptx last_ptx evidence quality becomes"


def matrix_csv(matrix: Matrix) -> str:
    rows = (
        (name, target, cell.support, cell.first_ptx, cell.last_ptx, _quality(cell), cell.becomes)
        for name, row in matrix.rows.items()
        for target, cell in row.items()
    )
    return _csv(_MATRIX_COLUMNS.split(), rows)


def support_csv(results: Results) -> str:
    rows = (
        (
            *(matrix.toolkit, name, target, cell.support, cell.first_ptx, cell.last_ptx),
            *(cell.evidence, _quality(cell), cell.becomes),
        )
        for matrix in results.matrices
        for name, row in matrix.rows.items()
        for target, cell in row.items()
    )
    return _csv(_SUPPORT_COLUMNS.split(), rows)


def _quality(cell: MatrixCell) -> str | None:
    """An undefined form has no expectations of its SASS, so the column is free to say that."""
    return "undefined" if cell.undefined else cell.quality


def failures_csv(results: Results, changes: Changes | None = None) -> str:
    """A compiler's column has its version in the rows of its findings.

    Only the default compiler always has one. The others' come last, so that no column moves.
    """
    failures = _failures(results, changes)
    default = next(iter(compilers()))
    others = sorted({cell.audit.compiler for _, cell in failures if cell.audit} - {default})
    columns = ["state", "toolkit", "form", "target", "ptx", "machine", "gpu", default]
    rows = [
        [state, *_failure_row(cell, default), *(_version_of(name, cell) for name in others)]
        for state, cell in failures
    ]
    no_versions = [""] * len(others)
    for state, test in _failed_tests(results, changes):
        place = test.toolkit or "", test.id, test.target, "", test.machine, ""
        rows.append([state, *place, "", "", test.outcome, test.reason or "", *no_versions])
    for text in errors_of_no_test(results):
        rows.append(["error", *[""] * (len(columns) + 1), text, *no_versions])
    return _csv([*columns, "claim", "answer", "words", *map(_escape_formula, others)], rows)


def _version_of(compiler: str, cell: Disagreement) -> str:
    return cell.audit.version if cell.audit and cell.audit.compiler == compiler else ""


def _failures(results: Results, changes: Changes | None) -> list[tuple[str, Disagreement]]:
    new = set(map(id, changes.new_failures)) if changes else set()
    return [
        *(("new" if id(cell) in new else "failing", cell) for cell in results.disagreements),
        *(("known issue", cell) for issue in results.known_issues for cell in issue.disagreements),
        *(("flaky", cell) for cell in results.flaky),
        *(("fixed", cell) for cell in (changes.fixes if changes else ())),
        *(("unchecked", cell) for group in _unchecked(changes) for cell in group.disagreements),
    ]


def _failed_tests(results: Results, changes: Changes | None) -> Iterator[tuple[str, Test]]:
    """The tests whose failure is not a disagreement, such as the cases of test files."""
    new = set(map(id, changes.newly_failed_tests)) if changes else set()
    for test in results.tests:
        if test.broken:
            yield "new" if id(test) in new else "failing", test
        elif test.outcome == "known issue" and test.stage == FILE_STAGE:
            yield "known issue", test
    yield from (("fixed", test) for test in (changes.fixed_tests if changes else ()))
    yield from (("unchecked", test) for group in _unchecked(changes) for test in group.tests)


def _unchecked(changes: Changes | None) -> list[Failures]:
    return [standing.unchecked for standing in changes.standing] if changes else []


def _failure_row(cell: Disagreement, compiler: str) -> list[str]:
    return [
        *(cell.toolkit, cell.form, cell.target, cell.ptx, cell.machine, str(cell.gpu or "")),
        _version_of(compiler, cell),
        *(cell.claim, cell.answer, "\n".join(cell.words)),
    ]


def _csv(columns: Sequence[str], rows: Iterable[Sequence[str | None]]) -> str:
    out = io.StringIO()
    # With CRLF as the line ending, the writer quotes any field that contains a CR or an LF.
    writer = csv.writer(out, lineterminator="\r\n")
    writer.writerow(columns)
    writer.writerows([_escape_formula(field or "") for field in row] for row in rows)
    return out.getvalue()


def _escape_formula(text: str) -> str:
    """Put an apostrophe before text that starts like a formula, or a spreadsheet would run it."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
