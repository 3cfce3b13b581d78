"""Hidden Markov models, against sums over every path and a plain forward-backward pass."""

from itertools import product

import numpy as np
import pytest
from honesty.formulas import faults
from scipy import stats
from scipy.special import logsumexp

import plainbayes as pb

STICKY = np.array([[0.95, 0.05], [0.1, 0.9]])


def every_path(start, moves, likelihoods):
    """The paths, and the joint probability of each with the data."""
    steps, states = likelihoods.shape
    paths = np.array(list(product(range(states), repeat=steps)))
    prior = start[paths[:, 0]] * moves[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    return paths, prior * likelihoods[np.arange(steps), paths].prod(axis=1)


def forward_backward(start, moves, likelihoods):
    """Each step's posterior and the log evidence. Any leading axes run over parameters."""
    steps, forward, log_total = likelihoods.shape[-2], [], 0.0
    ahead = start
    for t in range(steps):
        joint = ahead * likelihoods[..., t, :]
        log_total = log_total + np.log(joint.sum(-1))
        forward.append(joint / joint.sum(-1, keepdims=True))
        ahead = (forward[-1][..., None] * moves).sum(-2)
    behind, smoothed = np.ones_like(ahead), []
    for t in reversed(range(steps)):
        smoothed.append(forward[t] * behind / (forward[t] * behind).sum(-1, keepdims=True))
        behind = (moves * (behind * likelihoods[..., t, :])[..., None, :]).sum(-1)
        behind /= behind.sum(-1, keepdims=True)
    return np.stack(smoothed[::-1], axis=-2), log_total


def simulated(steps, seed=0):
    rng = np.random.default_rng(seed)
    return 3.0 * pb.MarkovChain(steps, [0.5, 0.5], STICKY).sample(rng=rng) + rng.normal(size=steps)


@pytest.mark.parametrize("seed", range(12))
def test_every_answer_agrees_with_a_sum_over_paths(seed):
    rng = np.random.default_rng(seed)
    steps, states = 3 + seed % 5, 2 + seed % 2
    start, moves = rng.dirichlet(np.ones(states)), rng.dirichlet(np.ones(states), states)
    moves[0] = np.eye(states)[seed % states] if seed % 3 == 0 else moves[0]
    y, unseen = rng.normal(1, 1.5, steps), np.arange(steps) == seed % steps
    likelihoods = np.where(unseen[:, None], 1, stats.norm.pdf(y[:, None], np.arange(states)))
    paths, joint = every_path(start, moves, likelihoods)
    chances = joint / joint.sum()

    m = pb.Model()
    m.s = pb.MarkovChain(steps, start, moves)
    m.y = pb.Normal(m.s, 1)
    post = m.given(y=np.ma.masked_array(y, unseen))
    assert post.log_evidence == pytest.approx(np.log(joint.sum()))
    assert post["s"].mean() == pytest.approx(chances @ paths)
    assert post["s"].pmf(paths[chances.argmax()]) == pytest.approx(chances.max())
    for ask in (
        lambda s: s[0] == s[steps - 1],
        lambda s: (s[0] == 0) | (s[2] > s[1]),
        lambda s: s[1:] > s[:-1],
        lambda s: s == 1,
    ):
        right = chances @ np.array([ask(path) for path in paths])
        assert post.prob(ask(m.s)) == pytest.approx(right, abs=1e-12)
    for ask in (
        lambda s: s.sum(),
        lambda s: (s[1:] - 2 * s[:-1] == 0).sum(),
        lambda s: s[0] + 2 * s[2] + s[1] * s[2] + 1,
        lambda s: s.max(),
        lambda s: (3 + s[1:] - s[:-1]).min(),
        lambda s: (s[1:] == 1).argmax(),
        lambda s: s.argmin(),
    ):
        values = np.array([ask(path) for path in paths])
        right = np.bincount(values, chances)
        assert post[ask(m.s)].pmf(np.arange(len(right))) == pytest.approx(right, abs=1e-12)
    gap = int(unseen.argmax())
    assert post[m.y[gap]].cdf(0.7) == pytest.approx(chances @ stats.norm.cdf(0.7, paths[:, gap]))
    assert post.predict("y").cdf(0.7) == pytest.approx(chances @ stats.norm.cdf(0.7, paths))
    assert post.mode()["s"].tolist() == paths[chances.argmax()].tolist()
    draws = post.sample(4000, rng=seed)["s"]
    assert (draws[:, 1] == draws[:, 2]).mean() == pytest.approx(
        chances @ (paths[:, 1] == paths[:, 2]), abs=0.035
    )
    # Evidence that ties distant steps together.
    tied = chances * (paths[:, 0] <= paths[:, -1])
    assert post.given(m.s[0] <= m.s[steps - 1])["s"].mean() == pytest.approx(
        tied @ paths / tied.sum()
    )


@pytest.mark.parametrize("states", [2, 9])
def test_a_long_chain_agrees_with_the_forward_backward_algorithm(states):
    rng = np.random.default_rng(states)
    start, moves = rng.dirichlet(np.ones(states)), rng.dirichlet(np.ones(states), states)
    y = rng.poisson(4, 3001)
    smoothed, log_total = forward_backward(
        start, moves, stats.poisson.pmf(y[:, None], 1 + np.arange(states))
    )
    m = pb.Model()
    m.s = pb.MarkovChain(len(y), start, moves)
    m.y = pb.Poisson(1 + m.s)
    post = m.given(y=y)
    assert post.log_evidence == pytest.approx(log_total)
    assert post["s"].probs == pytest.approx(smoothed, abs=1e-9)


def test_a_state_that_was_all_but_ruled_out_can_come_back():
    """With probabilities in place of logs, the first 100 rows would leave state 0 with nothing."""
    m = pb.Model()
    m.s = pb.MarkovChain(301, [0.5, 0.5], np.eye(2))
    m.y = pb.Normal(10 * m.s, 1)
    post = m.given(y=[10] * 100 + [0] * 201)
    assert post.prob(m.s[0] == 0) == 1
    assert post.log_evidence == pytest.approx(np.log(0.5) - 5000 + 301 * stats.norm.logpdf(0))


def test_unknown_parameters_agree_with_a_grid():
    y = simulated(150)
    nodes, weights = np.polynomial.legendre.leggauss(70)
    mu, flip = np.meshgrid(3 + 1.2 * nodes, 0.175 * (1 + nodes), indexing="ij")
    moves = np.moveaxis([[1 - flip, flip], [flip, 1 - flip]], (0, 1), (-2, -1))
    likelihoods = stats.norm.pdf(y[:, None], mu[..., None, None] * np.arange(2))
    smoothed, logs = forward_backward(np.full(2, 0.5), moves, likelihoods)
    logs += stats.norm.logpdf(mu, 2, 2) + np.log(np.outer(1.2 * weights, 0.175 * weights))
    shares = np.exp(logs - logsumexp(logs))
    in_one = shares[..., None] * smoothed[..., 1]

    m = pb.Model()
    m.mu, m.flip = pb.Normal(2, 2), pb.Beta(1, 1)
    m.s = pb.MarkovChain(150, [0.5, 0.5], [[1 - m.flip, m.flip], [m.flip, 1 - m.flip]])
    m.y = pb.Normal(m.mu * m.s, 1)
    post = m.given(y=y)
    assert post.log_evidence == pytest.approx(logsumexp(logs), abs=1e-5)
    assert post["mu"].mean() == pytest.approx((shares * mu).sum(), abs=1e-5)
    assert post["flip"].mean() == pytest.approx((shares * flip).sum(), abs=1e-5)
    assert post.prob(m.s == 1) == pytest.approx(in_one.sum((0, 1)), abs=1e-5)
    assert post[m.s.sum()].mean() == pytest.approx(in_one.sum(), abs=1e-3)
    levels = (in_one * mu[..., None]).sum((0, 1))
    assert post.predict("y").mean() == pytest.approx(levels, abs=1e-5)
    assert post[m.mu * m.s].mean() == pytest.approx(levels, abs=1e-5)
    assert faults(post.explain(), post) == []


def test_the_level_at_each_step_has_a_distribution():
    m = pb.Model()
    m.mu = pb.Normal([0, 3], 1).each(2)
    m.s = pb.MarkovChain(range(2001, 2007), [0.5, 0.5], STICKY)
    m.y = pb.Normal(m.mu[m.s], 1)
    y = np.array([0.2, -0.4, 1.6, 3.1, 2.2, 1.4])
    # Given a path, the means are Normal.
    paths, prior = every_path(np.full(2, 0.5), STICKY, np.ones((6, 2)))
    alike = paths[:, :, None] == paths[:, None]
    fits = [
        stats.multivariate_normal.pdf(y, 3 * x, same + np.eye(6))
        for x, same in zip(paths, alike, strict=True)
    ]
    precisions = 1 + alike.sum(-1)
    below = stats.norm.cdf(0.5, (3 * paths + alike @ y) / precisions, precisions**-0.5)
    level = m.given(y=y)[m.mu[m.s]]
    right = np.average(below, 0, prior * fits)
    assert level.cdf(0.5) == pytest.approx(right, abs=level.quantile_error)
    assert level[2003].cdf(0.5) == pytest.approx(right[2], abs=level.quantile_error)
    assert level.quantile_error < 1e-3


def test_states_that_can_swap_have_both_their_peaks():
    m = pb.Model()
    m.mu, m.moves = pb.Normal(0, 5).each(2), pb.Dirichlet([1, 1]).each(2)
    m.s = pb.MarkovChain(200, [0.5, 0.5], m.moves)
    m.y = pb.Normal(m.mu[m.s], 1)
    assert m.given(y=simulated(200)).prob(m.s[7] == 1) == pytest.approx(0.5, abs=0.01)


def test_several_chains_share_their_parameters():
    y = np.array([simulated(5, seed) for seed in range(3)])
    m = pb.Model()
    m.mu = pb.Pmf([2, 3])
    m.s = pb.MarkovChain(5, [0.3, 0.7], STICKY).each(3)
    m.y = pb.Normal(m.mu * m.s, 1)
    post = m.given(y=y)
    likelihoods = stats.norm.pdf(y[..., None], np.array([[0, 2], [0, 3]])[:, None, None])
    smoothed, logs = forward_backward(np.array([0.3, 0.7]), STICKY, likelihoods)
    shares = np.exp(logs.sum(1) - logsumexp(logs.sum(1)))
    assert post["mu"].probs == pytest.approx(shares)
    assert post["s"].mean() == pytest.approx(np.average(smoothed[..., 1], 0, shares))
    both = shares @ (smoothed[:, 0, 4, 1] * smoothed[:, 1, 0, 0])
    assert post.prob(m.s[0, 4] > m.s[1, 0]) == pytest.approx(both)
    assert post[m.s.sum(axis=0)].mean() == pytest.approx(shares @ smoothed[..., 1].sum(1))
    assert post[m.s[:, 2].sum()].pmf(3) == pytest.approx(shares @ smoothed[:, :, 2, 1].prod(1))


def test_a_gamblers_ruin_has_its_time_and_its_peak():
    moves = 0.55 * np.eye(11, k=-1) + 0.45 * np.eye(11, k=1)
    moves[[0, 10]] = np.eye(11)[[0, 10]]
    m = pb.Model()
    m.purse = pb.MarkovChain(200, np.eye(11)[5], moves)
    post, after = m.given(), np.linalg.matrix_power
    ruined_at = after(moves, 31)[5, 0] - after(moves, 30)[5, 0]
    assert post[(m.purse == 0).argmax()].pmf(31) == pytest.approx(ruined_at)
    assert post.prob(m.purse.max() < 8) == pytest.approx(after(moves[:8, :8], 199)[5].sum())


def test_a_known_table_gives_a_row_of_emissions_for_each_step():
    table, y = np.array([[0.5, 0.4, 0.1], [0.1, 0.3, 0.6]]), [2, 0, 1]
    m = pb.Model()
    m.s = pb.MarkovChain(3, [0.5, 0.5], STICKY)
    with pytest.raises(pb.PlainBayesError, match=r"pb\.choose"):
        table[m.s]
    m.y = pb.choose(m.s, dict(enumerate(map(pb.Categorical, table))))
    smoothed, _ = forward_backward(np.full(2, 0.5), STICKY, table[:, y].T)
    assert m.given(y=y)["s"].probs == pytest.approx(smoothed)


@pytest.mark.parametrize(
    "series",
    [
        lambda x, steps: pb.Normal(0, x).each(steps),
        lambda x, steps: pb.Poisson(3 * x).each(steps),
        lambda x, steps: pb.AR1(steps, 0.5, x),
        lambda x, steps: pb.MarkovChain(steps, [0.5, 0.5], [[1 - x, x], [x, 1 - x]]),
    ],
)
@pytest.mark.parametrize("gaps", [1, 70])
def test_steps_that_were_not_seen_leave_the_mode_alone(series, gaps):
    modes = []
    for y in ([0, 0, 1, 1], [0, 0, 1, 1, *[None] * gaps]):
        m = pb.Model()
        m.x = pb.Beta(2, 2)
        m.y = series(m.x, len(y))
        modes.append(m.given(y=y).mode()["x"])
    assert modes[1] == pytest.approx(modes[0], rel=1e-5)


def test_two_chains_behind_one_series_are_one_chain_of_pairs():
    y = simulated(30)
    m = pb.Model()
    m.a, m.b = pb.MarkovChain(30, [0.5, 0.5], STICKY), pb.MarkovChain(30, [0.5, 0.5], STICKY)
    m.y = pb.Normal(2 * m.a + m.b, 1)
    likelihoods = stats.norm.pdf(y[:, None], np.arange(4))
    smoothed, _ = forward_backward(np.full(4, 0.25), np.kron(STICKY, STICKY), likelihoods)
    assert m.given(y=y)["a"].mean() == pytest.approx(smoothed[:, 2:].sum(1))


def test_a_chain_that_was_seen_updates_its_transitions():
    m = pb.Model()
    m.moves = pb.Dirichlet([1, 1]).each(2)
    m.s = pb.MarkovChain(6, [0.5, 0.5], m.moves)
    post = m.given(s=[0, 0, 0, 1, 1, 0])
    assert post["moves"].alphas.tolist() == [[3, 2], [2, 2]]
    assert np.exp(post.log_evidence) == pytest.approx(1 / 2 * 1 / 12 * 1 / 6)
    assert m.given(s=[0, 0, 0, 1, 0, None]).prob(m.s[5] == 0) == pytest.approx(3 / 5)


def test_data_that_no_path_allows_are_impossible():
    m = pb.Model()
    m.s = pb.MarkovChain(3, [1, 0], [[0.5, 0.5], [0, 1]])
    m.y = pb.Bernoulli(m.s)
    with pytest.raises(pb.ImpossibleDataError):
        m.given(y=[0, 1, 0])


def test_the_derivation_shows_the_forward_table():
    m = pb.Model()
    m.rain = pb.MarkovChain(2, [0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]])
    m.umbrella = pb.Bernoulli(pb.choose(m.rain, {0: 0.2, 1: 0.9}))
    post = m.given(umbrella=[1, 1])
    derivation = post.explain(m.rain[1] == 1)
    assert ["1", "0.041", "0.3105"] in [line.split() for line in str(derivation).splitlines()]
    assert faults(derivation, post) == []
