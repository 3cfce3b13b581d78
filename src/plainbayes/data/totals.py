"""The one path from any table to the totals of its groups."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from plainbayes.data.request import Ceiling, Options, Request, option, simplified
from plainbayes.data.rows import Rows
from plainbayes.data.sheets import as_text
from plainbayes.data.sources import Source, fetch, opened
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array

_LEFT_OUT = "is the total of the others, and is left out."
_SURELY_A_TOTAL = {"total", "totals", "grandtotal", "subtotal"}
_PERHAPS_A_TOTAL = {"sum", "all", "overall", "combined", "gesamt", "summe", "totaal", "totale"}


class Totals(NamedTuple):
    """What comes back from a table: one entry a group, in the order of their labels.

    `sums` has an array for "rows", for each role and each tally, and for "squares" if the request
    has a `spread`. `notes` say what was left out.
    """

    labels: list[tuple[str, ...]]
    sums: dict[str, Array]
    notes: tuple[str, ...] = ()


def read_totals(
    data: Any, request: Request | Callable[[list[str]], Request], **options: Any
) -> Totals:
    """Check every row of a dataframe or file, and total each group. See `Options`.

    `request` may be a function that chooses one, given the table's header.
    """
    settings = _as_options(options)
    with opened(data) as use:
        if not isinstance(request, Request):
            request = request(use([], settings, lambda source: source.header))
        return use(request.columns, settings, partial(_totals_of, request, settings))


def _as_options(options: dict[str, Any]) -> Options:
    for name in options.keys() - set(Options._fields):
        raise PlainBayesError(
            f"There is no option {name!r}. Those for reading are {', '.join(Options._fields)}."
        )
    return Options(**options)


def _totals_of(request: Request, options: Options, source: Source) -> Totals:
    """A clean table takes one pass. Only one with flaws takes more, to name or skip them."""
    rows = Rows(source, request, options)
    frame, totals = rows.frame, _add_up(rows, rows.frame)
    has_labels = all(all(labels[: len(rows.keys)]) for labels in totals.labels)
    is_finite = all(np.isfinite(column).all() for column in totals.sums.values())
    if not has_labels or not is_finite or np.any(totals.sums["sound"] != totals.sums["rows"]):
        frame = rows.sound()
        totals = _add_up(rows, frame)
        totals = totals._replace(notes=_account_for_flaws(rows, totals, options))
    if not totals.labels:
        raise PlainBayesError("The table has no complete row of data. Check the file.")
    if request.spread:
        totals.sums.update(_spread(rows, frame, request.spread))
    return totals if options.keep_totals else _without_totals_row(rows, totals)


def _add_up(rows: Rows, frame: Any) -> Totals:
    request = rows.request
    # Not every engine can sum an expression, so each becomes a column first.
    conditions = {name: condition(nw.col) for name, condition in request.tallies.items()}
    if request.numbers:
        conditions["sound"] = rows.numbers_are_sound
        frame = frame.with_columns(**{k: v.cast(nw.Float64) for k, v in conditions.items()})
    keys, summed = rows.keys, [*request.numbers, *conditions]
    if request.distinct:
        copies = {f"{role}_key": nw.col(role) for role in request.numbers}
        frame, keys = frame.with_columns(**copies), [*keys, *copies]
    parts = [nw.col(name).sum() for name in summed]
    labels, index, table = _by_group(frame, keys, parts, request.ceiling)
    sums = {
        name: np.bincount(index, column, len(labels))
        for name, column in zip(["rows", *summed], table, strict=True)
    }
    return Totals(labels, {"sound": sums["rows"], **sums})


def _spread(rows: Rows, frame: Any, role: str) -> dict[str, Array]:
    """Squares about each group's own mean, which keep their digits for 1.7e9 ± 1."""
    keys = rows.keys
    frame = frame.select(*(nw.col(key).cast(_joinable(rows.dtypes[key])) for key in keys), role)
    centres = frame.group_by(keys).agg(centre=nw.col(role).mean())
    frame = frame.join(centres, on=keys).with_columns(gap=nw.col(role) - nw.col("centre"))
    frame = frame.with_columns(square=nw.col("gap") * nw.col("gap"))
    parts = [nw.col("centre").max(), nw.col("gap").sum(), nw.col("square").sum()]
    _, index, (size, centre, gap, square) = _by_group(frame, keys, parts, rows.request.ceiling)
    # Labels that differ only in spaces are one group here, and were two in the engine.
    origin = centre[np.unique(index, return_index=True)[1]]
    offset = centre - origin[index] + gap / size
    shift = np.bincount(index, size * offset) / np.bincount(index, size)
    squares = np.maximum(square - gap**2 / size, 0) + size * (offset - shift[index]) ** 2
    return {"mean": origin + shift, "squares": np.bincount(index, squares)}


def _joinable(dtype: Any) -> Any:
    return nw.String if dtype in (nw.Categorical, nw.Enum, nw.Object, nw.Unknown) else dtype


def _by_group(
    frame: Any, keys: list[str], parts: list[Any], ceiling: Ceiling
) -> tuple[list[tuple[str, ...]], Any, Array]:
    """The sorted labels; the place among them of each group fetched; its size and its parts."""
    found = fetch(frame.group_by(keys).agg(nw.len().alias("rows"), *parts), ceiling)
    names = [tuple(as_text(cell).strip() for cell in row[: len(keys)]) for row in found]
    order = {word: _natural(word) for word in {word for name in names for word in name}}
    labels = sorted(set(names), key=lambda name: [order[word] for word in name])
    place = {label: i for i, label in enumerate(labels)}
    table = np.array([row[len(keys) :] for row in found], float).reshape(-1, 1 + len(parts))
    return labels, np.array([place[name] for name in names], int), table.T


def _natural(word: str) -> tuple[str, str]:
    """The order in which "arm 2" comes before "arm 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), word.casefold()), word


def _account_for_flaws(rows: Rows, sound: Totals, options: Options) -> tuple[str, ...]:
    """Raise for the flawed rows, or give the notes that say why they are left out."""
    flaws = rows.flaws()
    if not flaws:
        return ()
    first, roles = flaws[0], rows.request.numbers
    if len(flaws) == first.rows == 1 and roles and not options.keep_totals:
        names = _SURELY_A_TOTAL | _PERHAPS_A_TOTAL
        # One "yes" with no label is a gap, even if it matches the only other "yes".
        if first.breach or all(kind.most > 1 for _, kind in roles.values()):
            names.add("")
        others = [sound.sums[role].sum() for role in roles]
        is_sum = np.allclose(np.array(first.sums, float), others, 1e-9, 0) and any(others)
        if (
            is_sum
            and sound.sums["rows"].sum() > 1
            and _is_called(first.example[: len(rows.keys)], names)
        ):
            return (f"{rows.describe(first.example)} {_LEFT_OUT}",)
    if first.breach or not options.skip_missing:
        raise rows.error(flaws)
    return (f"Skipped {first.rows:,} {'row' if first.rows == 1 else 'rows'} with a missing value.",)


def _without_totals_row(rows: Rows, totals: Totals) -> Totals:
    """Leave out a row that is a total by name and by its numbers; point out one that may be."""
    roles, sizes = list(rows.request.numbers), totals.sums["rows"]
    table = np.array([totals.sums[role] for role in roles]).reshape(len(roles), len(sizes))
    is_half = np.isclose(2 * table, table.sum(1, keepdims=True), 1e-9, 0).all(0)
    advice = f"Delete it or, if it is real data, give {option('keep_totals')}."
    for i in np.flatnonzero(is_half & (sizes == 1) & table.any(0)):
        labels = totals.labels[i][: len(rows.keys)]
        values = [*labels, *table[:, i].tolist()]
        if _is_called(labels, _SURELY_A_TOTAL | _PERHAPS_A_TOTAL):
            note = f"{rows.describe(values)} {_LEFT_OUT}"
            sums = {name: np.delete(column, i) for name, column in totals.sums.items()}
            return Totals(totals.labels[:i] + totals.labels[i + 1 :], sums, (*totals.notes, note))
        # With fewer numbers than this, such as 1, 2 and 3, it is likely to be chance.
        others = sizes @ table.any(0) - 1
        if others > 1 and others * len(roles) > 2:
            remark = f"{rows.describe(values)} equals the total of the others."
            # A label names its one row, however the numbers are written.
            cells = labels or [*map(as_text, values)]
            if rows.source.ends_with(rows.request.columns[: len(cells)], cells):
                raise PlainBayesError(f"{remark} {advice}")
            totals = totals._replace(notes=(*totals.notes, f"{remark} It is taken as data."))
    for word in sorted({word for labels in totals.labels for word in labels}):
        if _is_called([word], _SURELY_A_TOTAL) or (
            _is_called([word], _PERHAPS_A_TOTAL) and _is_subtotal(word, totals, table)
        ):
            raise PlainBayesError(f"The row called {word!r} looks like a total. {advice}")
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
                fits = np.isclose(twice, whole, 1e-9, 0) | (bool(totals.notes) & (twice > whole))
                if fits.all() and twice.any():
                    return True
    return False


def _is_called(labels: Sequence[str], words: set[str]) -> bool:
    return any(simplified(label).strip(":.*") in words for label in labels)
