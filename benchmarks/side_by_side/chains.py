"""What every sampler is asked for, and what is read from its draws."""

import itertools

import numpy as np

CHAINS, TUNING, DRAWS = 4, 1000, 1000
BATCHES = 40


def answering(sample):
    """A function that runs `sample(seed)` with a new seed each time, and summarises the draws."""
    seeds = itertools.count(1)
    return lambda: {name: _summary(draws) for name, draws in sample(next(seeds)).items()}


def _summary(draws):
    """The mean, the sd, and the mean's standard error in sds, from the means of batches."""
    draws = np.asarray(draws)
    means = draws.reshape(BATCHES, -1, *draws.shape[2:]).mean(axis=1)
    sd = draws.std(axis=(0, 1))
    return means.mean(axis=0), sd, means.std(axis=0, ddof=1) / BATCHES**0.5 / sd
