"""A kernel for one form: load its operands, run it, store its results.

Each thread has its own record in the input and output buffers. An operand that is the same
in all lanes would let ptxas delete a shuffle or a vote.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from capmatrix.generate.harness import STATEMENT, Harness
from capmatrix.generate.layout import ALIGNMENT, Layout, input_layout, output_layout
from capmatrix.generate.memory import harness_memory_lines, memory_lines
from capmatrix.generate.statement import RenderedStatement, declarations, harness_of

OperandTransfer = Callable[[str, tuple[str, ...], int], list[str]]

_OPERAND = re.compile(r"\$([\w-]+)")
_SURROUNDINGS: dict[object, tuple[list[str], list[str]]] = {}
_SURROUNDINGS_KEPT = 4096


def write_kernel(statement: RenderedStatement, name: str) -> list[str]:
    """The lines of an `.entry`. Without a harness, it needs no more than PTX 3.1 on any target."""
    context = statement.form.instruction.context
    if context.frame:
        return [f"// {statement.form.id}", *write_frame(statement, name)]
    head, tail = _surroundings(statement)
    return [
        f"// {statement.form_id}",
        f".visible .entry {name}({', '.join(_parameters(statement))})",
        *head,
        *_indented(_instruction_lines(statement)),
        *tail,
    ]


def _surroundings(statement: RenderedStatement) -> tuple[list[str], list[str]]:
    """The lines before and after the instruction's own. Most forms share them with many others."""
    if statement.harness:
        return _write_surroundings(statement)
    key = statement.form.instruction, statement.bindings, *statement.counts.items()
    if key not in _SURROUNDINGS:
        if len(_SURROUNDINGS) >= _SURROUNDINGS_KEPT:
            _SURROUNDINGS.clear()
        _SURROUNDINGS[key] = _write_surroundings(statement)
    return _SURROUNDINGS[key]


def _write_surroundings(statement: RenderedStatement) -> tuple[list[str], list[str]]:
    inputs, outputs = input_layout(statement), output_layout(statement)
    harness = statement.harness
    before, after = harness_memory_lines(harness) if harness else memory_lines(statement)
    head = [
        *declarations(statement.counts),
        *_harness_registers(harness),
        ".reg .b32 %thread, %word;",
        ".reg .b64 %in, %out, %low, %high;",
        "mov.u32 %thread, %tid.x;",
        *_own_record("in", inputs.size),
        *_own_record("out", outputs.size),
        *_skip_other_blocks(harness, {"in": inputs.size, "out": outputs.size}),
        *_transfers(inputs, _load),
        *before,
    ]
    tail = [*_transfers(outputs, _store), *after, "ret;"]
    directives = statement.form.instruction.context.directives
    return [*directives, "{", *_indented(head)], [*_indented(tail), "}"]


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _instruction_lines(statement: RenderedStatement) -> list[str]:
    if harness := statement.harness:
        lines = context_lines(statement, harness.lines)
        return [line.replace(STATEMENT, statement.text) for line in lines]
    context = statement.form.instruction.context
    return [
        *(line for symbol in statement.symbols for line in symbol.before),
        *context_lines(statement, context.before),
        statement.text,
        *context_lines(statement, context.after),
        *(line for symbol in statement.symbols for line in symbol.after),
    ]


def _parameters(statement: RenderedStatement) -> list[str]:
    harness = harness_of(statement)
    parameters = [".u64 in_records", ".u64 out_records"]
    if harness.by_value:
        parameters.append(f".align 16 .b8 memory[{harness.memory}]")
    elif harness.memory:
        parameters.append(".u64 memory")
    if harness.shared:
        parameters.append(".u64 shared")
    if harness.tensor_map:
        parameters.append(".align 128 .b8 tensor_map[128]")
    return [f".param {parameter}" for parameter in parameters]


def context_lines(statement: RenderedStatement, lines: Sequence[str]) -> list[str]:
    """Replace `$x` with operand x's register. Drop a line if the form has no such register."""
    if not lines:
        return []
    registers = {binding.argument.name: binding.registers[0] for binding in statement.bindings}
    lacking = {
        operand.name for operand in statement.form.instruction.operands.leaves()
    } - registers.keys()
    return [
        _OPERAND.sub(lambda match: registers.get(match[1], match[0]), line)
        for line in lines
        if lacking.isdisjoint(_OPERAND.findall(line))
    ]


def write_frame(statement: RenderedStatement, name: str) -> list[str]:
    """The lines that the table puts around a directive. They take the place of a kernel."""
    frame = statement.form.instruction.context.frame
    return [line.replace("$statement", statement.text).replace("$name", name) for line in frame]


def _harness_registers(harness: Harness | None) -> list[str]:
    counts = {**harness.inputs, **harness.outputs} if harness else {}
    names = [f"%{name}<{count}>" if count > 1 else f"%{name}" for name, count in counts.items()]
    return [f".reg .b32 {', '.join(names)};"] if names else []


def _skip_other_blocks(harness: Harness | None, record_sizes: Mapping[str, int]) -> list[str]:
    """In a cluster, the records of each block follow those of the block before."""
    if harness is None or harness.blocks == 1:
        return []
    return [
        ".reg .b32 %rank;",
        "mov.u32 %rank, %cluster_ctarank;",
        *(
            f"mad.wide.u32 %{buffer}, %rank, {harness.threads * size}, %{buffer};"
            for buffer, size in record_sizes.items()
            if size
        ),
    ]


def _own_record(buffer: str, size: int) -> list[str]:
    if not size:
        return []
    return [
        f"ld.param.u64 %{buffer}, [{buffer}_records];",
        f"cvta.to.global.u64 %{buffer}, %{buffer};",
        f"mad.wide.u32 %{buffer}, %thread, {size}, %{buffer};",
    ]


def _transfers(layout: Layout, transfer: OperandTransfer) -> list[str]:
    lines: list[str] = []
    for field in layout.fields:
        reg, registers = field.binding.type, field.binding.registers
        # Vector transfers halve the time that ptxas takes for a large fragment.
        whole = reg != "pred" and field.width in (4, 8) and field.size % ALIGNMENT == 0
        step = ALIGNMENT // field.width if whole else 1
        for start in range(0, len(registers), step):
            lines += transfer(
                reg, registers[start : start + step], field.offset + start * field.width
            )
    return lines


def _load(reg: str, registers: tuple[str, ...], offset: int) -> list[str]:
    at, first = f"[%in+{offset}]", registers[0]
    if reg == "pred":
        return [f"ld.global.b32 %word, {at};", f"setp.ne.u32 {first}, %word, 0;"]
    if reg == "b128":
        return [f"ld.global.v2.b64 {{%low, %high}}, {at};", f"mov.b128 {first}, {{%low, %high}};"]
    suffix, operand = _vector(reg, registers)
    return [f"ld.global{suffix} {operand}, {at};"]


def _store(reg: str, registers: tuple[str, ...], offset: int) -> list[str]:
    at, first = f"[%out+{offset}]", registers[0]
    if reg == "pred":
        return [f"selp.u32 %word, 1, 0, {first};", f"st.global.b32 {at}, %word;"]
    if reg == "b128":
        return [f"mov.b128 {{%low, %high}}, {first};", f"st.global.v2.b64 {at}, {{%low, %high}};"]
    suffix, operand = _vector(reg, registers)
    return [f"st.global{suffix} {at}, {operand};"]


def _vector(reg: str, registers: tuple[str, ...]) -> tuple[str, str]:
    if len(registers) == 1:
        return f".{reg}", registers[0]
    return f".v{len(registers)}.{reg}", "{" + ", ".join(registers) + "}"
