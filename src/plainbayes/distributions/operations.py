"""Which function carries out each of the operations that `Distribution` declares."""

from plainbayes.distributions import plotting, symbolic
from plainbayes.distributions.base import general
from plainbayes.distributions.derived import arithmetic, comparison, ordered, truncated
from plainbayes.distributions.numerical import expectations
from plainbayes.distributions.tables import conversion

general.combine = arithmetic.combine
general.sum_of = arithmetic.sum_of
general.with_errors_of_terms = arithmetic.with_errors_of_terms
general.extreme_of = arithmetic.extreme_of
general.transform = arithmetic.transform
general.truncate = truncated.cut
general.reweight = expectations.reweight
general.expect = expectations.expect
general.prob_gt = comparison.prob_gt
general.prob_eq = comparison.prob_eq
general.on_grid = conversion.on_grid
general.group = symbolic.Group
general.ordered = ordered.Ordered
general.defer = symbolic.Answer
general.plot = plotting.plot_distribution
