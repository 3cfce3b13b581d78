"""Table work in plainbayes, beside bare NumPy and whichever peer libraries are installed.

    pip install ".[peers]"
    python benchmarks/tables.py [words in a row's name]

Each case maps a contender to a setup, which is not timed, and to work that ends in plain numbers,
which must agree. A peer is left out of a row where it needs many seconds or many gigabytes.
"""

import math
import statistics
import sys
from functools import partial

import numpy as np
from scipy.special import gammaln
from timing import best_time, markdown, optional, with_mean

import plainbayes as pb

ed, lea, icepool = optional("empiricaldist"), optional("lea"), optional("icepool")
PEERS = {"empiricaldist": ed, "lea": lea, "icepool": icepool}
US = "plainbayes"


def tables(*pairs):
    """For each contender, a setup that builds these (values, whole-number counts) tables."""
    makers = {
        US: pb.Pmf,
        "numpy": lambda x, n: n / n.sum(),
        "empiricaldist": lambda x, n: ed.Pmf(n / n.sum(), x),
        "lea": lambda x, n: lea.pmf(dict(zip(x.tolist(), (n / n.sum()).tolist(), strict=True))),
        "icepool": lambda x, n: icepool.Die(dict(zip(x.tolist(), n.tolist(), strict=True))),
    }
    return {
        name: lambda make=make: [make(*pair) for pair in pairs] for name, make in makers.items()
    }


def uneven(size, seed=0):
    return np.arange(size), np.random.default_rng(seed).integers(50, 150, size)


def mean_of(result):
    """The mean of any contender's table; a bare array stands for probabilities on 0, 1, 2, ..."""
    if isinstance(result, np.ndarray):
        return result @ np.arange(len(result))
    return float(result.mean())


def construct(size):
    samples = np.random.default_rng(0).integers(0, 100, size)
    as_list = samples.tolist()
    work = {
        US: lambda: pb.Pmf(samples),
        "numpy": lambda: np.bincount(samples) / size,
        "empiricaldist": lambda: ed.Pmf.from_seq(samples),
        "lea": lambda: lea.vals(*as_list),
        "icepool": lambda: icepool.Die(as_list),
    }
    return {}, work, mean_of


def update(size, flips=1):
    x, counts = uneven(size)
    heads = x if flips > 1 else x + 1
    wholes = [heads, size - 1 - x][:flips]
    arrays = [whole / size for whole in wholes]
    # lea and icepool have no update, so they rebuild the table from a dict.
    floats, ints = [a.tolist() for a in arrays], [a.tolist() for a in wholes]

    def bare(p, like):
        p = p * like
        p /= p.sum()
        return p

    def with_empiricaldist(p, like):
        p = p * like
        p.normalize()
        return p

    def with_lea(p, like):
        return lea.pmf({v: w * like[v] for v, w in p.pmf_tuple()})

    def with_icepool(p, like):
        return icepool.Die({v: w * like[v] for v, w in p.items()})

    def repeated(step, likelihoods, p):
        for flip in range(flips):
            p = step(p, likelihoods[flip % 2])
        return p

    steps = {
        US: (pb.Pmf.update, arrays),
        "numpy": (bare, arrays),
        "empiricaldist": (with_empiricaldist, arrays),
        "lea": (with_lea, floats),
        "icepool": (with_icepool, ints),
    }
    work = {name: partial(repeated, *step) for name, step in steps.items()}
    return tables((x, counts)), leaving_out(work, size > 1e5, "lea", "icepool"), mean_of


def normal_grid(count=100_000, size=200):
    data = np.random.default_rng(0).normal(10, 2, count)
    mus, sigmas = np.linspace(9.95, 10.05, size), np.linspace(1.96, 2.04, size)

    def ours():
        m = pb.Model()
        m.mu, m.sigma = pb.Pmf(mus), pb.Pmf(sigmas)
        m.y = pb.Normal(m.mu, m.sigma)
        return m.given(y=data)["mu"].mean()

    def bare():
        squares = count * (data.var() + (data.mean() - mus[:, None]) ** 2)
        logs = -count * np.log(sigmas) - squares / (2 * sigmas**2)
        p = np.exp(logs - logs.max()).sum(axis=1)
        return p @ mus / p.sum()

    return {}, {US: ours, "numpy": bare}, float


def summarise(size):
    x, counts = uneven(size)

    def with_lea(p):
        steps = p.cdf_tuple()
        return p.mean(), *(next(v for v, c in steps if c >= level) for level in (0.05, 0.95))

    work = {
        US: lambda p: (p.mean(), *p.interval(0.9)),
        "numpy": lambda p: (p @ x, *x[p.cumsum().searchsorted((0.05, 0.95))]),
        "empiricaldist": lambda p: (p.mean(), *p.credible_interval(0.9)),
        "lea": with_lea,
        "icepool": lambda p: (p.mean(), p.quantile_low(5), p.quantile_low(95)),
    }
    work = leaving_out(work, size > 1e5, "lea", "icepool")
    return tables((x, counts)), work, partial(np.array, dtype=float)


def add(size):
    def by_fft(p, q):
        padded = 2 * size
        return np.fft.irfft(np.fft.rfft(p, padded) * np.fft.rfft(q, padded), padded)

    work = dict.fromkeys([US, "lea", "icepool"], lambda p, q: p + q)
    work["lea"] = lambda p, q: (p + q).new()
    work["empiricaldist"] = lambda p, q: p.add_dist(q)
    work["numpy"] = np.convolve if size < 500 else by_fft
    return tables(uneven(size), uneven(size, 1)), leaving_out(work, size > 1e4, *PEERS), mean_of


def dice(count):
    def one_at_a_time(p):
        total = p
        for _ in range(count - 1):
            total = total.add_dist(p)
        return total

    work = {
        US: lambda p: p.sum_of(count),
        "numpy": lambda p: np.fft.irfft(np.fft.rfft(p, 5120) ** count),
        "empiricaldist": one_at_a_time,
        "lea": lambda p: p.times(count),
    }
    return tables((np.arange(6), np.ones(6, int))), work, mean_of


def greatest(copies, size):
    def bare(p):
        below = p.cumsum() ** copies
        below[1:] -= below[:-1].copy()
        return below

    work = {
        US: lambda p: p.max_of(copies),
        "numpy": bare,
        "empiricaldist": lambda p: p.max_dist(copies),
        "lea": lambda p: lea.max_of(*p.new(copies), fast=True),
        "icepool": lambda p: p.highest(copies),
    }
    return tables(uneven(size)), work, mean_of


def exceeds(size):
    work = {
        US: lambda p, q: p.prob_gt(q),
        "numpy": lambda p, q: p[1:] @ q.cumsum()[:-1],
        "empiricaldist": lambda p, q: p.prob_gt(q),
        "lea": lambda p, q: lea.P(p > q),
        "icepool": lambda p, q: (p > q).probability(True),
    }
    work = leaving_out(work, size > 1e3, "lea", "icepool")
    return tables(uneven(size), uneven(size, 1)), work, float


def binomials(count=1000, n=100):
    rates, k = np.linspace(0.0005, 0.9995, count), np.arange(n + 1)
    weights = rates / rates.sum()

    def bare():
        ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        logs = ways + np.outer(np.log(rates), k) + np.outer(np.log1p(-rates), n - k)
        return weights @ np.exp(logs)

    def with_empiricaldist():
        from scipy.stats import binom

        return ed.Pmf(weights @ binom.pmf(k, n, rates[:, None]), k)

    work = {
        US: lambda: pb.Mixture(pb.Binomial(n, rates), weights).pmf(k),
        "numpy": bare,
        "empiricaldist": with_empiricaldist,
    }
    return {}, work, mean_of


def joint(size=500):
    x = np.arange(size)

    def ours(p, q):
        m = pb.Model()
        m.a, m.b = p, q
        return m.given(m.a > m.b)["a"]

    def bare(p, q):
        marginal = (np.outer(p, q) * (x[:, None] > x)).sum(axis=1)
        return marginal / marginal.sum()

    def with_empiricaldist(p, q):
        table = p.make_joint(q) * (x[:, None] > x).ravel()
        table.normalize()
        return table.marginal(0)

    work = {
        US: ours,
        "numpy": bare,
        "empiricaldist": with_empiricaldist,
        "lea": lambda p, q: p.given(p > q).new(),
    }
    return tables(uneven(size), uneven(size, 1)), work, mean_of


def draws(count=1_000_000, size=101):
    x, counts = uneven(size)
    rng, urn = np.random.default_rng(0), np.repeat(x, counts)
    work = {
        US: lambda p: p.sample(count, rng),
        "numpy": lambda p: urn[rng.integers(len(urn), size=count)],
        "empiricaldist": lambda p: p.choice(count),
        "lea": lambda p: p.random(count),
    }
    # Random means agree only roughly: each must be within five standard errors of the true one.
    return (
        tables((x, counts)),
        work,
        lambda s: abs(np.mean(s) - urn.mean()) < 5 * urn.std() / count**0.5,
    )


def leaving_out(work, is_large, *names):
    return {name: job for name, job in work.items() if not (is_large and name in names)}


CASES = {
    "Construct, 1e3 samples": partial(construct, 1000),
    "Construct, 1e6 samples": partial(construct, 1_000_000),
    "One update, 101 points": partial(update, 101),
    "One update, 1e6 points": partial(update, 1_000_000),
    "250 flips, 101 points": partial(update, 101, flips=250),
    "1e5 normal observations, 200x200": normal_grid,
    "Mean and interval, 101": partial(summarise, 101),
    "Mean and interval, 1e6": partial(summarise, 1_000_000),
    "Sum of two, 6 values": partial(add, 6),
    "Sum of two, 1e3": partial(add, 1000),
    "Sum of two, 1e5": partial(add, 100_000),
    "Sum of 1000 dice": partial(dice, 1000),
    "Max of 6 copies, 101": partial(greatest, 6, 101),
    "P(A > B), 101": partial(exceeds, 101),
    "P(A > B), 1e4": partial(exceeds, 10_000),
    "Mixture of 1000 binomials": binomials,
    "500x500 joint, condition, marginal": joint,
    "1e6 draws, 101": draws,
}


def measure(name, setups, work, read):
    times, answers = {}, {}
    for who in (US, "numpy", *PEERS):
        if who in work and PEERS.get(who, True):
            times[who], result = best_time(work[who], setups.get(who))
            answers[who] = read(result)
            if not np.allclose(answers[who], answers[US], rtol=1e-9, atol=0):
                raise AssertionError(f"{name}: the answers differ: {answers}")
    fastest = min((times[who] for who in PEERS if who in times), default=math.nan)
    return {
        "work": name,
        **{who: times.get(who) for who in (US, "numpy", *PEERS)},
        "× faster than any library": None if math.isnan(fastest) else fastest / times[US],
        "× NumPy's time": times[US] / times["numpy"],
    }


def run(only=""):
    """One row for each case whose name holds `only`, with times in seconds."""
    rows = [measure(name, *case()) for name, case in CASES.items() if only in name]
    return with_mean(rows, "× faster than any library")


def digest(rows):
    """The worst, the median and the best of each ratio, since one extreme case carries a mean."""
    summary = [{"case": name} for name in ("worst", "median", "best")]
    for column, is_cost in (("× faster than any library", False), ("× NumPy's time", True)):
        ratios = sorted((row[column] for row in rows if US in row and row[column]), reverse=is_cost)
        figures = (ratios[0], statistics.median(ratios), ratios[-1]) if ratios else [None] * 3
        for row, figure in zip(summary, figures, strict=True):
            row[column] = figure
    return summary


if __name__ == "__main__":
    print(markdown(run(" ".join(sys.argv[1:]))))
