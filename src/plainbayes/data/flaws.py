"""The rows that are missing a value or cannot be right: finding them, and naming one."""

from __future__ import annotations

import operator
from functools import reduce
from typing import NamedTuple

import narwhals as nw

from plainbayes.data.engines import fetch
from plainbayes.data.request import as_text, option
from plainbayes.data.rows import Rows, as_string, surely
from plainbayes.data.sources import Source
from plainbayes.errors import PlainBayesError

_BETWEEN_CELLS = "\x1f"


class Flaw(NamedTuple):
    """The `rows` that fail one check or, if `breach` is None, lack a value; and their `sums`."""

    breach: str | None
    rows: int
    example: list[str]
    sums: list[float]


def find_flaws(table: nw.LazyFrame, rows: Rows) -> list[Flaw]:
    """What is wrong with the rows that are neither valid nor blank. Missing values come last."""
    frame = rows.read(table.filter(~rows.is_blank()).select(rows.cells))
    checks = rows.checks()
    # A number's check is excused by a gap in that number, and any other by a gap in any.
    gaps = [rows.is_missing(cell) for cell in rows.cell_of.values()]
    excuses = gaps + [reduce(operator.or_, gaps) for _ in checks[len(gaps) :]]
    first_failed = nw.lit(len(checks))
    for i in reversed(range(len(checks))):
        fails = ~(surely(checks[i][0]) | excuses[i])
        first_failed = nw.when(fails).then(nw.lit(i)).otherwise(first_failed)
    # Large tables have no order, so every engine names the row that sorts first as text.
    texts = [as_string(nw.col(cell)).fill_null("") for cell in rows.cells]
    frame = frame.filter(~rows.is_valid()).with_columns(
        failed=first_failed, text=nw.concat_str(texts, separator=_BETWEEN_CELLS)
    )
    sums = [nw.col(role).sum() for role in rows.cell_of]
    found = fetch(frame.group_by("failed").agg(nw.len(), nw.col("text").min(), *sums))
    breaches = [*(breach for _, breach in checks), None]
    return [
        Flaw(breaches[int(i)], int(count), _split(text, rows), numbers)
        for i, count, text, *numbers in sorted(found)
    ]


def error_for(flaws: list[Flaw], source: Source, rows: Rows) -> PlainBayesError:
    """The error that names one of the flawed rows, and counts them."""
    flaw, row = flaws[0], source.describe(flaws[0].example)
    if flaw.breach is None:
        return PlainBayesError(
            f"{flaw.rows:,} {'row has' if flaw.rows == 1 else 'rows have'} a missing value. "
            f"{row} is one. Fill them in, or leave such rows out with {option('skip_missing')}."
        )
    more = sum(flaw.rows for flaw in flaws if flaw.breach) - 1
    others = f" {more:,} more cannot be right either." if more else ""
    unread = [text for text in flaw.example[len(rows.keys) :] if not rows.notation.reads(text)]
    readings = next(filter(None, map(rows.notation.advice, unread)), "")
    advice = readings and f", or give the decimal mark: {readings}"
    return PlainBayesError(
        f"{row} cannot be right: {flaw.breach}.{others} Correct the data{advice}."
    )


def _split(joined: str, rows: Rows) -> list[str]:
    """The cells of a joined row, with floats and booleans spelled one way for all engines."""
    texts = [part.strip() for part in joined.split(_BETWEEN_CELLS, len(rows.cells) - 1)]
    for i, cell in enumerate(rows.cells):
        if rows.dtypes[cell].is_float() and texts[i]:
            texts[i] = as_text(float(texts[i]))
        elif rows.dtypes[cell] == nw.Boolean:
            texts[i] = texts[i].capitalize()
    return texts
