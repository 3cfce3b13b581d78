"""Rows that add up the other rows, as at the foot of a spreadsheet, and are not data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.data.request import Request, Totals, option, simplified
from plainbayes.data.sheets import as_text
from plainbayes.data.sources import Source
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from plainbayes.data.flaws import Flaw

LEFT_OUT = "is the total of the others, and is left out."
_SURELY_A_TOTAL = {"total", "totals", "grandtotal", "subtotal"}
_PERHAPS_A_TOTAL = {"sum", "all", "overall", "combined", "gesamt", "summe", "totaal", "totale"}
_NAMES = _SURELY_A_TOTAL | _PERHAPS_A_TOTAL
_ADVICE = f"Delete it or, if it is real data, give {option('keep_totals')}."


def is_total(flaw: Flaw, sound: Totals, request: Request) -> bool:
    """Whether a flaw is only a row of totals, which may lack a label or count many a "yes"."""
    # One "yes" with no label is a gap, even if it matches the only other "yes".
    may_be_nameless = flaw.breach or all(kind.most > 1 for _, kind in request.numbers.values())
    names = _NAMES | {""} if may_be_nameless else _NAMES
    others = [sound.sums[role].sum() for role in request.numbers]
    return bool(
        flaw.rows == 1
        and sound.sums["rows"].sum() > 1
        and any(others)
        and _are_equal(np.array(flaw.sums, float), np.array(others)).all()
        and _is_called(flaw.example[: len(request.labels)], names)
    )


def without_total(totals: Totals, source: Source, request: Request) -> Totals:
    """Leave out a row that is a total by name and by its numbers; point out one that may be."""
    roles, sizes = list(request.numbers), totals.sums["rows"]
    table = np.array([totals.sums[role] for role in roles]).reshape(len(roles), len(sizes))
    is_half = _are_equal(2 * table, table.sum(1, keepdims=True)).all(0)
    for i in np.flatnonzero(is_half & (sizes == 1) & table.any(0)):
        labels = totals.labels[i][: len(request.labels)]
        values = [*labels, *map(as_text, table[:, i].tolist())]
        # A label names its one row, however the numbers are written.
        last_row = source.last_row_if(labels or values)
        if _is_called(labels or last_row, _NAMES):
            note = f"{source.describe(values)} {LEFT_OUT}"
            sums = {name: np.delete(column, i) for name, column in totals.sums.items()}
            return Totals(totals.labels[:i] + totals.labels[i + 1 :], sums, (*totals.notes, note))
        # With fewer numbers than this, such as 1, 2 and 3, it is likely to be chance.
        others = sizes @ table.any(0) - 1
        if others > 1 and others * len(roles) > 2:
            remark = f"{source.describe(values)} equals the total of the others."
            if last_row:
                raise PlainBayesError(f"{remark} {_ADVICE}")
            totals = totals._replace(notes=(*totals.notes, f"{remark} It is taken as data."))
    words = {word for labels in totals.labels for word in labels[: len(request.labels)]}
    for word in sorted(word for word in words if _is_called([word], _NAMES)):
        if _is_called([word], _SURELY_A_TOTAL) or _is_subtotal(word, totals, table):
            raise PlainBayesError(f"The row called {word!r} looks like a total. {_ADVICE}")
    return totals


def _is_subtotal(word: str, totals: Totals, table: Array) -> bool:
    """Whether a row with this label adds up the groups that share its other labels."""
    for k in range(len(totals.labels[0])):
        segments = defaultdict(list)
        for i, labels in enumerate(totals.labels):
            segments[labels[:k] + labels[k + 1 :]].append(i)
        for i, labels in enumerate(totals.labels):
            peers = segments[labels[:k] + labels[k + 1 :]]
            if labels[k] == word and totals.sums["rows"][i] == 1 and len(peers) > 2:
                twice, whole = 2 * table[:, i], table[:, peers].sum(1)
                # A total also counts the rows that were skipped.
                fits = _are_equal(twice, whole) | (bool(totals.notes) & (twice > whole))
                if fits.all() and twice.any():
                    return True
    return False


def _is_called(labels: Sequence[str], words: set[str]) -> bool:
    return any(simplified(label).strip(":.*") in words for label in labels)


def _are_equal(first: Array, second: Array) -> Array:
    return np.isclose(first, second, rtol=1e-9, atol=0)
