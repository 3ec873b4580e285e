"""Which forms a pattern selects."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import translate

from capmatrix.model.instruction import Instruction
from capmatrix.model.rule import Selector


def selectors(
    pattern: str, instructions: Mapping[str, Instruction]
) -> Iterator[tuple[Instruction, Selector]]:
    """For a file, an entry, `entry/rule`, the start of an id, or a glob on whole ids."""
    name, _, rule_name = pattern.partition("/")
    if rule_name:
        rules = instructions[name].rules if name in instructions else ()
        yield from ((instructions[name], Selector(r.when)) for r in rules if r.name == rule_name)
        return
    start = re.split(r"[*?\[+]", pattern)[0]
    is_glob = bool(re.search(r"[*?\[]", pattern))
    ids = re.compile(translate(pattern) if is_glob else re.escape(pattern) + r"(?:[.+]|::|$)")
    for one in instructions.values():
        if pattern in (one.name, f"{one.family}.toml"):
            yield one, Selector()
        elif one.mnemonic.startswith(start) or start.startswith(one.mnemonic):
            yield one, Selector(ids=ids)
