"""The workflows' own commands with the real capmatrix, behind a stand-in driver."""

import os
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from workflows.github import Repository, read_workflow

VARIABLES = {
    "CAPMATRIX_GPUS": '[{"label": "hopper", "require": "redux"}]',
    "CAPMATRIX_ARGUMENTS": "-n1 --target=90\n--only=redux.sync.*or.b32",
}


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "github").mkdir()
    return Repository(tmp_path / "github", VARIABLES)


@pytest.fixture
def index(tmp_path, old_ptxas):
    """The environment for a pip that finds only one wheel, which wraps the real ptxas 12.9."""
    name = f"nvidia_cuda_nvcc_cu12-{old_ptxas.version}"
    with ZipFile(tmp_path / f"{name}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("nvidia/cuda_nvcc/bin/ptxas", f'#!/bin/sh\nexec "{old_ptxas.path}" "$@"\n')
        wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        metadata = "Metadata-Version: 2.1\nName: {}\nVersion: {}\n".format(*name.split("-"))
        wheel.writestr(f"{name}.dist-info/METADATA", metadata)
    # A separate cache keeps this toolkit from other tests. The loaded table is shared with them.
    (tmp_path / "cache").mkdir()
    (tables := Path(os.environ["CAPMATRIX_CACHE"], "tables")).mkdir(exist_ok=True)
    (tmp_path / "cache/tables").symlink_to(tables)
    pip = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    return pip | {"CAPMATRIX_CACHE": str(tmp_path / "cache")}


@pytest.fixture
def night(repository, index):
    """Run the nightly with one toolkit, and with one GPU machine that has this environment."""
    nightly = read_workflow("nightly.yml")
    nightly["jobs"]["toolkit"]["strategy"]["matrix"]["release"] = ["12.9"]
    return lambda machine: repository.start(nightly, {"toolkit": index, "gpu": machine})


def failed_jobs(run):
    return [name for name, result in run.results.items() if result != "success"]


@pytest.mark.slow
def test_a_planted_wrong_value_fails_the_second_night_whose_page_is_published(
    repository, night, stand_in
):
    run = night(stand_in(90))
    assert failed_jobs(run) == []
    assert "| cuda-12.9 | 12.9." in run.summaries["report"]

    run = night(stand_in(90, faults="wrong:xor", cuda=13010))
    summary = run.summaries["report"]
    assert failed_jobs(run) == ["gpu", "report"]
    assert summary.startswith("## capmatrix: 1 new failure\n")
    assert "| redux.sync.xor.b32 | should give the right values on sm_90" in summary
    assert "but a stand-in for Stand-in 90 on hopper gave wrong values" in summary
    assert "| hopper | driver | CUDA 13.0 | CUDA 13.1 |" in summary
    assert "Regressed" in repository.page


@pytest.mark.slow
def test_a_gpu_that_vanishes_is_lost_coverage_also_when_the_report_is_run_again(night, stand_in):
    night(stand_in(90))
    run = night(stand_in(""))
    summary = run.summaries["report"]
    assert failed_jobs(run) == ["gpu", "report"]
    lost = "no longer checks the execution of 2 forms on sm_90: the GPU is gone"
    assert summary.count(f"| Stand-in 90 on hopper | {lost}") == 1
    assert "--require gpu: needs a GPU" in summary
    run.attempt("report")
    assert (failed_jobs(run), run.summaries["report"]) == (["gpu", "report"], summary)


@pytest.mark.slow
@pytest.mark.parametrize("is_news", [False, True])
def test_the_probe_fails_on_a_release_that_the_table_lacks(repository, tmp_path, ptxas, is_news):
    # The job probes every form, which takes minutes.
    (tmp_path / "capmatrix").write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -m capmatrix "$@" --only=elect\n'
    )
    (tmp_path / "ptxas").write_text(
        f'#!/bin/sh\ncase "$1" in --*) "{ptxas.path}" "$@" | sed "s/13\\.5/13.9/g"; exit;; esac\n'
        f'exec "{ptxas.path}" "$@"\n'
    )
    for name in ("capmatrix", "ptxas"):
        (tmp_path / name).chmod(0o755)
    machine = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    machine["CAPMATRIX_PTXAS"] = str(tmp_path / "ptxas" if is_news else ptxas.path)
    workflow = read_workflow("probe.yml")
    del workflow["jobs"]["headers"]
    run = repository.start(workflow, {"probe": machine})
    assert (bool(failed_jobs(run)), "probed" in dict(run.artifacts)) == (is_news, is_news)
    assert ("13.9" in run.summaries["probe"]) == is_news
