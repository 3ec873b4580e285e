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
from itertools import islice, product
from statistics import mean

from cost import run

import capmatrix
from capmatrix.generate.statement import write_statement
from capmatrix.host.batch import Assembler
from capmatrix.host.discovery import find_ptxas

SINGLE_CELLS = 200
STARTS = 10
QUESTIONS = 100_000


def seconds_of(work):
    """This process's, and those of the processes that it starts."""
    before = os.times()
    work()
    after = os.times()
    return sum(after[:2]) - sum(before[:2]), sum(after[2:4]) - sum(before[2:4])


def one_process_a_cell():
    """Cells a second, by ptxas's time and by all. They get only its checks, which cost least."""
    ptxas = find_ptxas()
    assembler = Assembler(ptxas, "sm_90a", ptxas.newest_ptx)
    forms = random.Random(0).sample(capmatrix.forms("*"), SINGLE_CELLS)
    own, tools = seconds_of(lambda: [assembler.check([write_statement(one)]) for one in forms])
    return SINGLE_CELLS / tools, SINGLE_CELLS / (own + tools)


def cold(folder, narrowing):
    before, first, after = one_process_a_cell(), run(folder, *narrowing), one_process_a_cell()
    cells = first.summary["cells"]
    of_ptxas, of_all = (
        cells / first.seconds / mean(rates) for rates in zip(before, after, strict=True)
    )
    print(f"cold run: {cells:,} cells in {first.seconds:.0f} s, {first.megabytes:.0f} MB")
    print(f"  of which tools: {first.children:.0f} s")
    print(f"  cells a second against a ptxas for each: {of_all:.0f} times")
    print(f"  against the time of those ptxas alone: {of_ptxas:.0f} times")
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
        )[1]

    statements = [write_statement(form).text for form in capmatrix.forms("*")]
    explain, bare = starts("-m", "capmatrix", "explain", "wgmma", "--target=90"), starts("-c", "")
    print(f"explain: {explain / STARTS:.2f} s, {explain / bare:.0f} times a bare Python start")
    targets = ["sm_75", "sm_80", "sm_90a", "sm_100f", "sm_120a"]
    start = time.process_time()
    for statement, target in islice(product(statements, targets), QUESTIONS):
        capmatrix.supports(statement, target)
    print(f"supports: {QUESTIONS:,} different questions in {time.process_time() - start:.1f} s")


def main():
    parts = {one.__name__: one for one in (cold, full, questions)}
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--only", action="append", default=[], metavar="PATTERN")
    parser.add_argument("--target", action="append", default=[], metavar="T")
    arguments = parser.parse_args()
    narrowing = [f"--{name}={one}" for name in ("only", "target") for one in vars(arguments)[name]]
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](folder, narrowing)


if __name__ == "__main__":
    main()
