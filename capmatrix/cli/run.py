"""`capmatrix run`"""

import shlex
from pathlib import Path
from typing import Any

import click

from capmatrix.cli.common import print_matrix
from capmatrix.cli.options import plan_of, runner_options
from capmatrix.cli.running import launch_with_progress, print_findings, print_screen
from capmatrix.host.tools.discovery import HOW_TO_GET_ONE, find_ptxas
from capmatrix.model.errors import CapmatrixError
from capmatrix.report.runs.screen.layout import folded
from capmatrix.report.runs.toolkits import newest_matrix
from capmatrix.results.schema import Results
from capmatrix.results.status import exit_status
from capmatrix.runner.files import update
from capmatrix.runner.plan import Plan
from capmatrix.runner.remote.gateways import Gateway
from capmatrix.runner.toolkits import with_toolkits
from capmatrix.runner.worker.environment import WorkerEnvironment
from capmatrix.table.table import Table


@click.command(short_help="Verify the table with a real ptxas and the GPU.")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(path_type=Path))
@runner_options("run")
@click.option(
    "--update-checks", is_flag=True, help="First rewrite the generated CHECK lines under PATH."
)
@click.option(
    "--tx",
    multiple=True,
    metavar="SPEC",
    help="Run the workers on this host, in pytest-xdist's notation: ssh=HOST//python=PYTHON.",
)
@click.option(
    "--verbose",
    "-v",
    is_flag=True,
    help="Print the whole matrix and every list, and not only what fits on one screen.",
)
def run(
    paths: tuple[Path, ...],
    gpus: tuple[str, ...],
    workers: int | None,
    update_checks: bool,
    tx: tuple[str, ...],
    verbose: bool,
    **values: Any,
) -> None:
    """Verify the table with a real ptxas and the GPU, and sum up the result on one screen.

    Each form must be accepted where the table says yes, and refused where it says no. Forms that
    this machine's GPUs can run are executed. With PATH, only the test files and suites there run.
    Options that name a pattern, target, GPU, toolkit, machine or table may be repeated.
    """
    plan = plan_of(values, gpus)
    for path in paths:
        _require_path(plan.table, path)
    gateways = [Gateway.parse(spec) for spec in tx]
    if update_checks and gateways:
        raise CapmatrixError("--update-checks rewrites files here, so it cannot go with --tx")
    if not gateways:
        plan = with_toolkits(plan)
    if not (plan.options.replay or gateways):
        _announce_ptxas(plan.options.ptxas, verbose)
    if update_checks:
        _update_checks(paths, plan)
    results, folder = launch_with_progress(plan, paths, workers, gateways)
    if verbose:
        _print_all(results, folder)
    else:
        print_screen(results, plan.table, folder)
    raise click.exceptions.Exit(exit_status(results))


def _require_path(table: Table, path: Path) -> None:
    try:
        path.lstat()
        return
    except PermissionError as error:
        raise CapmatrixError(f"{path}: {error.strerror}") from None
    except (OSError, ValueError):
        pass
    try:
        table.forms(str(path))
    except CapmatrixError:
        raise CapmatrixError(f"{path} does not exist") from None
    only = f"--only {shlex.quote(str(path))}"
    raise CapmatrixError(f"{path} does not exist; to run those forms of the table, write {only}")


def _announce_ptxas(named: tuple[str, ...], verbose: bool) -> None:
    """Say which ptxas will be checked. A broken one stops the run here, with one message."""
    seen: dict[str, Path] = {}
    lines = []
    for name in named or [None]:
        if ptxas := find_ptxas(name):
            if ptxas.version in seen:
                both = f"{seen[ptxas.version]} and {ptxas.path}"
                raise CapmatrixError(f"{both} are both ptxas {ptxas.version}; run them one by one")
            seen[ptxas.version] = ptxas.path
            lines.append(f"ptxas {ptxas.version} at {ptxas.path}, from {ptxas.origin}")
    if lines and not verbose:
        several = f"{len(seen)} toolkits: ptxas {', '.join(seen)}"
        lines = folded(several if lines[1:] else lines[0], 2)
    for line in lines:
        click.echo(line)


def _update_checks(paths: tuple[Path, ...], plan: Plan) -> None:
    if not paths or len(plan.options.ptxas) > 1:
        raise CapmatrixError("--update-checks needs a PATH, and at most one --ptxas or --toolkit")
    if plan.options.shard:
        raise CapmatrixError("--update-checks would rewrite other shards' files; omit --shard")
    if (session := WorkerEnvironment(plan, next(iter(plan.options.ptxas), None)).session) is None:
        raise CapmatrixError(HOW_TO_GET_ONE)
    for path in update.update_checks(paths, session):
        click.echo(f"updated {path}")


def _print_all(results: Results, folder: Path | None) -> None:
    if matrix := newest_matrix(results):
        title = f"Support with ptxas {matrix.toolkit}"
        if len(results.matrices) > 1:
            title += " (results.json has each toolkit's)"
        click.echo(f"\n{title}")
        print_matrix(matrix, of_run=True)
    print_findings(results, folder)
