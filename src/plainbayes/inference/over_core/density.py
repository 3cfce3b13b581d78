"""The density of a quantity in a core's own unknowns: which routes to try, and in what order."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from plainbayes.distributions import Distribution, Pmf
from plainbayes.expressions import Expression, Points, Variable
from plainbayes.expressions.discreteness import has_separate_values
from plainbayes.inference import narration
from plainbayes.inference.cores.core import Core
from plainbayes.inference.over_core.hermite_series import by_hermite_series
from plainbayes.inference.over_core.histogram import POINTS, by_histogram
from plainbayes.inference.over_core.slices import by_slices, points_in_slices
from plainbayes.inference.over_core.smoothing import by_smoothing
from plainbayes.inference.over_core.tables import by_lumps
from plainbayes.inference.routes import Approximation, Route, most_accurate, within
from plainbayes.inference.traits import is_rough

# A histogram does no better than this.
_COARSE = 1e-3

# The density as a mixture over the values of the quantity's discrete unknowns.
Splitter = Callable[[Core, Expression], Approximation[Distribution]]


def density(
    core: Core, quantity: Expression, about: Expression, by_values: Splitter
) -> Approximation[Distribution]:
    """The quantity's distribution, and the error of its probabilities and quantiles."""
    if not quantity.variables:
        return Approximation(Pmf([quantity.range[0]]), 0.0)
    if core.dims and quantity.children and not any(v.is_discrete for v in quantity.variables):
        values = core.values_at(quantity, core.rule.thinned(256)[0])
        if np.all(values == values[0]) and not is_rough(quantity):
            return Approximation(Pmf(values[:1]), 0.0)
    outcome = most_accurate(_routes(core, quantity, by_values), core.plan.settings.skipped)
    refusal = partial(narration.inaccurate, about, core.variables, np.inf, core.limit)
    found, error = outcome.required(refusal)
    return Approximation(found, core.checked(max(error, core.error), about))


def _routes(core: Core, quantity: Expression, by_values: Splitter) -> Iterator[Route[Distribution]]:
    is_good = within(core.good_enough)
    mapped = Route(partial(by_change_of_variable, core, quantity, by_values), is_good)
    if quantity.is_all_discrete and (long_sum := core.long_sum_in([quantity])):
        yield from () if long_sum.is_rough_in([quantity]) else [mapped]
        yield Route(partial(by_lumps, core, long_sum, quantity), is_good)
        return
    has_discrete = any(variable.is_discrete for variable in quantity.variables)
    if (core.dims > 1 and not has_separate_values(quantity)) or has_discrete:
        # Slices cost far more through a derived quantity, and in many dimensions.
        are_cheap = isinstance(quantity, Variable) or core.dims == 2
        slack: float = 1 if are_cheap or core.dims > 3 else 20
        slack = np.inf if core.surrogate else slack
        is_fair = within(min(core.good_enough * slack, core.limit))
        if not has_discrete:
            yield Route(partial(by_hermite_series, core, quantity), is_fair)
        yield Route(partial(by_smoothing, core, quantity), is_fair)
    if has_discrete:
        yield Route(partial(by_values, core, quantity), is_good)
        return
    yield mapped
    # Each slice would take as many Sobol points as a histogram takes in all.
    if core.dims <= 3 or not core.has_dense_nodes:
        yield Route(
            partial(by_slices, core, quantity),
            within(max(_COARSE, core.good_enough)),
            partial(core.allowance, points_in_slices(core) * core.integrand.meter.work),
        )
    for count in (POINTS // 8, POINTS) if core.dims > 1 else ():
        allowance = partial(core.allowance, count * core.work_of_try)
        yield Route(partial(by_histogram, core, count, quantity), is_good, allowance)


def by_change_of_variable(
    core: Core, quantity: Expression, by_values: Splitter
) -> Approximation[Distribution] | None:
    """A function of one unknown, which may turn or be flat, from that unknown's distribution."""
    variable, *others = quantity.variables
    if others or quantity is variable:
        return None
    if long_sum := core.long_sum_in([variable]):
        own: Approximation[Distribution] = Approximation(long_sum.marginal, core.error)
    else:
        own = density(core, variable, variable, by_values)
    found = own.value.map(lambda x: Points({variable: x * 1.0}, np.ndim(x))[quantity])
    return Approximation(found, own.error)
