"""Breaking up a table over many whole numbers, such as their sum, by naming its subtotals."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from plainbayes.distributions import Distribution, Normal
from plainbayes.expressions import Call, Expression, MatMul, Stack, Total, Variable, in_order
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.expressions.rows import take
from plainbayes.inference import narration
from plainbayes.inference.cores.typical_values import TypicalValues
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import Indicator
from plainbayes.limits import MAX_COEFFICIENTS, MAX_JOINT_CELLS

_FEW_UNKNOWNS, _FEW_CELLS = 4, 20_000
# A part gets a name once that makes a table over it this many times smaller.
_GAIN = 8
# What an endless range counts as, in weighing one table against another.
_ENDLESS = 100.0


class Definition(Indicator):
    """That a subtotal equals its part."""

    def __init__(self, subtotal: Variable, part: Expression) -> None:
        super().__init__(Call(np.equal, subtotal, part))
        self.subtotal, self.part = subtotal, part

    def rebuilt(self, *children: Expression) -> Expression:
        sides = children[0].children
        if sides and sides[0] is self.subtotal and sides[1].variables and sides[1].is_all_discrete:
            return Definition(self.subtotal, sides[1])
        return Indicator(*children)


def is_wide(expression: Expression) -> bool:
    """Whether a table over its discrete unknowns is large, and they are enough to take in parts."""
    discrete = [variable for variable in expression.variables if variable.is_discrete]
    if len(discrete) > _FEW_UNKNOWNS or (len(discrete) > 2 and isinstance(expression, Stack)):
        return _cells(discrete) > _FEW_CELLS
    is_finite = all(_size(variable, np.inf) < np.inf for variable in discrete)
    return len(discrete) > 2 and is_finite and _cells(discrete) > MAX_JOINT_CELLS


def narrow_tables(plan: Plan) -> None:
    terms = (term for term in plan.terms if not isinstance(term, Definition))
    wide = [term for term in terms if is_wide(term) or _fixes_endless_sum(term)]
    if not wide:
        return
    subtotals, widest = _Subtotals(plan), max(wide, key=lambda term: len(term.variables))
    narrowed = []
    for term in wide:
        is_divisible = term.ndim == 1 and term.shape[0] <= MAX_COEFFICIENTS
        rows = [take(term, row) for row in range(term.shape[0])] if is_divisible else [term]
        narrowed += [subtotals.put_in(row) if row is term or is_wide(row) else row for row in rows]
    plan.replace(wide, *narrowed)
    # A term that still held a subtotal's unknowns would tie them to the rest after all.
    plan.terms = [subtotals.reused_in(term) for term in plan.terms]
    subtotals.tell(widest)


def with_subtotals(plan: Plan, expression: Expression) -> Expression:
    """The expression in a few subtotals, which join the plan, if that makes its table smaller."""
    if not is_wide(expression):
        return expression
    subtotals = _Subtotals(plan)
    narrowed = subtotals.put_in(expression)
    subtotals.tell(expression)
    return narrowed


def _fixes_endless_sum(term: Expression) -> bool:
    """Whether it is an equation among three or more whole numbers, some of which have no cap."""
    if not isinstance(term, Indicator) or term.shape or not is_call(term.event, np.equal):
        return False
    sizes = [_size(variable, np.inf) for variable in term.variables if variable.is_discrete]
    return len(sizes) > 2 and np.inf in sizes


class _Subtotals:
    """A part has one name, in whichever terms it is: so a running total makes a chain."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self._typical = plan, TypicalValues(plan)
        defined = [term for term in plan.terms if isinstance(term, Definition)]
        self._names = {term.part.signature: term.subtotal for term in defined}
        self._before = self._count = len(defined)
        # Parts that have a name, which has not joined the plan.
        self._pending: dict[Variable, Expression] = {}
        self._narrowed: dict[Expression, Expression] = {}

    def put_in(self, expression: Expression) -> Expression:
        narrowed = expression.fold(self._visit, self._narrowed)
        if not _cells(narrowed.variables) < _cells(expression.variables) / _GAIN:
            return expression
        self._declare(narrowed)
        return narrowed

    def reused_in(self, term: Expression) -> Expression:
        """The term, in those subtotals that the plan already has."""
        if isinstance(term, Definition) or len(term.variables) <= _FEW_UNKNOWNS:
            return term
        known = ((node, self._narrowed.get(node)) for node in term.nodes() if node.children)
        named = {node: x for node, x in known if x is not None and x in self.plan.unknowns}
        return term.substitute(named) if named else term

    def tell(self, about: Expression) -> None:
        if self._count > self._before:
            self.plan.say(narration.subtotalled, about, self._count - self._before)

    def _declare(self, expression: Expression) -> None:
        needed: dict[Variable, Expression] = {}
        waiting = [expression]
        while waiting:
            for subtotal in waiting.pop().variables:
                if subtotal in self._pending:
                    waiting.append(needed.setdefault(subtotal, self._pending.pop(subtotal)))
        for subtotal in in_order(needed):
            self._count += 1
            subtotal.name = f"subtotal {self._count}"
            self.plan.unknowns[subtotal] = None
            self.plan.initial_distributions[subtotal] = self._rough(needed[subtotal])
            self.plan.add(Definition(subtotal, needed[subtotal]))

    def _rough(self, part: Expression) -> Distribution:
        """Where to look for its values, if they are too many to list."""
        spreads = [np.max(self._typical.bulk(variable)[1]) for variable in part.variables]
        return Normal.unchecked(part, math.hypot(*spreads))

    def _named(self, part: Expression) -> Expression:
        if part.shape or part.is_event or len(part.variables) < 2 or not part.is_all_discrete:
            return part
        if not _GAIN * _size(part) <= _cells(part.variables) or not is_always_whole(part):
            return part
        if (signature := part.signature) not in self._names:
            within = float(np.floor(part.range[0])), float(np.ceil(part.range[1]))
            self._names[signature] = subtotal = Variable("", is_discrete=True, within=within)
            self._pending[subtotal] = part
        return self._names[signature]

    def _visit(self, node: Expression, *children: Expression) -> Expression:
        if any(new is not old for new, old in zip(children, node.children, strict=True)):
            node = node.rebuilt(*children)
        if isinstance(node, MatMul) and not node.shape:
            node = (node.children[0] * node.children[1]).sum()
        if isinstance(node, Total) and len(node.variables) > 2 and node.is_all_discrete:
            (vector,) = node.children
            rows = [take(vector, i) for i in range(math.prod(vector.shape))]
            return reduce(lambda total, row: self._named(Call.of(node.operation, total, row)), rows)
        return self._named(node)


def _size(whole: Expression, endless: float = _ENDLESS) -> float:
    if isinstance(whole, Variable) and whole.table is not None:
        return len(whole.table)
    lower, upper = whole.range
    return upper - lower + 1 if upper - lower < np.inf else endless


def _cells(variables: Iterable[Variable]) -> float:
    return math.prod(float(_size(variable)) for variable in variables if variable.is_discrete)
