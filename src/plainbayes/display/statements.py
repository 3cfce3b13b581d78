"""The kinds of line in a derivation: claims that can be checked, definitions and tables."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Sequence

import numpy as np

from plainbayes.display.formulas import (
    Binding,
    Formula,
    NoValueError,
    Symbol,
    Value,
    as_formula,
    cases,
    listed,
    number,
    template,
    words,
)
from plainbayes.display.latex import spelt
from plainbayes.display.text import printable, width
from plainbayes.numerics import Array

_MOST_WORKED = 8


class Claim(Formula):
    """A chain of sides that are all equal, or all proportional. Its `parts` are the sides.

    After "~", the first side is a quantity and the others are its distribution. After "∝", the
    ratios of the sides are free of the symbols whose keys are in `over`.
    """

    def __init__(self, sign: str, sides: Iterable[object], over: Iterable[Hashable] = ()) -> None:
        self.sign, self.parts, self.over = sign, tuple(map(as_formula, sides)), frozenset(over)
        # A side that reads like the one before is not shown, but it is still claimed.
        first, *others = {side.text: side for side in self.parts}.values()
        shown = [first, *[side.within(Binding.RELATION) for side in others[:-1]], *others[-1:]]
        signs = [sign, *["∝" if sign == "∝" else "="] * len(others)][: len(others)]
        pairs = zip(signs, shown[1:], strict=True)
        self._links = [first, *[template(f" {each} {{}}", None, side) for each, side in pairs]]
        whole = _joined(self._links)
        super().__init__(whole.text, whole.latex, Binding.RELATION)

    def lines(self, most: int) -> list[Formula]:
        """The claim, broken before a sign wherever a line would pass `most` characters."""
        rows = [self._links[:2]]
        for link in self._links[2:]:
            if len(_joined([*rows[-1], link]).text) > most:
                rows.append([])
            rows[-1].append(link)
        return [_joined(row) for row in rows]


def _joined(parts: Sequence[Formula]) -> Formula:
    return Formula("".join(x.text for x in parts), "".join(x.latex for x in parts))


def equal(*sides: object) -> Formula:
    """A chain of equal things."""
    return Claim("=", sides)


def proportional(*sides: object, over: Iterable[Hashable]) -> Formula:
    """A chain of things that differ by factors which are free of some unknowns."""
    return Claim("∝", sides, over)


class Letter(Symbol):
    """A symbol that a derivation brings in: `about` says in words what it is, `sides` in formulas.

    One with no formula is an unknown of its own.
    """

    def __init__(self, name: str, about: str = "", sides: Sequence[Formula] = ()) -> None:
        super().__init__(name)
        self.key, self.about, self.sides = self, about, sides
        self.meaning = sides[0].evaluate if sides else None

    def definition(self, names: Collection[str]) -> Formula:
        """`names` are those that its words may mention."""
        about = Formula(self.about, words(spelt(self.about, names)).latex)
        line = equal(self, *[about] * bool(self.about), *self.sides)
        line.binds = (self,)
        return line


class ByCases(Letter):
    """A letter for "a if b, c if d, else e", which a table defines."""

    def __init__(self, name: str, formula: Formula) -> None:
        super().__init__(name, sides=[formula])

    def definition(self, names: Collection[str]) -> Formula:
        rows, rest = [], self.sides[0]
        while rest.rebuild is cases:
            condition, value, rest = rest.parts
            rows.append([condition, value])
        table = FormulaTable(
            [words("the first case that holds"), self], [*rows, [words("otherwise"), rest]]
        )
        table.parts, table.binds = tuple(self.sides), (self,)
        return table


def worked(formula: Formula, digits: int = 6) -> list[Formula]:
    """The formula; then the same with numbers for its letters; then its value, if it has one."""

    def in_numbers(letter: Symbol) -> Formula:
        value = _value(letter)
        return letter if value is None or np.ndim(value) else number(value, digits)

    value = _value(formula)
    if np.ndim(value) == 1 and formula.symbols() and len(value) <= _MOST_WORKED:
        return [formula, as_formula([number(each, 4) for each in value])]
    if value is None or np.ndim(value) or formula.value is not None:
        return [formula]
    return [formula, formula.replaced(in_numbers), number(value, digits)]


def _value(formula: Formula) -> Value:
    try:
        value = np.asarray(formula.evaluate())
    except NoValueError:
        return None
    return value if value.dtype.kind in "fiu" else None


def matrix(values: Array, digits: int = 4) -> Formula:
    """A small vector or matrix, written out."""
    is_rounding = np.abs(values) < 1e-14 * np.nanmax(np.abs(values))
    shown = np.atleast_2d(np.where(is_rounding & np.isfinite(values).all(), 0, values))
    rows = [[number(value, 6 if values.size < 5 else digits) for value in row] for row in shown]
    text = ", ".join(f"[{listed(row)}]" for row in rows)
    if values.ndim == 1:
        return Formula(text, as_formula(rows[0]).latex).standing_for(lambda _: values)
    latex = r" \\ ".join(" & ".join(cell.latex for cell in row) for row in rows)
    written = Formula(f"[{text}]", rf"\begin{{bmatrix}} {latex} \end{{bmatrix}}")
    return written.standing_for(lambda _: values)


def side_by_side(*lines: Formula) -> Formula:
    """Short lines as one."""
    joined = listed(lines)
    joined.latex = r", \quad ".join(line.latex for line in lines)
    return joined


class FormulaTable(Formula):
    """Rows of formulas under a header. The first `keys` columns say what each row is about."""

    def __init__(
        self,
        header: Sequence[Formula],
        rows: Sequence[Sequence[Formula]],
        keys: int = 1,
    ) -> None:
        self.header, self.rows, self.keys = header, rows, keys
        self.parts = tuple(header)
        cells = [[printable(cell.text) for cell in row] for row in (header, *rows)]
        widths = [max(map(width, column)) for column in zip(*cells, strict=True)]

        def padded(column: int, cell: str) -> str:
            gap = " " * (widths[column] - width(cell))
            return cell + gap if column < keys else gap + cell

        text = "\n".join("  ".join(padded(*each) for each in enumerate(row)) for row in cells)
        head, *body = (" & ".join(cell.latex for cell in row) for row in (header, *rows))
        # The braces keep a row that starts with a bracket from being read as a length.
        lines = r"\rule{0pt}{2.6ex} " + r" \\[3pt] {}".join(body)
        columns = "l" * keys + "r" * (len(header) - keys)
        latex = rf"\begin{{array}}{{{columns}}} {head} \\ \hline {lines} \end{{array}}"
        super().__init__(text, latex, Binding.CASES)

    def __reduce__(self) -> tuple[type[Formula], tuple[object, ...]]:  # type: ignore[override]
        return FormulaTable, (self.header, self.rows, self.keys)
