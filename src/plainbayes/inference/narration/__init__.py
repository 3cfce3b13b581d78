"""The engine's steps and refusals, in words and formulas. Nothing here changes an answer."""

# ruff: noqa: F401
from plainbayes.inference.narration.answers import (
    averaged,
    by_cases,
    chance_by_evidence,
    chance_found,
    combined,
    compared,
    compounded,
    counted,
    drawn,
    either,
    likewise,
    mixed,
    of_members,
    over_core,
    predicted,
    result,
    results,
)
from plainbayes.inference.narration.board import Board, Note
from plainbayes.inference.narration.evidence import evidence_found, odds
from plainbayes.inference.narration.notation import MOST_NAMED, marginal_likelihood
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
from plainbayes.inference.narration.steps import (
    confined,
    declarations,
    integrated,
    latent_gaussian,
    margin_taken,
    model,
    options_named,
    plate_integrated,
    reduced,
    solved_for,
    stretched,
    subtotalled,
    thinned,
)
from plainbayes.inference.narration.updates import (
    mirrored,
    unmixed,
    updated,
    updated_dirichlet,
    updated_power_law,
)
