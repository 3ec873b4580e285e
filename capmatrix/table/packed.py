"""The table as bytes for the cache. Most of each entry is unpacked only when it is first used.

A question needs a few entries of 450, and unpacking all would take a sixth of its time.
"""

import copyreg
import io
import pickle
import threading
from dataclasses import fields
from typing import Any

from capmatrix.model.instruction import Instruction
from capmatrix.model.requirement import Grid
from capmatrix.table.table import Table

_LATER = ("operands", "rules", "context", "expectations", "intrinsics")
"""Of what these fields share with other entries, only the grid is compared by identity."""

_UNPACKING = threading.Lock()


def pack(table: Table) -> bytes:
    def reduce(instruction: Instruction) -> tuple[Any, ...]:
        values = {field.name: getattr(instruction, field.name) for field in fields(instruction)}
        later = io.BytesIO()
        _LeavingOutGrid(later).dump({name: values.pop(name) for name in _LATER})
        return _PackedInstruction, (values, later.getvalue(), table.grid)

    whole = io.BytesIO()
    pickler = pickle.Pickler(whole)
    pickler.dispatch_table = copyreg.dispatch_table | {Instruction: reduce}
    pickler.dump(table)
    return whole.getvalue()


def unpack(packed: bytes) -> Table:
    table: Table = pickle.loads(packed)
    return table


class _LeavingOutGrid(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        return "grid" if type(value) is Grid else None


class _PuttingGridBack(pickle.Unpickler):
    def __init__(self, packed: bytes, grid: Grid) -> None:
        super().__init__(io.BytesIO(packed))
        self._grid = grid

    def persistent_load(self, _name: object) -> Grid:
        return self._grid


class _PackedInstruction(Instruction):
    """It becomes a plain `Instruction` when one of the `_LATER` fields is read."""

    def __init__(self, values: dict[str, object], later: bytes, grid: Grid) -> None:
        vars(self).update(values, packed=(later, grid))


def _unpacking(name: str) -> property:
    def get(instruction: Instruction) -> object:
        with _UNPACKING:
            if packed := vars(instruction).get("packed"):
                vars(instruction).update(_PuttingGridBack(*packed).load(), packed=None)
                object.__setattr__(instruction, "__class__", Instruction)
        return vars(instruction)[name]

    return property(get)


for _name in _LATER:
    setattr(_PackedInstruction, _name, _unpacking(_name))
