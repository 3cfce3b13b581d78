"""The engine's steps and refusals, in words and formulas. Nothing here changes an answer."""

# ruff: noqa: F401
from plainbayes.inference.narration.board import Board, Note
from plainbayes.inference.narration.evidence import evidence_found, odds
from plainbayes.inference.narration.integration import integrated, latent_gaussian, plate_integrated
from plainbayes.inference.narration.marginals import (
    averaged,
    by_cases,
    combined,
    compounded,
    convolved,
    from_draws,
    mixed,
    of_members,
    over_core,
    predicted,
)
from plainbayes.inference.narration.notation import MOST_NAMED, marginal_likelihood
from plainbayes.inference.narration.power_laws import updated_power_law
from plainbayes.inference.narration.probabilities import (
    chance_by_evidence,
    chance_found,
    compared,
    counted,
    drawn,
    either,
    multiplied,
)
from plainbayes.inference.narration.problem import declarations, model
from plainbayes.inference.narration.refusals import (
    beyond_floats,
    chance_out_of_reach,
    impossible,
    inaccurate,
    lumpy,
    not_found,
    not_identified,
    not_normalisable,
    too_costly,
    too_far_out,
    too_many_peaks,
)
from plainbayes.inference.narration.rewrites import (
    confined,
    margin_taken,
    options_named,
    reduced,
    solved_for,
    stretched,
    subtotalled,
    thinned,
)
from plainbayes.inference.narration.summaries import likewise, result, results
from plainbayes.inference.narration.updates import mirrored, unmixed, updated, updated_dirichlet
