"""The instructions' axes and rules, with which the page reads an opcode that has no row."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import translate
from itertools import islice
from math import prod

from capmatrix.model.form import Form
from capmatrix.model.instruction import Instruction, Operand
from capmatrix.model.operand import OperandGroup
from capmatrix.model.rule import Conditions, Rule
from capmatrix.report.page.claims import ClaimPools
from capmatrix.report.page.data import Condition, Exclusion, Grammar, PageSyntax, Sample
from capmatrix.report.page.outline import first_word
from capmatrix.table.legal import legal_values
from capmatrix.table.lookup.spellings import spellings
from capmatrix.table.names.topics import vocabulary
from capmatrix.table.table import Table


def grammar(table: Table, shown: Collection[Instruction], pools: ClaimPools) -> Grammar:
    """`pools` gains the claims about forms that are not generated."""
    words = {first_word(instruction.mnemonic) for instruction in shown}
    entries = [it for it in table.instructions.values() if first_word(it.mnemonic) in words]
    return Grammar(
        syntaxes=[
            _syntax(entry, _sample(table, entry, pools) if entry in shown else None)
            for entry in entries
        ],
        mnemonics=list(table.index.by_mnemonic),
        classes=_classes(entries, table.index.ordered),
        repeatable=sorted(spellings().repeatable),
        not_completed_by=vocabulary().not_completed_by,
    )


def _syntax(entry: Instruction, sample: Sample | None) -> PageSyntax:
    return PageSyntax(
        name=entry.name,
        mnemonic=entry.mnemonic,
        line=" ".join(entry.syntax.split()),
        modifiers=len(entry.modifiers),
        axes=[(axis.word, axis.values) for axis in entry.axes],
        tags=[list(tags.values()) for tags in entry.tags],
        operands=[_condition(entry, present) for present in _presence(entry.operands)],
        exclusions=[_exclusion(entry, rule) for rule in entry.exclusions],
        sample=sample,
    )


def _presence(operands: OperandGroup[Operand]) -> Iterator[Conditions]:
    """When a statement has each operand. Brackets count as one operand, and `d|p` as two."""
    for operand in operands.items:
        if isinstance(operand, OperandGroup):
            yield from _presence(operand) if operand.kind == "|" else [{}]
        elif operand.optional and operand.when is None:
            yield {operand.name: frozenset(operand.shapes)}
        else:
            yield operand.when or {}


def _exclusion(entry: Instruction, rule: Rule) -> Exclusion:
    return Exclusion(
        when=_condition(entry, rule.when),
        allowed=_condition(entry, rule.allowed),
        same=list(map(entry.names.index, rule.same)),
        together=list(map(entry.names.index, rule.together)),
        waivers=[
            (_condition(entry, amendment.rule.when), str(amendment.quirk))
            for amendment in entry.amendments
            if rule.name in amendment.waives
        ],
    )


def _condition(entry: Instruction, conditions: Conditions) -> Condition:
    places = {entry.names.index(name): allowed for name, allowed in conditions.items()}
    return [
        (place, [value for value in entry.axes[place].values if value in allowed])
        for place, allowed in places.items()
    ]


def _sample(table: Table, entry: Instruction, pools: ClaimPools) -> Sample | None:
    if entry.departures or not _has_more_forms(entry, len(table.forms_of(entry))):
        return None
    kinds = pools.kinds(entry)
    places = range(len(kinds.conditions))
    return Sample(
        conditions=[_condition(entry, conditions) for conditions in kinds.conditions],
        profiles={
            ",".join(str(at) for at in places if kind >> at & 1): pools.profile(Form(entry, values))
            for kind, values in kinds.examples.items()
        },
    )


def _has_more_forms(entry: Instruction, count: int) -> bool:
    may_have = prod(len(axis.values) for axis in entry.axes) > count
    return may_have and any(True for _ in islice(legal_values(entry, {}), count, count + 1))


def _classes(
    entries: Iterable[Instruction], ordered: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    words = sorted({word for entry in entries for word in entry.places})
    classes: dict[str, str] = {}
    for name, globs in ordered.items():
        for word in filter(re.compile("|".join(map(translate, globs))).fullmatch, words):
            classes.setdefault(word, name)
    return classes
