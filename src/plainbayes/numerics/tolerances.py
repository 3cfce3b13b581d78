"""Every tolerance that more than one routine uses: from the default aim, or from what floats hold.

A constant that belongs to one method, such as a step or an order, stays beside that method.
"""

import math
import sys

# The default error of an answer, in standard deviations or relative to a total.
AIM = 1e-6
# An error that is not worth more than about a second of further work.
FAIR_ERROR = 1e-2
# A sampler's quantiles, too, are this many times less sure than its means.
QUANTILE_SLACK = 3
# The relative error of a one-dimensional integral or sum, on which other answers are built.
TOLERANCE = 1e-10
# Cubature rules drop nodes whose weight is below exp(−DEPTH) of the largest: about AIM / 70,000.
DEPTH = 25.0
# A count or an event that is all but certain has its error judged against a spread of this much.
LEAST_SPREAD = 1e-3
# A power tail x^−(1 + decay) with less decay than this is taken to have no finite total.
LEAST_DECAY = 1e-5

EPS = sys.float_info.epsilon
# The relative error that rounding leaves after a few dozen operations.
ROUNDING = 1e-14
# The log of a share that is lost when it is added to the rest: about −36.
LOG_NEGLIGIBLE = math.log(EPS)
# The same for a share that a variance or a rare event may yet magnify by up to 1 / EPS.
LOG_REMOTE = 2 * LOG_NEGLIGIBLE
# Below this, a log density is so large that its rounding error is above the TOLERANCE.
LOG_NOISY = -1e6

# Stand-ins for 0 and ∞ that leave room for a few operations, and give no NaN.
TINY, HUGE = 1e-300, 1e300
LOG_TINY = math.log(TINY)


def default_aim(dims: int) -> float:
    """For so many coupled unknowns. One more rule in one dimension costs next to nothing."""
    return AIM / 10 if dims <= 1 else AIM if dims <= 3 else 1e-3
