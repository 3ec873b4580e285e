"""Parse one PTX statement, as people and compilers write it."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from capmatrix.model.errors import CapmatrixError
from capmatrix.model.operand import Group

MAX_LENGTH = 20_000

BARE_REGISTERS = {
    "%r": "b32",
    "%rd": "b64",
    "%h": "b16",
    "%rs": "b16",
    "%b": "b8",
    "%q": "b128",
    "%f": "f32",
    "%fd": "f64",
    "%p": "pred",
}
"""The type that a register's name stands for in a statement without declarations."""

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_HEAD = re.compile(r"\s*(?:@\s*!?\s*[%\w$]+\s+)?([A-Za-z][\w.:]*)(?=[\s;\[{(%]|$)")
_DIRECTIVE = re.compile(r"\s*(?:[\w$]+\s*:\s*)?(\.[A-Za-z]\w*)(.*?);?\s*", re.DOTALL)
_DIRECTIVE_PART = re.compile(r"""(?:"[^"]*"|\([^)]*\)|\{[^}]*\}|[^,])+""")
_TOKEN = re.compile(r"[\[\]{}(),|]|[^\[\]{}(),|]+(?:(?<=[\w$])\[[^\[\],]*\])?")
_ATOM = re.compile(r"[!-]?[%\w$.]+(?:\[[^]]+\])?(?:\+-?\w+|-\w+)*")
_REGISTER = re.compile(r"(%[a-z]+)\d+(?![\w$])")
_INTEGER = re.compile(r"(-?)(0[xX][\da-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})U?")
_FLOAT = re.compile(
    r"-?(?:0[fF][\da-fA-F]{8}|0[dD][\da-fA-F]{16}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
)
_CLOSER = {"[": "]", "{": "}", "(": ")"}


@dataclass(frozen=True)
class Atom:
    """A register, a number or a name."""

    text: str
    prefix: str = ""
    register: str | None = None
    """Its type, where the name tells."""
    integer: int | None = None
    is_float: bool = False

    @property
    def is_number(self) -> bool:
        return self.integer is not None or self.is_float

    @property
    def is_placeholder(self) -> bool:
        """`%0`, which inline assembly has for a register or a number."""
        return self.text[0] == "%" and self.text[1:].isdigit()

    @property
    def suffix(self) -> str:
        return "" if self.is_number else self.text.partition(".")[2]


@dataclass(frozen=True)
class Statement:
    opcode: str
    operands: Group[Atom] | None
    """None for an opcode alone, which stands for its plainest operand shape."""


def parse_statement(text: str) -> Statement:
    if len(text) > MAX_LENGTH:
        raise CapmatrixError(f"a statement may have at most {MAX_LENGTH} characters")
    text = _COMMENT.sub(lambda match: match[1] or " ", text)
    if directive := _DIRECTIVE.fullmatch(text):
        return Statement(directive[1], _directive_operands(directive[2]))
    if not (head := _HEAD.match(text)):
        raise CapmatrixError(f'"{text.strip()}" is not a feature, an opcode or a statement')
    operands, _, rest = text[head.end() :].partition(";")
    if rest.strip():
        raise CapmatrixError(f'give one statement at a time; "{rest.strip()}" follows the first')
    tokens = [token.strip() for token in reversed(_TOKEN.findall(operands)) if token.strip()]
    if not tokens:
        return Statement(head[1], None)
    group = _list(tokens, "")
    if tokens:
        raise CapmatrixError(f'unexpected "{tokens[-1]}" in the operands of {head[1]}')
    return Statement(head[1], group)


def _directive_operands(text: str) -> Group[Atom] | None:
    """Directives share no grammar: between commas is a number, or any text."""
    parts = [" ".join(part.split()) for part in _DIRECTIVE_PART.findall(text) if part.strip()]
    return Group("", tuple(_number(part) or Atom(part) for part in parts)) if parts else None


def _list(tokens: list[str], kind: Literal["", "[", "{", "("]) -> Group[Atom]:
    if kind == "(" and tokens[-1:] == [")"]:
        return Group(kind, ())
    items = [_item(tokens, kind)]
    while tokens[-1:] == [","]:
        tokens.pop()
        items.append(_item(tokens, kind))
    return Group(kind, tuple(items))


def _item(tokens: list[str], inside: str) -> Atom | Group[Atom]:
    opener: Literal["[", "{", "("]
    for opener, may_be_inside in (("[", ("",)), ("{", ("", "[")), ("(", ("",))):
        if tokens[-1:] == [opener] and inside in may_be_inside:
            tokens.pop()
            group = _list(tokens, opener)
            if not tokens or tokens.pop() != _CLOSER[opener]:
                raise CapmatrixError(f'a "{opener}" among the operands is not closed')
            return _with_second_result(_with_suffix(group, tokens), tokens)
    return _with_second_result(_atom(tokens), tokens)


def _with_suffix(group: Group[Atom], tokens: list[str]) -> Group[Atom]:
    """`[a].unified` is read as `[a.unified]`."""
    last = group.items[-1] if group.kind == "[" else None
    if isinstance(last, Atom) and tokens and re.fullmatch(r"\.\w+", tokens[-1]):
        return Group("[", (*group.items[:-1], replace(last, text=last.text + tokens.pop())))
    return group


def _with_second_result(first: Atom | Group[Atom], tokens: list[str]) -> Atom | Group[Atom]:
    if tokens[-1:] != ["|"]:
        return first
    tokens.pop()
    return Group("|", (first, _atom(tokens)))


def _number(text: str) -> Atom | None:
    if match := _INTEGER.fullmatch(text):
        digits = match[2]
        value = int(digits, 8) if digits.isdigit() and digits[0] == "0" else int(digits, 0)
        return Atom(text, integer=-value if match[1] else value)
    is_float = _FLOAT.fullmatch(text) and not text.lstrip("-").isdigit()
    return Atom(text, is_float=True) if is_float else None


def _atom(tokens: list[str]) -> Atom:
    if not tokens:
        raise CapmatrixError("the statement ends where an operand should follow")
    written = tokens.pop()
    text = re.sub(r" ?([-+!]) ?", r"\1", " ".join(written.split()))
    if number := _number(text):
        return number
    if not _ATOM.fullmatch(text):
        raise CapmatrixError(f'"{written}" is not an operand')
    name = text.lstrip("!-")
    register = _REGISTER.match(name)
    return Atom(
        name, text.removesuffix(name), BARE_REGISTERS.get(register[1]) if register else None
    )
