import numpy as np
import pytest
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
