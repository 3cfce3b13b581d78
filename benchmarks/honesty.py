"""How often the true error is within the stated one, over random models.

    python benchmarks/honesty.py [shape ...]

Each model is solved by plainbayes and by brute force, which is refined until its own error is a
small part of what is being judged. Means and standard deviations are held to `post.error`.
Quantiles, probabilities, the log evidence and the moments of expressions are held to the aim.
"""

import sys
import time
import zlib

import numpy as np
from brute_force import Whole, finer_tables
from random_models import SHAPES
from timing import markdown
from twins import Twin

import plainbayes as pb

SEEDS = 20
NEGLIGIBLE = 1e-8
AIMED = ("quantile", "probability", "log evidence", "expression")


def twin_of(shape, seed):
    twin = Twin(np.random.default_rng([zlib.crc32(shape.encode()), seed]))
    SHAPES[shape](twin)
    return twin


class Answers:
    """What plainbayes says, for a random quantile and tail of each unknown that is an axis."""

    def __init__(self, twin):
        self.twin, self.post = twin, twin.m.given(*twin.facts, **twin.data)
        self.stated, self.quantiles, self.tails = self.post.error, {}, {}
        for name in filter(twin.m.__contains__, twin.axes):
            marginal, level = self.post[name], twin.pick(0.05, 0.25, 0.5, 0.75, 0.95)
            cut = float(f"{marginal.quantile(twin.rng.uniform(0.05, 0.95)):.6g}")
            self.tails[name] = cut, self.post.prob(twin.m[name] > cut)
            if not isinstance(twin.axes[name], Whole):
                level = level if twin.has_moments else 0.5
                self.quantiles[name] = level, marginal.quantile(level)

    def axes(self):
        """The axes, with a break at each place where a tail will be summed."""
        axes = dict(self.twin.axes)
        for name, (cut, _) in self.tails.items():
            places = (*axes[name].breaks, cut, *self.quantiles.get(name, ())[1:])
            axes[name] = axes[name]._replace(breaks=places)
        return axes

    def errors(self, table):
        """Signed errors by kind, taking the table as the truth."""
        errors = {kind: [] for kind in ("moment", *AIMED)}
        errors["log evidence"].append(self.post.log_evidence - table.log_total)
        for name, (cut, chance) in self.tails.items():
            errors["probability"].append(chance - table.average(table.values[name] > cut))
        for name, (level, place) in self.quantiles.items():
            miss = (table.average(table.values[name] <= place) - level) / table.density(name, place)
            if self.twin.has_moments:
                errors["quantile"].append(miss / table.moments(table.values[name])[1])
            else:
                errors["moment"].append(miss / np.ptp(self.post[name].interval(0.5)))
                errors["moment"].append(np.inf if np.isfinite(self.post[name].mean()) else 0)
        wanted = {name: ([table.values[name]], 0) for name in self.tails if self.twin.has_moments}
        for key, (parts, variance) in (wanted | self.twin.derived(**table.values)).items():
            found = self.post[key] if isinstance(key, str) else self.post[key[0]][key[1]]
            mean, sd = table.moments(*parts, variance=variance)
            kind = "expression" if key in self.twin.expressions else "moment"
            errors[kind] += [(found.mean() - mean) / sd, found.std() / sd - 1]
        return {kind: np.array(values) for kind, values in errors.items() if values}


def judge(shape, seed):
    """One model's true errors. `verified` says whether brute force settled well enough to tell."""
    twin, start = twin_of(shape, seed), time.process_time()
    row = {"shape": shape, "seed": seed, "aim": twin.aim, "verified": False}
    try:
        answers = Answers(twin)
    except pb.PlainBayesError as refusal:
        return row | {"refused": str(refusal)}
    row |= {"stated": answers.stated, "seconds": time.process_time() - start}
    bounds = dict.fromkeys(AIMED, twin.aim) | {"moment": max(answers.stated, NEGLIGIBLE)}
    last = None
    with np.errstate(all="ignore"):
        for table in finer_tables(answers.axes(), twin.log_terms, twin.has_moments):
            errors = answers.errors(table)
            row |= {kind: float(np.max(np.abs(each))) for kind, each in errors.items()}
            # The change from the last table is the error of that one; this one's is far smaller.
            if last and all(
                np.allclose(errors[kind], last[kind], 0, max(bounds[kind], row[kind]) / 4)
                for kind in errors
            ):
                return row | {"verified": True, "ratio": row["moment"] / bounds["moment"]}
            last = errors
    return row


def tally(name, rows):
    judged = [row for row in rows if row["verified"]]
    refused = sum("refused" in row for row in rows)

    def within_aim(kind):
        ratios = np.array([row[kind] / row["aim"] for row in judged if kind in row])
        return f"{np.sum(ratios <= 1)}/{len(ratios)} ({ratios.max():.1g}×)" if len(ratios) else None

    return {
        "shape": name,
        "models": len(judged),
        "refused": refused,
        "brute force unsettled": len(rows) - len(judged) - refused,
        "within the stated error": sum(row["ratio"] <= 1 for row in judged),
        "× stated, at worst": np.max([row["ratio"] for row in judged], initial=0.0),
        **{f"{kind} within the aim (worst)": within_aim(kind) for kind in ("moment", *AIMED)},
        "slowest": max((row["seconds"] for row in judged), default=None),
    }


def run(shapes=(), seeds=SEEDS):
    """One row for each shape, and a last one for all."""
    rows = {shape: [judge(shape, seed) for seed in range(seeds)] for shape in shapes or SHAPES}
    rows["all"] = [row for each in rows.values() for row in each]
    return [tally(name, each) for name, each in rows.items()]


if __name__ == "__main__":
    print(markdown(run(sys.argv[1:])))
