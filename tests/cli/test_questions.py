"""`explain`, `matrix` and `env`."""

import csv
import io
import json
import subprocess
import sys

import pytest

from capmatrix.table.source import DATA

HOSTILE = """
[features."=1+1|<b>[red]"]
summary = "s"
forms = "elect"
core = "elect.sync"
"""


def test_explain_tells_a_missing_suffix_from_missing_hardware(cli):
    done = cli("explain", "wgmma", "--target", "sm_90")
    assert done.exit_code == 1
    assert done.output.split("\n")[:2] == [
        "no: wgmma needs sm_90a, PTX 8.0 or later (CUDA 12.0 or later).",
        "An sm_90 GPU can run it; build with -gencode arch=compute_90a,code=sm_90a.",
    ]
    assert "can run it" not in cli("explain", "wgmma", "--target", "sm_100").output


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["wgmma"], 0),
        (["WGMMA", "--target=9.0a", "--ptx=+ptx80", "--toolkit=cu120"], 0),
        (["wgmma", "--toolkit=11.8"], 1),
        (["wgmma", "--ptx=7.8"], 1),
        (["redux.sync.add.f32"], 1),
        (["wgma"], 2),
        (["wgmma", "--target=sm_91"], 2),
        (["wgmma", "--ptx=8.9"], 2),
        (["wgmma", "--toolkit=12.7"], 2),
    ],
)
def test_explains_exit_status(cli, arguments, status):
    assert cli("explain", *arguments).exit_code == status


def test_explain_shows_quirks_and_which_are_applied(cli):
    question = ["explain", "tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale", "--target=100a"]
    assert "quirk      CUDA 12.9 to 13.0: " in cli(*question).output
    answer = json.loads(cli(*question, "--ptx=8.7", "--toolkit=12.9", "--json").output)
    assert not answer["supported"]
    assert "12.9 to 13.0" in [quirk["toolkits"] for quirk in answer["quirks"] if quirk["applied"]]


def test_explain_does_not_load_the_runner():
    command = [sys.executable, "-X", "importtime", "-m", "capmatrix", "explain", "wgmma"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not {"pytest", "rich", "numpy"} & {line.split()[-1] for line in imported.splitlines()}


def test_the_matrix_says_the_same_in_every_format(cli):
    question = ["matrix", "shfl.idx.b32+p", "--target=61", "--target=72", "--target=80"]
    assert cli(*question).output.split("\n")[1].split() == ["shfl.idx.b32+p", "5.0", "6.1-6.3", "·"]
    assert "| shfl.idx.b32+p | 5.0 | 6.1-6.3 | · |" in cli(*question, "--format=markdown").output
    assert cli(*question, "--format=csv").output.split("\n")[1:] == [
        "shfl.idx.b32+p,sm_61,supported,5.0,,,",
        "shfl.idx.b32+p,sm_72,supported,6.1,6.3,,",
        "shfl.idx.b32+p,sm_80,unsupported,,,,",
        "",
    ]
    assert json.loads(cli(*question, "--json").output)["rows"]["shfl.idx.b32+p"]["sm_72"] == {
        "support": "supported",
        "first_ptx": "6.1",
        "last_ptx": "6.3",
        "evidence": "claimed",
        "quality": None,
        "becomes": None,
    }


def test_a_feature_is_partial_where_a_form_outside_its_core_is_missing(cli, table_file):
    mine = table_file('[features.any]\nsummary = "s"\nforms = "redux"\ncore = "redux.sync.or.b32"')
    row = json.loads(cli("matrix", "--table", mine, "--json").output)["rows"]["any"]
    support = [row[target]["support"] for target in ("sm_75", "sm_90", "sm_100f")]
    assert support == ["unsupported", "partial", "supported"]


def test_a_users_names_stay_text(cli, small_table, monkeypatch):
    table = small_table((DATA / "warp.toml").read_text() + HOSTILE)
    monkeypatch.setattr("capmatrix.cli.matrix.load_table", lambda files: table)
    question = ["matrix", "--target=90"]
    assert "=1+1|<b>[red] " in cli(*question).output
    assert r"| =1+1\|\<b\>\[red\] |" in cli(*question, "--format=markdown").output
    assert list(csv.reader(io.StringIO(cli(*question, "--format=csv").output)))[1][0][:2] == "'="


def test_env_lists_each_toolkit_with_what_it_enables(cli, ptxas, old_ptxas):
    found = json.loads(cli("env", "--json", "--ptxas", old_ptxas.path).output)["ptxas"]
    by_path = {one["path"]: one for one in found}
    assert [one["path"] for one in found if one["preferred"]] == [str(old_ptxas.path)]
    assert "sm_101a" in by_path[str(old_ptxas.path)]["toolkit"]["targets"]
    assert by_path[str(ptxas.path)]["lacks"] == ["cvta-32", "mad-legacy", "wmma-unaligned"]


def test_env_names_a_broken_ptxas(cli):
    done = cli("env", "--ptxas=/no/ptxas")
    assert done.exit_code == 2
    assert "there is no ptxas at /no/ptxas" in done.output
