"""Run the installed suites under pytest, ignoring any pytest configuration of the user."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

from capmatrix.host.process.cores import cores
from capmatrix.host.process.paths import current_folder, require_utf8
from capmatrix.host.process.sweeper import temporary_folder
from capmatrix.model.errors import CapmatrixError
from capmatrix.results.schema import Results
from capmatrix.results.store.ownership import JUNIT
from capmatrix.runner.files.search import refuse_unless_test
from capmatrix.runner.gpu.recorder import require_hardware
from capmatrix.runner.plan import Plan
from capmatrix.runner.plugin.results import ResultsPlugin
from capmatrix.runner.remote.bundle import pack
from capmatrix.runner.remote.gateways import Gateway, Remotes, prepared_hosts
from capmatrix.runner.toolkits import with_ptxas
from capmatrix.runner.worker.environment import WorkerEnvironment

DEFAULT_WORKERS_AT_MOST = 16

_ISOLATION_FLAGS = (
    *(f"--config-file={os.devnull}", "--noconftest", "--import-mode=importlib"),
    *("-pno:cacheprovider", "-pno:terminal", "-pno:faulthandler", "--assert=plain", "--capture=no"),
    "--override-ini=norecursedirs=",
    *("-pno:unraisableexception", "-pxdist.plugin", "-pcapmatrix.runner.plugin"),
)
# loadgroup would rerun a test that kills its worker again and again.
_SCHEDULE = "--dist=worksteal"


class Launched(NamedTuple):
    results: Results
    folder: Path | None
    """The folder that has the results. It may differ from the one that was asked for."""


def launch(
    plan: Plan,
    paths: Sequence[Path],
    workers: int | None,
    progress: Callable[[int, int], None],
    gateways: Sequence[Gateway] = (),
) -> Launched:
    """Run the suites at `paths`, or the installed suites if there are no paths.

    With `gateways`, each of those machines gets that many `workers`, and the toolkits that the plan
    names are looked up there.
    """
    require_utf8(current_folder(), *paths, *plan.options.arguments())
    plan.check_options()
    if plan.options.record and not gateways:
        require_hardware(WorkerEnvironment(plan, None).driver)
    for path in paths:
        refuse_unless_test(path)
    if not paths:
        plan.lint()
    suites = _suites()
    root, tests = _root_and_tests(paths, suites)
    from_root = [os.path.relpath(path, root) for path in tests]
    if paths and plan.options.require:
        tests.append(suites / "test_required.py")
    if paths and plan.issues:
        tests.append(suites / "test_known_issues.py")
    if not gateways:
        workers = workers or min(cores(), DEFAULT_WORKERS_AT_MOST)
        parallel = [f"--numprocesses={workers}", _SCHEDULE] if workers > 1 else []
        arguments = [*map(str, tests), f"--rootdir={root}", *parallel, *plan.options.arguments()]
        if not paths:
            # Only a user's own tests can want pytest's capture of logs, which slows every test.
            arguments.append("-pno:logging")
        return _run(ResultsPlugin(plan, from_root, progress), arguments)
    bundle = pack(plan, tests, suites)
    with prepared_hosts(gateways, bundle, plan.table.digest) as hosts:
        remotes, first = Remotes(hosts, tests), hosts[0][1]
        arguments = [
            *(f"--rootdir={os.path.relpath(root)}", _SCHEDULE),
            *remotes.arguments(workers, DEFAULT_WORKERS_AT_MOST),
            *bundle.options.arguments(),
        ]
        results_plugin = ResultsPlugin(
            with_ptxas(plan, first.ptxas), from_root, progress, first.toolkits
        )
        return _run(results_plugin, arguments, remotes)


def _root_and_tests(paths: Sequence[Path], suites: Path) -> tuple[Path, list[Path]]:
    """Choose pytest's root folder, and resolve the tests' paths.

    Tests' ids are relative to the root, and must not change with the paths that are given.
    """
    chosen = [path.resolve() for path in paths] or [suites]
    outside = [path.parent for path in chosen if not path.is_relative_to(suites)]
    return Path(os.path.commonpath([Path.cwd(), *outside])) if outside else suites, chosen


def _run(results_plugin: ResultsPlugin, arguments: list[str], *plugins: object) -> Launched:
    try:
        with temporary_folder() as temporary, _without_pytest_settings():
            # pytest would keep its own temporary folders for later.
            os.environ["PYTEST_DEBUG_TEMPROOT"] = str(temporary)
            if results_plugin.folder:
                # pytest expands variables in this path, but only once.
                os.environ["CAPMATRIX_JUNIT"] = str(results_plugin.folder / JUNIT)
                arguments += ["--junitxml=$CAPMATRIX_JUNIT", "-ojunit_suite_name=capmatrix"]
            status = pytest.main(
                [*_ISOLATION_FLAGS, *arguments], plugins=[results_plugin, *plugins]
            )
    except KeyboardInterrupt:
        # pytest handles the first Ctrl-C itself. This one came while it was starting or clearing
        # up.
        out = results_plugin.plan.options.out
        working = results_plugin.folder
        message = "interrupted"
        if results_plugin.written or (working and working.exists()):
            message += f"; `capmatrix report {shlex.quote(str(out))}` shows the tests that ended"
        raise CapmatrixError(message) from None
    if results_plugin.results is None:
        unknown = f"pytest ended with status {status} before the run began"
        raise CapmatrixError("\n".join(results_plugin.errors) or unknown)
    return Launched(
        results_plugin.results, _as_named(results_plugin.written, results_plugin.plan.options.out)
    )


def _as_named(folder: Path | None, out: Path | None) -> Path | None:
    """Write the folder so that it begins with `--out` as the user typed it."""
    if folder and out and folder.is_relative_to(out.absolute()):
        return out / folder.relative_to(out.absolute())
    return folder


def _suites() -> Path:
    spec = find_spec("capmatrix.suites")
    if spec is None or spec.origin is None:
        raise CapmatrixError(
            "capmatrix.suites is missing; in a clone, use the `capmatrix` program rather than "
            "`python -m capmatrix`, or install it with `pip install -e .`"
        )
    return Path(spec.origin).parent.resolve()


@contextmanager
def _without_pytest_settings() -> Iterator[None]:
    before = dict(os.environ)
    for name in before:
        if name.startswith("PYTEST_"):
            del os.environ[name]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
