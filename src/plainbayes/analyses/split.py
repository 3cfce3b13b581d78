"""Whether the arms' sizes fit the shares that were intended: a check for sample ratio mismatch."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from plainbayes.analyses.arguments import POSITIVE, share
from plainbayes.analyses.reading import as_several
from plainbayes.data.request import Totals
from plainbayes.display.text import percent
from plainbayes.distributions import Binomial
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array

# Shares in the order of the arms or by their names, or text such as "50,50" or "A=9,B=1".
Split = Mapping[str, float] | Sequence[float] | str

# How often a sound experiment may be called into doubt.
FALSE_ALARMS = 1e-3


def note_on_split(split: Split, totals: Totals) -> str:
    """A warning, or "". Each arm's size, over all segments, is Binomial if all is well."""
    counts: dict[str, float] = {}
    sizes = totals.sums.get("trials", totals.sums["rows"])
    for cell, size in zip(totals.labels, sizes.tolist(), strict=True):
        counts[cell[-1]] = counts.get(cell[-1], 0) + size
    if "trials" not in totals.sums and sizes.max() == 1:
        raise PlainBayesError("--split counts each arm's rows, so it needs a row for each user.")
    arms, sizes = list(counts), np.array(list(counts.values()))
    shares = _shares(split, arms)
    expected = Binomial(sizes.sum(), shares)
    tails = np.minimum(expected.cdf(sizes), expected.sf(sizes - 1))
    # Either tail of any arm counts; but of two arms, each is the other's mirror.
    worst, tests = tails.argmin(), 2 if len(arms) == 2 else 2 * len(arms)
    if (chance := tests * tails[worst]) >= FALSE_ALARMS:
        return ""
    return (
        f"The arms' sizes do not fit the split: {arms[worst]!r} has {sizes[worst]:,.0f} of "
        f"{sizes.sum():,.0f}, or {100 * sizes[worst] / sizes.sum():.4g}%, where "
        f"{100 * shares[worst]:.4g}% was intended. The chance of such a mismatch is "
        f"{percent(chance)}. Users may have been lost or assigned wrongly, which would bias the "
        "answer."
    )


def _shares(split: Split, arms: list[str]) -> Array:
    """The share of each arm, in order. They add up to 1."""
    pairs: Sequence[tuple[str, float | str]]
    if hasattr(split, "items"):  # A pandas Series has names too.
        pairs = [(str(name), share) for name, share in split.items()]
    elif isinstance(split, str) and "=" in split:
        pairs = re.findall(r"\s*(.+?)\s*=([^,=]*)(?:,|$)", split)
    else:
        parts = re.split("[,/:]", split) if isinstance(split, str) else list(as_several(split))
        pairs = list(zip(arms, parts, strict=True)) if len(parts) == len(arms) else []
    if sorted(name for name, _ in pairs) != sorted(arms):
        raise PlainBayesError(
            f"The split needs one share for each of the arms {', '.join(map(repr, arms[:30]))}. "
            "Give them in that order, as in 50,50, or by name, as in A=90,B=10."
        )
    given = {name: share(part, "Each share of the split", POSITIVE) for name, part in pairs}
    return np.array([given[arm] for arm in arms]) / sum(given.values())
