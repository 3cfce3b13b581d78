"""Distributions: named families, tables and mixtures, which all answer the same questions."""

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.families.binomial import Binomial
from plainbayes.distributions.families.gamma import Gamma
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.families.poisson import Poisson

__all__ = ["Beta", "Binomial", "Distribution", "Gamma", "Normal", "Poisson"]
