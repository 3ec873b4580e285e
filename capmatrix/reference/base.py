"""What a reference is, and what it may ask of a GPU."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from capmatrix.model.form import Form
from capmatrix.reference.draw import Array, Draw


@dataclass(frozen=True)
class Outputs:
    registers: Mapping[str, Array]
    """By operand: unsigned integers of the registers' width, as [thread, register]."""
    memory: Array
    """The bytes of the kernel's memory afterwards."""


class Machine(Protocol):
    def run(
        self, form: Form | str, operands: Mapping[str, Array], memory: Array | None = None
    ) -> Outputs:
        """Launch the kernel of a form, or of a form's id, in one block.

        `operands` has each source operand that is in registers, as [thread, register] or as
        [thread], with elements of the registers' width. A predicate is a `uint32`, and a `.b128`
        is two `uint64`. An address is a byte offset into `memory` (`uint32` for shared space,
        else `uint64`), and so is the start in a descriptor. `memory` is padded to the entry's
        `kernel.memory`.
        """


class Reference(ABC):
    """Knows the right results of the entries that name it."""

    def lacks(self, form: Form) -> str | None:
        """Why there is no answer for this form, if there is none."""
        return None

    def variants(self, form: Form) -> list[Form]:
        """What to execute for a form: itself, or itself with other immediates."""
        return [form]

    @abstractmethod
    def test(self, form: Form, machine: Machine, draw: Draw) -> None:
        """Run one variant on inputs from `draw`, and raise `WrongValue` for a wrong result."""
