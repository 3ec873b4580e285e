import lzma
import sys

import msgspec
import pytest

from capmatrix import CapmatrixError
from capmatrix.results.recording import read_recording
from capmatrix.runner.trial import shipped_recordings

ONLY = ("--only=redux.sync.*.[usb]32", "--target=80", "--target=90")

# The planted fault is a detection that takes the stand-in for hardware. No user's run does.
DECEIVED = (
    *(sys.executable, "-c"),
    "import dataclasses, capmatrix.runner.rig as rig; real = rig.detect;"
    "rig.detect = lambda timeout: dataclasses.replace(real(timeout), hardware=True);"
    "import capmatrix.__main__",
)


@pytest.mark.parametrize(
    "path",
    shipped_recordings()
    or [pytest.param(None, marks=pytest.mark.skip(reason="no GPU has made a recording yet"))],
)
def test_the_references_agree_with_what_hardware_answered(run, path):
    done = run("--replay", path)
    assert done.status == 0, done.output
    assert done.results["summary"]["replayed"] == len(read_recording(path).cases)


def test_a_stand_in_makes_no_recording(run, stand_in, tmp_path):
    done = run(*ONLY, "--record=made.xz", env=stand_in(90))
    assert done.status == 2
    assert "only real hardware makes a recording" in done.output
    assert not (tmp_path / "made.xz").exists()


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
def test_a_file_that_is_no_recording_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "bad.xz").write_bytes(content)
    with pytest.raises(CapmatrixError, match=f"bad.xz.*{message}"):
        read_recording(tmp_path / "bad.xz")
