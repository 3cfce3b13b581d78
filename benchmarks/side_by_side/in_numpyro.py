"""The six models in NumPyro, and its fastest way to run them: a whole chain compiled as one."""

import jax
import numpyro.distributions as dist
from numpyro import deterministic, factor, sample
from numpyro.infer import NUTS

from . import data
from .chains import CHAINS, DRAWS, TUNING, answering

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)


def _non_centred(name, mu, tau, size):
    return deterministic(name, mu + tau * sample("z", dist.Normal().expand([size])))


def eight_schools():
    mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
    sample("y", dist.Normal(_non_centred("theta", mu, tau, 8), data.ERRORS), obs=data.EFFECTS)


def beta_binomial():
    centre, strength = sample("centre", dist.Uniform()), sample("strength", dist.Pareto(1, 1.5))
    rate = sample("rate", dist.Beta(centre * strength, (1 - centre) * strength).expand([71]))
    sample("k", dist.Binomial(data.FEW_TRIALS, rate), obs=data.FEW_SUCCESSES)


def logit_normal():
    mu, tau = sample("mu", dist.Normal(0, 2)), sample("tau", dist.HalfNormal(1))
    effect = _non_centred("effect", mu, tau, 1000)
    sample("k", dist.Binomial(data.MANY_TRIALS, logits=effect), obs=data.MANY_SUCCESSES)


def censored_weibull():
    k, scale = sample("k", dist.LogNormal(0, 1)), sample("scale", dist.LogNormal(2, 1))
    sample("t", dist.Weibull(scale, k), obs=data.TIMES[~data.IS_CENSORED])
    factor("survivors", -data.IS_CENSORED.sum() * (data.STUDY_END / scale) ** k)


def logistic():
    a, b = sample("a", dist.Normal(0, 5)), sample("b", dist.Normal(0, 5))
    sample("y", dist.Bernoulli(logits=a + b * data.X), obs=data.OUTCOMES)


def linear():
    a, b = sample("a", dist.Normal(0, 5)), sample("b", dist.Normal(0, 5))
    sample("y", dist.Normal(a + b * data.X, sample("sigma", dist.HalfNormal(5))), obs=data.Y)


def prepare(name, folder=None):
    if folder:
        from . import posteriordb_in_numpyro, regression_in_numpyro

        is_known = name in posteriordb_in_numpyro.MODELS
        kernel = (posteriordb_in_numpyro if is_known else regression_in_numpyro).kernel_for(
            name, folder
        )
    else:
        kernel = NUTS(globals()[name])

    def step(state, _):
        state = kernel.sample(state, (), {})
        return state, state.z

    @jax.jit
    def chain(key):
        start = kernel.init(key, TUNING, None, (), {})
        _, path = jax.lax.scan(step, start, length=TUNING + DRAWS)
        kept = jax.tree.map(lambda z: z[TUNING:], path)
        return jax.vmap(kernel.postprocess_fn((), {}))(kept)

    def draws(seed):
        chains = [chain(jax.random.PRNGKey(CHAINS * seed + i)) for i in range(CHAINS)]
        return {name: [one[name] for one in chains] for name in chains[0] if name != "z"}

    return answering(draws)
