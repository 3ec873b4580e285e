"""The reference for comparisons, against what ptxas computes itself when operands are constant."""

import re
from dataclasses import dataclass

import numpy as np
import pytest

import capmatrix
from capmatrix.generate.module import Module
from capmatrix.generate.statement import declarations, write_statement
from capmatrix.reference.base import Outputs
from capmatrix.reference.core.compare import WrongValue
from capmatrix.reference.core.draw import Draw
from capmatrix.reference.core.elements import FLOATS, float_type
from capmatrix.reference.floating.comparison import REFERENCE, draw_sources, results


def samples(*entries):
    """A sample of forms that covers each value of each axis, and each operator for f32."""
    seen = set()
    for form in (form for entry in entries for form in reversed(capmatrix.forms(entry))):
        for_f32 = form.choice.get("stype") == "f32" and form.choice["CmpOp"]
        traits = {for_f32, *((form.instruction, *pair) for pair in form.choice.items())}
        if not traits <= seen:
            seen |= traits
            yield form


def store_if_different(form, name, flipped=0):
    """A kernel that folds to nothing if ptxas agrees with the reference."""
    statement, sources = write_statement(form), draw_sources(form, Draw(form.id))
    expected = results(form, sources)
    equal = np.flatnonzero(sources["a"] == sources.get("b"))
    lines = [f".entry {name}(.param .u64 out) {{", *declarations(statement.counts)]
    lines += [".reg .b64 %out; .reg .pred %differs;", "ld.param.u64 %out, [out];"]
    for row in [*range(10), *equal[:2]]:
        checks = []
        for binding in statement.bindings:
            operand, (register,) = binding.argument.name, binding.registers
            kind = binding.type.replace("f", "b")
            if operand in sources:
                lines.append(f"mov.{kind} {register}, {sources[operand][row]};")
                continue
            differs = "xor.pred" if kind == "pred" else f"setp.ne.{kind}"
            checks.append(f"{differs} %differs, {register}, {expected[operand][row] ^ flipped};")
            checks.append("@%differs st.global.u32 [%out], 1;")
        lines += [statement.text, *checks]
    return [*lines, "ret; }"]


def test_ptxas_folds_scalar_comparisons_to_the_references_results(ptxas, nvdisasm, tmp_path):
    forms = list(samples("set-scalar", "setp-scalar", "selp", "slct", "testp"))
    lines = [".version 9.0", ".target sm_90", ".address_size 64"]
    lines += store_if_different(forms[0], "planted", flipped=1)
    for index, form in enumerate(forms):
        lines += store_if_different(form, f"k{index}")
    (tmp_path / "cubin").write_bytes(ptxas.assemble(Module("\n".join(lines), []), "sm_90").cubin)
    _, *parts = re.split(r"\n\.text\.(\w+):", nvdisasm(tmp_path / "cubin"))
    code = dict(zip(parts[::2], parts[1::2], strict=True))
    assert "STG" in code["planted"]
    assert [form.id for index, form in enumerate(forms) if "STG" in code[f"k{index}"]] == []


@dataclass
class OneAtATime:
    """Compares each pair of elements with the 64-bit setp, which the test above verifies."""

    table: object

    @np.errstate(invalid="ignore")
    def run(self, form, operands, memory=None):
        stype, dtype = form.choice["stype"], form.choice.get("dtype", form.choice["stype"])
        element = stype.split("x")[0]
        words = [form.choice.get(axis) for axis in ("CmpOp", "BoolOp")]
        wide = "f64" if element in FLOATS else f"{element[0]}64"
        scalar = ".".join(["setp", *filter(None, words), wide])
        scalar += "".join(tag for tag in form.tags if tag != "+q")
        sources = {name: self._widened(form, operands[name], element) for name in "ab"}
        count = len(sources["a"]) // len(operands["a"])
        if "c" in operands:
            sources["c"] = operands["c"].repeat(count)
        p = results(self.table.subject(scalar), sources)["p"].reshape(-1, count)
        if form.instruction.mnemonic == "setp":
            return Outputs({name: p[:, [at]] for at, name in enumerate("pq"[:count])}, memory)
        if (result := dtype.split("x")[0]) in FLOATS:
            d = p.astype(float_type(result))
        else:
            d = (-p).astype(f"u{int(element.lstrip('bfsu') if count > 1 else result[1:]) // 8}")
        return Outputs({"d": d.view(f"u{d[0].nbytes}")}, memory)

    @staticmethod
    def _widened(form, registers, element):
        if element not in FLOATS:
            kind = "i" if element[0] == "s" else "u"
            return registers.view(f"{kind}{int(element[1:]) // 8}").astype(np.int64).view(np.uint64)
        values = registers.view(float_type(element)).astype(np.float64)
        if form.choice["ftz"]:
            values[abs(values) < np.finfo(float_type(element)).smallest_normal] = 0
        return values.view(np.uint64)


def test_halves_and_packed_integers_compare_as_their_elements_do(table):
    forms = list(samples("set-to-half", "set-from-half", "setp-half", "set-packed"))
    defined = [form for form in forms if not form.claim().undefined]
    assert len(defined) > 50
    for form in defined:
        REFERENCE.test(form, OneAtATime(table), Draw(form.id))


@dataclass
class Impostor:
    """A machine that computes the form `other`, whichever form it is given."""

    other: object

    def run(self, form, operands, memory=None):
        registers = results(self.other, operands)
        return Outputs({name: values[:, None] for name, values in registers.items()}, memory)


@pytest.mark.parametrize(
    ("asked", "done"),
    [
        ("setp.lt.f64", "setp.le.f64"),
        ("setp.ne.bf16", "setp.neu.bf16"),
        ("setp.eq.ftz.f16x2+q", "setp.eq.f16x2+q"),
        ("setp.gt.u64", "setp.gt.s64"),
        ("setp.eq.b32", "setp.eq.f32"),
        ("setp.eq.or.s16+q+c=plain", "setp.eq.xor.s16+q+c=plain"),
        ("set.lt.and.f32.s32+c=negated", "set.lt.and.f32.s32+c=plain"),
        ("set.eq.f16.f32", "set.eq.bf16.f32"),
        ("set.eq.u8x4", "set.eq.u16x2"),
        ("slct.ftz.b64.f32", "slct.b64.f32"),
        ("slct.u16.f32", "slct.u16.s32"),
        ("testp.normal.f64", "testp.finite.f64"),
    ],
)
def test_the_inputs_tell_a_form_from_its_neighbour(table, asked, done):
    with pytest.raises(WrongValue, match=r"\(thread \d+: a = .*\): expected 0x\w+, actual 0x"):
        REFERENCE.test(table.subject(asked), Impostor(table.subject(done)), Draw(asked))
