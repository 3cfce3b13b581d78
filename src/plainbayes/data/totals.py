"""From any table to the totals of its groups."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Unpack

from plainbayes.data.groups import note_look_alikes
from plainbayes.data.request import LARGEST_COUNT, Data, Options, Request, Totals
from plainbayes.data.sources import Files, Source, located
from plainbayes.errors import LimitError, PlainBayesError

if TYPE_CHECKING:
    from narwhals.typing import IntoFrame

ReadHeader = Callable[[list[str]], Sequence[str]]


def read_totals(
    data: Data, request: Request | Callable[[ReadHeader], Request], **options: Unpack[Options]
) -> Totals:
    """Check every row of a dataframe or file, and total each group. See `Options`.

    `request` may be a function that chooses one, and that may ask for the header that holds the
    columns that it knows of.
    """
    # These load narwhals, for which an analysis of typed numbers has no use.
    from plainbayes.data.reduction import reduced
    from plainbayes.data.scans import with_frame
    from plainbayes.data.total_rows import without_total

    with opened(data, options) as (table, read_header):
        chosen = request if isinstance(request, Request) else request(read_header)
        source = Source(table, chosen.columns, options, chosen.labels)
        totals = with_frame(source, lambda frame, _: reduced(frame, source, chosen))
        _check_counts(totals, chosen)
        if not options.get("keep_totals"):
            totals = without_total(totals, source, chosen)
    return totals._replace(notes=source.notes + totals.notes + note_look_alikes(totals.labels))


@contextmanager
def opened(data: Data, options: Options) -> Iterator[tuple[IntoFrame | Files, ReadHeader]]:
    """A table for as long as it is read, and a function that gives its header."""
    from plainbayes.data.scans import with_frame

    for name in options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise PlainBayesError(f"There is no option {name!r}. Those for reading are {known}.")
    with located(data) as table:

        def read_header(known: list[str]) -> Sequence[str]:
            source = Source(table, known, options)
            return source.sheets[0].header if source.sheets else with_frame(source, lambda _, x: x)

        yield table, read_header


def _check_counts(totals: Totals, request: Request) -> None:
    for role, (name, kind) in request.numbers.items():
        if kind.is_whole and totals.sums[role].max() > LARGEST_COUNT:
            raise LimitError(
                f"{name!r} adds up to {totals.sums[role].max():.4g} in one group, and a count may "
                f"be at most {LARGEST_COUNT:.4g}. Check that the column holds counts."
            )
