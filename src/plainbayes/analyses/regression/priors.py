"""The priors that a user gives by the names of rows, and a record of all that are used."""

from __future__ import annotations

import re
from collections.abc import Mapping

from plainbayes.analyses.regression.variables import listing
from plainbayes.display.text import rounded
from plainbayes.distributions import Distribution
from plainbayes.errors import PlainBayesError

_MOST_IN_WORDS = 12
CENTRED = " (centred)"


class Priors:
    """Those `given`, and those `used`, by the name of the unknown in the model."""

    def __init__(self, given: Mapping[str, Distribution] | None) -> None:
        if not isinstance(given := {} if given is None else given, Mapping):
            raise PlainBayesError("priors must be a dict, such as {'slopes': pb.Normal(0, 1)}.")
        for name, prior in given.items():
            if not isinstance(prior, Distribution) or prior.shape:
                raise PlainBayesError(
                    f"The prior of {name!r} must be one distribution, such as pb.Normal(0, 1)."
                )
        self._given = {_unspaced(name): (name, prior) for name, prior in given.items()}
        self._asked: dict[str, str] = {}
        self.used: dict[str, Distribution] = {}

    def find(self, *names: str) -> Distribution | None:
        """What was given for the first of these names that has a prior."""
        self._asked |= {_unspaced(name): name for name in names}
        found = (self._given[key][1] for key in map(_unspaced, names) if key in self._given)
        return next(found, None)

    def refuse_unused(self) -> None:
        for key in self._given.keys() - self._asked.keys():
            raise PlainBayesError(
                f"There is no row {self._given[key][0]!r} to give a prior to. This model takes "
                f"priors for {listing(list(self._asked.values()), 40)}."
            )

    def in_words(self) -> str:
        """The priors that are used, with those that are alike together."""
        alike: dict[str, list[str]] = {}
        for name, prior in self.used.items():
            text = re.sub(r"\d+\.\d+(e[-+]\d+)?", _shortened, repr(prior))
            alike.setdefault(text, []).append(name)
        parts = [f"{_some(names, ', ')} ~ {prior}" for prior, names in alike.items()]
        is_centred = any(name.endswith(CENTRED) for name in self.used)
        return f"{_some(parts, '; ')}." + is_centred * " Centred is at the predictors' averages."


def _shortened(number: re.Match[str]) -> str:
    return min(number[0], rounded(float(number[0]), digits=3), key=len)


def _some(items: list[str], separator: str) -> str:
    if len(items) > _MOST_IN_WORDS:
        half = _MOST_IN_WORDS // 2
        items = [*items[:half], f"… {len(items) - 2 * half:,} more …", *items[-half:]]
    return separator.join(items)


def _unspaced(name: str) -> str:
    return "".join(str(name).split())
