"""Regressions, mixed models and time series on public data, as a user would write them.

`MODELS[name](frame)` returns the posterior, and a function for each reference quantity that gives
its distribution. To time some and see their worst misses, where FOLDER holds `data/` and
`reference/` (see tests/reference/README.md):

    python benchmarks/regression_models.py FOLDER [name ...]
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import plainbayes as pb

MODELS = {}


def model(function):
    MODELS[function.__name__] = function
    return function


def answers(post, **derived):
    """The posterior, and a function from the name of a reference quantity to its distribution."""

    def find(label):
        name, _, index = label.rstrip("]").partition("[")
        key = [int(index) if index.isdigit() else index] if index else []
        if name in derived:
            return derived[name](*key)
        return post[name][key[0]] if key else post[name]

    return post, find


def linear(m, columns, sd=2.5):
    """The sum of the columns, each times a Normal coefficient of its own."""
    for name in columns:
        m[f"b_{name}"] = pb.Normal(0, sd)
    return sum(m[f"b_{name}"] * column for name, column in dict(columns).items())


def effect(m, name, labels, sd):
    """An intercept for each group, with an unknown spread."""
    m[f"sd_{name}"] = pb.HalfNormal(sd)
    m[f"u_{name}"] = pb.Normal(0, m[f"sd_{name}"]).each(labels)
    return m[f"u_{name}"][labels]


def two_effects(m, post):
    return {
        "rho": lambda: post[m.R[0, 1]],
        "u0": lambda group: post[m.u[group, 0]],
        "u1": lambda group: post[m.u[group, 1]],
    }


@model
def sleepstudy(d):
    m = pb.Model()
    m.intercept, m.b_days = pb.Normal(250, 100), pb.Normal(0, 50)
    m.sd_intercept, m.sd_days, m.sigma = pb.HalfNormal(50), pb.HalfNormal(20), pb.HalfNormal(50)
    m.R = pb.LKJ(2, eta=2)
    m.u = pb.MultivariateNormal([0, 0], scales=[m.sd_intercept, m.sd_days], corr=m.R).each(
        d.Subject
    )
    mean = m.intercept + m.u[d.Subject, 0] + (m.b_days + m.u[d.Subject, 1]) * d.Days
    m.y = pb.Normal(mean, m.sigma)
    post = m.given(y=d.Reaction)
    return answers(post, **two_effects(m, post))


@model
def penicillin(d):
    m = pb.Model()
    m.intercept, m.sigma = pb.Normal(20, 10), pb.HalfNormal(2)
    mean = m.intercept + effect(m, "plate", d.plate, 2) + effect(m, "sample", d["sample"], 5)
    m.y = pb.Normal(mean, m.sigma)
    return answers(m.given(y=d.diameter))


@model
def cbpp(d):
    m = pb.Model()
    m.intercept = pb.Normal(0, 5)
    fixed = linear(m, {f"period{k}": d.period == k for k in (2, 3, 4)})
    m.y = pb.Binomial(d["size"], expit(m.intercept + fixed + effect(m, "herd", d.herd, 1)))
    return answers(m.given(y=d.incidence))


@model
def epil(d):
    m, treated = pb.Model(), d.trt == "progabide"
    m.intercept = pb.Normal(0, 5)
    columns = {"lbase": d.lbase, "trt": treated, "lbase_trt": d.lbase * treated}
    fixed = m.intercept + linear(m, columns | {"lage": d.lage, "V4": d.V4})
    m.y = pb.Poisson(
        np.exp(fixed + effect(m, "subject", d.subject, 1) + effect(m, "obs", d.obs, 1))
    )
    return answers(m.given(y=d.y))


@model
def toenail(d):
    m, treated = pb.Model(), d.treatment == "terbinafine"
    m.intercept = pb.Normal(0, 5)
    fixed = linear(m, {"trt": treated, "time": d.time, "trt_time": treated * d.time})
    m.y = pb.Bernoulli(expit(m.intercept + fixed + effect(m, "patient", d.patient, 5)))
    return answers(m.given(y=d.y))


@model
def salamander(d):
    m, female, male = pb.Model(), d.TypeF == "W", d.TypeM == "W"
    m.intercept = pb.Normal(0, 5)
    fixed = m.intercept + linear(m, {"femaleW": female, "maleW": male, "bothW": female & male})
    animals = effect(m, "female", d.Female, 2) + effect(m, "male", d.Male, 2)
    m.y = pb.Bernoulli(expit(fixed + animals))
    return answers(m.given(y=d.Mate))


@model
def owls(d):
    m, satiated, male = pb.Model(), d.FoodTreatment == "Satiated", d.SexParent == "Male"
    m.intercept, m.phi = pb.Normal(0, 5), pb.Exponential(rate=0.2)
    columns = {"satiated": satiated, "male": male, "satiated_male": satiated & male}
    fixed = m.intercept + linear(m, columns | {"arrival": d.ArrivalTime - 25})
    mean = np.exp(np.log(d.BroodSize) + fixed + effect(m, "nest", d.Nest, 1))
    m.y = pb.NegativeBinomial(mean=mean, shape=m.phi)
    return answers(m.given(y=d.SiblingNegotiation))


@model
def discoveries(d):
    m = pb.Model()
    m.sd_walk = pb.HalfNormal(0.5)
    m.x = pb.RandomWalk(d.year, m.sd_walk, start=pb.Normal(1, 2))
    m.y = pb.Poisson(np.exp(m.x))
    return answers(m.given(y=d["count"]))


@model
def nile(d):
    m = pb.Model()
    m.sd_level, m.sigma = pb.HalfNormal(100), pb.HalfNormal(200)
    m.level = pb.RandomWalk(range(1871, 1976), m.sd_level, start=pb.Normal(1000, 500))
    m.flow = pb.Normal(m.level, m.sigma)
    post = m.given(flow=[*d.flow, *[None] * 5])
    return answers(post, flow_forecast=lambda year: post[m.flow[year]])


@model
def sonar(d):
    m = pb.Model()
    m.intercept, m.b = pb.Normal(0, 2.5), pb.Normal(0, 1).each(d.columns[1:])
    eta = m.intercept + np.dot(d[d.columns[1:]], m.b)
    m.mine = pb.Bernoulli(expit(eta))
    post = m.given(mine=d.mine)
    slopes = {f"b_{name}": lambda name=name: post["b"][name] for name in d.columns[1:]}
    return answers(post, eta=lambda row: post[eta[row - 1]], **slopes)


@model
def wine(d):
    m = pb.Model()
    m.cuts = pb.Normal(0, 5).each(4, ordered=True)
    fixed = linear(m, {"warm": d.temp == "warm", "contact": d.contact == "yes"})
    m.rating = pb.OrderedLogit(fixed + effect(m, "judge", d.judge, 2), m.cuts)
    post = m.given(rating=d.rating - 1)
    return answers(post, **{f"cut{k + 1}": lambda k=k: post["cuts"][k] for k in range(4)})


@model
def fair(d):
    m = pb.Model()
    m.intercept = pb.Normal(0, 5)
    p = expit(m.intercept + linear(m, d.drop(columns="affair"), sd=5))
    m.affair = pb.Bernoulli(p)
    post = m.given(affair=d.affair)
    return answers(post, p=lambda row: post[p[row - 1]])


@model
def quine(d):
    m = pb.Model()
    m.intercept, m.shape = pb.Normal(0, 5), pb.Exponential(rate=0.2)
    levels = [
        ("Eth", "N"),
        ("Sex", "M"),
        ("Age", "F1"),
        ("Age", "F2"),
        ("Age", "F3"),
        ("Lrn", "SL"),
    ]
    mu = np.exp(m.intercept + linear(m, {name + level: d[name] == level for name, level in levels}))
    m.days = pb.NegativeBinomial(mean=mu, shape=m.shape)
    post = m.given(days=d.Days)
    return answers(post, mu=lambda row: post[mu[row - 1]])


@model
def rossi(d):
    m = pb.Model()
    m.intercept, m.shape = pb.Normal(0, 5), pb.LogNormal(0, 1)
    eta = m.intercept + linear(m, d.drop(columns=["week", "arrest"]))
    m.week = pb.Weibull(m.shape, np.exp(eta))
    post = m.given(week=pb.Censored(d.week, right=d.arrest == 0))
    return answers(
        post,
        eta=lambda row: post[eta[row - 1]],
        survival52=lambda row: post[pb.Weibull(m.shape, np.exp(eta[row - 1])).sf(52)],
    )


@model
def ryegrass(d):
    m = pb.Model()
    m.lo, m.hi, m.s = pb.Normal(0, 5), pb.Normal(3, 5), pb.HalfNormal(1)
    m.ec, m.h = pb.LogNormal(1, 2), pb.LogNormal(0, 1)

    def curve(conc):
        return m.lo + (m.hi - m.lo) / (1 + (conc / m.ec) ** m.h)

    m.rootl = pb.Normal(curve(d.conc), m.s)
    post = m.given(rootl=d.rootl)
    return answers(post, f=lambda c: post[curve(c)], ec10=lambda: post[m.ec * 9 ** (-1 / m.h)])


@model
def mcycle(d):
    m = pb.Model()
    m.sd_bin, m.sigma = pb.HalfNormal(25), pb.HalfNormal(50)
    m.f = pb.RandomWalk(range(2, 60, 2), m.sd_bin, start=pb.Normal(0, 50), order=2)
    m.accel = pb.Normal(m.f[d.bin], m.sigma)
    return answers(m.given(accel=d.accel))


@model
def airpassengers(d):
    m, t = pb.Model(), np.arange(1, 157)
    m.sd_level, m.sigma, m.drift = pb.HalfNormal(0.1), pb.HalfNormal(0.1), pb.Normal(0, 0.1)
    m.walk = pb.RandomWalk(t, m.sd_level, start=pb.Normal(5, 1))
    m.b_month = pb.Normal(0, 0.5).each(range(1, 13))
    level = m.walk + m.drift * (t - 1)
    m.y = pb.Normal(level + m.b_month[(t - 1) % 12 + 1], m.sigma)
    post = m.given(y=[*np.log(d.passengers), *[None] * 12])
    return answers(
        post,
        level=lambda step: post[level[step]],
        forecast=lambda step: post[m.y[step]],
        forecast_sum=lambda: post[m.y[-12:].sum()],
        **{f"b_month{k}": lambda k=k: post["b_month"][k] for k in range(1, 13)},
    )


@model
def salamanders_zip(d):
    m = pb.Model()
    m.intercept, m.p_zero = pb.Normal(0, 5), pb.Uniform(0, 1)
    eta = m.intercept + linear(m, {"minedyes": d.mined == "yes"}) + effect(m, "site", d.site, 1)
    m.y = pb.ZeroInflated(pb.Poisson(np.exp(eta)), m.p_zero)
    return answers(m.given(y=d["count"]))


@model
def contraception(d):
    m, urban = pb.Model(), d.urban == "Y"
    m.intercept, m.R = pb.Normal(0, 5), pb.LKJ(2, eta=2)
    m.sd_district, m.sd_district_urbanY = pb.HalfNormal(1), pb.HalfNormal(1)
    scales = [m.sd_district, m.sd_district_urbanY]
    m.u = pb.MultivariateNormal([0, 0], scales=scales, corr=m.R).each(d.district)
    children = {f"livch{k}": d.livch == k for k in ("1", "2", "3+")}
    fixed = m.intercept + linear(m, {"urbanY": urban, "age": d.age} | children)
    m.use = pb.Bernoulli(expit(fixed + m.u[d.district, 0] + m.u[d.district, 1] * urban))
    post = m.given(use=d.use)
    return answers(post, **two_effects(m, post))


@model
def faithful(d):
    m = pb.Model()
    m.mu, m.w = pb.Normal(70, 20).each(2, ordered=True), pb.Beta(2, 2)
    m.sigma1, m.sigma2 = pb.LogNormal(2, 0.5), pb.LogNormal(2, 0.5)
    first, second = pb.Normal(m.mu[0], m.sigma1), pb.Normal(m.mu[1], m.sigma2)
    m.waiting = pb.Mixture([first, second], [m.w, 1 - m.w])
    post = m.given(waiting=d.waiting)

    def density(x):
        return m.w * first.pdf(x) + (1 - m.w) * second.pdf(x)

    return answers(
        post,
        mu1=lambda: post[m.mu[0]],
        mu2=lambda: post[m.mu[1]],
        p_first=lambda x: post[m.w * first.pdf(x) / density(x)],
        density=lambda x: post[density(x)],
    )


@model
def gp_pois_regr(d):
    m, x = pb.Model(), d.x.to_numpy()
    m.rho, m.alpha = pb.Gamma(25, rate=4), pb.HalfNormal(2)
    cov = m.alpha**2 * np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * m.rho**2))
    m.f = pb.MultivariateNormal(np.zeros(len(x)), cov + 1e-10 * np.eye(len(x)))
    m.k = pb.Poisson(np.exp(m.f))
    post = m.given(k=d.k)
    return answers(post, f=lambda row: post["f"][row - 1])


def problems(folder):
    """The record of each model, by its name."""
    records = [
        record
        for name in ("regression", "posteriordb")
        for record in json.loads((folder / "reference" / f"{name}.json").read_text("utf-8"))
    ]
    by_name = {record["id"].rpartition("-")[2]: record for record in records}
    return {name: by_name[name] for name in MODELS}


def misses(found, reference):
    """How far off the mean, the sd and the quantiles are, as shares of what is allowed."""
    sd, mcse = reference["sd"], reference["mcse"]
    shares = {
        "mean": abs(found.mean() - reference["mean"]) / (0.02 * sd + 3 * mcse),
        "sd": abs(found.std() / sd - 1) / 0.04,
    }
    if "q05" in reference:
        gaps = found.quantile([0.05, 0.95]) - [reference["q05"], reference["q95"]]
        shares["quantile"] = abs(gaps).max() / (0.05 * sd + 8 * mcse)
    return shares


def report(name, record, folder):
    frame, start = pd.read_csv(folder / record["data"]), time.process_time()
    post, find = MODELS[name](frame)
    solved = time.process_time()
    repr(post)
    printed = time.process_time()
    found = {label: misses(find(label), each) for label, each in record["reference"].items()}
    worst = [
        "{1} {0:.2f} ({2})".format(*max((own[kind], kind, label) for label, own in found.items()))
        for kind in next(iter(found.values()))
    ]
    return (
        f"solve {solved - start:.2f} s, print {printed - solved:.2f} s, "
        f"questions {time.process_time() - printed:.2f} s, error {post.error:.1g}; "
        f"worst misses, where 1 is the tolerance: {', '.join(worst)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(MODELS))
    arguments = parser.parse_args()
    records = problems(arguments.folder)
    if unknown := set(arguments.names) - set(MODELS):
        parser.error(f"no model is called {', '.join(sorted(unknown))}")
    for name in arguments.names or MODELS:
        try:
            print(f"{name}: {report(name, records[name], arguments.folder)}", flush=True)
        except pb.PlainBayesError as refusal:
            print(f"{name}: refused: {refusal}", flush=True)


if __name__ == "__main__":
    main()
