"""Models from the posteriordb collection, as a user of plainbayes would write them.

`MODELS[name](folder)` reads the data from a folder of CSV files, one a data set, and returns the
posterior. Unknowns have the names that they have in posteriordb.
"""

from functools import cache, partial
from pathlib import Path

import numpy as np

import plainbayes as pb


@cache
def read(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def eight_schools(d):
    m = pb.Model()
    m.mu = pb.Normal(0, 5)
    m.tau = pb.HalfCauchy(5)
    m.theta = pb.Normal(m.mu, m.tau).each(8)
    m.y = pb.Normal(m.theta, d["sigma"])
    return m.given(y=d["y"])


def flat_regression(y, *predictors, sigma=None):
    m = pb.Model()
    m.beta = pb.Flat().each(1 + len(predictors))
    m.sigma = pb.Flat(0) if sigma is None else sigma
    m.y = pb.Normal(np.column_stack([np.ones(len(y)), *predictors]) @ m.beta, m.sigma)
    return m.given(y=y)


def earnings(d):
    return flat_regression(d["earn"], d["height"])


def log_earnings(d):
    return flat_regression(np.log(d["earn"]), d["height"])


def log_earnings_with_interaction(d):
    return flat_regression(np.log(d["earn"]), d["height"], d["male"], d["height"] * d["male"])


def scores_by_school(d):
    return flat_regression(d["kid_score"], d["mom_hs"], sigma=pb.HalfCauchy(2.5))


def scores_by_school_and_iq(d):
    return flat_regression(d["kid_score"], d["mom_hs"], d["mom_iq"], sigma=pb.HalfCauchy(2.5))


def scores_by_work(d):
    return flat_regression(d["kid_score"], *(d["mom_work"] == kind for kind in (2, 3, 4)))


def mesquite(d):
    columns = ["diam1", "diam2", "canopy_height", "total_height", "density", "group"]
    return flat_regression(d["weight"], *(d[column] for column in columns))


def log_mesquite(d):
    volume = d["diam1"] * d["diam2"] * d["canopy_height"]
    return flat_regression(np.log(d["weight"]), np.log(volume))


def party(d):
    ages = [d["age_discrete"] == age for age in (2, 3, 4)]
    return flat_regression(
        d["partyid7"], d["real_ideo"], d["race_adj"], *ages, d["educ1"], d["gender"], d["income"]
    )


def warming(d):
    m = pb.Model()
    m.alpha = pb.Normal(9.31290322580645, 100)
    m.beta = pb.Normal(0, 1 / 30)
    m.sigma = pb.Flat(0)
    m.y = pb.Normal(m.alpha + m.beta * d["x"], m.sigma)
    return m.given(y=d["y"])


def correlated_regression(d):
    m = pb.Model()
    m.beta = pb.Normal(0, 10).each(5)
    m.sigma = pb.HalfNormal(10)
    m.y = pb.Normal(np.column_stack([d[f"X{i}"] for i in range(1, 6)]) @ m.beta, m.sigma)
    return m.given(y=d["y"])


def autoregression(d):
    lags = np.column_stack([d["y"][5 - lag : -lag] for lag in range(1, 6)])
    m = pb.Model()
    m.alpha = pb.Normal(0, 10)
    m.beta = pb.Normal(0, 10).each(5)
    m.sigma = pb.HalfCauchy(2.5)
    m.y = pb.Normal(m.alpha + lags @ m.beta, m.sigma)
    return m.given(y=d["y"][5:])


def diamonds(d):
    predictors = np.column_stack([d[f"X{i}"] for i in range(2, 26)])
    m = pb.Model()
    m.b = pb.Normal(0, 1).each(24)
    m.Intercept = pb.StudentT(3, 8, 10)
    m.sigma = pb.StudentT(3, 0, 10).truncate(0, np.inf)
    m.Y = pb.Normal(m.Intercept + (predictors - predictors.mean(axis=0)) @ m.b, m.sigma)
    return m.given(Y=d["Y"])


def arma(d):
    def log_likelihood(mu, phi, theta, sigma):
        last, error, squares = mu, 0, 0
        for y in d["y"]:
            last, error = y, y - mu - phi * last - theta * error
            squares += error**2
        return -squares / (2 * sigma**2) - len(d) * np.log(np.sqrt(2 * np.pi) * sigma)

    m = pb.Model()
    m.mu = pb.Normal(0, 10)
    m.phi = pb.Normal(0, 2)
    m.theta = pb.Normal(0, 2)
    m.sigma = pb.HalfCauchy(2.5)
    return m.given(pb.LogLikelihood(log_likelihood, m.mu, m.phi, m.theta, m.sigma))


def smooth_covariance(m, x):
    """Declare a Gaussian process's length and height, and give its covariance at `x`."""
    m.rho = pb.Gamma(25, rate=4)
    m.alpha = pb.HalfNormal(2)
    return m.alpha**2 * np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * m.rho**2))


def gaussian_process(d):
    m = pb.Model()
    covariance = smooth_covariance(m, d["x"])
    m.sigma = pb.HalfNormal(1)
    m.y = pb.MultivariateNormal(np.zeros(len(d)), covariance + m.sigma * np.eye(len(d)))
    return m.given(y=d["y"])


def poisson_gaussian_process(d):
    m = pb.Model()
    covariance = smooth_covariance(m, d["x"])
    m.f = pb.MultivariateNormal(np.zeros(len(d)), covariance + 1e-10 * np.eye(len(d)))
    m.k = pb.Poisson(np.exp(m.f))
    return m.given(k=d["k"])


def two_normals(d):
    m = pb.Model()
    m.mu = pb.Normal(0, 2).each(2)
    m.sigma = pb.HalfNormal(2).each(2)
    m.theta = pb.Beta(5, 5)
    m.y = pb.Mixture([pb.Normal(m.mu[i], m.sigma[i]) for i in (0, 1)], [m.theta, 1 - m.theta])
    return m.given(m.mu[0] < m.mu[1], y=d["y"])


def hidden_chain(d):
    def forward(theta1, theta2, mu):
        reached, total = np.ones((2, len(mu))), -len(d) * np.log(2 * np.pi) / 2
        rows, means = np.array([theta1.T, theta2.T], order="C"), np.array(mu.T, order="C")
        for y in d["y"]:
            logs = -((y - means) ** 2) / 2
            top = logs.max(axis=0)
            seen = reached * np.exp(logs - top)
            chance = seen[0] + seen[1]
            reached = (seen[0] * rows[0] + seen[1] * rows[1]) / chance
            total += top + np.log(chance)
        return total

    m = pb.Model()
    m.theta1 = pb.Dirichlet([1, 1])
    m.theta2 = pb.Dirichlet([1, 1])
    m.mu = pb.Normal([3, 10], 1)
    is_ordered = (m.mu[0] > 0) & (m.mu[0] < m.mu[1])
    return m.given(is_ordered, pb.LogLikelihood(forward, m.theta1, m.theta2, m.mu))


def _from_folder(model, name, folder):
    data_set = name.partition("-")[0]
    return model(read(Path(folder) / f"{data_set}.csv"))


MODELS = {
    name: partial(_from_folder, model, name)
    for name, model in {
        "eight_schools-eight_schools_noncentered": eight_schools,
        "earnings-earn_height": earnings,
        "earnings-logearn_height": log_earnings,
        "earnings-logearn_interaction": log_earnings_with_interaction,
        "kidiq-kidscore_momhs": scores_by_school,
        "kidiq-kidscore_momhsiq": scores_by_school_and_iq,
        "kidiq_with_mom_work-kidscore_mom_work": scores_by_work,
        "mesquite-mesquite": mesquite,
        "mesquite-logmesquite_logvolume": log_mesquite,
        "nes1972-nes": party,
        "kilpisjarvi_mod-kilpisjarvi": warming,
        "sblrc-blr": correlated_regression,
        "arK-arK": autoregression,
        "diamonds-diamonds": diamonds,
        "arma-arma11": arma,
        "gp_pois_regr-gp_regr": gaussian_process,
        "gp_pois_regr-gp_pois_regr": poisson_gaussian_process,
        "low_dim_gauss_mix-low_dim_gauss_mix": two_normals,
        "hmm_example-hmm_example": hidden_chain,
    }.items()
}
