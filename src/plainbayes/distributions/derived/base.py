"""What the distributions that are a function of others have in common."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainbayes.distributions.arguments import everywhere, plain, whole_edge
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.tables.conversion import is_whole
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.numerics import Array


class Derived(Distribution):
    """A distribution built from others, which writes both of its tails once, as logs."""

    def _log_tail(self, x: Array, upper: bool) -> Any:
        """log P(X > x) if `upper`, else log P(X ≤ x)."""
        raise NotImplementedError

    def _logcdf(self, x: Array) -> Any:
        return self._log_tail(x, upper=False)

    def _logsf(self, x: Array) -> Any:
        return self._log_tail(x, upper=True)

    def _cdf(self, x: Array) -> Any:
        return np.exp(self._log_tail(x, upper=False))

    def _sf(self, x: Array) -> Any:
        return np.exp(self._log_tail(x, upper=True))

    def _edges(self, lower: Any, upper: Any) -> tuple[Any, Any]:
        convert = whole_edge if self.is_discrete and is_whole(self) else plain
        return convert(lower), convert(upper)

    def _refuse_density(self) -> PlainBayesError:
        return PlainBayesError(
            f"{self!r} is partly continuous, and partly piled on single values, so it has no "
            "density. Use its cdf, quantiles, moments or draws."
        )


def is_infinite(edge: Any) -> bool:
    """Whether an edge is known to be infinite, for every member of a batch."""
    return not isinstance(edge, Expression) and everywhere(abs(edge) == np.inf)
