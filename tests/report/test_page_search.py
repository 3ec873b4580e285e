"""The search takes what is pasted, and agrees with `explain` about it."""

import random
from contextlib import suppress

import pytest

from capmatrix.generate.statement import write_statement
from capmatrix.model.errors import CapmatrixError
from capmatrix.model.feature import FormSet
from capmatrix.model.form import Form
from capmatrix.table.legal import legal_values
from capmatrix.table.names.refusals import forms_refused_with, refusal_index

STORE = "st.global.v4.f32"
FP8 = "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32"
TOPS = "text => new Search(text).sections.flatMap(it => it.rows).map(row => row.name)"
EXACT = """text => new Search(text).sections
    .filter(it => it.title === "Exact match").flatMap(it => it.rows.map(row => row.name))"""
VERDICTS = """text => {
    const { sections: [best], remarks } = new Search(text);
    if (best?.title !== "Exact match") return { hasRows: Boolean(best), remarks: remarks.length };
    const cells = name => columns.map((_, column) => {
        const cell = viewAt(data.views.indexOf(viewNamed(name))).cell(best.rows[0], column);
        return [cell.first ?? null, cell.quality ?? null, cell.isUndefined ?? false];
    });
    const releases = columns.map((_, column) => releasesOf(best.rows[0], column).join());
    return { id: best.rows[0].name, any: cells(""), old: cells("12.8"), releases };
}"""


def test_the_best_match_for_each_kind_of_pasted_text_comes_first(scripts):
    expected = {
        STORE: STORE,
        f'"{STORE}"': STORE,
        f"“{STORE}”": STORE,
        f"`{STORE}`": STORE,
        "ST.V4.F32.GLOBAL": STORE,
        "st global v4 f32": STORE,
        f"{STORE} h100": STORE,
        f"$L__BB0_2: @!%p1 {STORE} \t[%rd1+16], {{%f1, %f2, %f3, %f4}}; // a comment": STORE,
        f'"{STORE} [%0], {{%1, %2, %3, %4}};\\n"': STORE,
        f'asm volatile("{STORE} [%0], {{%1,%2,%3,%4}};" :: "l"(p), "f"(a) : "memory");': STORE,
        'asm("{ .reg .pred p;\\n\\t" "@p st.global" ".v4.f32 [%0], {%1,%2,%3,%4}; }");': STORE,
        f'call void asm sideeffect "{STORE} [$0], {{$1,$2,$3,$4}};", "l,f,f,f,f"(ptr %p)': STORE,
        "mma.sync.aligned.row.col.m16n8k32.f32.e4m3.e4m3.f32 {%0, %1}, ...": FP8,
        "min.f32 %f1, %f2, %f3;": "min.f32",
        "min.f32 %f1, %f2, %f3, %f4;": "min.f32+c",
        'asm("mov.u32 %0, %%clusterid.x;" : "=r"(x));': "mov.u32+%clusterid.x",
        "elect.sync _|p, 0xffffffff;": "elect.sync",
        ".maxnreg 80": ".maxnreg",
        "ptxas k.ptx, line 9; error : Feature '.kind::i8' not supported on .target 'sm_103a'": (
            "tcgen05-i8"
        ),
        "error : Instruction 'elect' requires .target sm_90 or higher": "elect",
        "error : Feature '%clusterid' requires PTX ISA .version 7.9 or later": "clusters",
        "ptxas x.ptx, line 4; error : Unknown modifier '.e2m1x2'": "fp4-cvt",
        "WMMA with fp64 types": "fp64-wmma",
        ".kind::i8": "tcgen05-i8",
        "cp.async.bulk.tensor.2d": "tma",
        "cp.async.bulk": "bulk-copy",
        "st": "load-store",
        ".kind::mxf4n": "tcgen05-block-scale",
        "'.kind::i8' not supported on .target 'sm_103a'": "tcgen05-i8",
        "tma": "tma",
        "async copy": "bulk-copy",
        'asm(R"(wgmma.fence.sync.aligned;)")': "wgmma.fence.sync.aligned",
        "error : Feature '.m16n8k32' requires .target sm_80 or higher": "int8-mma",
        "fp8 mma": "fp8-mma",
        "shuffles": "shfl-sync",
        "can I use wgmma on a 5090?": "wgmma",
        "int8 tensor cores b300": "int8-mma",
        "thread block clusters": "clusters",
        "redux*f32": "redux-f32",
        "st.global.v4.*": "load-store",
    }
    found = scripts(TOPS, list(expected))
    assert {text: rows and rows[0] for text, rows in zip(expected, found, strict=True)} == expected


def test_several_names_or_opcodes_each_get_their_rows(scripts):
    expected = {
        "tma, elect or dp4a": ["tma", "elect", "dp4a"],
        "wgmma tcgen05": ["wgmma", "tcgen05"],
        "redux.sync.or.b32, redux.sync.xor.b32": ["redux.sync.or.b32", "redux.sync.xor.b32"],
    }
    assert scripts(TOPS, list(expected)) == list(expected.values())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("elect ptx 8.0", "ignored “ptx 8.0”"),
        (".version 8.0 elect.sync _|p, -1;", "ignored “.version 8.0”"),
        ("elect driver 535", "ignored “driver 535”"),
        ("elect cuda 12.4 cuda 12.8", "ignored “cuda 12.8”"),
        ("elect mi300x", "nothing that matches “elect mi300x”. The rows are for single words"),
        ("error : Instruction 'elect' not supported on .target 'sm_13'", "no column for sm_13"),
        (
            "error : Instruction 'elect' requires .target sm_90 or higher error : Out of memory",
            "ignored “Out of memory”",
        ),
    ],
)
def test_what_the_search_cannot_use_is_said_and_the_rest_is_answered(whole, text, words):
    whole.go(f"#q={text}")
    assert words in whole.remarks()
    assert (whole.tops()[0].startswith("elect"), "sm_90" in whole.targets()) == (True, True)


def test_a_plain_store_has_a_row_and_a_link_although_it_is_not_generated(whole, table):
    assert STORE not in {form.id for form in table.forms("st")}
    whole.go("").search(STORE)
    assert whole.tops() == [STORE]
    assert whole.row(STORE, "form").locator(".supported").count() == len(table.grid.targets)
    whole.go("#gpu=t4&form=ld.v2.global.nc.f64&target=sm_75")
    assert whole.detail.get_by_role("heading").first.inner_text() == "ld.global.nc.v2.f64 on sm_75"
    assert "not among the forms that this page lists" in whole.facts()["Forms"]


def test_a_row_sums_up_only_its_matching_forms(whole):
    def cells(target):
        return whole.page.locator(f'#rows [aria-label^="{target}:"]').evaluate_all(
            "cells => cells.map(cell => cell.ariaLabel.split(/[:,] /)[1].split(' from')[0])"
        )

    whole.go("#q=.kind::i8").cell("tcgen05-mma", "sm_103a").click()
    assert (cells("sm_103a"), cells("sm_100a")) == (["unsupported"] * 5, ["supported"] * 5)
    assert "150 of its 1,044 forms: unsupported" in whole.detail.inner_text()
    assert whole.go("#q=tcgen05-mma").says("tcgen05-mma", "sm_103a").startswith("partly")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("st.const.f32", "st.const.f32 is illegal: it does not take .const"),
        ("cvt.f16.f32 %h1, %f1;", "is illegal: .f16 with .f32 needs rnd"),
        ("ld.global.shared.f32", "has no place for .shared"),
        ("st.global.nc.f32", "st has no modifier .nc"),
        ("mma.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32", "It lacks .sp"),
        ("add.s8", "add has no modifier .s8. Did you mean add.s8x4?"),
        pytest.param("zork " * 5000 + "x" * 50_000, "first 30 of 5,001 words", id="flood"),
        ("mov.u16 %rs1, %clusterid.x;", "%clusterid.x is illegal: it does not take .u16"),
        ("call i32 @llvm.nvvm.elect.sync(i32 -1)", "Ask capmatrix explain llvm.nvvm.elect.sync"),
        ("no kernel image is available", "also those at run time"),
        ("frob.sync.b32 %r1, %r2;", "no instruction frob"),
        ("ptxas fatal : Value 'sm_120' is not defined for option 'gpu-name'", "takes CUDA 12.8"),
    ],
)
def test_what_is_illegal_or_unknown_has_a_reason_and_no_cells(whole, text, words):
    whole.search(text)
    assert words in whole.remarks()
    assert whole.page.locator("#rows .cell").count() == 0


def test_an_error_marks_its_target_and_pasted_lines_outlive_their_comments(whole):
    whole.go("#q=error : Instruction 'tcgen05.alloc' not supported on .target 'sm_120a'")
    marked = whole.page.locator(".targets > [aria-selected]")
    assert (marked.inner_text(), marked.bounding_box()["x"] < 1000) == ("120a", True)
    lines = "add.s32 %r1, %r2, 1; // first\n\tredux.sync.or.b32 %r1, %r1, -1; // second\n"
    whole.page.evaluate("text => navigator.clipboard.writeText(text)", lines)
    whole.page.get_by_role("searchbox").select_text()
    whole.press("Control+v")
    assert whole.tops() == ["add.s32", "redux.sync.or.b32"]


def shuffled(table, form, draw):
    """The opcode with its modifiers in another order. Types and the like keep theirs."""
    classes = table.index._opcodes._class
    words = [word for word in form.values[: len(form.instruction.modifiers)] if word]
    fixed = iter([word for word in words if classes(word)])
    draw.shuffle(words)
    return ".".join([form.instruction.mnemonic, *(next(fixed) if classes(w) else w for w in words)])


def drawn_forms(table, draw, count):
    """For each instruction, forms with any values, and legal ones that have some of those."""
    for entry in table.instructions.values():
        is_large = len(table.forms_of(entry)) > 40
        for _ in range(count if is_large else draw.random() < count / 8):
            values = tuple(draw.choice(axis.values) for axis in entry.axes)
            yield Form(entry, values)
            choice = draw.sample(list(zip(entry.names, values, strict=True)), len(values))
            while not (legal := next(legal_values(entry, dict(choice)), None)) and choice:
                choice.pop()
            if legal:
                yield Form(entry, legal)


def cells_of(form, targets, toolkit):
    release, claim = toolkit and toolkit.release, form.claim(toolkit and toolkit.release)
    works = claim.requirement & (toolkit.builds if toolkit else claim.requirement.grid.existing)
    return [
        [
            str(versions[0]),
            (it := form.lowering(target, release)) and it.quality,
            bool(claim.undefined),
        ]
        if (versions := works.versions(target))
        else [None, None, False]
        for target in targets
    ]


@pytest.mark.parametrize("count", [2, pytest.param(40, marks=pytest.mark.slow)])
def test_any_opcode_in_any_order_has_the_tables_verdicts_or_no_exact_row(scripts, table, count):
    draw, kinds = random.Random(0), set()
    targets = [table.target(name) for name in scripts("() => columns.map(it => it.target)", [0])[0]]
    opcodes = {shuffled(table, form, draw) for form in drawn_forms(table, draw, count)}
    opcodes = sorted(text for text in opcodes if "." in text[1:] and not table.feature(text))
    for text, shown in zip(opcodes, scripts(VERDICTS, opcodes), strict=True):
        subject = None
        with suppress(CapmatrixError):
            subject = table.subject(text)
        if isinstance(subject, Form) and subject.is_legal:
            kinds.add(subject in table.forms_of(subject.instruction))
            assert shown.get("id") == subject.id, text
            assert shown["any"] == cells_of(subject, targets, None), text
            assert shown["old"] == cells_of(subject, targets, table.toolkit("12.8")), text
            built = {
                str(release): set((subject.claim(release).requirement & kit.builds).targets)
                for release, kit in table.toolkits.items()
            }
            assert shown["releases"] == [
                ",".join(name for name in built if target in built[name]) for target in targets
            ], text
        else:
            kinds.add("partial" if isinstance(subject, FormSet) else "illegal")
            assert shown.get("remarks"), text
            assert isinstance(subject, FormSet) or not shown["hasRows"], text
    assert kinds == {True, False, "partial", "illegal"}


@pytest.mark.parametrize("count", [1, pytest.param(30, marks=pytest.mark.slow)])
def test_a_statement_finds_its_form_by_its_operands(scripts, table, count):
    draw = random.Random(0)
    entries = [entry for entry in table.instructions.values() if entry.mnemonic[0] != "."]
    lists = map(table.forms_of, entries)
    forms = [form for listed in lists for form in draw.sample(listed, min(count, len(listed)))]
    statements = [write_statement(form).text for form in forms]
    for form, text, found in zip(forms, statements, scripts(EXACT, statements), strict=True):
        assert form.id in found, text


@pytest.mark.parametrize("step", [16, pytest.param(1, marks=pytest.mark.slow)])
def test_each_of_ptxass_refusals_finds_the_forms_that_explain_finds(scripts, table, step):
    def needs(forms):
        return {(form.instruction, str(form.claim().requirement)) for form in forms}

    by_id = {form.id: form for it in table.instructions.values() for form in table.forms_of(it)}
    messages = [message.replace("sm_*", "sm_120") for message in refusal_index()][::step]
    forms = """message => [...new Set(new Search(`ptxas k.ptx, line 7; error   : ${message}`)
        .sections.flatMap(it => it.rows).flatMap(row => row.forms))].map(it => data.forms[it])"""
    for message, found in zip(messages, scripts(forms, messages), strict=True):
        # `explain` has one form for all that need the same, and the page has them all.
        expected = forms_refused_with(table, message)
        assert {form.id for form in expected} <= set(found), message
        assert needs(map(by_id.get, found)) == needs(expected), message
