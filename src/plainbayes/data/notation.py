"""How numbers, outcomes and gaps are written as text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from plainbayes.data.request import Kind, option
from plainbayes.errors import PlainBayesError

ROWS_SAMPLED = 2000
YES = ["yes", "y", "true", "t"]
NO = ["no", "n", "false", "f"]
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-"]
SPACES = " \t\r\n\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
_OTHER_MARK = {".": ",", ",": "."}


class Notation(NamedTuple):
    """How numbers are written: the decimal `mark`, and whether thousands may be set apart."""

    mark: str
    is_grouped: bool

    @property
    def group_marks(self) -> str:
        return f"[{_OTHER_MARK[self.mark]} '’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"

    @property
    def pattern(self) -> str:
        whole = "[0-9]+"
        if self.is_grouped:
            whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{self.group_marks}[0-9]{{3}})+)"
        mark = f"[{self.mark}]"
        return f"^[+-]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:e[+-]?[0-9]{{1,3}})?$"

    def reads(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text) is not None

    def value(self, text: str) -> float:
        """The number in a text that it `reads`."""
        return float(re.sub(self.group_marks, "", text).replace(self.mark, "."))


def choose_notation(
    samples: Iterable[tuple[Any, Kind]], separator: str | None, decimal: str | None
) -> Notation:
    """The notation that the sampled cells show. A later cell in another one is an error."""
    if decimal is not None:
        if decimal not in _OTHER_MARK:
            raise PlainBayesError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
        return Notation(decimal, True)
    texts = {
        (str(cell).strip(SPACES + "\N{MINUS SIGN}").lower(), kind.is_whole)
        for cell, kind in samples
    }
    marked = {(text, is_whole) for text, is_whole in texts if not text.lstrip("+-").isdigit()}
    point, comma = ({c for c in marked if Notation(mark, True).reads(c[0])} for mark in ".,")
    if point == comma:
        mark = _mark_by_custom(sorted(c for c in point if re.search("[.,]", c[0])), separator)
    else:
        mark = "." if len(point) >= len(comma) else ","
        # The true numbers of a workbook come with a point, whatever its text cells have.
        if separator == "" and mark == "," and (pointed := [x for x, _ in point if "." in x]):
            raise _doubt(min(pointed))
    plain = Notation(mark, False)
    return Notation(mark, any(not plain.reads(text) for text, _ in point | comma))


def _mark_by_custom(doubtful: list[tuple[str, bool]], separator: str | None) -> str:
    """The decimal mark, if the only signs of it are such as 1,234, which each notation reads."""
    counts = [text for text, is_whole in doubtful if is_whole]
    if separator == ";":
        # Such files are written with either mark, and 1,000 is a whole number with both.
        counts = [text for text in counts if not text.endswith("000")]
        if counts or not doubtful:
            return "." if counts and "," in counts[0] else ","
    elif separator == "," or "," in "".join(counts):
        return "."
    elif all("." in text for text, _ in doubtful) and not (separator and counts):
        return "."  # But between tabs, the count 1.000 may be one or a thousand.
    raise _doubt(doubtful[0][0])


def _doubt(text: str) -> PlainBayesError:
    return PlainBayesError(
        f"It is not clear whether the mark in {text!r} sets off decimals or "
        f"thousands. Give the decimal mark: {option('decimal', ',')}, or '.'."
    )
