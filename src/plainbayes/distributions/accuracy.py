"""The errors of a distribution, and how they pass to what is made from it.

They are in standard deviations, and none is worked out before it is read, since a posterior's may
take an integral. There are four kinds:

    error            of the mean and the sd
    quantile_error   of probabilities and quantiles
    tail_error      the part of that which does not shrink with the probability, so that a cut to a
                     tail magnifies it
    probability_floor           the probability below which nothing is known, as where a table ends
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import wraps
from itertools import product
from typing import Concatenate, ParamSpec, Self, SupportsIndex, TypeVar, cast

from plainbayes.distributions.parameterised import Parameterised

_ABSOLUTE = ("tail_error", "probability_floor")
_KINDS = ("error", "quantile_error", *_ABSOLUTE)

D = TypeVar("D", bound="Approximate")
P = ParamSpec("P")
R = TypeVar("R")


class Errors:
    """The error of each kind, which `find` gives when first asked.

    It `needs` some kinds of the errors of the `sources`: by default, the same kind.
    """

    def __init__(
        self,
        find: Callable[[str], float],
        sources: Iterable[Errors] = (),
        needs: Callable[[str], Iterable[str]] = lambda kind: [kind],
    ) -> None:
        self._find, self._sources, self._needs = find, tuple(sources), needs
        self._found: dict[str, float] = {}

    def __getitem__(self, kind: str) -> float:
        # Not by recursion, since a loop of sums or updates makes a chain of any length.
        todo = [(self, kind)]
        while kind not in self._found:
            errors, own = todo[-1]
            needed = product(errors._sources, errors._needs(own))
            if missing := [(source, each) for source, each in needed if each not in source._found]:
                todo += missing
                continue
            if own not in errors._found:
                errors._found[own] = float(errors._find(own))
            todo.pop()
        return self._found[kind]

    def __reduce__(self) -> tuple[type, tuple]:
        return Errors, ({kind: self[kind] for kind in _KINDS}.__getitem__,)

    def times(self, factor: float) -> Errors:
        """These errors, all multiplied."""
        return Errors(lambda kind: factor * self[kind], [self])

    def through_density(self, magnification: float = 1.0) -> Errors:
        """The errors of a result whose moments, too, come from the probabilities."""

        def needs(kind: str) -> list[str]:
            return [kind] if kind in _ABSOLUTE else ["quantile_error", "tail_error"]

        def find(kind: str) -> float:
            if kind in _ABSOLUTE:
                return self[kind] and self[kind] * magnification
            return max(find("tail_error"), self["quantile_error"])

        return Errors(find, [self], needs)


def _stated(own: Callable[[Approximate], float], kind: str) -> property:
    def error(self: Approximate) -> float:
        return (
            own(self)
            if self.inherited_errors is None
            else max(own(self), self.inherited_errors[kind])
        )

    return property(error, doc=own.__doc__)


def keeps_errors(method: Callable[Concatenate[D, P], R]) -> Callable[Concatenate[D, P], R]:
    """For a method that gives a part or a copy of a distribution, with what that inherited."""

    @wraps(method)
    def keeping(self: D, /, *arguments: P.args, **options: P.kwargs) -> R:
        part = method(self, *arguments, **options)
        if self.inherited_errors is None or part is self or not isinstance(part, Approximate):
            return part
        return cast(R, inherit(part, self.inherited_errors))

    return keeping


class Approximate(Parameterised):
    """A distribution that states its errors.

    A subclass that is found numerically gives its own errors as properties. What it inherits is
    added to those here, and is passed on by its `__getitem__` and `map_parameters`.
    """

    # Whether the errors are known to be 0 without reading them.
    is_exact = True
    inherited_errors: Errors | None = None

    def __init_subclass__(cls) -> None:
        for kind in vars(cls).keys() & _KINDS:
            setattr(cls, kind, _stated(vars(cls)[kind].__get__, kind))
            cls.is_exact = False
        for name in vars(cls).keys() & {"__getitem__", "map_parameters"}:
            setattr(cls, name, keeps_errors(vars(cls)[name]))

    def _inherited_error(self, kind: str) -> float:
        return 0.0 if self.inherited_errors is None else self.inherited_errors[kind]

    @property
    def error(self) -> float:
        """The estimated error of the mean and the standard deviation, in standard deviations."""
        return self._inherited_error("error")

    @property
    def quantile_error(self) -> float:
        """The estimated error of probabilities, and of quantiles in standard deviations."""
        return max(self.error, self._inherited_error("quantile_error"))

    @property
    def tail_error(self) -> float:
        own = 0.0 if type(self).is_exact else self.quantile_error
        return max(own, self._inherited_error("tail_error"))

    @property
    def probability_floor(self) -> float:
        return self._inherited_error("probability_floor")

    def adopt_errors(self, errors: Errors) -> Self:
        """Take on these errors, in a distribution that is still being built."""
        earlier = self.inherited_errors
        merged = errors if earlier in (None, errors) else worst([earlier, errors])
        vars(self).update(inherited_errors=merged, is_exact=False)
        return self

    def shallow_copy(self) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple:
        if self.inherited_errors is None:
            return super().__reduce_ex__(protocol)
        # Apart from the state, since a subclass may choose which of that it keeps.
        bare = self.shallow_copy()
        del vars(bare)["inherited_errors"], vars(bare)["is_exact"]
        return inherit, (bare, self.inherited_errors)


Source = Approximate | Errors | float


def inherit(result: D, *sources: Source) -> D:
    """`result`, or a copy of it whose errors include those of what it was made from.

    A source is a distribution, or an error in standard deviations. The errors of several add in
    squares, which bounds that of a sum or a product. Inheriting the same twice changes nothing.

    Examples
    --------
    >>> from plainbayes import Normal
    >>> rough = inherit(Normal(0, 1), 1e-3)
    >>> (2 * rough + 1).error
    0.001
    """
    errors = errors_of(*sources, apart_from=result)
    return result if errors is None else result.shallow_copy().adopt_errors(errors)


def inherit_density(result: D, *sources: Source, magnification: float = 1.0) -> D:
    """The same for a result that is worked out from the probabilities of its sources."""
    errors = errors_of(*sources, apart_from=result)
    return result if errors is None else inherit(result, errors.through_density(magnification))


def leaving_out(mass: float) -> Errors:
    """The errors of a result that knows nothing of tails that hold this mass."""
    return Errors(lambda kind: 0.0 if kind == "error" else mass)


def errors_of(*sources: Source, apart_from: object = None) -> Errors | None:
    """The errors of the sources, added in squares, or None if all are exact."""
    parts = []
    for source in sources:
        is_new = not getattr(source, "is_exact", False) and source is not apart_from
        if is_new and (errors := _errors(source)) is not None:
            parts.append(errors)
    if len(parts) < 2:
        return parts[0] if parts else None
    return Errors(lambda kind: math.hypot(*[part[kind] for part in parts]), parts)


def worst(sources: Iterable[Source | None]) -> Errors:
    """The greatest errors of any source, which bound those of their mixture."""
    parts = [errors for source in sources if (errors := _errors(source)) is not None]
    return Errors(lambda kind: max((part[kind] for part in parts), default=0.0), parts)


def _errors(source: Source | None) -> Errors | None:
    if isinstance(source, Approximate):
        if type(source).is_exact:
            return source.inherited_errors
        return Errors(source.__getattribute__, filter(None, [source.inherited_errors]))
    if source is None or isinstance(source, Errors):
        return source
    size = float(source)
    return Errors(lambda kind: 0.0 if kind == "probability_floor" else size) if size else None
