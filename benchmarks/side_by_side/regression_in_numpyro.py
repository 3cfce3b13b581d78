"""Twenty regressions, mixed models and time series in NumPyro, each in a form that suits NUTS.

Group effects and walks are non-centred unless the data pin them down. Models with few unknowns
adapt a dense mass matrix.
"""

from functools import partial
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from jax.nn import softplus
from numpyro import deterministic, factor, sample
from numpyro.distributions import constraints
from numpyro.infer import NUTS, init_to_median, init_to_value


def _linear(*columns, sd=2.5, intercept=(0, 5)):
    b = sample("b", dist.Normal(0, sd).expand([len(columns)]))
    return sample("intercept", dist.Normal(*intercept)) + np.column_stack(columns).astype(float) @ b


def _effects(name, labels, scale, is_centred=False):
    codes, levels = pd.factorize(labels)
    sd = sample(f"sd_{name}", dist.HalfNormal(scale))
    if is_centred:
        return sample(f"u_{name}", dist.Normal(0, sd).expand([len(levels)]))[codes]
    z = sample(f"z_{name}", dist.Normal().expand([len(levels)]))
    return deterministic(f"u_{name}", sd * z)[codes]


def _intercepts_and_slopes(labels, x, scales):
    codes, levels = pd.factorize(labels)
    sd, rho = sample("sd", dist.HalfNormal(np.array(scales))), 2 * sample("r", dist.Beta(2, 2)) - 1
    first, second = sample("z", dist.Normal().expand([2, len(levels)]))
    u = deterministic(
        "u", sd[:, None] * jnp.stack([first, rho * first + (1 - rho**2) ** 0.5 * second])
    )
    return u[0, codes] + u[1, codes] * np.asarray(x, float)


def _walk(steps, start, sd, drift=0.0):
    moves = drift + sd * sample("z", dist.Normal().expand([steps - 1]))
    return deterministic("x", sample("start", start) + jnp.append(0, jnp.cumsum(moves)))


def _observe(distribution, y):
    sample("y", distribution, obs=np.asarray(y))


def sleepstudy(d):
    mean = _linear(d.Days, sd=50, intercept=(250, 100))
    mean += _intercepts_and_slopes(d.Subject, d.Days, [50.0, 20])
    _observe(dist.Normal(mean, sample("sigma", dist.HalfNormal(50))), d.Reaction)


def penicillin(d):
    mean = sample("intercept", dist.Normal(20, 10))
    mean += _effects("plate", d.plate, 2, True) + _effects("sample", d["sample"], 5, True)
    _observe(dist.Normal(mean, sample("sigma", dist.HalfNormal(2))), d.diameter)


def cbpp(d):
    eta = _linear(*[d.period == k for k in (2, 3, 4)]) + _effects("herd", d.herd, 1)
    _observe(dist.Binomial(d["size"].to_numpy(), logits=eta), d.incidence)


def epil(d):
    treated = d.trt == "progabide"
    eta = _linear(d.lbase, treated, d.lbase * treated, d.lage, d.V4)
    eta += _effects("subject", d.subject, 1) + _effects("obs", d.obs, 1)
    _observe(dist.Poisson(jnp.exp(eta)), d.y)


def toenail(d):
    treated = d.treatment == "terbinafine"
    eta = _linear(treated, d.time, treated * d.time) + _effects("patient", d.patient, 5)
    _observe(dist.Bernoulli(logits=eta), d.y)


def salamander(d):
    female, male = d.TypeF == "W", d.TypeM == "W"
    eta = _linear(female, male, female & male)
    eta += _effects("female", d.Female, 2) + _effects("male", d.Male, 2)
    _observe(dist.Bernoulli(logits=eta), d.Mate)


def owls(d):
    fed, male = d.FoodTreatment == "Satiated", d.SexParent == "Male"
    eta = _linear(fed, male, fed & male, d.ArrivalTime - 25) + _effects("nest", d.Nest, 1)
    mean, shape = d.BroodSize.to_numpy() * jnp.exp(eta), sample("phi", dist.Exponential(0.2))
    _observe(dist.NegativeBinomial2(mean, shape), d.SiblingNegotiation)


def discoveries(d):
    x = _walk(len(d), dist.Normal(1, 2), sample("sd_walk", dist.HalfNormal(0.5)))
    _observe(dist.Poisson(jnp.exp(x)), d["count"])


def nile(d):
    level = _walk(len(d) + 5, dist.Normal(1000, 500), sample("sd_level", dist.HalfNormal(100)))
    _observe(dist.Normal(level[:-5], sample("sigma", dist.HalfNormal(200))), d.flow)


def sonar(d):
    eta = _linear(*d.iloc[:, 1:].to_numpy().T, sd=1, intercept=(0, 2.5))
    _observe(dist.Bernoulli(logits=eta), d.mine)


def wine(d):
    cuts = sample("cuts", dist.ImproperUniform(constraints.ordered_vector, (), (4,)))
    factor("prior", dist.Normal(0, 5).log_prob(cuts).sum())
    columns = np.column_stack([d.temp == "warm", d.contact == "yes"]).astype(float)
    eta = columns @ sample("b", dist.Normal(0, 2.5).expand([2])) + _effects("judge", d.judge, 2)
    _observe(dist.OrderedLogistic(eta, cuts), d.rating - 1)


def fair(d):
    _observe(dist.Bernoulli(logits=_linear(*d.iloc[:, :-1].to_numpy().T, sd=5)), d.affair)


def quine(d):
    ages = [d.Age == age for age in ("F1", "F2", "F3")]
    mean = jnp.exp(_linear(d.Eth == "N", d.Sex == "M", *ages, d.Lrn == "SL"))
    _observe(dist.NegativeBinomial2(mean, sample("shape", dist.Exponential(0.2))), d.Days)


def rossi(d):
    shape, log_time = sample("shape", dist.LogNormal(0, 1)), np.log(d.week.to_numpy())
    z = shape * (log_time - _linear(*d.iloc[:, 2:].to_numpy().T))
    factor("y", (d.arrest.to_numpy() * (jnp.log(shape) + z - log_time) - jnp.exp(z)).sum())


def ryegrass(d):
    lo, hi = sample("lo", dist.Normal(0, 5)), sample("hi", dist.Normal(3, 5))
    ec, h = sample("ec", dist.LogNormal(1, 2)), sample("h", dist.LogNormal(0, 1))
    dose = d.conc.to_numpy()
    share = jnp.exp(-softplus(h * (np.log(np.where(dose, dose, 1)) - jnp.log(ec))))
    mean = lo + (hi - lo) * jnp.where(dose > 0, share, 1)
    _observe(dist.Normal(mean, sample("s", dist.HalfNormal(1))), d.rootl)


def mcycle(d):
    f = sample("f", dist.ImproperUniform(constraints.real, (), (29,)))
    factor("start", dist.Normal(0, 50).log_prob(f[:2]).sum())
    factor(
        "walk", dist.Normal(0, sample("sd_bin", dist.HalfNormal(25))).log_prob(jnp.diff(f, 2)).sum()
    )
    _observe(
        dist.Normal(f[d.bin.to_numpy() // 2 - 1], sample("sigma", dist.HalfNormal(50))), d.accel
    )


def airpassengers(d):
    sd, drift = sample("sd_level", dist.HalfNormal(0.1)), sample("drift", dist.Normal(0, 0.1))
    level = sample("level", dist.ImproperUniform(constraints.real, (), (len(d),)))
    factor("start", dist.Normal(5, 1).log_prob(level[0]))
    factor("walk", dist.Normal(drift, sd).log_prob(jnp.diff(level)).sum())
    mean = level + sample("b", dist.Normal(0, 0.5).expand([12]))[d.month.to_numpy() - 1]
    _observe(dist.Normal(mean, sample("sigma", dist.HalfNormal(0.1))), np.log(d.passengers))


def salamanders_zip(d):
    rate = jnp.exp(_linear(d.mined == "yes") + _effects("site", d.site, 1))
    _observe(dist.ZeroInflatedPoisson(sample("p_zero", dist.Uniform(0, 1)), rate), d["count"])


def contraception(d):
    urban = d.urban == "Y"
    eta = _linear(urban, d.age, *[d.livch == count for count in ("1", "2", "3+")])
    _observe(
        dist.Bernoulli(logits=eta + _intercepts_and_slopes(d.district, urban, [1.0, 1])), d.use
    )


def faithful(d):
    mu = sample("mu", dist.ImproperUniform(constraints.ordered_vector, (), (2,)))
    factor("prior", dist.Normal(70, 20).log_prob(mu).sum())
    sigma, w = sample("sigma", dist.LogNormal(2, 0.5).expand([2])), sample("w", dist.Beta(2, 2))
    first, second = (dist.Normal(mu[i], sigma[i]).log_prob(d.waiting.to_numpy()) for i in (0, 1))
    factor("y", jnp.logaddexp(jnp.log(w) + first, jnp.log1p(-w) + second).sum())


DENSE = {fair, quine, rossi, ryegrass, mcycle, faithful}


def kernel_for(name, folder):
    model = globals()[name]
    start = (
        init_to_value(values={"mu": np.array([55.0, 80])}) if model is faithful else init_to_median
    )
    d = pd.read_csv(Path(folder, f"{name}.csv"))
    return NUTS(partial(model, d), dense_mass=model in DENSE, init_strategy=start)
