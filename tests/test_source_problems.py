"""The six source problems, through the public interface, against their reference values."""

import csv
import math

import numpy as np
import pytest

import plainbayes as pb

EXACT = 1e-9
INTEGRATED = 1e-6
LEVELS = {"q05": 0.05, "q50": 0.5, "q95": 0.95}


def summaries(d, prefix=""):
    found = {"mean": d.mean(), "sd": d.std(), "map": d.mode()}
    found |= {name: d.quantile(level) for name, level in LEVELS.items()}
    return {prefix + name: value for name, value in found.items()}


def evidence(post):
    return {"evidence": math.exp(post.log_evidence)}


def points(grid):
    return np.linspace(grid["low"], grid["high"], grid["points"])


def on_grid(prior, inputs):
    return prior.on_grid(points(inputs["grid"])) if "grid" in inputs else prior


def serials(inputs):
    m = pb.Model()
    m.N = pb.PowerLaw(inputs["prior_exponent"], upper=inputs["cap"] or math.inf)
    m.seen = (
        pb.DiscreteUniform(1, m.N) if inputs["with_replacement"] else pb.WithoutReplacement(m.N)
    )
    try:
        post = m.given(seen=inputs["data"])
    except pb.ImproperError:
        return {"proper": 0}
    if inputs["cap"]:
        return summaries(post["N"]) | evidence(post)
    finite = sum(math.isfinite(post["N"].expect(lambda n, j=j: n ** float(j))) for j in range(1, 6))
    return summaries(post["N"]) | {"proper": 1, "highest_finite_moment": finite}


def showcases(shared, player):
    """One player's prices, and how far below each the bid was."""
    with (shared / "data/thinkbayes/showcases.rows.csv").open() as file:
        rows = [(row[f"price{player}"], row[f"bid{player}"]) for row in csv.DictReader(file)]
    prices, bids = np.array(rows, float).T
    return prices, prices - bids


def price(inputs, shared):
    prices, misses = showcases(shared, inputs["player"])
    rival = pb.Pmf(showcases(shared, 3 - inputs["player"])[1])
    prior, near = pb.Kde(prices), inputs["both_showcases_within"]
    m = pb.Model()
    m.price = on_grid(prior, inputs)
    m.guess = pb.Normal(m.price, misses.std(ddof=inputs["error_ddof"]))
    post = m.given(guess=inputs["guess"])

    def gain(bid, x):
        win = rival.prob_lt(0) + rival.sf(x - bid)
        return (x >= bid) * np.where(x - bid <= near, 2, 1) * x * win

    def breaks(bid):
        return bid + np.append([0, near], rival.values[rival.values > 0])

    bids = list(points(inputs["grid"])) if "grid" in inputs else pb.Between(0, 75000)
    choice = pb.decide(post["price"], bids, gain, breaks)
    return {
        "count": len(prices),
        "prior_mean": prior.mean(),
        "bandwidth": prior.bandwidth,
        "error_sd_ddof0": pb.Pmf(misses).std(),
        "error_sd_ddof1": misses.std(ddof=1),
        "p_opponent_overbids": rival.prob_lt(0),
        **{f"p_opponent_worse_than_{d}": rival.sf(d) for d in (0, 250, 1000, 5000, 10000, 20000)},
        **summaries(post["price"], "posterior_"),
        **evidence(post),
        "best_bid": choice.best,
        "best_gain": choice.gain,
        **{f"gain_at_bid_{bid}": choice.gain_at(bid) for bid in (0, 7500)},
    }


def sat(inputs):
    m, prior = pb.Model(), on_grid(pb.Beta(*inputs["prior"]), inputs)
    m.p1, m.p2 = prior, prior
    m.k1, m.next1 = [pb.Binomial(inputs["questions"], m.p1)] * 2
    m.k2, m.next2 = [pb.Binomial(inputs["questions"], m.p2)] * 2
    post = m.given(k1=inputs["correct"][0], k2=inputs["correct"][1])
    return {
        "mean_p1": post["p1"].mean(),
        "mean_p2": post["p2"].mean(),
        "p1_greater": post.prob(m.p1 > m.p2) + post.prob(m.p1 == m.p2) / 2,
        "next_higher": post.prob(m.next1 > m.next2),
        "next_tie": post.prob(m.next1 == m.next2),
        "next_lower": post.prob(m.next1 < m.next2),
    }


def geiger(inputs):
    m, is_flat = pb.Model(), inputs.get("r_high", 0) is None
    if "r_values" in inputs:
        m.r = pb.DiscreteUniform(*inputs["r_values"])
    elif "r" not in inputs:
        m.r = pb.Flat(0) if is_flat else pb.Uniform(inputs["r_low"], inputs["r_high"])
    m.n = pb.Poisson(inputs.get("r") or m.r)
    m.k = pb.Binomial(m.n, inputs["f"])
    least, most = inputs.get("n_values", (None, None))
    post = m.given(*([m.n >= least, m.n <= most] if most else []), k=inputs["k"])
    found = summaries(post["n"], "n_") | (summaries(post["r"], "r_") if "r" in m else {})
    return found if is_flat else found | evidence(post)


def species(inputs):
    m, counts = pb.Model(), inputs["counts"]
    m.n = pb.PowerLaw(0, inputs["n_low"], inputs["n_high"] or math.inf)
    m.counts = sample = pb.SpeciesCounts(m.n, inputs["concentration"])
    post = m.given(counts=counts)
    found = summaries(post["n"], "n_") | {f"pmf_{n}": post["n"].pmf(n) for n in range(3, 31)}
    if inputs["n_high"] is None:
        return found
    for i in range(len(counts)):
        found |= summaries(post.predict(sample.share(counts, i)), f"prevalence{i + 1}_")
    draws = {"p_next_is_new": 1, "new_species_in_10": 10, "new_species_in_100": 100}
    return found | {key: post[sample.new_species(counts, t)].mean() for key, t in draws.items()}


def blaster(inputs):
    m = pb.Model()
    if "weights" in inputs:
        m.x = pb.Pmf(inputs["hit_probabilities"], inputs["weights"])
    else:
        m.x = on_grid(pb.Beta(*inputs["prior"]), inputs)
    if "shots" in inputs:
        hits = m.given().predict(pb.Binomial(inputs["shots"], m.x))
        return summaries(hits) | {f"pmf_{k}": hits.pmf(k) for k in range(inputs["shots"] + 1)}
    m.first, m.second = [pb.Binomial(inputs["shots_per_test"], m.x)] * 2
    post = m.given(m.first == m.second)
    return summaries(post["x"]) | evidence(post)


SOLVERS = {
    "locomotive": serials,
    "tank": serials,
    "price": price,
    "sat": sat,
    "geiger": geiger,
    "species": species,
    "blaster": blaster,
}


def is_right(name, key, found, record):
    expected = record["expected"]
    if key.endswith(("map_low", "map_high")):
        mode = key.rsplit("_", 1)[0]
        return found[mode] in (expected[f"{mode}_low"], expected[f"{mode}_high"])
    if isinstance(expected[key], int):
        return found[key] == expected[key]
    if name.endswith("continuum") and key.startswith(("best", "gain")):
        return found[key] == pytest.approx(expected[key], rel=1e-3 if key == "best_bid" else 1e-6)
    # Only the number emitted at a continuous rate is an integral, and not a closed form or a sum.
    if "r_low" in record["inputs"] and key.startswith("n_"):
        return abs(found[key] - expected[key]) <= INTEGRATED * expected["n_sd"]
    return found[key] == pytest.approx(expected[key], rel=record.get("rtol", EXACT), abs=0)


@pytest.mark.parametrize("problem", SOLVERS)
def test_every_reference_value_is_reproduced(problem, reference, request):
    data = [request.getfixturevalue("shared")] if problem == "price" else []
    records = {
        name: record
        for name, record in reference("source_problems").items()
        if name.startswith(problem)
    }
    wrong = []
    for name, record in records.items():
        found = SOLVERS[problem](record["inputs"], *data)
        wrong += [
            f"{name} {key}: {found.get(key, found)} for {value}"
            for key, value in record["expected"].items()
            if not is_right(name, key, found, record)
        ]
    assert records
    assert not wrong, "\n".join(wrong)


def test_every_kind_of_record_has_a_solver(reference):
    assert {name.split("/")[0] for name in reference("source_problems")} == SOLVERS.keys()
