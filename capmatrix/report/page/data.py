"""The data that the page's scripts read.

A million cells fit because their values repeat. Each distinct value is stored once, in a pool, and
the integers here are indices into those pools. A list that is "by column" or "by view" has one
item for each column or view, in the same order.

The page has two parts: `TableData` follows from the table and from what the page covers, and
`RunData` is what a run saw.
"""

from collections.abc import Hashable, Iterable
from typing import Generic, Literal, TypeAlias, TypeVar

from msgspec import Struct

from capmatrix.model.expectation import Quality
from capmatrix.results.schema import Evidence

T = TypeVar("T", bound=Hashable)

PoolIndices: TypeAlias = tuple[int, ...]
RunLengths: TypeAlias = tuple[int, ...]
"""A run-length encoded set of forms: how many to skip, how many to include, and so on."""
CellEvidence: TypeAlias = tuple[tuple[Evidence, tuple[str, ...]], ...]
"""The PTX versions with each kind of evidence."""
Condition: TypeAlias = list[tuple[int, list[str | None]]]
"""For some of an instruction's axes, given by their positions, the values that meet it."""
Topic: TypeAlias = Literal[
    "contradicted", "warning", "executed", "observed", "not assembled", "not executed"
]


class Pool(Generic[T]):
    """Stores each distinct value once."""

    def __init__(self, *first: T) -> None:
        self._indices = {value: index for index, value in enumerate(first)}

    def add(self, value: T) -> int:
        """Return the index of the value, adding it if it is new."""
        return self._indices.setdefault(value, len(self._indices))

    def values(self) -> list[T]:
        return list(self._indices)


def encode_runs(forms: Iterable[int]) -> RunLengths:
    steps: list[int] = []
    end = 0
    for form in sorted(set(forms)):
        if steps and form == end:
            steps[-1] += 1
        else:
            steps += form - end, 1
        end = form + 1
    return tuple(steps)


class Column(Struct):
    target: str
    generation: str
    known: bool
    """Whether the table has this target."""
    number: int
    """The compute capability of its GPUs, as 90 for 9.0. For a renamed target, the new one."""
    products: list[str]
    """The best-known GPUs of that compute capability."""


class Drivers(Struct, frozen=True):
    """The drivers that load what one release builds for one target. None if no driver does."""

    cubin: str | None
    ptx: str | None


class Building(Struct):
    """How to build for one column's target, and which drivers load the result."""

    flags: dict[str, str]
    """By build tool."""
    drivers: dict[str, Drivers]
    """For each CUDA release that builds the target."""


class GpuNames(Struct):
    """All that the scripts need to read a GPU's name as `--gpu` does."""

    products: dict[int, list[str]]
    chips: dict[str, int]
    words: dict[str, str]
    patterns: dict[str, str]
    first_with_any_series: int
    targets: list[Column]
    """All of the table's targets, whether the page has columns for them or not."""


class View(Struct):
    """One choice in the toolkit filter."""

    name: str
    """The name that links use. It is empty for the view of all toolkits together."""
    label: str
    release: str | None
    """The CUDA release, if the view is of one toolkit."""
    toolkits: list[str]
    """The toolkits whose evidence this view shows."""
    newest: list[str | None]
    """By column, the newest PTX version that these toolkits build."""


class ClaimDisplay(Struct, frozen=True):
    """What the table says of a form or feature, in one view."""

    requirement: str
    versions: PoolIndices
    """By column, the PTX versions at which it is supported."""
    expected: bool
    """Whether this form makes its row partial on a target that does not support it."""
    remarks: tuple[tuple[str, str], ...]
    is_undefined: bool


class LoweringText(Struct, frozen=True):
    quality: Quality
    text: str


class Profile(Struct, frozen=True):
    """Everything that the table says of a form or feature."""

    displays: PoolIndices
    """By view."""
    releases: int
    """An index into `release_rows`."""
    lowerings: PoolIndices = ()
    """By view. A feature has none of its own."""


class PageClaims(Struct):
    releases: list[str]
    """The CUDA releases that the table knows, the oldest first."""
    release_sets: list[PoolIndices]
    release_rows: list[PoolIndices]
    """Each item says, by column, which set of releases builds a form."""
    versions: list[tuple[str, ...]]
    displays: list[ClaimDisplay]
    becomes: list[LoweringText | None]
    lowerings: list[PoolIndices]
    """Each item says, by column, what a form becomes."""
    profiles: list[Profile | None]
    """None stands for a form that the table lacks."""
    of_forms: list[int]
    of_features: list[int]


class CellNote(Struct):
    """A diagnostic, an execution, a skip or another note from a run, and the cells it is about."""

    topic: Topic
    toolkit: str | None
    """None means any toolkit. The same goes for `target` and `forms`."""
    target: str | None
    forms: int | None
    title: str
    lines: list[str]


class PageMachine(Struct):
    name: str
    toolkits: list[str]


class Observations(Struct):
    seen: list[CellEvidence]
    rows: list[PoolIndices]
    """Each row has, by column, an index into `seen`."""
    of_forms: dict[str, list[int]]
    """For each toolkit and each form, an index into `rows`."""
    sets: list[RunLengths]
    notes: list[CellNote]
    machines: list[PageMachine]


class CellNights(Struct):
    """What happened to some forms on one target on each of the last nights."""

    label: str
    """What checked them. A cell shows the worst mark among the entries with one label."""
    toolkit: str | None
    target: str
    forms: int
    marks: str
    is_flaky: bool


class PageHistory(Struct):
    dates: list[str] = []
    meanings: dict[str, str] = {}
    """Each mark in words, the worst first."""
    sets: list[RunLengths] = []
    cells: list[CellNights] = []


class InstructionRow(Struct):
    name: str
    syntax: str | None
    manual: str | None
    forms: int
    """The number of its forms. The page's forms are listed in the order of their instructions."""


class FeatureRow(Struct):
    name: str
    summary: str
    aliases: tuple[str, ...]
    family: str
    group: str
    core: list[int]
    typical: int | None
    forms: RunLengths
    is_universal: bool
    """Whether it works on all of the table's targets, and not only on the page's."""
    instead: list[str]
    """The features that do its job on a GPU that lacks it."""


class Exclusion(Struct, omit_defaults=True):
    """A rule that makes some combinations illegal. The fields are those of `Rule`."""

    when: Condition = []
    allowed: Condition = []
    same: list[int] = []
    together: list[int] = []
    waivers: list[tuple[Condition, str]] = []
    """Where some releases do not enforce it, and that quirk in words."""


class Sample(Struct):
    """The verdicts on an instruction that has more legal forms than the table generates."""

    conditions: list[Condition]
    profiles: dict[str, int]
    """A form's profile by the positions of the conditions that it meets, joined by commas."""


class PageSyntax(Struct):
    """How one instruction is spelled."""

    name: str
    mnemonic: str
    line: str
    modifiers: int
    """How many of the axes are modifiers. The others are shapes of operands."""
    axes: list[tuple[str, tuple[str | None, ...]]]
    tags: list[list[str]]
    """For each operand axis, what each value adds to a form's id."""
    operands: list[Condition]
    """For each operand, the condition under which a statement has it."""
    exclusions: list[Exclusion]
    sample: Sample | None


class Grammar(Struct):
    """All that the scripts need to read an opcode as `explain` does."""

    syntaxes: list[PageSyntax]
    """Of the page's instructions, and of all others that start with the same word."""
    mnemonics: list[str]
    """Of the whole table."""
    classes: dict[str, str]
    """The class of each modifier whose order matters, such as the types."""
    repeatable: list[str]
    not_completed_by: list[str]


class TopicWords(Struct):
    words: list[str]
    """Its name, and then its aliases."""
    summary: str
    features: list[str]


class Refusal(Struct, array_like=True):
    """What ptxas calls something, and the forms that draw each message about it."""

    name: str | None
    messages: dict[str, list[int]]


class TableData(Struct):
    columns: list[Column]
    building: list[Building | None]
    """By column. None for a target that the table lacks."""
    gpus: GpuNames
    views: list[View]
    forms: list[str]
    instructions: list[InstructionRow]
    features: list[FeatureRow]
    claims: PageClaims
    grammar: Grammar
    topics: list[TopicWords]
    refusals: list[Refusal]


class RunData(Struct):
    observations: Observations
    history: PageHistory
