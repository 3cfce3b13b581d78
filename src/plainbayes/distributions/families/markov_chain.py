from collections.abc import Collection
from typing import Self

import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.families.categorical import Categorical
from plainbayes.distributions.parameterised import Interval, Parameter, ParameterMap
from plainbayes.distributions.parametric.constraints import Argument, simplex
from plainbayes.distributions.parametric.plated import Series
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Apply, as_expression
from plainbayes.expressions.labels import Label
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.forward_backward import Trellis, trellis
from plainbayes.numerics.special import Mask, within

_CHANCES = simplex()


class MarkovChain(Series):
    """A vector of states, 0 to K − 1, each of which depends only on the one before.

    `steps` is a count or labels. `start` has the chance of each state at the first step, and
    `transitions[i][j]` is the chance that state j follows state i.

    Examples
    --------
    >>> MarkovChain(3, [1, 0], [[0.9, 0.1], [0.5, 0.5]])[2]
    Categorical([0.86, 0.14])
    """

    is_discrete = is_integer_valued = True
    # Questions on several steps need the conditional that its own rule leaves.
    may_be_barren = False

    start: Parameter
    transitions: Parameter

    def __init__(self, steps: int | Collection[Label], start: Argument, transitions: Argument):
        super().__init__(steps)
        self.start = _CHANCES.accept(start, "MarkovChain's start")
        self.transitions = _CHANCES.accept(transitions, "Each row of MarkovChain's transitions")
        if self.start.ndim > 1 or self.transitions.shape != (self.states, self.states):
            raise PlainBayesError(
                "MarkovChain takes one chance for each state in start, and a row and a column for "
                f"each in transitions, but their shapes are {self.start.shape} and "
                f"{self.transitions.shape}. For several chains, use .each(n)."
            )

    @property
    def states(self) -> int:
        """How many there are."""
        return self.start.shape[-1]

    def map_parameters(self, fn: ParameterMap) -> Self:
        return self._with(start=fn(self.start, 1), transitions=fn(self.transitions, 2))

    def valid(self) -> Mask:
        return _CHANCES.holds(self.start) & _CHANCES.holds(self.transitions).all(-1)

    def support(self) -> Interval:
        return 0, self.states - 1

    def formula(self) -> Formula:
        parameters = plain(self.start), plain(self.transitions)
        return call("MarkovChain", self._members_formula(), *parameters)

    def log_density(self, x: Array) -> Array:
        is_state = (x >= 0) & (x < self.states) & (x % 1 == 0)
        x, own = np.where(is_state, x, 0).astype(np.intp), self._by_member()
        rows = np.indices(own.transitions.shape[:-2], sparse=True)
        moves = np.log(own.transitions)[(*rows, x[..., :-1], x[..., 1:])].sum(-1)
        first = Categorical.unchecked(self.start).log_density(x[..., 0])
        return within(is_state.all(-1), first + moves)

    raw_logpmf = log_density

    def _trellis(self, rank: int) -> Trellis:
        """With no data, and with `rank` axes for the batch."""

        def laid_out(value: Array, own: int) -> Array:
            value = value.reshape((1,) * (rank + own - value.ndim) + value.shape)
            return np.moveaxis(value, range(-own, 0), range(own))

        no_data = np.zeros((*self.event_shape, self.states) + (1,) * rank)
        return trellis(laid_out(self.start, 1), laid_out(self.transitions, 2), no_data)

    def marginals(self) -> Categorical:
        if self.has_unknowns:
            start, transitions = as_expression(self.start), as_expression(self.transitions)

            def chances(*values: Array) -> Array:
                return self._with(start=values[0], transitions=values[1]).marginals().probs

            shape = *self.event_shape, self.states
            return Categorical.unchecked(Apply(chances, shape, start, transitions))
        probs = np.exp(self._trellis(len(self.shape)).forward())
        return Categorical.unchecked(np.moveaxis(probs, (0, 1), (-2, -1)))

    def raw_mean(self) -> Numbers:
        return self.marginals().raw_mean()

    def raw_var(self) -> Numbers:
        return self.marginals().raw_var()

    def raw_mode(self) -> Numbers:
        return np.moveaxis(self._trellis(len(self.shape)).path(None), 0, -1)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.moveaxis(self._trellis(len(shape)).path(rng, shape), 0, -1)
