"""Read what a target that is `like` another gains and loses against it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from capmatrix.model.instruction import Instruction
from capmatrix.model.rule import Departure
from capmatrix.model.target import target_name
from capmatrix.model.version import Span
from capmatrix.table.enumerate import enumerate_forms
from capmatrix.table.patterns import selectors
from capmatrix.table.platforms import Platforms, Section
from capmatrix.table.source import Node


def with_departures(
    instructions: Mapping[str, Instruction],
    platforms: Platforms,
    targets: Section,
    features: Section,
) -> dict[str, Instruction]:
    found: dict[Instruction, list[Departure]] = {}
    forms = cache(enumerate_forms)
    for target in (target for target in platforms.grid.targets if target.like):
        node = next(
            one for one in targets.values() if one.parse(target_name, one.key) == target.name
        )
        for key in ("gains", "loses"):
            for patterns, span in _by_version(node[key], platforms):
                cells = platforms.grid.exactly({target: span})
                for word in patterns.words():
                    own = features[word]["forms"].words() if word in features else []
                    pairs = [pair for one in [*own, word] for pair in selectors(one, instructions)]
                    if not any(f.is_selected(by) for one, by in pairs for f in forms(one)):
                        patterns.unknown(word, "a pattern of any form", [*features, *instructions])
                    for instruction, selector in pairs:
                        departure = Departure(selector, cells, gains=key == "gains")
                        found.setdefault(instruction, []).append(departure)
    return {
        name: replace(one, departures=tuple(found[one])) if one in found else one
        for name, one in instructions.items()
    }


def _by_version(node: Node, platforms: Platforms) -> Iterator[tuple[Node, Span]]:
    """A list of patterns, or a table of such lists by ranges of PTX versions."""
    if not isinstance(node.value, dict):
        yield node, Span()
        return
    for entry in node:
        if span := platforms.versions(entry, entry.key):
            yield entry, span
