"""Find what the words of a question stand for."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

from capmatrix.model.errors import CapmatrixError, either, suggestion
from capmatrix.model.feature import Feature, FormSet, Topic
from capmatrix.model.form import Form
from capmatrix.model.instruction import Instruction
from capmatrix.model.target import Target, target_name
from capmatrix.model.toolkit import Toolkit
from capmatrix.model.verdict import Verdict, judge
from capmatrix.model.version import PtxVersion
from capmatrix.table.hardware.products import products
from capmatrix.table.lookup.asm_paste import Undecided, is_inline_asm
from capmatrix.table.lookup.index import Composite, LookupResult
from capmatrix.table.lookup.opcode import UnknownMnemonic
from capmatrix.table.names.completion import completions, forms_of_mnemonic
from capmatrix.table.names.intrinsics import forms_of_intrinsic, intrinsic_index, intrinsic_name
from capmatrix.table.names.refusals import forms_named_by_ptxas
from capmatrix.table.names.topics import topic_named, vocabulary

if TYPE_CHECKING:
    from capmatrix.table.table import Table

Subject: TypeAlias = Feature | Topic | FormSet | Undecided | LookupResult

_LONGEST_NAME = 200


def find_subject(table: "Table", what: str) -> Subject:
    """What a name, an opcode, a form's id or a statement stands for."""
    if feature := table.feature(what):
        return feature
    try:
        found = _of_asm(table, what) if is_inline_asm(what) else table.index.find(what)
    except CapmatrixError as error:
        if named := _by_name(table, what):
            return named
        if isinstance(error, UnknownMnemonic) or intrinsic_name(what.strip()):
            word = str(error) if isinstance(error, UnknownMnemonic) else what.strip()
            raise unknown_name(table, word, "a feature or an instruction") from None
        raise
    # An opcode that only lacks some modifiers is incomplete, and not illegal.
    return (found.claim().illegal and _by_name(table, what)) or found


def _of_asm(table: "Table", text: str) -> LookupResult | Undecided:
    # This import would add a tenth to the time of every other question.
    from capmatrix.table.lookup.asm import read_inline_asm

    return read_inline_asm(table.index, text)


def _by_name(table: "Table", what: str) -> Topic | FormSet | None:
    name = what.strip()
    if len(name) > 1 and name[0] == name[-1] in "'\"":
        name = name[1:-1].removesuffix("\\n").strip()
    if not 0 < len(name) <= _LONGEST_NAME or ";" in name:
        return None
    if topic := topic_named(table, name):
        return topic
    sets = (FormSet.of(name, summary, forms_of(table, name)) for summary, forms_of in _KINDS)
    return next(filter(None, sets), None)


def _of_compiler(table: "Table", name: str) -> Iterable[Form]:
    intrinsic = intrinsic_name(name)
    return forms_of_intrinsic(table, intrinsic) if intrinsic else table.ops.forms(name)


def _of_pattern(table: "Table", name: str) -> Iterable[Form]:
    """A table entry, one of its rules, a file or family of the table, or a glob on ids."""
    if name in table.instructions or re.fullmatch(r"\S+(?:\.toml|/\S+)|[^\s*]*\*\S*", name):
        return table.matching([name])
    return table.matching([f"{name}.toml"]) if re.fullmatch(r"[\w-]+", name) else ()


def _of_quirk(table: "Table", name: str) -> Iterable[Form]:
    def has_it(amended: Instruction | Form) -> bool:
        return any(amendment.quirk.name == name for amendment in amended.amendments)

    entries = filter(has_it, table.instructions.values())
    forms = [form for entry in entries for form in table.forms_of(entry)]
    # Some quirks are only about forms that are otherwise illegal.
    return list(filter(has_it, forms)) or forms


_KINDS: tuple[tuple[str, Callable[["Table", str], Iterable[Form]]], ...] = (
    ("a mnemonic", forms_of_mnemonic),
    ("a compiler's name", _of_compiler),
    ("a partial opcode", completions),
    ("ptxas's name", forms_named_by_ptxas),
    ("a part of the table", _of_pattern),
    ("a quirk", _of_quirk),
    ("a modifier", lambda table, name: () if "." in name else completions(table, f".{name}")),
)
"""Each kind of name that stands for several forms. The first kind that knows a name decides."""


def forms_in(table: "Table", subject: Subject) -> list[Form]:
    """Every form that the subject can mean or consists of."""
    match subject:
        case Form():
            return [subject]
        case Feature():
            return table.matching(subject.patterns)
        case FormSet():
            return [form for group in subject.groups for form in group.forms]
        case Undecided():
            return [form for _, case in subject.cases for form in forms_in(table, case)]
        case Composite():
            return [part for part in subject.parts if isinstance(part, Form)]
    return []


def name_of(subject: Subject) -> str:
    if isinstance(subject, Form):
        return subject.plain.id
    return subject.name if isinstance(subject, Feature | Topic | FormSet) else subject.id


def verdict_on(
    subject: Subject, target: Target, ptx: PtxVersion, toolkit: Toolkit | None
) -> Verdict:
    """Raises if the answer depends on something about inline asm that is not given."""
    release = toolkit.release if toolkit else None
    verdict = judge(name_of(subject), subject.claim(release), target, ptx, toolkit)
    if not verdict and isinstance(subject, Undecided):
        works = {name: bool(verdict_on(case, target, ptx, toolkit)) for name, case in subject.cases}
        if any(works.values()):
            raise CapmatrixError(depends_on(subject, target.name, works))
    return verdict


def depends_on(subject: Undecided, place: str, works: Mapping[str, bool]) -> str:
    """`works` says for each case whether it works on that target or GPU."""
    yes, no = (either(name for name in works if works[name] is value) for value in (True, False))
    return f"on {place} it depends on {subject.depends_on}: yes for {yes}, no for {no}"


def unknown_name(table: "Table", word: str, what: str) -> CapmatrixError:
    if place := _as_place(table, word):
        kind, option = place
        return CapmatrixError(
            f'"{word}" is a {kind}; `capmatrix matrix {option}` lists its features'
        )
    if intrinsic := intrinsic_name(word):
        hint = suggestion(
            intrinsic, [*table.ops.names_in_dialect(intrinsic), *intrinsic_index()], 3
        )
        return CapmatrixError(f'the table has no intrinsic "{intrinsic}"{hint}')
    if ops := table.ops.names_in_dialect(word):
        return CapmatrixError(f'the table has no op "{word}"{suggestion(word, ops, 3)}')
    # A long opcode as a whole resembles no mnemonic, so only its first words are compared.
    heads = [".".join(word.split(".")[:length]) for length in range(word.count(".") + 1, 0, -1)]
    names = [*table.feature_names, *table.index.by_mnemonic, *vocabulary().topics]
    head = next((h for h in heads if any(n.count(".") == h.count(".") for n in names)), word)
    return CapmatrixError(f'"{word}" is not {what} in the table{suggestion(head, names, 3)}')


def _as_place(table: "Table", word: str) -> tuple[str, str] | None:
    """If the word names a target or a GPU: which of the two, and the option that takes it."""
    with suppress(CapmatrixError):
        if (name := target_name(word)) in table.targets:
            return "target", f"--target {name}"
    return ("GPU", f"--gpu {shlex.quote(word)}") if products().find(word) else None
