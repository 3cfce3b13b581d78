"""Steps that put a vector's distribution in terms of simpler ones."""

from __future__ import annotations

from collections.abc import Iterable

from plainbayes.display.derivation import Step
from plainbayes.distributions import Distribution
from plainbayes.expressions import Expression, Variable
from plainbayes.inference.narration.notation import line


def factorised(
    about: Expression, how: str, factors: Iterable[tuple[Distribution, Expression]]
) -> Step:
    return Step(
        f"Write the distribution of {about} as {how}",
        *[line("{} ~ {}", value, distribution) for distribution, value in factors],
    )


def expanded(variable: Variable, value: Expression, priors: dict[Variable, Distribution]) -> Step:
    return Step(
        f"Write {variable} in terms of simpler unknowns",
        line("{} = {}", variable, value),
        *[line("{} ~ {}", *pair) for pair in priors.items()],
    )


def rated(about: Expression, rating: Distribution, found: Distribution) -> Step:
    return Step(
        f"Average the chance that {about} is under each cut over the posterior, and subtract",
        line("{} ~ {}", about, rating),
        line("{} | data ~ {}", about, found),
    )
