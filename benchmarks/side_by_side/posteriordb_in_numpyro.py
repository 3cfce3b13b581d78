"""The posteriordb models with four or more unknowns, in NumPyro, each in a form that suits NUTS.

Regressions are reduced by hand to the triangular factor of their data, so that a gradient costs the
same for any number of rows, and they adapt a dense mass matrix.
"""

from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import deterministic, factor, sample
from numpyro.distributions import constraints
from numpyro.infer import NUTS, init_to_value

POSITIVE = dist.ImproperUniform(constraints.positive, (), ())


def _observe(y, predictors, coefficients, sigma):
    triangle = np.linalg.qr(np.column_stack([*predictors, y]), mode="r")
    residuals = triangle[:, :-1] @ coefficients - triangle[:, -1]
    factor("y", -len(y) * jnp.log(sigma) - residuals @ residuals / (2 * sigma**2))


def flat_regression(y, *predictors, sigma=POSITIVE):
    beta = sample("beta", dist.ImproperUniform(constraints.real, (), (1 + len(predictors),)))
    _observe(y, [np.ones(len(y)), *predictors], beta, sample("sigma", sigma))


def log_earnings_with_interaction(d):
    flat_regression(np.log(d["earn"]), d["height"], d["male"], d["height"] * d["male"])


def scores_by_school_and_iq(d):
    flat_regression(d["kid_score"], d["mom_hs"], d["mom_iq"], sigma=dist.HalfCauchy(2.5))


def scores_by_work(d):
    flat_regression(d["kid_score"], *(d["mom_work"] == kind for kind in (2, 3, 4)))


def mesquite(d):
    columns = ["diam1", "diam2", "canopy_height", "total_height", "density", "group"]
    flat_regression(d["weight"], *(d[column] for column in columns))


def party(d):
    ages = [d["age_discrete"] == age for age in (2, 3, 4)]
    others = d["educ1"], d["gender"], d["income"]
    flat_regression(d["partyid7"], d["real_ideo"], d["race_adj"], *ages, *others)


def correlated_regression(d):
    beta = sample("beta", dist.Normal(0, 10).expand([5]))
    _observe(d["y"], [d[f"X{i}"] for i in range(1, 6)], beta, sample("sigma", dist.HalfNormal(10)))


def autoregression(d):
    lags = [d["y"][5 - lag : -lag] for lag in range(1, 6)]
    alpha = sample("alpha", dist.Normal(0, 10))
    beta = sample("beta", dist.Normal(0, 10).expand([5]))
    sigma = sample("sigma", dist.HalfCauchy(2.5))
    _observe(d["y"][5:], [*lags, np.ones(len(d) - 5)], jnp.append(beta, alpha), sigma)


def diamonds(d):
    centred = [d[f"X{i}"] - d[f"X{i}"].mean() for i in range(2, 26)]
    b = sample("b", dist.Normal().expand([24]))
    intercept = sample("Intercept", dist.StudentT(3, 8, 10))
    sigma = sample("sigma", dist.FoldedDistribution(dist.StudentT(3, 0, 10)))
    _observe(d["Y"], [*centred, np.ones(len(d))], jnp.append(b, intercept), sigma)


def arma(d):
    mu = sample("mu", dist.Normal(0, 10))
    phi = sample("phi", dist.Normal(0, 2))
    # Past 1 the errors explode, and a chain that lands there while it tunes never returns.
    theta = sample("theta", dist.TruncatedNormal(0, 2, low=-1, high=1))
    surprises = d["y"] - mu - phi * jnp.append(mu, d["y"][:-1])
    _, errors = jax.lax.scan(lambda last, now: (now - theta * last,) * 2, 0.0, surprises)
    sample("errors", dist.Normal(0, sample("sigma", dist.HalfCauchy(2.5))), obs=errors)


def poisson_gaussian_process(d):
    rho, alpha = sample("rho", dist.Gamma(25, 4)), sample("alpha", dist.HalfNormal(2))
    covariance = alpha**2 * jnp.exp(-(np.subtract.outer(d["x"], d["x"]) ** 2) / (2 * rho**2))
    root = jnp.linalg.cholesky(covariance + 1e-10 * np.eye(len(d)))
    f = deterministic("f", root @ sample("z", dist.Normal().expand([len(d)])))
    sample("k", dist.Poisson(jnp.exp(f)), obs=d["k"].astype(int))


def _ordered_pair(constraint, prior):
    mu = sample("mu", dist.ImproperUniform(constraint, (), (2,)))
    factor("prior", prior.log_prob(mu).sum())
    return mu


def two_normals(d):
    mu = _ordered_pair(constraints.ordered_vector, dist.Normal(0, 2))
    sigma, theta = sample("sigma", dist.HalfNormal(2).expand([2])), sample("theta", dist.Beta(5, 5))
    first, second = (dist.Normal(mu[i], sigma[i]).log_prob(d["y"]) for i in (0, 1))
    factor("y", jnp.logaddexp(jnp.log(theta) + first, jnp.log1p(-theta) + second).sum())


def hidden_chain(d):
    rows = jnp.stack([sample(name, dist.Dirichlet(np.ones(2))) for name in ("theta1", "theta2")])
    mu = _ordered_pair(constraints.positive_ordered_vector, dist.Normal(np.array([3.0, 10]), 1))

    def forward(reached, likelihood):
        seen = reached * likelihood
        return seen @ rows / seen.sum(), seen.sum()

    likelihoods = jnp.exp(dist.Normal(mu, 1).log_prob(d["y"][:, None]))
    factor("y", jnp.log(jax.lax.scan(forward, jnp.ones(2), likelihoods)[1]).sum())


MODELS = {
    "earnings-logearn_interaction": log_earnings_with_interaction,
    "kidiq-kidscore_momhsiq": scores_by_school_and_iq,
    "kidiq_with_mom_work-kidscore_mom_work": scores_by_work,
    "mesquite-mesquite": mesquite,
    "nes1972-nes": party,
    "sblrc-blr": correlated_regression,
    "arK-arK": autoregression,
    "diamonds-diamonds": diamonds,
    "arma-arma11": arma,
    "gp_pois_regr-gp_pois_regr": poisson_gaussian_process,
    "low_dim_gauss_mix-low_dim_gauss_mix": two_normals,
    "hmm_example-hmm_example": hidden_chain,
}
# From a random start, a chain can stick in a minor mode of these.
STARTS = {
    two_normals: {"mu": np.array([-1.0, 1]), "sigma": np.ones(2)},
    hidden_chain: {"mu": np.array([3.0, 10])},
}


def kernel_for(name, folder):
    model = MODELS[name]
    d = np.genfromtxt(Path(folder, f"{name.partition('-')[0]}.csv"), delimiter=",", names=True)
    start = init_to_value(values=STARTS.get(model, {}))
    return NUTS(partial(model, d), dense_mass=True, init_strategy=start)
