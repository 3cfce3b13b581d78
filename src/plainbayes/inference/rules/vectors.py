"""Writing a vector of unknowns in terms of single, independent ones."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from plainbayes.distributions import (
    Beta,
    Binomial,
    Categorical,
    Dirichlet,
    Distribution,
    Flat,
    Multinomial,
    MultivariateNormal,
    Normal,
)
from plainbayes.distributions.derived.ordered import Ordered
from plainbayes.distributions.families.markov_chain import MarkovChain
from plainbayes.distributions.parametric.autoregressive import Autoregressive
from plainbayes.distributions.parametric.constraints import is_symmetric
from plainbayes.distributions.symbolic import concrete, members_of, symbolic
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Apply, Call, Expression, Stack, Variable, as_expression
from plainbayes.expressions.rows import owners_of, take
from plainbayes.inference.conditionals.base import member_names, members_picked, picks_of
from plainbayes.inference.expansions import conditionals_of
from plainbayes.inference.graph import variable_for
from plainbayes.inference.narration.rewrites import factorised, whitened
from plainbayes.inference.plan import Plan, connected
from plainbayes.inference.rules.mixtures import unmix_vector
from plainbayes.inference.terms import Indicator, LogDensity, is_prior_of_vector
from plainbayes.limits import MAX_COEFFICIENTS
from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import TINY

_FEW_MEMBERS, _SHORT, _MOST_APART = 3, 8, 24


def unpack_vector(plan: Plan, variable: Variable) -> None:
    """Take a vector one step nearer to single unknowns, in whichever way its prior allows."""
    unmix_vector(plan, variable)
    if not (whiten(plan, variable) or factorise(plan, variable)):
        split_vector(plan, variable)


def whiten(plan: Plan, variable: Variable) -> bool:
    """A MultivariateNormal is its mean, plus a Cholesky factor times independent Normals."""
    if variable.ndim != 1:
        return False
    own, _ = plan.uses(variable)
    if own is None or not isinstance(own.distribution, MultivariateNormal):
        return False
    loc, cov = as_expression(own.distribution.loc), as_expression(own.distribution.cov)
    plan.replace([own])
    noise = _declare(plan, f"noise of {variable}", Normal(0, 1), variable.shape)
    root = Apply(cholesky, cov.shape, cov).folded()
    value = loc + root @ noise
    plan.define(variable, value)
    plan.say(whitened, variable, noise, root, value)
    return True


def split_normal(plan: Plan, variable: Variable) -> bool:
    """A short MultivariateNormal, as each component given the earlier ones."""
    own = plan.uses(variable)[0] if variable.ndim == 1 else None
    if own is None or not isinstance(own.distribution, MultivariateNormal):
        return False
    parts = [Variable(name) for name in member_names(variable.name, variable)]
    if not (normals := conditionals_of(own.distribution, parts)):
        return False
    plan.replace([own])
    for part, normal in zip(parts, normals, strict=True):
        plan.declare(part, normal)
    plan.define(variable, Stack(*parts))
    plan.say(
        factorised,
        variable,
        "each value given those before it",
        [*zip(normals, parts, strict=True)],
    )
    return True


def factorise(plan: Plan, variable: Variable) -> bool:
    """Write the prior of a series, or of members that rise, as terms that other rules know."""
    own = plan.uses(variable)[0] if variable.ndim == 1 else None
    if own is None or not isinstance(own.distribution, Autoregressive | Ordered):
        return False
    plan.replace([own])
    if isinstance(own.distribution, Ordered):
        _put_in_order(plan, variable, own.distribution)
    else:
        _take_differences(plan, variable, own.distribution)
    return True


def _put_in_order(plan: Plan, variable: Variable, prior: Ordered) -> None:
    plan.declare(variable, prior.base)
    plan.first_priors[variable] = prior if len(variable) > 1 else prior.base
    plan.log_constant -= prior.log_chance
    for lesser, greater in pairwise(variable):
        plan.require(lesser < greater)
    plan.say(factorised, variable, "independent draws that must rise", [(prior.base, variable)])


def _take_differences(plan: Plan, variable: Variable, series: Autoregressive) -> None:
    """A time series is a flat vector, with a term for its first values and one for its steps."""
    lags, steps, flat = len(series.weights), np.arange(len(variable)), variable
    vector: Expression = variable
    is_gaussian = isinstance(series.start, Normal) or concrete(series.start) == Flat()
    if not is_gaussian:
        # The first values stand apart, so that the rest are Normal given them.
        names = member_names(variable.name, variable, steps[:lags])
        firsts = [_declare(plan, name, series.start) for name in names]
        vector = as_expression(sum(first * (steps == i) for i, first in enumerate(firsts)))
        flat = Variable(f"rest of {variable}", (len(steps) - lags,))
        vector += flat.at(np.maximum(steps - lags, 0)) * (steps >= lags) if len(flat) else 0
        plan.define(variable, vector)
    if len(flat):
        plan.unknowns[flat] = None
        plan.initial_distributions.setdefault(flat, symbolic(Flat()))
        plan.add(LogDensity(Flat(), flat))
    factors = series.factors(vector.at)[not isinstance(series.start, Normal) :]
    for distribution, values in factors:
        plan.learn(LogDensity(distribution, values))
    plan.say(factorised, variable, "each value given those before it", factors)


def cholesky(matrices: Array) -> Array:
    """The lower factor of each matrix, or NaN for one that is not a covariance."""
    # NumPy reads only the lower triangle.
    try:
        return np.where(is_symmetric(matrices)[:, None, None], np.linalg.cholesky(matrices), np.nan)
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full(matrices.shape, np.nan)
        return np.concatenate([cholesky(half) for half in np.array_split(matrices, 2)])


def split_if_used_singly(plan: Plan, variable: Variable) -> bool:
    """A small group whose members are only ever picked one at a time is so many single unknowns."""
    if variable.ndim != 1 or variable.shape[0] > _FEW_MEMBERS:
        return False
    own, others = plan.uses(variable)
    picks = picks_of(variable, others)
    if own is None or own.distribution.event_shape or not picks:
        return False
    return not any(pick.shape for pick in picks) and split_vector(plan, variable)


def split_if_one_is_used(plan: Plan, variable: Variable) -> bool:
    """A plate would integrate every member of a short group, to save the core only one unknown."""
    if variable.ndim != 1 or variable.shape[0] > _SHORT or variable.is_discrete:
        return False
    own, others = plan.uses(variable)
    picks = picks_of(variable, others)
    is_one = picks and len(members_picked(picks)) == 1
    return own is not None and bool(is_one) and split_vector(plan, variable)


def split_if_apart(plan: Plan, keep: frozenset[Variable]) -> bool:
    """Members that share no unknown, as arms with a mean and an sd each, are separate models."""
    for variables, terms in connected(plan.terms, plan.unknowns):
        are_short = all(v.ndim == 1 and len(v) <= _MOST_APART for v in variables)
        if len(variables) < 2 or not are_short or keep.intersection(variables):
            continue
        has_priors = all(plan.uses(variable)[0] is not None for variable in variables)
        if has_priors and all(_sole_members(term) is not None for term in terms):
            for variable in reversed(variables):
                split_vector(plan, variable)
            return True
    return False


def _sole_members(term: Expression) -> Array | None:
    """The position that each row holds, if it holds that one alone of every unknown."""
    if term.ndim != 1 or any(v.ndim != 1 for v in term.variables):
        return None
    first, *rest = (owners_of(term, variable) for variable in term.variables)
    are_same = first and all(each and np.array_equal(each.index, first.index) for each in rest)
    return first.index if first and are_same else None


def split_vector(plan: Plan, variable: Variable) -> bool:
    """Put a list of the members in the place of a vector."""
    if not variable.shape:
        return False
    own, others = plan.uses(variable)
    assert own is not None
    size, distribution = variable.shape[0], own.distribution
    picks = picks_of(variable, others) if size <= MAX_COEFFICIENTS else None
    # Members that are never picked go at once.
    plan.check_size([variable], len(members_picked(picks)) if picks else size)
    plan.replace([own])
    names = member_names(variable.name, variable)
    if variable.ndim > len(distribution.event_shape):
        rows = variable.shape[: variable.ndim - len(distribution.event_shape)]
        members: list[Expression] = [
            _declare(plan, name, members_of(distribution, _positions(rows, i), rows), rows[1:])
            for i, name in enumerate(names)
        ]
    elif isinstance(distribution, Dirichlet):
        members = _stick_breaking(plan, names, as_expression(distribution.alphas))
    elif isinstance(distribution, MarkovChain):
        members = _one_after_another(plan, names, distribution)
    elif isinstance(distribution, Multinomial):
        trials, probs = as_expression(distribution.n), as_expression(distribution.probs)
        members = _sequential_binomials(plan, names, trials, probs)
    else:
        raise PlainBayesError(f"{variable} ~ {distribution!r} cannot be unknown. Give it as data.")
    _split_terms(plan, variable, others)
    plan.define(variable, Stack(*members))
    return True


def _split_terms(plan: Plan, variable: Variable, terms: list[Expression]) -> None:
    """Give rows terms of their own, so that each holds as few of the members as it can."""
    for term in terms:
        if term.ndim != 1 or is_prior_of_vector(term):
            continue
        # A table over one row's members is far smaller than a table over all of them, and an
        # event about one member can be a limit.
        is_worth_it = isinstance(term, Indicator) or (
            variable.is_discrete and picks_of(variable, [take(term, 0)]) is not None
        )
        if is_worth_it and term.shape[0] <= MAX_COEFFICIENTS:
            plan.replace([term], *_rows_of([term]))
        elif (index := _sole_members(term)) is not None:
            rows = (np.flatnonzero(index == i).squeeze() for i in np.unique(index))
            plan.replace([term], *[take(term, own) for own in rows])
    edges = {
        e: None for e in plan.edges if variable in e.variables and e.shape == variable.shape[:1]
    }
    plan.edges = [edge for edge in plan.edges if edge not in edges] + _rows_of(list(edges))


def _rows_of(expressions: list[Expression]) -> list[Expression]:
    return [take(each, row) for each in expressions for row in range(each.shape[0])]


def _positions(rows: tuple[int, ...], first: int) -> Array:
    return np.arange(np.prod(rows)).reshape(rows)[first]


def _declare(
    plan: Plan, name: str, distribution: Distribution, shape: tuple[int, ...] = ()
) -> Variable:
    variable = variable_for(name, symbolic(distribution), shape)
    plan.declare(variable, distribution)
    return variable


def _one_after_another(plan: Plan, names: list[str], chain: MarkovChain) -> list[Expression]:
    states: list[Expression] = []
    for name in names:
        row = as_expression(chain.transitions).at(states[-1]) if states else chain.start
        states.append(_declare(plan, name, Categorical.unchecked(row)))
    return states


def _stick_breaking(plan: Plan, names: list[str], alphas: Expression) -> list[Expression]:
    shares, left = [], as_expression(1)
    for i, name in enumerate(names[:-1]):
        part = Beta.unchecked(take(alphas, i), take(alphas, np.arange(i + 1, len(names))).sum())
        about = f"share of {name} in what the members before it leave"
        fraction = _declare(plan, about if i else name, part)
        shares.append(left * fraction)
        left = left * (1 - fraction)
    return [*shares, left]


def _sequential_binomials(
    plan: Plan, names: list[str], left: Expression, probs: Expression
) -> list[Expression]:
    counts: list[Expression] = []
    for i, name in enumerate(names[:-1]):
        rest = Call.of(np.maximum, take(probs, np.arange(i, len(names))).sum(), TINY)
        counts.append(_declare(plan, name, Binomial.unchecked(left, take(probs, i) / rest)))
        left = left - counts[-1]
    return [*counts, left]
