"""The derivation of a decision."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import ndtr

from plainbayes.decisions.gains import Action, Gains
from plainbayes.display.derivation import Derivation, Step
from plainbayes.display.formulas import Formula, as_formula, call, number, symbol, template
from plainbayes.distributions import Mixture, Normal, Pmf

_MOST_LISTED = 8
_B, _X = symbol("b"), symbol("x")


def explain(gains: Gains, best: Action, gain: float, search: Step) -> Derivation:
    """The steps from the gain function to the best action."""
    dist, shown = gains.given, as_formula(best)
    total = "Σ {1} · {2}" if dist.is_discrete else "∫ {1} · {2} d{3}"
    latex = r"\sum_x {1} \, {2}" if dist.is_discrete else r"\int {1} \, {2} \, d{3}"

    def average(action: Formula) -> Formula:
        parts = call("G", action), call("gain", action, _X), call("p", _X), _X
        return template("{0} = " + total, "{0} = " + latex, *parts)

    return Derivation(
        [
            Step(
                "The expected gain G of an action b is its gain, averaged over the unknown x",
                average(_B),
                template("{} ~ {}", None, _X, dist),
            ),
            _how_averaged(gains, best),
            *_closed_form(gains, best, gain),
            search,
            Step(
                f"The best action is {shown}",
                template("{} = {}", None, average(shown), number(gain, 7)),
            ),
        ]
    )


def _how_averaged(gains: Gains, best: Action) -> Step:
    if isinstance(gains.dist, Pmf):
        return Step(
            f"Add up the terms for all {len(gains.dist):,} values of x, so jumps do no harm"
        )
    if gains.dist.is_discrete:
        return Step("Add up the terms one by one where they change quickly, and integrate the rest")
    breaks = gains.breaks(best)
    if breaks is None:
        return Step(
            "No breaks were given, so find any jumps in the gain by closing in on each sudden "
            "change. Cut the integral there, and integrate each piece by adaptive quadrature"
        )
    return Step(
        f"The gain jumps at the breaks ({len(np.unique(breaks)):,} for the best action), so cut "
        "the integral there, and integrate each smooth piece by adaptive quadrature"
    )


def _closed_form(gains: Gains, best: Action, gain: float) -> list[Step]:
    """A check, if the gain is linear between its breaks and x is a mixture of Normals."""
    dist, breaks = gains.given, gains.breaks(best)
    parts: Any = dist.components if isinstance(dist, Mixture) else dist
    if type(parts) is not Normal:
        return []
    breaks = gains.found_jumps(best) if breaks is None else breaks
    if not len(breaks):
        return []
    weights = dist.weights if isinstance(dist, Mixture) else 1.0
    loc, scale, weights = np.broadcast_arrays(np.atleast_1d(parts.loc), parts.scale, weights)
    cuts = np.unique(np.append(breaks, [(loc - 9 * scale).min(), (loc + 9 * scale).max()]))
    x = cuts[:-1] + np.diff(cuts) * np.array([[0.25], [0.75]])
    early, late = gains.of(best, x.ravel()).reshape(x.shape)
    slopes = (late - early) / (x[1] - x[0])
    z = (cuts[:, None] - loc) / scale
    masses = ndtr(-z) @ weights
    moments = (loc * ndtr(-z) + scale * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)) @ weights
    total = -(early - slopes * x[0]) @ np.diff(masses) - slopes @ np.diff(moments)
    if not abs(total - gain) <= 1e-7 * abs(total):
        return []
    return [
        Step(
            "Check this in closed form. From one break a_j to the next the gain is a line, "
            "c_j + s_j·x, and x is a mixture of Normals with weights w_i, means m_i and standard "
            "deviations t_i. So G is a finite combination of tail probabilities S and tail means "
            "T, in which Φ is the standard Normal's cdf and φ its density",
            Formula(
                "G(b) = Σ_j c_j·(S(a_j) − S(a_(j+1))) + s_j·(T(a_j) − T(a_(j+1)))",
                r"G(b) = \sum_j c_j (S(a_j) - S(a_{j+1})) + s_j (T(a_j) - T(a_{j+1}))",
            ),
            Formula(
                "S(a) = Σ_i w_i·Φ(−z_i), where z_i = (a − m_i) / t_i",
                r"S(a) = \sum_i w_i \Phi(-z_i), \quad z_i = \frac{a - m_i}{t_i}",
            ),
            Formula(
                "T(a) = Σ_i w_i·(m_i·Φ(−z_i) + t_i·φ(z_i))",
                r"T(a) = \sum_i w_i (m_i \Phi(-z_i) + t_i \phi(z_i))",
            ),
            _gain_of(best, total),
        )
    ]


def list_searched(curve: dict[Action, float]) -> Step:
    leaders = sorted(curve.items(), key=lambda pair: -pair[1])[:_MOST_LISTED]
    words = f"Work out G for each of the {len(curve):,} actions. From the best down"
    return Step(words, *(_gain_of(*pair) for pair in leaders))


def range_searched(lower: float, upper: float, count: int, is_smooth: bool) -> Step:
    ending = (
        "until a polynomial fits it, and take that polynomial's maximum"
        if is_smooth
        else "until the steps are too small to matter"
    )
    return Step(
        f"Scan {count:,} actions from {number(lower)} to {number(upper)} for "
        f"peaks of G. Around each that could be the highest, work G out in ever finer "
        f"steps {ending}"
    )


def _gain_of(action: Action, gain: float) -> Formula:
    return template("{} = {}", None, call("G", action), number(gain, 7))
