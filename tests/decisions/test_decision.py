import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import plainbayes as pb


def squared_error(action, x):
    return -((action - x) ** 2)


def test_losses_pick_the_mean_and_a_quantile():
    d, actions = pb.Gamma(3, rate=1), pb.Between(0, 60)
    guess = pb.decide(d, actions, squared_error)
    assert (guess.best, guess.gain, guess.value_of_information) == pytest.approx((3, -3, 3))
    assert guess.gains[6] == pytest.approx(-12)
    stock = pb.decide(d, actions, lambda n, demand: 5 * np.minimum(n, demand) - n)
    assert stock.best == pytest.approx(stats.gamma(3).ppf(0.8), abs=1e-6)


def test_the_best_may_be_at_a_limit():
    assert pb.decide(pb.Normal(3, 2), pb.Between(5, 10), squared_error).best == pytest.approx(5)


def test_a_narrow_optimum_in_a_wide_range_is_found():
    result = pb.decide(pb.Normal(5000.3, 1), pb.Between(0, 1e6), lambda a, x: abs(a - x) < 1)
    assert result.best == pytest.approx(5000.3, abs=1e-5)


def test_the_higher_of_two_nearly_equal_peaks_wins():
    d = pb.Mixture([pb.Normal(-3, 1), pb.Normal(8.1, 1)], [1, 1.0001])
    result = pb.decide(d, pb.Between(-20, 20), lambda a, x: abs(a - x) < 1)
    assert result.best == pytest.approx(8.1, abs=1e-5)


def test_a_discrete_unknown_may_put_the_best_on_a_jump():
    result = pb.decide(pb.Poisson(30), pb.Between(0, 99.5), lambda a, k: a * (a <= k))
    k = np.arange(100)
    revenue = k * stats.poisson(30).sf(k - 1)
    assert (result.best, result.gain) == pytest.approx((revenue.argmax(), revenue.max()))


def test_labels_work_as_values_and_as_actions():
    costs = {"coat": {"rain": 0, "sun": 1}, "none": {"rain": 10, "sun": 0}}
    weather = pb.Pmf({"rain": 0.3, "sun": 0.7})
    result = pb.decide(weather, ["coat", "none"], lambda action, sky: -costs[action][sky])
    assert result.best == "coat"
    assert result.gains == pytest.approx({"coat": -0.7, "none": -3})
    assert result.value_of_information == pytest.approx(0.7)
    assert "G(none) = −3" in result.explain()
    assert result.plot().get_ylabel() == "expected gain"


def test_information_is_worth_the_loss_that_it_avoids():
    result = pb.decide(pb.Normal(0, 2), [0, 1], lambda invest, profit: invest * profit)
    assert result.value_of_information == pytest.approx(2 / np.sqrt(2 * np.pi), rel=1e-9)


@pytest.mark.parametrize("has_breaks", [True, False])
@pytest.mark.parametrize("player", [1, 2])
def test_the_best_bid(shared, reference, player, has_breaks):
    case = reference("source_problems")[f"price/player{player}/continuum"]
    rows = np.loadtxt(shared / "data/thinkbayes/showcases.rows.csv", delimiter=",", skiprows=1)
    prices, misses = rows[:, ::2].T, (rows[:, ::2] - rows[:, 1::2]).T
    rival = np.sort(misses[2 - player])
    m = pb.Model()
    m.price = pb.Kde(prices[player - 1])
    m.guess = pb.Normal(m.price, misses[player - 1].std())

    def gain(bid, price):
        miss = price - bid
        win = np.mean(rival < 0) + 1 - rival.searchsorted(miss, "right") / len(rival)
        return (miss >= 0) * price * win * np.where(miss <= 250, 2, 1)

    def breaks(bid):
        return bid + np.append(rival[rival > 0], [0, 250])

    price = m.given(guess=case["inputs"]["guess"])["price"]
    result = pb.decide(price, pb.Between(0, 75_000), gain, breaks if has_breaks else None)
    assert result.best == pytest.approx(case["expected"]["best_bid"], abs=1e-3)
    assert result.gain == pytest.approx(case["expected"]["best_gain"], abs=1e-6)
    assert result.gain_at(7500) == pytest.approx(case["expected"]["gain_at_bid_7500"], abs=1e-6)
    derivation = result.explain()
    for text in ("G(b) = ∫ gain(b, x) · p(x) dx", "T(a) = Σ_i", "jump", f"{result.gain:.2f}"):
        assert text in derivation


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: pb.Between(3, 1), "lower one first"),
        (lambda: pb.Between(0, np.inf), "finite"),
        (lambda: pb.decide([1, 2], [0], squared_error), "takes a distribution"),
        (lambda: pb.decide(pb.Normal(), [], squared_error), "at least one"),
        (lambda: pb.decide(pb.Normal(), range(10**12), squared_error), "at most"),
        (lambda: pb.decide(pb.Normal(), [0], 3), "takes functions"),
        (lambda: pb.decide(pb.Flat(), [0], squared_error), "improper"),
        (lambda: pb.decide(pb.Normal(), [0], lambda a, x: np.log(x)), "NaN"),
        (lambda: pb.decide(pb.Cauchy(), [1], lambda a, x: a * x), "no expected gain"),
        (lambda: pb.decide(pb.Cauchy(), [1], squared_error), "infinite expected loss"),
    ],
)
def test_bad_decisions_say_why(ask, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        ask()


@pytest.mark.parametrize("d", [pb.Beta(0.1, 0.1), pb.Beta(0.01, 3), pb.Gamma(0.01, rate=1)])
def test_a_pole_in_the_density_does_not_mislead_the_search(d):
    guess = pb.decide(d, pb.Between(0, 1), squared_error)
    assert (guess.best, guess.gain) == pytest.approx((d.mean(), -d.var()), rel=1e-6)


def test_information_has_a_value_for_a_range_of_bets_on_labels():
    weather = pb.Pmf({"rain": 0.3, "sun": 0.7})
    bet = pb.decide(weather, pb.Between(0, 1), lambda b, x: np.log(np.where(x == "rain", b, 1 - b)))
    assert (bet.best, bet.value_of_information) == pytest.approx((0.3, stats.entropy([0.3, 0.7])))


@pytest.mark.parametrize("offset", [0, 1e-7, 0.3])
def test_hindsight_finds_the_best_action_at_or_beside_the_value(offset):
    guess = pb.decide(pb.Pmf([1, 2]), pb.Between(0, np.pi), lambda b, x: -abs(b - x - offset))
    assert guess.value_of_information == pytest.approx(0.5, abs=1e-11)


def test_infinite_gains_are_drawn_as_gaps_and_give_information_no_value():
    ax = Figure().gca()
    pb.decide(pb.Cauchy(0, 1), ["no", "yes"], lambda b, x: -(x**2) * (b == "yes")).plot(ax)
    assert np.isnan(ax.patches[1].get_height())
    with pytest.raises(pb.PlainBayesError, match="infinite already"):
        _ = pb.decide(pb.Cauchy(0, 1), [1], lambda b, x: x**2).value_of_information


def test_gains_can_be_drawn_on_a_log_scale():
    ax = Figure().add_subplot(xscale="log")
    pb.decide(pb.Normal(9, 1), pb.Between(1, 100), squared_error).plot(ax)
    assert ax.texts[0].get_text() == "best: 9"


def test_breaks_find_a_narrow_prize_in_hindsight_among_atoms_and_in_a_long_count():
    def prize(action, x):
        return 1e4 * (abs(x - action) < 1e-4)

    def choice(dist, actions):
        return pb.decide(dist, actions, prize, breaks=lambda a: [a - 1e-4, a + 1e-4])

    informed = choice(pb.Normal(), [0.3, 0.7]).value_of_information
    assert informed == pytest.approx(2 * stats.norm.pdf(0.7))
    assert choice(pb.Bernoulli(0.5) * pb.Normal(), [0.3]).gain == pytest.approx(stats.norm.pdf(0.3))
    assert choice(pb.DiscreteUniform(1, 10**6), [200_000]).gain == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("dist", "rate", "mean"),
    [
        (pb.Poisson(3), 5, np.exp(3 * np.expm1(5))),
        (pb.Geometric(0.5), np.log(1.98), 99),
        (pb.Normal().truncate(0), 15, 2 * np.exp(112.5)),
    ],
)
def test_a_gain_may_come_from_far_out_in_a_tail(dist, rate, mean):
    assert pb.decide(dist, [rate], lambda a, x: np.exp(a * x)).gain == pytest.approx(mean)
