"""Newton's method, for many smooth problems at once whose derivatives are cheap.

The caller silences NumPy's warnings.
"""

import numpy as np
from scipy.special import ndtri

from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.links import from_line, guess_on_line
from plainbayes.numerics.special import LOG_2PI
from plainbayes.numerics.tolerances import AIM, EPS, TINY

_MOST_STEPS = 14
_ROOT_2PI = 2.5066282746310002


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


def newton_quantile(
    cdf: ArrayFunction,
    sf: ArrayFunction,
    pdf: ArrayFunction,
    q: Array,
    bulk: tuple[Numbers, Numbers],
    support: tuple[Numbers, Numbers],
    is_batch: bool,
) -> tuple[Array, Array]:
    """Where `cdf` reaches `q`, and a mask of the answers that settled; the rest need a search.

    Newton's method runs on normal scores, where most cdfs are nearly straight. `bulk` is a rough
    centre and width. The functions of a batch are always asked about all of its members.
    """
    (centre, width), (lower, upper) = bulk, support
    goal, far = ndtri(q), q > 0.9999
    is_bounded = np.isfinite(lower).any() or np.isfinite(upper).any()

    inmost = np.maximum(np.nextafter(lower, upper), lower + TINY), np.nextafter(upper, lower)

    def scores(x: Array, far: Array) -> Array:
        if not far.any():
            return ndtri(cdf(x))
        if is_batch:
            return np.where(far, -ndtri(sf(x)), ndtri(cdf(x)))
        found = np.empty(np.shape(x))
        found[far], found[~far] = -ndtri(sf(x[far])), ndtri(cdf(x[~far]))
        return found

    def moved(x: Numbers, step: Array) -> Array:
        if not is_bounded:
            return x + step
        # A step towards an edge shrinks the distance by a factor, so it never crosses.
        edge = np.where(step < 0, lower, upper)
        room = edge - x
        # Measured from the nearer of x and the edge, so that 1e-75 is not lost to rounding.
        shrunk = np.where(
            step / room < 1, x - room * np.expm1(-step / room), edge - room * np.exp(-step / room)
        )
        return np.where(np.isfinite(room), np.clip(shrunk, *inmost), x + step)

    def advanced(x: Array, goal: Array, far: Array) -> tuple[Array, Array]:
        score = scores(x, far)
        miss = goal - score
        step = miss * np.exp(-0.5 * score * score) / (_ROOT_2PI * pdf(x))
        # The error after a step is about the square of the step.
        is_near = (abs(miss) < 1e-7) & (abs(step) < 1e-6 * width)
        # Beside a pole, the quantile can be nearer to the edge than any float is.
        is_at_edge = np.where(miss > 0, x == inmost[1], x == inmost[0]) & is_bounded
        x = np.where(is_at_edge, x, moved(x, step))
        return x, (is_near | is_at_edge) & np.isfinite(x)

    x, settled = advanced(moved(centre, width * goal), goal, far)
    for _ in range(_MOST_STEPS - 1):
        going = ~(settled | np.isnan(x))
        if not going.any():
            break
        if is_batch or going.all():
            x, settled = advanced(x, goal, far)
        else:
            x[going], settled[going] = advanced(x[going], goal[going], far[going])
    return np.where(x == inmost[1], upper, x)[()], settled
