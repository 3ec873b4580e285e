"""Where a kernel finds each operand and stores each result. Each thread has its own record."""

from collections.abc import Iterable
from dataclasses import dataclass

from capmatrix.generate.statement import Binding, RenderedStatement
from capmatrix.model.operand import REGISTER_BITS

ALIGNMENT = 16


@dataclass(frozen=True)
class Field:
    binding: Binding
    offset: int
    width: int
    """Bytes for each register. A predicate is a 32-bit word."""

    @property
    def size(self) -> int:
        return self.width * len(self.binding.registers)


@dataclass(frozen=True)
class Layout:
    fields: tuple[Field, ...]
    size: int


def input_layout(statement: RenderedStatement) -> Layout:
    computed = statement.harness.computed if statement.harness else ()
    sources = (binding for binding in statement.bindings if binding.argument.io != "out")
    return _layout(binding for binding in sources if binding.argument.name not in computed)


def output_layout(statement: RenderedStatement) -> Layout:
    return _layout(binding for binding in statement.bindings if binding.argument.io != "in")


def _layout(bindings: Iterable[Binding]) -> Layout:
    fields = []
    offset = 0
    for binding in bindings:
        width = 4 if binding.type == "pred" else REGISTER_BITS[binding.type] // 8
        fields.append(Field(binding, offset, width))
        offset += fields[-1].size + -fields[-1].size % ALIGNMENT
    return Layout(tuple(fields), offset)
