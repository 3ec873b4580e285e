"""One worker's machine: its toolkits and GPUs, and what they can do together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from capmatrix.compilers.base import Compiler, CompilerProgram
from capmatrix.compilers.registry import find_program
from capmatrix.host.gpu.device import Device, DeviceKeeper, detect
from capmatrix.host.process.run import ToolError
from capmatrix.host.tools.discovery import PTXAS_SOURCES, Candidate, candidates
from capmatrix.model.errors import either
from capmatrix.model.gpu import Driver, GpuDevice, arch_for, needs, runs
from capmatrix.model.requirement import Requirement
from capmatrix.model.target import Target
from capmatrix.model.version import PtxVersion
from capmatrix.results.schema import DriverInfo, GpuInfo
from capmatrix.runner.plan import Plan
from capmatrix.runner.worker.ptxas_session import PtxasSession


@dataclass(frozen=True)
class LaunchSite:
    """Where and how a target's kernels run."""

    gpus: tuple[GpuDevice, ...]
    """They all have the same compute capability, and any of them may be used."""
    session: PtxasSession
    arch: Target


@dataclass(frozen=True)
class CannotLaunch:
    """Why a target's kernels cannot run."""

    missing: Literal["gpu", "toolkit"]
    needed: str
    found: str

    def __str__(self) -> str:
        return f"needs {self.needed}; found {self.found}"


@dataclass(eq=False)
class WorkerEnvironment:
    """The machine is queried only when a test needs it, so collection never depends on it."""

    plan: Plan
    named: str | None
    """The ptxas that the user named. If there is one, no other is used."""
    keeper: DeviceKeeper = field(default_factory=DeviceKeeper)
    unloadable: dict[tuple[LaunchSite, PtxVersion], str | None] = field(default_factory=dict)
    """For each site and version at which an empty kernel was tried, the driver's error, or None if
    it loaded."""
    families_left_out: set[str] = field(default_factory=set)
    """The families whose forms without a reference a test has already reported as skipped."""
    _sessions: dict[Candidate, PtxasSession | ToolError] = field(default_factory=dict)
    _programs: dict[str, CompilerProgram | None] = field(default_factory=dict)

    @cached_property
    def driver(self) -> Driver:
        return detect(self.plan.options.timeout)

    def program(self, compiler: Compiler) -> CompilerProgram | None:
        if compiler.name not in self._programs:
            named = self.plan.options.compilers.get(compiler.name)
            self._programs[compiler.name] = find_program(compiler, named, self.plan.options.timeout)
        return self._programs[compiler.name]

    @cached_property
    def _candidates(self) -> list[Candidate]:
        return candidates() if self.named is None else candidates([self.named])[:1]

    @property
    def session(self) -> PtxasSession | None:
        """The session of the preferred ptxas. It is an error if that ptxas is broken."""
        return next(self.sessions(), None)

    def device(self, gpus: Sequence[GpuDevice]) -> Device:
        return self.keeper.device(gpus, self.plan.options.timeout)

    def sites(self, target: Target, wanted: Requirement | None = None) -> Iterator[LaunchSite]:
        """Yield the GPUs that run a target, the nearest first, each with every toolkit that suits
        it.

        A toolkit suits if it builds for the GPU and the driver should load its cubins. With
        `wanted`, it must also build one of those cells.
        """
        for number in self._gpus_that_run(target):
            gpus = tuple(gpu for gpu in self.driver.gpus if gpu.number == number)
            for session in self.sessions():
                arch = arch_for(gpus[0], target, session.toolkit)
                builds = wanted is None or (wanted & session.toolkit.builds).versions(target)
                if arch and builds and self.driver.loads(session.toolkit.release):
                    yield LaunchSite(gpus, session, arch)

    def site(self, target: Target, wanted: Requirement | None = None) -> LaunchSite | CannotLaunch:
        """The first of `sites`, or the reason why there is none."""
        if site := next(self.sites(target, wanted), None):
            return site
        driver = self.driver
        if not self._gpus_that_run(target):
            return CannotLaunch("gpu", needs(target, self.plan.table.grid.targets), driver.found)
        versions = [session.ptxas.version for session in self.sessions()]
        return CannotLaunch(
            "toolkit",
            f"a ptxas that builds it for this GPU and for a CUDA {driver.cuda} driver",
            f"ptxas {either(versions, 'and')}" if versions else f"no ptxas; {PTXAS_SOURCES}",
        )

    def _gpus_that_run(self, target: Target) -> list[int]:
        known = self.plan.table.grid.targets
        return sorted({gpu.number for gpu in self.driver.gpus if runs(gpu, target, known)})

    def sessions(self) -> Iterator[PtxasSession]:
        """Yield a session for each ptxas that works, the preferred one first."""
        for index, candidate in enumerate(self._candidates):
            if candidate not in self._sessions:
                try:
                    ptxas = candidate.ask(self.plan.options.timeout)
                    self._sessions[candidate] = PtxasSession(self.plan, ptxas)
                except ToolError as error:
                    self._sessions[candidate] = error
            if isinstance(session := self._sessions[candidate], PtxasSession):
                yield session
            elif index == 0:
                raise session


def describe_gpu(gpu: GpuDevice) -> GpuInfo:
    return GpuInfo(gpu.name, gpu.capability, gpu.uuid)


def describe_driver(driver: Driver) -> DriverInfo:
    return DriverInfo(
        state=driver.state,
        found=driver.found,
        cuda=driver.cuda and str(driver.cuda),
        release=driver.release,
        hardware=driver.hardware,
        gpus=tuple(map(describe_gpu, driver.gpus)),
    )
