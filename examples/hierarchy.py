"""Twelve shops, some of them tiny. What is each one's rate of returns? The data are simulated."""

import numpy as np
from figures import command_line, panels, present

import plainbayes as pb

folder = command_line(__doc__).parse_args().folder
rng = np.random.default_rng(1)
sales = np.geomspace(5, 500, 12).round().astype(int)
returns = rng.binomial(sales, rng.beta(6, 34, len(sales)))
shops = [f"{k} of {n}" for k, n in zip(returns, sales, strict=True)]

m = pb.Model()
m.typical = pb.Beta(1, 1)
m.strength = pb.LogNormal(3, 1.5)
shop = pb.Beta(m.typical * m.strength, (1 - m.typical) * m.strength)
m.rate = shop.each(shops)
m.returns = pb.Binomial(sales, m.rate)
post = m.given(returns=returns)

print(post)
print("A new shop's rate: {:.3f} to {:.3f} (90%)".format(*post.predict(shop).interval(0.9)))
print(post.explain())

left, right = panels(1, 2)
post.plot("rate", ax=left).set_title("Small shops are pulled to the middle")
left.plot(returns / sales, range(len(shops)), "x", color="0.2", label="returns / sales")
left.legend(frameon=False)
post.plot("typical", ax=right, xlabel="rate").set_title("The typical rate")
present("hierarchy", folder)
