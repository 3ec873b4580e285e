"""Runs with installed toolkits."""

import gc
import json
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import pytest

from capmatrix.host.process.run import ToolError
from capmatrix.host.toolkits.installed import path_of, seal
from capmatrix.host.tools.discovery import candidates, find_ptxas
from capmatrix.results import schema
from capmatrix.results.findings import Findings
from capmatrix.results.merge.builder import ResultsBuilder
from capmatrix.runner.known_issues import staleness
from capmatrix.runner.options import Options
from capmatrix.runner.plan import Plan
from capmatrix.runner.plugin.state import PLAN, environment_of
from capmatrix.runner.stages import illegal
from capmatrix.runner.toolkits import labels, with_toolkits

ROOT = Path(__file__).parents[2]


@pytest.fixture
def installed(tmp_path, monkeypatch, ptxas, old_ptxas):
    """12.9 and 13.5."""
    monkeypatch.setenv("CAPMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    for real in (ptxas, old_ptxas):
        path = path_of(real.release)
        path.parent.mkdir(parents=True)
        path.write_text(f'#!/bin/sh\nexec "{real.path}" "$@"\n')
        path.chmod(0o755)
        seal(path)
    return tmp_path / "cache/toolkits"


def chosen(**options):
    names = with_toolkits(Plan.of(Options(**options))).options.ptxas
    return [find_ptxas(name).path for name in names]


def says(folder, version):
    """A ptxas that only gives its version."""
    folder.mkdir(parents=True)
    (folder / "ptxas").write_text(f"#!/bin/sh\necho 'release {version[:4]}, V{version}'\n")
    (folder / "ptxas").chmod(0o755)
    return folder / "ptxas"


def test_installed_toolkits_are_found_last_and_the_newest_first(installed):
    found = [candidate.path for candidate in candidates()]
    assert found[-2:] == [installed / "13.5/ptxas", installed / "12.9/ptxas"]


def test_each_spelling_names_an_installed_toolkit_once(installed, old_ptxas):
    old, new = installed / "12.9/ptxas", installed / "13.5/ptxas"
    assert chosen(toolkits=("cu129", "12.9.1"), ptxas=("12.9",)) == [old]
    assert chosen(ptxas=("all",)) == chosen(toolkits=("13.5", "all")) == [old, new]
    assert chosen(toolkits=("all",), ptxas=(str(old_ptxas.path),)) == [old_ptxas.path, new]


def test_a_file_called_like_a_release_is_meant_only_by_ptxas(installed, faulty_ptxas):
    file = faulty_ptxas(":", "12.9")
    assert chosen(ptxas=("12.9",)) == [file]
    assert chosen(toolkits=("12.9",)) == [installed / "12.9/ptxas"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--toolkit=cu128", "12.8 is not installed; get it with `capmatrix toolkit install 12.8`"),
        ("--ptxas=12.8", "`capmatrix toolkit install 12.8`"),
        ("--toolkit=all", "`capmatrix toolkit install all`, or name a release that is here: "),
        ("--toolkit=12.7", "did you mean 12.6 or 12.8?"),
    ],
)
def test_what_is_not_installed_is_an_error_with_the_command(cli, option, message):
    done = cli("run", option)
    assert (done.exit_code, message in done.output) == (2, True)


def test_a_release_is_taken_from_a_wheel(run, ptxas, old_ptxas):
    assert chosen(toolkits=("13.5", "12.9")) == [old_ptxas.path, ptxas.path]
    done = run("--toolkit=12.9", "--only=redux.sync.min.u32", "--target=sm_80")
    assert done.status == 0, done.output
    assert [matrix["toolkit"] for matrix in done.results["matrices"]] == [old_ptxas.version]


@pytest.mark.parametrize("variable", ["PATH", "CUDA_HOME", "CAPMATRIX_PTXAS"])
def test_a_release_is_taken_from_wherever_env_finds_it(tmp_path, monkeypatch, variable):
    wanted = says(tmp_path / "cuda/bin", "12.8.93")
    monkeypatch.setenv("CUDA_PATH", str(says(tmp_path / "broken/bin", "").parents[1]))
    monkeypatch.setenv(variable, str(wanted.parents[variable == "CUDA_HOME"]))
    assert chosen(toolkits=("12.8",)) == chosen(ptxas=("12.8.93",)) == [wanted]
    with pytest.raises(ToolError, match=r"12\.8\.61 is not installed"):
        chosen(toolkits=("12.8.61",))


def test_an_exact_version_is_found_beside_another_that_is_installed(installed, monkeypatch):
    wanted = says(installed.parent / "bin", "12.9.41")
    monkeypatch.setenv("PATH", str(wanted.parent))
    assert chosen(toolkits=("12.9.41",)) == [wanted]
    assert chosen(toolkits=("12.9",)) == [installed / "12.9/ptxas"]
    assert labels(["toolkit:12.9.41"]) == ["cuda12.9"]


def test_several_toolkits_get_one_matrix_and_a_line_each(installed, run):
    done = run("--toolkit=all", "--only=elect", "--target=89", "--target=88")
    assert done.status == 0, done.output
    assert (done.output.count("Support with"), "with ptxas 13.5" in done.output) == (1, True)
    assert len(done.results["matrices"]) == 2
    rows = [line.split() for line in done.output.split("\n") if line[:5] in ("12.9.", "13.5.")]
    assert [row[2:] for row in rows] == [["0", "0", "1"], ["0", "0", "0"]]
    assert sum(int(row[1]) for row in rows) == done.results["summary"]["cells"] > 0
    assert "does not build" not in done.output


@pytest.mark.slow
def test_pytest_goes_toolkit_by_toolkit_whatever_a_workers_cache_has(installed, tmp_path):
    (tmp_path / "damaged/toolkits/12.9").mkdir(parents=True)
    worker = f"--tx=popen//env:CAPMATRIX_CACHE={tmp_path / 'damaged'}"
    options = ["--capmatrix-toolkit=all", "--capmatrix-only=elect", "--capmatrix-target=90"]
    command = [sys.executable, "-m", "pytest", "suites/test_table.py", "-pno:cacheprovider", "-v"]
    command += [
        "--assert=plain",
        "-ktest_target or test_gating",
        "--dist=load",
        "--max-worker-restart=0",
        worker,
        *options,
        f"--capmatrix-out={tmp_path}",
    ]
    lines = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.split("\n")
    order = [line.split("[cuda")[1][:4] for line in lines if line.startswith("suites/")]
    assert order == ["12.9", "12.9", "13.5", "13.5"]
    assert (
        "toolkit install 12.9" in json.loads((tmp_path / "results.json").read_text())["errors"][0]
    )


def test_a_known_issue_names_a_test_without_its_toolkit():
    issue = SimpleNamespace(
        targets=(), expires=None, where="", tests=["a.py::b[warp-sm_90]", "a.py::c"]
    )
    collected = {"a.py::b[cuda12.9-warp-sm_90]": "sm_90", "a.py::c[cuda13.0]": ""}
    assert not list(staleness(issue, collected, []))


def test_a_worker_forgets_the_toolkit_that_it_has_left(installed):
    config = type("Config", (), {"stash": {PLAN: Plan.of(Options(only=("elect",)))}})
    sessions = []
    for release in ("12.9", "13.5"):
        sessions.append(weakref.ref(environment_of(config, release).session))
        illegal._near_misses(sessions[-1](), "warp")
    gc.collect()
    assert [session() is None for session in sessions] == [True, False]


def test_forms_with_the_same_evidence_are_one_group_until_they_differ():
    builder, info = ResultsBuilder(), schema.ToolkitInfo("13.5.37", "", "", "9.5", ())
    for forms, evidence in (("abc", "accepted"), ("c", "assembled")):
        seen = [(list(forms), {"9.5": evidence})]
        builder.add(schema.Test(evidence, "passed"), Findings(info, "sm_90", seen))
    assert [(group.forms, group.cells) for group in builder.evidence.groups()] == [
        (["a", "b"], {"sm_90": {"accepted": ["9.5"]}}),
        (["c"], {"sm_90": {"assembled": ["9.5"]}}),
    ]
