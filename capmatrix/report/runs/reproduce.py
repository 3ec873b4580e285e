"""The command that reproduces a disagreement, for the machine that found it or for any other."""

import shlex
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from capmatrix.results.schema import ILLEGAL_STAGE, KERNEL_STAGE, Disagreement, Reproducer

_OPERATORS = ("|", "&&")
_MAX_SOURCE_CHARACTERS = 20_000


def local_command(cell: Disagreement, folder: Path) -> list[str]:
    """Its words, quoted for a shell. It uses the run's own tools, and the files in `folder`."""
    assert cell.reproducer
    paths = {file: str(folder / file) for file in _files(cell.reproducer)}
    return _quoted([paths.get(word, word) for word in _words(cell, cell.reproducer)])


def portable_script(cell: Disagreement, tables: Sequence[str]) -> list[str]:
    """Lines to paste into a shell anywhere: they need no file of the run, and none of its paths.

    `tables` are the run's `--table` files. There are no lines if the results cannot tell how.
    """
    reproducer = cell.reproducer
    if not reproducer or len(reproducer.ptx) > _MAX_SOURCE_CHARACTERS:
        return rerun_script(cell, tables)
    names = {file: f"cell{PurePosixPath(file).suffix}" for file in _files(reproducer)}
    words = [names.get(word, word) for word in _words(cell, reproducer)]
    for index, before in enumerate([_OPERATORS[0], *words[:-1]]):
        if before in _OPERATORS:
            words[index] = PurePosixPath(words[index]).name
    if cell.audit:
        tool = " ".join(cell.audit.program)
    else:
        tool, words[0] = f"ptxas {cell.toolkit}", "ptxas"
    source, end = reproducer.ptx.rstrip().split("\n"), "EOF"
    while end in source:
        end += "_"
    write = f"cat > {shlex.quote(names[reproducer.file])} <<'{end}' &&"
    comment = _comment(f"To reproduce it, with {tool} on PATH:")
    return [comment, f"{write} {' '.join(_quoted(words))}", *source, end]


def rerun_script(cell: Disagreement, tables: Sequence[str], is_broad: bool = False) -> list[str]:
    """A narrow `capmatrix run`. A broad one covers all forms of the same mnemonic."""
    if cell.audit or not cell.toolkit or cell.stage == KERNEL_STAGE:
        return []
    words = ["capmatrix", "run", *(f"--table={table}" for table in tables)]
    if cell.family:
        # An illegal form is not in the table. It is tried along with its legal neighbours.
        is_exact = not (is_broad or cell.stage == ILLEGAL_STAGE)
        words += "--only", cell.subject if is_exact else _mnemonic_glob(cell.subject)
    release = ".".join(cell.toolkit.split(".")[:2])
    words += "--target", cell.target, "--toolkit", release, "--full"
    where = f", on a machine with {cell.gpu.name}" if cell.gpu else ""
    return [_comment(f"To reproduce it{where}:"), shlex.join(words)]


def _mnemonic_glob(form: str) -> str:
    return f"{form[:1]}{form[1:].split('.')[0].split('+')[0]}*"


def _comment(text: str) -> str:
    """A name with a line break in it must not become a command."""
    return f"# {' '.join(text.split())}"


def _words(cell: Disagreement, reproducer: Reproducer) -> list[str]:
    try:
        words = shlex.split(reproducer.command)
    except ValueError:
        words = [reproducer.command]
    # Older results stop at the cubin.
    if cell.expectation == "SASS" and "&&" not in words:
        words += "&&", "nvdisasm", "--print-code", _files(reproducer)[1]
    return words


def _files(reproducer: Reproducer) -> tuple[str, str]:
    return reproducer.file, f"{reproducer.file.rpartition('.')[0]}.cubin"


def _quoted(words: Sequence[str]) -> list[str]:
    return [word if word in _OPERATORS else shlex.quote(word) for word in words]
