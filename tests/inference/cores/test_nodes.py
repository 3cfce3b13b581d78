import numpy as np

import plainbayes as pb
from plainbayes.inference.conditionals.linear_gaussian import Block


def test_one_factorisation_at_the_nodes_serves_every_coefficient(monkeypatch):
    x = np.linspace(-1, 1, 30)
    m = pb.Model()
    m.a, m.b, m.sigma = pb.Normal(0, 5), pb.Normal(0, 5).each(2), pb.HalfNormal(2)
    m.y = pb.Normal(m.a + m.b[0] * x + m.b[1] * x**2, m.sigma)
    post = m.given(y=np.sin(7 * x))
    post["a"].mean()
    factorise, sizes = Block.factorise, []

    def counted(block, inputs):
        sizes.append(max(each.shape[-1] for each in inputs))
        return factorise(block, inputs)

    monkeypatch.setattr(Block, "factorise", counted)
    assert np.isfinite([*post["b"].mean(), post[2 * m.b[1]].std()]).all()
    assert max(sizes, default=0) < len(post.solution.cores[0].rule.shares) / 2
