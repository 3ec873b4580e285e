"""The page's columns: targets, grouped by the generation of their GPUs."""

from collections.abc import Iterable, Mapping

from capmatrix.model.gpu import capability
from capmatrix.model.target import Target, number_of
from capmatrix.report.page.data import Column
from capmatrix.results.order import target_order
from capmatrix.table.hardware.products import products


def columns(targets: Iterable[str], known: Mapping[str, Target]) -> list[Column]:
    """The columns for these targets, given the table's targets by name.

    Generations are ordered by their lowest compute capability. A target of no known generation
    goes last, under its compute capability.
    """
    oldest_first = sorted(known.values(), key=lambda target: target.order)
    by_number = {target.number: target.generation for target in oldest_first if target.generation}
    generations = list(dict.fromkeys(by_number.values()))
    keyed = []
    for name in set(targets):
        number, suffix = target_order(name)
        generation = by_number.get(number)
        place = generations.index(generation) if generation else len(generations)
        keyed.append((place, number, suffix, name, generation or capability(number)))
    return [_column(name, generation, known) for *_, name, generation in sorted(keyed)]


def _column(name: str, generation: str, known: Mapping[str, Target]) -> Column:
    target = known.get(name)
    number = number_of((target and target.renamed) or name)
    examples = list(products().examples.get(number, ()))
    return Column(name, generation, target is not None, number, examples)
