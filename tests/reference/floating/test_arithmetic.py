"""The reference for floating-point arithmetic, against the host's processor and CUDA's headers."""

import re
import subprocess
from dataclasses import dataclass
from math import inf, nan
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import capmatrix
from capmatrix.reference.approximate.reference import is_approximate
from capmatrix.reference.base import Outputs
from capmatrix.reference.core.compare import WrongValue
from capmatrix.reference.core.draw import Draw
from capmatrix.reference.core.elements import FLOATS, float_type
from capmatrix.reference.floating.arithmetic import REFERENCE, FloatOperation
from capmatrix.reference.registry import why_not_executed

FORMS = [form for form in capmatrix.forms("float.toml") if not why_not_executed(form)]
ARITHMETIC = [
    form
    for form in FORMS
    if form.instruction.reference == "float_arithmetic" and not is_approximate(form)
]


@pytest.fixture(scope="module")
def host(host_program):
    program = host_program(Path(__file__).with_name("float_host.cpp"))
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:

        def ask(operation, element, sources, rounding="rn", satfinite=False):
            triples = np.column_stack([*sources, *sources, *sources][:3])
            line = f"{operation} {element} {rounding} {satfinite:d} {len(triples)}\n"
            child.stdin.write(line.encode() + triples.tobytes())
            child.stdin.flush()
            return np.frombuffer(child.stdout.read(8 * len(triples)))

        yield ask


def element_of(kind):
    return re.sub(r"(p4)?x\d", "", kind)


def read(registers, kind):
    data = registers.view(np.uint8)
    if kind == "e2m1x4":
        data = np.column_stack([data & 15, data >> 4]).ravel()
    return data.view(float_type(element_of(kind))).astype(np.float64)


def flushed(values, element):
    least = float(ml_dtypes.finfo(float_type(element)).smallest_normal)
    return np.where(abs(values) < least, np.copysign(0, values), values)


def unchanged(values):
    return values


@dataclass
class HostMachine:
    """A machine that computes on the host. The fields after `host` plant faults."""

    host: object
    reads: tuple = ("", "")
    """A part of the opcode, and what the machine misreads it as."""
    sources: object = unchanged
    results: object = unchanged

    @np.errstate(all="ignore")
    def run(self, form, operands, memory=None):
        name, *words = form.opcode.replace(*self.reads).split(".")
        result, *kinds = (word for word in words if element_of(word) in FLOATS)
        if name == "fma" and len(kinds) == 1:
            kinds *= 2
        element, kinds = element_of(result), [*kinds, result, result, result]
        sources = self.sources(list(map(read, operands.values(), kinds)))
        if "ftz" in words:
            sources = [flushed(values, element) for values in sources]
        d = self._compute(name, words, element, sources)
        if "ftz" in words:
            d = flushed(d, element)
        if "sat" in words:
            d = np.where(d > 0, np.minimum(d, 1), 0)
        if "relu" in words:
            d = np.where(d < 0, 0, d)
        typed = self.results(d).astype(float_type(element)).reshape(len(operands["a"]), -1)
        return Outputs({"d": typed.view(f"u{typed[0].nbytes}")}, np.empty(0, "u1"))

    def _compute(self, name, words, element, sources):
        if name in ("abs", "neg"):
            return (np.abs if name == "abs" else np.negative)(*sources)
        if name == "copysign":
            return np.copysign(*reversed(sources))
        if name in ("min", "max"):
            return self._extreme(name, words, element, sources)
        rounding = next((word for word in words if word in ("rz", "rm", "rp")), "rn")
        return self.host(name, element, sources, rounding, "satfinite" in words)

    def _extreme(self, name, words, element, sources):
        given = np.abs(sources) if "abs" in words else np.array(sources)
        if element in ("f16", "bf16"):
            d = self.host(f"{name}.NaN" if "NaN" in words else name, element, given)
        else:
            # NumPy leaves the sign of a zero open.
            pick = getattr(np, f"{name}imum" if "NaN" in words else f"f{name}").reduce
            d = pick(given)
            d = np.where(d == 0, 0 * pick(np.where(given == 0, np.copysign(1, given), given)), d)
        if "xorsign" in words:
            return np.where(np.signbit(sources[0]) ^ np.signbit(sources[1]), -d, d)
        return d


def run_reference(table, name, machine):
    REFERENCE.test(table.subject(name), machine, Draw(name))


def traits(form):
    name, *words = form.opcode.split(".")
    kind, rounding = next(w for w in words if element_of(w) in FLOATS), form.choice.get("rnd")
    pairs = [(element_of(kind), *pair) for pair in form.choice.items() if pair[0] != "cdtype"]
    return {form.instruction, (name, rounding), *pairs}


def test_each_entry_rounding_and_modifier_passes_on_the_hosts_arithmetic(host):
    seen = set()
    for form in reversed(ARITHMETIC):
        if not traits(form) <= seen:
            seen |= traits(form)
            REFERENCE.test(form, HostMachine(host), Draw(form.id))
    assert seen >= {("sqrt", "rm"), ("f16", "relu", "relu"), ("e4m3", "atype", "ue8m0x4")}


def test_only_what_the_manual_leaves_open_has_two_results(table):
    def allowed(name, *values):
        return set(map(repr, FloatOperation(table.subject(name)).allowed(values)))

    least = 2.0**-126
    assert allowed("mul.ftz.f32", least, 1 - 2**-24) == {repr(least), "0.0"}
    assert allowed("mul.ftz.f32", least, 1.0) == {repr(least)}
    assert allowed("mul.ftz.f32", least, -0.75) == {"-0.0"}
    assert allowed("mul.sat.f32", -0.0, 1.0) == {"0.0", "-0.0"}
    assert allowed("mul.sat.f32", -2.0, 1.0) == allowed("mul.sat.f32", inf, 0.0) == {"0.0"}
    assert allowed("fma.rn.relu.f16", nan, 1.0, 1.0) == {"nan"}
    assert allowed("add.e4m3x4.e4m3x4", 448.0, 2.0) == {"448.0", "nan"}
    assert allowed("add.e4m3x4.e4m3x4", 448.0, -2.0) == {"448.0"}


def in_f32(values):
    return values.astype(np.float32).astype(np.float64)


def pairs_swapped(values):
    return values.reshape(-1, 2)[:, ::-1].ravel()


FAULTS = {
    "truncates": ("add.rn.f32", {"reads": (".rn", ".rz")}),
    "rounds up for down": ("sqrt.rm.f64", {"reads": (".rm", ".rp")}),
    "truncates for down": ("div.rm.f32", {"reads": (".rm", ".rz")}),
    "rounds to nearest": ("rcp.rz.f64", {"reads": (".rz", ".rn")}),
    "misrounds ties": ("mul.f16", {"sources": lambda x: [x[0] * (1 + 2**-40), x[1]]}),
    "is not fused": ("fma.rn.f32", {"sources": lambda x: [in_f32(x[0] * x[1]), x[0] ** 0, x[2]]}),
    "ignores ftz": ("add.ftz.f16x2", {"reads": (".ftz", "")}),
    "flushes unasked": ("neg.f32", {"reads": ("neg", "neg.ftz")}),
    "flushes only results": (
        "mul.ftz.f32",
        {"reads": (".ftz", ""), "results": lambda d: flushed(d, "f32")},
    ),
    "flushes only sources": (
        "sub.ftz.f32",
        {"reads": (".ftz", ""), "sources": lambda x: [flushed(source, "f32") for source in x]},
    ),
    "ignores sat": ("fma.rn.sat.f32.bf16", {"reads": (".sat", "")}),
    "keeps NaN with sat": (
        "add.sat.f16",
        {"reads": (".sat", ""), "results": lambda d: d.clip(0, 1)},
    ),
    "ignores relu": ("fma.rn.relu.bf16x2", {"reads": (".relu", "")}),
    "ignores satfinite": ("mul.satfinite.e5m2x4.e5m2x4.e2m1x4", {"reads": (".satfinite", "")}),
    "drops the sign of zero": ("sub.rm.f64", {"results": lambda d: d + 0.0}),
    "loses NaN": ("abs.bf16", {"results": lambda d: np.where(np.isnan(d), inf, d)}),
    "swaps the halves": ("add.f32x2", {"results": pairs_swapped}),
    "swaps a and c": ("sub.f32.f16", {"sources": lambda x: x[::-1]}),
    "swaps a and b": ("copysign.f64", {"sources": lambda x: x[::-1]}),
    "ignores NaN": ("max.NaN.f32", {"reads": (".NaN", "")}),
    "ignores xorsign": ("min.xorsign.abs.bf16", {"reads": (".xorsign", "")}),
    "ignores the third input": ("min.f32+c", {"sources": lambda x: x[:2]}),
}


@pytest.mark.parametrize(("form", "fault"), FAULTS.values(), ids=FAULTS)
def test_faulty_arithmetic_is_caught(table, host, form, fault):
    with pytest.raises(WrongValue, match=r"\(thread \d+: a = .*\): expected 0x\w+, actual 0x"):
        run_reference(table, form, HostMachine(host, **fault))


def test_any_nan_is_accepted(table, host):
    other_sign = HostMachine(host, results=lambda d: np.where(np.isnan(d), -d, d))
    run_reference(table, "div.rn.f32", other_sign)
