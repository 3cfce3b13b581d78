"""Sparse Gaussian blocks, on simulated data, against their joint Normal written out in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import plainbayes as pb
from plainbayes.expressions import Points, Variable
from plainbayes.expressions.linear import ONE, Piece, linear_pieces, slopes_of
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.conditionals.linear_gaussian_rows import Residual
from plainbayes.inference.traits import is_rough

SIZE = 48
RNG, STEPS, EYE = np.random.default_rng(5), np.arange(SIZE), np.eye(SIZE)
AT = RNG.integers(SIZE, size=150)
X, Y = RNG.normal(size=(2, 150))
SCALES = RNG.uniform(0.5, 2, 150)


def lagged(m, *slopes):
    """A chain with a drift; and the rows' means, as loadings on independent standard Normals."""
    lag, m.drift = len(slopes), pb.Normal(0, 1)
    m.x = pb.Flat().each(SIZE)
    m.first = pb.Normal(m.x[:lag], 1)
    earlier = sum(c * m.x[lag - i : SIZE - i] for i, c in enumerate(slopes, 1))
    m.steps = pb.Normal(m.x[lag:] - earlier - m.drift, m.s)
    links = EYE - sum(c * np.eye(SIZE, k=-i) for i, c in enumerate(slopes, 1))
    links[:lag] = EYE[:lag]

    def root(s):
        noise = np.column_stack([np.diag(np.where(lag > STEPS, 1, s)), lag <= STEPS])
        return np.linalg.solve(links, noise)[AT]

    return m.x[AT], root, {"first": np.zeros(lag), "steps": np.zeros(SIZE - lag)}


def walk(m):
    return lagged(m, 1)


def smooth(m):
    return lagged(m, 2, -1)


def slopes(m):
    m.u, m.v = pb.Normal(0, 1).each(SIZE), pb.Normal(0, 1).each(SIZE)
    mean = m.s * m.u[AT] + (m.s**2 * m.u + np.sqrt(m.s) * m.v)[AT] * X
    own, sloped = EYE[AT], EYE[AT] * X[:, None]
    return mean, lambda s: np.hstack([s * own + s**2 * sloped, s**0.5 * sloped]), {}


def nested(m):
    m.school = pb.Normal(0, 2).each(8)
    m.u = pb.Normal(m.school[STEPS // 6], m.s).each(SIZE)
    return m.u[AT], lambda s: np.hstack([s * EYE[AT], 2 * np.eye(8)[AT // 6]]), {}


def crossed(m):
    m.u, m.v, item = pb.Normal(0, 1).each(SIZE), pb.Normal(0, 1).each(9), np.arange(150) % 9
    mean = m.u[AT] + m.s * m.v[3] + m.s * m.v[item] * X + m.v[item]
    own, third = np.eye(9)[item], np.eye(9)[3]
    return mean, lambda s: np.hstack([EYE[AT], own * (1 + s * X[:, None]) + s * third]), {}


def pairs(m):
    """Some rows hold the same member twice."""
    m.u, other = pb.Normal(0, 1).each(SIZE), np.minimum(AT + (X > 0), SIZE - 1)
    return m.u[AT] + m.s * m.u[other], lambda s: EYE[AT] + s * EYE[other], {}


DENSE = {walk: 1, smooth: 1, slopes: 0, nested: 0, crossed: 9, pairs: 0}


@pytest.mark.parametrize("is_by_row", [False, True])
@pytest.mark.parametrize("build", DENSE)
def test_a_sparse_block_has_the_answers_of_the_dense_normal(build, is_by_row):
    m, values = pb.Model(), np.array([0.3, 0.32])
    m.s = pb.Pmf(dict.fromkeys(values, 0.5))
    mean, root, zeros = build(m)
    m.y = pb.Normal(mean, np.sqrt(SCALES**2 + m.s * is_by_row) if is_by_row else SCALES)
    post = m.given(y=Y, **zeros)
    (block,) = [each for each in post.solution.plan.conditionals if isinstance(each, Block)]
    assert block.layout.dense == DENSE[build]

    logs, means, squares = [], [], []
    for s in values:
        loadings, noise = root(s), np.sqrt(SCALES**2 + s * is_by_row)
        total = loadings @ loadings.T + np.diag(noise**2)
        logs.append(stats.multivariate_normal.logpdf(Y, cov=total) - np.log(2))
        # In square-root form: taking the explained variance from a wide prior's loses 8 digits.
        stacked = np.vstack([loadings / noise[:, None], np.eye(loadings.shape[1])])
        spread = np.linalg.solve(np.linalg.qr(stacked, mode="r").T, loadings.T)
        means.append(spread.T @ spread @ (Y / noise**2))
        squares.append(spread.T @ spread + np.outer(means[-1], means[-1]))
    weights = np.exp(logs - np.logaddexp(*logs))
    centre = weights @ means
    covariance = np.tensordot(weights, squares, 1) - np.outer(centre, centre)
    assert post["s"].mean() == pytest.approx(weights @ values, abs=1e-10)
    assert zeros or post.log_evidence == pytest.approx(np.logaddexp(*logs), abs=1e-8)
    unit = np.eye(150)
    for quantity, own in [
        (mean, unit),
        (mean[:75] - mean[75:], unit[:75] - unit[75:]),
        (X @ mean, X[None]),
    ]:
        assert_allclose(post[quantity].mean(), own @ centre, atol=1e-8)
        assert_allclose(post[quantity].var(), np.diag(own @ covariance @ own.T), rtol=1e-8)
    product = post[mean[0] * mean[1]].mean()
    assert product == pytest.approx(covariance[0, 1] + centre[0] * centre[1], abs=1e-8)
    draws = post[mean].sample(4000, rng=0)
    sd = np.sqrt(covariance.diagonal())
    assert_allclose(np.cov((draws / sd).T), covariance / np.outer(sd, sd), atol=0.12)


def test_an_unfolded_block_is_seen_to_be_smooth():
    m = pb.Model()
    m.s = pb.HalfNormal(1)
    mean, _, zeros = walk(m)
    m.y = pb.Normal(mean, 1)
    _, (unfolded,), _ = m.given(y=Y, **zeros).solution.unfolded([m.x[0] * m.x[5]])
    assert unfolded.variables and not is_rough(unfolded)


def test_a_long_forecast_of_a_stationary_series_is_proper():
    m = pb.Model()
    m.rho = pb.Pmf([0.5, 0.6])
    m.x = pb.AR1(2000, m.rho, 1)
    m.y = pb.Normal(m.x[:3], 1)
    post = m.given(y=Y[:3])
    assert post["x"][1999].var() == pytest.approx(post[1 / (1 - m.rho**2)].mean())


def test_a_flat_walk_beside_a_flat_intercept_is_improper():
    m = pb.Model()
    m.a, m.x = pb.Flat(), pb.Flat().each(150)
    m.steps, m.y = pb.Normal(m.x[1:] - m.x[:-1], 1), pb.Normal(m.a + m.x, 1)
    with pytest.raises(pb.ImproperError):
        m.given(y=Y, steps=np.zeros(149))


def test_a_long_walk_has_the_evidence_and_last_level_of_a_kalman_filter():
    y = np.random.default_rng(0).normal(size=30_000).cumsum()
    mean, variance, log_evidence = 0.0, 25.0, 0.0
    for value in y:
        total, gap = variance + 4, value - mean
        log_evidence -= (np.log(2 * np.pi * total) + gap**2 / total) / 2
        mean, variance = mean + variance / total * gap, variance * 4 / total + 0.25
    m = pb.Model()
    m.x = pb.RandomWalk(len(y), 0.5, start=pb.Normal(0, 5))
    m.y = pb.Normal(m.x, 2)
    post = m.given(y=y)
    assert post.log_evidence == pytest.approx(log_evidence, rel=1e-12)
    assert [post["x"].mean()[-1], post["x"].var()[-1]] == pytest.approx([mean, variance - 0.25])


@pytest.mark.parametrize(("rows", "levels"), [(50_000, 3000), (400_000, 1000)])
def test_crossed_factors_past_a_limit_are_refused(rows, levels):
    m, (first, second) = pb.Model(), np.random.default_rng(0).integers(levels, size=(2, rows))
    m.u, m.v = pb.Normal(0, 1).each(levels), pb.Normal(0, 1).each(levels)
    m.y = pb.Normal(m.u[first] + m.v[second], 1)
    with pytest.raises(pb.LimitError, match=f"{levels:,} coupled coefficients in v,"):
        m.given(y=np.zeros(rows))


def random_pieces(rng, variables, rows, values):
    """Some pieces, whose factors' values at two points are put in `values`; and their matrices."""
    pieces, blocks, base = [], [], rng.integers(40, size=rows)
    for variable in [*variables, None]:
        span = variable.shape[0] if variable is not None and variable.shape else 1
        blocks.append(np.zeros((2, rows, span)))
        for _ in range(rng.integers(3)):
            kind = rng.choice(5, p=[0.55, 0.25, 0.1, 0.07, 0.03]) if span > 1 else 3
            at = [base * span // 40, (base + 1) % span, rng.integers(span, size=rows), 0, None][
                kind
            ]
            weights = rng.normal(size=(rows, span) if at is None else rows)
            matrix = weights if at is None else weights[:, None] * np.eye(span)[at]
            factor = [ONE, Variable("f", ()), Variable("f", (rows,))][rng.choice([0, 0, 1, 1, 2])]
            if factor is not ONE:
                values[factor] = rng.normal(size=(*factor.shape, 2))
                matrix = matrix * values[factor].T.reshape(2, -1, 1)
            pieces.append(Piece(variable, at, weights, factor))
            blocks[-1] += matrix
    return pieces, np.concatenate(blocks, axis=2)


@pytest.mark.parametrize("seed", range(100))
def test_a_block_of_random_rows_is_their_least_squares_problem(seed):
    rng, values, residuals, matrices, log_constant = np.random.default_rng(seed), {}, [], [], 0
    variables = [Variable("x", shape) for shape in [(40,), (10,), (), (40,)][: 1 + seed % 4]]
    for rows in rng.choice([1, 30, 300], 2):
        pieces, matrix = random_pieces(rng, variables, rows, values)
        scale = Variable("s", (rows,) if rng.random() < 0.5 else ())
        values[scale] = rng.uniform(0.5, 2, (*scale.shape, 2))
        residuals.append(Residual(pieces, scale, np.ones(rows), 0))
        matrices.append(matrix / values[scale].T.reshape(2, -1, 1))
        log_constant -= np.log(np.broadcast_to(values[scale], (rows, 2))).sum(axis=0)
    for each in variables:
        prior = Residual(linear_pieces(each, {each}), ONE, np.ones(each.shape or 1), 0)
        residuals.append(prior)
    block, rows = Block(variables, residuals), np.concatenate(matrices, axis=1)
    a, y, size = rows[..., :-1], rows[..., -1:], rows.shape[2] - 1
    covariance = np.linalg.inv(a.mT @ a + np.eye(size))
    mean = -covariance @ a.mT @ y
    squares = (y * (y + a @ mean)).sum(axis=(1, 2))
    truth = (np.linalg.slogdet(2 * np.pi * covariance)[1] - squares) / 2 + log_constant
    pieces, matrix = random_pieces(rng, variables, 4, values)
    points, weights = Points(values), matrix[..., :-1]
    assert_allclose(points[block.log_integral], truth, rtol=1e-9)

    first = Points({variable: value[..., :1] for variable, value in values.items()})
    qr, wanted = first[block.factorised][0], weights @ covariance @ weights.mT
    root = np.vstack(block.from_noise(qr, np.eye(size))) - mean[0]
    assert_allclose(root @ root.T, covariance[0], atol=1e-9)
    for is_joint in (False, True):
        project = block.projector(slopes_of(pieces), 4, is_joint)
        found, loadings = project(points), project(first)
        assert_allclose(found.mean.T, (weights @ mean)[..., 0], atol=1e-9)
        assert_allclose(found.variance.T, wanted.diagonal(axis1=1, axis2=2), atol=1e-9)
        assert_allclose(
            loadings.standardised().sparse().toarray() * loadings.sd, weights[0] @ root, atol=1e-9
        )
    assert_allclose(found.root.T.mT @ found.root.T, wanted, atol=1e-9)
