"""A table of results, for terminals, notebooks and dataframes."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

from plainbayes.display.text import Cell, last_place, printable, rounded, width

# A row's cells by column. Which are numbers depends on the table.
Row = Mapping[str, Any]

_MOST_ROWS, _LINE_WIDTH = 40, 100
_ROWS_AT_EACH_END = 10
_DIGITS_OF_SPREAD = 3
_USUAL_DIGITS, _MOST_DIGITS = 4, 7
_GAP, _UNKNOWN = "…", "?"


class Table(Mapping):
    """Rows of numbers, which print with only the digits that mean something.

    `table[row][column]` is the number in full.

    Parameters
    ----------
    rows
        For each label, its value in each column. One with an `error` shows no digit below that,
        and shows as "?" if that is more than both it and the row's "sd".
    errors
        For each label, the absolute error of that row's numbers. No digit below it is shown, nor
        any below the third digit of the row's spread (its "sd", or "upper" less "lower").
    notes
        Sentences to print under the table.
    unscaled
        Columns that are not in the row's units, such as a probability beside a mean.
    heading
        What stands above the labels.

    Examples
    --------
    >>> print(Table({"r": {"mean": 160.0012, "sd": 39.9987}}))
        mean    sd
    r  160.0  40.0
    """

    def __init__(
        self,
        rows: Mapping[Any, Row],
        errors: Mapping[Any, float] | None = None,
        notes: Iterable[str] = (),
        *,
        unscaled: Collection[str] = (),
        heading: str = "",
    ) -> None:
        self.rows, self.errors = rows, errors or {}
        self.notes, self.unscaled, self.heading = tuple(notes), unscaled, heading

    def __getitem__(self, label: Hashable) -> Row:
        return self.rows[label]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> list[str]:
        """The names of the columns, in order."""
        return list(dict.fromkeys(column for row in self.rows.values() for column in row))

    def to_dict(self) -> dict[Hashable, Row]:
        """Every number in full, as `{row: {column: value}}`. One that shows as "?" is None."""
        return {
            label: {column: None if _is_unsure(row, column) else x for column, x in row.items()}
            for label, row in self.rows.items()
        }

    def to_frame(self, kind: Any = "pandas") -> Any:
        """The table as a dataframe, with the labels in a first column called "name".

        `kind` is a dataframe to be like, or a library or its name: "pandas", "polars", "pyarrow",
        "duckdb", "dask" or "pyspark".
        """
        from plainbayes.display.frames import as_frame

        rows = self.to_dict().values()
        columns = {name: [row.get(name) for row in rows] for name in self.columns}
        return as_frame({"name": [str(label) for label in self.rows], **columns}, kind)

    def cells(self, most_rows: int | None = _MOST_ROWS) -> list[list[str]]:
        """The header and the rows as text; a table of more than `most_rows` loses its middle."""
        labels, columns = list(self.rows), self.columns
        if most_rows is None or len(labels) <= most_rows:
            body = [self._cells_of(label, columns) for label in labels]
        else:
            end = min(_ROWS_AT_EACH_END, most_rows // 2)
            shown = labels[:end] + labels[len(labels) - end :]
            body = [self._cells_of(label, columns) for label in shown]
            body.insert(end, [f"{_GAP} {len(labels) - 2 * end:,} more"] + [_GAP] * len(columns))
        return [[*map(printable, [self.heading, *columns])], *body]

    def text(self, most_rows: int | None = _MOST_ROWS) -> str:
        """The table in aligned columns, and its notes; `most_rows=None` shows every row."""
        cells = self.cells(most_rows)
        widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
        lines = []
        for row in cells:
            pads = [" " * (room - width(cell)) for cell, room in zip(row, widths, strict=True)]
            numbers = [pad + cell for pad, cell in zip(pads[1:], row[1:], strict=True)]
            lines.append("  ".join([row[0] + pads[0], *numbers]).rstrip())
        return "\n".join([*lines, *map(printable, self.notes)])

    def html(self, most_rows: int | None = _MOST_ROWS) -> str:
        """The table and its notes as HTML."""
        import html

        header, *body = [[html.escape(cell) for cell in row] for row in self.cells(most_rows)]
        lines = ["<table>", "<thead><tr>", *(f"<th>{cell}</th>" for cell in header)]
        lines.append("</tr></thead><tbody>")
        for label, *cells in body:
            numbers = "".join(f"<td>{cell}</td>" for cell in cells)
            lines.append(f'<tr><th style="text-align:left">{label}</th>{numbers}</tr>')
        lines.append("</tbody></table>")
        lines += [f"<p>{html.escape(printable(note))}</p>" for note in self.notes]
        # The classes keep a notebook from reading two dollar signs as mathematics.
        return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(lines) + "</div>"

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return self.html()

    def shown(self, label: Hashable, column: str) -> str:
        """One number as the table prints it."""
        row = self.rows[label]
        if _is_unsure(row, column):
            return _UNKNOWN
        place = None if column in self.unscaled else self._last_sure_place(label)
        # A number far outside a very narrow interval has no use for that interval's digits.
        value = _as_float(row.get(column))
        distance = min(abs(value - _as_float(row.get("lower"))), abs(value))
        if place is not None and 0 < distance < math.inf:
            place = max(place, min(last_place(distance, _MOST_DIGITS), 0))
        error = getattr(row.get(column), "error", 0.0)
        if 0 < error < math.inf and 0 < abs(value) < math.inf:
            usual = last_place(value, _USUAL_DIGITS) if place is None else place
            place = sure if (sure := math.ceil(math.log10(error))) > usual else place
        return rounded(row.get(column), place)

    def _cells_of(self, label: Hashable, columns: list[str]) -> list[str]:
        return [printable(label), *(self.shown(label, column) for column in columns)]

    def _last_sure_place(self, label: Hashable) -> int | None:
        row = self.rows[label]
        sd, lower, upper = (_as_float(row.get(column)) for column in ("sd", "lower", "upper"))
        # With heavy tails the sd can dwarf the interval, whose ends still need their digits.
        spreads = [spread for spread in (sd, upper - lower) if 0 < spread < math.inf]
        sizes = [abs(x) for x in map(_as_float, row.values()) if 0 < abs(x) < math.inf]
        error = self.errors.get(label, 0.0)
        places = [math.ceil(math.log10(error))] if 0 < error < math.inf else []
        if spreads:
            places.append(min(last_place(min(spreads), _DIGITS_OF_SPREAD), 0))
        elif places and sizes:
            places.append(last_place(min(sizes), 6))
        return max(places, default=None)


def wrapped(text: str) -> str:
    """A paragraph as it is printed."""
    return textwrap.fill(
        printable(text), _LINE_WIDTH, break_long_words=False, break_on_hyphens=False
    )


def _is_unsure(row: Row, column: str) -> bool:
    error = getattr(row.get(column), "error", 0.0)
    return error > 0 and error > max(abs(row[column]), _as_float(row.get("sd", math.inf)))


def _as_float(value: Cell) -> float:
    return float(value) if isinstance(value, Real) else math.nan
