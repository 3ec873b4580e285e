"""Real inputs with a few things changed, so that a parser gets past their first word."""

import re
from copy import deepcopy
from functools import partial
from random import Random

import pytest
from hypothesis import strategies as st

TOKEN = re.compile(r"[^\W\d]+|\s+|.")
ODD_WORDS = (
    *"()[]{}<>,;.:=+-*/|!?%@#$^_\\\"' \t\n\r\0",
    *("0", "-1", "08", "0x", "1e999", "0f7FC00000", str(2**64), "9" * 5000),
    # Digits, blanks and capitals that only Unicode counts as such, and an undecodable byte.
    *("\u0663", "\u00b2", "\u00a0", "\u2028", "\u0130", "\u017f", "\ufeff", "\udcff"),
)
ODD_VALUES = (
    *(True, False, 0, -1, 2**63 - 1, 1.5, 1e308, -1e308),
    *("", " ", ".", "*", "[", "!", "x", "\u0663", "\0", "9" * 5000, "a\nb"),
    *("sm_999", "sm_1", "sm_090", "99.9", "1", "1.2.3rc1", "0001-01-01", "9999-12-31T23:59-23:00"),
    *([], [""], [1], [[]], {}, {"x": 1}, {"": {}}),
)


# A few edits need no shrinking, and one seed costs far less than drawing each choice.
DICE = st.integers(0, 2**64).map(Random)


def other_text(samples, dice):
    tokens = TOKEN.findall(dice.choice(samples))
    for _ in range(dice.choice([1, 1, 2, 3])):
        start = dice.randint(0, len(tokens))
        stop = start + dice.choice([0, 0, 1, 1, 1, 2, 4, len(tokens)])
        other = TOKEN.findall(dice.choice(samples))
        at = dice.randint(0, len(other))
        new = [[], other[at : at + 1], other[at : at + 4], [dice.choice(ODD_WORDS)]]
        tokens[start:stop] = dice.choice(new)
    return "".join(tokens)


def places(tree, path=()):
    """Each value's holder and its key there, after the first and the last name on its way."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        names = (*path, key) if isinstance(key, str) else path
        yield (names[0], names[-1]), tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key], names)


def other_tree(sample, more_values, dice):
    tree = deepcopy(sample)
    # By kind, so that a rare key is changed as often as a common one.
    kinds = {}
    for kind, holder, key in places(tree):
        kinds.setdefault(kind, []).append((holder, key))
    (holder, key), (other, other_key) = map(dice.choice, dice.choices(list(kinds.values()), k=2))
    way = dice.choice(["odd", "odd", "edited", "another's", "renamed", "gone"])
    if way == "gone":
        del holder[key]
    elif way == "renamed" and isinstance(key, str):
        holder[dice.choice([str(other_key), other_text([key], dice)])] = holder.pop(key)
    elif way == "edited" and isinstance(holder[key], str):
        holder[key] = other_text([holder[key]], dice)
    elif way == "another's":
        holder[key] = deepcopy(other[other_key])
    else:
        holder[key] = dice.choice([*ODD_VALUES, *more_values])
    return tree


@pytest.fixture(scope="session")
def mutated():
    """A strategy for texts that are nearly one of some samples."""
    return lambda *samples: DICE.map(partial(other_text, samples))


@pytest.fixture(scope="session")
def mutated_tree():
    """A strategy for what is nearly a decoded TOML or JSON file."""
    return lambda sample, more_values=(): DICE.map(partial(other_tree, sample, more_values))


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """A folder that a property's examples share."""
    return tmp_path_factory.mktemp("mutated")
