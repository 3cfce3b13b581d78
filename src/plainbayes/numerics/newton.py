"""Newton's method, for many smooth problems at once whose derivatives are cheap.

The caller silences NumPy's warnings.
"""

import numpy as np

from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.special import LOG_2PI
from plainbayes.numerics.tolerances import AIM, EPS
from plainbayes.numerics.transforms import from_line, guess_on_line


def newton(
    step: ArrayFunction, start: Array, lower: Numbers, upper: Numbers, most_steps: int = 40
) -> tuple[Array, Array]:
    """Roots of about unit size within limits, and a mask of those that settled to rounding error.

    `step(x)` is −f(x) / f′(x). Where that is undefined, x stays.
    """
    x = start
    for _ in range(most_steps):
        last, stepped = x, np.minimum(np.maximum(x + step(x), lower), upper)
        x = np.where(np.isnan(stepped), last, stepped)
        # The error after a step is about the square of the step.
        if not ((x - last) ** 2 > EPS).any():
            break
    return x, (stepped - last) ** 2 <= EPS


def invert_scores(
    score: ArrayFunction,
    log_density: ArrayFunction,
    goal: Array,
    bulk: tuple[Numbers, Numbers],
    limits: tuple[Numbers, Numbers],
) -> tuple[Array, Array]:
    """Quantiles in three or four steps, and a mask of those that settled.

    `score` is the probit of a cdf, and `bulk` a rough centre and width. The steps are taken on the
    whole line, where most such scores are nearly straight.
    """
    centre, width = guess_on_line(*bulk, *limits)
    found = miss = goal

    def step(u: Array) -> Array:
        nonlocal found, miss
        x, log_slope = from_line(centre + width * u, *limits)
        miss = goal - (z := score(x))
        move = miss * np.exp(-(z * z + LOG_2PI) / 2 - log_density(x))
        # The last step is taken in x, whose digits the line may not hold.
        found = x + move
        return move * np.exp(-log_slope) / width

    _, is_settled = newton(step, goal, -np.inf, np.inf, most_steps=10)
    # On a narrow spike the step is short, however far off the score is.
    return found, is_settled & (abs(miss) < AIM / 10)
