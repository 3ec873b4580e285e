"""What results.json holds. It can be read without the table."""

from typing import ClassVar, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import asdict

from capmatrix.model.expectation import Quality
from capmatrix.model.form import without_numbers
from capmatrix.results.driver_facts import (
    CheckedLoad,
    LaunchCoverage,
    RefusedCubin,
    RequiredLaunch,
    SavedRecording,
)

FORMAT = 2
REPRODUCERS = "reproducers"

Evidence: TypeAlias = Literal["refused", "accepted", "assembled", "executed"]
Outcome: TypeAlias = Literal[
    "passed", "flaky", "failed", "skipped", "known issue", "unexpected pass", "crashed", "timed out"
]
SkippedCheck: TypeAlias = Literal[
    "assembly", "disassembly", "execution", "loading", "audit", "calls"
]
"""With `calls`, an audit skipped calls that a compiler declares, and not forms."""
Cause: TypeAlias = Literal["bug", "abort", "wrong instruction", "gap", "unknown", "quirk"]
ExpectedAnswer: TypeAlias = Literal["supported", "unsupported", "SASS", "right values", "right PTX"]
Breakdown: TypeAlias = Literal["crashed", "timed out"]
Support: TypeAlias = Literal["supported", "partial", "unsupported"]

STRENGTH: tuple[Evidence, ...] = ("refused", "accepted", "assembled", "executed")

# The stages that comparing, merging and reports treat specially. The runner declares the others.
TARGET_STAGE = "target"
ILLEGAL_STAGE = "illegal"
BUILD_STAGE = "build"
AUDIT_TARGET_STAGE = "audit-target"
AUDIT_DECLARED_STAGE = "audit-declared"
KERNEL_STAGE = "kernel"
FILE_STAGE = "file"
REQUIRE_STAGE = "require"
KNOWN_ISSUE_STAGE = "known-issue"


class ToolkitInfo(Struct, frozen=True):
    version: str
    path: str
    origin: str
    newest_ptx: str
    targets: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """The targets and versions of this ptxas that the table does not know."""


class GpuInfo(Struct, frozen=True):
    name: str
    capability: str
    uuid: str


class DriverInfo(Struct, frozen=True):
    state: str
    found: str
    """The state and the GPUs, in words."""
    cuda: str | None
    release: str | None
    hardware: bool
    """False without GPUs, and for a stand-in."""
    gpus: tuple[GpuInfo, ...]


class MadeWith(Struct):
    """Each list has one entry for a single run, and may have more for merged runs."""

    capmatrix: list[str]
    python: list[str]
    platform: list[str]
    table_digest: list[str]


class Environment(Struct):
    """The first four fields are `MadeWith`'s lists as text, for people to read."""

    capmatrix: str
    python: str
    platform: str
    table_digest: str
    toolkits: list[ToolkitInfo]
    drivers: list[DriverInfo]
    libraries: dict[str, str]


class MachineInfo(Struct):
    """Where tests ran. Other entries refer to it by its name."""

    name: str
    platform: str
    python: str
    toolkits: list[str] = []
    """The versions of ptxas that it used."""
    drivers: list[DriverInfo] = []
    """Empty where no test asked for a GPU."""
    libraries: dict[str, str] = {}


class Shard(Struct, frozen=True):
    """Which part of a run these results are."""

    MOST: ClassVar[int] = 1000

    index: int
    """From 1 to `count`."""
    count: int
    toolkits: tuple[str, ...]
    plan: str
    """A digest of the table and of what chooses the tests. A run's shards have the same."""


class Selection(Struct):
    only: list[str]
    targets: list[str]
    tables: list[str]
    full: bool
    require: list[str]


class Reproducer(Struct):
    file: str
    """Relative to the results folder."""
    ptx: str
    """The file's text: PTX, or for an audit's finding the compiler's own language."""
    command: str
    """To be run in the results folder."""


class CompilerFinding(Struct, frozen=True):
    """What a compiler was asked to lower, and the kind of thing that went wrong."""

    compiler: str
    version: str
    cause: Cause
    instruction: str
    intrinsic: str
    """The name of the intrinsic or the op."""
    is_op: bool = False
    unconfirmed_entry: str = ""
    """The place of the table's entry for the call, if the call gave the right instruction on no
    target that was tried. The fault may then be in that entry, and not in the compiler."""

    @property
    def subject(self) -> str:
        """What findings are grouped by. An instruction has many intrinsics, but few ops."""
        return self.intrinsic if self.is_op else self.instruction

    @property
    def program(self) -> tuple[str, str]:
        return self.compiler, self.version


class Executor(Struct, frozen=True):
    """What gave an execution's answer."""

    source: Literal["hardware", "stand-in", "recording"]
    name: str
    """The name of the GPU."""
    capability: str = ""
    built_for: str = ""
    """This and `capability` are empty for a recording."""

    def __str__(self) -> str:
        if self.source == "recording":
            return f"{self.name}, recorded"
        text = f"{self.name}, built for {self.built_for}"
        return f"{text}, behind a stand-in driver" if self.source == "stand-in" else text


class Disagreement(Struct, kw_only=True):
    """A cell on which ptxas, a GPU or a compiler did not do as the table says."""

    toolkit: str
    form: str
    """For a claim about the target itself: `.target`. For a whole kernel: its test."""
    target: str
    ptx: str
    claim: str
    """This and `answer` are text for people."""
    answer: str
    words: list[str]
    reproducer: Reproducer | None = None
    gpu: Executor | None = None
    """Set where the answer is from an execution."""
    audit: CompilerFinding | None = None
    """Set for a finding about a compiler. It does not contradict the table."""
    machine: str = ""
    stage: str
    """The stage that found it."""
    family: str
    """The table file of its form. Empty if it has no form, or format 1 did not say."""
    expectation: ExpectedAnswer
    breakdown: Breakdown | None = None
    """Set where the tool or the GPU gave no answer at all."""

    @property
    def subject(self) -> str:
        """The form without the numbers that were tried in it."""
        return without_numbers(self.form)

    @property
    def is_of_stand_in(self) -> bool:
        return bool(self.gpu and self.gpu.source == "stand-in")

    @property
    def contradicts(self) -> bool:
        """Whether it contradicts the table. A compiler's or a stand-in's answer never does."""
        return not self.audit and not self.is_of_stand_in


class ConflictSide(Struct, frozen=True):
    """One side of a conflict."""

    machine: str
    answer: str
    """A kind of evidence, or a disagreement's answer."""
    gpu: str | None = None


class Conflict(Struct):
    """Forms on which merged runs gave opposite answers, with the same toolkit and target."""

    toolkit: str
    target: str
    ptx: str
    forms: list[str]
    witnesses: list[ConflictSide]


class KnownIssue(Struct):
    """An entry among the known issues, and the failures that it explains."""

    name: str
    reason: str
    link: str | None
    tests: list[str]
    disagreements: list[Disagreement]


class Execution(Struct):
    """Forms and whole-kernel tests that gave the right values."""

    toolkit: str
    target: str
    built_for: str
    """ptxas's `-arch`. Only where it is the target do the forms' cells count as executed."""
    ptx: str | None
    gpu: GpuInfo
    hardware: bool
    forms: list[str]
    tests: list[str]
    machine: str = ""


class Lowered(Struct):
    """Forms whose SASS is as the table expects."""

    toolkit: str
    target: str
    quality: Quality
    becomes: str
    forms: list[str]


class Remark(Struct):
    """An advisory or a warning that ptxas printed for forms that it assembled."""

    toolkit: str
    target: str
    text: str
    forms: list[str]


class Audited(Struct):
    """Forms whose intrinsics a compiler treated alike on one target."""

    compiler: str
    version: str
    toolkit: str
    target: str
    selected: list[str]
    """The PTX versions at which the compiler made code of them."""
    refused: list[str]
    forms: list[str]
    """A call that the table has no entry for is listed by an id of its own."""

    @property
    def program(self) -> tuple[str, str]:
        return self.compiler, self.version

    @property
    def cells(self) -> int:
        return len(self.forms) * (len(self.selected) + len(self.refused))


class Skip(Struct):
    """What could not be checked, and why."""

    toolkit: str | None
    reason: str
    forms: list[str] = []
    targets: list[str] = []
    stage: SkippedCheck = "assembly"
    machines: list[str] = []


class PlannedTest(Struct, frozen=True):
    """What a test is about. A field that does not apply to it is empty."""

    id: str
    stage: str = ""
    target: str = ""
    family: str = ""
    file: str = ""
    """For a case of a test file."""


class Test(Struct):
    """A test that has ended. From `stage` to `file`, its fields are those of `PlannedTest`."""

    id: str
    outcome: Outcome
    reason: str | None = None
    cells: int = 0
    seconds: float = 0.0
    machine: str = ""
    toolkit: str | None = None
    """With `machine`, it tells apart the tests of merged runs that have one id."""
    cached: list[str] = []
    """What came from the cache: families, or `target`, `cubin` or `SASS`."""
    stage: str = ""
    target: str = ""
    family: str = ""
    file: str = ""
    disagreements: int = 0
    """How many disagreements made it fail."""

    @classmethod
    def of(cls, planned: PlannedTest, outcome: Outcome, reason: str | None = None) -> "Test":
        return cls(outcome=outcome, reason=reason, **asdict(planned))

    @property
    def broken(self) -> bool:
        """Whether it failed for another cause than a disagreement."""
        failed = self.outcome in ("failed", "crashed", "timed out", "unexpected pass")
        return failed and not self.disagreements

    @property
    def has_crashed(self) -> bool:
        """Whether a broken tool or a lost worker kept it from reaching a verdict."""
        return self.outcome in ("crashed", "timed out") and not self.disagreements

    @property
    def has_verdict(self) -> bool:
        return self.outcome != "skipped" and not self.has_crashed


class EvidenceGroup(Struct):
    """Forms with identical evidence from one toolkit."""

    toolkit: str
    forms: list[str]
    cells: dict[str, dict[Evidence, list[str]]]
    """By target and evidence, the PTX versions. A cell has only its strongest evidence."""


class MatrixCell(Struct):
    support: Support
    first_ptx: str | None = None
    last_ptx: str | None = None
    """Set where support ends before the newest version."""
    evidence: Evidence | Literal["claimed", "contradicted"] = "claimed"
    quality: Quality | None = None
    """The worst among the core forms, where the table has expectations."""
    becomes: str | None = None
    undefined: str | None = None
    """Why the manual gives a core form no meaning, although ptxas accepts it."""


class Matrix(Struct):
    """Features or forms × targets."""

    toolkit: str | None
    targets: list[str]
    rows: dict[str, dict[str, MatrixCell]]


class Summary(Struct):
    cells: int
    """The cells with evidence."""
    disagreements: int
    executed: int
    """Forms and whole-kernel tests, once for each target, that gave right values on hardware."""
    skipped: int
    """The number of skipped tests."""
    forms: int
    disassembled: int
    """Forms, once for each target, whose SASS is as expected."""
    kernels: int
    """Whole kernels that were assembled."""
    file_cases: int
    """Cases of .ptx test files that passed, once for each target."""
    stand_in: int
    """As `executed`, but behind a stand-in for the driver."""
    replayed: int
    evidence: dict[Evidence, int]
    outcomes: dict[Outcome, int]
    audited: int = 0
    """Cells that were given to a compiler."""
    flaky: int = 0
    """Executions that failed, and passed when they were tried again."""
    conflicts: int = 0
    """Cells on which merged runs gave opposite answers."""
    cached: int = 0
    """Batches that came from the cache: each is an item of some test's `cached`."""
    loads: int = 0
    """Cubins and PTX that a driver, or a stand-in, loaded or refused as `env` says."""

    @property
    def checked(self) -> bool:
        """Whether anything was checked and passed, or failed as a known issue expects."""
        counts = self.cells, self.kernels, self.file_cases, self.executed, self.stand_in
        others = self.replayed, self.audited, self.loads, self.outcomes.get("known issue")
        return any([*counts, *others])


class Results(Struct, kw_only=True):
    format: int = FORMAT
    started: str
    seconds: float
    complete: bool
    """Whether every planned test ended with an outcome, and something was checked."""
    environment: Environment
    made_with: MadeWith
    selection: Selection
    summary: Summary
    failures: list[str]
    """Unmet requirements, and tests that failed for another cause than a disagreement."""
    errors: list[str]
    """Broken tools, and tests that went missing."""
    disagreements: list[Disagreement]
    known_issues: list[KnownIssue]
    skips: list[Skip]
    matrices: list[Matrix]
    tests: list[Test]
    evidence: list[EvidenceGroup]
    executions: list[Execution]
    lowerings: list[Lowered]
    remarks: list[Remark]
    audits: list[Audited] = []
    machines: list[MachineInfo] = []
    flaky: list[Disagreement] = []
    """The first tries of executions that passed at the second. They count as executed."""
    conflicts: list[Conflict] = []
    shard: Shard | None = None
    unfinished: list[str] = []
    """The tests that an interrupted or killed run did not get to."""
    unfinished_targets: list[str] = []
    """The targets on which those tests would have verified the table or audited a compiler."""
    kernels: list[str] = []
    """The whole kernels that were assembled."""
    features: dict[str, list[str]] = {}
    """The core forms of the matrices' features. Any other row is named after its core form."""
    launched: LaunchCoverage = LaunchCoverage()
    required_launches: list[RequiredLaunch] = []
    """In a shard: what `--require` asks of all shards together."""
    refused_cubins: list[RefusedCubin] = []
    loads: list[CheckedLoad] = []
    recording: SavedRecording | None = None
    history: bytes = b""
    """What `report --against` remembers of earlier nights, packed. Only capmatrix reads it."""

    def all_disagreements(self) -> list[Disagreement]:
        """Including those that known issues explain."""
        known = (cell for issue in self.known_issues for cell in issue.disagreements)
        return [*self.disagreements, *known]
