from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, call
from plainbayes.distributions.accuracy import keeps_errors
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import (
    Argument,
    Constraint,
    correlation,
    covariance,
    is_symmetric,
    positive,
    real,
    vector,
)
from plainbayes.distributions.parametric.multivariate import Multivariate
from plainbayes.distributions.parametric.notation import PI, inverse, root, times, transposed
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import as_expression, has_unknowns
from plainbayes.expressions.calls import Columns
from plainbayes.numerics import Array
from plainbayes.numerics.special import LOG_2PI, Mask, within

_LEAST_PIVOT = 1e-10


class MultivariateNormal(Multivariate):
    """Correlated bell curves, with means `loc` and covariance matrix `cov`.

    Or give their standard deviations, `scales=`, and their correlation matrix, `corr=`.

    Examples
    --------
    >>> MultivariateNormal([0, 5], [[1, 0.5], [0.5, 4]])[1]
    Normal(5, 2)
    """

    loc: Parameter = vector(real())
    cov: Parameter = covariance()
    _relation = "cov needs one row and one column for each mean"

    def __new__(cls, *args: Argument, **kwargs: Argument) -> Any:
        return object.__new__(ByScales if kwargs.keys() & {"scales", "corr"} else cls)

    def standardised(self) -> tuple[Parameter, Parameter]:
        """Units, and the covariance of the components in those."""
        return np.ones(self.event_shape), self.cov

    def _related(self) -> Mask:
        return self.cov.shape[-2:] == self.loc.shape[-1:] * 2

    @keeps_errors
    def marginals(self) -> Normal:
        if has_unknowns(self.cov):
            return Normal(self.loc, [np.sqrt(row[i]) for i, row in enumerate(self.cov)])
        return Normal.unchecked(self.loc, np.sqrt(self.cov.diagonal(axis1=-2, axis2=-1)))

    @cached_property
    def _factorised(self) -> tuple[Array, Mask]:
        """The Cholesky factor, with a stand-in where there is none; and where there is one."""
        cov, unit = np.ascontiguousarray(self.cov), np.eye(self.cov.shape[-1])
        with suppress(np.linalg.LinAlgError):
            root = np.linalg.cholesky(cov)
            # Rounding can let a singular matrix through, so a small pivot proves nothing.
            if np.all(root.diagonal(0, -2, -1) ** 2 > _LEAST_PIVOT * cov.diagonal(0, -2, -1)):
                return root, is_symmetric(cov)
        valid = covariance().holds(cov)
        return np.linalg.cholesky(np.where(valid[..., None, None], cov, unit)), valid

    def valid(self) -> Mask:
        """The factor shows that, in a fraction of the time that eigenvalues take."""
        return self._factorised[1] & np.isfinite(self.loc).all(-1)

    def log_density(self, x: Array) -> Array:
        root, _ = self._factorised
        # Forward substitution, for the whole batch at once.
        z = x - self.loc + np.zeros(root.shape[:-1])
        for i, row in enumerate(np.moveaxis(root, -2, 0)):
            z[..., i] = (z[..., i] - np.vecdot(row[..., :i], z[..., :i])) / row[..., i]
        log_volume = np.log(root.diagonal(axis1=-2, axis2=-1)).sum(-1)
        logs = -0.5 * (z * z).sum(-1) - log_volume - x.shape[-1] * LOG_2PI / 2
        return within(np.isfinite(x).all(-1), logs)

    def density_formula(self, x: Formula) -> Formula:
        loc, cov = self.parameter_formulas()[0], as_formula(self.cov)
        distance = times(transposed(x - loc), inverse(cov), x - loc)
        distance = distance.made_of([x - loc, inverse(cov)], None, _quadratic_form)
        return call("exp", -(distance / 2)) / root(call("det", 2 * PI * cov))

    def raw_mode(self) -> Array:
        return self.loc

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        z = rng.standard_normal(shape + self.event_shape)
        return self.loc + np.einsum("...ij,...j->...i", self._factorised[0], z)


def _quadratic_form(gaps: Array, matrix: Array) -> Array:
    return (gaps @ matrix * gaps).sum(-1)


class ByScales(MultivariateNormal):
    """The form with standard deviations and a correlation matrix. `loc` may be one number."""

    constraints: ClassVar[dict[str, Constraint]] = {}
    loc: Parameter = vector(real())
    scales: Parameter = vector(positive())
    corr: Parameter = correlation()
    _relation = "it needs one scale, and one row and one column of corr, for each mean"
    _named = ("scales", "corr")

    def __init__(
        self,
        loc: Argument = 0,
        *unnamed: Argument,
        scales: Argument | None = None,
        corr: Argument | None = None,
        **others: Argument,
    ) -> None:
        if unnamed or others or scales is None or corr is None:
            raise PlainBayesError("MultivariateNormal takes either cov, or scales= and corr=.")
        if not as_expression(loc).shape:
            loc = [loc] * (as_expression(scales).shape or (1,))[-1]  # type: ignore[assignment]
        super().__init__(loc, scales, corr)
        diagonal = [row.at(i) for i, row in enumerate(as_expression(self.corr))]
        if any(x.range[0] > 1 or x.range[1] < 1 for x in diagonal if not x.shape):
            raise PlainBayesError(f"{self!r} is not valid: corr needs 1s on its diagonal.")

    def _related(self) -> Mask:
        size = self.loc.shape[-1:]
        return self.scales.shape[-1:] == size and self.corr.shape[-2:] == size * 2

    def valid(self) -> Mask:
        return Multivariate.valid(self)

    def standardised(self) -> tuple[Parameter, Parameter]:
        return self.scales, self.corr

    @cached_property
    def cov(self) -> Parameter:  # type: ignore[override]
        if has_unknowns(self.scales):
            return Columns(as_expression(self.scales)) * self.corr * self.scales  # type: ignore[return-value]
        return self.scales[..., None] * self.corr * self.scales[..., None, :]

    @keeps_errors
    def marginals(self) -> Normal:
        return Normal.unchecked(self.loc, self.scales)


# Messages and derivations name a family by its class, and to users the two forms are one.
ByScales.__name__ = MultivariateNormal.__name__
