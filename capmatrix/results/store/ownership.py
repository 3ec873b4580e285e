"""The files of a results folder, and which of them capmatrix may replace."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from capmatrix.disk.owned import OwnedFiles
from capmatrix.model.errors import CapmatrixError
from capmatrix.results.schema import Results
from capmatrix.results.store.results_file import read_results

RESULTS = "results.json"
PAGE = "report.html"
JUNIT = "junit.xml"
SUMMARY = "summary.md"
SUPPORT = "support.csv"
FAILURES = "failures.csv"
CHANGES = "changes.json"

_BEGINNINGS = {
    RESULTS: rb'\{"format":\d+,"started":',
    PAGE: rb"(?s)\s*<!doctype html>.{,2000}support by (?:target|GPU) \xc2\xb7 capmatrix</title>",
    JUNIT: rb'<\?xml [^>]*><testsuites[^>]*><testsuite name="capmatrix"',
    SUMMARY: rb"## capmatrix: ",
    SUPPORT: rb"toolkit,name,target,support,first_ptx,",
    FAILURES: rb"state,toolkit,form,target,ptx,",
    CHANGES: rb'\{\s*("format": \d+,\s*)?"against": "[^"]*",\s*"new_failures":',
}
"""How to recognise a file in a folder without a manifest, such as one of release 0.1.0."""


def owned_results(folder: Path) -> OwnedFiles:
    @cache
    def reproducers() -> dict[str, bytes]:
        try:
            return reproducer_files(read_results(folder / RESULTS))
        except CapmatrixError:
            return {}

    def recognise(name: str, data: bytes) -> bool:
        if name in _BEGINNINGS:
            return bool(re.match(_BEGINNINGS[name], data))
        return reproducers().get(name) == data

    return OwnedFiles(folder, recognise)


def reproducer_files(results: Results) -> dict[str, bytes]:
    reproducers = filter(None, (cell.reproducer for cell in results.disagreements))
    return {reproducer.file: reproducer.ptx.encode() for reproducer in reproducers}


def require_replaceable(owned: OwnedFiles, files: Mapping[str, bytes | None]) -> None:
    """`files` has the new content of each, or None if that is not known yet."""
    if objections := owned.objections(files):
        advice = "nothing was replaced; move what you want to keep, or name another --out"
        raise CapmatrixError("\n".join([*objections, advice]))
