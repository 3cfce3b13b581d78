"""`compare` against bayesian-testing, many segments at once, and the start-up of each command.

bayesian-testing takes its default number of draws; the errors are those of the chance of being
best. "×import" is a command's whole process over that of `import numpy, scipy.special`. The files
have 20 groups or 300 rounds.
"""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
from scipy import integrate, stats
from timing import best_time, cpu_so_far, markdown, optional, python

from plainbayes import analyses

# For each number of trials, the successes of five arms.
SUCCESSES = {1000: (100, 120, 110, 95, 125), 10**6: (50_123, 50_500, 49_900, 50_310, 50_420)}
COMMANDS = (
    "serials 60 30 90",
    "detect 15 --efficiency 0.1",
    "species 3 2 1 --max 30",
    "species groups.csv --species group --count won",
    "compare A=8/10 B=6/10",
    "compare arms.csv --group group --successes won --trials tried",
    "pool groups.csv --group group --successes won --trials tried",
    "pool alike.csv --group group --successes won --trials tried",
    "compare arms.parquet --group group --successes won --trials tried",
    "pool groups.parquet --group group --successes won --trials tried",
    "bid rounds.csv --guess 20000 --price price --bid bid",
)


def true_chances(successes, trials):
    """By SciPy's adaptive quadrature, under the peer's Beta(1/2, 1/2) prior."""
    arms = [stats.beta(k + 0.5, trials - k + 0.5) for k in successes]

    def chance(arm):
        def wins(x):
            return arm.pdf(x) * np.prod([other.cdf(x) for other in arms if other is not arm])

        return integrate.quad(wins, *arm.interval(1 - 1e-14), epsabs=1e-12, epsrel=1e-12)[0]

    return np.array([chance(arm) for arm in arms])


def against_peer(case, count, trials):
    """Each gives the mean, an interval, the chance of being best and the expected loss."""
    arms = {f"arm {i}": (k, trials) for i, k in enumerate(SUCCESSES[trials][:count])}
    truth = true_chances(SUCCESSES[trials][:count], trials)
    seconds, table = best_time(lambda: analyses.compare(arms, prior=(0.5, 0.5)).summary())
    error = abs([row["prob_best"] for row in table.values()] - truth).max()
    row = {"case": case, "plainbayes": seconds, "error": f"{error:.0e}"}
    if experiments := optional("bayesian_testing.experiments"):

        def peer(seed=None):
            test = experiments.BinaryDataTest()
            for name, (successes, trials) in arms.items():
                test.add_variant_data_agg(name, trials, successes)
            return [variant["prob_being_best"] for variant in test.evaluate(seed=seed)]

        theirs = best_time(peer)[0]
        error = np.sqrt(np.mean([(peer(seed) - truth) ** 2 for seed in range(30)], axis=0)).max()
        row |= {
            "bayesian-testing": theirs,
            "its error": f"{error:.0e}",
            "×faster": theirs / seconds,
        }
    return row


def write_csv(path, **columns):
    rows = zip(*columns.values(), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]) + "\n")


def segments(folder, rng):
    tried = rng.integers(20, 2000, 20_000)
    columns = {"won": rng.binomial(tried, 0.1), "tried": tried}
    path = folder / "segments.csv"
    write_csv(path, segment=np.arange(20_000) // 2, arm=["A", "B"] * 10_000, **columns)
    names = {"by": "segment", "group": "arm", "successes": "won", "trials": "tried"}
    seconds, _ = best_time(lambda: analyses.compare(path, **names).to_dict())
    return {"case": "compare, 10,000 segments from a CSV file", "plainbayes": seconds}


def cpu_time(arguments, folder):
    before = cpu_so_far()
    python(*arguments, folder=folder)
    return cpu_so_far() - before


def start_up(folder, rng, only, runs=7):
    tried, prices = rng.integers(10, 100, 20), rng.normal(30_000, 7000, 300).round()
    won = 1 + rng.binomial(tried - 1, rng.beta(3, 20, 20))
    write_csv(folder / "groups.csv", group=range(20), won=won, tried=tried)
    write_csv(folder / "arms.csv", group="AB" * 10, won=won, tried=tried)
    write_csv(
        folder / "rounds.csv", price=prices, bid=(prices * rng.uniform(0.5, 1.2, 300)).round()
    )
    write_csv(folder / "alike.csv", group=range(20), won=rng.binomial(tried, 0.13), tried=tried)
    for name in ("arms", "groups"):
        duckdb.read_csv(str(folder / f"{name}.csv")).to_parquet(str(folder / f"{name}.parquet"))
    for command in (command for command in COMMANDS if only in command):
        calls = ["-c", "import numpy, scipy.special"], ["-m", "plainbayes", *command.split()]
        bare, ours = np.min([[cpu_time(call, folder) for call in calls] for _ in range(runs)], 0)
        case = " ".join(command.split()[:2])
        yield {
            "case": f"`{case} …`, whole process",
            "plainbayes": ours,
            "×import": f"{ours / bare:.2f}",
        }


def run(only=""):
    """The rows whose names hold `only`."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases = {f"compare, {k} arms of {n:,}": (k, n) for n in SUCCESSES for k in (2, 5)}
        rows = [against_peer(case, *sizes) for case, sizes in cases.items() if only in case]
        rows += [segments(folder, rng)] if only in "compare, 10,000 segments" else []
        return [*rows, *start_up(folder, rng, only)]


if __name__ == "__main__":
    print(markdown(run()))
