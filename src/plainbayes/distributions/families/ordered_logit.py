import numpy as np
from scipy.special import log_expit

from plainbayes.display.formulas import Binding, Formula, call, cases, infix, number
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import real, rising
from plainbayes.distributions.parametric.family import Discrete
from plainbayes.distributions.parametric.notation import entry
from plainbayes.numerics import Array
from plainbayes.numerics.special import within


class OrderedLogit(Discrete):
    """A rating from 0 to the number of cuts, with P(y ≤ k) = expit(cuts[k] − eta).

    Examples
    --------
    >>> OrderedLogit(1, [-1, 1, 2]).cdf(1)
    0.5
    """

    eta: Parameter = real()
    cuts: Parameter = rising()
    turns_once = False

    def _support(self) -> Interval:
        return 0, self.cuts.shape[-1]

    def _cut_above(self, x: Array) -> Array:
        count = self.cuts.shape[-1]
        position = np.where((x >= 0) & (x < count), x, 0).astype(np.intp)
        cut = self.cuts[(*np.indices(self.cuts.shape[:-1], sparse=True), position)]
        return np.where(x < 0, -np.inf, np.where(x < count, cut, np.inf))

    def log_density(self, x: Array) -> Array:
        # As a product, since a difference of the cdf loses its digits in the upper tail.
        lower, upper = self._cut_above(np.floor(x) - 1), self._cut_above(x)
        logs = log_expit(upper - self.eta) + log_expit(self.eta - lower)
        return within(lower < upper, logs + np.log(-np.expm1(lower - upper)))

    def density_formula(self, x: Formula) -> Formula:
        eta, cuts = self.parameter_formulas()
        upper, lower = (call("expit", entry(cuts, k) - eta) for k in (x, x - 1))
        upper = cases(infix(x, " < ", call("len", cuts), Binding.RELATION), upper, number(1))
        return upper - cases(infix(x, " > ", 0, Binding.RELATION), lower, number(0))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_expit((self.eta - self._cut_above(x)) * (1 if upper else -1))

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return np.exp(self.raw_log_tail(x, upper))

    def _listed(self) -> tuple[Array, Array]:
        """The values along a first axis, and their probabilities."""
        values = np.arange(self.cuts.shape[-1] + 1.0).reshape(-1, *[1] * len(self.shape))
        return values, np.exp(self.log_density(values))

    def raw_mean(self) -> Array:
        values, chances = self._listed()
        return (values * chances).sum(0)

    def raw_var(self) -> Array:
        values, chances = self._listed()
        return ((values - (values * chances).sum(0)) ** 2 * chances).sum(0)

    def raw_mode(self) -> Array:
        return self._listed()[1].argmax(0)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return (rng.logistic(self.eta, 1, shape)[..., None] > self.cuts).sum(-1)
