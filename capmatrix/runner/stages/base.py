"""What a stage declares, and what its function is given."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Literal, NoReturn, Protocol, TypeAlias

from capmatrix.compilers.base import Compiler
from capmatrix.compilers.requests import mapped_instructions
from capmatrix.host.tools.discovery import HOW_TO_GET_ONE
from capmatrix.model.instruction import Instruction
from capmatrix.model.target import Target
from capmatrix.results.findings import Findings
from capmatrix.results.schema import Skip
from capmatrix.runner.assembly.cache import BatchCache, BatchFunction
from capmatrix.runner.assembly.check import AssemblyCheck
from capmatrix.runner.gpu.test import GpuTest
from capmatrix.runner.options import CommandName
from capmatrix.runner.outcomes import CheckSkipped
from capmatrix.runner.plan import Plan
from capmatrix.runner.worker.environment import WorkerEnvironment
from capmatrix.runner.worker.ptxas_session import PtxasSession
from capmatrix.table.table import Table

StageNeed: TypeAlias = Literal["ptxas", "gpu"]
"""A recording can take the place of a GPU, and of nothing else."""


class FindingsSource(Protocol):
    def findings(self) -> Findings:
        """What its test has found so far."""


@dataclass(frozen=True)
class Stage:
    """One kind of check. It becomes a test for each target, or for each family on each target."""

    name: str
    test: str
    """The test in suites/ that runs it, as known issues name it: `FILE::FUNCTION`."""
    function: Callable[["StageRun"], None]
    needs: StageNeed = "ptxas"
    """Without a ptxas the test is skipped before the function is called. Which GPU will do depends
    on the target, so the function asks for that."""
    per_family: bool = False
    command: CommandName = "run"
    compiler: Compiler | None = None
    """The compiler that the stage audits. The test is skipped if its program is missing."""
    runs_with_only: bool = True
    """Whether it runs when `--only` chooses some forms."""

    def is_in(self, plan: Plan) -> bool:
        options = plan.options
        if self.compiler and options.compilers and self.compiler.name not in options.compilers:
            return False
        if plan.chosen and not self.runs_with_only:
            return False
        if plan.recording and self.command == "run" and self.needs != "gpu":
            return False
        return self.command == options.command

    def families(self, table: Table) -> list[str]:
        """A stage that is not per family has one test for all, whose family is empty."""
        if not self.per_family:
            return [""]
        instructions: Iterable[Instruction] = table.instructions.values()
        if self.compiler:
            instructions = mapped_instructions(table, self.compiler.section)
        return list(dict.fromkeys(instruction.family for instruction in instructions))


@dataclass
class StageRun:
    """One test of a stage. The stage's function takes from it the kind of check that it needs."""

    stage: Stage
    environment: WorkerEnvironment
    cache: BatchCache
    target: Target
    family: str
    source: FindingsSource | None = None
    """Where the test's findings are gathered."""
    _skips: list[Skip] = field(default_factory=list)
    _cleanup: ExitStack = field(default_factory=ExitStack)

    def run(self) -> None:
        if self.stage.needs == "ptxas" and self.environment.session is None:
            self._skip_for_lack(HOW_TO_GET_ONE)
        if (compiler := self.stage.compiler) and self.environment.program(compiler) is None:
            self._skip_for_lack(compiler.how_to_get)
        with self._cleanup:
            self.stage.function(self)

    def findings(self) -> Findings:
        if self.source:
            return self.source.findings()
        return Findings(target=self.target.name, skips=self._skips)

    @property
    def session(self) -> PtxasSession:
        """For a stage that needs ptxas."""
        assert self.environment.session
        return self.environment.session

    def assembly_check(self) -> AssemblyCheck:
        self.source = check = AssemblyCheck(self.session, self.target, self.stage.name, self.family)
        return check

    def gpu_test(self) -> GpuTest:
        self.source = test = GpuTest(self.environment, self.target, self.stage.name, self.family)
        self._cleanup.callback(test.close)
        return test

    def _skip_for_lack(self, reason: str) -> NoReturn:
        kind: Literal["audit", "assembly"] = "audit" if self.stage.compiler else "assembly"
        self._skips.append(Skip(None, reason, targets=[self.target.name], stage=kind))
        raise CheckSkipped(reason)


def in_cached_batches(
    function: BatchFunction, disassembles: bool = False
) -> Callable[[StageRun], None]:
    """For a stage that gives forms to ptxas: a family that passed before is not checked again."""

    def run(test: StageRun) -> None:
        check, toolkit = test.assembly_check(), test.session.toolkit
        if not toolkit.builds.versions(test.target):
            check.skip(f"{toolkit} does not build the target")
            raise CheckSkipped(f"{toolkit} does not build {test.target}")
        families = [test.family] if test.family else list(test.session.plan.families)
        test.cache.run(function, check, families, disassembles)
        findings = check.findings()
        reasons = [skip.reason for skip in findings.skips if skip.targets or not findings.cells]
        if not findings.disagreements and (reasons or not findings.cells):
            raise CheckSkipped(reasons[0] if reasons else f"the stage has no cell on {test.target}")

    return run
