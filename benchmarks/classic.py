"""The classic `thinkbayes2` interface, beside the plain loops that it replaces.

    python benchmarks/classic.py

"loops" is bare Python on dicts. "loops on Pmf" is the same nested loops as classic programs write
them, with `table[x] += weight`. A table keeps its arrays until it changes, so mixing the same
components again, as after an update of their weights, skips reading their dicts.
"""

import math
import random
from functools import partial

from timing import best_time, markdown

from thinkbayes2 import MakeMixture, Pmf, Suite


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

    return lambda: [Coin(hypos)], {"thinkbayes2": ours, "loops": loops}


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
    return lambda: [uneven(values, 0), uneven(values, 1)], work


def mixtures(count, shift, again=False):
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

    def setup():
        meta = Pmf([uneven(range(i * shift, i * shift + 1000), i) for i in range(count)])
        if again:
            MakeMixture(meta)
        return [meta]

    return setup, {
        "thinkbayes2": lambda meta: MakeMixture(meta).d,
        "loops": loops,
        "loops on Pmf": loops_on_pmf,
    }


CASES = {
    "One Update, 1,001 hypotheses": partial(updates, 1001, "H"),
    "250 Updates, 101 hypotheses": partial(updates, 101, "HT" * 125),
    "2,900 Updates, 101 hypotheses": partial(updates, 101, "HT" * 1450),
    "Sum of two, 1,000 whole numbers": partial(sums, range(1000)),
    "Sum of two, 1,000 floats": partial(sums, [i / 999 for i in range(1000)]),
    "Mixture of 100, the same 1,000 values": partial(mixtures, 100, 0),
    "Mixture of 100, 1,000 shifted values": partial(mixtures, 100, 3),
    "The same 1,000 values, mixed again": partial(mixtures, 100, 0, again=True),
    "1,000 shifted values, mixed again": partial(mixtures, 100, 3, again=True),
}


def measure(name, setup, work):
    row, answers = {"work": name}, []
    for who, job in work.items():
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
    return [measure(name, *case()) for name, case in CASES.items() if only in name]


if __name__ == "__main__":
    print(markdown(run()))
