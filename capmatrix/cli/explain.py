"""`capmatrix explain`"""

import os
from collections.abc import Sequence

import click

from capmatrix.cli.common import (
    chosen_driver,
    chosen_gpus,
    driver_option,
    gpu_option,
    json_option,
    native_numbers,
    table_option,
    target_option,
    toolkit_option,
)
from capmatrix.disk.reading import STANDARD_INPUT, as_text, input_name, read_input
from capmatrix.generate.guards import GUARDS
from capmatrix.model.errors import CapmatrixError, FileError, reading
from capmatrix.model.gpu import Driver, GpuDevice
from capmatrix.report.answers import explain as report
from capmatrix.report.answers.explain_text import explanation_lines
from capmatrix.report.answers.explanation import Explanation
from capmatrix.report.answers.guard import guard_for
from capmatrix.report.answers.question import Question
from capmatrix.report.render import as_json as json_text
from capmatrix.report.words import printable
from capmatrix.table.load import load_table
from capmatrix.table.lookup.asm_paste import is_inline_asm
from capmatrix.table.table import Table

MAX_BYTES = 256 << 20

_STATUS = {"yes": 0, "partly": 0, "no": 1, "depends": 2}
_CAUSE_SHOWN = 400


@click.command(short_help="Say whether an instruction works, or what causes an error.")
@click.argument("what")
@target_option
@gpu_option
@click.option("--ptx", metavar="V", help="A PTX version.  [default: the toolkit's newest]")
@toolkit_option
@driver_option
@click.option(
    "--guard",
    type=click.Choice(list(GUARDS), case_sensitive=False),
    help="Print only the requirement: as a condition for CUDA's preprocessor, for NVPTX in LLVM 22 "
    "or on LLVM's main, or for lit; as a clang builtin's features; or as an MLIR op's trait.",
)
@table_option
@json_option
def explain(
    what: str,
    targets: tuple[str, ...],
    gpus: tuple[str, ...],
    ptx: str | None,
    release: str | None,
    driver_name: str | None,
    guard: str | None,
    tables: tuple[str, ...],
    as_json: bool,
) -> None:
    """Say whether an instruction works, why, and where; or what causes an error.

    WHAT is a feature (wgmma), a topic (fp8), an opcode or a part of one (redux.sync.min.f32), a
    special register, a statement, inline asm, an NVVM intrinsic or an MLIR op. It may also be an
    error of ptxas, nvcc, LLVM, PyTorch or the CUDA runtime. With -, it is read from standard input,
    and may be a whole build log.

    With both --target and --gpu, the answer is for the cubin or PTX that the GPU would load from
    that build. The exit status is 1 if any answer is no, and for an error that is explained.
    """
    table = load_table(tables)
    driver, devices = chosen_driver(driver_name), chosen_gpus(gpus, table)
    version = None if ptx is None else table.version(ptx)
    text = _standard_input() if what == STANDARD_INPUT else what
    try:
        subject = table.subject(text)
    except CapmatrixError as error:
        status = _explain_log(text, table, targets, devices, release, driver, as_json, guard)
        if status is None:
            raise _not_understood(what, text, error) from None
        raise click.exceptions.Exit(status) from None
    toolkit = table.toolkit_or_none(release)
    build = table.build(targets, toolkit, native_numbers)
    question = Question(table, subject, version, toolkit)
    explanation = report.explain(question, build, devices, driver)
    if guard:
        _print_guard(question, text, explanation, guard, as_json)
    elif as_json:
        click.echo(json_text(explanation), nl=False)
    else:
        click.echo("\n".join(map(printable, explanation_lines(explanation, table))).rstrip())
    raise click.exceptions.Exit(_STATUS[explanation.answer])


def _standard_input() -> str:
    with reading(input_name(STANDARD_INPUT)):
        text = as_text(read_input(STANDARD_INPUT, MAX_BYTES), "replace")
    if not text or text.isspace():
        raise FileError(input_name(STANDARD_INPUT), None, "it is empty; pipe a log or asm in")
    return text


def _explain_log(
    text: str,
    table: Table,
    targets: Sequence[str],
    gpus: Sequence[GpuDevice],
    release: str | None,
    driver: Driver | None,
    as_json: bool,
    guard: str | None,
) -> int | None:
    """The exit status, or None if the text has no error of a tool."""
    from capmatrix.analysis.logs.explain import explain_log, log_lines
    from capmatrix.analysis.logs.read import read_log
    from capmatrix.analysis.logs.setting import Setting

    if not (log := read_log(text)).errors:
        return None
    if guard:
        raise click.UsageError("--guard takes the name that an error quotes, not the whole error")
    # The error may well come from a toolkit or a target that is older than the table.
    toolkit = table.toolkit_or_old(release)
    build = table.build(targets, toolkit, native_numbers, old=True)
    found = explain_log(Setting(table, build, gpus, toolkit, driver), log)
    click.echo(json_text(found).rstrip() if as_json else "\n".join(log_lines(found)).rstrip())
    if any(diagnosis.causes for diagnosis in found.diagnoses):
        return 1
    return 2 if found.unexplained else 0


def _not_understood(what: str, text: str, error: CapmatrixError) -> CapmatrixError:
    if what != STANDARD_INPUT and os.path.isfile(what):
        other = "for a log or inline asm, write `capmatrix explain - < FILE`"
        return CapmatrixError(f"{what} is a file, which `capmatrix scan` reads; {other}")
    if "\n" not in text.strip() or (is_inline_asm(text) and "asm" in text[:_CAUSE_SHOWN]):
        return error
    name = input_name(what) if what == STANDARD_INPUT else "this text"
    cause = " ".join(str(error)[:_CAUSE_SHOWN].split())
    return CapmatrixError(f"{name} has no error that capmatrix knows. Read as PTX: {cause}")


def _print_guard(
    question: Question, asked: str, explanation: Explanation, style: str, as_json: bool
) -> None:
    if len(explanation.answers) > 1:
        raise click.UsageError("--guard takes one target or GPU at most")
    table = question.table
    on = table.target(explanation.target) if explanation.target else None
    guard = guard_for(table, asked, question.subject, style, on)
    click.echo(json_text(guard).rstrip() if as_json else guard.guard)
    if as_json:
        return
    if guard.note:
        click.echo(f"note: {guard.note}", err=True)
    if advice := GUARDS[style].advice:
        click.echo(f"note: this is for {guard.written_for}; {advice}", err=True)
