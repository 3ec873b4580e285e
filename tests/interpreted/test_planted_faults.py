"""Each fault that is planted in the generator or in a smaller kernel fails the usual checks."""

import inspect

import pytest

from capmatrix.generate import kernel, memory
from capmatrix.runner.gpu import machine
from interpreted.operand_flow import check_operand_flow, form_of_each_layout
from interpreted.whole_kernels import SUITES, run_suite

pytestmark = pytest.mark.interpreted

UNORDERED = "nothing orders"
MISPLACED = "does not arrive|counts from several places"
WRONG = "elements of .* are wrong"

# Each fault is a function, a piece of its source, the replacement, and the expected message.
IN_GENERATOR = {
    "doubled record stride": (
        kernel._own_record,
        *("%thread, {size},", "%thread, {2 * size},"),
        "out of bounds",
    ),
    "halved record stride": (
        kernel._own_record,
        *("%thread, {size},", "%thread, {size // 2},"),
        MISPLACED,
    ),
    "shifted source offsets": (kernel._load, "%in+{offset}", "%in+{offset + 16}", "out of bounds"),
    "shifted result offsets": (kernel._store, "out+{offset}", "out+{offset + 16}", "out of bounds"),
    "offsets shifted within their padding": (
        kernel._transfers,
        *("field.offset + start", "field.offset + 8 * (field.size <= 8) + start"),
        MISPLACED,
    ),
    "inverted predicate results": (kernel._store, "%word, 1, 0,", "%word, 0, 1,", "does not come"),
    "inverted predicate sources": (kernel._load, "setp.ne", "setp.eq", "does not arrive"),
    "halves of a .b128 swapped": (
        kernel._load,
        *("{first}, {{%low, %high}}", "{first}, {{%high, %low}}"),
        "does not arrive",
    ),
    "registers of a vector reversed": (
        kernel._vector,
        *("join(registers)", "join(registers[::-1])"),
        "does not",
    ),
    "wrong descriptor shift": (memory._rebase, "4, 14;", "3, 14;", "other bytes|out of bounds"),
    "generic address not converted": (memory._rebase, "cvta.shared", "mov", "in no buffer"),
    "window aligned to 16": (memory._window, ".align 1024", ".align 16", "not aligned"),
    "window aligned to 512": (memory._window, ".align 1024", ".align 512", "not aligned to 1024"),
    "every other line of the window copied": (
        memory._copy,
        "%step, 16,",
        "%step, 32,",
        "other bytes",
    ),
    "no barrier after the copy in": (memory.memory_lines, ', "bar.sync 0;"]', "]", UNORDERED),
    "no barrier before the copy out": (memory.memory_lines, '["bar.sync 0;", ', "[", UNORDERED),
    "changed memory not read back": (
        memory.changes_memory,
        *("statement.form.instruction.context.updates or ", ""),
        "memory does not come back",
    ),
    "records packed in reverse": (
        machine._records,
        *("records.tobytes()", "records[::-1].tobytes()"),
        MISPLACED,
    ),
}


def rewrite(monkeypatch, function, right, wrong):
    """Replace part of a function's source. Modules that imported the function see it too."""
    source, namespace = inspect.getsource(function), dict(function.__globals__)
    assert source.count(right) == 1
    exec(source.replace(right, wrong), namespace)
    monkeypatch.setattr(function, "__code__", namespace[function.__name__].__code__)


@pytest.mark.parametrize("fault", IN_GENERATOR)
def test_a_fault_in_the_generator_is_found(table, monkeypatch, fault):
    function, right, wrong, says = IN_GENERATOR[fault]
    forms = form_of_each_layout(table)
    # Lines that were written earlier would hide the fault, and faulty ones must not be kept.
    monkeypatch.setattr(kernel, "_SURROUNDINGS", {})
    rewrite(monkeypatch, function, right, wrong)

    def check_all():
        for form in forms:
            check_operand_flow(table, form)

    with pytest.raises(AssertionError, match=says):
        check_all()


CLUSTER_BARRIER = "barrier.cluster.arrive;\n    barrier.cluster.wait;\n\n    "
BEFORE, AFTER = "tcgen05.fence::before_thread_sync;", "tcgen05.fence::after_thread_sync;"
TENSOR_BARRIER = f"{BEFORE}\n    bar.sync 0;\n    {AFTER}\n    "

# Each fault is text that the kernel has exactly once, its replacement, and the expected message.
IN_KERNELS = {
    "wgmma_gemm": {
        "wrong swizzle bits": ("0x4000004000010000", "0x8000004000010000", WRONG),
        "no swizzle bits": ("0x4000004000010000", "0x0000004000010000", WRONG),
        "halved expect_tx": ("[barrier], 2 * 16384", "[barrier], 16384", "too few bytes"),
        "doubled expect_tx": (
            "[barrier], 2 * 16384",
            "[barrier], 4 * 16384",
            "32768 bytes to come",
        ),
        "wrong output pitch": ("%row, 512,", "%row, 256,", f"{WRONG}|{UNORDERED}"),
        "wrong descriptor shift": ("%a_up0, 4, 14;", "%a_up0, 3, 14;", "out of bounds"),
        "dynamic memory taken as aligned": ("%a_tile, ~1023;", "%a_tile, ~15;", "not aligned"),
        "no barrier after the init": ("bar.sync 0;", "", "after the mbarrier.init"),
        "wrong phase": ("%loaded, [barrier], 0;", "%loaded, [barrier], 1;", "nothing waited"),
        "no wait for the loads": ("@%loaded bra multiply;", "bra multiply;", "nothing waited"),
        "no wgmma.fence": ("wgmma.fence.sync.aligned;", "", "no wgmma.fence"),
        "no commit": ("wgmma.commit_group.sync.aligned;", "", "before the wait"),
        "no wait for the products": ("aligned 0;", "aligned 1;", "before the wait"),
        "first product accumulates": ("%a_lo0, %b0, 0,", "%a_lo0, %b0, 1,", "never written"),
    },
    "tma_swizzle": {
        "halved expect_tx": ("[barrier], 4096;", "[barrier], 2048;", "-2048 bytes to come"),
        "tile aligned to 128": (".align 1024", ".align 128", WRONG),
        "tile too small": ("tile[4096]", "tile[2048]", "out of bounds"),
        "coordinates swapped": ("{%column, %row}", "{%row, %column}", "not aligned to 16"),
        "two arrivals expected": ("[barrier], 1;", "[barrier], 2;", "1 arrivals"),
        "no barrier after the init": ("bar.sync 0;", "", "after the mbarrier.init"),
        "no wait": ("@%loaded bra copy;", "bra copy;", "nothing waited"),
        "only the leader waits": ("@!%leader bra issued;", "@!%leader bra copy;", UNORDERED),
        "map's address not generic": ("cvta.param.u64", "mov.u64", "in no buffer"),
    },
    "cluster": {
        "no first barrier": (f"{CLUSTER_BARRIER}add", "add", "may not have started"),
        "no second barrier": (f"{CLUSTER_BARRIER}ld", "ld", f"exited|{UNORDERED}"),
        "relaxed first barrier": (
            f"{CLUSTER_BARRIER}add",
            "barrier.cluster.arrive.relaxed; barrier.cluster.wait; add",
            UNORDERED,
        ),
        "rank not wrapped": ("rem.u32 %next, %next, %size;", "", "no block of rank 4"),
        "remote address taken as local": ("ld.shared::cluster", "ld.shared", "not in this block"),
    },
    "cp_async": {
        "no wait": ("cp.async.wait_group 0;", "", "nothing waited"),
        "no commit": ("cp.async.commit_group;", "", "nothing waited"),
        "newest group left out": ("wait_group 0;", "wait_group 1;", "nothing waited"),
        "no src-size": ("16, %size;", "16;", WRONG),
        "misaligned records": (".align 16", ".align 8", "not aligned to 16"),
    },
    "setmaxnreg": {
        "more asked for than given": ("u32 56;", "u32 64;", "deadlock"),
        "no .maxnreg": (".maxnreg 40", "", "no .maxnreg"),
        "producer does not arrive": ("barrier.sync 1, 256;\n    ret;", "ret;", "deadlock"),
        "barrier counts one warpgroup": ("1, 256;\n    sub", "1, 128;\n    sub", "thread count"),
        "half a warpgroup consumes": ("%thread, 128;\n    @", "%thread, 192;\n    @", "deadlock"),
        "wrong output pitch": ("%thread, 160, %base", "%thread, 176, %base", "out of bounds"),
    },
    "sparse_gemm": {
        "same selector twice": ("%e, 1;", "%e, 0;", WRONG),
        "halves of the metadata swapped": (
            "%places, %places_below}",
            "%places_below, %places}",
            WRONG,
        ),
        "accumulator not cleared": ("mov.f32 %d3, 0.0;", "", "never written"),
        "wrong output pitch": ("%row, 96,", "%row, 64,", f"{WRONG}|{UNORDERED}"),
    },
    "tensor_memory": {
        "no dealloc": ("tcgen05.dealloc", "// tcgen05.dealloc", "without freeing"),
        "address taken for 0": ("32 << 16, %base;", "32 << 16, 0;", "not allocated"),
        "warps share lanes": ("%warp, 32 << 16,", "%warp, 0,", "only lanes 32 to 63"),
        "one thread allocates": ("%owner, %warp, 0;", "%owner, %thread, 0;", "deadlock"),
        "no wait for the store": ("tcgen05.wait::st.sync.aligned;", "", "nothing waited"),
        "no wait for the load": ("tcgen05.wait::ld.sync.aligned;", "", "before the wait"),
        "no barrier after the alloc": (f"{TENSOR_BARRIER}ld.shared", "ld.shared", UNORDERED),
        "no barrier before the dealloc": (f"{TENSOR_BARRIER}@", "@", UNORDERED),
    },
}


@pytest.mark.parametrize(
    ("name", "fault"), [(name, fault) for name in IN_KERNELS for fault in IN_KERNELS[name]]
)
def test_a_fault_in_a_whole_kernel_is_found(name, fault):
    right, wrong, says = IN_KERNELS[name][fault]
    text = (SUITES / f"{name}.ptx").read_text()
    assert text.count(right) == 1
    with pytest.raises(AssertionError, match=says):
        run_suite(name, text.replace(right, wrong))
