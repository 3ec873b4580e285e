"""What a command costs, for the other benchmarks."""

import json
import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

# With one worker, all that is not this process is a tool.
_MEASURED = """
import atexit, os, resource
from capmatrix.cli.main import main
peaks = lambda: (resource.getrusage(who).ru_maxrss / 1000 for who in (0, -1))
atexit.register(lambda: print("cost", *os.times()[:4], *peaks()))
main()
"""


class Cost(NamedTuple):
    status: int
    seconds: float
    megabytes: float


class Run(NamedTuple):
    own: float
    children: float
    """CPU seconds, like `own`."""
    wall: float
    megabytes: float
    childs_megabytes: float
    summary: dict

    @property
    def seconds(self):
        return self.own + self.children


def cost_of(command, limit=resource.RLIM_INFINITY):
    def limited():
        resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))

    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=limited)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Cost(process.returncode, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)


def run(folder, *arguments, workers=1):
    """`capmatrix run`, with its cache and results in the folder."""
    command = [sys.executable, "-c", _MEASURED, "run", f"-n{workers}", f"--out={folder}/out"]
    environment = os.environ | {"CAPMATRIX_CACHE": f"{folder}/cache"}
    start = time.monotonic()
    done = subprocess.run([*command, *arguments], env=environment, capture_output=True, text=True)
    wall = time.monotonic() - start
    if done.returncode:
        sys.exit(done.stdout[-3000:] + done.stderr)
    cost = list(map(float, re.search(r"(?m)^cost (.*)", done.stdout)[1].split()))
    summary = json.loads(Path(folder, "out/results.json").read_text())["summary"]
    return Run(sum(cost[:2]), sum(cost[2:4]), wall, *cost[4:], summary)
