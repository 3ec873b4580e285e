"""The progress bar and the final output that `run` and `audit` share."""

from collections.abc import Sequence
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from capmatrix.cli.terminal import stop_if_interrupted
from capmatrix.report.runs.screen import screen
from capmatrix.report.runs.text import disagreements_text, summary_text
from capmatrix.results.schema import Results
from capmatrix.results.store.ownership import PAGE, RESULTS
from capmatrix.runner.plan import Plan
from capmatrix.runner.plugin.launch import Launched, launch
from capmatrix.runner.remote.gateways import Gateway
from capmatrix.table.table import Table


def launch_with_progress(
    plan: Plan, paths: Sequence[Path], workers: int | None, gateways: Sequence[Gateway] = ()
) -> Launched:
    columns = ("checking", BarColumn(), MofNCompleteColumn(), "tests", TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def progress(ended: int, planned: int) -> None:
            bar.update(task, completed=ended, total=planned)
            stop_if_interrupted()

        return launch(plan, paths, workers, progress, gateways)


def print_screen(results: Results, table: Table, folder: Path | None) -> None:
    lines = (Text.assemble(*spans) for spans in [[], *screen(results, table, folder)])
    Console(highlight=False).print(Text("\n").join(lines), soft_wrap=True)


def print_findings(results: Results, folder: Path | None) -> None:
    """Every list in full. `folder` is None if the results could not be written anywhere."""
    if results.disagreements:
        click.echo(f"\n{disagreements_text(results.disagreements, None, folder)}")
    click.echo(f"\n{summary_text(results, None)}")
    if folder:
        click.echo(f"results: {folder / RESULTS}\nreport: {folder / PAGE}")
