"""Choosing under uncertainty: which option is best, and which action gains most."""

from plainbayes.decisions.decision import Between, Decision, decide
from plainbayes.decisions.options import best_and_loss, expected_loss, prob_best

__all__ = ["Between", "Decision", "best_and_loss", "decide", "expected_loss", "prob_best"]
