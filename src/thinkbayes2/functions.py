"""Functions that build on tables."""

from collections.abc import Iterable
from typing import Protocol

from thinkbayes2.combining import V, mixed
from thinkbayes2.discrete import Cdf, Pmf
from thinkbayes2.suite import Joint
from thinkbayes2.table import Label, Source, Table


class Sampler(Protocol):
    def Random(self) -> float: ...


def MakeMixture(metapmf: Table, label: Label = "mix", *, name: Label = None) -> Pmf:
    """The weighted sum of the Pmfs that are the values of `metapmf`, not renormalised."""
    tables = [(x if isinstance(x, Table) else Table(x))._weights() for x in metapmf]
    return Pmf._holding(mixed(tables, [share for _, share in metapmf.Items()]), name or label)


def MakeJoint(pmf1: Table, pmf2: Table) -> Joint:
    """The distribution of the pair of two independent draws."""
    return Joint._holding({(x, y): p * q for x, p in pmf1.Items() for y, q in pmf2.Items()})


def MakeCdfFromList(obj: Source[V], label: Label = None, *, name: Label = None) -> Cdf[V]:
    """The same as `Cdf(obj, label=label)`."""
    return Cdf(obj, label=label, name=name)


MakeCdfFromPmf = MakeCdfFromList


def PmfProbGreater(pmf1: Pmf, pmf2: Pmf) -> float:
    """The probability that a draw from the first exceeds one from the second."""
    return pmf1.ProbGreater(pmf2)


def PmfProbLess(pmf1: Pmf, pmf2: Pmf) -> float:
    """The probability that a draw from the first is below one from the second."""
    return pmf1.ProbLess(pmf2)


def PmfProbEqual(pmf1: Pmf, pmf2: Pmf) -> float:
    """The probability that draws from the two are equal."""
    return pmf1.ProbEqual(pmf2)


def SampleSum(dists: Iterable[Sampler], n: int) -> Pmf[float]:
    """The Pmf of `n` simulated sums of one draw from each distribution."""
    dists = list(dists)
    return Pmf(sum(dist.Random() for dist in dists) for _ in range(n))
