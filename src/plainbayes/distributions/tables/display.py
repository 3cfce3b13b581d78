"""How a table shows itself, and what it says about a poor grid."""

from collections.abc import Hashable, Sequence

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, call, exactly, listed, template
from plainbayes.display.tables import Table
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.tables.storage import Tabulated
from plainbayes.numerics import Array

# With fewer values than this, they are the hypotheses themselves rather than a grid.
_LEAST_GRID = 10
_MOST_LISTED = 20
_MOST_IN_A_LINE = 6


def grid_warning(table: Tabulated) -> str | None:
    values, probs = table._values, table._probs
    if table.labels is not None or len(values) < _LEAST_GRID:
        return None
    peak = int(probs.argmax())
    heaviest = np.sort(np.argpartition(probs, -2)[-2:])
    if probs[heaviest].sum() > 0.99:
        where = " and ".join(map(_key, values[[peak] if probs[peak] > 0.99 else heaviest]))
        count = "one point" if probs[peak] > 0.99 else "two points"
        at_edge = peak in (0, len(values) - 1)
        return (
            f"Nearly all the mass is on {count}{' at the edge' if at_edge else ''}, {where}. "
            f"If the values are a grid, use a {'wider or finer' if at_edge else 'finer'} one."
        )
    for edge, side in ((0, "lower"), (-1, "upper")):
        if probs[edge] > max(2 / len(values), probs[peak] / 4):
            return (
                f"The mass sits on the {side} edge of the grid, {_key(values[edge])}. "
                "If values beyond it are possible, widen the grid."
            )
    return None


def formula(table: Tabulated) -> Formula:
    if len(table) > _MOST_IN_A_LINE:
        ends = table._values[0], table._values[-1]
        return call("Pmf", template("{} values from {} to {}", None, len(table), *ends))
    pairs = listed(template("{}: {}", None, key, exactly(p)) for key, p in table.items())
    return call("Pmf", template("{{{}}}", r"\{{{}\}}", pairs))


def listing(table: Tabulated) -> Table:
    """Every value of a short table; the likeliest ones, and a summary, of a long one."""
    shown, notes = np.arange(len(table)), []
    if len(table) > _MOST_LISTED:
        shown = np.sort(np.argsort(-table._probs, kind="stable")[: _MOST_LISTED // 2])
        notes.append(
            f"The {len(shown)} likeliest of {len(table):,} values, "
            f"which hold {100 * table._probs[shown].sum():.3g}% of the mass."
        )
        if table.labels is None:
            lower, upper = (_key(plain(end)) for end in table.interval(0.9))
            notes.append(
                f"Mean {as_formula(table.mean())}, sd {table.std():.3g}, "
                f"90% from {lower} to {upper}."
            )
    notes += filter(None, [grid_warning(table)])
    rows = zip(row_names(table._values[shown]), table._probs[shown].tolist(), strict=True)
    return Table({name: {"probability": prob} for name, prob in rows}, notes=notes)


def row_names(values: Array) -> Sequence[Hashable]:
    """The values, with floats shortened to drop their rounding error if that keeps them apart."""
    names = values.tolist()
    if values.dtype == float:
        short = [float(_key(value)) for value in names]
        return short if len(set(short)) == len(names) else names
    return names


def _key(value: Hashable) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
