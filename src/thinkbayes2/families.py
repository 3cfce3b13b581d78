"""Named distributions, evaluated at a point or tabulated on a grid."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import comb

import plainbayes as pb
from plainbayes.numerics import Array, Numbers
from thinkbayes2.combining import added_up
from thinkbayes2.discrete import Pmf
from thinkbayes2.table import Label
from thinkbayes2.weights import from_log, normalised_logs


def tabulated(distribution: pb.Distribution, xs: ArrayLike, label: Label = None) -> Pmf:
    """A Pmf in proportion to the density at `xs`, with exactly those keys."""
    xs = np.array(xs)
    logs = distribution.logpmf(xs) if distribution.is_discrete else distribution.logpdf(xs)
    if logs.max(initial=-np.inf) in (np.inf, -np.inf):
        # plainbayes has the words for what is wrong with such a grid.
        distribution.on_grid(xs)
    weights, _ = normalised_logs(logs)
    return Pmf._holding(added_up(zip(xs.tolist(), weights, strict=True)), label)


def MakeBinomialPmf(n: int, p: float) -> Pmf:
    """The number of successes in `n` trials."""
    return tabulated(pb.Binomial(n, p), np.arange(int(n) + 1))


def MakePoissonPmf(lam: float, high: int, step: int = 1) -> Pmf:
    """Poisson counts from 0 to `high`, renormalised."""
    return tabulated(pb.Poisson(lam), np.arange(0, int(high) + 1, step))


def MakeGammaPmf(xs: ArrayLike, a: float) -> Pmf:
    """The Gamma density of shape `a` and scale 1, at `xs`."""
    return tabulated(pb.Gamma(a, scale=1), xs)


def MakeNormalPmf(mu: float, sigma: float, num_sigmas: float, n: int = 201) -> Pmf:
    """The Normal density at `n` even points, over `num_sigmas` to each side."""
    reach = num_sigmas * sigma
    return tabulated(pb.Normal(mu, sigma), np.linspace(mu - reach, mu + reach, n))


def MakeExponentialPmf(lam: float, high: float, n: int = 200) -> Pmf:
    """The exponential density of rate `lam`, at `n` even points from 0 to `high`."""
    return tabulated(pb.Exponential(rate=lam), np.linspace(0, high, n))


def MakeUniformPmf(low: float, high: float, n: int) -> Pmf:
    """Equal weights at `n` even points, both ends included."""
    return Pmf(np.linspace(low, high, n))


def EvalBinomialPmf(k: Numbers, n: Numbers, p: Numbers) -> Numbers:
    """The probability of `k` successes in `n` trials."""
    return _exp(pb.Binomial(n, p).logpmf(k))


def EvalPoissonPmf(k: Numbers, lam: Numbers) -> Numbers:
    """The probability of `k` events where `lam` are expected.

    For a fraction of an event, Γ(k + 1) takes the place of k!.
    """
    counts = pb.Poisson(lam)
    return _exp(counts.checked_answer("logpmf", counts.log_density, k, ordered=False))


def EvalHypergeomPmf(k: Numbers, N: Numbers, K: Numbers, n: Numbers) -> Numbers:
    """The probability of `k` marked among `n` drawn from `N`, of which `K` are marked."""
    return _exp(pb.Hypergeometric(N, K, n).logpmf(k))


def EvalNormalPdf(x: Numbers, mu: Numbers, sigma: Numbers) -> Numbers:
    """The Normal density."""
    return _exp(pb.Normal(mu, sigma).logpdf(x))


def EvalExponentialPdf(x: Numbers, lam: Numbers) -> Numbers:
    """The exponential density of rate `lam`, which may be 0, as at the start of a grid."""
    return lam * _exp(pb.Exponential(rate=1).logpdf(np.multiply(x, _as_rate(lam))))


def EvalExponentialCdf(x: Numbers, lam: Numbers) -> Numbers:
    """The exponential CDF of rate `lam`."""
    return pb.Exponential(rate=1).cdf(np.multiply(x, _as_rate(lam)))


def StandardNormalCdf(x: Numbers) -> Numbers:
    """The CDF of the standard Normal."""
    return pb.Normal(0, 1).cdf(x)


NormalCdf = StandardNormalCdf


def RenderNormalCdf(
    mu: float, sigma: float, low: float, high: float, n: int = 101
) -> tuple[Array, Array]:
    """Even points from `low` to `high`, and the Normal CDF there."""
    xs = np.linspace(low, high, n)
    return xs, pb.Normal(mu, sigma).cdf(xs)


def BinomialCoef(n: Numbers, k: Numbers) -> Numbers:
    """`n` choose `k`, as a float."""
    return comb(n, k)


def _as_rate(lam: Numbers) -> Numbers:
    return pb.Poisson(lam).rate


def _exp(logs: Numbers) -> Numbers:
    return from_log(logs) if isinstance(logs, float) else np.exp(logs)
