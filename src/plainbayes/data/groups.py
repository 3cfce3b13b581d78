"""Sums over parts of groups, gathered under labels as people would type and sort them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from plainbayes.data.notation import MISSING_LABEL
from plainbayes.data.request import Record, as_text
from plainbayes.numerics import Array


class Groups:
    """The groups of some parts, given each part's keys. Spaces around a key do not matter."""

    def __init__(self, keys: Sequence[Record]) -> None:
        names = [tuple(map(_label, row)) for row in keys]
        words = sorted(dict.fromkeys(word for name in names for word in name), key=_natural)
        rank = {word: i for i, word in enumerate(words)}
        self.labels = sorted(dict.fromkeys(names), key=lambda name: [rank[word] for word in name])
        place = {label: i for i, label in enumerate(self.labels)}
        self.are_named = not any(word.lower() in MISSING_LABEL for word in words)
        self._group_of = np.array([place[name] for name in names], int)

    def sum(self, values: Array) -> Array:
        """For each group, the sum of its parts' values."""
        return np.bincount(self._group_of, values, len(self.labels))

    def spread(self, size: Array, centre: Array, gap: Array, square: Array) -> dict[str, Array]:
        """Each group's "mean", and "squares" about it, which keep their digits for 1.7e9 ± 1.

        A part of `size` values has the sums `gap` and `square` of their deviations from `centre`.
        The parts are merged as in the parallel variance algorithm of Chan, Golub and LeVeque.
        """
        index = self._group_of
        origin = centre[np.unique(index, return_index=True)[1]]
        offset = centre - origin[index] + gap / size
        shift = self.sum(size * offset) / self.sum(size)
        squares = np.maximum(square - gap**2 / size, 0) + size * (offset - shift[index]) ** 2
        return {"mean": origin + shift, "squares": self.sum(squares)}


def note_look_alikes(labels: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """A note if two labels in a column differ only as a slip in typing would make them."""
    for column in zip(*labels, strict=True):
        first_like: dict[str, str] = {}
        for word in column:
            plain = (
                "".join(unicodedata.normalize("NFKC", word).casefold().split())
                .strip('"')
                .rstrip(".")
            )
            if (other := first_like.setdefault(plain, word)) != word:
                return (
                    f"{other!r} and {word!r} look alike, but are spelled differently, and are "
                    "taken as two groups. If they are one, spell them the same way.",
                )
    return ()


def _label(cell: object) -> str:
    """A cell as a label. Nobody can see which kind of space it has."""
    return as_text(cell).strip().replace("\N{NO-BREAK SPACE}", " ")


def _natural(word: str) -> tuple[str, str]:
    """The order in which "arm 2" comes before "arm 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), word.casefold()), word
