"""What families of vectors share."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions.arguments import as_floats, as_points
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.family import Family
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Array, Numbers


class Vectors(Family):
    """A family whose value is the last axis of an array."""

    # Whether NaN stands for a component that was not seen.
    _allows_gaps = False

    def checked_points(self, x: ArrayLike, question: str) -> Array:
        x = as_floats(x, f"The argument of {question}")
        (length,) = self.event_shape
        if not x.ndim or length not in (-1, x.shape[-1]):
            wanted = "a list" if length < 0 else f"a list of {length} numbers"
            raise PlainBayesError(f"A value of {self!r} is {wanted}, but this has shape {x.shape}.")
        as_points(
            (np.nansum if self._allows_gaps else np.sum)(abs(x), axis=-1), question, self.shape
        )
        return x

    def raw_logpmf(self, x: Array) -> Array:
        fractional = (x > np.floor(x)) | np.isinf(x)
        return np.where(fractional.any(-1), -np.inf, self.log_density(x))


class Multivariate(Vectors):
    """A family of vectors of one length. For a single one, `d[i]` is a component's marginal."""

    @property
    def event_shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return next(value.shape[-1:] for value, ndim in self.parameters_with_ndim() if ndim)

    def marginals(self) -> Family:
        """The distributions of the components, as a batch."""
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(index) if self.shape or self.origin else self.marginals()[index]

    def __len__(self) -> int:
        return (self.shape + self.event_shape)[0]

    def raw_mean(self) -> Numbers:
        return self.marginals().raw_mean()

    def raw_var(self) -> Numbers:
        return self.marginals().raw_var()


class AnyLength(Vectors):
    """A family of lists of whole numbers, whose length the data decide."""

    is_discrete = True
    event_shape = (-1,)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise PlainBayesError(
            f"A value of {self!r} is a list of any length, so this question has no answer. "
            "Use it for data in a model, or ask for the pmf of a list."
        )

    _summarise = _refuse

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        self._refuse()


def sum_of_others(values: Parameter) -> Parameter:
    """For each entry on the last axis, the sum of the rest, which a huge entry does not swamp."""
    if has_unknowns(values):
        return values.sum() - values
    others = np.zeros(values.shape)
    others[..., 1:] += np.cumsum(values[..., :-1], axis=-1)
    others[..., :-1] += np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
    return others
