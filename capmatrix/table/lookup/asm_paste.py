"""Tell inline asm from a name or a statement, without loading the code that reads it."""

import re
from dataclasses import dataclass

from capmatrix.model.verdict import Claim
from capmatrix.model.version import Release
from capmatrix.table.lookup.index import LookupResult

MAX_LENGTH = 100_000

_COMMENT = re.compile(r'("[^"\n]*+"?)|//(?:(?!\\n)[^\n])*+|/\*.*?(?:\*/|\Z)', re.DOTALL)
_CPP = re.compile(r'\b(?:asm|__asm|__asm__)\b\s*+(?:\(|_*+volatile)|^(?:u8)?R?"|^[(#]')
_TEMPLATE = re.compile(r"%[%\d\[]|\\[ntr\s]|^[{}]|;\s*+[^\s;]|^[\w$%]++\s*+:\s*+[@\w{]")
_ONE_DIRECTIVE = re.compile(
    r"""(?:[\w$%]++\s*+:\s*+)?\.[A-Za-z](?:"[^"]*+"|[^;{"])*+(?:;\s*+|\{.*)?""", re.DOTALL
)


@dataclass(frozen=True)
class Undecided:
    """Asm whose answer depends on a type, a number or an `#if` that the text leaves open."""

    id: str
    depends_on: str
    """Such as `the type of %1`."""
    cases: tuple[tuple[str, LookupResult], ...]
    """What it could be, such as `64 bits`, and what the asm then is."""

    def claim(self, release: Release | None = None) -> Claim:
        """What holds in every case."""
        return Claim.of_all([found.claim(release) for _, found in self.cases])


def is_inline_asm(text: str) -> bool:
    """Whether the text is more than a name, or one plain statement or directive."""
    text = text[:MAX_LENGTH].lstrip("\ufeff")
    if "/" in text:
        text = _COMMENT.sub(lambda match: match[1] or " ", text)
    text = text.strip()
    if _CPP.search(text):
        return True
    if _ONE_DIRECTIVE.fullmatch(text):
        return text.endswith(("\\n", "\\t")) or bool(re.search(r"[\[<]%\d", text))
    return '"' in text or bool(_TEMPLATE.search(text))
