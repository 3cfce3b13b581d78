"""Arithmetic on independent draws: a closed form, else an exact table, else a wrapper."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TypeGuard

import numpy as np

from plainbayes.distributions.accuracy import errors_of, inherit, inherit_density
from plainbayes.distributions.arguments import as_count, as_floats, everywhere
from plainbayes.distributions.base import Distribution, Operand
from plainbayes.distributions.derived import closed_forms as rules
from plainbayes.distributions.derived.affine import Affine
from plainbayes.distributions.derived.closed_forms import (
    by_rule,
    product_of_pair,
    sum_of_pair,
    sum_of_repeats,
)
from plainbayes.distributions.derived.extreme import Extreme
from plainbayes.distributions.derived.known import is_infinite, is_positive, is_same
from plainbayes.distributions.derived.maps import mapped, mapped_count
from plainbayes.distributions.derived.reciprocal import Reciprocal
from plainbayes.distributions.derived.sum_and_product import Product, Sum, is_beta_difference
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.families.discrete_uniform import DiscreteUniform
from plainbayes.distributions.functions import Function
from plainbayes.distributions.mixtures.atoms import part_by_part
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.numerical.density import interpolated
from plainbayes.distributions.parameterised import as_parameter
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.tables.arithmetic import repeated
from plainbayes.distributions.tables.conversion import as_table, table_for
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, as_expression, has_unknowns
from plainbayes.expressions.order import require_one_order
from plainbayes.numerics import Numbers

# Mixtures of up to this many closed forms are kept as such.
_MOST_COMPONENTS = 20_000
_WIDEST_STEP, _MOST_TERMS = 10, 32

# An operand that has been checked.
Term = Distribution | Numbers


def combine(ufunc: np.ufunc, a: Operand, b: Operand) -> Distribution:
    """`ufunc(a, b)` for + − · /, where each is a distribution, a number, an array or an unknown."""
    order = require_one_order(a, b)
    result = _combine(ufunc, _as_term(a), _as_term(b)).with_order(order)
    if getattr(a, "is_exact", True) and getattr(b, "is_exact", True):
        return result
    is_ratio = ufunc is np.divide and isinstance(b, Distribution)
    carry = inherit if _keeps_moments(result) and not is_ratio else inherit_density
    return carry(result, *[d for d in (a, b) if isinstance(d, Distribution)])


def with_errors_of_terms(total: Distribution, d: Distribution, n: int) -> Distribution:
    """The sum of `n` draws: the error of its mean grows as n, and its sd only as √n."""
    errors = errors_of(d)
    if errors is None or total is d or not n:
        return total
    return (inherit if _keeps_moments(total) else inherit_density)(total, errors.times(n**0.5))


def _keeps_moments(result: Distribution) -> bool:
    """Whether its moments come from those of its operands, and not from their probabilities."""
    return isinstance(result, (Family, Affine, Sum, Product))


def _combine(ufunc: np.ufunc, a: Term, b: Term) -> Distribution:
    if isinstance(a, Pmf) and (isinstance(b, Pmf) or _is_number(b)):
        return a.combine(ufunc, b)
    if isinstance(b, Pmf) and _is_number(a):
        return b.combine(ufunc, a, reflected=True)
    require_broadcast([a, b])
    if (
        ufunc is np.add
        and isinstance(a, Family)
        and isinstance(b, Family)
        and (closed := sum_of_pair(a, b))
    ):
        return closed
    for operand in (a, b):
        if isinstance(operand, Distribution):
            operand.require_ordered("Arithmetic")
    with np.errstate(all="ignore"):
        if ufunc is np.subtract:
            return _add(a, _multiply(b, -1.0) if isinstance(b, Distribution) else b * -1.0)
        if ufunc is np.divide:
            return _divide(a, b)
        return _add(a, b) if ufunc is np.add else _multiply(a, b)


def sum_of(d: Distribution, n: int) -> Distribution:
    """The sum of `n` independent draws."""
    d.require_ordered("sum_of")
    n = as_count(n, "sum_of", least=0)
    if n < 2:
        zeros = np.zeros(d.shape)
        return d if n else DiscreteUniform(zeros, zeros) if d.shape else Pmf([0])
    if isinstance(d, Affine):
        return affine(d.base.raw_sum_of(n), n * d.shift, d.factor)
    if closed := sum_of_repeats(d, n):
        return closed
    d.require_single("This sum_of")
    d.require_proper("sum_of")
    if d.is_discrete:
        return table_for(d, "sum_of").sum_of(n)
    if n <= _MOST_TERMS:
        return repeated(_add, d, n)
    # A long sum is interpolated as it grows, since every question would visit all of its terms.
    with np.errstate(all="ignore"):
        return repeated(lambda a, b: inherit(interpolated(_add(a, b)), a, b), d, n)


def extreme_of(d: Distribution, n: int, greatest: bool) -> Distribution:
    """The greatest, or else the least, of `n` independent draws."""
    question = "max_of" if greatest else "min_of"
    n = as_count(n, question, least=1)
    d.require_ordered(question)
    if not d.is_proper:
        d.require_proper(question)
    if n == 1:
        return d
    if not greatest and (closed := by_rule(rules.MINIMA, d, n)):
        return closed
    if isinstance(d, Affine) and (is_positive(d.factor) or is_positive(-d.factor)):
        return affine(extreme_of(d.base, n, greatest == is_positive(d.factor)), d.shift, d.factor)
    if d.is_discrete and not d.is_integer_valued:
        return getattr(table_for(d, question), question)(n)
    return Extreme(d, n, greatest)


def transform(d: Distribution, fn: Function) -> Distribution:
    """The distribution of `fn(x)`."""
    if isinstance(fn, np.ufunc) and (closed := by_rule(rules.MAPS.get(fn, {}), d)):
        return closed
    d.require_single("map")
    d.require_proper("map", numeric=d.labels is None)
    if d.has_atoms:
        return part_by_part(d, lambda part: part.map(fn))
    with np.errstate(all="ignore"):
        return mapped_count(d, fn) if d.is_discrete else mapped(d, fn)


def affine(d: Distribution, shift: Numbers, factor: Numbers) -> Distribution:
    """`shift + factor · d`."""
    if isinstance(d, Affine):
        return affine(d.base, shift + factor * d.shift, factor * d.factor)
    if is_same(factor, 1) and is_same(shift, 0):
        return d
    if not isinstance(factor, Expression) and np.any(factor == 0):
        if np.ndim(factor) or d.shape or not _is_number(shift):
            raise PlainBayesError("A batch cannot be multiplied by 0. Leave those members out.")
        return Pmf([shift])
    closed = by_rule(rules.AFFINE, d, shift, factor)
    if not closed and is_same(shift, 0) and is_positive(factor):
        closed = by_rule(rules.MULTIPLES, d, factor)
    if not closed and is_same(shift, 1) and is_same(factor, -1):
        closed = by_rule(rules.COMPLEMENTS, d)
    if closed:
        return closed
    result = Affine(d, shift, factor)
    if not (d.is_discrete and result.is_single):
        return result
    # Sums run over whole numbers, and would miss values that lie between them or far apart.
    needs_table = (
        isinstance(d, Pmf) or not result.is_integer_valued or np.abs(factor) > _WIDEST_STEP
    )
    # A table would cut a power law short, and its moments with it.
    return (needs_table and d.finite_moments == np.inf and as_table(result)) or result


def _as_term(value: Operand) -> Term:
    """A distribution or an unknown as it is, and numbers as checked floats."""
    if isinstance(value, Distribution):
        return value
    if has_unknowns(value):
        return as_parameter(as_expression(value))
    numbers = as_floats(value, "What is combined with a distribution")
    if not np.isfinite(numbers).all():
        raise PlainBayesError(
            f"A distribution can be combined only with finite numbers, not {value}."
        )
    return int(value) if isinstance(value, (int, np.integer)) and abs(numbers) < 2**62 else numbers


def require_broadcast(operands: Sequence[object]) -> tuple[int, ...]:
    """The shape of the batch that the operands make together."""
    shapes = {getattr(operand, "shape", ()) for operand in operands}
    try:
        return np.broadcast_shapes(*shapes) if len(shapes) > 1 else shapes.pop()
    except ValueError:
        listed = " and ".join(map(str, sorted(shapes)))
        raise PlainBayesError(f"Batches of shapes {listed} do not broadcast together.") from None


def _add(a: Term, b: Term) -> Distribution:
    if not isinstance(a, Distribution):
        return _add(b, a)
    if not isinstance(b, Distribution):
        return affine(a, b * 1.0, 1.0)
    if a.has_atoms or b.has_atoms:
        return _with_atoms(operator.add, a, b)
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Pmf) and len(one) == 1 and not other.is_discrete:
            return affine(other, one.values[0] * 1.0, 1.0)
        if isinstance(one, Affine) and is_same(one.factor, 1) and not isinstance(one.base, Pmf):
            return affine(_add(one.base, other), one.shift, 1.0)
    if closed := sum_of_pair(a, b) or _mixture_of_sums(a, b) or _mixture_of_sums(b, a):
        return closed
    _require_proper(a, b)
    for one, other in () if is_beta_difference(a, b) else ((a, b), (b, a)):
        if near := _from_its_pole(one):
            return affine(_add(Affine(near.base, 0.0, near.factor), other), near.shift, 1.0)
    if a.is_discrete and b.is_discrete:
        is_short = a.is_single and b.is_single and _is_short(a) and _is_short(b)
        if is_short or not (a.is_integer_valued and b.is_integer_valued):
            return _in_tables(np.add, a, b)
    return Sum(_with_table(a, b), _with_table(b, a))


def _multiply(a: Term, b: Term) -> Distribution:
    if not isinstance(a, Distribution):
        return _multiply(b, a)
    if not isinstance(b, Distribution):
        return affine(a, 0.0, b * 1.0)
    if a.has_atoms or b.has_atoms:
        return _with_atoms(operator.mul, a, b)
    if closed := product_of_pair(a, b):
        return closed
    _require_proper(a, b)
    if a.is_discrete and b.is_discrete:
        return _in_tables(np.multiply, a, b)
    if (
        any(isinstance(d, Pmf) and d.support() == (0, 0) for d in (a, b))
        and a.is_single
        and b.is_single
    ):
        return Pmf([0])
    return Product(_with_table(a, b), _with_table(b, a))


def _divide(a: Term, b: Term) -> Distribution:
    if not isinstance(b, Distribution):
        if not isinstance(b, Expression) and np.any(b == 0):
            raise PlainBayesError("A distribution cannot be divided by 0.")
        return _multiply(a, 1 / b)
    _require_proper(b)
    if b.has_atoms:
        return _multiply(a, part_by_part(b, lambda part: 1 / part))
    if not b.is_discrete:
        inverse = b.base if isinstance(b, Reciprocal) else by_rule(rules.RECIPROCALS, b)
        return _multiply(a, inverse or Reciprocal(b))
    if _is_number(a) and b.is_single and b.finite_moments < np.inf and b.pmf(0) == 0:
        return b.map(lambda k: a / k)
    if isinstance(a, Distribution) and a.is_discrete:
        return _in_tables(np.divide, a, b)
    return _multiply(a, _in_tables(np.divide, Pmf([1]), b))


def _with_atoms(operation: Callable, a: Distribution, b: Distribution) -> Distribution:
    a, b = (a, b) if a.has_atoms else (b, a)
    if not b.is_single:
        a.require_density()
    return part_by_part(a, lambda part: operation(part, b))


def _mixture_of_sums(a: Distribution, b: Distribution) -> Distribution | None:
    """A mixture of closed forms, if `a` is a table or a mixture whose parts each give one."""
    if not (a.is_single and b.is_single and isinstance(b, Family)):
        return None
    if isinstance(a, Pmf) and not b.is_discrete and 1 < len(a) <= _MOST_COMPONENTS:
        return Mixture.from_logs(affine(b, a.values * 1.0, 1.0), a.log_probs)
    if (
        isinstance(a, Mixture)
        and isinstance(a.components, Family)
        and (parts := sum_of_pair(a.components, b))
    ):
        return Mixture.from_logs(parts, a.log_weights)
    return None


def _from_its_pole(d: Distribution) -> Affine | None:
    """A Beta that is infinite at 1, where floats are sparse, in terms of its distance from 1."""
    base, shift, factor = (d.base, d.shift, d.factor) if isinstance(d, Affine) else (d, 0.0, 1.0)
    if type(base) is Beta and d.is_single and base.beta < 1 <= base.alpha:
        return Affine(Beta(base.beta, base.alpha), shift + factor, -factor)
    return None


def _in_tables(ufunc: np.ufunc, a: Distribution, b: Distribution) -> Pmf:
    question = "This arithmetic on discrete distributions"
    return table_for(a, question).combine(ufunc, table_for(b, question))


def _with_table(d: Distribution, other: Distribution) -> Distribution:
    """`d`, as a table if its values are not the whole numbers that a sum would run over."""
    base = d.base if isinstance(d, Affine) else d
    if not d.is_discrete or other.is_discrete or base.is_integer_valued:
        return d
    return table_for(d, "This arithmetic")


def _require_proper(*operands: Distribution) -> None:
    for d in operands:
        if not d.is_proper:
            d.require_proper("sum or product with another draw")


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, (int, float, np.number))


def _is_short(d: Distribution) -> bool:
    lower, upper = d.support()
    return isinstance(d, Pmf) or (
        not is_infinite(upper - lower) and everywhere(upper - lower < 100_000)
    )
