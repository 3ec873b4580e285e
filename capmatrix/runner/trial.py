"""One test's use of a GPU, or of a recording in its place."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NoReturn

import msgspec
import pytest

from capmatrix.host.gpu.device import Device, lease
from capmatrix.host.gpu.jobs import GpuFault, Job, Launch
from capmatrix.model.errors import CapmatrixError
from capmatrix.model.requirement import Requirement
from capmatrix.model.target import Target
from capmatrix.model.version import PtxVersion
from capmatrix.reference.compare import WrongValue
from capmatrix.results.findings import Case, Findings, Take
from capmatrix.results.recording import read_recording
from capmatrix.results.schema import Disagreement, Execution, Executor, Skip, Stage
from capmatrix.runner.rig import Lack, Rig, Site, describe_driver, describe_gpu

UNPROVEN = "unproven: it has never passed on hardware, so the fault may be in the test"

VAIN_RETRIES_PER_TEST = 10
"""Each costs a new process, and a wrong reference can fail thousands of forms."""


class Trial:
    """It runs cases one after another: `begin`, some `run`s, then `passed` or `failed`."""

    def __init__(self, rig: Rig, target: Target) -> None:
        self.rig = rig
        self.target = target
        self.recording = rig.plan.recording
        self._findings = Findings(target=target.name)
        self._site: Site | None = None
        self._device: Device | None = None
        self._exits = ExitStack()
        self._case = ""
        self._takes: list[Take] = []
        self._vain_retries = 0

    def site(self, wanted: Requirement | None = None) -> Site:
        """Where the target runs. Skips the test, with what it needs, if nowhere."""
        if self._site is None:
            self._findings.driver = describe_driver(self.rig.driver)
            site = self.rig.site(self.target, wanted)
            if isinstance(site, Lack):
                # One line of the summary serves all the targets that lack a GPU.
                general = replace(site, needed="a GPU that runs the target")
                summary = general if site.found == self.rig.driver.found else site
                self.skip(str(summary), of_test=f"execution on {self.target} {site}")
            self._site = site
            self._findings.builder = site.bench.info
        return self._site

    def skip(self, reason: str, stage: Stage = "execution", of_test: str | None = None) -> NoReturn:
        self._findings.skips.append(Skip(None, reason, targets=[self.target.name], stage=stage))
        pytest.skip(of_test or reason)

    def leave_out(self, reason: str, forms: Sequence[str]) -> None:
        self._findings.skips.append(Skip(None, reason, list(forms), stage="execution"))

    def begin(self, case: str) -> None:
        self._case, self._takes = case, []

    def run(self, job: Job, cubin: bytes | None = None) -> list[bytes]:
        inputs = _digest(job)
        outputs = self._replay(inputs) if self.recording else self._leased().run(job, cubin)
        self._takes.append(Take(inputs, outputs))
        return outputs

    def passed(self, keep: bool) -> None:
        """`keep` is whether a recording should have this case's outputs."""
        if self.recording:
            self._findings.replayed += 1
        elif self.rig.plan.options.record:
            self._findings.passed.append(self._case)
            if keep:
                self._keep()

    def passes_again(
        self, ptx: PtxVersion | None, error: BaseException, case: Callable[[], object]
    ) -> bool:
        """Run a case that failed on the GPU once more, in a fresh child. If it passes, it is flaky.

        A flaky case is not `passed`: a recording must not call it proven.
        """
        if self._device is None or self._vain_retries >= VAIN_RETRIES_PER_TEST:
            return False
        self._device.close()
        first, self._takes = self._takes, []
        try:
            case()
        except (Exception, pytest.fail.Exception, pytest.skip.Exception):
            # Whatever stops the second try, the first one's failure is the finding.
            self._takes = first
            self._vain_retries += 1
            return False
        self._findings.flaky.append(self._disagreement(ptx, *_account(error)))
        return True

    def failed(self, ptx: PtxVersion | None, error: WrongValue | GpuFault) -> None:
        if isinstance(error, WrongValue) and self.rig.plan.options.record:
            self._keep()
        self.disagree(ptx, *_account(error))

    def disagree(self, ptx: PtxVersion | None, answer: str, words: list[str]) -> None:
        self._findings.disagreements.append(self._disagreement(ptx, answer, words))

    def _disagreement(self, ptx: PtxVersion | None, answer: str, words: list[str]) -> Disagreement:
        if self.recording:
            toolkit, where = "", Executor("recording", self.recording.cases[self._case].gpu)
        else:
            site = self.site()
            toolkit, gpu = site.bench.ptxas.version, site.gpus[0]
            where = Executor(
                "hardware" if self.rig.driver.hardware else "stand-in",
                *(gpu.name, gpu.capability, site.arch.name),
            )
        claim = "yes: it runs and gives the reference's values"
        words = words + [UNPROVEN] * (self._case not in _proven())
        cell = self._case, self.target.name, str(ptx or "")
        return Disagreement(toolkit, *cell, claim, answer, words, gpu=where)

    def executed(self, ptx: PtxVersion | None, names: list[str], are_forms: bool) -> None:
        """These forms, or these tests, gave the right values in all their cases."""
        if names and self._site and self._device:
            execution = Execution(
                toolkit=self._site.bench.ptxas.version,
                target=self.target.name,
                built_for=self._site.arch.name,
                ptx=ptx and str(ptx),
                gpu=describe_gpu(self._device.gpu),
                hardware=self.rig.driver.hardware,
                forms=names if are_forms else [],
                tests=[] if are_forms else names,
            )
            self._findings.executions.append(execution)

    def findings(self) -> Findings:
        return self._findings

    def close(self) -> None:
        self._exits.close()

    def _leased(self) -> Device:
        if self._device is None:
            held = lease(self.site().gpus, self.rig.plan.options.timeout)
            self._device = self._exits.enter_context(held)
        return self._device

    def _keep(self) -> None:
        if self._device:
            case = Case(self.target.name, self._device.gpu.name, self._takes)
            self._findings.cases[self._case] = case

    def _replay(self, inputs: str) -> list[bytes]:
        takes = self.recording.cases[self._case].takes if self.recording else []
        if [take.inputs for take in takes[len(self._takes) :][:1]] != [inputs]:
            raise CapmatrixError(
                f"{self._case} was recorded with other inputs; make the recording again"
            )
        return takes[len(self._takes)].outputs


def _account(error: BaseException) -> tuple[str, list[str]]:
    answer = error.kind if isinstance(error, GpuFault) else "wrong value"
    return answer, str(error).split("\n")


def _digest(job: Job) -> str:
    """Of what a job's answer depends on, apart from the code."""
    inputs = replace(job, kernel="") if isinstance(job, Launch) else job.arguments
    return hashlib.sha256(msgspec.msgpack.encode(inputs)).hexdigest()[:16]


def shipped_recordings() -> list[Path]:
    return sorted(Path(str(files("capmatrix.suites")), "recordings").glob("*.xz"))


@cache
def _proven() -> frozenset[str]:
    return frozenset(case for path in shipped_recordings() for case in read_recording(path).passed)
