"""Repeat a test that has the `capmatrix_stage` mark for each toolkit, family and target.

These tests are thousands, and most are cached or skipped. As parametrised functions with fixtures,
pytest's own work on them would take a fifth of a rerun.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from types import FunctionType
from typing import Any

import pytest

from capmatrix.model.target import Target
from capmatrix.runner.assembly.cache import BatchCache
from capmatrix.runner.plan import Plan
from capmatrix.runner.plugin.state import FINDINGS_SOURCE, PLAN, environment_of
from capmatrix.runner.stages.base import Stage, StageRun
from capmatrix.runner.stages.registry import stage_named
from capmatrix.runner.toolkits import labels

_BATCH_CACHE = pytest.StashKey[BatchCache]()


@dataclass(frozen=True)
class StagePlace:
    """What one of a stage's tests checks."""

    stage: Stage
    named: str | None
    """The ptxas, if the user named any."""
    family: str
    target: Target


class StageItem(pytest.Item):
    def __init__(
        self, function: Callable[[StageRun], None], place: StagePlace, **node: Any
    ) -> None:
        super().__init__(**node)
        self._function, self.place = function, place

    def setup(self) -> None:
        place, cache = self.place, self.config.stash[_BATCH_CACHE]
        environment = environment_of(self.config, place.named)
        run = StageRun(place.stage, environment, cache, place.target, place.family)
        self.stash[FINDINGS_SOURCE] = run

    def runtest(self) -> None:
        run = self.stash[FINDINGS_SOURCE]
        assert isinstance(run, StageRun)
        self._function(run)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._function.__code__.co_firstlineno - 1, self.name


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_BATCH_CACHE] = BatchCache()


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(
    collector: pytest.Collector, name: str, obj: Any
) -> list[StageItem] | None:
    marks = getattr(obj, "pytestmark", ()) if isinstance(obj, FunctionType) else ()
    if not (mark := next((mark for mark in marks if mark.name == "capmatrix_stage"), None)):
        return None
    places = _places(stage_named(*mark.args, **mark.kwargs), collector.config.stash[PLAN])
    items = [
        StageItem.from_parent(collector, name=f"{name}[{key}]", function=obj, place=place)
        for key, place in places.items()
    ]
    for item in items:
        item.own_markers += marks
    return items


def _places(stage: Stage, plan: Plan) -> dict[str, StagePlace]:
    """A stage's tests, by the part of their ids that is in brackets."""
    # A known issue is stale if it names no test, so with any of them all tests are generated.
    families = [
        family
        for family in stage.families(plan.table)
        if plan.issues or not family or family in plan.families
    ]
    targets = plan.table.grid.targets if plan.issues else plan.targets
    names = plan.options.ptxas
    toolkits = zip(names or [None], labels(names) if len(names) > 1 else [""], strict=True)
    places = {}
    for (name, label), family, target in product(toolkits, families, targets):
        in_brackets = "-".join(filter(None, [label, family, target.name]))
        places[in_brackets] = StagePlace(stage, name, family, target)
    return places
