import numpy as np

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import simplex
from plainbayes.distributions.parametric.notation import entry
from plainbayes.distributions.parametric.summed import Summed
from plainbayes.numerics import Array
from plainbayes.numerics.log_arrays import log_of
from plainbayes.numerics.special import within


class Categorical(Summed):
    """One of the positions 0, 1, 2, …, with the probabilities `probs`. For labels, use `Pmf`.

    Examples
    --------
    >>> Categorical([0.2, 0.5, 0.3]).mode()
    1
    """

    probs: Parameter = simplex()
    turns_once = False
    lists_probabilities = True

    def _support(self) -> Interval:
        last = self.probs.shape[-1] - 1
        if self.has_unknowns or self.shape:
            return 0, last
        return int(np.argmax(self.probs > 0)), last - np.argmax(self.probs[::-1] > 0)

    def log_density(self, x: Array) -> Array:
        inside = (x >= 0) & (x <= self.probs.shape[-1] - 1)
        position = np.where(inside, x, 0).astype(np.intp)
        members = np.indices(self.probs.shape[:-1], sparse=True)
        return within(inside, log_of(self.probs)[(*members, position)])

    def density_formula(self, x: Formula) -> Formula:
        return entry(as_formula(self.probs), x)

    def raw_mean(self) -> Array:
        return self.probs @ np.arange(self.probs.shape[-1])

    def raw_var(self) -> Array:
        distance = np.arange(self.probs.shape[-1]) - self.raw_mean()[..., None]
        return (self.probs * distance**2).sum(-1)

    def raw_mode(self) -> Array:
        return self.probs.argmax(-1)
