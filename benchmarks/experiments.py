"""How often `compare` misleads, in simulated experiments on awkward data.

    python benchmarks/experiments.py [tests] [only]

Between identical arms, a false winner is a chance of being best outside 2.5% to 97.5%. With a true
lift, the 90% interval of the difference should cover it, unless the output calls the data rough.
"""

import sys
import zlib

import numpy as np
import pandas as pd
from scipy import stats
from timing import markdown

from plainbayes.analyses import compare

LIFT, CAP = 0.2, 50
# Each batch is one call, with a segment for each experiment.
BATCH = 100


def scaled(base, share=1.0):
    """Amounts, of which only a `share` are not 0: how to draw them at a `level`, and their mean."""

    def draw(rng, n, level):
        is_seen, y = rng.random(n) < share, np.zeros(n)
        y[is_seen] = level * base.rvs(is_seen.sum(), random_state=rng)
        return {"y": y}

    return draw, lambda level: level * share * base.mean()


def counts(base, share=1.0):
    """Poisson counts, at a rate that differs from user to user."""
    draw, mean = scaled(base, share)
    return lambda rng, n, level: {"y": rng.poisson(draw(rng, n, level)["y"])}, mean


def yes_no(rate):
    return lambda rng, n, level: {"y": rng.random(n) < level * rate}, lambda level: level * rate


def clicks(rates):
    """Each user has some views, and a rate of their own at which they click."""

    def draw(rng, n, level):
        views = rng.geometric(0.1, n)
        return {"y": rng.binomial(views, level * rates.rvs(n, random_state=rng)), "views": views}

    return draw, lambda level: level * rates.mean()


def habits(base, share=1.0):
    """Users who spend much as they did before the experiment."""
    draw, mean = scaled(stats.gamma(3, scale=1 / 3), share)

    def both(rng, n, level):
        habit = base.rvs(n, random_state=rng)
        return {"y": habit * draw(rng, n, level)["y"], "before": habit * draw(rng, n, 1)["y"]}

    return both, lambda level: base.mean() * mean(level)


def capped(base, share):
    def mean(level):
        return share * level * base.expect(lambda x: x, ub=CAP / level) + share * CAP * base.sf(
            CAP / level
        )

    return scaled(base, share)[0], mean


SKEWED, HEAVY, PARETO = stats.lognorm(1), stats.lognorm(2), stats.pareto(1.5)
SUCCESSES, EVENTS, VALUES, REVENUE = (
    {x: "y"} for x in ("successes", "events", "values", "revenue")
)
OF_VIEWS = {"successes": "y", "trials": "views"}
ADJUSTED = {"revenue": "y", "adjust": "before"}
CASES = [
    (SUCCESSES, "30% say yes", yes_no(0.3)),
    (SUCCESSES, "2% say yes", yes_no(0.02)),
    (OF_VIEWS, "users differ a little", clicks(stats.beta(8, 32, scale=0.8))),
    (OF_VIEWS, "skewed", clicks(stats.beta(0.5, 4, scale=0.8))),
    (EVENTS, "skewed", counts(stats.gamma(0.5, scale=10))),
    (EVENTS, "zero-heavy", counts(stats.gamma(1, scale=8), 0.1)),
    (EVENTS, "heavy-tailed", counts(HEAVY)),
    (VALUES, "skewed", scaled(SKEWED)),
    (VALUES, "zero-heavy", scaled(SKEWED, 0.1)),
    (VALUES, "heavy-tailed", scaled(PARETO)),
    (REVENUE, "skewed", scaled(SKEWED, 0.3)),
    (REVENUE, "zero-heavy", scaled(SKEWED, 0.05)),
    (REVENUE, "heavy-tailed", scaled(HEAVY, 0.1)),
    (ADJUSTED, "skewed", habits(SKEWED)),
    (ADJUSTED, "zero-heavy", habits(SKEWED, 0.1)),
    (ADJUSTED, "heavy-tailed", habits(PARETO)),
    ({"values": "y", "cap": CAP}, "heavy-tailed", capped(HEAVY, 1.0)),
]


def experiments(options, draw, users, level, tests, rng):
    """Each batch's result, and the names of its experiments."""
    for start in range(0, tests, BATCH):
        names = np.arange(start, min(start + BATCH, tests))
        test = np.repeat(names, users // 2)
        arms = [
            pd.DataFrame({"test": test, "arm": arm, **draw(rng, len(test), at)})
            for arm, at in enumerate((1, level))
        ]
        yield compare(pd.concat(arms), by="test", group="arm", **options), names


def measure(options, draw, mean, users, tests, rng):
    """An experiment that is refused for want of data names no winner, and counts as rough."""
    winners = 0
    for result, names in experiments(options, draw, users, 1, tests, rng):
        rows = result.summary()
        pairs = [x for x in names if f"{x} / 0" in rows and f"{x} / 1" in rows]
        winners += sum(not 0.025 <= rows[f"{x} / 1"]["prob_best"] <= 0.975 for x in pairs)
    truth, covers, is_plain = mean(1 + LIFT) - mean(1), [], []
    for result, _ in experiments(options, draw, users, 1 + LIFT, tests, rng):
        for label, row in result.differences.items():
            covers.append(row["lower"] <= truth <= row["upper"])
            is_plain.append(not {label, label[:-1] + "0"} & set(result.rough))
    plain = np.array(covers)[is_plain]
    return {
        "false winners": f"{winners / tests:.1%}",
        "covered": f"{np.mean(covers):.1%}",
        "called rough": f"{1 - len(plain) / tests:.1%}",
        "covered, of the rest": f"{plain.mean():.1%}" if len(plain) >= tests / 5 else None,
    }


def run(tests=1000, only="", sizes=(200, 20_000)):
    for options, data, (draw, mean) in CASES:
        for users in sizes:
            row = {"options": " ".join(f"--{x}" for x in options), "data": data, "users": users}
            if only in (name := " ".join(map(str, row.values()))):
                rng = np.random.default_rng(zlib.crc32(name.encode()))
                row |= measure(options, draw, mean, users, int(tests), rng)
                print(*row.values(), file=sys.stderr, flush=True)
                yield row


if __name__ == "__main__":
    print(markdown(list(run(*sys.argv[1:]))))
