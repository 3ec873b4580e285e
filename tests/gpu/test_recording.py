import lzma
import os
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from capmatrix import CapmatrixError
from capmatrix.results.findings import Findings
from capmatrix.results.store.recording import check_recording_path, read_recording
from capmatrix.results.store.results_file import read_results
from capmatrix.runner.gpu.recorder import Recorder
from capmatrix.runner.gpu.test import shipped_recordings

EARLIER = Path(__file__).parents[1] / "released/files/recordings/stand-in-kernel.xz"
ONLY = ("--only=redux.sync.*.[usb]32", "--target=80", "--target=90")

# Start capmatrix with a patch that makes it take the stand-in for hardware.
DECEIVED = (
    *(sys.executable, "-c"),
    "import dataclasses, capmatrix.runner.worker.environment as env; real = env.detect;"
    "env.detect = lambda timeout: dataclasses.replace(real(timeout), hardware=True);"
    "import capmatrix.__main__",
)

SIGNALS_THE_RUN = """
import glob, os, signal, time
from pathlib import Path
from capmatrix.results.store.journal import read_journal

def test_it(pytestconfig):
    (journal,) = glob.glob("capmatrix-results/incomplete-*/journal*")
    for _ in range(600):
        if any("test_twice" in entry.test.id for entry in read_journal(Path(journal))[1]):
            break
        time.sleep(0.1)
    time.sleep(0.2)
    os.kill(os.getppid() if hasattr(pytestconfig, "workerinput") else os.getpid(), signal.{signal})
    time.sleep(1)
"""


@pytest.mark.parametrize("path", shipped_recordings(), ids=lambda path: path.name)
def test_the_references_agree_with_what_hardware_answered(run, path):
    done = run("--replay", path)
    assert done.status == 0, done.output
    assert done.results["summary"]["replayed"] == len(read_recording(path).cases)


@pytest.mark.parametrize(
    ("gpus", "options", "found"),
    [
        ("90", [], "behind a stand-in driver"),
        ("", [], "without a device"),
        ("90", ["--tx=popen"], "behind a stand-in driver"),
    ],
)
def test_without_hardware_a_recording_is_refused_before_any_test(
    run, stand_in, tmp_path, gpus, options, found
):
    done = run(*ONLY, "--record=made.xz", *options, env=stand_in(gpus))
    assert done.status == 2
    assert re.search(f"only real hardware makes a recording; found .*{found}", done.output)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("tx", [False, True])
def test_plain_pytest_refuses_it_too_and_asks_its_workers_machines(stand_in, tmp_path, tx):
    machine = stand_in(90)
    command = [sys.executable, "-m", "pytest", "-pcapmatrix.runner.plugin", "-pno:cacheprovider"]
    command += ["--pyargs", "capmatrix.suites", "--capmatrix-record=made.xz"]
    command += ["--capmatrix-only=elect", "--capmatrix-target=90"]
    if tx:
        command += ["--dist=load", f"--tx=popen//env:STAND_IN_GPUS={machine['STAND_IN_GPUS']}"]
        machine["STAND_IN_GPUS"] = ""
    settings = {"cwd": tmp_path, "env": os.environ | machine, "capture_output": True, "text": True}
    done = subprocess.run(command, **settings)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR, done.stdout + done.stderr
    assert "only real hardware makes a recording; found Stand-in 90" in done.stderr
    assert stand_in.log("launch") == []


@pytest.mark.parametrize(
    ("signal", "workers", "earlier"), [("SIGINT", 1, False), ("SIGTERM", 2, True)]
)
@pytest.mark.slow
def test_an_interrupted_run_records_what_had_ended_and_keeps_an_earlier_recording(
    run, stand_in, twice, tmp_path, signal, workers, earlier
):
    (twice / "test_z.py").write_text(SIGNALS_THE_RUN.format(signal=signal))
    (tmp_path / "sitecustomize.py").write_text(
        DECEIVED[2].removesuffix("import capmatrix.__main__")
    )
    if earlier:
        (tmp_path / "made.xz").write_bytes(EARLIER.read_bytes())
    paths = [str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])]
    machine = stand_in(90) | {"PYTHONPATH": os.pathsep.join(paths)}
    # A shell starts a background job with SIGINT ignored, and the job's children inherit that.
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    program = (*DECEIVED[:2], restore + DECEIVED[2])
    done = run("mine", "--record=made.xz", env=machine, program=program, workers=workers)
    assert (done.status, done.results["complete"]) == (2, False), done.output

    saved = done.results["recording"]["path"]
    assert f"1 case in {saved}, from the tests that had ended" in done.output
    recording = read_recording(tmp_path / saved)
    assert (list(recording.cases), recording.complete) == (
        ["mine/test_twice.py::test_twice"],
        False,
    )
    if earlier:
        assert (tmp_path / "made.xz").read_bytes() == EARLIER.read_bytes()
    else:
        assert saved == "made.xz"
    replay = run("mine/test_twice.py", "--replay", saved)
    assert (replay.status, replay.results["summary"]["replayed"]) == (0, 1)


@pytest.mark.slow
def test_a_recording_without_room_says_what_it_left_out_and_so_does_its_replay(
    run, stand_in, tmp_path
):
    cramped = (
        *DECEIVED[:2],
        f"import capmatrix.results.store.kept as k; k.ROOM = 700; {DECEIVED[2]}",
    )
    machine = stand_in(90, faults="wrong:redux")
    done = run(*ONLY[:1], "--target=90", "--record=made.xz", env=machine, program=cramped)
    recording = read_recording(tmp_path / "made.xz")
    assert {*recording.cases, *recording.left_out} == {form for form, _, _ in done.cells}
    assert min(len(recording.cases), len(recording.left_out)) > 0
    assert f"no room for those of {len(recording.left_out)} more" in done.output
    replay = run(*ONLY, "--replay=made.xz")
    assert {form for form, _, _ in replay.cells} == set(recording.cases)
    assert f"{len(recording.left_out)} forms: the recording had no room" in replay.output


def test_on_hardware_only_the_gpus_own_target_counts_as_an_executed_cell(run, stand_in):
    done = run(*ONLY, env=stand_in(90), program=DECEIVED)
    cells = done.evidence("redux.sync.add.u32")
    assert ("executed" in cells["sm_90"], "executed" in cells["sm_80"]) == (True, False)
    assert done.results["summary"]["executed"] == 18
    assert "sm_80 built for sm_90, 9 passed" in done.output
    assert ["redux", "7.0", "7.8+"] in [line.split() for line in done.output.split("\n")]


def test_a_replay_needs_no_gpu_and_notices_changed_outputs_and_inputs(run, stand_in, tmp_path):
    path = tmp_path / "made.xz"
    assert run(*ONLY, "--record", path, env=stand_in(90), program=DECEIVED).status == 0
    recording = read_recording(path)
    assert recording.environment.drivers[0].gpus[0].capability == "9.0"
    assert len(recording.passed) == len(recording.cases) == 9

    done = run(*ONLY, "--replay", path)
    summary = done.results["summary"]
    assert (done.status, summary["replayed"], summary["executed"], summary["cells"]) == (0, 9, 0, 0)

    take = recording.cases["redux.sync.min.u32"].takes[1]
    take.outputs[0] = b"\xff" + take.outputs[0][1:]
    path.write_bytes(lzma.compress(msgspec.msgpack.encode(recording)))
    assert run(*ONLY, "--replay", path).cells == {("redux.sync.min.u32", "sm_90", "")}

    take.inputs = "other"
    path.write_bytes(lzma.compress(msgspec.msgpack.encode(recording)))
    done = run(*ONLY, "--replay", path)
    assert done.status == 2
    assert "was recorded with other inputs" in done.output


@pytest.mark.parametrize(("faults", "status"), [("", 0), ("wrong:twice", 1)])
def test_a_whole_kernel_replays_as_it_ran(run, stand_in, twice, faults, status):
    machine = stand_in(90, faults=faults)
    assert run("mine", "--record=made.xz", env=machine, program=DECEIVED).status == status
    assert run("mine", "--replay=made.xz").status == status


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"text", "is not a recording"),
        (lzma.compress(b"\x81\xa6format\x01")[:-9], "is damaged"),
        (lzma.compress(b"\x81\xa6format\x01"), "missing required field"),
        (lzma.compress(b"\x81\xa6format\x02"), "needs a newer capmatrix; upgrade"),
        (lzma.compress(b"\x81\xa6format\x00"), "there is no format 0"),
        (lzma.compress(b"\x81\xa1x" + b"\x91" * 1_000_000, preset=0), "is damaged"),
        (lzma.compress(b"\x82\xa6format\x01\xa4made\xa1\xff"), "is damaged"),
    ],
    ids=["missing", "text", "cut", "bare", "newer", "zero", "deep", "not-utf-8"],
)
def test_a_file_that_is_not_a_recording_is_neither_read_nor_replaced(tmp_path, content, message):
    if content:
        (tmp_path / "bad.xz").write_bytes(content)
    with pytest.raises(CapmatrixError, match=f"bad.xz.*{message}"):
        read_recording(tmp_path / "bad.xz")
    if content:
        with pytest.raises(CapmatrixError, match="--record would replace it"):
            check_recording_path(tmp_path / "bad.xz")


def test_the_users_file_is_refused_before_any_launch(run, stand_in, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    done = run(*ONLY, "--record=notes.txt", env=stand_in(90), program=DECEIVED)
    assert (done.status, (tmp_path / "notes.txt").read_text()) == (2, "mine")
    assert ("notes.txt is not a recording" in done.output, stand_in.log("launch")) == (True, [])


@pytest.mark.parametrize("is_protected", [False, True])
def test_an_earlier_recording_is_replaced_unless_it_was_protected_during_the_run(
    tmp_path, is_protected
):
    (path := tmp_path / "made.xz").write_bytes(EARLIER.read_bytes())
    recorder = Recorder(path)
    recorder.add(Findings(left_out=["a case"]))
    if is_protected:
        path.chmod(0o444)
    results = read_results(EARLIER.parents[1] / "results/kernel.json")
    drivers = results.environment.drivers
    drivers[:] = [msgspec.structs.replace(drivers[0], hardware=True)]
    assert read_recording(Path(recorder.write(results).path)).left_out == ["a case"]
    assert (path.read_bytes() == EARLIER.read_bytes()) == is_protected
