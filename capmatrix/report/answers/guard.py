"""The output of `explain --guard`: one guard, or one for each group of forms that need the same."""

from msgspec import Struct

from capmatrix.generate.guards import GUARDS
from capmatrix.model.feature import Feature, FormSet, Topic
from capmatrix.model.target import Target
from capmatrix.report.words import counted
from capmatrix.table.lookup.asm_paste import Undecided
from capmatrix.table.names.completion import completions, forms_of_mnemonic
from capmatrix.table.subjects import Subject, name_of
from capmatrix.table.table import Table


class GroupGuard(Struct):
    what: str
    guard: str


class Guard(Struct):
    what: str
    guard: str
    """The text that is printed. With groups, each group's guard follows a comment."""
    groups: list[GroupGuard]
    written_for: str
    """The programs, or their versions, whose source the guard fits."""
    note: str | None = None


def guard_for(table: Table, asked: str, subject: Subject, style: str, on: Target | None) -> Guard:
    write, written_for, note = GUARDS[style].write, GUARDS[style].written_for, None
    if isinstance(subject, Feature):
        word = asked.strip().lower()
        mnemonic = FormSet.of(word, "", forms_of_mnemonic(table, word) or completions(table, word))
        # An alias such as `redux.sync` is the start of an opcode, and so means all its forms.
        if mnemonic and word != subject.name:
            subject = mnemonic
        elif mnemonic and len(mnemonic.groups) > 1:
            note = (
                f"this guards the feature {subject.name}; some forms of {word} need something "
                f"else, and '{word}.*' gives a guard for each group"
            )
    # A trait belongs to a whole op, so it is never split. It says itself which forms need more.
    parts = [] if style == "mlir" and isinstance(subject, FormSet) else _parts(subject)
    names: dict[str, list[str]] = {}
    for name, part in parts:
        names.setdefault(write(table, part, on), []).append(name)
    if len(names) < 2:
        return Guard(name_of(subject), write(table, subject, on), [], written_for, note)
    groups = [GroupGuard("; ".join(alike), text) for text, alike in names.items()]
    text = "\n".join(f"// {group.what}\n{group.guard}" for group in groups)
    return Guard(name_of(subject), text, groups, written_for, note)


def _parts(subject: Subject) -> list[tuple[str, Subject]]:
    match subject:
        case Topic():
            return [(feature.name, feature) for feature in subject.features]
        case FormSet():
            return [(_label(group), group) for group in subject.groups]
        case Undecided():
            return list(subject.cases)
    return []


def _label(group: FormSet) -> str:
    others = len(group.forms) - 1
    return f"{group.name} and {counted(others, 'more form')}" if others else group.name
