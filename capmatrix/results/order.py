"""The order of things in results, which must not depend on where and when tests ended."""

from collections.abc import Iterable

from packaging.version import Version

from capmatrix.model.target import number_of
from capmatrix.results.schema import Disagreement


def target_order(target: str) -> tuple[int, int]:
    return number_of(target), "fa".find(target[-1])


def by_number(targets: Iterable[str]) -> list[str]:
    return sorted(targets, key=target_order)


def by_cell(found: Iterable[Disagreement]) -> list[Disagreement]:
    return sorted(found, key=_cell_order)


def _cell_order(one: Disagreement) -> tuple[object, ...]:
    """The newest PTX version comes first, and within a cell, one with a reproducer."""
    age = [-number for number in Version(one.ptx or "0").release]
    cell = one.toolkit, one.form, target_order(one.target), age
    return *cell, str(one.gpu or ""), not one.reproducer, str(one)
