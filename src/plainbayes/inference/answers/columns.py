"""The marginals of a table that has many rows and a few columns, found a column at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.inference.answers.batches import Batch
from plainbayes.numerics import Array, Numbers


class ByColumns(Batch):
    def __init__(self, columns: list[Distribution]) -> None:
        super().__init__(columns)
        self.shape = self.shape[::-1]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return super().__getitem__(index)
        return self._at(np.arange(math.prod(self.shape)).reshape(self.shape)[index])

    def _at(self, cells: Array) -> Distribution:
        if cells.ndim:
            return Batch([self._at(cell) for cell in cells])
        row, column = divmod(int(cells), len(self.members))
        return self.members[column][row]

    def _each(self, question: Callable[[Distribution], Numbers]) -> Array:
        return np.stack([np.broadcast_to(question(x), x.shape) for x in self.members], axis=-1)

    def _answers(self, hook: str, x: Array) -> Array:
        columns = np.moveaxis(np.broadcast_to(x, np.broadcast_shapes(x.shape, self.shape)), -1, 0)
        pairs = zip(self.members, columns, strict=True)
        return np.stack([getattr(member, hook)(own) for member, own in pairs], axis=-1)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.stack([member.raw_sample(shape[:-1], rng) for member in self.members], axis=-1)
