"""How long do parts last, if many still work when the trial ends? The data are simulated."""

import numpy as np
from figures import command_line, panels, present

import plainbayes as pb

folder = command_line(__doc__).parse_args().folder
TRIAL_DAYS = 100
lives = 120 * np.random.default_rng(0).weibull(1.8, 60)

m = pb.Model()
m.shape, m.scale = pb.Gamma(2, rate=1), pb.LogNormal(5, 1)
m.days = life = pb.Weibull(m.shape, m.scale)
m.lasts_150 = life.sf(150)
post = m.given(days=pb.Censored(np.minimum(lives, TRIAL_DAYS), right=lives > TRIAL_DAYS))

print(post)
print(post.explain("lasts_150"))

left, right = panels(1, 2)
post.plot("days", ax=left).set(ylabel="share still working", title="During the trial")
days = np.linspace(10, 250, 13)
working = post[life.sf(days)]
right.plot(days, working.mean(), label="mean")
right.fill_between(days, *working.interval(0.9), alpha=0.2, label="90% interval")
right.axvline(TRIAL_DAYS, color="0.55", linestyle="--", label="end of the trial")
right.set(xlabel="days", ylim=(0, 1.02), title="Beyond it")
right.spines[["top", "right"]].set_visible(False)
right.legend(frameon=False)
present("survival", folder)
