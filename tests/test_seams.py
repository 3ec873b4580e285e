"""A compiler and a stage are each added in one place, as docs/architecture.md says."""

import ast
import csv
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from capmatrix.runner.options import Options, ShardChoice, declared_options
from capmatrix.runner.plan import Plan
from capmatrix.runner.stages.registry import stage_tests

ROOT = Path(__file__).parents[1]
TOY = ROOT / "tests/compilers/toy"
TOY_CC = TOY / "toy-cc"
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
SOURCES = sorted((ROOT / "capmatrix").rglob("*.py"))


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A copy of the package with the toy compiler, and with the stage that the docs show."""
    package = tmp_path_factory.mktemp("extended") / "capmatrix"
    shutil.copytree(ROOT / "capmatrix", package)
    shutil.copytree(ROOT / "suites", package / "suites")

    (package / "compilers/toy").mkdir()
    shutil.copy(TOY / "compiler.py", package / "compilers/toy/__init__.py")
    shutil.copy(TOY / "toy.toml", package / "table/data")
    shutil.copy(TOY / "suite.py", package / "suites/test_toy_cc.py")

    section = ARCHITECTURE.partition("## Adding a stage")[2]
    module, test = re.findall(r"(?s)```python\n(.*?)```", section)[:2]
    (package / "runner/stages/oldest.py").write_text(module)
    with (package / "suites/test_table.py").open("a") as suite:
        suite.write(test)
    with (package / "runner/stages/registry.py").open("a") as registry:
        registry.write("from . import oldest\nSTAGES.append(oldest.STAGE)\n")
    return package.parent


@pytest.fixture
def capmatrix(extended, tmp_path):
    def start(*arguments, **variables):
        own = {
            "PYTHONPATH": str(extended),
            "CUDA_VISIBLE_DEVICES": "",
            "CAPMATRIX_NVDISASM": "none",
        }
        done = subprocess.run(
            [sys.executable, "-m", "capmatrix", *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **own, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert "Traceback" not in done.stdout, done.stdout
        return done

    return start


def read_json(path):
    return json.loads(path.read_text())


@pytest.mark.slow
def test_a_toy_compiler_is_audited_excused_and_compared(capmatrix, tmp_path):
    audit = ["audit", "--toy-cc", TOY_CC, "--target=75", "--target=80", "--target=90", "--full"]
    done = capmatrix(*audit, "-n2", "--out=faulty", "--save-known-issues=known.toml")
    assert done.returncode == 1, done.stdout
    cells = read_json(tmp_path / "faulty/results.json")["disagreements"]
    assert {(cell["audit"]["cause"], cell["form"], cell["target"]) for cell in cells} == {
        ("bug", "redux.sync.add.u32", "sm_75"),
        ("gap", "redux.sync.max.u32", "sm_80"),
        ("wrong instruction", "redux.sync.or.b32", "sm_80"),
        ("unknown", ".target", "sm_90"),
    }
    assert "bug: toy-cc emits what ptxas refuses" in done.stdout
    assert "12 cells given to toy-cc" in done.stdout
    line = re.search(r"reproduce: (.*\.toy .*\| .*)", done.stdout)[1]
    shown = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert "sm_80" in shown.stderr

    done = capmatrix(*audit, "-n1", "--known-issues=known.toml", "--out=excused")
    assert done.returncode == 0, done.stdout

    capmatrix(*audit, "-n1", "--out=fixed", TOY_FIXED="1")
    done = capmatrix("report", "fixed", "--against=faulty", "--out=report")
    assert (done.returncode, "no regression, 3 fixed" in done.stdout) == (0, True), done.stdout
    with (tmp_path / "report/failures.csv").open(newline="") as file:
        rows = Counter((row["state"], row["toy-cc"], row["llc"]) for row in csv.DictReader(file))
    assert rows == {("fixed", "1.0", ""): 3, ("failing", "1.1", ""): 1}
    page = (tmp_path / "report/report.html").read_text()
    assert re.search(r"should compile on sm_90 .*, but toy-cc 1\.1 on .* does not know it", page)


def test_files_in_a_toy_compilers_language_are_run(capmatrix, tmp_path):
    (tmp_path / "mine").mkdir()
    for op in ("and", "or"):
        text = f"# TARGETS: sm_80\n# CHECK: redux.sync.{op}.b32\ncall toy.{op}.b32\n"
        (tmp_path / f"mine/{op}.toy").write_text(text)
    done = capmatrix("run", "mine", "-n1", CAPMATRIX_TOY_CC=str(TOY_CC))
    tests = read_json(tmp_path / "capmatrix-results/results.json")["tests"]
    outcomes = {test["file"]: test["outcome"] for test in tests}
    assert outcomes == {"mine/and.toy": "passed", "mine/or.toy": "failed"}, done.stdout


def test_the_stage_in_the_docs_runs_and_its_disagreements_name_it(
    capmatrix, faulty_ptxas, tmp_path
):
    refusal = 'echo "ptxas $source, line 1; fatal   : Unsupported .version" >&2; exit 255'
    ptxas = faulty_ptxas(f'grep -q "version 7.8" "$source" && {{ {refusal}; }}')
    done = capmatrix("run", "--only=elect", "--target=80", "--target=90", "-n1", f"--ptxas={ptxas}")
    assert (done.returncode, "empty kernel on sm_90 at PTX 7.8" in done.stdout) == (1, True)
    assert "empty kernel" in (tmp_path / "capmatrix-results/report.html").read_text()
    results = read_json(tmp_path / "capmatrix-results/results.json")
    tests = {test["target"]: test for test in results["tests"] if test["stage"] == "oldest"}
    assert (tests["sm_80"]["outcome"], tests["sm_90"]["disagreements"]) == ("passed", 1)
    assert [cell["ptx"] for cell in results["disagreements"] if cell["stage"] == "oldest"] == [
        "7.8"
    ]


@pytest.mark.parametrize("audit", [False, True])
def test_the_suites_have_exactly_the_tests_that_the_stages_declare(audit):
    options = Options(targets=("sm_90",), ptxas=("a", "b"), audit=audit)
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-pno:cacheprovider"]
    command += ["-m", "capmatrix_stage", "suites", *options.arguments()]
    listed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    declared = sorted(test.id for test in stage_tests(Plan.of(options)))
    assert len(declared) > 10
    assert sorted(re.findall(r"(?m)^suites/(\S+)$", listed)) == declared


def test_every_option_reaches_the_workers_unchanged():
    samples = {"switch": True, "seconds": 2.5, "shard": "2/3"}
    values = {
        option.key: ["a", "b c"] if option.repeats else samples.get(option.kind, "a=b")
        for option in declared_options()
    }
    options = Options.parse(values)
    assert all(value != getattr(Options(), name) for name, value in vars(options).items())
    assert options.shard == ShardChoice(2, 3)

    config = pytest.Config.fromdictargs({}, ["-pcapmatrix.runner.plugin", *options.arguments()])
    read = {key: config.getoption(f"capmatrix_{key}") for key in values}
    assert Options.parse(read) == options != replace(options, compilers={})


def test_only_its_package_and_the_reader_of_format_1_name_llc():
    naming = {path for path in SOURCES if re.search(r"(?i)(?<![a-z])llc", path.read_text())}
    others = {path for path in naming if not path.is_relative_to(ROOT / "capmatrix/compilers/llvm")}
    assert others == {ROOT / "capmatrix/results/store/format1.py"}


def test_no_two_classes_have_one_name():
    trees = (ast.parse(path.read_text()) for path in SOURCES)
    classes = (node for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []
