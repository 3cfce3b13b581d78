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
        names = [tuple(map(as_label, row)) for row in keys]
        words = sorted(dict.fromkeys(word for name in names for word in name), key=natural_order)
        rank = {word: i for i, word in enumerate(words)}
        self.labels = sorted(dict.fromkeys(names), key=lambda name: [rank[word] for word in name])
        place = {label: i for i, label in enumerate(self.labels)}
        self.are_named = not any(word.lower() in MISSING_LABEL for word in words)
        self._group_of = np.array([place[name] for name in names], int)

    def sum(self, values: Array) -> Array:
        """For each group, the sum of its parts' values, which lie along the first axis."""
        return sums_by(self._group_of, values)

    def spread(
        self, size: Array, centres: Array, gaps: Array, products: Array, cubes: Array
    ) -> dict[str, Array]:
        """Each group's "means", the "products" of deviations from them, and the "skew" of the
        first mean. They keep their digits for 1.7e9 ± 1.

        A part of `size` rows has the sums of their `gaps` from its `centres`, of the `products` of
        those in pairs, and of the first one's `cubes`. The parts are merged as in the parallel
        variance algorithm of Chan, Golub and LeVeque.
        """
        index, size = self._group_of, size[:, None]
        origin = centres[np.unique(index, return_index=True)[1]]
        offset = centres - origin[index] + gaps / size
        shift = self.sum(size * offset) / self.sum(size)
        apart = offset - shift[index]
        within = products - outer(gaps / size, gaps)
        # A column that is constant leaves only rounding.
        varies = np.einsum("pii->pi", within) > 1e-9 * np.einsum("pii->pi", products)
        within *= outer(varies, varies)
        merged = self.sum(within + outer(size * apart, apart))
        with np.errstate(all="ignore"):
            step, squares = apart[:, 0], merged[:, 0, 0]
            cubes = self.sum(cubes + step * (3 * within[:, 0, 0] + size[:, 0] * step**2))
            return {"means": origin + shift, "products": merged, "skew": cubes / squares**1.5}


def sums_by(index: Array, values: Array) -> Array:
    """For each number in `index`, from 0 up, the sum of the rows of `values` that have it."""
    sums = np.zeros((index.max(initial=-1) + 1, *values.shape[1:]))
    np.add.at(sums, index, values)
    return sums


def outer(first: Array, second: Array) -> Array:
    """The outer product of each pair of rows."""
    return first[:, :, None] * second[:, None, :]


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


def as_label(cell: object) -> str:
    """A cell as a label. Nobody can see which kind of space it has, or how an é is encoded."""
    return unicodedata.normalize("NFC", as_text(cell)).strip().replace("\N{NO-BREAK SPACE}", " ")


def natural_order(word: str) -> tuple[str, str]:
    """The order in which "arm 2" comes before "arm 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), word.casefold()), word
