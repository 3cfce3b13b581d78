"""Rows that add up the other rows, as at the foot of a spreadsheet, and are not data."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from plainbayes.data.flaws import Flaw
from plainbayes.data.request import Request, Totals, as_text, option, simplified
from plainbayes.data.sources import Source
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array

LEFT_OUT = "is the total of the others, and is left out."
_SURELY_A_TOTAL = {"total", "totals", "grandtotal", "subtotal"}
_PERHAPS_A_TOTAL = {"sum", "all", "overall", "combined", "gesamt", "summe", "totaal", "totale"}
_NAMES = _SURELY_A_TOTAL | _PERHAPS_A_TOTAL
# Such as "All arms" or "US total", which are totals only if their numbers say so.
_MENTION = re.compile(rf"(?<![a-z])(?:{'|'.join(_NAMES)})(?![a-z])", re.IGNORECASE)
_AVERAGES = {"average", "avg", "mean"}
_ROUNDING = 2e-3
_ADVICE = f"Delete it or, if it is real data, give {option('keep_totals')}."


def is_total(flaw: Flaw, valid: Totals, request: Request) -> bool:
    """Whether a flaw is only a row of totals, which may lack a label or count many a "yes"."""
    # One "yes" with no label is a gap, even if it matches the only other "yes".
    may_be_nameless = flaw.breach or all(kind.most > 1 for _, kind in request.numbers.values())
    names = _NAMES | {""} if may_be_nameless else _NAMES
    others = [valid.sums[role].sum() for role in request.numbers]
    return bool(
        flaw.rows == 1
        and valid.sums["rows"].sum() > 1
        and any(others)
        and _are_equal(np.array(flaw.sums, float), np.array(others), request)
        and _is_called(flaw.example[: len(request.labels)], names)
    )


def without_total(totals: Totals, source: Source, request: Request) -> Totals:
    """Leave out a row that is a total by name and by its numbers; point out one that may be."""
    roles, sizes = list(request.numbers), totals.sums["rows"]
    table = np.array([totals.sums[role] for role in roles]).reshape(len(roles), len(sizes))
    is_half = _are_equal(2 * table.T, table.sum(1), request)
    for i in np.flatnonzero(is_half & (sizes == 1) & table.any(0)):
        labels = totals.labels[i][: len(request.labels)]
        values = [*labels, *map(as_text, table[:, i].tolist())]
        # A label names its one row, however the numbers are written.
        last_row = source.last_row_if(labels or values)
        if _is_called(labels or last_row, _NAMES):
            note = f"{source.describe(values)} {LEFT_OUT}"
            sums = {name: np.delete(column, i, axis=0) for name, column in totals.sums.items()}
            return Totals(totals.labels[:i] + totals.labels[i + 1 :], sums, (*totals.notes, note))
        # With fewer numbers than this, such as 1, 2 and 3, it is likely to be chance.
        others = sizes @ table.any(0) - 1
        if others > 1 and others * len(roles) > 2:
            remark = f"{source.describe(values)} equals the total of the others."
            if last_row:
                raise PlainBayesError(f"{remark} {_ADVICE}")
            totals = totals._replace(notes=(*totals.notes, f"{remark} It is taken as data."))
    words = {word for labels in totals.labels for word in labels[: len(request.labels)]}
    suspects = set(filter(_MENTION.search, words))
    found = [word for word in suspects if _is_called([word], _SURELY_A_TOTAL)]
    if suspects:
        found += _subtotals(suspects, totals, table, request)
    if found:
        raise PlainBayesError(f"The row called {min(found)!r} looks like a total. {_ADVICE}")
    return totals


def _subtotals(words: set[str], totals: Totals, table: Array, request: Request) -> Iterator[str]:
    """Those of the labels whose row adds up the groups that share its other labels."""
    for k in range(len(totals.labels[0])):
        segments = defaultdict(list)
        for i, labels in enumerate(totals.labels):
            if not _is_called([labels[k]], _AVERAGES):
                segments[labels[:k] + labels[k + 1 :]].append(i)
        for peers in segments.values():
            whole = table[:, peers].sum(1)
            for i in peers:
                word, twice = totals.labels[i][k], 2 * table[:, i]
                if word in words and totals.sums["rows"][i] == 1 and len(peers) > 2:
                    # A total also counts the rows that were skipped.
                    if totals.notes and _is_called([word], _NAMES):
                        twice = np.minimum(twice, whole)
                    if twice.any() and _are_equal(twice, whole, request):
                        yield word


def _is_called(labels: Sequence[str], words: set[str]) -> bool:
    return any(simplified(label).strip(":.*") in words for label in labels)


def _are_equal(first: Array, second: Array, request: Request) -> Array:
    """Whether rows of numbers agree. A spreadsheet adds up fractions before it rounds them."""
    slack = np.array([1e-9 if kind.is_whole else _ROUNDING for _, kind in request.numbers.values()])
    return (np.abs(first - second) <= slack * np.abs(second)).all(-1)
