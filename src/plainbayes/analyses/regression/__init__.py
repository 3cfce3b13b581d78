"""How does an outcome depend on other columns? From a table and a formula to an ordinary `Model`.

`formula` and `outcome` read the formula, `study` joins it to the data through `design`, and
`declaration` writes the model. They load pandas, so none is imported before it is needed.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Unpack

from plainbayes.analyses.arguments import MASS, checked
from plainbayes.data.request import Options
from plainbayes.distributions import Distribution

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from plainbayes.analyses.regression.result import Regression
    from plainbayes.data.columns import Tabular


def regress(
    data: Tabular,
    formula: str,
    family: str = "normal",
    priors: Mapping[str, Distribution] | None = None,
    weights: str | ArrayLike | None = None,
    *,
    interval: float = 0.9,
    **reading: Unpack[Options],
) -> Regression:
    """A regression, with or without group effects, from a formula as lme4 and Bambi write them.

    Parameters
    ----------
    data
        A dataframe, a path, or a dict of columns.
    formula
        Such as `"y ~ x * colour + bs(age) + offset(log(n)) + (1 + x | site)"`. The outcome may be
        `p(successes, trials)`, or `censored(time, event)` with `event` true for a time seen.
    family
        normal, student, lognormal, gamma, beta, bernoulli, binomial, poisson, negbinomial,
        zeroinflated, ordinal or weibull.
    priors
        For a row's name, or for all "slopes", "sds" or "cuts", a distribution on the data's own
        scale. The defaults are weakly informative, and scaled to the data.
    weights
        How many times each row counts: the name of a column, or a number for each row.
    reading
        See `plainbayes.data.request.Options`.

    Examples
    --------
    >>> trial = {"dose": [0, 1, 2, 3], "cured": [1, 4, 11, 17], "treated": [20, 20, 20, 20]}
    >>> fit = regress(trial, "p(cured, treated) ~ dose", "binomial")
    >>> round(fit.summary()["dose"]["mean"], 1)
    1.6
    """
    from plainbayes.analyses.regression.priors import Priors
    from plainbayes.analyses.regression.result import Regression
    from plainbayes.analyses.regression.study import Study

    interval, given = checked(interval, "The interval", MASS), Priors(priors)
    return Regression(Study(data, formula, family, weights, **reading), given, interval)
