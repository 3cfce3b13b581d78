"""Bayes's rule with its working shown."""

import math

import numpy as np

from plainbayes.display.tables import Table
from plainbayes.distributions.tables.display import row_names
from plainbayes.distributions.tables.keys import Values
from plainbayes.distributions.tables.likelihoods import PerValue, per_value
from plainbayes.distributions.tables.pmf import Pmf


class BayesTable(Table):
    """One row for each hypothesis: its prior, likelihood, their product and its posterior.

    `posterior` is the result as a `Pmf`, and `evidence` is the total of the products.
    """

    def __init__(self, prior: Pmf, likelihood: PerValue) -> None:
        factors = per_value(prior, likelihood, "The likelihood")
        self.prior, self.posterior = prior, prior.update(factors)
        self.evidence = math.exp(self.posterior.log_evidence - prior.log_evidence)
        names = ("prior", "likelihood", "product", "posterior")
        cells = np.column_stack([prior.probs, factors, prior.probs * factors, self.posterior.probs])
        rows = {
            value: dict(zip(names, row, strict=True))
            for value, row in zip(row_names(prior.values), cells.tolist(), strict=True)
        }
        total = (
            f"The products add up to {self.evidence:.6g}, the probability of the data. "
            "Dividing by that gives the posterior."
        )
        super().__init__(rows, notes=filter(None, [total, self.posterior.grid_warning()]))


def bayes_table(prior: Values, likelihood: PerValue) -> BayesTable:
    """One update, with the working shown.

    Parameters
    ----------
    prior
        A `Pmf`, or anything that makes one, such as a list of equally likely hypotheses.
    likelihood
        An array in the order of the hypotheses, a dict, or a function of the values.

    Examples
    --------
    >>> table = bayes_table(["first", "second"], [0.75, 0.5])
    >>> table["first"]["product"], round(table.posterior["first"], 3)
    (0.375, 0.6)
    """
    table = Pmf(prior)
    # A table sorts its numbers, but likelihoods typed beside the hypotheses follow their order.
    if (
        isinstance(prior, (list, tuple, range, dict, np.ndarray))
        and isinstance(likelihood, (list, tuple, np.ndarray))
        and len(table) == len(prior) == len(likelihood)
    ):
        likelihood = dict(zip(prior, likelihood, strict=True))
    return BayesTable(table, likelihood)
