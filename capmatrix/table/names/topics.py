"""Topics such as `fp8`, groups of features, and what a GPU has in place of one that it lacks."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from capmatrix.model.feature import Feature, Topic
from capmatrix.model.form import Form
from capmatrix.model.instruction import Instruction
from capmatrix.model.rule import FormSelector

if TYPE_CHECKING:
    from capmatrix.table.table import Table


class TopicEntry(msgspec.Struct, forbid_unknown_fields=True):
    summary: str
    features: list[str]
    aliases: list[str] = []


class FeatureGroup(msgspec.Struct, forbid_unknown_fields=True):
    families: list[str]
    features: list[str] = []


class Alternatives(msgspec.Struct, forbid_unknown_fields=True):
    missing: list[str]
    instead: list[str]


class Vocabulary(msgspec.Struct, forbid_unknown_fields=True, rename="kebab"):
    not_completed_by: list[str]
    topics: dict[str, TopicEntry]
    groups: dict[str, FeatureGroup]
    alternatives: dict[str, Alternatives]


@cache
def vocabulary() -> Vocabulary:
    return msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=Vocabulary)


def topic_named(table: "Table", word: str) -> Topic | None:
    word = re.sub(r"[\s_]+", "-", word.lower())
    for name, entry in vocabulary().topics.items():
        if word in (name, *entry.aliases) and (features := _features(table, entry.features)):
            return Topic(name, entry.summary, tuple(features))
    return None


def grouped_features(features: Iterable[Feature]) -> dict[str, list[Feature]]:
    """The features under their headings, both in the order in which the page shows them."""
    groups = vocabulary().groups
    families = [family for group in groups.values() for family in group.families]
    by_family = {family: title for title, group in groups.items() for family in group.families}
    by_name = {name: title for title, group in groups.items() for name in group.features}

    def place(feature: Feature) -> tuple[bool, int]:
        family = feature.core[0].instruction.family
        return feature.name in by_name, families.index(family) if family in families else 0

    found: dict[str, list[Feature]] = {title: [] for title in groups}
    for feature in sorted(features, key=place):
        family = feature.core[0].instruction.family
        title = by_name.get(feature.name) or by_family.get(family, family)
        found.setdefault(title, []).append(feature)
    return {title: members for title, members in found.items() if members}


def alternatives_to_feature(table: "Table", feature: Feature) -> list[Feature]:
    entries = vocabulary().alternatives.values()
    entry = next((entry for entry in entries if feature.name in entry.missing), None)
    return _features(table, entry.instead) if entry else alternatives_to(table, feature.core[0])


def alternatives_to(table: "Table", form: Form) -> list[Feature]:
    """The features that do the job of this form, the most capable first."""
    for entry in vocabulary().alternatives.values():
        for feature in _features(table, entry.missing):
            if form.is_selected(_selectors(table, feature.name).get(form.instruction, ())):
                return _features(table, entry.instead)
    return []


@lru_cache(maxsize=256)
def _selectors(table: "Table", feature: str) -> dict[Instruction, list[FormSelector]]:
    return table.patterns.selectors(table.features[feature].patterns)


def _features(table: "Table", names: Sequence[str]) -> list[Feature]:
    """A user's table that replaces entries can lack some of the built-in features."""
    return [table.features[name] for name in names if name in table.features]
