"""Distributions: named families, tables and mixtures, which all answer the same questions."""

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.truncated import Truncated
from plainbayes.distributions.families.bernoulli import Bernoulli
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.families.beta_binomial import BetaBinomial
from plainbayes.distributions.families.binomial import Binomial
from plainbayes.distributions.families.categorical import Categorical
from plainbayes.distributions.families.cauchy import Cauchy
from plainbayes.distributions.families.dirichlet import Dirichlet
from plainbayes.distributions.families.discrete_uniform import DiscreteUniform
from plainbayes.distributions.families.exponential import Exponential
from plainbayes.distributions.families.flat import Flat
from plainbayes.distributions.families.gamma import Gamma
from plainbayes.distributions.families.geometric import Geometric
from plainbayes.distributions.families.half_cauchy import HalfCauchy
from plainbayes.distributions.families.half_normal import HalfNormal
from plainbayes.distributions.families.hypergeometric import Hypergeometric
from plainbayes.distributions.families.inverse_gamma import InverseGamma
from plainbayes.distributions.families.laplace import Laplace
from plainbayes.distributions.families.log_normal import LogNormal
from plainbayes.distributions.families.multinomial import Multinomial
from plainbayes.distributions.families.multivariate_normal import MultivariateNormal
from plainbayes.distributions.families.negative_binomial import NegativeBinomial
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.families.pareto import Pareto
from plainbayes.distributions.families.poisson import Poisson
from plainbayes.distributions.families.power_law import PowerLaw
from plainbayes.distributions.families.species_counts import SpeciesCounts
from plainbayes.distributions.families.student_t import StudentT
from plainbayes.distributions.families.uniform import Uniform
from plainbayes.distributions.families.weibull import Weibull
from plainbayes.distributions.families.without_replacement import WithoutReplacement
from plainbayes.distributions.mixtures.kde import Kde
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.scipy_bridge import from_scipy
from plainbayes.distributions.tables.bayes_table import bayes_table
from plainbayes.distributions.tables.pmf import Pmf

__all__ = [
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Dirichlet",
    "DiscreteUniform",
    "Distribution",
    "Exponential",
    "Flat",
    "Gamma",
    "Geometric",
    "HalfCauchy",
    "HalfNormal",
    "Hypergeometric",
    "InverseGamma",
    "Kde",
    "Laplace",
    "LogNormal",
    "Mixture",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "Pareto",
    "Pmf",
    "Poisson",
    "PowerLaw",
    "SpeciesCounts",
    "StudentT",
    "Truncated",
    "Uniform",
    "Weibull",
    "WithoutReplacement",
    "bayes_table",
    "from_scipy",
]
