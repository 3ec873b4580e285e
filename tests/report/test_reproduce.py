"""The commands on the page, run as a reader would: in an empty folder, with the real tools."""

import os
import shlex
import subprocess

import pytest
from msgspec.structs import replace
from nights import Night

from capmatrix.report.runs.reproduce import portable_script, rerun_script
from capmatrix.results.schema import Reproducer
from capmatrix.results.store.results_file import read_results

from ..released.stored import FILES

WRONG_SASS = """
replaces = ["tanh"]
[instructions.mine]
syntax = "tanh.approx.f32 d, a"
mnemonic = "tanh"
requires = { sm_75 = ">=7.0" }
operands.d = { reg = "f32", io = "out" }
operands.a = { reg = "f32" }
sass.all = { kind = "native", becomes = "MUFU.SIN", check = "CHECK: MUFU.SIN" }
"""


@pytest.fixture
def paste(tmp_path_factory, ptxas):
    def into_a_shell(script, folder=None):
        environment = {"PATH": f"{ptxas.path.parent}{os.pathsep}{os.defpath}"}
        settings = {"cwd": folder or tmp_path_factory.mktemp("reader"), "env": environment}
        return subprocess.run(["sh"], input=script, capture_output=True, text=True, **settings)

    return into_a_shell


def script_in(panel):
    text = panel.locator("pre", has_text="# To reproduce it").first.text_content()
    return text[text.index("# To reproduce it") :] + "\n"


def test_the_command_for_wrong_sass_shows_the_sass(run, table_file, read, paste):
    done = run("--table", table_file(WRONG_SASS), "--only=mine", "--target=90", sass=True)
    page = done.folder / "capmatrix-results/report.html"
    script = script_in(read(page, "#form=tanh.approx.f32&target=sm_90").detail)
    assert "MUFU.TANH" in paste(script).stdout
    # The terminal's command is pasted with the line breaks that the screen gave it.
    printed = done.printed.split("reproduce: ")[1].split("\n\n")[0]
    assert "MUFU.TANH" in paste(printed, done.folder).stdout


def test_a_cell_of_the_releases_results_is_reproduced_without_its_machine(paste):
    cells = read_results(FILES / "results/wrong-table.json").disagreements
    refused = next(cell for cell in cells if cell.reproducer and cell.expectation == "supported")
    assert "requires .target sm_90" in paste("\n".join(portable_script(refused, ()))).stderr
    # The release's commands for SASS stop at the cubin.
    script = portable_script(replace(refused, expectation="SASS"), ())
    assert script[1].endswith("-o cell.cubin && nvdisasm --print-code cell.cubin")


def test_a_compilers_pipeline_names_its_programs_without_their_folders():
    cell = read_results(FILES / "results/audit-quirk.json").disagreements[0]
    assert portable_script(cell, ())[1].split(" && ")[1] == (
        "llc -mtriple=nvptx64 -mcpu=sm_100a -mattr=+ptx86 cell.ll -o - "
        "| ptxas -arch=sm_100a - -o /dev/null -c"
    )


def test_a_source_cannot_end_its_own_here_document(paste, tmp_path):
    source = "EOF\necho $HOME `pwd`\n"
    reproducer = Reproducer("reproducers/a.ptx", source, "/bin/ptxas --version reproducers/a.ptx")
    script = portable_script(Night().cell("a", "refused", reproducer=reproducer), ())
    paste("\n".join(script) + "\n", tmp_path)
    assert (tmp_path / "cell.ptx").read_text() == source


@pytest.mark.parametrize("stage", ["gating", pytest.param("illegal", marks=pytest.mark.slow)])
def test_a_cell_without_a_reproducer_is_found_again_by_its_narrow_run(run, table_file, stage):
    wrong = {
        "gating": WRONG_SASS.replace('sm_75 = ">=7.0"', 'sm_90 = ">=7.8"'),
        "illegal": (FILES.parent / "inputs/tables/wrong.toml").read_text(),
    }
    form = {"gating": "tanh.approx.f32", "illegal": "shf.l.wrap.b32"}[stage]
    cell = Night().cell(form, "assembled", "sm_89", stage=stage, family="mine")
    _, command = rerun_script(cell, [str(table_file(wrong[stage]))])
    assert (form, "sm_89", "9.5") in run(*shlex.split(command)[2:]).cells
