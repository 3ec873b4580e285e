import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from textwrap import dedent

import pytest
from click.testing import CliRunner
from hypothesis import settings
from mlir_tools import mlir_opt_path

from capmatrix.cli.main import main
from capmatrix.host.tools.discovery import candidates
from capmatrix.table.load import DATA, builtin_table, load_table, read_table

# The only lines of a run's screen that may be too wide. A path is never broken.
ONE_PATH = re.compile(r"(results|report): .*| *\S*/\S*|(  reproduce:|   ) (\S+|'.*')( \\)?")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=2000)
settings.load_profile("seeded")


def pytest_configure(config):
    """The developer's own cache has toolkits that no test expects."""
    cache = tempfile.TemporaryDirectory(prefix="capmatrix-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["CAPMATRIX_CACHE"] = cache.name


def _real(release):
    for candidate in candidates():
        if "wheel" in candidate.origin and str((ptxas := candidate.ask()).release) == release:
            return ptxas
    return pytest.fail(f"the tests need the wheel with ptxas {release}; run them with tox")


@pytest.fixture(scope="session")
def ptxas():
    return _real("13.5")


@pytest.fixture(scope="session")
def old_ptxas():
    return _real("12.9")


@pytest.fixture(scope="session")
def nvdisasm(ptxas):
    """The SASS of a cubin."""

    def disassemble(cubin_path):
        command = [ptxas.path.with_name("nvdisasm"), "--print-code", cubin_path]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    return disassemble


@pytest.fixture(scope="session")
def table():
    return builtin_table()


@pytest.fixture
def table_file(tmp_path):
    def write(text, name="mine.toml"):
        (tmp_path / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def table_with(table_file):
    """The built-in table and a user's file."""
    return lambda text: load_table([table_file(text)])


@pytest.fixture
def small_table(table_file):
    """The built-in targets, and no instruction but those given."""
    base = [DATA / "targets.toml", DATA / "modifiers.toml"]
    return lambda text: read_table([*base, table_file(text)])


@pytest.fixture
def faulty_ptxas(tmp_path, ptxas):
    """The real ptxas behind some shell lines, which see a module's path as $source."""

    def write(fault, name="faulty-ptxas"):
        script = tmp_path / name
        script.write_text(
            f'#!/bin/sh\nreal="{ptxas.path}"\nsource="$2"\n'
            f'case "$1" in -arch=*)\n{fault}\n;; esac\nexec "$real" "$@"\n'
        )
        script.chmod(0o755)
        return script

    return write


@pytest.fixture
def cli():
    """A command, in this process."""
    return lambda *args: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def _continues(start, before, line):
    """A folded line goes on four columns further in, with a word that had no room."""
    indent = start[: len(start) - len(start.lstrip())] + "    "
    word = line.removeprefix(indent).partition(" ")[0]
    fits_or_is_path = len(before) <= 100 or ONE_PATH.fullmatch(before)
    return line.startswith(indent) and word and fits_or_is_path and len(f"{before} {word}") > 100


@dataclass
class Run:
    status: int
    printed: str
    folder: Path

    @property
    def output(self):
        """What it printed, with each line that was folded for the screen in one piece again."""
        lines = []
        for before, line in pairwise(["", *self.printed.split("\n")]):
            if before.endswith(" \\") and line.startswith("    "):
                lines[-1] = lines[-1].removesuffix("\\") + line.lstrip()
            elif _continues(lines[-1] if lines else "", before, line):
                lines[-1] += f" {line.lstrip()}"
            else:
                lines.append(line)
        return "\n".join(lines)

    @property
    def results(self):
        return json.loads((self.folder / "capmatrix-results" / "results.json").read_text())

    @property
    def cells(self):
        """Those that disagree."""
        return {(d["form"], d["target"], d["ptx"]) for d in self.results["disagreements"]}

    def evidence(self, form):
        return next(group["cells"] for group in self.results["evidence"] if form in group["forms"])


@pytest.fixture(scope="session")
def warm():
    command = [sys.executable, "-P", Path(__file__).with_name("warm.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as server:
        yield server


@pytest.fixture
def run(tmp_path, tmp_path_factory, warm):
    """`capmatrix run` in a process of its own; with `program`, as a user starts it."""

    def start(*args, env=None, program=None, workers=1, sass=False, command="run", cache=False):
        # These tests must find the same on a machine with a GPU.
        environment = {
            **os.environ,
            "CAPMATRIX_PTXAS": "",
            "CAPMATRIX_CLANG": "",
            "CAPMATRIX_LLC": "",
            "CAPMATRIX_MLIR_OPT": "",
            "CUDA_VISIBLE_DEVICES": "",
            # nvdisasm takes most of a second to start.
            "CAPMATRIX_NVDISASM": "" if sass else "none",
            **(env or {}),
        }
        shutil.rmtree(tmp_path / "capmatrix-results", ignore_errors=True)
        arguments = [command, f"-n{workers}", *map(str, args)]
        if command == "run" and not cache:
            arguments.append("--no-cache")
        output = tmp_path_factory.mktemp("run") / "output"
        if program:
            with output.open("w") as said:
                settings = {"cwd": tmp_path, "env": environment, "stdout": said, "stderr": said}
                status = subprocess.call([*program, *arguments], timeout=300, **settings)
        else:
            print(json.dumps([arguments, str(tmp_path), environment, str(output)]), file=warm.stdin)
            status = int(warm.stdout.readline())
        text = output.read_text()
        assert "Traceback" not in text, text
        if command == "run" and "--verbose" not in arguments and "\ntests: " in text:
            lines = text[max(text.find("\n\n"), 0) :].splitlines()
            wide = [line for line in lines if len(line) > 100 and not ONE_PATH.fullmatch(line)]
            assert (len(lines) <= 40, wide) == (True, []), text
        return Run(status, text, tmp_path)

    return start


@pytest.fixture(scope="session")
def compiler():
    """The path of `cc` or `c++`. Without it a test is skipped, except in CI."""

    def find(name):
        lacking = pytest.fail if os.environ.get("CI") else pytest.skip
        return shutil.which(name) or lacking(f"needs a compiler called {name}")

    return find


@pytest.fixture(scope="session")
def filecheck():
    """The path of LLVM's FileCheck. Without it a test is skipped, except in CI."""
    versions = range(40, 9, -1)
    places = [
        "FileCheck",
        *(f"FileCheck-{version}" for version in versions),
        *(f"/usr/lib/llvm-{version}/bin/FileCheck" for version in versions),
    ]
    found = os.environ.get("FILECHECK") or next(filter(None, map(shutil.which, places)), None)
    lacking = pytest.fail if os.environ.get("CI") else pytest.skip
    return Path(found or lacking("needs LLVM's FileCheck; install it, or set FILECHECK"))


def is_llc_22(path):
    said = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    return "LLVM version 22." in said


@pytest.fixture(scope="session")
def llc():
    """The path of llc 22. Without it a test is skipped, except in CI."""
    on_path = filter(is_llc_22, filter(None, map(shutil.which, ("llc-22", "llc"))))
    lacking = pytest.fail if os.environ.get("CI") else pytest.skip
    found = os.environ.get("LLC") or next(on_path, None)
    return found or lacking("needs llc of LLVM 22; install it, or set LLC")


@pytest.fixture(scope="session")
def mlir_opt():
    return mlir_opt_path()


@pytest.fixture(scope="session")
def clang():
    """The path of clang 22. Without it a test is skipped, except in CI."""
    lacking = pytest.fail if os.environ.get("CI") else pytest.skip
    found = os.environ.get("CLANG") or shutil.which("clang-22")
    return Path(found or lacking("needs clang 22; install it, or set CLANG"))
