"""Public operations at a small size, a usual one and ten times that. All data are simulated.

A case is a name, a function that makes a subject of a given size, the work, and the three sizes.
The subject is made afresh for each run and is not timed, so that no cached answer is.
A size counts points, draws, components, terms, groups, rows or options, and the peak memory is at
the largest. The first rows time each method on many families, and show the median and the slowest.
"""

import io
from functools import partial

import numpy as np
import scaling
from commands import write_csv
from scipy.special import expit
from timing import CACHE, best_time, peak_memory

import plainbayes as pb
import thinkbayes2

POINTS, PARTS, DRAWS = (1, 1000, 10_000), (3, 300, 3000), (10, 10_000, 100_000)
GROUPS, ARMS, TERMS = (8, 100, 1000), (2, 5, 50), (2, 10, 100)

FAMILIES = (
    partial(pb.Bernoulli, 0.3),
    partial(pb.Beta, 2.5, 7),
    partial(pb.BetaBinomial, 60, 2.5, 7),
    partial(pb.Binomial, 60, 0.3),
    partial(pb.Categorical, [0.2, 0.5, 0.3]),
    partial(pb.Cauchy, 1, 2),
    partial(pb.DiscreteUniform, 1, 60),
    partial(pb.Exponential, rate=2),
    partial(pb.Gamma, 2.5, rate=2),
    partial(pb.Geometric, 0.1),
    partial(pb.HalfCauchy, 2),
    partial(pb.HalfNormal, 2),
    partial(pb.Hypergeometric, 500, 120, 60),
    partial(pb.InverseGamma, 4.5, 2),
    partial(pb.Laplace, 1, 2),
    partial(pb.LogNormal, 1, 0.5),
    partial(pb.NegativeBinomial, 4, 0.2),
    partial(pb.Normal, 1, 2),
    partial(pb.Pareto, 3.5, 2),
    partial(pb.Poisson, 14),
    partial(pb.PowerLaw, 2.5),
    partial(pb.StudentT, 4.5, 1, 2),
    partial(pb.Uniform, 1, 3),
    partial(pb.Weibull, 1.5, 10),
)


def rng():
    return np.random.default_rng(1)


def levels(size):
    return (np.arange(size) + 0.5) / size


def mixture(size):
    return pb.Mixture(pb.Gamma(rng().uniform(3, 40, size), rate=2), 1 + levels(size))


def kde(size):
    return pb.Kde(rng().lognormal(0, 0.5, size), lower=0)


def arms(size):
    return [pb.Beta(30 + k, 270 - k) for k in rng().integers(0, 15, size)]


def posterior(case, size):
    return scaling.solved(*case(size, rng()))


beta_groups = partial(posterior, scaling.beta_groups)
logit_groups = partial(posterior, scaling.logit_groups)
normal_groups = partial(posterior, scaling.normal_groups)
logistic = partial(posterior, scaling.logistic_rows)


def _as_file(**columns):
    CACHE.mkdir(exist_ok=True)
    write_csv(CACHE / "operation.csv", **columns)
    return CACHE / "operation.csv"


def counts(size):
    trials = rng().integers(20, 200, size)
    successes = rng().binomial(trials, rng().beta(5, 20, size))
    return _as_file(g=np.arange(size), k=successes, n=trials)


def rounds(size):
    prices = rng().normal(30_000, 6000, size).round()
    return _as_file(price=prices, bid=(prices * (0.5 + 0.7 * levels(size))).round())


def classic(size):
    return thinkbayes2.Pmf(dict(enumerate((1 + levels(size)).tolist())))


def drawn(subject):
    """Draw the subject's plot as a picture, in memory."""
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    subject.plot()
    plt.savefig(io.BytesIO())
    plt.close("all")


def _product(post):
    return post.quantity("a") * post.quantity("b")


def _predicted(post):
    return post.predict(pb.Binomial(50, expit(post.quantity("a") + post.quantity("b")))).interval()


def stock(size):
    def gain(order, demand):
        return 3 * np.minimum(order, demand) - order

    return pb.decide(pb.Gamma(9, rate=0.2), list(100 * levels(size)), gain).best


COLUMNS = {"group": "g", "successes": "k", "trials": "n"}
ROWS = (20, 500, 5000)
CASES = (
    ("Mixture: mean, sd", mixture, lambda d: (d.mean(), d.std()), PARTS),
    ("Mixture: interval", mixture, lambda d: d.interval(), PARTS),
    ("Mixture: mode", mixture, lambda d: d.mode(), PARTS),
    ("Mixture: hdi", mixture, lambda d: d.hdi(0.9), PARTS),
    ("Mixture: hdr", mixture, lambda d: d.hdr(0.9), PARTS),
    ("Mixture: 10,000 draws", mixture, lambda d: d.sample(10_000, 1), PARTS),
    ("Kde: interval", kde, lambda d: d.interval(), PARTS),
    ("Kde: hdr", kde, lambda d: d.hdr(0.9), PARTS),
    ("Kde: reweight, mean", kde, lambda d: d.reweight(np.sqrt).mean(), PARTS),
    ("Far cut: draws", int, lambda n: pb.Gamma(3, rate=1).truncate(900).sample(n, 1), DRAWS),
    ("Beta − Beta: quantiles", levels, (pb.Beta(9, 3) - pb.Beta(7, 5)).quantile, (2, 20, 200)),
    (
        "Gamma · Beta: quantiles",
        levels,
        (pb.Gamma(4, rate=1) * pb.Beta(7, 5)).quantile,
        (2, 20, 200),
    ),
    ("Weibull: sum_of, interval", int, lambda n: pb.Weibull(1.5, 2).sum_of(n).interval(), TERMS),
    ("Weibull: max_of, mean", int, lambda n: pb.Weibull(1.5, 2).max_of(n).mean(), TERMS),
    (
        "Normal: map, quantiles",
        levels,
        lambda q: pb.Normal(1, 2).map(np.square).quantile(q),
        POINTS,
    ),
    ("Normal groups: summary", normal_groups, lambda post: post.summary(), GROUPS),
    ("Beta groups: summary", beta_groups, lambda post: post.summary(), GROUPS),
    ("Logit groups: summary", logit_groups, lambda post: post.summary(), GROUPS),
    ("Beta groups: 1,000 draws", beta_groups, lambda post: post.sample(1000, 1), GROUPS),
    ("Logit groups: 1,000 draws", logit_groups, lambda post: post.sample(1000, 1), (3, 10, 100)),
    ("Beta groups: explain", beta_groups, lambda post: str(post.explain()), GROUPS),
    ("Beta groups: plot", beta_groups, drawn, GROUPS),
    ("Logistic: summary", logistic, lambda post: post.summary(), ROWS),
    ("Logistic: joint mode", logistic, lambda post: post.mode(), ROWS),
    ("Logistic: correlation", logistic, lambda post: post.joint("a", "b").corr(), ROWS),
    ("Logistic: 1,000 draws", logistic, lambda post: post.sample(1000, 1), ROWS),
    ("Logistic: plot", logistic, drawn, ROWS),
    ("Logistic: a · b, interval", logistic, lambda post: post[_product(post)].interval(), ROWS),
    ("Logistic: P(a · b > 0.3)", logistic, lambda post: post.prob(_product(post) > 0.3), ROWS),
    ("Logistic: prediction", logistic, _predicted, ROWS),
    ("prob_best", arms, pb.prob_best, ARMS),
    ("expected_loss", arms, pb.expected_loss, ARMS),
    ("decide", int, stock, (3, 30, 300)),
    (
        "Analysis: serials",
        lambda n: 7 * np.arange(1, n + 1),
        lambda x: str(pb.analyses.serials(x)),
        (3, 30, 300),
    ),
    (
        "Analysis: detect",
        int,
        lambda k: str(pb.analyses.detect(k, efficiency=0.1)),
        (15, 1000, 10_000),
    ),
    (
        "Analysis: species",
        lambda n: rng().geometric(0.2, n),
        lambda x: str(pb.analyses.species(x)),
        (3, 50, 500),
    ),
    ("Analysis: compare", counts, lambda d: str(pb.analyses.compare(d, **COLUMNS)), ARMS),
    ("Analysis: pool", counts, lambda d: str(pb.analyses.pool(d, **COLUMNS)), GROUPS),
    (
        "Analysis: bid",
        rounds,
        lambda d: str(pb.analyses.bid(d, guess=20_000, price="price", bid="bid")),
        (10, 100, 1000),
    ),
    ("Classic: interval", classic, lambda pmf: pmf.CredibleInterval(90), (10, 1000, 10_000)),
    ("Classic: sum of two", classic, lambda pmf: pmf + pmf, (10, 1000, 10_000)),
)


def _many_points(d, size):
    return d.quantile(levels(size))


def _logs(d, x):
    return d.logpmf(x) if d.is_discrete else d.logpdf(x)


# Each has a function that makes the argument, and the work. The slowest family is reported.
METHODS = {
    "log density": (_many_points, _logs),
    "cdf": (_many_points, lambda d, x: d.cdf(x)),
    "logsf": (_many_points, lambda d, x: d.logsf(x)),
    "quantile": (lambda _, size: levels(size), lambda d, q: d.quantile(q)),
    "draws": (lambda _, size: size, lambda d, size: d.sample(size, 1)),
}


def measure(name, make, work, sizes, budget=0.05):
    def seconds(size):
        try:
            return best_time(work, lambda: [make(size)], budget=budget)[0]
        except (pb.AccuracyError, pb.LimitError):
            return "refused"

    times = list(map(seconds, sizes))
    last = None if times[-1] == "refused" else peak_memory(work, lambda: [make(sizes[-1])])
    return {
        "operation": name,
        "sizes": ", ".join(f"{size:,}".replace(",", "\u202f") for size in sizes),
        **dict(zip(("small", "usual", "ten times"), times, strict=True)),
        "peak memory": last,
    }


def across_families(name, argument, work):
    """The rows of the middle family and the slowest, as they rank at the usual size."""

    def row(family):
        def make(size):
            return family(), argument(family(), size)

        return measure(family.func.__name__, make, lambda pair: work(*pair), POINTS, budget=0.003)

    rows = sorted(map(row, FAMILIES), key=lambda row: row["usual"])
    picked = {"median": rows[len(rows) // 2], "slowest": rows[-1]}
    return [
        row | {"operation": f"Families: {name}, the {rank} ({row['operation']})"}
        for rank, row in picked.items()
    ]


def run(only=""):
    """One row for each operation whose name holds `only`."""
    methods = {name: each for name, each in METHODS.items() if only in f"Families: {name}"}
    rows = [row for name, each in methods.items() for row in across_families(name, *each)]
    return rows + [measure(*case) for case in CASES if only in case[0]]
