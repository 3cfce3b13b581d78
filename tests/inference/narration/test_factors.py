import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.expressions import Constant
from plainbayes.inference.narration import Board
from plainbayes.inference.narration.factors import factored
from plainbayes.inference.terms import Indicator, LogDensity, Sealed

ONE, TWO = (stats.poisson(1.5).pmf(k) for k in (1, 2))


@pytest.mark.parametrize(
    ("nested", "expected", "exps"),
    [
        (lambda q, one, two: one - two, ONE / TWO, 2),
        (lambda q, one, two: Sealed(-Sealed(one)) + Indicator(q > 1), 1 / ONE, 1),
        (lambda q, one, two: 3 * two, TWO**3, 2),
    ],
)
def test_a_term_is_written_as_its_factor_however_others_are_nested_in_it(nested, expected, exps):
    m = pb.Model()
    m.q = pb.Gamma(2, rate=1)
    post = m.given()
    one, two = (LogDensity(pb.Poisson(m.q), Constant(k)) for k in (1.0, 2.0))
    factor, _ = factored(Board(post, post.__getitem__), [Sealed(nested(m.q, one, two))])
    assert factor.evaluate({m.q: 1.5}) == pytest.approx(expected)
    assert factor.text.count("exp(") == exps
