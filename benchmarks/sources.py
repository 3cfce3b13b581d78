"""The six source problems, each declared, solved and summarised, and the cost of importing.

    python benchmarks/sources.py

Two of the problems are also solved as the first source document does: the Geiger counter by
summing frozen SciPy distributions over a grid, and the species by averaging over prior draws. The
showcases are simulated, as many as the real ones. The import is timed beside that of NumPy and
scipy.special.
"""

import math

import numpy as np
from scipy import stats
from timing import best_time, markdown, python

import plainbayes as pb

_RNG = np.random.default_rng(0)
PRICES = _RNG.lognormal(10.3, 0.22, 313).round()
RIVAL_MISS = pb.Pmf(_RNG.normal(4000, 6500, 313).round())
COUNTS = [3, 2, 1]


def locomotive():
    m = pb.Model()
    m.N = pb.PowerLaw(1)
    m.seen = pb.DiscreteUniform(1, m.N)
    return m.given(seen=[60, 30, 90]).summary()


def _price():
    m = pb.Model()
    m.price = pb.Kde(PRICES)
    m.guess = pb.Normal(m.price, 6900)
    return m.given(guess=20_000)


def best_bid():
    overbids, steps = RIVAL_MISS.prob_lt(0), RIVAL_MISS.values[RIVAL_MISS.values > 0]

    def gain(bid, price):
        miss = price - bid
        return (miss >= 0) * np.where(miss <= 250, 2, 1) * price * (overbids + RIVAL_MISS.sf(miss))

    def breaks(bid):
        return bid + np.append([0, 250], steps)

    return pb.decide(_price()["price"], pb.Between(0, 75_000), gain, breaks).best


def sat():
    m = pb.Model()
    m.p1, m.p2 = pb.Beta(2, 2), pb.Beta(2, 2)
    m.k1, m.k2 = pb.Binomial(10, m.p1), pb.Binomial(10, m.p2)
    post = m.given(k1=8, k2=6)
    return post.summary(), post.prob(m.p1 > m.p2)


def geiger():
    m = pb.Model()
    m.r = pb.Uniform(1, 500)
    m.n = pb.Poisson(m.r)
    m.k = pb.Binomial(m.n, 0.1)
    return m.given(k=15).summary()["n"]["mean"]


def geiger_on_a_grid():
    """p(r | k) by a sum over n, and then p(n | k) by a sum over r of p(n | r, k)."""
    grid = np.arange(1, 501)
    rates = sum(stats.poisson(grid).pmf(n) * stats.binom(n, 0.1).pmf(15) for n in grid)
    emitted = np.zeros(len(grid))
    for r, weight in zip(grid, rates / rates.sum(), strict=True):
        at_this_rate = stats.poisson(r).pmf(grid) * stats.binom(grid, 0.1).pmf(15)
        emitted += weight * at_this_rate / at_this_rate.sum()
    return grid @ emitted


def species():
    m = pb.Model()
    m.n = pb.DiscreteUniform(3, 30)
    m.counts = sample = pb.SpeciesCounts(m.n)
    post = m.given(counts=COUNTS)
    shares = [post.predict(sample.share(COUNTS, i)) for i in range(3)]
    return post.summary()["n"]["mean"], [share.interval() for share in shares]


def species_by_sampling():
    """The likelihood of each n from 4,000 draws of the shares, and then each share's curve."""
    rng, sizes, counts = np.random.default_rng(0), np.arange(3, 31), np.array(COUNTS)
    weights = np.zeros(len(sizes))
    for place, n in enumerate(sizes):
        for _ in range(4000):
            shares = rng.gamma(1, size=n)
            weights[place] += math.comb(n, 3) * np.prod((shares[:3] / shares.sum()) ** counts)
    weights /= weights.sum()
    x, pairs = np.arange(0, 1, 0.01), list(zip(sizes, weights, strict=True))
    curves = [sum(w * stats.beta(1 + d, n + 5 - d).pdf(x) for n, w in pairs) for d in COUNTS]
    return sizes @ weights, curves


def blaster():
    m = pb.Model()
    m.x = pb.Beta(5, 10)
    m.first, m.second = pb.Binomial(2, m.x), pb.Binomial(2, m.x)
    return m.given(m.first == m.second).summary()


def import_times(*statements, runs=15):
    """The least time of each statement in a new interpreter, with bytecode cached."""

    def once(statement):
        code = f"from time import process_time as t; a = t(); {statement}; print(t() - a)"
        return float(python("-c", code))

    return np.min([[once(each) for each in statements] for _ in range(runs + 1)], 0).tolist()


def measure(name, ours, theirs=None, tolerance=0.0):
    seconds, answer = best_time(ours)
    row = {"case": name, "plainbayes": seconds}
    if theirs:
        slow, their_answer = best_time(theirs)
        means = [each[0] if isinstance(each, tuple) else each for each in (answer, their_answer)]
        assert math.isclose(*means, rel_tol=tolerance), means
        row |= {"the other way": slow, "× faster": slow / seconds}
    return row


CASES = (
    ("locomotive", locomotive),
    ("The Price is Right: the price", lambda: _price().summary()),
    ("The Price is Right: the best bid", best_bid),
    ("SAT", sat),
    ("Geiger counter", geiger, geiger_on_a_grid, 1e-7),
    ("unseen species", species, species_by_sampling, 0.05),
    ("Alien Blaster", blaster),
)


def run(only=""):
    """One row for each case whose name holds `only`, with times in seconds."""
    rows = [measure(*case) for case in CASES if only in case[0]]
    if only in "import":
        ours, base = import_times("import plainbayes", "import numpy, scipy.special")
        case = f"import: {ours / base:.2f}× NumPy and scipy.special"
        rows.append({"case": case, "plainbayes": ours, "the other way": base})
    return rows


if __name__ == "__main__":
    print(markdown(run()))
