"""Questions about a program, each with the oracle's answer."""

from typing import NamedTuple

import numpy as np
from matplotlib import pyplot

from .interpreter import interpret


class Question(NamedTuple):
    """`code` gives plainbayes's answer and its error. A difference under 1e-8 `unit` is none."""

    kind: str
    code: str
    truth: float
    error: float
    unit: float


def draw_questions(program, oracle):
    program.room = 0
    if not any("Flat" in line for line in program.lines):
        yield Question("evidence", "stated(post.log_evidence)", *np.ravel(oracle.averages()), 1)
    elif oracle.averages()[1][0] > 1e-3:
        raise ValueError("the posterior may be improper")
    for path in ("first", "second", "third"):
        ask = program.choose(
            path,
            [
                *[moments] * 3,
                tail,
                tail,
                event,
                event,
                event,
                prediction,
                decision,
                pair,
                mode,
                shown,
            ],
        )
        yield from (moments if path == "first" else ask)(program, oracle, path + ".")


def _quantity(program, oracle, path):
    """An unknown or an expression, with its median and a width."""
    kind = program.kinds[program.choose(path + "kind", program.unknowns)]
    text = program.value(kind, path, 0 if path == "first." else 2, False, 1.1)
    if kind != "share" and program.choose(path + "mixed", (0, 0, 0, 1)):
        text = program.value("real", path + "()", 2, False, 1.1)
    text = text if "m." in text else program.value(kind, path, 0, False, 1.1)
    text = f"number({text})" if kind == "share" else text
    low, middle, high = oracle.quantiles(text, [0.16, 0.5, 0.84])
    # The square of a smaller width would underflow, in the question itself.
    width = (high - low) / 2 if high - low > 1e-100 else 1
    return text, float(f"{middle:.5g}"), float(f"{width:.3g}")


def _chance(oracle, kind, code, text, *guides):
    (_, truth, *_), (_, error, *_) = oracle.averages(text, *guides)
    return Question(
        kind, code, truth, error if abs(truth) > 1e-12 * ("near" in text) else np.inf, truth
    )


def _by_arithmetic(program, oracle, path, text):
    """A quantity's posterior, which may be made from that of another, with or without its model."""
    ways = [
        "1 / post[1 / ({})]",
        "1 / (post[1 / ({})] * pb.Pmf([1]))",
        "post[2 * ({}) + 1] / 2 - 0.5",
    ]
    way = program.choose(path + "made", ["post[{}]"] * 12 + ways)
    has_pole = way.startswith("1 /") and oracle.averages(f"{text} <= 0")[0][1]
    return ("post[{}]" if has_pole else way).format(text)


def moments(program, oracle, path):
    text, middle, _ = _quantity(program, oracle, path)
    (_, shift, square), errors = oracle.averages(f"{text} - {middle}", f"({text} - {middle}) ** 2")
    sd, is_infinite = np.sqrt(max(square - shift**2, 0)), oracle.diverges(f"1 + ({text}) ** 2")
    error = errors[2] + 2 * abs(shift) * errors[1] if is_infinite is False else np.inf
    error, unit = np.fmin(error / sd, error**0.5), sd + 1e-4 * (1 + abs(middle))
    marginal = _by_arithmetic(program, oracle, path, text)
    yield Question(
        "sd", f"spread({marginal})", *((np.inf, 0) if is_infinite else (sd, error)), unit
    )
    if error < np.inf:
        way = program.choose(
            path + "way", ["centre(post[{}])"] * 4 + ["stated(post[{}].expect(lambda x: x))"]
        )
        yield Question("mean", way.format(text), middle + shift, errors[1], unit)


def tail(program, oracle, path):
    text, middle, width = _quantity(program, oracle, path)
    level = program.choose(path + "level", (0.5, 0.05, 0.95, 0.25, 0.995))
    cut = float(f"{oracle.quantiles(text, level) + width / 777:.6g}")
    below = _chance(
        oracle,
        "cdf",
        f"share_below(post[{text}], {cut})",
        f"{text} <= {cut}",
        f"bump({text}, {cut}, {width / 9})",
    )
    yield below._replace(unit=1)
    if below.error < 1e-3 and 1e-3 < below.truth < 0.999:
        code = f"quantile(post[{text}], {below.truth}, {below.error}, {cut})"
        yield Question("quantile", code, cut, 0, width + 1e-4 * abs(middle))
    if program.choose(path + "draws", (0, 1)):
        code = f"share_of(post[{text}].sample(3000, rng=0) <= {cut})"
        yield below._replace(kind="draws", code=code)


def event(program, oracle, path):
    def one(path):
        text, middle, width = _quantity(program, oracle, path)
        forms = [f"{text} > {middle + n * width:.6g}" for n in (0.3, 2.1, 6.1)]
        forms += [f"{text} <= {middle - n * width:.6g}" for n in (1.1, 4.1)]
        forms += [f"near({text}, {middle + n * width:.6g}, {width / 64})" for n in (0, 1)]
        form = program.choose(path + "form", forms)
        guides.append(
            form.replace("near(", "bump(")
            if form.startswith("near")
            else f"bump({text}, {form.split()[-1]}, {width / 9})"
        )
        return form

    # A smooth bump leads the oracle to every part of a narrow event.
    guides, join = [], program.choose(path + "join", ("", "", "", "&", "|"))
    text = f"({one(path)}) {join} ({one(path + join)})" if join else one(path)
    yield _chance(oracle, "probability", f"stated(post.prob({text}))", text, *guides)


def prediction(program, oracle, path):
    kind = program.choose(path + "kind", ("real", "whole", "positive"))
    law = program.law(kind, path, 1, False, 0.9)
    cut = float(f"{np.median(program.simulate(law).draw(program.choose.rng(path), 5)):.4g}")
    text = f"np.exp(({law}).log_between(-inf, {cut}))"
    if not oracle.averages(f"np.exp(({law}).log_between(-inf, inf))")[0][1] > 1 - 1e-12:
        return  # a cut that some of the posterior leaves empty
    yield _chance(oracle, "prediction", f"share_below(post.predict({law}), {cut})", text)._replace(
        unit=1
    )


def decision(program, oracle, path):
    if not program.groups:
        text, middle, _ = _quantity(program, oracle, path)
        gain = "lambda bid, x: np.where(x > bid, 2, -1 / (1 + (x - bid) ** 2))"
        code = f"gain_of(pb.decide(post[{text}], [{middle + 1e-3}], {gain}))"
        yield _chance(oracle, "decision", code, f"({gain})({middle + 1e-3}, {text})")._replace(
            unit=1
        )
        return
    name, _ = program.choose(path + "group", program.groups)
    first, is_top = f"member(m.{name}, 0)", f"(m.{name} == largest(m.{name}))"
    chance, loss = f"member({is_top}, 0) / total({is_top})", f"largest(m.{name}) - {first}"
    yield _chance(oracle, "decision", f"stated(pb.prob_best(post['{name}']), 0)", chance)
    if oracle.diverges(f"1 + {loss}") is False:
        yield _chance(oracle, "decision", f"stated(pb.expected_loss(post['{name}']), 0)", loss)
    count = f"total(m.{name} > {oracle.quantiles(first, 0.4) + 1e-6})"
    yield _chance(oracle, "cdf", f"share_below(post[{count}], 1)", f"{count} <= 1")._replace(unit=1)
    cut = oracle.quantiles(f"total(m.{name})", 0.2) + 1e-6
    way = program.choose(
        path + "way",
        (
            "['{}'].sample(3000, rng=0)",
            ".sample(3000, rng=0)['{}']",
            ".to_arviz(3000, 1, 0).posterior['{}'].values[0]",
        ),
    )
    code = f"share_of(post{way.format(name)}.sum(axis=1) <= {cut})"
    yield _chance(oracle, "draws", code, f"total(m.{name}) <= {cut}")


def pair(program, oracle, path):
    (a, *own), (b, *other) = (_quantity(program, oracle, path + each) for each in "ab")
    x, y = "({} - {}) / {}".format(a, *own), "({} - {}) / {}".format(b, *other)
    (_, ex, ey, xx, xy, yy), errors = oracle.averages(
        x, y, f"({x}) ** 2", f"{x} * {y}", f"({y}) ** 2"
    )
    variances = np.array([xx - ex**2, yy - ey**2])
    if variances.min() > 1e-6 and oracle.diverges(f"1 + ({x}) ** 2 + ({y}) ** 2") is False:
        truth, error = (
            (xy - ex * ey) / variances.prod() ** 0.5,
            3 * errors[1:].sum() / variances.min(),
        )
        yield Question("correlation", f"correlation(post.joint({a}, {b}))", truth, error, 1)


def mode(program, oracle, path):
    """No point that the oracle visited may be higher, on the unknowns' own scales."""
    if not any(line.startswith(("shares", "correlated")) for line in program.lines):
        visited = oracle.at(oracle.u[np.argsort(-oracle.weights)[:20_000]])["m"]
        best = _height(oracle.code, lambda name, *_: getattr(visited, name))
        yield Question("mode", f"min(height(post.mode()), {best}), 0", best, 1e-5, 1)


def shown(program, oracle, path):
    """A mean as the table has it, beside the derivation and the plots."""
    name = program.choose(path + "name", program.unknowns)
    text, row = (
        (f"member(m.{name}, 0)", f"{name}[0]")
        if name in dict(program.groups)
        else (f"m.{name}", name)
    )
    if oracle.diverges(f"1 + {text} ** 2") is False:
        (_, mean), (_, error) = oracle.averages(text)
        yield Question("table", f"in_table(post, '{name}', '{row}')", mean, error, abs(mean))


def _height(code, value_of):
    names = interpret(code, value_of)
    return np.nan_to_num(names["prior"] + names["likelihood"], nan=-np.inf, posinf=-np.inf).max()


def readers(code):
    """The functions with which the questions take a value and its error from an answer."""

    def stated(answer, index=()):
        # Where an answer states no error, it is held to the aim.
        return np.asarray(answer)[index], getattr(
            answer, "error", 1e-6 * min(np.max(np.abs(answer)), 1)
        )

    def width(d):
        return d.std() if d.std() < np.inf else np.ptp(d.interval(0.68)) / 2

    def share_below(d, cut):
        """An error in sds moves the cut."""
        share, error = d.cdf(cut), d.quantile_error
        reach = 0 if d.is_discrete or not error else error * width(d)
        return share, max(
            np.ptp(d.cdf([cut - reach, cut + reach])) / 2, error * (share * (1 - share)) ** 0.5
        )

    def quantile(d, level, slack, cut):
        low, high = d.quantile([level - slack - 1e-12, level + slack + 1e-12])
        return np.clip(cut, low, high), d.quantile_error * width(d) if not d.is_discrete else np.inf

    def in_table(post, name, row):
        (
            str(post.explain(name)),
            post.plot(name, *{"y"} & {str(v) for v in post.evidence.data}),
            pyplot.close("all"),
        )
        table = post.summary(name)
        return table[row]["mean"], table.errors[row]

    def correlation(joint):
        """One that is said not to exist is taken as infinite."""
        value, error = stated(joint.corr())
        return np.nan_to_num(value, nan=np.inf) if joint.probs.sum() > 0.99 else np.nan, error

    def height(found):
        """A mode on an edge may round to either side of it."""
        rng = np.random.default_rng(0)

        def around(name, *_):
            x = np.reshape(found[name], (1, -1))
            nudges = rng.choice([0, 1e-30, 1e-9, -1e-9, -1e-15], (300, x.size))
            return x + nudges * (x.dtype == float)

        return _height(code, around)

    return {
        "stated": stated,
        "centre": lambda d: (d.mean(), d.error * width(d)),
        "spread": lambda d: (d.std(), d.error * d.std()) if d.std() < np.inf else (np.inf, 0),
        "share_below": share_below,
        "quantile": quantile,
        "share_of": lambda hits: (hits.mean(), 4 * np.sqrt((hits.var() + 2e-3) / hits.size)),
        "gain_of": lambda choice: (choice.gain, getattr(choice, "error", 1e-6)),
        "correlation": correlation,
        "height": height,
        "in_table": in_table,
    }
