"""ArviZ gets every unknown, or the one that it would drop is named."""

import pytest

import plainbayes as pb

pytest.importorskip("arviz")


@pytest.fixture
def m():
    model = pb.Model()
    model.x, model.u = pb.Beta(1, 1).each(["a", "b"]), pb.Normal(0, 1).each(2)
    return model


@pytest.mark.parametrize("name", ["draw", "chain", "x_member", "u_dim_0"])
def test_the_name_of_a_dimension_is_refused(m, name):
    m[name] = pb.Beta(1, 1)
    with pytest.raises(pb.PlainBayesError, match=name):
        m.given().to_arviz(10)


def test_every_unknown_arrives_with_its_labels(m):
    m.u_member, m.x_dim_0 = pb.Beta(1, 1), pb.Beta(1, 1)
    m.shares = pb.Dirichlet([1, 2, 3]).each(["p", "q"])
    m.pairs = pb.Normal(0, 1).each([("a", 1), ("a", 2), ("b", 1)])
    draws = m.given().to_arviz(10).posterior
    assert list(draws.data_vars) == list(m)
    assert draws["shares"].sel(shares_member="q").shape == (4, 10, 3)
    assert draws["pairs"].sel(pairs_member="('a', 2)").shape == (4, 10)
