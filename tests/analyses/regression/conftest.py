import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def rows():
    """Simulated predictors, and an outcome named for each family. The slope of x is 0.5."""
    rng, size = np.random.default_rng(0), 200
    table = pd.DataFrame(
        {
            "x": rng.normal(size=size),
            "z": rng.uniform(1, 5, size),
            "colour": rng.choice(["red", "blue", "green"], size),
            "treated": rng.random(size) < 0.5,
            "site": rng.choice([f"s{i}" for i in range(10)], size),
            "n": rng.integers(5, 20, size),
        }
    )
    eta = 0.5 * table.x + 0.4 * (table.colour == "red")
    by_site = table.site.map({f"s{i}": rng.normal(0, 0.7) for i in range(10)})
    time = np.exp(eta) * rng.weibull(1.5, size)
    return table.assign(
        normal=eta + rng.normal(size=size),
        clustered=eta + by_site + rng.normal(size=size),
        student=eta + rng.standard_t(3, size),
        lognormal=np.exp(eta + rng.normal(0, 0.5, size)),
        gamma=rng.gamma(3, np.exp(eta) / 3),
        beta=rng.beta(10 * expit(eta), 10 * expit(-eta)),
        bernoulli=rng.random(size) < expit(eta),
        binomial=rng.binomial(table.n, expit(eta)),
        poisson=rng.poisson(np.exp(1 + eta)),
        negbinomial=rng.negative_binomial(2, 2 / (2 + np.exp(1 + eta))),
        zeroinflated=rng.poisson(np.exp(1 + eta)) * (rng.random(size) < 0.7),
        ordinal=1 + np.digitize(eta + rng.logistic(size=size), [-1, 0, 1.5]),
        weibull=np.minimum(time, 2),
        seen=time < 2,
    )
