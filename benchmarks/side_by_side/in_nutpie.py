"""PyMC's models, compiled once and run by nutpie."""

import nutpie

from .chains import answering
from .in_pymc import SETTINGS, declare


def prepare(name):
    model, names = declare(name)
    compiled = nutpie.compile_pymc_model(model)

    def draws(seed):
        trace = nutpie.sample(
            compiled, seed=seed, progress_bar=False, save_warmup=False, **SETTINGS
        )
        return {name: trace.posterior[name] for name in names}

    return answering(draws)
