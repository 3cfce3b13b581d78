"""Results for a reader who is no statistician: percentages, few digits and plain headings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from plainbayes.analyses.result import Result
from plainbayes.display.tables import Row, Table
from plainbayes.display.text import last_place, percent, rounded

if TYPE_CHECKING:
    from matplotlib.axis import Axis

_CHANCES = {
    "prob_best": "Chance of being best",
    "prob_above": "Chance that it is higher",
    "prob_positive": "Chance that it is above 0",
    "prob_within_margin": "Chance that it is within the margin",
}
_IN_ROWS_UNITS = {
    "raw": "Before pooling",
    "unadjusted": "Before adjusting",
    "estimate": "Own estimate",
    "error": "Standard error",
}
_DESCRIPTION = ("mean", "sd", "median", "lower", "upper")


def plain_blocks(result: Result, answer: str, *tables: Table) -> list[str | Table]:
    """What a report shows: the answer, and straight after it the notes that qualify it."""
    notes = [f"Note: {note}" for note in result.notes]
    return [answer, *notes, *filter(None, tables), f"Assumed: {result.assumed}"]


def plain_table(table: Table, heading: str, quantity: str, mass: float, is_share: bool) -> Table:
    """A summary as text: a "lift" or a "difference" has a sign, and a share is a percentage."""
    is_change = quantity in ("lift", "difference")
    scale, unit = (100, " points" if quantity == "difference" else "%") if is_share else (1, "")

    def cells(row: Row) -> dict[str, str]:
        width = scale * (row["upper"] - row["lower"])
        place = min(last_place(width / 2, 2), 0) if width > 0 else None

        def write(value: float | None, unit: str = unit) -> str:
            if value is None:
                return ""
            text = rounded(float(scale * value), place)
            return "+" * (is_change and float(text) > 0) + text.replace("-", "−") + unit

        # A ratio may have no mean.
        found = {quantity.capitalize(): write(row["median" if quantity == "lift" else "mean"])}
        ends = write(row["lower"], unit.removesuffix(" points")), write(row["upper"])
        found[f"Likely range ({100 * mass:.10g}%)"] = " to ".join(ends)
        for name, value in row.items():
            if name in _CHANCES:
                found[_CHANCES[name]] = brief_chance(value)
            elif name in _IN_ROWS_UNITS:
                found[_IN_ROWS_UNITS[name]] = write(value)
            elif name == "expected_loss":
                found["Expected loss"] = rounded(scale * value, place and place - 1)
                found["Expected loss"] += " points" * is_share
            elif name not in _DESCRIPTION:
                found[name.capitalize()] = f"{value:,.15g}"
        return found

    return Table({label: cells(row) for label, row in table.items()}, heading=heading)


def brief_chance(value: float) -> str:
    """A probability, short enough for a cell."""
    return percent(value) if value >= 0.001 else "under 0.1%"


def amount(value: float, is_share: bool) -> str:
    """A loss or a gain, to two digits."""
    if is_share:
        return f"{rounded(100 * value, digits=2)} percentage points"
    return rounded(value, digits=2)


def percent_axis(axis: Axis, sign: str = "%") -> None:
    """Label an axis of shares in hundredths."""
    axis.set_major_formatter(lambda x, _: f"{round(100 * x, 12) + 0:.10g}{sign}".replace("-", "−"))
