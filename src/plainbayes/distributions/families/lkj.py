from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import as_floats, plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.parameterised import Interval, Parameter, ParameterMap
from plainbayes.distributions.parametric.constraints import Argument, correlation, positive
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask, within


class LKJ(Distribution):
    """A correlation matrix R with density ∝ det(R)^(eta − 1). A larger `eta` favours weak ones.

    Its partial correlations along a C-vine are independent Betas, stretched to lie from −1 to 1
    (Lewandowski, Kurowicka and Joe, 2009).

    Examples
    --------
    >>> round(LKJ(2, eta=2)[0, 1].var(), 6)
    0.2
    """

    size: int

    def __init__(self, size: int, eta: Argument = 1) -> None:
        if not isinstance(size, Integral) or size < 2:
            raise PlainBayesError(f"LKJ's size must be a whole number, at least 2, not {size!r}.")
        self.size, self.event_shape = int(size), (int(size),) * 2
        self.eta: Parameter = positive().accept(eta, "LKJ's eta")
        if self.eta.shape:
            raise PlainBayesError(f"LKJ's eta must be one number, not of shape {self.eta.shape}.")

    def map_parameters(self, fn: ParameterMap) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(size=self.size, event_shape=self.event_shape, eta=fn(self.eta, 0))
        return copy

    def valid(self) -> Mask:
        return positive().holds(self.eta)

    def support(self) -> Interval:
        return -1.0, 1.0

    def formula(self) -> Formula:
        return call("LKJ", self.size, eta=plain(self.eta))

    def density_formula(self, x: Formula) -> Formula:
        return call("det", x) ** (self.eta - 1) / call("Z", self.eta)

    def vine(self) -> dict[tuple[int, int], Beta]:
        """For i < j: the law of (1 + their correlation given the variables before i) / 2."""
        shapes = [self.eta + (self.size - 2 - i) / 2 for i in range(self.size)]
        pairs = zip(*np.triu_indices(self.size, 1), strict=True)
        return {(int(i), int(j)): Beta.unchecked(shapes[i], shapes[i]) for i, j in pairs}

    def from_vine(self, shares: dict[tuple[int, int], Any]) -> list[list[Any]]:
        """The entries, from values of the vine's Betas, which may be arrays or unknowns."""
        entries: list[list[Any]] = [[1.0] * self.size for _ in range(self.size)]
        for (i, j), share in shares.items():
            entry = 2 * share - 1
            for k in reversed(range(i)):
                a, b = shares[k, i], shares[k, j]
                entry = entry * 4 * np.sqrt(a * (1 - a) * b * (1 - b)) + (2 * a - 1) * (2 * b - 1)
            entries[i][j] = entries[j][i] = entry
        return entries

    def checked_points(self, x: ArrayLike, question: str) -> Array:
        x = as_floats(x, f"The argument of {question}")
        if x.shape[-2:] != self.event_shape or np.isnan(x).any():
            raise PlainBayesError(
                f"A value of {self!r} is a {self.size} by {self.size} matrix of numbers."
            )
        return x

    def log_density(self, x: Array) -> Array:
        shapes = [each.alpha for each in self.vine().values()]
        log_total = sum((2 * a - 1) * np.log(2) + betaln(a, a) for a in shapes)
        return within(correlation().holds(x), (self.eta - 1) * np.linalg.slogdet(x)[1] - log_total)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        rows = self.from_vine({at: each.raw_sample(shape, rng) for at, each in self.vine().items()})
        return np.stack([np.stack(np.broadcast_arrays(*row), -1) for row in rows], -2)

    def raw_mean(self) -> Numbers:
        return np.eye(self.size)

    def raw_var(self) -> Numbers:
        return (1 - np.eye(self.size)) / (2 * np.expand_dims(self.eta, (-2, -1)) + self.size - 1)

    def raw_mode(self) -> Numbers:
        if np.any(self.eta < 1):
            raise PlainBayesError(f"{self!r} has no mode: it grows toward every singular matrix.")
        return np.eye(self.size)

    def __getitem__(self, index: Any) -> Any:
        if self.shape or self.origin:
            return super().__getitem__(index)
        places = range(-self.size, self.size)
        if not (isinstance(index, tuple) and len(index) == 2 and all(i in places for i in index)):
            raise PlainBayesError(f"Pick one entry of {self!r}, as in d[0, 1], and not {index!r}.")
        return 2 * self.vine()[0, 1] - 1 if (index[0] - index[1]) % self.size else Pmf([1])
