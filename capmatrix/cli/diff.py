"""`capmatrix diff`"""

import click

from capmatrix.analysis.diff import difference, difference_lines
from capmatrix.analysis.sides import sides
from capmatrix.cli.common import json_option, table_option, toolkit_option
from capmatrix.report.render import as_json as json_text
from capmatrix.table.load import load_table


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--target", metavar="T", help="Compare two toolkits or PTX versions on this target.")
@click.option("--ptx", metavar="V", help="A PTX version.  [default: the newest on each side]")
@toolkit_option
@click.option("--only", multiple=True, metavar="PATTERN", help="Only these forms, as for matrix.")
@table_option
@json_option
def diff(
    a: str,
    b: str,
    target: str | None,
    ptx: str | None,
    toolkit: str | None,
    only: tuple[str, ...],
    tables: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show what B gains and loses against A.

    A and B are targets (sm_100a sm_107a). With --target they are two toolkits (12.9 13.0) or two
    PTX versions (8.6 8.8).
    """
    table = load_table(tables)
    found = difference(table, *sides(table, a, b, target, ptx, toolkit), only)
    click.echo(json_text(found) if as_json else "\n".join([*difference_lines(found), ""]), nl=False)
