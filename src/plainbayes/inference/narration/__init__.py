"""The engine's steps and refusals, in words and formulas. Nothing here changes an answer."""

from plainbayes.inference.narration.answers import (
    averaged,
    by_cases,
    chance_by_evidence,
    combined,
    compared,
    compounded,
    either,
    mixed,
    over_core,
    result,
    results,
)
from plainbayes.inference.narration.notation import chance_of_data
from plainbayes.inference.narration.refusals import (
    impossible,
    inaccurate,
    not_normalisable,
    not_pinned_down,
)
from plainbayes.inference.narration.steps import (
    confined,
    declarations,
    gaussian_block,
    integrated,
    members_integrated,
    model,
    reduced,
    solved_for,
    thinned,
)
from plainbayes.inference.narration.updates import (
    mirrored,
    unmixed,
    updated,
    updated_largest,
    updated_shares,
)

__all__ = [
    "averaged",
    "by_cases",
    "chance_by_evidence",
    "chance_of_data",
    "combined",
    "compared",
    "compounded",
    "confined",
    "declarations",
    "either",
    "gaussian_block",
    "impossible",
    "inaccurate",
    "integrated",
    "members_integrated",
    "mirrored",
    "mixed",
    "model",
    "not_normalisable",
    "not_pinned_down",
    "over_core",
    "reduced",
    "result",
    "results",
    "solved_for",
    "thinned",
    "unmixed",
    "updated",
    "updated_largest",
    "updated_shares",
]
