"""Whether each printed formula gives the number that the engine used, and reads in only one way.

A derivation is read from the top, as a student would. Each symbol must be a name of the model or
have been defined, and must keep one meaning. Each claim is evaluated at a few values of the
unknowns, some from the posterior and some from far outside it, and its sides must agree. The name
on the left of a claim, such as p(y | x), evaluates to the engine's own number. They must agree to
1e-6. Integrals and lines in words have no values, so they are not evaluated.
"""

import re
import signal
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import count

import numpy as np
from scipy import special

import plainbayes as pb
from plainbayes.display.formulas import NoValueError, Symbol
from plainbayes.display.meanings import FUNCTIONS, GLOSSARY
from plainbayes.display.statements import Claim, Letter
from plainbayes.expressions import Variable
from plainbayes.inference.answers.draws import samples

from . import PATIENCE, OutOfPatience, _give_up, written
from .grammar import Choices, Program

POINTS, TOLERANCE = 6, 1e-6
# What a reader can look up. A user's own function has its name, or else is f.
FUNCTIONS_KNOWN = {
    *FUNCTIONS,
    *GLOSSARY,
    *dir(np),
    *dir(special),
    *dir(pb.distributions),
    *dir(pb.Normal),
}
FUNCTIONS_KNOWN |= {"p", "P", "f", "d", "ᵀ"}


class Point(dict):
    """A value for each unknown: one that is given, drawn from `posts`, or else any in its range."""

    def __init__(self, given, rng, posts=()):
        super().__init__(given)
        self.rng, self.posts = rng, posts

    def __missing__(self, key):
        if not isinstance(key, Variable):
            raise KeyError(key)
        for post in self.posts:
            if post.solution.first_eliminated([key]) or key in post.solution.core_of:
                return self.setdefault(key, samples(post.solution, [key], 1, self.rng)[0][0] * 1)
        if key.table is not None:
            value = self.rng.choice(key.table, key.shape or None)
        else:
            lower = key.range[0] if key.range[0] > -np.inf else min(key.range[1], 3) - 6
            value = self.rng.uniform(lower, min(key.range[1], lower + 12), key.shape or None)
            value = np.round(value) if key.is_discrete else value
        return self.setdefault(key, value)


def points_of(posts, rng):
    """Half are draws from the posterior. The others test the limits of the support."""
    drawn = [{} for _ in range(POINTS)]
    for post in posts:
        with suppress(pb.PlainBayesError):
            for name, values in post.sample(POINTS // 2, rng).items():
                if isinstance(variable := post.graph.names[name], Variable):
                    for point, value in zip(drawn, values, strict=False):
                        point[variable] = value if variable.categories else value * 1.0
    return [Point(point, rng, posts * bool(point)) for point in drawn]


def numbers(formula, point, sign):
    """What a side comes to, or None. A distribution is known by its mean and its quartiles."""
    try:
        value = formula.evaluate(point)
        if sign == "~" and not isinstance(value, pb.Distribution):
            return None
        if isinstance(value, pb.Distribution):
            value = value.map_parameters(lambda each, _: np.asarray(each, float)[()])
            if value.labels or not np.all(value.valid()):
                return None
            spread = [value.std()] if value.event_shape else map(value.quantile, (0.25, 0.75))
            value = np.stack(np.broadcast_arrays(value.mean(), *spread), axis=-1)
        value = np.asarray(value)
    except (NoValueError, pb.PlainBayesError):
        return None
    return value.astype(np.longdouble) if value.dtype.kind in "fiub" else None


def ratios(claim, point):
    """Each side that has a value over the first that has. It is NaN where nothing can be said."""
    values = [
        value for side in claim.parts if (value := numbers(side, point, claim.sign)) is not None
    ]
    found = []
    for value in values[1:]:
        first = values[0]
        if claim.sign == "∝" and value.shape != first.shape:
            first, value = first.prod(), value.prod()
        # A formula may overflow where the engine's logs do not.
        is_lost = ~np.isfinite(value) | ~np.isfinite(first) | (np.fmax(value, first) < 1e-300)
        is_lost &= (value != 0) | (first != 0) | (claim.sign == "∝")
        is_lost &= ~(np.fmin(value, first) < -1e-300)
        is_same = np.abs(value - first) <= 1e-12 * np.abs(first[np.isfinite(first)]).max(
            initial=0
        ) * (claim.sign != "∝")
        found.append(np.where(is_lost, np.nan, np.where(is_same, 1, value / first)))
    return found


def holds(claim, points):
    """True or False; or None, if fewer than two of its sides have values."""
    if claim.sign == "∝":
        # Only the unknowns that it is about may vary. The first point holds the others.
        ratios(claim, points[0])
        fixed = {key: value for key, value in points[0].items() if key not in claim.over}
        points = [Point(point | fixed, point.rng, point.posts) for point in points]
    found = [ratios(claim, point) for point in points]
    gaps = []
    for side in zip(*[each for each in found if len(each) == len(found[0])], strict=True):
        side = np.array(side)
        if claim.sign == "∝":
            side = side / np.fmax.reduce(side, axis=0) if np.isfinite(side).any() else side
        gaps += list(np.abs(side - 1)[~np.isnan(side)])
    return bool(max(gaps) <= TOLERANCE) if gaps else None


def faults(derivation, *posts, counts=None):
    """What is false, undefined or ambiguous in a derivation of these posteriors."""
    counts = Counter() if counts is None else counts
    own = {name for post in posts for name in post.graph.names}
    taken = {Symbol(name).latex for name in own}
    points, meanings, found = points_of(posts, np.random.default_rng(0)), {}, []
    for step in derivation:
        in_step = {}
        for line in step.formulas:
            for symbol in line.symbols():
                if isinstance(symbol, Letter):
                    if f"{symbol} ({symbol.about})" in step.words:
                        meanings[symbol.latex] = symbol
                    is_known = meanings.get(symbol.latex) is symbol
                else:
                    is_known = symbol.text in own or symbol.text.partition("[")[0] in own
                if not is_known:
                    found.append(f"{symbol} is undefined in: {line}")
            for name in set(re.findall(r"(\w+)\(", line.text)) - FUNCTIONS_KNOWN:
                found.append(f"{name} is undefined in: {line}")
            for node in line.nodes():
                for letter in node.binds:
                    is_twice = in_step.setdefault(letter.latex, letter) is not letter
                    if isinstance(letter, Letter) and (letter.latex in taken or is_twice):
                        found.append(f"{letter} has two meanings in: {line}")
                    meanings[letter.latex] = letter
                if isinstance(node, Claim):
                    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                        verdict = holds(node, points)
                    counts["claims"] += not node.binds
                    counts["checked"] += not node.binds and verdict is not None
                    found += [f"false: {node}"] * (verdict is False)
    return found


@np.errstate(all="ignore")
def drawn(seed):
    """The first program that can be simulated. Unlike an answer, a formula needs no oracle."""
    attempts = count()
    while True:
        choose = Choices([seed, next(attempts)])
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            return choose, "\n".join(Program(choose).lines)


def judge(seed):
    """The faults in the derivations of one generated model, and counts of what was checked."""
    choose, program = drawn(seed)
    version = choose("version", ("natural", "natural", "respelt", "forced"))
    text, names, _ = written(version, choose, program)
    counts, found = Counter(), []
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    try:
        with suppress(OutOfPatience, pb.PlainBayesError), np.errstate(all="ignore"):
            exec(text, names)
            post = names["post"]
            x = post.graph.names[choose("asked", post.names)]
            x = x.at(0) if x.shape else x
            for query in (None, x > 0.7, pb.Normal(x, 1), x * x):
                derivation = post.explain(query)
                derivation.latex(), derivation.html()
                counts["derivations"] += 1
                found += faults(derivation, post, counts=counts)
    except Exception as error:
        found.append(f"crash: {error!r}")
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    report = "\n".join([f"# seed {seed}", text, *[f"# {x}" for x in dict.fromkeys(found)]])
    return counts, report * bool(found)


def run(seeds):
    """The table for these seeds. The first few models with a fault are printed."""
    with ProcessPoolExecutor() as pool:
        counts, reports = zip(*pool.map(judge, seeds), strict=True)
    wrong, total = [report for report in reports if report], sum(counts, Counter())
    print(*wrong[:5], sep="\n\n")
    row = {
        "models": len(reports),
        "derivations": total["derivations"],
        "claims": total["claims"],
        "of which evaluated": total["checked"],
        "models with a fault": len(wrong),
    }
    return {"formulas": [row]}
