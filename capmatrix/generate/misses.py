"""Statements that differ from a legal form in one value or number."""

from collections.abc import Iterator, Sequence

from capmatrix.generate.statement import RenderedStatement, write_statement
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
        neighbours: dict[AxisValues, RenderedStatement | None] = {}
        for control, form in illegal_neighbours(forms):
            if form.values not in neighbours:
                neighbours[form.values] = _unless_legal(_write(control, form), index)
            if miss := neighbours[form.values]:
                yield control, miss
        for control, form in immediate_edges(forms):
            miss = write_statement(form)
            # A number that is out of range for one shape may be in range for another.
            if form.immediates[0][0] in form.choice and form.claim().illegal:
                miss = _unless_legal(miss, index)
            if miss:
                yield control, miss


def _write(control: Form, form: Form) -> RenderedStatement:
    try:
        return write_statement(form)
    except MissingCase:
        return write_statement(form, operands_of=control)


def _unless_legal(statement: RenderedStatement, index: FormIndex) -> RenderedStatement | None:
    """None if the statement turns out to be a legal form, such as one of another entry."""
    return None if index.has_legal(statement.text) else statement
