"""Problems about one rate or share at a time: estimates, predictions and decisions."""

import numpy as np
from scipy.special import expit

import plainbayes as pb

TRIANGLE = pb.Uniform(0, 1).reweight(lambda x: np.minimum(x, 1 - x))


def spins(prior):
    m = pb.Model()
    m.x = prior
    m.heads = pb.Binomial(250, m.x)
    return m.given(heads=140)


def goal_rate(book):
    return book.prior(pb.Gamma(1.4, rate=1), 0, 10, 101)


def goals(book, mean):
    return pb.Poisson(mean).truncate(0, 9) if book.on_grid else pb.Poisson(mean)


def test_bowls_101(m, book):
    m.x = book.uniform(0, 1, 101)
    m.vanilla = pb.Bernoulli(m.x)
    two = m.given(vanilla=[1, 1])
    book.check(two.given(vanilla=0), p_third_given_two=two.predict(m.vanilla).pmf(0))


def test_euro_uniform(book):
    post = spins(book.uniform(0, 1, 101))
    x = post["x"]
    book.check({"p_x_le_0.61": x.cdf(0.61)}, x=x, evidence=np.exp(post.log_evidence))


def test_euro_triangle(book):
    post = spins(book.prior(TRIANGLE, 0, 1, 101))
    book.check(post, evidence=np.exp(post.log_evidence))


def test_euro_noisy_reader(m, book):
    m.x = book.uniform(0, 1, 101)
    m.y = pb.Pmf([0.2, 0.4])
    m.heads = pb.Binomial(250, m.x * (1 - m.y) + (1 - m.x) * m.y)
    book.check({f"y{y}_x": m.given(y=y, heads=140)["x"] for y in (0.2, 0.4)})


def test_euro_bayes_factors(book):
    def rival(prior):
        return spins(book.prior(prior, 0, 1, 101).reweight(lambda x: x != 0.5))

    fair, uniform = spins(pb.Pmf([0.5])), rival(pb.Uniform(0, 1))
    odds = pb.bayes_factor(fair, uniform)
    book.check(
        evidence_fair=np.exp(fair.log_evidence),
        evidence_uniform=np.exp(uniform.log_evidence),
        inverse_K_point=pb.bayes_factor(spins(pb.Pmf([0.56])), fair),
        K_uniform=odds,
        K_triangle=pb.bayes_factor(fair, rival(TRIANGLE)),
        p_fair=odds / (1 + odds),
    )


def test_goals_superiority(m, book):
    m.rate = goal_rate(book).each(["A", "B"])
    m.goals = pb.Poisson(m.rate)
    post = m.given(goals=[4, 2])
    a, b = m.rate["A"], m.rate["B"]
    book.check(prior=m.given()[a], A=post[a], B=post[b], p_A_gt_B=post.prob(a > b))


def test_goals_rematch(m, book):
    m.rate = goal_rate(book).each(2)
    m.goals = pb.Poisson(m.rate)
    m.rematch = goals(book, m.rate)
    post = m.given(goals=[4, 2])
    a, b = m.rematch
    book.check(p_win=post.prob(a > b), p_lose=post.prob(a < b), p_tie=post.prob(a == b))


def test_goals_waiting_times(m, book):
    m.rate = goal_rate(book)
    m.gap = pb.Exponential(rate=m.rate)
    one = m.given(gap=11 / 90)
    two = one.given(gap=12 / 90)
    more = two.predict(goals(book, m.rate * 67 / 90))
    book.check(
        mean_after_1=one["rate"].mean(),
        mean_after_2=two["rate"].mean(),
        p_more_eq_5=more.pmf(5),
        p_more_ge_5=more.sf(4),
    )


def test_conjugate_gamma_poisson(m, book):
    m.rate = goal_rate(book)
    m.goals = pb.Poisson(m.rate)
    post = m.given(goals=4)
    book.check(post, evidence=np.exp(post.log_evidence), p_next_eq_0=post.predict(m.goals).pmf(0))


def test_test_ability(m, book):
    m.ability = book.prior(pb.Normal(500, 300).truncate(0, 1000), 0, 1000, 50)
    m.right = pb.Binomial(51, 0.25 + 0.75 * expit((m.ability - 500) / 100))
    book.check(m.given(right=42))


def test_thompson_bandits(m, book):
    m.chance = book.uniform(0, 1, 101).each(4)
    m.wins = pb.Binomial(10, m.chance)
    post = m.given(wins=[2, 2, 5, 4])
    book.check(
        {f"m{i}": post["chance"][i] for i in range(4)}
        | {f"p_play_{i}": post.prob(m.chance.argmax() == i) for i in range(4)}
    )


def test_showcase_bidding(m, book, data):
    prices, rival = data[0], pb.Pmf(data[1])
    m.price = book.prior(pb.Kde(prices).truncate(0, 80_000), 0, 80_000, 81)
    m.guess = pb.Normal(m.price, 6899.909806377117)
    post = m.given(guess=23_000)

    def win(bid, price):
        return (bid <= price) * (rival.prob_gt(0) + rival.prob_lt(bid - price))

    def gain(bid, price):
        return win(bid, price) * price * np.where(price - bid <= 250, 2, 1)

    def breaks(bid):
        return bid - np.append(rival.values, [0, -250])

    bids = range(0, 80_001, 1000) if book.on_grid else pb.Between(0, 80_000)
    surest, richest = (pb.decide(post["price"], bids, aim, breaks) for aim in (win, gain))
    book.check(
        prior=m.given()["price"],
        posterior=post["price"],
        evidence=np.exp(post.log_evidence),
        p_win_bid_25000=surest.gain_at(25_000),
        gain_bid_21000=richest.gain_at(21_000),
        best_bid_for_p_win=surest.best,
        best_p_win=surest.gain,
        best_bid_for_gain=richest.best,
        best_gain=richest.gain,
    )


def test_print_run(m, book):
    continuous = pb.Uniform(1, 100).reweight(lambda rate: 1 / rate)
    m.rate = pb.Pmf(np.logspace(0, 2, 101)) if book.on_grid else continuous
    m.orders = pb.Poisson(m.rate)
    post = m.given(orders=[10, 9])
    totals = [post.predict(pb.Poisson(weeks * m.rate)) for weeks in range(1, 9)]

    def profit(n, total):
        costs = (5 if n < 100 else 4.5) * n + 50 * sum(so_far.sf(n) for so_far in totals)
        return 10 * np.minimum(n, total) - 2 * np.maximum(n - total, 0) - costs

    choice = pb.decide(totals[-1], range(70, 110), profit)
    book.check(
        prior=m.given()["rate"],
        mean_after_1=m.given(orders=10)["rate"].mean(),
        mean_after_2=post["rate"].mean(),
        best_order=choice.best,
        best_profit=choice.gain,
        profit_order_100=choice.gains[100],
    )


def test_tumour_growth(book, data):
    rate = book.prior(pb.Kde(data[0]), -2, 6, 201)
    needed = 3 * np.log2(15 / 0.3) * 365 / 245
    total, still_small = rate, [1.0, rate.cdf(needed)]
    while still_small[-1] > (1e-9 if book.on_grid else 1e-6):
        total = total.truncate(-np.inf, needed) + rate
        still_small.append(still_small[-1] * total.cdf(needed))
    book.check(
        a_diameter=2 ** (9 * 365 / 811 / 3),
        b_median_doubling_days=365 / rate.median(),
        b_p_reached_within_13_steps=1 - still_small[13],
        b_mean_steps=sum(still_small),
    )
