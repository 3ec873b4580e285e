"""`capmatrix env`"""

import click

from capmatrix.cli.common import json_option, table_option
from capmatrix.report.render import as_json as json_text
from capmatrix.runner.options import Options
from capmatrix.runner.plan import Plan
from capmatrix.runner.survey import survey, survey_lines
from capmatrix.runner.toolkits import with_toolkits


@click.command()
@click.option("--ptxas", multiple=True, metavar="P", help="Put this ptxas before those found.")
@table_option
@json_option
def env(ptxas: tuple[str, ...], tables: tuple[str, ...], as_json: bool) -> None:
    """Show the toolkits, the driver and the GPUs found, and what each enables.

    The exit status is 2 if one that `run` would use is broken.
    """
    found = survey(with_toolkits(Plan.of(Options(ptxas=ptxas, tables=tables))))
    click.echo(json_text(found).rstrip() if as_json else "\n".join(survey_lines(found)))
    raise click.exceptions.Exit(2 if any(one.preferred and one.error for one in found.ptxas) else 0)
