"""`capmatrix generate`"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import click

from capmatrix.analysis.coverage.catalogue import compiler_catalogue
from capmatrix.cli.common import (
    chosen_targets,
    gpu_option,
    table_option,
    target_option,
    toolkit_option,
)
from capmatrix.cli.programs import named_programs, program_options
from capmatrix.compilers.base import Compiler, CompilerProgram, FileGenerator
from capmatrix.compilers.registry import compilers, find_program
from capmatrix.compilers.requests import DeclaredRequest, Request, requests_for
from capmatrix.disk.owned import OwnedFiles
from capmatrix.generate.folder import lit_configuration, write_files
from capmatrix.generate.recognise import Recogniser, says_it_is_generated
from capmatrix.generate.suite import Suite
from capmatrix.host.tools.ptxas import DEFAULT_TIMEOUT
from capmatrix.model.errors import CapmatrixError, either
from capmatrix.model.form import Form
from capmatrix.report.words import counted
from capmatrix.table.load import load_table
from capmatrix.table.table import Table

_GENERATORS = {
    compiler.generator.name: (compiler, compiler.generator)
    for compiler in compilers().values()
    if compiler.generator
}
_LANGUAGES = [
    f"{compiler.language.name} for {compiler.name}" for compiler, _ in _GENERATORS.values()
]
_PROGRAM_HELPS = {
    compiler.name: f"With --emit {emit}, also test the calls that this {compiler.name} declares."
    for emit, (compiler, _) in _GENERATORS.items()
    if compiler.declared_calls
}


@click.command(short_help="Write test files for ptxas or a compiler.")
@click.argument("pattern")
@target_option
@gpu_option
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    required=True,
    metavar="DIR",
    help="The folder to write the files into.",
)
@click.option("--ptx", metavar="V", help="A PTX version.  [default: the oldest that works]")
@toolkit_option
@click.option(
    "--emit",
    type=click.Choice(["ptx", *_GENERATORS], case_sensitive=False),
    default="ptx",
    show_default=True,
    help=f"{', or '.join(['PTX for ptxas', *_LANGUAGES])}.",
)
@click.option("--lit", is_flag=True, help="Add RUN lines for lit. LLVM IR always has them.")
@program_options(_PROGRAM_HELPS)
@table_option
def generate(
    pattern: str,
    targets: tuple[str, ...],
    gpus: tuple[str, ...],
    out: Path,
    ptx: str | None,
    release: str | None,
    emit: str,
    lit: bool,
    tables: tuple[str, ...],
    **programs: str | None,
) -> None:
    """Write test files: kernels with CHECK lines, and refusals with the expected diagnostic.

    PATTERN is a feature, a table entry, a mnemonic or a glob on form ids. Give at least one
    --target or --gpu. Each gets a folder, or in LLVM IR a RUN line in each instruction's file.
    `capmatrix run DIR` runs the files. If a file that it would replace has been edited, nothing
    is written.
    """
    table = load_table(tables)
    forms = table.forms(pattern)
    version = None if ptx is None else table.version(ptx)
    toolkit = table.toolkit_or_none(release)
    if not (chosen := chosen_targets(table, targets, gpus, toolkit)):
        raise click.UsageError("give a --target or a --gpu")
    suites = [Suite(table, target, version, toolkit, lit) for target in chosen]
    for suite in suites:
        suite.check_cell(forms[0])
    compiler, generator = _GENERATORS.get(emit, (None, None))
    program = _named_program(compiler, named_programs(programs))
    declared = _declared_requests(table, compiler, program, forms) if compiler and program else []

    def files(on: Sequence[Suite], of: Sequence[Form]) -> Iterator[tuple[str, str]]:
        if compiler and generator:
            requests: list[Request] = [*requests_for(table, of, compiler.section), *declared]
            return generator.files(dict.fromkeys(on, requests), program)
        return chain.from_iterable(suite.files(of) for suite in on)

    texts = dict(files(suites, forms))
    if compiler and not texts:
        lacking = f"the table has no {compiler.language.call_word} for {pattern}"
        if compiler.declared_calls:
            hint = f"; with --{compiler.name} PATH, those that it declares are used"
            lacking += f", nor has {program.path}" if program else hint
        raise CapmatrixError(lacking)
    tests = set(texts)
    if lit:
        texts |= _lit_configuration(generator, out) if generator else lit_configuration()
    owned = OwnedFiles(out, Recogniser(files, suites, forms).is_unedited)
    replaced = tests.intersection(write_files(owned, texts, "--out"))
    note = f", in place of {len(replaced):,} that were generated earlier" if replaced else ""
    click.echo(f"wrote {counted(len(tests), 'test file')} into {out}{note}")
    if compiler and not any("/" in name for name in tests):
        _mention_older_layout(out, suites, compiler.language.suffix)


def _mention_older_layout(out: Path, suites: Sequence[Suite], suffix: str) -> None:
    """An earlier release wrote a folder for each target. No new file takes the place of those."""
    folders = [out / suite.target.name for suite in suites]
    older = {
        f"{folder.name}/": count
        for folder in folders
        if (count := sum(map(says_it_is_generated, folder.rglob(f"*{suffix}"))))
    }
    if older:
        kept = f"{counted(sum(older.values()), 'file')} in {either(older, 'and')}"
        click.echo(f"kept {kept} that an earlier release generated; they still run")


def _named_program(compiler: Compiler | None, paths: Mapping[str, str]) -> CompilerProgram | None:
    for emit, (other, _) in _GENERATORS.items():
        if other.name in paths and other is not compiler:
            raise click.UsageError(f"--{other.name} needs --emit {emit}")
    path = paths.get(compiler.name) if compiler else None
    return find_program(compiler, path, DEFAULT_TIMEOUT) if compiler and path else None


def _declared_requests(
    table: Table, compiler: Compiler, program: CompilerProgram, forms: Sequence[Form]
) -> list[DeclaredRequest]:
    """Plain IR is left out, since it rightly becomes other code on a target that lacks the form."""
    found = compiler_catalogue(table, compiler, program, forms).testable
    requests = (testable.request for testable in found if testable.is_refused_elsewhere)
    return [request for request in requests if isinstance(request, DeclaredRequest)]


def _lit_configuration(generator: FileGenerator, out: Path) -> dict[str, str]:
    # In a compiler's own test tree, our configuration would override the one that is there.
    is_in_a_suite = any((folder / "lit.cfg.py").is_file() for folder in out.resolve().parents)
    if is_in_a_suite or not generator.lit_local_config:
        return {}
    return lit_configuration() | {"lit.local.cfg": generator.lit_local_config}
