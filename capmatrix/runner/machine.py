"""Run a form's generated kernel for a reference: arrays in, arrays out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from capmatrix.generate.layout import Field, Layout, input_layout, output_layout
from capmatrix.generate.memory import changes_memory
from capmatrix.generate.statement import Written, write_statement
from capmatrix.host.gpu.jobs import POISON, Buffer, Launch
from capmatrix.model.form import Form
from capmatrix.reference.base import Outputs
from capmatrix.reference.draw import Array
from capmatrix.table.table import Table


@dataclass(frozen=True)
class KernelMachine:
    table: Table
    launch: Callable[[Form, Launch], list[bytes]]
    """Fills in the form's kernel, and runs it."""

    def run(
        self, form: Form | str, operands: Mapping[str, Array], memory: Array | None = None
    ) -> Outputs:
        subject = self.table.subject(form)
        if not isinstance(subject, Form):
            raise ValueError(f"{form} is not a form")
        written = write_statement(subject)
        context, results = subject.instruction.context, output_layout(written)
        stores = changes_memory(written)
        parameters = [
            Buffer(_records(written, operands)),
            Buffer(bytes([POISON]) * (context.threads * results.size), read_back=True),
        ]
        given = b"" if memory is None else memory.tobytes()
        if len(given) > context.memory:
            raise ValueError(f"{subject}'s kernel has {context.memory} bytes, not {len(given)}")
        if context.memory:
            parameters.append(
                Buffer(given.ljust(context.memory, bytes([POISON])), read_back=stores)
            )
        job = Launch("", tuple(parameters), block=(context.threads, 1, 1))
        records, *after = self.launch(subject, job)
        memory_after = np.frombuffer(after[0] if after else given, np.uint8)
        return Outputs(_fields(results, records, context.threads), memory_after)


def _records(written: Written, operands: Mapping[str, Array]) -> bytes:
    layout, threads = input_layout(written), written.form.instruction.context.threads
    names = [field.binding.argument.name for field in layout.fields]
    if set(names) != set(operands):
        raise ValueError(f"{written.form} takes {names}, not {list(operands)}")
    records = np.zeros((threads, layout.size), np.uint8)
    for name, field in zip(names, layout.fields, strict=True):
        array = np.ascontiguousarray(operands[name])
        if (len(array), array.itemsize, array.nbytes) != (
            threads,
            _item_bytes(field),
            threads * field.size,
        ):
            wanted = f"{threads} × {field.size // _item_bytes(field)} of {_item_bytes(field)} bytes"
            raise ValueError(
                f"{name} of {written.form} is {wanted}, not {array.shape} {array.dtype}"
            )
        records[:, field.offset : field.offset + field.size] = array.reshape(threads, -1).view("u1")
    return records.tobytes()


def _fields(layout: Layout, data: bytes, threads: int) -> dict[str, Array]:
    records = np.frombuffer(data, np.uint8).reshape(threads, layout.size)
    return {
        field.binding.argument.name: (
            records[:, field.offset : field.offset + field.size]
            .copy()
            .view(f"u{_item_bytes(field)}")
        )
        for field in layout.fields
    }


def _item_bytes(field: Field) -> int:
    """NumPy has no integer of 128 bits."""
    return min(field.width, 8)
