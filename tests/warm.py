"""Starts `capmatrix` once for each line of its input, without importing it each time.

Imports are nearly half of a narrow run, and the tests make well over a hundred.
"""

import json
import os
import signal
import sys
import tempfile

import xdist.plugin  # noqa: F401

import capmatrix.cli.run  # noqa: F401
from capmatrix.cli.main import main

TIME_LIMIT = 300

for line in sys.stdin:
    arguments, folder, environment, output = json.loads(line)
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    signal.alarm(TIME_LIMIT)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    with open(os.devnull) as nothing, open(output, "w") as said:
        for source, number in ((nothing, 0), (said, 1), (said, 2)):
            os.dup2(source.fileno(), number)
    main(arguments, prog_name="capmatrix")
