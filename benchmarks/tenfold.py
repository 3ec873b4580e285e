"""How the time and memory of `run` and `matrix` grow with a table ten times the size.

    python benchmarks/tenfold.py [--target sm_75] [--copies 9]

Each family but the directives is copied with its quirks and features: `add` also becomes
`copy1.add`, and so on. A script around the real ptxas takes those words out again. It needs a
ptxas and tomli-w.
"""

import argparse
import os
import shlex
import sys
import tempfile
import tomllib
from pathlib import Path

import tomli_w
from cost import cost_of, run

from capmatrix import load_table
from capmatrix.host.tools.discovery import find_ptxas
from capmatrix.table.load import DATA

UNCOPIED = "directives"
PTXAS = """#!/bin/sh
[ -f module.ptx ] && sed -i -E 's/copy[0-9]+\\.//' module.ptx
exec {} "$@"
"""


def copy_of(path, word):
    table, family = load_table(), tomllib.loads(path.read_text())
    copy = {"instructions": {}, "quirks": {}, "features": {}}
    for name, entry in family["instructions"].items():
        mnemonic = table.instructions[name].mnemonic
        renamed = {"syntax": f"{word}.{entry['syntax']}", "mnemonic": f"{word}.{mnemonic}"}
        copy["instructions"][f"{word}-{name}"] = entry | renamed
    for name, quirk in family.get("quirks", {}).items():
        named = [f"{word}-{entry}" for entry in quirk["instructions"]]
        copy["quirks"][f"{word}-{name}"] = quirk | {"instructions": named}
    for name in family.get("features", {}):
        feature = table.features[name]
        entries = {form.instruction for form in table.matching(feature.patterns)}
        copy["features"][f"{word}-{name}"] = {
            "summary": feature.summary,
            "forms": sorted(
                f"{word}-{entry.name}" for entry in entries if entry.family != UNCOPIED
            ),
            "core": [f"{word}.{form.id}" for form in feature.core],
        }
    return copy


def write_copies(folder, copies):
    families = sorted({entry.family for entry in load_table().instructions.values()} - {UNCOPIED})
    for word in (f"copy{number + 1}" for number in range(copies)):
        for family in families:
            path = Path(folder, f"{word}-{family}.toml")
            path.write_text(tomli_w.dumps(copy_of(DATA / f"{family}.toml", word)))
            yield f"--table={path}"


def figures(folder, tables, target):
    ptxas = Path(folder, "ptxas")
    ptxas.write_text(PTXAS.format(shlex.quote(str(find_ptxas().path))))
    ptxas.chmod(0o755)
    # Neither table may come from a cache.
    os.environ["CAPMATRIX_CACHE"] = tempfile.mkdtemp(dir=folder)
    matrix = cost_of([sys.executable, "-m", "capmatrix", "matrix", *tables])
    whole = run(folder, "--no-cache", f"--ptxas={ptxas}", f"--target={target}", *tables)
    return {
        "cells": whole.summary["cells"],
        "run, seconds": whole.seconds,
        "run, seconds without tools": whole.own,
        "run, MB": whole.megabytes,
        "matrix, seconds": matrix.seconds,
        "matrix, MB": matrix.megabytes,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--target", default="sm_75")
    parser.add_argument("--copies", type=int, default=9)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small = figures(folder, [], arguments.target)
        large = figures(folder, list(write_copies(folder, arguments.copies)), arguments.target)
    for name in small:
        print(f"{name}: {small[name]:,.0f} to {large[name]:,.0f}, {large[name] / small[name]:.1f}x")


if __name__ == "__main__":
    main()
