"""A whole number with so many likely values that most nodes of its sum stand for several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.distributions.numerical.series import Series
from plainbayes.errors import ImproperError
from plainbayes.expressions import Expression, Variable
from plainbayes.expressions.operations import Span
from plainbayes.inference import narration
from plainbayes.inference.cores.elimination import Domain
from plainbayes.inference.traits import Traits, traits_of
from plainbayes.numerics import Array, ArrayFunction, series
from plainbayes.numerics.cubature import Measure, Measured, largest_gap
from plainbayes.numerics.cubature_kinds import QuadratureRule
from plainbayes.numerics.maximum import local_maxima
from plainbayes.numerics.tolerances import ROUNDING

# The most values in a finer domain, and the most cells at all of a rule's points together.
_MOST_VALUES, _MOST_CELLS = 1 << 20, 1 << 22
_FEWEST_VALUES = 2000


def _peaks(log_f: ArrayFunction, limits: Span, start: float, count: int) -> Array:
    """Where a wide scan finds peaks, if there are several, as when prior and data disagree."""
    steps = np.geomspace(1, min(limits[1] - limits[0], 1e3 * (abs(start) + 1e3)), count)
    k = np.unique(np.round(np.clip([start - steps, start + steps, limits[0] + steps], *limits)))
    k = k[np.isfinite(k)]
    tops = k[local_maxima(log_f(k))]
    return tops if len(tops) > 1 else tops[:0]


class LongSum:
    """Its marginal, exp(`log_f`), is summed at its head and integrated in its tail.

    That `domain` suits what is smooth and slow in the number. For the rest there are finer ones.
    """

    def __init__(
        self,
        variable: Variable,
        log_f: ArrayFunction,
        limits: tuple[float, float],
        start: float,
        landmarks: Array,
        is_costly: bool,
    ) -> None:
        self.variable, self._log_f, self._limits = variable, log_f, limits
        self._options: dict[str, Any] = {"tol": 1e-7, "head": 32} if is_costly else {}
        self._options["start"], self._depth = start, 40 if is_costly else 700
        self._options["marks"] = np.append(
            landmarks, _peaks(log_f, limits, start, 40 if is_costly else 400)
        )
        rule = series.summation_rule(log_f, *limits, **self._options)
        if rule.diverges:
            raise ImproperError(narration.not_normalisable([variable]))
        self._others: dict[int, Domain] = {}
        self.error, self.exact_terms = rule.error, len(rule.log_terms)
        self.has_tail, self.domain = rule.rest is not None, self._domain(rule, log_f)

    def _domain(self, rule: series.SummationRule, log_f: ArrayFunction) -> Domain:
        kept = rule.log_weights >= rule.log_total - self._depth
        order = np.argsort(rule.nodes[kept])
        nodes, log_weights = rule.nodes[kept][order], rule.log_weights[kept][order]
        return Domain(nodes, np.nan_to_num(log_weights - log_f(nodes), nan=0.0))

    @cached_property
    def marginal(self) -> Series:
        return Series(self._log_f, *self._limits, **self._options)

    def is_rough_in(self, expressions: Sequence[Expression]) -> bool:
        """Whether they may have jumps or kinks in the number, or need it to be whole."""
        doubts = Traits.NON_SMOOTH | Traits.OPAQUE
        return any(traits_of(expression)[self.variable] & doubts for expression in expressions)

    def other_domain(self, size: int) -> Domain:
        """About `size` whole numbers; or for 0, a domain like the first, but with other nodes."""
        if size not in self._others:
            self._others[size] = self._finer(size) if size else self._rival()
        return self._others[size]

    def _rival(self) -> Domain:
        log_f, start = self.marginal.log_density, self._options["start"] * 1.37 + 11
        options = self._options | {"start": start, "head": 77}
        return self._domain(series.summation_rule(log_f, *self._limits, **options), log_f)

    def _finer(self, size: int) -> Domain:
        """Each gap between nodes is cut evenly, for a trapezoid rule: with steps of 1, the sum."""
        ends = np.unique(np.round(self.domain.values))
        gaps, logs = np.diff(ends), self.marginal.log_density(ends)
        # Light gaps get more than their share, since they count in moments and in rare events.
        claims = np.exp((np.maximum(logs[:-1], logs[1:]) + np.log(gaps)) / 6) * (gaps > 1)
        parts = np.ceil(size * claims / max(claims.sum(), 1e-300))
        cuts = np.append(0, np.clip(parts, 1, gaps).cumsum())
        values = np.round(np.interp(np.arange(cuts[-1] + 1), cuts, ends))
        widths = np.gradient(np.concatenate([values[:1] - 1, values, values[-1:] + 1]))[1:-1]
        return Domain(values, np.log(widths))

    def lumps(self, size: int) -> Array:
        """The shares of those values in a finer domain that still stand for several."""
        values, log_widths = self.other_domain(size)
        assert log_widths is not None
        return np.exp(
            self.marginal.log_density(values[log_widths > 0]) + log_widths[log_widths > 0]
        )

    def most_values(self, rule: QuadratureRule) -> int:
        return min(_MOST_CELLS // len(rule.shares), _MOST_VALUES)

    def refine(
        self,
        measure: Measure,
        of: Sequence[Expression],
        first: Measured,
        resummed: Callable[[int], QuadratureRule],
        aim: float,
        most_nodes: float,
    ) -> Measured:
        """Check a measure `of` some expressions on another domain, and if need be on finer ones."""

        def against(previous: Measured, size: int) -> Measured:
            value, units = measure(resummed(size))
            return Measured(value, largest_gap(value, previous.value, units), resummed(size))

        is_rough = self.is_rough_in(of)
        best = last = first._replace(error=np.inf if is_rough else against(first, 0).error)
        most = int(min(self.most_values(first.rule), 3 * most_nodes))
        for size in (most // 512, most // 64, most // 8, most):
            if best.error > aim and (size >= _FEWEST_VALUES or size == most):
                last, lumps = against(last, size), self.lumps(size)
                # A jump may fall anywhere among the values that one stands for.
                error = max(last.error, lumps.max(initial=0) * is_rough)
                error *= lumps.sum() > ROUNDING
                best = last._replace(error=error) if error <= best.error or is_rough else best
        return best._replace(error=max(best.error, first.error))
