"""What the engine says when there is no answer."""

from __future__ import annotations

from collections.abc import Collection

from plainbayes.display.formulas import Formula
from plainbayes.expressions import Constant, Expression, Variable
from plainbayes.inference.narration.notation import names
from plainbayes.inference.terms import Indicator

# An answer with three times this error, in standard deviations, is of no use.
_LOOSEST = 0.15


def not_normalisable(variables: Collection[Variable]) -> str:
    return (
        f"The posterior of {names(variables)} cannot be normalised: its density does not fall off "
        "fast enough, so its total is infinite. Give a proper prior, or one that falls faster "
        "there, or add data that rule out extreme values."
    )


def beyond_floats(variables: Collection[Variable]) -> str:
    return (
        f"Some of the posterior of {names(variables)} is nearer to an edge, or further out, than "
        "floats can reach. Give a prior with less weight on extreme values, or ask about each "
        "unknown alone."
    )


def not_identified(variables: Collection[Variable]) -> str:
    return (
        f"The data and priors do not pin down {names(variables)}: some change in them leaves the "
        "fit the same, so the posterior cannot be normalised. Give proper priors, or drop an "
        "unknown that repeats the others."
    )


def impossible(variables: Collection[Variable], terms: list[Expression]) -> str:
    facts: dict[str, None] = {}
    parts: dict[Variable, Formula] = {}
    for term in terms:
        if hasattr(term, "subtotal") and hasattr(term, "part"):
            parts[term.subtotal] = term.part.formula(parts)
    variables = [variable for variable in variables if variable not in parts]
    for term in terms:
        if isinstance(term, Indicator) and not hasattr(term, "subtotal"):
            facts[f"`{term.event.formula(parts)}`"] = None
        for node in term.nodes():
            if isinstance(node, Constant) and node.name:
                facts[f"{node.name} = {Constant(node.value)}"] = None
    which = f" ({names(facts)})" if facts else ""
    about = f" about {names(variables)}" if variables else ""
    return (
        f"The evidence{which} is impossible: it has zero probability under every hypothesis"
        f"{about}. Check the data, or widen the priors."
    )


def inaccurate(
    about: Expression | list[Variable], variables: Collection[Variable], error: float, limit: float
) -> str:
    subject = names(about) if isinstance(about, list) else f"`{about}`"
    # With as many digits as it takes to differ from the limit.
    shown = next(x for n in range(2, 18) if not float(x := f"{error:.{n}g}") <= limit or n == 17)
    reached = f"its error is about {shown}" if error < 1 else "the rules do not agree on it"
    advice = ["tighter priors", "fewer coupled unknowns"][: 1 + (len(variables) > 1)]
    if any("[" in str(variable) for variable in variables):
        advice.append("a form in which members are less dependent (mu + tau * z for group effects)")
    if error < _LOOSEST:
        advice.insert(0, f"Model(tol={3 * error:.1g}) if that is close enough")
    return (
        f"The posterior of {subject} cannot be found to {limit:g} standard deviations: {reached}. "
        f"The coupled unknowns are {names(variables)}. What would work: {', '.join(advice)}, or "
        "else a sampler."
    )


def not_found(variables: Collection[Variable]) -> str:
    return (
        f"No values of {names(variables)} were found that the evidence allows, and yet it was not "
        "proved impossible. Check the data. If they are right, they leave too little room for the "
        "search: put the priors nearer to them, or loosen a very narrow event."
    )


def too_costly(variables: Collection[Variable]) -> str:
    return (
        f"The posterior of {names(variables)} is out of reach: each point takes so much work that "
        "no rule can be afforded. Use fewer unknowns, rows or sets of group effects, or else a "
        "sampler."
    )


def too_many_peaks(variables: Collection[Variable], limit: int) -> str:
    return (
        f"The posterior of {names(variables)} has more than {limit} peaks. If it has components "
        "that can swap, put them in order, as in given(m.mu[0] < m.mu[1], m.mu[1] < m.mu[2]); else "
        "give tighter priors."
    )


def chance_out_of_reach(event: Expression) -> str:
    return (
        f"The chance of `{event}` cannot be found to one sure digit. Ask about an event in fewer "
        "unknowns, or count it in post.sample()."
    )


def too_far_out(question: str, error: float) -> str:
    return (
        f"This {question} is further out in a tail than a density with an error of {error:.1g} "
        "can tell. Ask about a few values at a time, or for post.prob of the event."
    )


def lumpy(question: str) -> str:
    return (
        f"This distribution is far narrower than the spread of a whole number that it depends on, "
        f"so its {question} is out of reach. Use differences of its cdf, or post.prob."
    )
