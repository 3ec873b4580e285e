"""The examples in the README and the docs are true."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from capmatrix.reference.registry import why_not_executed
from capmatrix.report.differences import differences_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, *pages):
    text = "".join(page.read_text() for page in pages)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("session", blocks("console", *PAGES), ids=lambda text: text[2:40])
def test_a_command_prints_what_is_shown(cli, session, ptxas, monkeypatch):
    if "--compile-commands" in session:
        # The example's commands start the first nvcc on PATH.
        monkeypatch.setenv("PATH", str(ptxas.path.parent), prepend=os.pathsep)
    command, shown = session.split("\n", 1)
    assert cli(*shlex.split(command)[2:]).output.startswith(shown)


def test_the_readmes_python():
    failed, tried = doctest.testfile(str(ROOT / "README.md"), module_relative=False)
    assert (failed, tried > 0) == (0, True)


def test_ci_runs_the_readmes_test_command():
    assert blocks("sh", ROOT / "README.md")[1] in (ROOT / ".ci/run").read_text()


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text())
    assert set(linked) == {page.name for page in PAGES[1:]}


def test_adding_an_instruction_goes_as_its_page_says(run, table_file, ptxas):
    page = ROOT / "docs/adding.md"
    draft, rule, feature = blocks("toml", page)[:3]
    arguments = shlex.split(blocks("sh", page)[0])[2:]

    table_file(draft, "tanh.toml")
    done = run(*arguments, env={"CAPMATRIX_MACHINE": "lab"})
    shown = blocks("text", page)[0].replace("13.5.37", ptxas.version)
    assert (done.status, shown in done.output) == (1, True), done.output

    table_file(draft + rule + feature, "tanh.toml")
    done = run(*arguments)
    assert done.status == 0, done.output
    assert "half-tanh" in done.results["matrices"][0]["rows"]


def test_the_page_of_differences_is_what_the_table_gives(table):
    page = (ROOT / "docs/differences.md").read_text()
    assert page == differences_page(table), "its first lines say how to write it again"
    assert "| 12.5 | [`setmaxnreg.inc`](" in page


def test_the_example_suite_is_the_one_that_is_tested():
    tested = (ROOT / "tests/gpu/own_suite/twice.py").read_text()
    assert blocks("python", ROOT / "docs/kernels.md") == [tested]


def test_the_example_test_file_passes(run, table_file):
    done = run(table_file(blocks("ptx", ROOT / "docs/files.md")[0], "example.ptx"), sass=True)
    assert (done.status, done.results["summary"]["file_cases"]) == (0, 4), done.output


def test_the_example_in_llvm_ir_passes(run, table_file, llc):
    done = run(table_file(blocks("llvm", ROOT / "docs/files.md")[0], "example.ll"), "--llc", llc)
    assert (done.status, done.results["summary"]["file_cases"]) == (0, 2), done.output


def test_the_example_in_mlir_passes(run, table_file, mlir_opt):
    example = table_file(blocks("mlir", ROOT / "docs/files.md")[0], "example.mlir")
    done = run(example, "--mlir-opt", mlir_opt)
    assert (done.status, done.results["summary"]["file_cases"]) == (0, 4), done.output


def test_the_example_lit_test_prints_what_is_shown(run, table_file, llc):
    page = ROOT / "docs/run-lines.md"
    example = table_file(blocks("llvm", page)[0], "shuffle.ll")
    done = run(example, "--llc", llc)
    missing = [line for line in blocks("text", page)[0].splitlines() if line not in done.output]
    assert (done.status, missing) == (1, []), done.output
    done = run(example, "--llc", llc, "--known-issues", table_file(blocks("toml", page)[0]))
    assert done.status == 0, done.output


def test_the_example_known_issue_names_a_test(run, table_file):
    example = re.sub(r"expires.*", "", blocks("toml", ROOT / "docs/known-issues.md")[0])
    done = run("--only=elect", "--target=90", "--known-issues", table_file(example))
    assert done.status == 0, done.output


def test_the_page_on_execution_counts_each_familys_forms(table):
    h100 = table.target("sm_90a")
    taken, executed = Counter(), Counter()
    for instruction in table.instructions.values():
        forms = [form for form in table.forms_of(instruction) if not form.is_undefined]
        forms = [form for form in forms if form.claim().requirement.versions(h100)]
        taken[instruction.family] += len(forms)
        executed[instruction.family] += sum(why_not_executed(form) is None for form in forms)
    page, listed = (ROOT / "docs/execution.md").read_text(), []
    for names, *counts in re.findall(r"^\| (`.+?`) \| ([\d,]+) \| ([\d,]+) \|", page, re.MULTILINE):
        families = re.findall(r"`(.+?)`", names)
        listed += families
        assert counts == [f"{sum(map(by.get, families)):,}" for by in (taken, executed)], names
    assert sorted(listed) == sorted(taken)


def test_each_link_between_pages_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]

    broken = []
    for page in [*PAGES, ROOT / "CONTRIBUTING.md"]:
        text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "code", page.read_text())
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            linked = page.parent / file if file else page
            if not linked.exists() or (anchor and anchor not in anchors(linked)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_nightly_script_sees_a_failure_after_a_broken_and_a_dead_night(faulty_ptxas, tmp_path):
    script = shutil.copy(ROOT / "docs/examples/nightly.sh", tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "CUDA_VISIBLE_DEVICES": ""}

    def night(statement, *arguments):
        (tmp_path / "t.ptx").write_text(f"// TARGETS: sm_90\n.entry k() {{ {statement} }}\n")
        command = [script, "t.ptx", "-n1", *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert night("ret;")[0] == 0
    status, output = night("ret;", "--ptxas", faulty_ptxas("echo rubbish; exit 3"))
    assert (status, "cannot build an empty kernel" in output) == (1, True), output
    status, output = night("ret;", "--ptxas=/no/ptxas")
    assert (status, "results is stale" in output) == (2, True), output
    status, output = night("ret.wrong;")
    assert (status, output.splitlines()[-2].endswith(": 1 new failure")) == (1, True), output
    assert "new,13." in (tmp_path / "latest/failures.csv").read_text()
