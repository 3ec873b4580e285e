"""A run that is cut short, by a ptxas that signals it on the way."""

import json
import signal

import pytest

CHOICE = ("--only=redux", "--target=90", "--target=100a", "--out=out")
GATING = [f"test_table.py::test_gating[{target}]" for target in ("sm_100a", "sm_90")]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def cut(run, faulty_ptxas):
    """At the first build, which comes after gating. `who` is the run's process, for a shell."""

    def start(name, who="$PPID", **more):
        fault = f'grep -q "in_records" "$source" && mkdir "$0.once" && kill -{name} {who}'
        return run(*CHOICE, "--ptxas", faulty_ptxas(fault), **more)

    return start


@pytest.mark.parametrize("name", ["KILL", "TERM", pytest.param("HUP", marks=pytest.mark.slow)])
def test_what_was_finished_can_be_read_and_earlier_results_stay(cut, cli, tmp_path, name):
    out = tmp_path / "out"
    out.mkdir()
    for file in ("junit.xml", "report.html", "results.json"):
        (out / file).write_text(f"the {file} of an earlier run")
    earlier = contents(out)

    assert cut(name).status == (-signal.SIGKILL if name == "KILL" else 2)
    assert contents(out) == earlier

    done = cli("report", out, "--out", tmp_path / "report")
    assert (done.exit_code, "the run is incomplete" in done.output) == (2, True), done.output
    results = json.loads((tmp_path / "report/results.json").read_text())
    passed = [test["id"] for test in results["tests"] if test["outcome"] == "passed"]
    assert (results["complete"], passed[:2]) == (False, GATING)
    assert "test_table.py::test_build[warp-sm_90]" in results["unfinished"]
    assert results["matrices"][0]["rows"]["redux"]["sm_90"]["evidence"] == "accepted"


@pytest.mark.slow
def test_an_interrupted_run_with_workers_writes_its_results(cut, tmp_path):
    done = cut("INT", "$(cut -d' ' -f4 /proc/$PPID/stat)", workers=2)
    assert (done.status, "it was interrupted after" in done.output) == (2, True), done.output
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert (results["complete"], bool(results["unfinished"])) == (False, True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        *("junit.xml", "report.html", "results.json")
    ]
