"""A straight line through noisy points, and what it predicts. The data are simulated."""

import numpy as np
from figures import command_line, panels, present

import plainbayes as pb

folder = command_line(__doc__).parse_args().folder
rng = np.random.default_rng(0)
x = rng.uniform(0, 10, 25)
y = 3 + 0.8 * x + rng.normal(0, 1.5, len(x))

m = pb.Model()
m.intercept, m.slope = pb.Normal(0, 10), pb.Normal(0, 10)
m.noise = pb.HalfNormal(5)
m.y = pb.Normal(m.intercept + m.slope * x, m.noise)
post = m.given(y=y)

print(post)
print(f"The slope is over 0.7 with chance {post.prob(m.slope > 0.7):.3f}")
print(post.explain())

left, right = panels(1, 2)
grid = np.linspace(0, 12, 40)
line = m.intercept + m.slope * grid
bands = {"a new point": post.predict(pb.Normal(line, m.noise)), "the line": post[line]}
for (name, band), shade in zip(bands.items(), (0.15, 0.4), strict=True):
    left.fill_between(grid, *band.interval(0.9), alpha=shade, color="C0", lw=0, label=name)
left.plot(x, y, ".", color="0.2")
left.set(xlabel="x", ylabel="y", title="90% intervals")
left.spines[["top", "right"]].set_visible(False)
left.legend(frameon=False)
post.joint("intercept", "slope").plot(right)
present("regression", folder)
