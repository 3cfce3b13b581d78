"""A model written twice: once for plainbayes, and once for brute force."""

import numpy as np
from brute_force import Axis, Whole
from scipy import stats

import plainbayes as pb


class Twin:
    """Unknowns are declared on both sides at once; the rest is written for each by hand.

    Attributes
    ----------
    log_likelihood
        Gives the terms of the log density, apart from the priors of the axes.
    derived
        Gives, for each unknown that is no axis, the parts that add up to its mean given the axes,
        and its variance given them. A key is a name, or a name and a position.
    """

    def __init__(self, rng):
        self.rng, self.m = rng, pb.Model()
        self.axes, self.log_priors, self.expressions = {}, {}, set()
        self.facts, self.data = (), {}
        self.log_likelihood, self.derived = None, lambda **_: {}
        self.aim, self.has_moments = 1e-6, True

    def declare(self, name, prior, **options):
        ours, theirs, *kinks = prior
        self.m[name] = ours
        self.axis(name, theirs, **options | {"breaks": (*kinks, *options.get("breaks", ()))})
        return self.m[name]

    def axis(self, name, prior, **options):
        """An axis for brute force alone."""
        options = dict(zip(("lower", "upper"), prior.support(), strict=True)) | options
        is_whole = hasattr(prior, "logpmf")
        self.axes[name] = (Whole if is_whole else Axis)(**options)
        self.log_priors[name] = prior.logpmf if is_whole else prior.logpdf

    def observe(self, distribution, values, *facts):
        self.m.y, self.data, self.facts = distribution, {"y": values}, facts

    def log_terms(self, **values):
        yield from (log_prior(values[name]) for name, log_prior in self.log_priors.items())
        yield from self.log_likelihood(**values)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def size(self, least, most):
        """A number that is uniform in its logarithm."""
        return float(np.exp(self.rng.uniform(np.log(least), np.log(most))))

    def count(self, least, most):
        return int(self.size(least, most + 1))

    def smooth_prior(self, unit=1.0):
        at, width = unit * self.rng.normal(), unit * self.size(1, 5)
        return self.pick(
            (pb.Normal(at, width), stats.norm(at, width)),
            (pb.StudentT(7, at, width), stats.t(7, at, width)),
        )

    def real_prior(self, unit=1.0):
        at, width = unit * self.rng.normal(), unit * self.size(1, 5)
        return self.pick(
            self.smooth_prior(unit),
            self.smooth_prior(unit),
            (pb.Laplace(at, width), stats.laplace(at, width), at),
            (pb.Uniform(at - 2 * width, at + 2 * width), stats.uniform(at - 2 * width, 4 * width)),
        )

    def positive_prior(self, unit=1.0):
        shape, scale = self.size(1, 5), unit * self.size(0.5, 3)
        return self.pick(
            (pb.Gamma(shape, scale=scale / shape), stats.gamma(shape, scale=scale / shape)),
            (pb.HalfNormal(scale), stats.halfnorm(scale=scale)),
            (pb.Exponential(scale=scale), stats.expon(scale=scale)),
            (pb.LogNormal(np.log(scale), 0.7), stats.lognorm(0.7, scale=scale)),
            (pb.InverseGamma(5 + shape, 5 * scale), stats.invgamma(5 + shape, scale=5 * scale)),
            (pb.Uniform(scale / 5, 5 * scale), stats.uniform(scale / 5, 4.8 * scale)),
        )

    def share_prior(self):
        a, b, low = self.size(0.8, 6), self.size(0.8, 6), self.rng.uniform(0, 0.3)
        return self.pick(
            (pb.Beta(a, b), stats.beta(a, b)),
            (pb.Uniform(0, 1), stats.uniform()),
            (pb.Uniform(low, low + 0.6), stats.uniform(low, 0.6)),
            (
                pb.Normal(low, 0.5).truncate(0, 1),
                stats.truncnorm(-2 * low, 2 - 2 * low, low, 0.5),
            ),
        )
