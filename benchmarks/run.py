"""What `run`, `explain` and `supports` cost, each against a yardstick of the same minute.

    python benchmarks/run.py [cold] [full] [questions] [--only PATTERN]... [--target T]...

Times are CPU time, with that of the processes that a command starts. It needs a ptxas,
and two idle cores.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import islice, product
from pathlib import Path
from statistics import mean

from cost import run

import capmatrix
from capmatrix.generate.module import check_module, kernel_module
from capmatrix.generate.statement import write_statement
from capmatrix.host.tools.discovery import find_ptxas

SINGLE_CELLS = 300
ON = "sm_90a"
STARTS = 10
QUESTIONS = 100_000
OWN_TABLE = '[instructions.frob]\nsyntax = "frob"\nrequires = { sm_80 = "*" }\n'


def seconds_of(work):
    """Of the processes that it starts."""
    before = os.times()
    work()
    return sum(os.times()[2:4]) - sum(before[2:4])


def one_process_a_cell(folder):
    """Cells in a second of ptxas's own time: for the form in a kernel, and for its checks only."""
    ptxas, source = find_ptxas(), Path(folder, "cell.ptx")
    command = ptxas.command(ON, str(source), os.devnull)
    forms = random.Random(0).sample(capmatrix.forms("*"), SINGLE_CELLS)

    def assemble_each(write):
        for form in forms:
            source.write_text(write([write_statement(form)], ON, ptxas.newest_ptx).text)
            subprocess.run(command, capture_output=True)

    ways = kernel_module, check_module
    return [SINGLE_CELLS / seconds_of(partial(assemble_each, write)) for write in ways]


def cold(folder, narrowing):
    before, first = one_process_a_cell(folder), run(folder, *narrowing)
    rates = zip(before, one_process_a_cell(folder), strict=True)
    cells = first.summary["cells"]
    kernels, checks = (cells / first.seconds / mean(both) for both in rates)
    print(f"cold run: {cells:,} cells in {first.seconds:.0f} s, {first.megabytes:.0f} MB")
    print(f"  of which tools: {first.children:.0f} s")
    print(f"  and capmatrix's own Python: {first.own:.1f} s, {first.own / first.seconds:.1%}")
    print(f"  cells a second against a ptxas for each: {kernels:.0f} times")
    print(f"  against one that stops after its checks: {checks:.0f} times")
    second = run(folder, *narrowing)
    print(f"second run: {second.seconds:.1f} s, {second.seconds / first.seconds:.1%} of the first")
    two = run(folder, "--no-cache", *narrowing, workers=2)
    print(f"two workers: {two.wall:.0f} s by the clock, {first.wall / two.wall:.2f} times as fast")
    print(f"  the larger worker: {two.childs_megabytes:.0f} MB")


def full(folder, narrowing):
    whole = run(folder, "--full", "--no-cache", *narrowing)
    print(f"--full: {whole.seconds:.0f} s, {whole.seconds / whole.children:.2f} times its tools'")


def questions(folder, narrowing):
    def starts(*arguments):
        command = [sys.executable, *arguments]
        return seconds_of(
            lambda: [subprocess.run(command, capture_output=True) for _ in range(STARTS)]
        )

    statements = [write_statement(form).text for form in capmatrix.forms("*")]
    question, table = ("-m", "capmatrix", "explain", "wgmma", "--target=90"), Path(folder, "a.toml")
    table.write_text(OWN_TABLE)
    with_table = *question, f"--table={table}"
    subprocess.run([sys.executable, *with_table], capture_output=True)
    for name, arguments in ("explain", question), ("explain with a known --table", with_table):
        explain, bare = starts(*arguments), starts("-c", "")
        print(f"{name}: {explain / STARTS:.2f} s, {explain / bare:.1f} times a bare Python start")
    targets = ["sm_75", "sm_80", "sm_90a", "sm_100f", "sm_120a"]
    start = time.process_time()
    for statement, target in islice(product(statements, targets), QUESTIONS):
        capmatrix.supports(statement, target)
    print(f"supports: {QUESTIONS:,} different questions in {time.process_time() - start:.1f} s")


def main():
    parts = {part.__name__: part for part in (cold, full, questions)}
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--only", action="append", default=[], metavar="PATTERN")
    parser.add_argument("--target", action="append", default=[], metavar="T")
    arguments = parser.parse_args()
    narrowing = [f"--only={pattern}" for pattern in arguments.only]
    narrowing += [f"--target={target}" for target in arguments.target]
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](folder, narrowing)


if __name__ == "__main__":
    main()
