"""The ordinary `Model` that a regression declares, and its expressions for any rows."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from plainbayes.analyses.regression.formula import name_of
from plainbayes.analyses.regression.priors import CENTRED, Priors
from plainbayes.analyses.regression.study import Grouping, Study
from plainbayes.analyses.regression.traced import Program, Traced, call, total, traced
from plainbayes.data.columns import Columns
from plainbayes.data.groups import natural_order
from plainbayes.distributions import LKJ, Distribution, HalfNormal, MultivariateNormal, Normal
from plainbayes.distributions.parametric.family import stacked
from plainbayes.errors import AccuracyError, LimitError, PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.inference.evidence import Repeated
from plainbayes.inference.posterior import Posterior
from plainbayes.numerics import Array

# The default priors' sds, in typical changes of the linear predictor: for a coefficient times a
# typical change in its column (Gelman, Jakulin, Pittau and Su, 2008), for a spread, and for a cut.
_SLOPE, _SPREAD, _CUT = 2.5, 2.0, 5.0
# Past this many terms, they share one prior variance. Else the prior would put nearly all of its
# mass on chances of 0 and 1, and on rates beyond reason.
_MANY_TERMS = 8
_RESERVED = ("intercept", "cuts", "slopes", "sds")
_OUT_OF_REACH = (
    "This regression cannot be solved closely enough with the work allowed. The usual causes are "
    "many spreads and correlations, or few rows for each group effect with a large spread. What "
    "may work: effects without correlations, as in (1 + x || site); fewer terms for groups; a "
    "tighter prior for 'sds'; or else a sampler."
)


class Block(NamedTuple):
    """Group effects with one prior. They multiply the grouping's `columns`, times `centring`."""

    name: str
    grouping: Grouping
    columns: list[int]
    centring: Array


class Declaration:
    """A study's model, with room for the groups of any `new` rows.

    Attributes
    ----------
    rows
        The names in the model that make the summary.
    coefficients
        For each column of the design that has one, the name of its coefficient.
    others
        The names of the family's own unknowns, or of the cuts.
    """

    def __init__(self, study: Study, priors: Priors, new: Columns | None = None) -> None:
        self.study, self.priors, self.program = study, priors, Program()
        self._taken = {*_RESERVED, *study.outcome.family.others}
        self.coefficients = self._declare_coefficients()
        self.rows, self.blocks = list(self.coefficients.values()), list[Block]()
        for grouping in study.groupings:
            columns = list(range(len(grouping.design.names)))
            for part in [columns] if grouping.are_correlated else [[j] for j in columns]:
                self._declare_block(grouping, part, new)
        self._shift: list[Traced] = []
        self.others = self._declare_cuts() if self._is_ordinal else self._declare_others()
        self.rows += self.others
        priors.refuse_unused()
        self.outcome = self._free(study.outcome.variable.name)
        eta = self.program.let("eta", *self._parts(study.data, self.program))
        self.program.declare(self.outcome, self._likelihood(eta, study.data))

    def solved(self) -> Posterior:
        study = self.study
        y = study.outcome.as_evidence(study.y, study.data)
        y = y if study.weights is None else call(Repeated, y, study.weights)
        try:
            return self.program.given(self.outcome, y)
        except (AccuracyError, LimitError) as refusal:
            if not study.groupings:
                raise
            raise type(refusal)(_OUT_OF_REACH) from refusal

    def outcome_of(self, data: Columns) -> Distribution:
        """The distribution of these rows' outcomes, given the unknowns."""
        return self._likelihood(total(self._parts(data)), data).value

    def mean_of(self, data: Columns) -> Expression:
        """The expected outcome of each of these rows, given the unknowns."""
        return self.mean(total(self._parts(data)).value, self._other_unknowns)

    def linked_mean_of(self, data: Columns) -> Expression:
        """The same on the link's scale, where it is linear in the coefficients."""
        shift = self.study.outcome.family.shift(*self._other_unknowns)
        return total(self._parts(data)).value + shift

    def mean(self, eta: Any, others: list[Any]) -> Any:
        """The expected outcome, from numbers or from expressions."""
        outcome = self.study.outcome
        if not self._is_ordinal:
            return outcome.family.inverse_link(eta + outcome.family.shift(*others))
        steps = zip(np.diff(outcome.scores), others, strict=True)
        return sum((gap * expit(eta - cut) for gap, cut in steps), outcome.scores[0])

    def group_effects(self) -> Iterator[tuple[list[str], Expression]]:
        """Each vector of group effects on the data's own scale, with the names of its members."""
        for block in self.blocks:
            design, group, effects = (
                block.grouping.design,
                block.grouping.name,
                self.program[block.name],
            )
            labels = sorted(effects.value.labels, key=natural_order)
            parts = [
                effects[labels, k] if len(block.columns) > 1 else effects[labels]
                for k in range(len(block.columns))
            ]
            for j, shares in zip(block.columns, block.centring, strict=True):
                start = "" if design.names[j] == "intercept" else f"{design.names[j]} | "
                yield [f"{start}{group}[{x}]" for x in labels], _combination(shares, parts).value

    @property
    def _other_unknowns(self) -> list[Expression]:
        return [self.program[name].value for name in self.others]

    @property
    def _is_ordinal(self) -> bool:
        return self.study.outcome.kind == "ordinal"

    def _parts(self, data: Columns, program: Program | None = None) -> list[Traced]:
        """What adds up to the linear predictor."""
        pieces = self.study.design.pieces(data, program)
        parts = [_product([self.program[x], *pieces[j]]) for j, x in self.coefficients.items()]
        for block in self.blocks:
            effects, labels = self.program[block.name], block.grouping.labels(data)
            pieces = block.grouping.design.pieces(data)
            columns = [_product(pieces[j] or [traced(1)]) for j in block.columns]
            for k, shares in enumerate(block.centring.T):
                effect = effects[labels, k] if len(columns) > 1 else effects[labels]
                column = _combination(shares[::-1], columns[::-1])
                parts.append(effect if column.code == "1" else effect * column)
        parts += [offset.traced(data) for offset in self.study.formula.offsets]
        if not any(getattr(part.value, "shape", ()) for part in parts):
            parts.append(call(np.zeros, len(data.rows)))
        return parts

    def _likelihood(self, eta: Traced, data: Columns) -> Traced:
        outcome = self.study.outcome
        if self._is_ordinal:
            return outcome.family.likelihood(reduce(operator.sub, self._shift, eta), self._cuts)
        others = [self.program[name] for name in self.others]
        return outcome.family.likelihood(eta, *others, *outcome.tries(data))

    def _unknown(self, name: str, prior: Distribution) -> Traced:
        self.priors.used[name] = prior
        return self.program.declare(name, prior)

    def _free(self, name: str) -> str:
        """A column's name, in backticks if the model has its own use for it."""
        is_cut = self._is_ordinal and name.startswith("cut[")
        name = f"`{name}`" if name in self._taken or is_cut else name
        self._taken.add(name)
        return name

    def _declare_coefficients(self) -> dict[int, str]:
        """A default prior is for a centred coefficient: the row, plus shifts of later rows."""
        study, design = self.study, self.study.design
        columns = list(enumerate(design.columns))[self._is_ordinal :]
        names = {j: self._free(x.name) if x.term else x.name for j, x in columns}
        shifted: list[int] = []
        terms = 1 if study.outcome.family.has_units else len(study.formula.terms)
        slope = _SLOPE * min(1, _MANY_TERMS / max(terms, 1)) ** 0.5
        for j, column in columns:
            kinds = [name_of(column.term), "slopes"] if column.term else []
            if (prior := self.priors.find(names[j], *kinds)) is None:
                scale = (slope if column.term else _SLOPE) * study.unit / design.spreads[j]
                prior = Normal(study.centre if j in design.base else 0, scale)
                shifted += [j] * bool(design.shifts[j].any())
            self._unknown(names[j] + CENTRED * (j in shifted), prior)
        for j in reversed(shifted):
            later = np.flatnonzero(design.shifts[j]).tolist()
            values = [self.program[x] for x in (names[j] + CENTRED, *(names[k] for k in later))]
            self.program.declare(names[j], _combination([1, *-design.shifts[j, later]], values))
        return names

    def _declare_others(self) -> list[str]:
        others = self.study.outcome.family.others
        for name, default in others.items():
            prior = self.priors.find(name)
            self._unknown(name, default(self.study.unit) if prior is None else prior)
        return list(others)

    def _declare_cuts(self) -> list[str]:
        names = [f"cut[{k}]" for k in range(1, len(self.study.outcome.categories))]
        given = [x for name in names if (x := self.priors.find(name, "cuts")) is not None]
        prior = given[0] if given else Normal(0 - self.study.centre, _CUT)
        if given and (len(given) < len(names) or stacked(given) is None):
            raise PlainBayesError("Give all the cuts priors of one family, or one prior as 'cuts'.")
        if any(each != prior for each in given):
            prior = stacked(given) or prior
        if not given and len(later := np.flatnonzero(shifts := self.study.design.shifts[0])):
            slopes = [self.program[self.coefficients[j]] for j in later.tolist()]
            self._shift = [self.program.let("centre", _combination(shifts[later], slopes))]
        self.priors.used[name := "cuts" + CENTRED * len(self._shift)] = prior
        ordered = traced(prior).method("each", len(names), ordered=True)
        self._cuts = self.program.declare(name, ordered)
        for k, name in enumerate(names):
            self.program.declare(name, total([self._cuts[k], *self._shift]))
        return names

    def _declare_block(self, grouping: Grouping, columns: list[int], new: Columns | None) -> None:
        design, group, size = grouping.design, grouping.name, len(columns)
        names = [design.names[j] for j in columns]
        varying = [group if name == "intercept" else f"{name} | {group}" for name in names]
        sds, corr = [f"sd({x})" for x in varying], f"corr({group})"
        if any(name in self.rows for name in [*sds, *[corr] * (size > 1)]):
            raise PlainBayesError(
                f"Two brackets of the formula repeat an effect, or both have correlations, for "
                f"{group!r}. Join them; or write (0 + x | {group}) for a slope with no intercept."
            )
        given = [self.priors.find(name, "sds") for name in sds]
        given += [self.priors.find(corr)] if size > 1 else []
        shifts = design.shifts[np.ix_(columns, columns)] * all(x is None for x in given)
        centring, scales = np.linalg.inv(np.eye(size) + shifts), []
        for name, j, prior, row in zip(sds, columns, given, shifts, strict=False):
            default = self._default_sd(design.spreads[j])
            scales.append(self._unknown(name + CENTRED * bool(row.any()), prior or default))
        self.rows += sds
        if size == 1:
            effect = call(Normal, 0, scales[0])
        else:
            if given[-1] is not None and given[-1].event_shape != (size, size):
                raise PlainBayesError(
                    f"The prior of {corr!r} must be such as pb.LKJ({size}, eta=2)."
                )
            name = f"correlations({group})" + CENTRED * bool(shifts.any())
            matrix = self._unknown(name, given[-1] or LKJ(size, eta=2))
            effect = call(MultivariateNormal, [0] * size, scales=scales, corr=matrix)
            self.rows += self._declare_moments(sds, names, group, centring, scales, matrix)
        labels = grouping.labels(self.study.data)
        if new is not None:
            labels = call(np.append, labels, grouping.labels(new))
        name = f"effects({varying[0] if size == 1 else group})"
        name = f"effects({' + '.join(names)} | {group})" if size > 1 else name
        self.program.declare(name, effect.method("each", labels))
        self.blocks.append(Block(name, grouping, columns, centring))

    def _default_sd(self, spread: float) -> Distribution:
        """On the log scale a long tail would make a new group's mean, or its variance, infinite."""
        study = self.study
        if study.outcome.family.link is not np.log:
            return HalfNormal(_SPREAD * study.unit / spread)
        logs = np.log(np.where(study.y.value, study.y.value, 0.5)) - study.offset(study.data)
        most = max(4 * study.unit, 2 * logs.std())
        return HalfNormal(study.unit / spread).truncate(0, most / spread)

    def _declare_moments(
        self,
        sds: list[str],
        names: list[str],
        group: str,
        centring: Array,
        scales: list[Traced],
        matrix: Traced,
    ) -> Iterator[str]:
        """The sds and correlations on the data's own scale. It yields the correlations' names."""
        size, program = len(sds), self.program
        pairs = [(k, k) for k in range(size)] + list(combinations(range(size), 2))
        products = [
            scales[k] * scales[n] * matrix[k, n] if k != n else scales[k].combined("**", 2)
            for k, n in pairs
        ]

        def covariance(i: int, j: int) -> Traced:
            both = np.outer(centring[i], centring[j])
            return _combination([both[k, n] + both[n, k] * (k != n) for k, n in pairs], products)

        is_centred = [name not in program.model for name in sds]
        for i in np.flatnonzero(is_centred).tolist():
            program.declare(sds[i], call(np.sqrt, covariance(i, i)))
        for i, j in pairs[size:]:
            name = f"corr({group})" if size == 2 else f"corr({names[i]}, {names[j]} | {group})"
            raw = covariance(i, j) / (program[sds[i]] * program[sds[j]])
            program.declare(name, raw if is_centred[i] or is_centred[j] else matrix[i, j])
            yield name


def _product(factors: list[Traced]) -> Traced:
    return reduce(operator.mul, factors)


def _combination(weights: Array | list[float], values: list[Traced]) -> Traced:
    """A weighted sum, written as a person would."""

    def times(weight: float, value: Traced) -> Traced:
        return (
            value
            if weight == 1
            else traced(weight) * value
            if value.code != "1"
            else traced(weight)
        )

    first, *rest = [(float(w), x) for w, x in zip(weights, values, strict=True) if w]
    found = times(*first)
    for weight, value in rest:
        found = found.combined("+" if weight > 0 else "-", times(abs(weight), value))
    return found
