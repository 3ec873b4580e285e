"""What the lists around the matrix are made of: sections, entries and links."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar
from urllib.parse import quote, urlencode

from capmatrix.model.form import without_numbers
from capmatrix.report.page.strips import Strip
from capmatrix.report.page.wording import clipped
from capmatrix.report.words import and_more, at_ptx
from capmatrix.results.schema import Disagreement

FINDINGS_SHOWN = 30
"""The most findings that one section lists."""
CELLS_SHOWN = 8
"""The most cells that one finding links to."""
MAX_NAME = 240
"""Names and titles are clipped to this many characters. No real form's id is longer."""

T = TypeVar("T")
Tone: TypeAlias = Literal["bad", "warning", "good", "plain"]


@dataclass(frozen=True)
class Link:
    text: str
    href: str | None = None


@dataclass(frozen=True)
class PageEntry:
    title: str
    detail: str = ""
    facts: Sequence[tuple[str, str]] = ()
    words: str = ""
    """What a tool printed."""
    links: Sequence[Link] = ()
    more: int = 0
    """How many links are left out."""
    strip: Strip | None = None


@dataclass(frozen=True)
class PageSection:
    title: str
    tone: Tone
    count: int
    findings: Sequence[PageEntry]
    more: int


def non_empty(*sections: PageSection) -> list[PageSection]:
    return [candidate for candidate in sections if candidate.count]


def section(
    title: str,
    tone: Tone,
    items: Sequence[T],
    describe: Callable[[T], PageEntry],
    count: int | None = None,
) -> PageSection:
    findings = [describe(item) for item in items[:FINDINGS_SHOWN]]
    return PageSection(title, tone, count or len(items), findings, len(items) - len(findings))


def facts_of(facts: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(label, clipped(text)) for label, text in facts if text]


def short_list(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:3]) + and_more(len(distinct) - 3)


def links_to_forms(
    names: Sequence[str], shown: Container[str], target: str = "", toolkit: str = ""
) -> tuple[list[Link], int]:
    first = names[:CELLS_SHOWN]
    links = [Link(clipped(name, MAX_NAME), _href(name, shown, target, toolkit)) for name in first]
    return links, len(names) - len(first)


def link_to(cell: Disagreement, shown: Container[str]) -> Link:
    text = f"{clipped(cell.form, MAX_NAME)} on {cell.target}{at_ptx(cell.ptx)}"
    if cell.toolkit:
        text += f", ptxas {cell.toolkit}"
    return Link(text, _href(cell.form, shown, cell.target, cell.toolkit))


def _href(name: str, shown: Container[str], target: str, toolkit: str) -> str | None:
    if (form := without_numbers(name)) not in shown:
        return None
    parts = {"toolkit": toolkit, "form": form, "target": target}
    return "#" + urlencode({key: value for key, value in parts.items() if value}, quote_via=quote)
