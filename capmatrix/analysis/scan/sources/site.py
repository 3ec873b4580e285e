"""Find the asm statements in a source text, and tell PTX from the asm of other processors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from capmatrix.ptx import cpp
from capmatrix.ptx.conditionals import without_dead_code
from capmatrix.ptx.inline_asm import (
    NUMBER_CONSTRAINTS,
    REGISTER_CONSTRAINTS,
    TEXT_CONSTRAINT,
    asm_sites,
)
from capmatrix.table.lookup.asm_paste import MAX_LENGTH
from capmatrix.table.lookup.index import FormIndex

_CONSTRAINTS = {*REGISTER_CONSTRAINTS, *NUMBER_CONSTRAINTS, TEXT_CONSTRAINT, "memory", ""}
_MAY_BE_DEAD = re.compile(r"#[ \t]*+(?:el)?if\b[^\n]*?\b(?:0|1|false|true)\b")
_IDLE_DIRECTIVE = re.compile(
    r"(?<!\\\n)^[ \t]*+#[ \t]*+(?:\d++|line|pragma|error|warning)\b(?:(?!/\*)[^\n])*+", re.MULTILINE
)
_COMMENT = re.compile(r"//[^\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_OPCODE = re.compile(
    r"(?:^|(?<=[;{}\n]))[ \t]*+(?:[\w$%=]++:(?!:)[ \t]*+)?(?:@!?[\w$%]++[ \t]++)?"
    r"([A-Za-z]\w*+(?:\.[\w:%]++)++)"
)
_DECLARATION = re.compile(r"\.(?:reg|shared|local|param)\s++\.[^;{}]*+;")
_LIKE_PTX_MODIFIER = re.compile(r"\.(?:[A-Za-z][\w:]{2}|[bsu]8)")
_HOST_OPERAND = re.compile(r"(?<![%\w.])[qdsv]\d\d?\b|#[-\d]|\((?:%\w++|[a-z]\d\d?)\)")
"""A vector register of Arm or RISC-V, a number as Arm writes it, or an address in parentheses."""


@dataclass(frozen=True)
class Site:
    line: int
    source: str
    """The statement, from its keyword to its closing parenthesis."""

    @cached_property
    def _strings(self) -> tuple[str, list[str], list[str]]:
        """The template, the constraints and clobbers, and the lines such as `#if`."""
        template: list[str] = []
        constraints: list[str] = []
        directives, in_template = [], True
        for token in cpp.tokens(self.source[:MAX_LENGTH]):
            if token["quote"] or (token["raw"] and token["cut"] is None):
                (template if in_template else constraints).append(cpp.string_value(token))
            in_template &= token[0] != ":"
            if token["directive"]:
                directives.append(token[0][1:].lstrip())
        return _COMMENT.sub(" ", "".join(template)), constraints, directives

    @property
    def template(self) -> str:
        """Its strings, joined and without comments. Those of all `#if` branches are there."""
        return self._strings[0]

    @property
    def has_branches(self) -> bool:
        return bool(self._strings[2])

    @property
    def is_cut_by_branches(self) -> bool:
        """Whether it starts and ends in different branches of an `#if`."""
        depth = 0
        for directive in self._strings[2]:
            if not (depth or directive.startswith("if")):
                return True
            depth += directive.startswith("if") - directive.startswith("endif")
        return depth > 0

    @cached_property
    def declarations(self) -> list[str]:
        return _DECLARATION.findall(self.template)

    def is_like_ptx(self, index: FormIndex) -> bool:
        """For a statement that the table does not accept: whether it is meant for ptxas.

        The text alone cannot say for which processor a statement is compiled. x86 and AMD's GPUs
        have no dots in their opcodes, and Arm, RISC-V and others mostly have short modifiers.
        """
        template, constraints, _ = self._strings
        opcodes = _OPCODE.findall(template)
        if self.declarations or any(map(index.forms_spelled, opcodes)):
            return True
        return (
            ";" in template
            and any(map(_LIKE_PTX_MODIFIER.search, opcodes))
            and all(text.lstrip("=+&0123456789") in _CONSTRAINTS for text in constraints)
            and not _HOST_OPERAND.search(template)
        )


def sites_in(source: str) -> Iterator[Site]:
    """The statements that a compiler may read, whatever macros are defined."""
    if "asm" not in source:
        return
    source = _IDLE_DIRECTIVE.sub("", source)
    if _MAY_BE_DEAD.search(source):
        source = without_dead_code(source)
    line, counted = 1, 0
    for place in asm_sites(source):
        line += source.count("\n", counted, place.start)
        counted = place.start
        yield Site(line, source[place])
