"""The classic `thinkbayes2` interface, beside the plain loops that it replaces.

    python benchmarks/classic.py

"loops" is bare Python on dicts. "loops on Pmf" is the same nested loops as classic programs write
them, with `table[x] += weight`. Both loops start from dicts of plain floats. Each mixture is
the first one of 100 tables of about 1,000 values, made as its row says, and ends with a dict.
"""

import json
import math
import random
import sys
from functools import partial

from timing import best_time, markdown, python

from thinkbayes2 import MakeMixture, MakeNormalPmf, MakePoissonPmf, Pmf, Suite


class Coin(Suite):
    def Likelihood(self, data, hypo):
        return hypo if data == "H" else 1 - hypo


def uneven(values, seed):
    rng = random.Random(seed)
    return Pmf({value: rng.uniform(1, 2) for value in values})


def updates(size, flips):
    hypos = [i / (size - 1) for i in range(size)]

    def ours(coin):
        for flip in flips:
            coin.Update(flip)
        return coin.d

    def loops(coin):
        d = coin.d
        for flip in flips:
            for hypo in d:
                d[hypo] *= coin.Likelihood(flip, hypo)
            total = sum(d.values())
            for hypo in d:
                d[hypo] /= total
        return d

    return each({"thinkbayes2": ours, "loops": loops}, lambda: [Coin(hypos)])


def sums(values):
    def loops(a, b):
        d = {}
        for x, p in a.Items():
            for y, q in b.Items():
                d[x + y] = d.get(x + y, 0) + p * q
        return d

    def loops_on_pmf(a, b):
        total = Pmf()
        for x, p in a.Items():
            for y, q in b.Items():
                total[x + y] += p * q
        return total.d

    work = {"thinkbayes2": lambda a, b: (a + b).d, "loops": loops, "loops on Pmf": loops_on_pmf}
    return each(work, lambda: [uneven(values, 0), uneven(values, 1)])


def mixtures(make):
    def loops(meta):
        d = {}
        for pmf, share in meta.Items():
            for x, p in pmf.Items():
                d[x] = d.get(x, 0) + share * p
        return d

    def loops_on_pmf(meta):
        mix = Pmf()
        for pmf, share in meta.Items():
            for x, p in pmf.Items():
                mix[x] += share * p
        return mix.d

    def made():
        return [Pmf([make(i) for i in range(100)])]

    def plain():
        (meta,) = made()
        for pmf in meta:
            pmf.d = {x: float(p) for x, p in pmf.Items()}
        return [meta]

    ours = each({"thinkbayes2": lambda meta: MakeMixture(meta).d}, made)
    return ours | each({"loops": loops, "loops on Pmf": loops_on_pmf}, plain)


def each(work, setup):
    return {who: (job, setup) for who, job in work.items()}


# How the i-th of a mixture's 100 tables is made. Each has about 1,000 values.
PARTS = {
    "MakePoissonPmf": lambda i: MakePoissonPmf(300 + 4 * i, 999),
    "MakeNormalPmf, one grid": lambda i: MakeNormalPmf(0, 2 ** (i % 4), 8 / 2 ** (i % 4), 1000),
    "Pmf(sample), values in no order": lambda i: Pmf(random.Random(i).sample(range(1500), 1000)),
    "MakeNormalPmf, no values shared": lambda i: MakeNormalPmf(i**0.5, 1, 4, 1000),
}
CASES = {
    "One Update, 1,001 hypotheses": partial(updates, 1001, "H"),
    "250 Updates, 5 hypotheses": partial(updates, 5, "HT" * 125),
    "250 Updates, 101 hypotheses": partial(updates, 101, "HT" * 125),
    "2,900 Updates, 101 hypotheses": partial(updates, 101, "HT" * 1450),
    "Sum of two, 1,000 whole numbers": partial(sums, range(1000)),
    "Sum of two, 1,000 floats": partial(sums, [i / 999 for i in range(1000)]),
    **{f"Mixture: {name}": partial(mixtures, make) for name, make in PARTS.items()},
}


def measure(name, work):
    row, answers = {"work": name}, []
    for who, (job, setup) in work.items():
        row[who], answer = best_time(job, setup)
        answers.append(answer)
    ours = answers[0]
    for other in answers[1:]:
        close = (math.isclose(ours[x], p, rel_tol=1e-9, abs_tol=1e-200) for x, p in other.items())
        if ours.keys() != other.keys() or not all(close):
            raise AssertionError(f"{name}: the answers differ")
    return row | {f"× faster than {who}": row[who] / row["thinkbayes2"] for who in list(work)[1:]}


def run(only=""):
    """One row for each case whose name holds `only`, with times in seconds."""
    # Each has a process of its own, since the scattered heap of one slows the loops of the next.
    return [json.loads(python(__file__, name)) for name in CASES if only in name]


if __name__ == "__main__":
    names = sys.argv[1:]
    print(json.dumps(measure(names[0], CASES[names[0]]())) if names else markdown(run()))
