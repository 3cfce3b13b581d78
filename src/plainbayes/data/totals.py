"""From any table to the totals of its groups."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from plainbayes.data.groups import note_look_alikes
from plainbayes.data.request import LARGEST_COUNT, Options, Request, Totals
from plainbayes.data.sources import Source, located
from plainbayes.data.total_rows import without_total
from plainbayes.errors import LimitError, PlainBayesError

ReadHeader = Callable[[list[str]], list[str]]


def read_totals(
    data: Any, request: Request | Callable[[ReadHeader], Request], **options: Any
) -> Totals:
    """Check every row of a dataframe or file, and total each group. See `Options`.

    `request` may be a function that chooses one, and that may ask for the header that holds the
    columns that it knows of.
    """
    settings = _as_options(options)
    with located(data) as table:
        if not isinstance(request, Request):
            request = request(lambda known: _header(table, known, settings))
        source = Source(table, request.columns, settings)
        totals = _in_engine(source, request, settings)
        _check_counts(totals, request)
        if not settings.keep_totals:
            totals = without_total(totals, source, request)
    return totals._replace(notes=totals.notes + note_look_alikes(totals.labels))


def _as_options(options: dict[str, Any]) -> Options:
    for name in options.keys() - set(Options._fields):
        raise PlainBayesError(
            f"There is no option {name!r}. Those for reading are {', '.join(Options._fields)}."
        )
    return Options(**options)


def _check_counts(totals: Totals, request: Request) -> None:
    for role, (name, kind) in request.numbers.items():
        if kind.is_whole and totals.sums[role].max() > LARGEST_COUNT:
            raise LimitError(
                f"{name!r} adds up to {totals.sums[role].max():.4g} in one group, and a count may "
                f"be at most {LARGEST_COUNT:.4g}. Check that the column holds counts."
            )


def _header(table: Any, known: list[str], options: Options) -> list[str]:
    if sheets := Source(table, known, options).sheets:
        return sheets[0].header
    from plainbayes.data.scans import with_frame

    return with_frame(Source(table, [], options), lambda frame: frame.collect_schema().names())


def _in_engine(source: Source, request: Request, options: Options) -> Totals:
    """narwhals and DuckDB load only here, since that takes longer than most analyses do."""
    from plainbayes.data.reduction import reduced
    from plainbayes.data.scans import with_frame

    return with_frame(source, lambda frame: reduced(frame, source, request, options))
