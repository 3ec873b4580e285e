"""What the page knows of GPUs: their names, the flags that build for them, and their drivers."""

from capmatrix.generate.flags import build_flags
from capmatrix.model.build import Image
from capmatrix.model.gpu import any_gpu
from capmatrix.model.target import Target
from capmatrix.report.answers.driver import drivers_for
from capmatrix.report.page.data import Building, Drivers, GpuNames
from capmatrix.report.page.generations import columns
from capmatrix.table.hardware.products import FIRST_WITH_ANY_SERIES, NAME_PATTERNS, products
from capmatrix.table.table import Table


def gpu_names(table: Table) -> GpuNames:
    known = products()
    by_number: dict[int, list[str]] = {}
    for product in known.listed:
        by_number.setdefault(product.number, []).append(product.name)
    return GpuNames(
        products=by_number,
        chips=dict(known.chips),
        words={kind: pattern.pattern for kind, pattern in known.words.items()},
        patterns={name: pattern.pattern for name, pattern in NAME_PATTERNS.items()},
        first_with_any_series=FIRST_WITH_ANY_SERIES,
        targets=columns(table.targets, table.targets),
    )


def building(table: Table, target: Target) -> Building:
    return Building(build_flags([target]), _drivers(table, target))


def _drivers(table: Table, target: Target) -> dict[str, Drivers]:
    gpu = any_gpu(target.number)
    return {
        str(release): Drivers(
            cubin=drivers_for(table, Image(target, target), toolkit, gpu),
            ptx=drivers_for(table, Image(target), toolkit, gpu),
        )
        for release, toolkit in table.toolkits.items()
        if toolkit.builds.has_target(target)
    }
