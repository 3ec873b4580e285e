"""What the runner's plugins keep on pytest's configuration and items."""

from functools import lru_cache

import pytest

from capmatrix.host.gpu.device import DeviceKeeper
from capmatrix.results.schema import PlannedTest
from capmatrix.runner.plan import Plan
from capmatrix.runner.stages.base import FindingsSource
from capmatrix.runner.worker.environment import WorkerEnvironment

PLAN = pytest.StashKey[Plan]()
FINDINGS_SOURCE = pytest.StashKey[FindingsSource | None]()
PLANNED = pytest.StashKey[PlannedTest]()
KEEPER = pytest.StashKey[DeviceKeeper]()
COLLECTED = pytest.StashKey[dict[str, str]]()
"""The target of every test by its id, before `--only` and `--target` choose among them."""
COPIES = "capmatrix_copies"
"""A key in the input of a worker on another machine.

Its value is that machine's mirror folder, and the paths of the tests in it.
"""
LEFT_OUT = "capmatrix_left_out"
"""Another such key. Its value has the fields of each `LeftOut`, with a relative path."""


# A ptxas session holds every statement of the table, so only one environment is kept. That is
# enough, because tests run toolkit by toolkit.
@lru_cache(maxsize=1)
def environment_of(config: pytest.Config, named_ptxas: str | None) -> WorkerEnvironment:
    return WorkerEnvironment(config.stash[PLAN], named_ptxas, keeper_of(config))


def keeper_of(config: pytest.Config) -> DeviceKeeper:
    return config.stash.setdefault(KEEPER, DeviceKeeper())


def name_of_test(nodeid: str) -> str:
    """A test's id, the same wherever the suites are installed."""
    return nodeid.removeprefix("suites/")
