"""Each feature at a small size, a usual one and ten times that. All data are simulated.

A time includes what is printed. In Python it is of a warm run, and memory is the most that the run
holds in Python objects and arrays. For a command, both are of its whole process.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from timing import best_time, duration, peak_memory, python

import plainbayes as pb

ROWS, STEPS = (40, 400, 4000), (20, 200, 2000)


def survey(size, rng):
    """Two predictors, a group, and an outcome of each family."""
    x, site = rng.normal(size=size), rng.integers(groups := round(size**0.5), size=size)
    colour = rng.choice(["blue", "green", "red"], size)
    eta = 0.6 * x + 0.4 * (colour == "red") + rng.normal(0, 0.5, groups)[site]
    life, share = rng.weibull(1.5, size) * np.exp(eta), expit(eta)
    outcomes = {
        "normal": rng.normal(eta),
        "student": eta + rng.standard_t(3, size),
        "lognormal": rng.lognormal(eta),
        "gamma": rng.gamma(3, np.exp(eta) / 3),
        "beta": rng.beta(12 * share, 12 * (1 - share)),
        "bernoulli": rng.binomial(1, share),
        "binomial": rng.binomial(12, share),
        "poisson": rng.poisson(np.exp(1 + eta)),
        "negbinomial": rng.poisson(rng.gamma(2, np.exp(1 + eta) / 2)),
        "zeroinflated": rng.poisson(np.exp(1 + eta)) * (rng.random(size) > 0.3),
        "ordinal": np.digitize(rng.logistic(eta), [-1, 0.3, 1.5]),
        "weibull": np.minimum(life, 2),
    }
    columns = {"x": x, "colour": colour, "site": [f"s{i}" for i in site]}
    return pd.DataFrame(columns | outcomes | {"tries": 12, "failed": life < 2})


def formula_for(family, terms="x + colour + (1 | site)"):
    outcome = {"binomial": "p(binomial, tries)", "weibull": "censored(weibull, failed)"}
    return f"{outcome.get(family, family)} ~ {terms}"


def regression(family, *terms, question=lambda fit, table: fit):
    def case(size, rng):
        table, formula = survey(size, rng), formula_for(family, *terms)
        return lambda: question(pb.analyses.regress(table, formula, family=family), table)

    return case


def model(declare, question=lambda m, post: post):
    def case(size, rng):
        def work():
            m = pb.Model()
            return question(m, m.given(y=declare(m, size, np.random.default_rng(size))))

        return work

    return case


def forecast(m, size, rng):
    m.step, m.sigma = pb.HalfNormal(1), pb.HalfNormal(2)
    m.level = pb.RandomWalk(size + 6, m.step)
    m.y = pb.Normal(m.level, m.sigma)
    return [*rng.normal(rng.normal(0, 0.4, size).cumsum()), *[None] * 6]


def autoregressive_counts(m, size, rng):
    m.a, m.rho, m.scale = pb.Normal(0, 3), pb.Uniform(-1, 1), pb.HalfNormal(0.5)
    m.x = pb.AR1(size, m.rho, m.scale)
    m.y = pb.Poisson(np.exp(m.a + m.x))
    return rng.poisson(np.exp(2 + pb.AR1(size, 0.7, 0.3).sample(rng=rng)))


def hidden_states(m, size, rng):
    m.level, m.moves = pb.Normal(0, 5).each(2, ordered=True), pb.Dirichlet([1, 1]).each(2)
    m.state = pb.MarkovChain(size, [0.5, 0.5], m.moves)
    m.y = pb.Normal(m.level[m.state], 1)
    return rng.normal(
        3 * pb.MarkovChain(size, [0.5, 0.5], [[0.8, 0.2], [0.3, 0.7]]).sample(rng=rng)
    )


def gaussian_process(m, size, rng):
    x = np.sort(rng.uniform(0, 10, size))
    m.length, m.height, m.sigma = pb.LogNormal(0.5, 0.5), pb.HalfNormal(2), pb.HalfNormal(1)
    kernel = m.height**2 * np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * m.length**2))
    m.y = pb.MultivariateNormal(np.zeros(size), kernel + m.sigma**2 * np.eye(size))
    return rng.normal(np.sin(x), 0.3)


def growth_curve(m, size, rng):
    t = rng.uniform(0, 10, size)
    m.top, m.middle = pb.LogNormal(2, 1), pb.Normal(5, 3)
    m.rate, m.sigma = pb.LogNormal(0, 1), pb.HalfNormal(1)
    m.y = pb.Normal(m.top * expit(m.rate * (t - m.middle)), m.sigma)
    return rng.normal(8 * expit(0.9 * (t - 4)), 0.6)


def two_populations(m, size, rng):
    m.mu, m.sd = pb.Normal(0, 5).each(2, ordered=True), pb.LogNormal(0, 0.5).each(2)
    m.w = pb.Beta(2, 2)
    m.y = pb.Mixture([pb.Normal(m.mu[k], m.sd[k]) for k in (0, 1)], [m.w, 1 - m.w])
    return np.where(rng.random(size) < 0.4, rng.normal(-2, 0.7, size), rng.normal(2, 1.2, size))


def unknown_variance(m, size, rng):
    m.mu, m.variance = pb.Flat(), pb.LogUniform()
    m.y = pb.Normal(m.mu, np.sqrt(m.variance))
    return rng.normal(3, 2, size)


def network(m, size, rng):
    m.x0, m.x1 = pb.Bernoulli(0.5), pb.Bernoulli(0.3)
    for i in range(2, size):
        table = dict(zip([(0, 0), (0, 1), (1, 0), (1, 1)], rng.uniform(0.1, 0.9, 4), strict=True))
        m[f"x{i}"] = pb.Bernoulli(pb.choose((m[f"x{i - 1}"], m[f"x{i - 2}"]), table))
    m.y = pb.Bernoulli(0.2 + 0.6 * m[f"x{size - 1}"])
    return 1


FAMILIES = survey(4, np.random.default_rng(0)).columns[3:-2]
QUESTIONS = {
    "check": lambda fit, table: fit.check(),
    "loo": lambda fit, table: fit.loo(),
    "sensitivity": lambda fit, table: fit.sensitivity(),
    "predict": lambda fit, table: fit.predict(table[:10]).interval(0.9),
    "effect": lambda fit, table: fit.effect("colour").interval(0.9),
    "explain": lambda fit, table: fit.explain(),
    "report": lambda fit, table: fit.report(),
    "to_arviz": lambda fit, table: fit.posterior.to_arviz(),
}
IN_PYTHON = {
    **{f"regress, {family}": (regression(family), ROWS) for family in FAMILIES},
    "regress, random slopes": (regression("normal", "x + (1 + x | site)"), ROWS),
    "regress, Poisson slopes": (regression("poisson", "x + (1 + x | site)"), ROWS),
    "regress, a spline": (regression("bernoulli", "bs(x, df=5)"), ROWS),
    **{
        f"regress, and {name}": (regression("poisson", question=question), ROWS)
        for name, question in QUESTIONS.items()
    },
    "RandomWalk, with a forecast": (model(forecast, lambda m, p: (p, p[m.y[-6:].sum()])), STEPS),
    "AR1, of counts": (model(autoregressive_counts), STEPS),
    "MarkovChain, hidden": (model(hidden_states), STEPS),
    "Gaussian process": (model(gaussian_process), (8, 20, 200)),
    "Growth curve": (model(growth_curve), STEPS),
    "Mixture of two": (model(two_populations), ROWS),
    "Reference priors, and explain": (model(unknown_variance, lambda m, p: p.explain()), ROWS),
    "Bayesian network": (model(network), (8, 40, 400)),
}


def visits(size, rng):
    before, arm = rng.gamma(2, 5, size), rng.choice(["control", "new"], size)
    spent = rng.gamma(2, before / 2 + (arm == "new"))
    return pd.DataFrame({"arm": arm, "before": before, "spent": spent})


def studies(size, rng):
    error = rng.uniform(0.1, 0.5, size)
    effect = rng.normal(rng.normal(0.3, 0.2, size), error)
    return pd.DataFrame({"study": [f"s{i}" for i in range(size)], "effect": effect, "se": error})


REGRESS = ["regress", "data.csv", formula_for("poisson"), "--family", "poisson"]
COMPARE = ["compare", "data.csv", "--group", "arm", "--values", "spent"]
POOL = ["pool", "data.csv", "--group", "study", "--estimate", "effect", "--error", "se"]
VISITS = (1000, 50_000, 500_000)
# The table of a command, its arguments and its sizes. That of a plan is 1 / lift.
COMMANDS = {
    "regress": (survey, REGRESS, ROWS),
    "regress --check": (survey, [*REGRESS, "--check"], ROWS),
    "regress --predict": (survey, [*REGRESS, "--predict", "data.csv"], ROWS),
    "regress --report": (survey, [*REGRESS, "--report", "out.html"], ROWS),
    "compare --adjust": (visits, [*COMPARE, "--adjust", "before"], VISITS),
    "compare --cap --split": (visits, [*COMPARE, "--cap", "40", "--split", "50,50"], VISITS),
    "pool --estimate": (studies, POOL, (5, 30, 300)),
    "plan": (studies, ["plan", "--rate", "5%", "--lift", "{share}"], (2, 10, 100)),
}
# A child's peak memory starts from its parent's, so a small process starts each command.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def in_python(case, size):
    work = case(size, np.random.default_rng(size))
    try:
        # This run also pays for any imports.
        memory = peak_memory(lambda: str(work()))
    except pb.PlainBayesError:
        return "refused"
    return f"{duration(best_time(lambda: str(work()))[0])}, {memory}"


def as_command(table, arguments, size):
    call = [sys.executable, "-m", "plainbayes", *[x.format(share=1 / size) for x in arguments]]
    with tempfile.TemporaryDirectory() as folder:
        table(size, np.random.default_rng(size)).to_csv(Path(folder, "data.csv"), index=False)
        seconds, kilobytes = map(float, python("-c", _METER, *call, folder=folder).split())
    return f"{duration(seconds)}, {kilobytes / 1000:.0f} MB"


def run(only=""):
    """One row for each feature whose name holds `only`."""
    features = {
        name: (partial(in_python, case), sizes) for name, (case, sizes) in IN_PYTHON.items()
    }
    for name, (table, arguments, sizes) in COMMANDS.items():
        features[f"`plainbayes {name}`"] = partial(as_command, table, arguments), sizes
    return [
        {"feature": name, "sizes": ", ".join(f"{size:,}" for size in sizes)}
        | dict(zip(("small", "usual", "ten times"), map(measure, sizes), strict=True))
        for name, (measure, sizes) in features.items()
        if only in name
    ]
