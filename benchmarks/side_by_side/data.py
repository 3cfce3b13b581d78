"""The data of the six models. All are simulated, except the eight schools (Rubin, 1981)."""

import numpy as np

_rng = np.random.default_rng(0)


def _successes(trials, log_odds):
    return _rng.binomial(trials, 1 / (1 + np.exp(-log_odds)))


EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

FEW_TRIALS = _rng.integers(10, 52, 71)
FEW_SUCCESSES = _rng.binomial(FEW_TRIALS, _rng.beta(2.4, 14, 71))

MANY_TRIALS = _rng.integers(10, 101, 1000)
MANY_SUCCESSES = _successes(MANY_TRIALS, _rng.normal(-1, 0.6, 1000))

STUDY_END = 12.0
TIMES = np.minimum(10 * _rng.weibull(1.5, 200), STUDY_END)
IS_CENSORED = TIMES == STUDY_END

X = _rng.normal(size=500)
OUTCOMES = _successes(1, 0.3 + X)
Y = 1 + 2 * X + _rng.normal(size=500)
