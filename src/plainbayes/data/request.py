"""What to read from a table, how, and what comes back."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypedDict

from plainbayes.errors import PlainBayesError
from plainbayes.limits import MAX_GROUPS_READ
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from narwhals import Expr
    from narwhals.typing import IntoFrame

# A dataframe of any library, or a path or a glob.
Data: TypeAlias = "IntoFrame | str | os.PathLike[str]"
# A row that comes back from an engine, whose cells may be of any type.
Record = tuple[Any, ...]
# A value for each row, as a function of `col`, where `col(role)` is a column of numbers.
Term = Callable[[Callable[[str], "Expr"]], "Expr"]

LARGEST_COUNT = 2.0**53
# Squares of larger numbers would overflow.
LARGEST_NUMBER = 1e150
_MOST_NAMES_LISTED = 30
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\.?([eE][-+]?\d+)?\s*")


class Kind(NamedTuple):
    """The numbers that a column may hold. If it `takes_words`, or is whole, "yes" is 1."""

    meaning: str
    least: float
    most: float
    is_whole: bool
    takes_words: bool = False


OUTCOME = Kind("yes or no, true or false, 1 or 0 (for counts, name the trials too)", 0, 1, True)
COUNT = Kind("a whole number, 0 or more", 0, LARGEST_COUNT, True)
AMOUNT = Kind("a finite number, 0 or more", 0, LARGEST_NUMBER, False)
MEASUREMENT = Kind("a finite number", -LARGEST_NUMBER, LARGEST_NUMBER, False)


class Rule(NamedTuple):
    """A condition on every row, and the `breach` of it in words, with `{role}` for a column."""

    holds: Term
    breach: str


class GroupLimit(NamedTuple):
    """The most groups that may come back from a query, and what to say if there are more."""

    groups: int
    refusal: str


class Request(NamedTuple):
    """The totals that an analysis needs.

    Attributes
    ----------
    labels
        The columns whose values name a group. With none, a group is the rows that have the same
        numbers, and those are its labels.
    numbers
        For each role, such as "successes", its column and what that may hold. Each is summed.
    rules
        Checks between the numbers of a row.
    terms
        Further values to sum, such as squares. A condition counts the rows that meet it.
    spread
        The roles or terms whose deviations from the group's mean are multiplied and summed too.
    limit
        On the groups that come back, before flawed rows are left out.
    """

    labels: Sequence[str]
    numbers: Mapping[str, tuple[str, Kind]] = {}
    rules: Sequence[Rule] = ()
    terms: Mapping[str, Term] = {}
    spread: Sequence[str] = ()
    limit: GroupLimit = GroupLimit(
        MAX_GROUPS_READ,
        f"The table has more than {MAX_GROUPS_READ:,} groups. "
        "Check that the column names groups and not single rows.",
    )

    @property
    def columns(self) -> list[str]:
        """The names of all the columns, labels first."""
        return [*self.labels, *(name for name, _ in self.numbers.values())]


class Totals(NamedTuple):
    """What comes back from a table: one entry a group, in the order of their labels.

    `sums` has an array for "rows", for each role and each term, and those of `Groups.spread` if
    the request has a `spread`. `notes` say what was left out.
    """

    labels: list[tuple[str, ...]]
    sums: dict[str, Array]
    notes: tuple[str, ...] = ()


class Options(TypedDict, total=False):
    """How to read a table. Every analysis that takes one takes these as keywords.

    Attributes
    ----------
    skip_missing
        Leave out the rows with a missing value, and report how many, instead of raising.
    keep_totals
        Take a row that looks like the total of the others as data.
    encoding
        Of a text file; the default is UTF-8.
    decimal
        The decimal mark, "." or ",", where the numbers themselves do not show it.
    sheet
        Of a workbook; the default is the first visible sheet that has the columns.
    """

    skip_missing: bool
    keep_totals: bool
    encoding: str | None
    decimal: str | None
    sheet: str | None


def option(name: str, value: str | int = True) -> str:
    """An option as a message names it, for the command line and for Python."""
    flag = "--" + name.replace("_", "-") + ("" if value is True else f" {value}")
    return f"{flag} ({name}={value!r} in Python)"


def as_text(value: object) -> str:
    """A cell as it would be typed: 7 and not 7.0, and nothing for a missing one."""
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def is_number(text: str) -> bool:
    """Whether a text looks like a number, and so not like a name or a path."""
    return _NUMBER.fullmatch(text) is not None


def simplified(name: str) -> str:
    """A header without its case and spacing."""
    return re.sub(r"[\s_\ufeff]+", "", unicodedata.normalize("NFC", str(name))).casefold()


def find_columns(wanted: Sequence[str], header: Sequence[str], where: str) -> list[int]:
    """The position in `header` of each wanted column. A name typed exactly is preferred."""
    positions = []
    for name in wanted:
        alike = [i for i, cell in enumerate(header) if simplified(cell) == simplified(name)]
        found = [i for i in alike if header[i] == name] or alike
        if not found:
            names = [repr(cell) for cell in header if cell != ""]
            more = ", …" if len(names) > _MOST_NAMES_LISTED else ""
            raise PlainBayesError(
                f"There is no column {name!r} in {where}. "
                f"Its columns are {', '.join(names[:_MOST_NAMES_LISTED]) or 'none'}{more}."
            )
        if len(found) > 1:
            raise PlainBayesError(
                f"{len(found)} columns of {where} are called {name!r}. Rename all but one."
            )
        positions.append(found[0])
    return positions
