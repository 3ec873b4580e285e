"""`capmatrix explain`"""

import click

from capmatrix.cli.common import json_option, table_option, toolkit_option
from capmatrix.generate.guards import GUARDS
from capmatrix.report import explain as report
from capmatrix.report.render import as_json as json_text
from capmatrix.table.load import load_table


@click.command()
@click.argument("what")
@click.option("--target", metavar="T", help="A target, such as sm_90a, 90a or 9.0a.")
@click.option("--ptx", metavar="V", help="A PTX version.  [default: the toolkit's newest]")
@toolkit_option
@click.option(
    "--guard",
    type=click.Choice(list(GUARDS), case_sensitive=False),
    help="Print only the requirement, as a condition for nvcc's preprocessor, NVPTX or lit.",
)
@table_option
@json_option
def explain(
    what: str,
    target: str | None,
    ptx: str | None,
    toolkit: str | None,
    guard: str | None,
    tables: tuple[str, ...],
    as_json: bool,
) -> None:
    """Say yes or no, why, and where it does work.

    WHAT is a feature (wgmma), an opcode (redux.sync.min.f32), a form's id, a special register
    or a whole statement. The exit status is 1 for no.
    """
    table = load_table(tables)
    explanation = report.explain(table, what, target, ptx, toolkit)
    if guard:
        on = None if target is None else table.target(target)
        text = GUARDS[guard](table, table.subject(what), on)
        answer = {"what": explanation.what, "guard": text}
        click.echo(json_text(answer) if as_json else f"{text}\n", nl=False)
    elif as_json:
        click.echo(json_text(explanation), nl=False)
    else:
        click.echo("\n".join(report.explanation_lines(explanation, table)).rstrip())
    raise click.exceptions.Exit(0 if explanation.supported else 1)
