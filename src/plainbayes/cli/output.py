"""What all commands share: the forms of output, and one clear message for bad input."""

from __future__ import annotations

import functools
import io
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from plainbayes.analyses.result import Result, wrapped
from plainbayes.display.page import figure_bytes
from plainbayes.display.tables import Table
from plainbayes.display.text import printable
from plainbayes.errors import PlainBayesError

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg")
_FILE = click.Path(dir_okay=False, path_type=Path)

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def with_options(*options: Decorator) -> Decorator:
    """One decorator that adds all these options, in order."""
    return lambda command: functools.reduce(lambda so_far, add: add(so_far), options[::-1], command)


def answers(analysis: Callable[..., Result]) -> Callable[..., None]:
    """Make a command of a function that returns a result. It gets only the options given."""

    @with_options(
        click.option("--interval", metavar="MASS", help="The chance it holds. [default: 0.9]"),
        click.option("--explain", is_flag=True, help="Show the derivation."),
        click.option("--plot", type=_FILE, help="Draw the answer in a .png, .svg or .pdf file."),
        click.option("--report", type=_FILE, help="Write one self-contained .html page."),
        click.option("--json", "as_json", is_flag=True, help="Print JSON, with every digit."),
    )
    @functools.wraps(analysis)
    def command(
        explain: bool,
        plot: Path | None,
        report: Path | None,
        as_json: bool,
        **options: str | bool | None,
    ) -> None:
        try:
            _check_paths(plot, report)
            result = analysis(**{name: x for name, x in options.items() if x is not None})
            # All is worked out before anything is written, so a failure leaves nothing behind.
            blocks = [_json(result, explain)] if as_json else _text(result, explain)
            _write_all(_files(result, plot, report))
        except PlainBayesError as error:
            raise click.ClickException(" ".join(map(printable, str(error).split("\n")))) from None
        _print(blocks)

    return command


def _check_paths(plot: Path | None, report: Path | None) -> None:
    if plot and plot.suffix[1:].lower() not in _PICTURES:
        raise PlainBayesError(f"The plot's name must end in .png, .svg, .pdf or .jpg: {plot}")
    # This also keeps a slip of the hand from writing over the data.
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise PlainBayesError(f"The report's name must end in .html: {report}")
    for path in filter(None, (plot, report)):
        if not path.parent.is_dir():
            raise PlainBayesError(f"Cannot write {path}: there is no folder {path.parent}.")


def _json(result: Result, explain: bool) -> str:
    extra = {"derivation": str(result.explain())} if explain else {}
    return json.dumps(result.to_dict() | extra, indent=2, allow_nan=False)


def _text(result: Result, explain: bool) -> Sequence[str | Table]:
    blocks = [wrapped(block) if isinstance(block, str) else block for block in result.blocks()]
    return [*blocks, str(result.explain())] if explain else blocks


def _files(result: Result, plot: Path | None, report: Path | None) -> dict[Path, bytes]:
    if not (plot or report):
        return {}
    import matplotlib

    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    files = {report: result.report().encode()} if report else {}
    if plot:
        figure = result.plot()
        files[plot] = figure_bytes(figure, plot.suffix[1:].lower())
        plt.close(figure)
    return files


def _write_all(files: dict[Path, bytes]) -> None:
    """Each file takes its name only when all are whole."""
    drafts = {path: path.with_name(f".plainbayes-{os.getpid()}{path.suffix}") for path in files}
    try:
        for path, draft in drafts.items():
            draft.write_bytes(files[path])
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise PlainBayesError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        for draft in filter(os.path.exists, drafts.values()):
            draft.unlink()


def _print(blocks: Sequence[str | Table]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for i, block in enumerate(blocks):
        text = _styled(block) if isinstance(block, Table) and sys.stdout.isatty() else str(block)
        click.echo("\n" * bool(i) + text)


def _styled(table: Table) -> str:
    """A table for a terminal. Rich loads only here, since a pipe has no use for it."""
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    header, *rows = table.cells()
    styled = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, name in enumerate(header):
        styled.add_column(Text(name), justify="right" if i else "left", style="" if i else "bold")
    for row in rows:
        styled.add_row(*map(Text, row))
    # So wide that no number is ever cut short to fit.
    console = Console(width=10_000)
    with console.capture() as capture:
        console.print(styled, *(Text(printable(note), "dim") for note in table.notes), sep="\n")
    return capture.get().rstrip("\n")
