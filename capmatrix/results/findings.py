"""What one test hands to the run: parts of results.json, and of a recording."""

from msgspec import Struct, field

from capmatrix.results.schema import (
    Audited,
    Disagreement,
    DriverInfo,
    Evidence,
    Execution,
    KnownIssue,
    Lowered,
    Machine,
    Remark,
    Skip,
    ToolkitInfo,
)


class Take(Struct):
    """One launch in a recording."""

    inputs: str
    """Their digest."""
    outputs: list[bytes]


class Case(Struct):
    target: str
    gpu: str
    takes: list[Take]


class Findings(Struct):
    """What one test found. It travels in the test's report, so workers need no shared disk."""

    toolkit: ToolkitInfo | None = None
    target: str = ""
    seen: list[tuple[list[str], dict[str, Evidence]]] = field(default_factory=list)
    """Forms, and the evidence at each PTX version that they all have."""
    disagreements: list[Disagreement] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    error: str | None = None
    failure: str | None = None
    """Why the test failed, if not for a disagreement."""
    driver: DriverInfo | None = None
    builder: ToolkitInfo | None = None
    """The toolkit that built what was executed, or a test file."""
    executions: list[Execution] = field(default_factory=list)
    lowerings: list[Lowered] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    audits: list[Audited] = field(default_factory=list)
    flaky: list[Disagreement] = field(default_factory=list)
    machine: Machine | None = None
    kernels: list[str] = field(default_factory=list)
    cases_passed: int = 0
    libraries: dict[str, str] = field(default_factory=dict)
    known: list[KnownIssue] = field(default_factory=list)
    unexpected: list[str] = field(default_factory=list)
    """The known issues that it passed in spite of."""
    cached: list[str] = field(default_factory=list)
    replayed: int = 0
    passed: list[str] = field(default_factory=list)
    cases: dict[str, Case] = field(default_factory=dict)
    """With `passed`, for a recording."""

    @property
    def cells(self) -> int:
        seen = sum(len(forms) * len(evidence) for forms, evidence in self.seen)
        return seen + sum(one.cells for one in self.audits)
