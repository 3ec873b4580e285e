"""Which forms some patterns select."""

import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import translate

from capmatrix.model.instruction import Instruction
from capmatrix.model.rule import Selector


def selectors(
    patterns: Iterable[str], instructions: Mapping[str, Instruction]
) -> dict[Instruction, list[Selector]]:
    """A pattern that starts with `!` takes its forms from those of the patterns before it."""
    found: dict[Instruction, list[Selector]] = {}
    for pattern in patterns:
        takes_away = pattern.startswith("!")
        for instruction, selector in _selectors(pattern[takes_away:], instructions, takes_away):
            if instruction in found or not takes_away:
                found.setdefault(instruction, []).append(selector)
    return found


def _selectors(
    pattern: str, instructions: Mapping[str, Instruction], takes_away: bool
) -> Iterator[tuple[Instruction, Selector]]:
    """For a file, an entry, `entry/rule`, the start of an id, or a glob on whole ids."""
    name, _, rule_name = pattern.partition("/")
    if rule_name:
        for rule in instructions[name].rules if name in instructions else ():
            if rule.name == rule_name:
                yield instructions[name], Selector(rule.when, takes_away=takes_away)
        return
    start = re.split(r"[*?\[+]", pattern)[0]
    is_glob = bool(re.search(r"[*?\[]", pattern))
    ids = re.compile(translate(pattern) if is_glob else re.escape(pattern) + r"(?:[.+]|::|$)")
    family = pattern.removesuffix(".toml") if pattern.endswith(".toml") else None
    for one in instructions.values():
        if one.name == pattern or one.family == family:
            yield one, Selector(takes_away=takes_away)
        elif one.mnemonic.startswith(start) or start.startswith(one.mnemonic):
            yield one, Selector(ids=ids, takes_away=takes_away)
