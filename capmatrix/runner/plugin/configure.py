"""Read the options, and give every process of a run the same plan."""

import gc
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import execnet
import pytest

from capmatrix.model.errors import CapmatrixError
from capmatrix.results.store.folder import mark_as_stale
from capmatrix.runner.gpu.recorder import require_hardware
from capmatrix.runner.options import Option, Options, declared_options
from capmatrix.runner.plan import Plan
from capmatrix.runner.plugin.results import ResultsPlugin
from capmatrix.runner.plugin.state import COPIES, PLAN, keeper_of
from capmatrix.runner.toolkits import with_ptxas, with_toolkits
from capmatrix.runner.worker.environment import WorkerEnvironment

_PTXAS_NAMES = "capmatrix_ptxas"
_ASKS_WORKERS = pytest.StashKey[bool]()
_CAN_IT_RECORD = """
from capmatrix.runner.remote.host import why_cannot_record
channel.send(why_cannot_record(channel.receive()))
"""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("capmatrix")
    for option in declared_options():
        group.addoption(f"--capmatrix-{option.flag}", help=option.help, **_settings(option))


def _settings(option: Option) -> dict[str, Any]:
    """The types and defaults are public, since a conftest.py can read them with `getoption`."""
    if option.kind == "switch":
        return {"action": "store_true"}
    metavar = option.metavar or "FILE"
    if option.repeats:
        return {"action": "append", "default": [], "metavar": metavar}
    if option.kind == "seconds":
        return {"type": float, "default": option.command_default, "metavar": metavar}
    return {"type": Path if option.is_path else str, "metavar": metavar}


def pytest_configure(config: pytest.Config) -> None:
    if config.option.help:
        return
    # A run keeps a million objects and makes few cycles. With the usual threshold, the garbage
    # collector takes a fifth of its time.
    config.add_cleanup(partial(_restore_collector, gc.get_threshold()))
    gc.set_threshold(1_500_000)
    config.add_cleanup(keeper_of(config).close)
    plugins = config.pluginmanager.get_plugins()
    results_plugin = next((plugin for plugin in plugins if isinstance(plugin, ResultsPlugin)), None)
    begins_run = not results_plugin and not hasattr(config, "workerinput")
    if begins_run and config.option.capmatrix_out and not config.option.collectonly:
        mark_as_stale(Path(config.option.capmatrix_out))
    try:
        plan = results_plugin.plan if results_plugin else _plan(config)
        if begins_run:
            plan.check_options()
            _check_recording(config, plan)
            plan.lint()
            config.pluginmanager.register(ResultsPlugin(plan, _paths(config)))
    except CapmatrixError as error:
        raise pytest.UsageError(str(error)) from None
    config.stash[PLAN] = plan
    config.add_cleanup(plan.cache.close)
    if copies := getattr(config, "workerinput", {}).get(COPIES):
        # A folder without files has no copy.
        config.args = list(filter(os.path.exists, copies[1]))


def _restore_collector(thresholds: tuple[int, int, int]) -> None:
    # This makes all objects old, or the lower threshold would start a search of them at once.
    gc.freeze()
    gc.unfreeze()
    gc.set_threshold(*thresholds)


def _check_recording(config: pytest.Config, plan: Plan) -> None:
    if not plan.options.record or config.option.collectonly:
        return
    # xdist turns `-n` into plain popen workers, which have the same GPUs as this process.
    if set(getattr(config.option, "tx", None) or ()) <= {"popen"}:
        require_hardware(WorkerEnvironment(plan, None).driver)
    else:
        config.stash[_ASKS_WORKERS] = True


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: pytest.Config, specs: Sequence[execnet.XSpec]) -> None:
    if not config.stash.get(_ASKS_WORKERS, False):
        return
    group = execnet.Group()
    try:
        for spec in dict.fromkeys(map(str, specs)):
            channel = group.makegateway(spec).remote_exec(_CAN_IT_RECORD)
            channel.send(config.stash[PLAN].options.timeout)
            if reason := channel.receive():
                pytest.exit(f"--tx {spec}: {reason}", pytest.ExitCode.USAGE_ERROR)
    finally:
        group.terminate(timeout=10)


def _paths(config: pytest.Config) -> list[str]:
    return [
        os.path.relpath(config.invocation_params.dir / path, config.rootpath)
        for path in config.args
    ]


def _plan(config: pytest.Config) -> Plan:
    values = {
        option.key: config.getoption(f"capmatrix_{option.key}") for option in declared_options()
    }
    plan = Plan.of(Options.parse(values))
    if hasattr(config, "workerinput"):
        return with_ptxas(plan, config.workerinput[_PTXAS_NAMES])
    return with_toolkits(plan)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput[_PTXAS_NAMES] = list(node.config.stash[PLAN].options.ptxas)
