"""What is known about a model's unknowns, after some evidence."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from plainbayes.display.derivation import Derivation
from plainbayes.distributions import Distribution
from plainbayes.distributions.arguments import Seed
from plainbayes.distributions.symbolic import Group
from plainbayes.inference import explanation, plots
from plainbayes.inference.answers.export import for_arviz
from plainbayes.inference.queries import Key, Queries

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from plainbayes.inference.checks.calibration import Check
    from plainbayes.inference.checks.loo import Loo
    from plainbayes.inference.checks.sensitivity import Sensitivity


class Posterior(Queries):
    """The result of `Model.given`. It does not change, even if the model does.

    Examples
    --------
    >>> import plainbayes as pb
    >>> m = pb.Model()
    >>> m.p = pb.Beta(2, 2)
    >>> m.k = pb.Binomial(10, m.p)
    >>> m.given(k=8)["p"]
    Beta(10, 4)
    """

    def explain(self, query: Key | Distribution | Group | None = None) -> Derivation:
        """The steps to the posterior, and then those for one event, expression or prediction."""
        return explanation.explain(self, query)

    def plot(self, *names: Key, ax: Axes | None = None, **options: Any) -> Axes | list[Axes]:
        """Draw each unknown beside its prior, or an observed variable beside its prediction.

        Returns the axes, or a list of them if there are several.
        """
        return plots.plot(self, *names, ax=ax, **options)

    def loo(self, name: Key | None = None) -> Loo:
        """How well each row is predicted from the others: of one outcome, or by default of all.

        Examples
        --------
        >>> import plainbayes as pb
        >>> m = pb.Model()
        >>> m.p = pb.Beta(1, 1)
        >>> m.won = pb.Bernoulli(m.p)
        >>> m.given(won=[1, 1, 0]).loo().pointwise.round(3)  # the logs of 1/2, 1/2 and 1/4
        array([-0.693, -0.693, -1.386])
        """
        from plainbayes.inference.checks.loo import Loo

        return Loo(self, name)

    def check(self, name: Key | None = None) -> Check:
        """Whether the data look like what the model predicts: in spread, extremes and zeros.

        Examples
        --------
        >>> import plainbayes as pb
        >>> m = pb.Model()
        >>> m.rate = pb.Gamma(1, rate=0.1)
        >>> m.y = pb.Poisson(m.rate)
        >>> m.given(y=[0, 0, 1, 25, 0, 30, 2, 0]).check().passed
        False
        """
        from plainbayes.inference.checks.calibration import Check

        return Check(self, name)

    def sensitivity(self, *names: str) -> Sensitivity:
        """How far each unknown, or each named, moves if the priors are weaker or stronger.

        Examples
        --------
        >>> import plainbayes as pb
        >>> m = pb.Model()
        >>> m.mu = pb.Normal(0, 1)
        >>> m.y = pb.Normal(m.mu, 1)
        >>> m.given(y=[6, 7]).sensitivity().answer
        'The data conflict with the prior of mu.'
        """
        from plainbayes.inference.checks.sensitivity import Sensitivity

        return Sensitivity(self, *names)

    def report(self, title: str = "A posterior") -> str:
        """One HTML page with the table, checks, plots and derivation, that needs no network."""
        from plainbayes.inference.checks.report import report

        return report(self, title)

    def to_arviz(self, draws: int = 1000, chains: int = 4, rng: Seed = None) -> Any:
        """Independent draws in ArviZ's container, with the labels of groups as coordinates.

        It also has each outcome's data, pointwise log likelihood and predictions.
        """
        from plainbayes.inference.checks.pointwise import grouped_draws

        return for_arviz(*grouped_draws(self, (chains, draws), rng))

    def __repr__(self) -> str:
        return repr(self._table((), 0.9, is_overview=True))

    def _repr_html_(self) -> str:
        return self._table((), 0.9, is_overview=True)._repr_html_()
