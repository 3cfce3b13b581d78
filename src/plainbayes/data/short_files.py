"""A shortcut for a short file with no flaw, which is added up sooner than an engine can load."""

from __future__ import annotations

import math
from itertools import islice

import numpy as np

from plainbayes.data.groups import Groups
from plainbayes.data.notation import NO, ROWS_SAMPLED, SPACES, YES, Notation, choose_notation
from plainbayes.data.request import Kind, Options, Request, Totals, find_columns
from plainbayes.data.sources import Source
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array

_MOST_ROWS = ROWS_SAMPLED
_OUTCOMES = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)


def totals_if_short(source: Source, request: Request, options: Options) -> Totals | None:
    """What the engine would give; or None, to leave it a long file or anything out of order."""
    rows = _rows_if_few(source, min(_MOST_ROWS, request.ceiling.rows))
    if not rows:
        return None
    count = len(request.labels)
    texts = dict(zip(request.numbers, list(zip(*rows, strict=True))[count:], strict=True))
    kinds = {role: kind for role, (_, kind) in request.numbers.items()}
    sample = ((text, kinds[role]) for role in texts for text in texts[role])
    notation = choose_notation(sample, source.separator, options.decimal)
    numbers = {role: _numbers(texts[role], kinds[role], notation) for role in texts}
    column = numbers.__getitem__
    checks = [_fits(numbers[role], kinds[role]) for role in numbers]
    if not np.all(checks + [rule.holds(column) for rule in request.rules]):
        return None
    keys = [row[:count] for row in rows] if count else np.transpose([*numbers.values()]).tolist()
    groups, ones = Groups(keys), np.ones(len(rows))
    if not groups.are_named:
        return None
    tallies = {name: holds(column) for name, holds in request.tallies.items()}
    sums = {name: groups.sum(x) for name, x in {"rows": ones, **numbers, **tallies}.items()}
    if request.spread:
        sums |= groups.spread(ones, numbers[request.spread], 0, 0)
    return Totals(groups.labels, sums)


def _rows_if_few(source: Source, most: int) -> list[list[str]]:
    """The wanted cells of a lone text file or workbook, or none if it has more rows than `most`."""
    if len(source.sheets) != 1:
        return []
    (sheet,) = source.sheets
    positions = find_columns(source.wanted, sheet.header, sheet.name)
    try:
        rows = [[row[i] for i in positions] for row in islice(sheet.even_rows(), most + 1)]
    except PlainBayesError:
        return []
    return rows if len(rows) <= most else []


def _numbers(texts: tuple[str, ...], kind: Kind, notation: Notation) -> Array:
    def number(text: str) -> float:
        word = text.strip(SPACES).lower()
        if notation.reads(word):
            return notation.value(word)
        return _OUTCOMES.get(word, math.nan) if kind.is_whole else math.nan

    values = {text: number(text) for text in set(texts)}
    return np.array([values[text] for text in texts])


def _fits(numbers: Array, kind: Kind) -> Array:
    is_within = (numbers >= kind.least) & (numbers <= kind.most)
    return is_within & (numbers == np.floor(numbers)) if kind.is_whole else is_within
