"""How much work an answer is worth. Work is counted in numbers evaluated, so runs all agree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from plainbayes.numerics.tolerances import FAIR_ERROR

# The work of about a second.
SECOND = 5e7
_FOR_FAIR, _FOR_POOR, _FOR_TOL = 1 * SECOND, 6 * SECOND, 15 * SECOND


@dataclass
class Budget:
    """The default one counts nothing, and so allows anything."""

    # The work that the integrand has taken so far, and that of one more point.
    meter: Callable[[], float] = float
    work: float = 0.0
    # Whether the user set an aim that a fair answer would miss.
    is_strict: bool = False
    spent: float = 0.0

    @property
    def most(self) -> float:
        """The work past which even a search, or a first estimate, is given up."""
        return 2 * (_FOR_TOL if self.is_strict else _FOR_POOR)

    def left(self, error: float) -> float:
        """What it is worth spending yet, to better an answer with this error."""
        whole = _FOR_TOL if self.is_strict else _FOR_FAIR if error <= FAIR_ERROR else _FOR_POOR
        return whole - self.spent
