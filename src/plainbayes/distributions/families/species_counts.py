from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import as_floats, everywhere, plain
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import Argument, count, positive
from plainbayes.distributions.parametric.multivariate import AnyLength
from plainbayes.distributions.parametric.notation import choose, factorial, product, total
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Call, has_unknowns
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import log_beta, log_choose, log_rising_ratio, within

# The number seen of each species: in a list, or by name.
Counts = ArrayLike | Mapping[Hashable, int]


class SpeciesCounts(AnyLength):
    """The counts of the species seen, out of `species` in all, whose shares are unknown.

    The shares are Dirichlet, with every parameter equal to `concentration`, and the m species seen
    could be any m of the n. With N individuals and a concentration of 1, the counts have
    probability C(n, m) / C(n + N − 1, N). A count of 0 is a species that was not seen.

    Examples
    --------
    >>> SpeciesCounts(5).share([3, 2, 1], 0)
    Beta(4, 7)
    """

    species: Parameter = count(1)
    concentration: Parameter = positive(default=1.0)

    def support(self) -> Interval:
        return 0, np.inf

    def parameter_floor(self, x: Array) -> dict[str, Numbers]:
        return {"species": np.max(np.count_nonzero(x, axis=-1), initial=1)}

    def log_density(self, x: Array) -> Array:
        n, c = self.species, self.concentration
        seen, individuals = np.count_nonzero(x, axis=-1), x.sum(-1)
        if x.size == x.shape[-1]:
            counts, repeats = np.unique(x, return_counts=True)
            distinct, which = np.unique(c, return_inverse=True)
            each = (_log_ways(distinct[:, None], counts) @ repeats)[which].reshape(np.shape(c))
        else:
            each = _log_ways(c[..., None], x).sum(-1)
        logs = log_choose(n, seen) + each - _log_ways(n * c, individuals)
        return within((n >= seen) & (x >= 0).all(-1), logs)

    def formula(self) -> Formula:
        species, concentration = self.parameter_formulas()
        named = {} if self._is_flat() else {"concentration": concentration}
        return call("SpeciesCounts", species, **named)

    def density_formula(self, x: Formula) -> Formula:
        n, c = self.parameter_formulas()
        seen, size = call("len", x), total(x)
        if self._is_flat():
            return choose(n, seen) * factorial(size) * factorial(n - 1) / factorial(n + size - 1)
        each = product(choose(c + x - 1, x))
        return choose(n, seen) / choose(n * c + size - 1, size) * each

    def share(self, counts: Any, i: Any) -> Beta:
        """The prevalence of the species seen `counts[i]` times, given all the counts."""
        values = self._as_counts(counts)
        try:
            by_label = isinstance(counts, Mapping) or isinstance(i, str)
            own = as_floats(counts[i], "A count") if by_label else values[i]
        except (IndexError, KeyError, TypeError):
            raise PlainBayesError(
                f"There is no species {i!r} among the {len(values)} counts. Positions start at 0."
            ) from None
        others = self.species * self.concentration + (values.sum() - own - self.concentration)
        if np.count_nonzero(values) <= 1:
            # If only one species exists its share is 1, which is the limit of these Betas.
            others = np.maximum(others, 1e-100)
        return Beta(self.concentration + own, others)

    def new_species(self, counts: Counts, draws: Argument) -> Any:
        """The expected number of species, not seen so far, among `draws` more individuals."""
        values = self._as_counts(counts)
        draws = count().accept(draws, "The number of further draws")
        unseen = self.species - np.count_nonzero(values)
        if self._is_flat():
            return plain(unseen * draws / (self.species + (values.sum() - 1 + draws)))
        c = self.concentration
        arguments = c, (self.species - 1) * c + values.sum(), draws
        found = (
            Call.of(chance_seen, *arguments) if has_unknowns(arguments) else chance_seen(*arguments)
        )
        return plain(unseen * found)

    def _is_flat(self) -> bool:
        return not has_unknowns(self.concentration) and everywhere(self.concentration == 1)

    def _as_counts(self, counts: Counts) -> Array:
        values = count().accept(
            list(counts.values()) if isinstance(counts, Mapping) else counts, "A count"
        )
        if has_unknowns(values) or values.ndim != 1 or not values.any():
            raise PlainBayesError("counts must be a list, with the number seen of each species.")
        if not has_unknowns(self.species) and np.any(self.species < np.count_nonzero(values)):
            raise PlainBayesError(
                f"{np.count_nonzero(values)} species were seen, more than {self!r} has."
            )
        return values


def chance_seen(alpha: Array, beta: Array, draws: Array) -> Array:
    """The chance that `draws` individuals include a species whose share is Beta(alpha, beta)."""
    with np.errstate(all="ignore"):
        return -np.expm1(-log_rising_ratio(beta, draws, alpha))


def _log_ways(weight: Array, individuals: Array) -> Array:
    """log C(weight + individuals − 1, individuals)."""
    return np.where(individuals > 0, -np.log(individuals) - log_beta(weight, individuals), 0)
