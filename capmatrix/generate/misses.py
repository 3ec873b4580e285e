"""Statements that differ from a legal form in one value or number."""

from collections.abc import Iterator, Sequence

from capmatrix.generate.statement import RenderedStatement, write_statement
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
        rendered: dict[object, RenderedStatement | None] = {}
        for control, form in [*illegal_neighbours(forms), *immediate_edges(forms)]:
            if (key := (form.values, form.immediates)) not in rendered:
                rendered[key] = _write(control, form, index)
            if miss := rendered[key]:
                yield control, miss


def _write(control: Form, form: Form, index: FormIndex) -> RenderedStatement | None:
    """Return None if the statement turns out to be a legal form, such as one of another entry."""
    try:
        statement = write_statement(form)
    except MissingCase:
        statement = write_statement(form, operands_of=control)
    # A number that is out of range for one shape may be in range for another.
    immediates_are_axes = not form.immediates or all(
        name in form.choice for name, _ in form.immediates
    )
    spells_legal_form = (
        immediates_are_axes
        and (not form.is_legal or form.claim().illegal)
        and index.has_legal(statement.text)
    )
    return None if spells_legal_form else statement
