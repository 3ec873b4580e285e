"""`capmatrix report`"""

from pathlib import Path

import click

from capmatrix.cli.common import table_option
from capmatrix.cli.report_inputs import read_baseline, read_inputs, refuse_to_overwrite
from capmatrix.report.page import results_page
from capmatrix.report.render import as_json
from capmatrix.report.runs.night import night_text
from capmatrix.report.runs.sheets import failures_csv, support_csv
from capmatrix.report.runs.summary import summary_markdown
from capmatrix.report.runs.triage import triage_of
from capmatrix.results.compare.changes import Changes
from capmatrix.results.compare.runs import compare
from capmatrix.results.compare.standing import standing_in, with_accepted
from capmatrix.results.schema import Results
from capmatrix.results.status import checked_nothing, exit_status
from capmatrix.results.store.folder import claimed, write_results
from capmatrix.results.store.ownership import CHANGES, FAILURES, PAGE, SUMMARY, SUPPORT
from capmatrix.table.load import load_table

_results_path = click.Path(exists=True, path_type=Path)


@click.command(short_help="Merge results, and say what changed.")
@click.argument("paths", nargs=-1, required=True, metavar="RESULTS...", type=_results_path)
@click.option(
    "--against",
    type=_results_path,
    metavar="OLD",
    help="Compare with this earlier report, and carry its history forward.",
)
@click.option(
    "--fail-on-standing",
    is_flag=True,
    help="Also fail on earlier nights' failures and lost coverage that still stand.",
)
@click.option(
    "--accept",
    multiple=True,
    metavar="PATTERN",
    help="Stop counting as standing what matches this glob: a machine, GPU, toolkit, target, "
    "form or test. May be repeated.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="capmatrix-report",
    metavar="DIR",
    show_default=True,
    help="The folder for results.json, report.html, summary.md and the CSV files.",
)
@table_option
def report(
    paths: tuple[Path, ...],
    against: Path | None,
    fail_on_standing: bool,
    accept: tuple[str, ...],
    out: Path,
    tables: tuple[str, ...],
) -> None:
    """Merge the results of shards, machines and toolkits, and say what changed.

    RESULTS and OLD are folders that `run`, `audit` or `report` wrote, or the results.json in them.
    With --against, the exit status is 1 only if a failure or a loss of coverage is new.
    """
    table = load_table(tables)
    refuse_to_overwrite(paths, against, out)
    baseline = read_baseline(against, tables) if against else None
    inputs = read_inputs(paths, baseline, tables)
    results, changes = inputs.merged(), None
    if baseline:
        results, changes = compare(baseline, results, inputs.fingerprints, accept)
    elif accept:
        results = with_accepted(results, accept)
    standing = changes.standing if changes else standing_in(results)
    triage = triage_of(results, changes)
    pages = {
        PAGE: results_page(results, table, changes),
        SUMMARY: summary_markdown(results, changes, triage),
        SUPPORT: support_csv(results),
        FAILURES: failures_csv(results, changes),
        CHANGES: as_json(changes.for_file()) if changes else None,
    }
    with claimed(out):
        write_results(results, out, pages)
    click.echo(night_text(results, changes, triage, inputs.notes(), out))
    click.echo(f"report: {out / PAGE}")
    raise click.exceptions.Exit(1 if fail_on_standing and standing else _status(results, changes))


def _status(results: Results, changes: Changes | None) -> int:
    if changes is None:
        return exit_status(results)
    if changes.regressed:
        return 1
    if results.errors:
        return 2
    if checked_nothing(results):
        return 5
    return 0 if results.complete else 2
