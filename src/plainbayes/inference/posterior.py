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

    def to_arviz(self, draws: int = 1000, chains: int = 4, rng: Seed = None) -> Any:
        """Independent draws in ArviZ's container, with the labels of groups as coordinates."""
        return for_arviz(self.sample((chains, draws), rng), self.graph.names)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
