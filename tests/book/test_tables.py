"""Problems with a handful of hypotheses, or with whole numbers alone."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import plainbayes as pb

SPECIES = ["Adelie", "Chinstrap", "Gentoo"]


def die(sides):
    return pb.DiscreteUniform(1, sides)


def test_every_problem_has_a_test(reference):
    source = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    assert set(re.findall(r"def test_(\w+)", source)) >= reference("book_cases").keys()


def test_survey_conditionals(m, grid, data):
    m.person = pb.Pmf(range(16), data[0])
    female, liberal, democrat, banker = (m.person // bit % 2 == 1 for bit in (8, 4, 2, 1))
    grid.check(
        p_banker=m.given().prob(banker),
        p_banker_and_democrat=m.given().prob(banker & democrat),
        p_female_given_banker=m.given(banker).prob(female),
        p_banker_given_female=m.given(female).prob(banker),
        p_female_given_liberal_and_democrat=m.given(liberal, democrat).prob(female),
    )


def test_cookie(m, grid):
    m.bowl = pb.Pmf(["first", "second"])
    bowls = {"first": {"vanilla": 3, "chocolate": 1}, "second": {"vanilla": 1, "chocolate": 1}}
    m.cookie = pb.choose(m.bowl, {bowl: pb.Pmf(cookies) for bowl, cookies in bowls.items()})
    one = m.given(cookie="vanilla")
    two = one.given(cookie="vanilla")
    grid.check(
        evidence_first=np.exp(one.log_evidence),
        p_bowl1_after_1=one["bowl"]["first"],
        p_bowl1_after_2=two["bowl"]["first"],
        p_bowl1_after_3=two.given(cookie="chocolate")["bowl"]["first"],
    )


def test_monty_hall(m, grid):
    m.prize = pb.Pmf([1, 2, 3])
    m.opened = pb.choose(m.prize, {1: pb.Pmf([2, 3]), 2: 3, 3: 2})
    m.opened_by_habit = pb.where(m.prize == 2, 3, 2)
    prize = m.given(opened=3)["prize"]
    variant = m.given(m.opened_by_habit == 2)["prize"]
    grid.check(p_door1=prize[1], p_door2=prize[2], p_door3=prize[3], variant_p_door3=variant[3])


def test_two_candy_bags(m, grid):
    old = pb.Pmf({"yellow": 20, "green": 10, "other": 70})
    new = pb.Pmf({"yellow": 14, "green": 20, "other": 66})
    m.bag = pb.Pmf(["old", "new"])
    m.first = pb.choose(m.bag, {"old": old, "new": new})
    m.second = pb.choose(m.bag, {"old": new, "new": old})
    grid.check(p_yellow_from_old=m.given(first="yellow", second="green").prob(m.bag == "old"))


def test_which_die(m, grid):
    m.sides = pb.Pmf([6, 8, 12])
    m.roll = die(m.sides)
    grid.check(
        {f"p{sides}_after_1": p for sides, p in m.given(roll=1)["sides"].items()},
        p8_after_1_7=m.given(roll=[1, 7])["sides"][8],
        p8_after_1_3_5_7=m.given(roll=[1, 3, 5, 7])["sides"][8],
    )


def test_fair_coin_tail(grid):
    heads = pb.Binomial(250, 0.5)
    grid.check(
        p_eq_140=heads.pmf(140), p_ge_140=heads.sf(139), p_le_110=heads.cdf(110), mode=heads.mode()
    )


def test_trains_uniform(grid):
    def fleet(most, seen):
        m = pb.Model()
        m.N = pb.DiscreteUniform(1, most)
        m.seen = pb.DiscreteUniform(1, m.N)
        return m.given(seen=seen)["N"]

    cases = itertools.product([("A", [60]), ("B", [30, 60, 90])], [500, 1000, 2000])
    means = {f"{name}_mean_H{most}": fleet(most, seen).mean() for (name, seen), most in cases}
    grid.check(means, A_mode_H1000=fleet(1000, 60).mode())


def test_trains_power_law(m, book):
    m.N = pb.PowerLaw(1, upper=2000 if book.on_grid else np.inf)
    m.seen = pb.DiscreteUniform(1, m.N)
    post = m.given(seen=[30, 60, 90])
    book.check(post, p_N_le_100=post.prob(m.N <= 100))


def test_blood_traces(grid):
    def with_prior(chance):
        m = pb.Model()
        m.present = pb.Bernoulli(chance)
        m.strangers = pb.Multinomial(2 - m.present, [0.6, 0.01, 0.39])
        return m.given(m.strangers[0] + m.present == 1, m.strangers[1] == 1)

    grid.check(
        {f"p_from_{chance}": with_prior(chance)["present"].mean() for chance in (0.5, 0.9, 0.1)},
        likelihood_ratio=pb.bayes_factor(with_prior(1), with_prior(0)),
    )


def test_gluten(m, grid):
    m.S = pb.DiscreteUniform(0, 35)
    m.passes = pb.Binomial(m.S, 0.95) + pb.Binomial(35 - m.S, 0.4)
    few, many = m.given(passes=12), m.given(passes=20)
    grid.check(
        total12_S=few["S"],
        total20_S=many["S"],
        total12_likelihood_summed_over_S=36 * np.exp(few.log_evidence),
        total20_likelihood_summed_over_S=36 * np.exp(many.log_evidence),
    )


def test_dice_arithmetic(m, grid):
    m.strength = die(6) + die(6)
    m.blow = die(6)
    standing = m.given(m.strength > 3)
    m.sides = pb.Pmf([6, 8, 12])
    m.rolls = die(m.sides).each(2)
    sides = m.given(m.rolls[0] * m.rolls[1] == 12)["sides"]
    grid.check(
        {f"b_p{n}": sides[n] for n in (6, 8, 12)},
        a_p_one_point_left=standing.prob(m.strength - 3 == 1),
        a_p_falls=standing.prob(3 + m.blow >= m.strength),
    )


def test_best_three_of_four(m, grid):
    m.dice = die(6).each(4)
    score = m.given()[m.dice.sum() - m.dice.min()]
    grid.check(
        fixed=pb.Pmf([15, 14, 13, 12, 10, 8]),
        score=score,
        highest=score.max_of(6),
        p_score_lt_8=score.prob_lt(8),
        p_score_gt_15=score.prob_gt(15),
        p_lowest_lt_8=score.min_of(6).prob_lt(8),
        p_highest_gt_15=score.max_of(6).prob_gt(15),
    )


def test_dice_mixtures(grid):
    x = pb.Mixture([die(4), die(6), die(8)], [1, 2, 3])
    y, z = pb.Mixture([die(4), die(6)], [1, 1]), pb.Mixture([die(4), die(6)], [1, 2])
    grid.check(
        {f"p_X_eq_{k}": x.pmf(k) for k in (1, 5, 8)} | {f"p_Y_eq_{k}": y.pmf(k) for k in (1, 6)},
        p_Y_plus_Z_ge_10=(y + z).sf(9),
    )


def test_penguin_naive_bayes(m, grid, data):
    rows = dict(zip(SPECIES, data, strict=True))
    m.species = pb.Pmf(SPECIES)
    m.flipper = pb.choose(m.species, {s: pb.Normal(r[0], r[2] ** 0.5) for s, r in rows.items()})
    m.bill = pb.choose(m.species, {s: pb.Normal(r[1], r[4] ** 0.5) for s, r in rows.items()})
    posts = {"flipper": m.given(flipper=193), "bill": m.given(bill=48)}
    posts["both"] = posts["flipper"].given(bill=48)
    grid.check({f"{by}_{s}": post["species"][s] for by, post in posts.items() for s in SPECIES})


def test_penguin_correlated(m, grid, data):
    clouds = [pb.MultivariateNormal(row[:2], [row[2:4], row[3:5]]) for row in data]
    m.species = pb.Pmf(SPECIES)
    m.size = pb.choose(m.species, dict(zip(SPECIES, clouds, strict=True)))
    grid.check({f"p_{species}": p for species, p in m.given(size=[193, 48])["species"].items()})


def test_bears_hypergeometric(m, grid):
    m.N = pb.DiscreteUniform(50, 500)
    m.seen_again = pb.Hypergeometric(m.N, 23, 19)
    post = m.given(seen_again=4)
    grid.check(post, evidence=np.exp(post.log_evidence))


def test_dirichlet_three_species(m, book):
    m.shares = pb.Dirichlet([1, 1, 1])
    m.seen = pb.Multinomial(6, m.shares)
    m.lion, m.tiger, m.bear = m.shares
    post = m.given(seen=[3, 2, 1])
    book.check(
        post,
        likelihood_at_point=pb.Multinomial(6, [0.4, 0.3, 0.3]).pmf([3, 2, 1]),
        evidence=np.exp(post.log_evidence),
        p_lion_share_largest=post.prob((m.lion > m.tiger) & (m.lion > m.bear)),
    )
    assert post["shares"].alphas == pytest.approx([4, 3, 2])
