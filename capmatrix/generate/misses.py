"""Statements that differ from a legal form in one value or number."""

from collections.abc import Iterator, Sequence

from capmatrix.generate.statement import RenderedStatement, with_modifiers, write_statement
from capmatrix.model.condition_index import AxisValues
from capmatrix.model.form import Form
from capmatrix.model.instruction import Instruction
from capmatrix.model.operand import MissingCase
from capmatrix.table.enumerate import illegal_neighbours, immediate_edges
from capmatrix.table.lookup.index import FormIndex


def near_misses(
    controls: Sequence[Form], index: FormIndex
) -> Iterator[tuple[Form, RenderedStatement]]:
    """Yield (control, near miss). Most near misses are illegal; the ends of a range are legal."""
    by_instruction: dict[Instruction, list[Form]] = {}
    for control in controls:
        by_instruction.setdefault(control.instruction, []).append(control)
    for forms in by_instruction.values():
        yield from _illegal_forms(forms, index)
        for control, form in immediate_edges(forms):
            miss = write_statement(form)
            # A number that is out of range for one shape may be in range for another.
            is_axis = form.immediates[0][0] in form.choice
            if not (is_axis and form.claim().illegal and index.has_legal(miss.text)):
                yield control, miss


def _illegal_forms(
    controls: Sequence[Form], index: FormIndex
) -> Iterator[tuple[Form, RenderedStatement]]:
    instruction = controls[0].instruction
    legal = {control.values: write_statement(control) for control in controls}
    written: dict[AxisValues, RenderedStatement | None] = {}
    for control, axis, values in illegal_neighbours(controls):
        if values not in written:
            form = Form(instruction, values)
            if instruction.opcode_only[axis]:
                statement = with_modifiers(legal[control.values], form)
            else:
                statement = _write(control, form)
            # The statement may spell a legal form after all, such as one of another entry.
            written[values] = None if index.has_legal(statement.text) else statement
        if miss := written[values]:
            yield control, miss


def _write(control: Form, form: Form) -> RenderedStatement:
    try:
        return write_statement(form)
    except MissingCase:
        return write_statement(form, operands_of=control)
