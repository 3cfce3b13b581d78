"""How numbers, outcomes and missing values are written as text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from plainbayes.data.request import Kind, option
from plainbayes.errors import PlainBayesError

YES = ["yes", "y", "true", "t"]
NO = ["no", "n", "false", "f"]
# What a spreadsheet shows in place of a value that it could not work out.
_FAILED_FORMULAS = [
    "#n/a", "#ref!", "#div/0!", "#value!", "#name?", "#num!", "#null!", "#spill!", "#calc!",
    "#error!",
]  # fmt: skip
MISSING_LABEL = ["", *_FAILED_FORMULAS]
MISSING_NUMBER = [*MISSING_LABEL, "na", "n/a", "nan", "null", "none", "<na>", "-"]
SPACES = " \t\r\n\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
_INNER_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_OTHER_MARK = {".": ",", ",": "."}


class Notation(NamedTuple):
    """The decimal `mark`, whether thousands may be set apart, and the `currency` sign, if any."""

    mark: str
    is_grouped: bool = True
    currency: str = ""

    @property
    def pattern(self) -> str:
        """A regular expression for a number, in the syntax that all engines share."""
        whole, mark = "[0-9]+", f"[{self.mark}]"
        if self.is_grouped:
            whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{self._group_marks}][0-9]{{3}})+)"
        number = f"(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:e[+-]?[0-9]{{1,3}})?"
        if not self.currency:
            return f"^[+-]?{number}$"
        unit = f"[{_INNER_SPACES}]?[{self.currency}][{_INNER_SPACES}]?"
        return f"^(?:[+-]?(?:{unit})?|{unit}[+-]){number}(?:{unit})?$"

    @property
    def ornaments(self) -> str:
        """A regular expression for the characters of a number that do not change its value."""
        return f"[{self._group_marks}{self.currency}]"

    @property
    def _group_marks(self) -> str:
        return f"{_OTHER_MARK[self.mark]}'’{_INNER_SPACES}"

    def reads(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text) is not None

    def advice(self, text: str) -> str:
        """What each decimal mark would make of a text, so that the user can choose."""
        readings = []
        for mark in _OTHER_MARK:
            other = Notation(mark, currency=self.currency)
            if other.reads(text):
                value = float(re.sub(other.ornaments, "", text).replace(mark, "."))
                readings.append(f"{option('decimal', mark)} reads {text!r} as {value:.15g}")
        return "; ".join(readings)


def choose_notation(
    samples: Iterable[tuple[str, Kind]], separator: str | None, decimal: str | None
) -> Notation:
    """The notation that the sampled cells show. A later cell in another one is an error.

    `separator` is that of a text file, "" for a workbook, and None for a dataframe.
    """
    texts = {
        (text.strip(SPACES + "\N{MINUS SIGN}").lower(), kind.is_whole) for text, kind in samples
    }
    currency = _currency("".join(text for text, _ in texts))
    if decimal is not None:
        if decimal not in _OTHER_MARK:
            raise PlainBayesError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
        return Notation(decimal, currency=currency)
    point, comma = (
        {cell for cell in texts if notation.reads(cell[0])}
        for notation in (Notation(mark, currency=currency) for mark in ".,")
    )
    if point != comma:
        mark = "." if len(point) >= len(comma) else ","
        # The true numbers of a workbook come with a point, whatever its text cells have.
        if separator == "" and mark == "," and (pointed := [x for x, _ in point if "." in x]):
            raise _ambiguous(min(pointed), currency)
        return Notation(mark, currency=currency)
    ambiguous = sorted(cell for cell in point if re.search("[.,]", cell[0]))
    if not (mark := _mark_by_custom(ambiguous, separator)):
        raise _ambiguous(ambiguous[0][0], currency)
    # Until something settles the mark, a later 1,250 must not be read either way.
    plain = Notation(mark, False, currency)
    return plain._replace(is_grouped=separator == "," or not all(plain.reads(x) for x, _ in point))


def _currency(text: str) -> str:
    signs = sorted(sign for sign in set(text) if unicodedata.category(sign) == "Sc")
    if len(signs) > 1:
        raise PlainBayesError(
            f"The amounts mix {' and '.join(signs)}. Convert them to one of these."
        )
    return "".join(signs)


def _mark_by_custom(ambiguous: list[tuple[str, bool]], separator: str | None) -> str:
    """The decimal mark, or "", if its only signs are such as 1,234, which each notation reads."""
    counts = [text for text, is_whole in ambiguous if is_whole]
    if separator == ";":
        # Such files are written with either mark, and 1,000 is a whole number with both.
        counts = [text for text in counts if not text.endswith("000")]
        if counts or not ambiguous:
            return "." if counts and "," in counts[0] else ","
    elif separator == "," or "," in "".join(counts):
        return "."
    elif all("." in text for text, _ in ambiguous) and not (separator and counts):
        return "."  # But between tabs, the count 1.000 may be one or a thousand.
    return ""


def _ambiguous(text: str, currency: str) -> PlainBayesError:
    return PlainBayesError(
        f"It is not clear whether the mark in {text!r} sets off decimals or thousands. "
        f"Give the decimal mark: {Notation('.', currency=currency).advice(text)}."
    )
