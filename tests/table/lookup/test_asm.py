"""What inline asm needs."""

import random
import re
from contextlib import suppress

import pytest

from capmatrix import CapmatrixError
from capmatrix.model.version import Release
from capmatrix.table.lookup import asm, asm_cases
from capmatrix.table.lookup.asm import read_inline_asm
from capmatrix.table.lookup.asm_paste import Undecided, is_inline_asm

MMA = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
BULK = "st.bulk.weak.shared::cta [%0], %1, 0;"
WAIT = r"""asm volatile("{\n\t.reg .pred P1;\n\tLAB_WAIT%=:\n\t"
    "mbarrier.try_wait.parity.shared::cta.b64 P1, [%0], %1;  // spin\n\t"
    "@!P1 bra LAB_WAIT%=;\n\t}" :: "r"(barrier), "r"(phase));"""

FIRST_TARGETS = [
    (rf'"{MMA} \n" "{{%0,%1,%2,%3}}, {{%4,%5}}, {{%6}}, \n" "{{%0,%1,%2,%3}};\n"', "sm_75"),
    (rf'"{MMA} \n"', "sm_75"),
    ('asm volatile("cp.async.wait_group %0;" :: "n"(1));', "sm_80"),
    ('asm volatile("cp.async.wait_group %0;" :: "n"(Stages - 2));', "sm_80"),
    ('asm volatile("cp.async.wait_group %0 - 2;" :: "n"(Stages));', "sm_80"),
    ('\ufeff\r\n\tasm\tvolatile("cp.async.wait_all;" \\\r\n: : : "memory");\r\n', "sm_80"),
    ("mov.u32 %0, %%cluster_ctarank;", "sm_90"),
    ("mov.u32 %r1, %%cluster_ctarank;", "sm_90"),
    ('asm("mov.u32 %0, %clusterid.x;" : "=r"(x));', "sm_90"),
    ('asm("mov.u32 %0, %%cluster_ctarank;");', "sm_90"),
    ("%%cluster_ctarank", "sm_90"),
    ("{ .reg .b32 %%cluster_ctarank; mov.u32 %0, %%cluster_ctarank; }", "sm_35"),
    ("{ .reg .pred p; elect.sync _|p, 0xffffffff; }", "sm_90"),
    (r"\n\t// one lane\n\telect.sync %0|p, 0xffffffff;\n\t", "sm_90"),
    ("add.s32 %r1, %r2, %r3; redux.sync.add.s32 %r0, %r1, 0xff", "sm_80"),
    ('redux.sync.add.s32 " "%0, %1, 0xff;" : "=r"(x) : "r"(y));', "sm_80"),
    ('asm volatile("redux.sync.add.s32 %0, %1, 0xff;" : … : ... : "memory");', "sm_80"),
    (WAIT, "sm_90"),
    ("{ .reg .b128 t; }", "sm_70"),
    ('asm("{ .reg .pred p;"); f(); asm("elect.sync _|p, 1;"); asm("}");', "sm_90"),
    ('asm volatile("" ::: "memory");', "sm_35"),
    ('asm("ld.global.L2::128B.u32 %0, [%1 + %2];" : "=r"(x) : "l"(p), "n"(Offset));', "sm_75"),
    ('asm("ldmatrix.sync.aligned.m8n8.x%2.b16 {%0}, [%1];" : "=r"(x) : "l"(p), "n"(N));', "sm_75"),
    ("tcgen05.relinquish_alloc_permit.cta_group::%0.sync.aligned;", "sm_100f"),
    ('asm("cp.async.ca.shared.global [%0], [%1], %2;" :: "r"(a), "l"(b), "n"(3));', None),
]


@pytest.fixture
def read(table):
    return lambda text: read_inline_asm(table.index, text)


@pytest.mark.parametrize(("text", "first"), FIRST_TARGETS)
def test_asm_needs_what_its_statements_need(read, text, first):
    found = read(text)
    assert (is_inline_asm(text), isinstance(found, Undecided)) == (True, False)
    assert next((target.name for target in found.claim().requirement.targets), None) == first


@pytest.mark.parametrize(
    "text",
    [
        *("wgmma", "fp8-mma", MMA, "%laneid", "mov.u32+%laneid", "nvvm.mma.sync", "asm"),
        "tcgen05.fence::before_thread_sync",
        '@!%p1 ld.shared::cta.v2.u32 {%r1, %r2}, [%rd1+4];  // asm(%0); "quoted"',
        *('.pragma "nounroll";', ".reg .b32 %r<4>;", ".entry k() { ret; }", ".target sm_90"),
        *("list: .branchtargets a, b;", ".section .debug_info { .b8 1 }", '.file 1 "C:\\new.cu"'),
    ],
)
def test_a_name_or_one_plain_statement_is_not_inline_asm(text):
    assert not is_inline_asm(text)


def test_a_block_has_its_distinct_forms_as_parts(read):
    found = read("{ .reg .pred p; elect.sync _|p, 1; @p cp.async.wait_all; cp.async.wait_all; }")
    assert [part.opcode for part in found.parts] == ["elect.sync", "cp.async.wait_all"]


def test_a_block_needs_all_its_statements_on_one_target(read):
    assert (
        not read("wgmma.fence.sync.aligned; tcgen05.fence::after_thread_sync;").claim().requirement
    )


def works(table, found, release="12.9"):
    requirement = found.claim(Release.parse(release)).requirement & table.toolkit(release).builds
    return bool(requirement.versions(table.target("sm_100a")))


def test_the_answer_depends_on_a_type_that_is_not_given(read, table):
    found = read(BULK)
    assert found.depends_on == "the type of %1"
    answers = {name: works(table, case) for name, case in found.cases}
    assert answers == {"32 bits": False, "64 bits": True}
    assert (works(table, found), works(table, found, "13.5")) == (False, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f'asm("{BULK}" :: "r"(p), "l"(n));', True),
        (f'asm("{BULK}" :: "r"(p), "r"(n));', False),
        (f'asm("{BULK}" :: "r"(p), "n"(Size));', True),
        (f"add.u64 %1, %1, %2; {BULK}", True),
        (f"add.u32 %1, %1, %2; {BULK}", False),
    ],
)
def test_a_constraint_or_another_statement_settles_it(read, table, text, expected):
    found = read(text)
    assert (isinstance(found, Undecided), works(table, found)) == (False, expected)


@pytest.mark.parametrize(
    ("text", "depends_on", "cases"),
    [
        (
            'asm("tensormap.replace.tile.swizzle_mode.b1024.b32 [%0], %1;" :: "l"(p), "n"(Mode));',
            "the value of %1 (Mode)",
            ["0 to 3", "4"],
        ),
        (
            "cp.async.ca.shared.global [%0], [%1], 16, %2;",
            "the type of %2",
            ["a predicate", "32 bits"],
        ),
        (
            'asm(\n#if FAST\n"ld.global.L2::128B"\n#else\n"ld.global"\n#endif\n".u32 %0, [%1];");',
            '"#if FAST"',
            ["the #if branch", "the #else branch"],
        ),
        (
            f'"membar.gl;"\n#ifdef A\n"{BULK}"\n#endif',
            '"#ifdef A" and the type of %1',
            [*(f'"#ifdef A" and {n} bits in %1' for n in (32, 64)), 'the #else of "#ifdef A"'],
        ),
        (
            f"add.u16 %1, %1, 1; {BULK}",
            "the type of %1 of st.bulk.weak.shared::cta",
            ["32 bits", "64 bits"],
        ),
        (
            f'asm("membar.gl;"); asm("{BULK}" :: ARGUMENTS);',
            "the type of %1 of asm statement 2",
            ["32 bits", "64 bits"],
        ),
    ],
)
def test_what_is_missing_is_named_with_its_cases(read, text, depends_on, cases):
    found = read(text)
    assert (found.depends_on, [name for name, _ in found.cases]) == (depends_on, cases)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mov.u32 %0, %%cluster_rank;", 'no special register "%cluster_rank" (did you mean'),
        ('asm("add%1.f32 %0, %0, %0;" : "+f"(x) : "C"(Mode));', '"C"(Mode) builds a piece'),
        ("add%1.f32 %0, %0, %0;", "%1 builds a piece of the opcode add%1.f32"),
        (
            'asm("ld.u32 %0, [%1];" : "=r"(x) : "h"(p));',
            '"h"(p), but the table has ld.u32 only with "l"',
        ),
        (
            'asm("ld.u32 %0, [%1];" :: "n"(N), "l"(p));',
            "%0 is a number, but ld.u32 needs a register",
        ),
        ('asm("@%0 exit;" :: "r"(x));', 'only with "b" there'),
        ("{ exit; add.s32 %0, %1, %2 }", '"add.s32 %0, %1, %2 }" starts no statement, or one'),
        ('asm("exit");', '"exit" lacks its ";"'),
        ("{ membar.gl; frobnicate %0; }", "the table has no frobnicate"),
        ("{ .shared .b8 buffer[%0]; }", "needs the value of %0"),
        (".version 8.0\n.target sm_80\n.entry k() { ret; } .entry j() { ret; }", "capmatrix scan"),
    ],
)
def test_what_is_unknown_is_an_error(read, text, message):
    with pytest.raises(CapmatrixError, match=re.escape(message)):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" " * asm.MAX_LENGTH + "{}", "at most 100,000 characters"),
        ("{" * 201, "nest at most 200 deep"),
        ('"exit;"\n' + "#if A\n#endif\n" * 101, "at most 200 lines such as #if"),
        ("".join(f'#if A{n}\n"exit;"\n#endif\n' for n in range(5)), "more than 16 versions"),
        ("".join(f"st.bulk [a], %{n}, 0;" for n in range(7)), "in more than 64 ways"),
    ],
    ids=["length", "depth", "directives", "versions", "cases"],
)
def test_input_past_a_limit_is_refused(read, text, message):
    with pytest.raises(CapmatrixError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        'asm("cp.async.wait_group %0;" :: "r"(n));',
        'asm("elect.sync;");',
        "{ .reg .b32 p; elect.sync _|p, 1; }",
        'asm("add.s64 %0, %0, 1;" : "+r"(x));',
    ],
)
def test_operands_that_ptxas_refuses_get_no_yes(read, text):
    try:
        is_supported = bool(read(text).claim().requirement)
    except CapmatrixError:
        is_supported = False
    assert not is_supported


def test_the_search_for_cases_is_bounded(read, monkeypatch):
    monkeypatch.setattr(asm, "MAX_WORK", asm_cases.MAX_WORK // 1000)
    with pytest.raises(CapmatrixError, match="too many operands whose types or values are not"):
        read("add.s32 %0, %1, %2;" * 20)


def test_damaged_asm_gives_an_answer_or_a_clear_error(read):
    rng = random.Random(19)
    inserts = [*'"\\%(){}[]:;,#\n@-+.9', "asm", "%1", "%%", "\n#if A\n", "\n#else\n", 'R"(', "/*"]
    answered = 0
    for _ in range(600):
        text = rng.choice(FIRST_TARGETS)[0]
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(["", *inserts]) + text[at + rng.choice([0, 0, 1, 9]) :]
        is_inline_asm(text)
        with suppress(CapmatrixError):
            answered += read(text).claim() is not None
    assert 30 < answered < 500
