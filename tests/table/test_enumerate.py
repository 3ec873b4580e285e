from itertools import combinations

import pytest

from capmatrix.generate.misses import near_misses
from capmatrix.model.form import Form
from capmatrix.table.enumerate import enumerate_forms, illegal_neighbours, immediate_edges

ENTRY = """
[instructions.op]
syntax = "op.a.b{.c}{.d} x{, n}"
requires = { sm_80 = "*" }
axes.a = ["a1", "a2", "a3"]
axes.b = ["b1", "b2", "b3"]
axes.d = ["d1", "d2"]
operands.x.shapes = { reg = { reg = "b32", imm = false }, memory = { addr = "shared" } }
operands.n = { imm = "8..32 step 8" }
rules.narrow = { when.a = "a3", only.b = "b1" }
rules.rare = { when = { a = "a2", b = "b3", c = true, d = "d2" }, requires = { sm_90 = "*" } }
"""


@pytest.fixture
def op(small_table):
    return small_table(ENTRY).instructions["op"]


def pairs(forms):
    return {pair for form in forms for pair in combinations(form.choice.items(), 2)}


def test_below_the_limit_every_legal_combination_is_a_form(op):
    assert len({form.id for form in enumerate_forms(op)}) == 7 * 2 * 3 * 2 * 2


def test_an_id_names_only_what_is_there(op):
    ids = [form.id for form in enumerate_forms(op)]
    assert ids[:4] == ["op.a1.b1", "op.a1.b1+n", "op.a1.b1+x=memory", "op.a1.b1+x=memory+n"]


def test_above_the_limit_all_pairs_and_all_rules_are_still_covered(op):
    whole, sampled = enumerate_forms(op), enumerate_forms(op, limit=10)
    assert set(sampled) < set(whole)
    assert pairs(sampled) == pairs(whole)
    assert "op.a2.b3.c.d2" in {form.id for form in sampled}


def test_an_illegal_form_differs_from_its_control_in_one_value(op):
    found = illegal_neighbours(enumerate_forms(op))
    neighbours = [(control, Form(op, values)) for control, _, values in found]
    assert {form.opcode[:8] for _, form in neighbours} == {"op.a3.b2", "op.a3.b3"}
    for control, form in neighbours:
        assert control.is_legal
        assert sum(a != b for a, b in zip(control.values, form.values, strict=True)) == 1


def test_a_range_is_tried_at_both_ends_beyond_them_and_between_steps(op):
    form = next(form for form in enumerate_forms(op) if form.id == "op.a1.b1+n")
    legal = {edge.immediates[0]: not edge.claim().illegal for _, edge in immediate_edges([form])}
    assert {number for number, ok in legal.items() if ok} == {("n", 8), ("n", 32)}
    assert {("n", 0), ("n", 9), ("n", 33), ("n", 40), ("x", 1)} <= legal.keys()


def test_multiples_without_bounds_are_tried_between_steps_only(small_table):
    op = small_table(ENTRY.replace("8..32 step 8", "step 8")).instructions["op"]
    form = next(form for form in enumerate_forms(op) if form.id == "op.a1.b1+n")
    faults = {edge.immediates[0]: edge.claim().illegal for _, edge in immediate_edges([form])}
    assert {value for name, value in faults if name == "n"} == {7, 8, 9}
    assert faults["n", 9] == "n must be a multiple of 8, not 9"
    assert not any(form.with_immediate("n", value).claim().illegal for value in (-8, 0, 8))


def test_the_only_operand_may_be_optional(small_table):
    table = small_table("""
[instructions.op]
syntax = "op {n,}"
requires = { sm_80 = "*" }
operands.n = { imm = true }
""")
    assert [table.index.find(text).id for text in ("op;", "op 1;")] == ["op", "op+n+n=1"]


def test_a_number_that_another_shape_takes_is_no_near_miss(small_table):
    table = small_table("""
[instructions.op]
syntax = "op n"
requires = { sm_80 = "*" }
operands.n.shapes = { low = { imm = "0..3" }, high = { imm = "4..5" } }
""")
    misses = [miss.form for _, miss in near_misses(table.forms("op"), table.index)]
    assert {form.immediates[0][1] for form in misses if form.claim().illegal} == {-1, 6}


def test_of_special_registers_that_no_rule_tells_apart_only_the_first_is_paired(small_table):
    table = small_table("""
        [instructions.read]
        syntax = "read.type sreg"
        requires = { sm_80 = "*" }
        axes.type = ["t1", "t2"]
        operands.sreg.sregs = ["%a", "%b", "%c"]
        rules.c = { when.sreg = "%c", requires = { sm_90 = "*" } }
    """)
    ids = [form.id for form in enumerate_forms(table.instructions["read"], limit=2)]
    assert ids == ["read.t1+%a", "read.t1+%b", "read.t1+%c", "read.t2+%a", "read.t2+%c"]
