"""The options of every command that reads a file."""

import click

from plainbayes.cli.output import Decorator, with_options

reads_a_file = with_options(
    click.option(
        "--skip-missing", is_flag=True, default=None, help="Leave out rows with a missing value."
    ),
    click.option(
        "--keep-totals", is_flag=True, default=None, help="Take a row like a total as data."
    ),
    click.option("--encoding", metavar="NAME", help="Of a text file that is not UTF-8: cp1252."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if in doubt."),
    click.option(
        "--sheet", metavar="NAME", help="Of a workbook. [default: the first visible one that fits]"
    ),
)


def column(name: str, meaning: str, required: bool = False) -> Decorator:
    return click.option(name, metavar="COL", required=required, help=meaning)
