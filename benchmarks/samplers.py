"""plainbayes beside NumPyro, nutpie and PyMC, where they are installed.

Each library runs in its own process, which gives both the time to a first answer and the warm time.
A first, untimed run fills the samplers' compilation caches on disk; later runs reuse them.
"""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from timing import CACHE, best_time, python, with_mean

US = "plainbayes"
SIX = {
    "Eight schools": "eight_schools",
    "Beta-binomial, 71 groups": "beta_binomial",
    "Logit-normal, 1,000 groups": "logit_normal",
    "Censored Weibull, 200 rows": "censored_weibull",
    "Logistic, 500 rows": "logistic",
    "Linear, 500 rows": "linear",
}
POSTERIORDB = (
    "earnings-logearn_interaction",
    "kidiq-kidscore_momhsiq",
    "kidiq_with_mom_work-kidscore_mom_work",
    "mesquite-mesquite",
    "nes1972-nes",
    "sblrc-blr",
    "arK-arK",
    "diamonds-diamonds",
    "arma-arma11",
    "gp_pois_regr-gp_pois_regr",
    "low_dim_gauss_mix-low_dim_gauss_mix",
    "hmm_example-hmm_example",
)
# PyMC's own NUTS is far behind nutpie when warm, so only its start is timed.
WARM_SECONDS = {US: 0.7, "NumPyro": 0.7, "nutpie": 0.7, "PyMC": 0}
SETTINGS = {
    "JAX_COMPILATION_CACHE_DIR": str(CACHE / "jax"),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    # Compiling each loop as one kernel makes NumPyro many times faster on small models.
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false "
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000",
    "PYTENSOR_FLAGS": f"base_compiledir={CACHE / 'pytensor'}",
}


def _in_process(library, seconds, *model):
    printed = python("-m", "side_by_side", library, seconds, *model, **SETTINGS)
    return json.loads(printed.splitlines()[-1])


@cache
def measure(library, name, folder=None):
    """The answer and the times, or nothing if the library is not installed."""
    if not find_spec(library.lower()):
        return {}
    if folder:
        return _in_process(library, WARM_SECONDS[library], name, Path(folder).resolve())
    compiled = CACHE / f"{library}-{name}"
    if library == US or not compiled.exists():
        _in_process(library, 0, name)
        compiled.touch()
    return _in_process(library, WARM_SECONDS[library], name)


def largest_gap(ours, theirs):
    """The largest difference of means, in sds. It raises if chance does not explain it."""
    gaps = []
    for name, (mean, sd, noise) in theirs["answer"].items():
        our_mean, our_sd, our_error = map(np.array, ours["answer"][name])
        gap = abs(our_mean - mean) / sd
        # No sample shows that an sd is infinite.
        spreads_agree = np.isclose(our_sd, sd, rtol=0.25) | np.isinf(our_sd)
        if not np.all((gap <= 6 * np.array(noise) + our_error) & spreads_agree):
            raise AssertionError(f"{name}: {our_mean} ± {our_sd}, but draws give {mean} ± {sd}")
        gaps.append(gap.max())
    return max(gaps)


def _row(label, kind, ours, peers):
    """`kind` is "warm" or "whole"; `peers` maps a name to what `measure` gave."""
    peers = {who: result for who, result in peers.items() if result}
    row = {"model": label, US: ours[kind], **{who: each[kind] for who, each in peers.items()}}
    if not ours["answer"]:
        return row | {US: "refused"}
    gaps = [largest_gap(ours, each) for each in peers.values()]
    if peers:
        row["× faster"] = min(row[who] for who in peers) / row[US]
    if kind == "warm":
        row["our error, sd"] = f"{max(error for *_, error in ours['answer'].values()):.0e}"
        row["their error, sd"] = f"{min(gaps):.0e}" if gaps else None
    return row


def _six(kind, peers, only):
    return with_mean(
        [
            _row(label, kind, measure(US, name), {who: measure(who, name) for who in peers})
            for label, name in SIX.items()
            if only in label
        ]
    )


def warm(only=""):
    """The six models, with the samplers already compiled."""
    rows = _six("warm", ("NumPyro", "nutpie"), only)
    for row in (row for row in rows if row["model"] in SIX):
        row["× as long with the table"] = measure(US, SIX[row["model"]])["printed"] / row[US]
    return rows


def whole_process(only=""):
    """The six models, from the interpreter's start to the first answer."""
    return _six("whole", ("NumPyro", "nutpie", "PyMC"), only)


def by_hand(only=""):
    """The Beta-binomial model, where the sampler is given the rates already integrated out."""
    label, peers = "Beta-binomial, rates integrated out", ("nutpie",)
    if only not in label:
        return []
    results = {who: measure(who, "beta_binomial_by_hand") for who in peers}
    return [_row(label, "warm", measure(US, "beta_binomial"), results)]


def posteriordb(folder, only=""):
    """The posteriordb models of four or more unknowns, with the printed table, beside NumPyro."""

    def row(name):
        ours, theirs = (measure(who, name, folder) for who in (US, "NumPyro"))
        return _row(name, "warm", ours, {"NumPyro": theirs})

    return with_mean([row(name) for name in POSTERIORDB if only in name])


def regression(folder, only=""):
    """Regressions, mixed models and time series, with the printed table, beside warm NumPyro."""
    from regression_models import MODELS, misses, problems

    folder = Path(folder)

    def row(name, record):
        frame = pd.read_csv(folder / record["data"])

        def printed():
            post, find = MODELS[name](frame)
            return post, find, repr(post)

        printed()  # as for the sampler, the first run pays for imports
        ours, (post, find, _) = best_time(printed)
        shares = [misses(find(label), each) for label, each in record["reference"].items()]
        theirs = measure("NumPyro", name, (folder / record["data"]).parent).get("warm")
        return {
            "model": name,
            US: ours,
            "NumPyro": theirs,
            "× faster": theirs and theirs / ours,
            "our error, sd": f"{post.error:.0e}",
            "worst miss": f"{max(max(each.values()) for each in shares):.2f}",
        }

    records = {k: x for k, x in problems(folder).items() if "nuts_seconds" in x and only in k}
    return with_mean([row(*each) for each in records.items()])
