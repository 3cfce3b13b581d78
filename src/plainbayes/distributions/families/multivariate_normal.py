from functools import cached_property

import numpy as np

from plainbayes.display.formulas import Binding, Formula, call, template
from plainbayes.distributions.accuracy import keeps_errors
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import covariance, real, vector
from plainbayes.distributions.parametric.multivariate import Multivariate
from plainbayes.distributions.parametric.notation import PI, root
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Array
from plainbayes.numerics.special import LOG_2PI, Mask, within


class MultivariateNormal(Multivariate):
    """Correlated bell curves, with means `loc` and covariance matrix `cov`.

    Examples
    --------
    >>> MultivariateNormal([0, 5], [[1, 0.5], [0.5, 4]])[1]
    Normal(5, 2)
    """

    loc: Parameter = vector(real())
    cov: Parameter = covariance()
    _relation = "cov needs one row and one column for each mean"

    def _related(self) -> Mask:
        return self.cov.shape[-2:] == self.loc.shape[-1:] * 2

    @keeps_errors
    def marginals(self) -> Normal:
        if has_unknowns(self.cov):
            return Normal(self.loc, [np.sqrt(row[i]) for i, row in enumerate(self.cov)])
        return Normal.unchecked(self.loc, np.sqrt(self.cov.diagonal(axis1=-2, axis2=-1)))

    @cached_property
    def _root(self) -> Array:
        """The Cholesky factor. A stand-in takes the place of an invalid covariance."""
        try:
            return np.linalg.cholesky(self.cov)
        except np.linalg.LinAlgError:
            valid = self.constraints["cov"].holds(self.cov)
            return np.linalg.cholesky(
                np.where(valid[..., None, None], self.cov, np.eye(self.cov.shape[-1]))
            )

    def log_density(self, x: Array) -> Array:
        z = np.einsum("...ij,...j->...i", np.linalg.inv(self._root), x - self.loc)
        log_volume = np.log(self._root.diagonal(axis1=-2, axis2=-1)).sum(-1)
        logs = -0.5 * (z * z).sum(-1) - log_volume - x.shape[-1] * LOG_2PI / 2
        return within(np.isfinite(x).all(-1), logs)

    def density_formula(self, x: Formula) -> Formula:
        loc, cov = self.parameter_formulas()
        gap = (x - loc).within(Binding.ATOM)
        distance = template("{}ᵀ", r"{}^\top", gap) * cov**-1 * gap
        return call("exp", -(distance / 2)) / root(call("det", 2 * PI * cov))

    def raw_mode(self) -> Array:
        return self.loc

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        z = rng.standard_normal(shape + self.event_shape)
        return self.loc + np.einsum("...ij,...j->...i", self._root, z)
