"""Log likelihoods in plain NumPy, for the brute-force side of each model."""

import numpy as np
from scipy.special import betaln, expit, gammaln, log_expit

import plainbayes as pb


def normal(x, mean, sd):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * sd)


def student(x, df, centre, scale):
    peak = -betaln(0.5, df / 2) - np.log(np.sqrt(df) * scale)
    return peak - (df + 1) / 2 * np.log1p(((x - centre) / scale) ** 2 / df)


def log_choose(n, k):
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def binomial_logit(k, n, logit):
    return log_choose(n, k) + n * log_expit(logit) - (n - k) * logit


def poisson_log(k, log_rate):
    return k * log_rate - np.exp(log_rate) - gammaln(k + 1)


def counts_with_link(t, linear, truth):
    """Observe counts with a logit or a log link, and give the log likelihood of one row."""
    if t.pick(True, False):
        n = t.rng.integers(1, t.pick(2, 20), len(truth))
        y = t.rng.binomial(n, expit(truth))
        t.observe(pb.Binomial(n, expit(linear)), y)
        return lambda row, at: binomial_logit(y[row], n[row], at)
    y = t.rng.poisson(3 * np.exp(truth))
    t.observe(pb.Poisson(3 * np.exp(linear)), y)
    return lambda row, at: poisson_log(y[row], at + np.log(3))
