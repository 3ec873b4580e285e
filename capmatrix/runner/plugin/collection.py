"""Repeat the suites' tests for each toolkit, and keep those of this run."""

from dataclasses import dataclass

import pytest

from capmatrix.model.errors import CapmatrixError
from capmatrix.results.schema import (
    FILE_STAGE,
    KERNEL_STAGE,
    KNOWN_ISSUE_STAGE,
    REQUIRE_STAGE,
    PlannedTest,
)
from capmatrix.runner.plan import Plan
from capmatrix.runner.plugin.files import BadFile, CaseItem, LineItem
from capmatrix.runner.plugin.left_out import LeftOutItem
from capmatrix.runner.plugin.marks import MARKS, marked_kernel
from capmatrix.runner.plugin.stages import StageItem
from capmatrix.runner.plugin.state import COLLECTED, PLAN, PLANNED, name_of_test
from capmatrix.runner.sharding import shard_of
from capmatrix.runner.toolkits import labels


@dataclass(frozen=True)
class _Collected:
    test: PlannedTest
    is_planned: bool
    series: str
    """This is the same for tests that differ only in their target and toolkit."""


def pytest_configure(config: pytest.Config) -> None:
    for line in MARKS:
        config.addinivalue_line("markers", line)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    plan, definition = metafunc.config.stash[PLAN], metafunc.definition
    if "named_ptxas" in metafunc.fixturenames and len(plan.options.ptxas) > 1:
        metafunc.parametrize("named_ptxas", plan.options.ptxas, ids=labels(plan.options.ptxas))
    if definition.get_closest_marker("capmatrix_each_requirement"):
        metafunc.parametrize("required", plan.options.require or [None])
    if definition.get_closest_marker("capmatrix_each_known_issue"):
        names = [issue.name for issue in plan.issues]
        metafunc.parametrize("issue", plan.issues or [None], ids=names or None)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    plan = config.stash[PLAN]
    config.stash[COLLECTED] = {}
    turns = {name: turn for turn, name in enumerate(plan.options.ptxas)}
    kept = []
    for item in items:
        collected, turn = _describe(item, plan), turns.get(_ptxas_of(item), len(turns))
        item.stash[PLANNED] = collected.test
        config.stash[COLLECTED][collected.test.id] = collected.test.target
        if collected.is_planned and _is_in_shard(collected, turn, plan):
            kept.append((turn, item))
    # A worker keeps one toolkit in memory at a time, so each toolkit's tests run together.
    items[:] = [item for _, item in sorted(kept, key=lambda pair: pair[0])]


def _describe(item: pytest.Item, plan: Plan) -> _Collected:
    name, is_run = name_of_test(item.nodeid), plan.options.command == "run"
    if isinstance(item, StageItem):
        return _describe_stage_test(item, plan)
    if isinstance(item, CaseItem | BadFile):
        return _describe_file_case(item, plan)
    if isinstance(item, LineItem):
        return _describe_run_line(item, plan)
    if isinstance(item, LeftOutItem):
        return _Collected(PlannedTest(name, FILE_STAGE, file=item.file), is_run, name)
    if not isinstance(item, pytest.Function):
        return _Collected(PlannedTest(name), is_run, name)
    if item.get_closest_marker("capmatrix_each_requirement"):
        is_planned = is_run and bool(plan.options.require)
        return _Collected(PlannedTest(name, REQUIRE_STAGE), is_planned, name)
    if item.get_closest_marker("capmatrix_each_known_issue"):
        return _Collected(PlannedTest(name, KNOWN_ISSUE_STAGE), bool(plan.issues), name)
    if {"kernel", "gpu"}.isdisjoint(item.fixturenames):
        return _Collected(PlannedTest(name), is_run, name)
    try:
        kernel = marked_kernel(item, plan.table)
    except CapmatrixError:
        # The test's fixture will raise this again, as the error of that one test.
        return _Collected(PlannedTest(name, KERNEL_STAGE), is_run, name)
    is_planned = is_run and plan.covers(kernel.target, kernel.features)
    return _Collected(PlannedTest(name, KERNEL_STAGE, kernel.target.name), is_planned, name)


def _describe_stage_test(item: StageItem, plan: Plan) -> _Collected:
    stage, family, target = item.place.stage, item.place.family, item.place.target
    is_chosen = target in plan.targets and (not family or family in plan.families)
    test = PlannedTest(name_of_test(item.nodeid), stage.name, target.name, family)
    return _Collected(test, is_chosen and stage.is_in(plan), f"{stage.test} {family}")


def _describe_file_case(item: CaseItem | BadFile, plan: Plan) -> _Collected:
    assert item.parent
    name, file = name_of_test(item.nodeid), name_of_test(item.parent.nodeid)
    is_run = plan.options.command == "run"
    if isinstance(item, BadFile):
        return _Collected(PlannedTest(name, FILE_STAGE, file=file), is_run, name)
    is_chosen = not plan.recording and plan.covers(item.target, item.case.needs.features)
    test = PlannedTest(name, FILE_STAGE, item.target.name, file=file)
    return _Collected(test, is_run and is_chosen, f"{file} {item.number}")


def _describe_run_line(item: LineItem, plan: Plan) -> _Collected:
    """`--target` selects by the target that a line names. One that is not followed may name any."""
    assert item.parent
    name, file = name_of_test(item.nodeid), name_of_test(item.parent.nodeid)
    target, features = item.test.target, item.case.needs.features if item.case else ()
    is_on_target = not plan.options.targets or target in map(str, plan.targets)
    is_chosen = plan.selects(features) and (is_on_target or bool(item.test.not_run))
    is_run = plan.options.command == "run" and not plan.recording
    test = PlannedTest(name, FILE_STAGE, target, file=file)
    return _Collected(test, is_run and is_chosen, f"{file} {item.test.name}")


def _is_in_shard(collected: _Collected, turn: int, plan: Plan) -> bool:
    # Each shard has a machine of its own, and each machine must meet `--require`.
    if not plan.options.shard or collected.test.stage == REQUIRE_STAGE:
        return True
    number, count = plan.options.shard
    places = list(plan.table.targets)
    place = places.index(collected.test.target) if collected.test.target in places else 0
    return shard_of(f"{collected.series} {turn}", place, count) == number


def _ptxas_of(item: pytest.Item) -> str:
    if isinstance(item, StageItem):
        return item.place.named or ""
    named = item.named if isinstance(item, CaseItem | LineItem) else _parameter(item, "named_ptxas")
    return str(named or "")


def _parameter(item: pytest.Item, name: str) -> object:
    return item.callspec.params.get(name) if hasattr(item, "callspec") else None
