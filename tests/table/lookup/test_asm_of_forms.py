"""Every entry's forms, written as inline asm with and without their constraints."""

import random
import re
from itertools import count

import pytest

from capmatrix.generate.statement import write_statement
from capmatrix.table.lookup.asm import read_inline_asm
from capmatrix.table.lookup.asm_paste import Undecided

CONSTRAINTS = {"r": "r", "rd": "l", "h": "h", "rs": "h", "q": "q", "f": "f", "fd": "d"}
OPERAND = re.compile(rf"%({'|'.join(CONSTRAINTS)})\d+\b|(?<=[ ,])(-?\d+)(?=[,;])")
DECLARATIONS = ".reg .pred %%p<9>; .reg .b8 %%b<64>;"


def spellings(statement):
    """With all constraints and numbers, with unknown numbers, and as a string alone."""
    numbers, given, unknown = count(), [], []

    def placeholder(match):
        given.append(f'"{CONSTRAINTS[match[1]]}"(x)' if match[1] else f'"n"({match[2]})')
        unknown.append(given[-1] if match[1] else '"n"(N)')
        return f"@{next(numbers)}@"

    text = re.sub(r"@(\d+)@", r"%\1", OPERAND.sub(placeholder, statement).replace("%", "%%"))
    string = f'"{{ {DECLARATIONS} {text} }}"'
    whole = [f"asm({string} :: {', '.join(operands)});" for operands in (given, unknown)]
    return [*whole, string] if given else []


def cells(table, found):
    claims = ((found.claim(release), kit) for release, kit in table.toolkits.items())
    return [claim.requirement & kit.builds for claim, kit in claims]


def check(table, forms_per_entry):
    rng = random.Random(19)
    checked = undecided = 0
    for entry in table.instructions.values():
        if entry.mnemonic.startswith("."):
            continue
        forms = list(table.forms_of(entry))
        for form in rng.sample(forms, min(len(forms), forms_per_entry)):
            statement = write_statement(form)
            if statement.symbols or form.is_undefined or not (texts := spellings(statement.text)):
                continue
            expected = cells(table, table.index.find(statement.text))
            whole, *others = (read_inline_asm(table.index, text) for text in texts)
            assert cells(table, whole) == expected, texts[0]
            for text, found in zip(texts[1:], others, strict=True):
                cases = dict(found.cases).values() if isinstance(found, Undecided) else [found]
                assert expected in [cells(table, case) for case in cases], text
                undecided += len(cases) > 1
            checked += 1
    return checked, undecided


def test_what_is_left_out_never_hides_the_right_answer(table):
    checked, undecided = check(table, forms_per_entry=1)
    assert checked > 200
    assert 0 < undecided < checked / 10


@pytest.mark.slow
def test_the_same_on_many_more_forms(table):
    assert check(table, forms_per_entry=40)[0] > 3000
