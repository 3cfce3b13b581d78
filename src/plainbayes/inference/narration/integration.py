"""The steps that sum or integrate numerically: over a plate, a latent Gaussian or a core."""

from __future__ import annotations

from typing import Any

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import call, words
from plainbayes.display.statements import equal, proportional
from plainbayes.distributions import Cauchy, Laplace, StudentT
from plainbayes.distributions.parametric.notation import squared
from plainbayes.distributions.symbolic import uncut
from plainbayes.expressions import Expression, Variable
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.factors import as_in_model, factored
from plainbayes.inference.narration.identities import of_whole_list
from plainbayes.inference.narration.notation import (
    MOST_NAMED,
    averaged_over,
    line,
    marginal_likelihood,
    names,
    probability,
    symbols,
)
from plainbayes.inference.narration.shrinkage import note_pull
from plainbayes.inference.narration.tables import bayes_table
from plainbayes.inference.terms import size_of, variables_of


def plate_integrated(board: Board, variable: Variable, terms: list[Expression]) -> Step:
    x, others = board.formula(variable), variables_of(terms) - {variable}
    verb, how = (
        ("Sum", "sum") if variable.is_discrete else ("Integrate", "integral, by quadrature,")
    )
    owner = f"Given {names(board.unknowns(others))}, its" if others else "Its"
    product, definitions = factored(board, terms, each=variable.shape)
    note_pull(board, variable, terms[1:])
    name = board.renamed(marginal_likelihood(variable, others), [variable, *others])
    return board.step(
        f"{verb} out {x}, member by member. {owner} {variable.shape[0]:,} members are "
        f"independent, so each gets one {how} over its own rows. The result, Z, says how well that "
        "member's data are explained",
        *definitions,
        equal(name, averaged_over(x, product, variable.is_discrete)),
    )


def latent_gaussian(
    board: Board,
    variables: list[Variable],
    hyperparameters: list[Variable],
    rows: int,
    error: float,
) -> Step:
    each = f", given {names(board.unknowns(hyperparameters))}" if hyperparameters else ""
    priors = [uncut(board.post.graph.priors[v]) for v in variables if v in board.post.graph.priors]
    has_others = any(isinstance(prior, StudentT | Cauchy | Laplace) for prior in priors)
    sentence = (
        f"Integrate out {names(board.unknowns(variables))} by expectation propagation{each}. The "
        f"likelihood has {rows:,} rows, and each depends on these {size_of(variables):,} numbers "
        "only through one linear predictor. "
        + "A prior that is neither Normal nor flat counts as one more row. "
        * has_others
        + "Put a Normal curve in the place of each row, so that the numbers are jointly Normal. "
        "Adjust each curve until swapping it for the true row changes neither the mean nor the "
        "variance of its predictor. The rows' third moments then give each marginal its skewness, "
        f"and the next terms of that series give the error: about {error:.1g} of a standard "
        "deviation."
    )
    predictor = board.let("η t", about="a row's linear predictor")
    centre = board.let("m c", about="the centre of its curve")
    width = board.let("s h", about="the width of its curve")
    curve = call("exp", -(squared((predictor - centre) / width) / 2))
    lines = [predictor, centre, width]
    lines.append(line("{} ≈ {}", words("its likelihood"), words("a constant") * curve))
    if hyperparameters:
        name = board.factor(variables, hyperparameters, 0.0)
        lines.append(equal(name, words("the integral of their prior times the likelihood")))
    return board.step(sentence, *lines)


def integrated(board: Board, core: Any) -> Step:
    """The step for a core."""
    domains = {v: domain.values for v, domain in core.integrand.sums.domains.items()}
    sentences, lines = [], []
    for term in core.terms:
        sentence, more = of_whole_list(board, term, core.terms)
        sentences += [sentence] if sentence else []
        lines += more
    is_listed = not (core.dims or lines or getattr(core.domains.long_sum, "has_tail", False))
    if is_listed and (table := bayes_table(board, core.terms, domains, core.log_total)):
        return table
    unknowns, (product, definitions) = (
        symbols(board.unknowns(core.variables)),
        factored(board, core.terms if board.shows_evidence else as_in_model(board, core.terms)),
    )
    posterior = proportional(board.posterior(unknowns), product, over=core.variables)
    if board.shows_evidence:
        name = board.factor(core.variables, [], core.log_total)
        whole = board.total(core.variables, product)
        lines.append(equal(name, whole, probability(core.log_total, core.error)))
    sentence = " ".join([*_how_totalled(board, core), *sentences])
    return board.step(sentence, posterior, *definitions, *lines)


def _how_totalled(board: Board, core: Any) -> list[str]:
    domains, long_sum = dict(core.integrand.sums.domains), core.domains.long_sum
    sentences = [
        "By Bayes's rule, the posterior is the prior times the likelihood, divided by its total."
    ]
    if long_sum and long_sum.has_tail:
        del domains[long_sum.variable]
        sentences.append(
            f"Sum over {board.formula(long_sum.variable)}, which has a long tail: "
            f"{long_sum.exact_terms:,} terms are added one by one, and the rest as an integral "
            "(Euler-Maclaurin)."
        )
    if domains:
        sizes = " × ".join(f"{len(each.values):,}" for each in [*domains.values()][:MOST_NAMED])
        sizes += " × …" * (len(domains) > MOST_NAMED)
        order = ", one unknown at a time" if len(domains) > 2 else ""
        sentences.append(f"Sum over {names(board.unknowns(domains))} ({sizes} values{order}).")
    if core.dims:
        peaks = f" around {len(core.modes)} peaks" if len(core.modes) > 1 else ""
        sentences.append(
            f"Integrate over {names(board.unknowns(core.integrand.continuous))} numerically, by "
            f"quadrature in {core.dims} dimension{'s' * (core.dims > 1)} ({core.rule.method}{peaks}"
            f", with {core.rule.points.shape[1]:,} nodes and an estimated error of "
            f"{max(core.error, 1e-15):.0e} standard deviations)."
        )
    return sentences
