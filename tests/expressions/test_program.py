import tracemalloc

import numpy as np
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.expressions import Call, Constant, Layout, Points, Stack, Variable
from plainbayes.expressions.program import Program
from plainbayes.inference.terms import Density, LogDensity

RNG = np.random.default_rng(0)
a, b = Variable("a"), Variable("b", within=(0, np.inf))
VALUES = {a: RNG.normal(size=5), b: RNG.gamma(2, size=5)}


def counted(function):
    """The function, and a list that gains an entry at each call."""
    calls = []

    def counting(*values):
        calls.append(values)
        return function(*values)

    return counting, calls


def test_parts_that_were_written_alike_are_computed_once():
    exp, calls = counted(np.exp)
    outputs = [Call(exp, a + 2) * b, Call(exp, a + 2) - b, Call(exp, a + 3)]
    found = list(Program(outputs, VALUES, Layout()).run(VALUES))
    x, y = VALUES[a], VALUES[b]
    assert np.array_equal(found, [np.exp(x + 2) * y, np.exp(x + 2) - y, np.exp(x + 3)])
    assert len(calls) == 2


def test_constants_of_different_types_are_not_taken_for_one():
    outputs = [Constant(0), Constant(0.0), Constant(False)]
    assert [x.dtype.kind for x in Program(outputs, (), Layout()).run({})] == ["i", "f", "b"]


def test_what_holds_no_unknown_is_computed_when_compiling():
    log, calls = counted(np.log)
    program = Program([Call(log, Constant([1.0, 2.0])) * a], VALUES, Layout())
    for _ in range(3):
        (found,) = program.run(VALUES)
    assert found == pytest.approx(np.outer(np.log([1, 2]), VALUES[a]))
    assert len(calls) == 1


def test_an_array_is_dropped_after_its_last_use():
    chain, x = a, np.zeros(100_000)
    for _ in range(50):
        chain = chain + 1
    program = Program([chain], {a}, Layout())
    tracemalloc.start()
    (found,) = program.run({a: x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.all(found == 50)
    assert peak < 3 * x.nbytes


def test_a_density_uses_the_parts_that_its_points_already_hold():
    exp, calls = counted(np.exp)
    loc, points = Call(exp, a), Points(VALUES)
    density, expected = Density([LogDensity(pb.Normal(loc, 1), b)]), np.exp(VALUES[a])
    assert points[loc] == pytest.approx(expected)
    assert density.total(points) == pytest.approx(stats.norm.logpdf(VALUES[b], expected))
    assert len(calls) == 1
    assert density.total(Points(VALUES)) == pytest.approx(density.total(points))


@pytest.mark.parametrize("size", [3, 5000, 200_000])
def test_a_density_gives_its_rows_and_their_total(size):
    columns, y = RNG.normal(size=(size, 2)), RNG.normal(size=size)
    likelihood = LogDensity(pb.Normal(columns @ Stack(a, b), b), Constant(y))
    density = Density([LogDensity(pb.Normal(0, 2), a), likelihood])
    prior, rows = density.rows(Points(VALUES))
    means = columns @ [VALUES[a], VALUES[b]]
    np.testing.assert_allclose(prior, stats.norm.logpdf(VALUES[a], 0, 2))
    np.testing.assert_allclose(rows, stats.norm.logpdf(y[:, None], means, VALUES[b]))
    assert density.total(Points(VALUES)) == pytest.approx(prior + rows.sum(axis=0), rel=1e-11)
