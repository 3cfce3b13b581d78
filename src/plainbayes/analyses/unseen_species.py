"""How many kinds exist, and what will more sampling find?"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.analyses.arguments import POSITIVE, POSITIVE_COUNT, checked, if_given
from plainbayes.analyses.reading import (
    Typed,
    as_several,
    is_table,
    named_columns,
    refuse_table_options,
)
from plainbayes.analyses.result import Facts, Result, Rows, draw_rows
from plainbayes.data.request import COUNT, Data, Options, Request, option, simplified
from plainbayes.data.totals import ReadHeader, read_totals
from plainbayes.display import plots
from plainbayes.display.derivation import Derivation
from plainbayes.display.tables import Table
from plainbayes.display.text import percent, rounded
from plainbayes.distributions import LogNormal, PowerLaw, SpeciesCounts
from plainbayes.errors import ImpossibleDataError, ImproperError, PlainBayesError
from plainbayes.inference.posterior import Posterior
from plainbayes.model import Model
from plainbayes.numerics import Numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHARES_DRAWN = 15


def species(
    data: Data | Typed | Mapping[str, int],
    *,
    species: str | None = None,
    count: str | None = None,
    max: int | None = None,
    concentration: float | str = 1.0,
    more: int | None = None,
    interval: float = 0.9,
    **reading: Unpack[Options],
) -> Species:
    """How many species exist, how common is each one seen, and how many more are to be found?

    The model is a symmetric Dirichlet-multinomial with an unknown number of categories.

    Parameters
    ----------
    data
        The number seen of each species, as a list, a dict or a Series; or a dataframe or a path.
    species, count
        The columns of a table. By default they are the columns of those names, if it has them.
        With no counts, a row is one sighting.
    max
        The most species that could exist. By default there is no cap.
    concentration
        How even the shares are (1 makes all sets of shares equally likely), or "learn".
    more
        A number of further sightings to ask about.
    reading
        See `plainbayes.data.request.Options`.

    Examples
    --------
    >>> round(species([3, 2, 1], max=30).summary()["species"]["mean"], 2)
    9.89
    """
    seen, notes = _counts(data, species, count, reading)
    counts = np.array(list(seen.values()), float)
    cap = if_given(max, "The most species that could exist", POSITIVE_COUNT)
    evenness = None
    if str(concentration) != "learn":
        evenness = checked(concentration, "The concentration, unless it is 'learn',", POSITIVE)
    _check(len(seen), counts.sum(), cap)

    def solve(cap: float | None) -> tuple[Posterior, SpeciesCounts]:
        m = Model()
        m.species = PowerLaw(0, len(seen), cap or math.inf)
        if evenness is None:
            m.concentration = LogNormal(0, 1)
        m.counts = sample = SpeciesCounts(m.species, evenness or m.concentration)
        return m.given(counts=counts), sample

    effort = if_given(more, "The number of further sightings", POSITIVE_COUNT) or counts.sum()
    return Species(solve, seen, cap, evenness, int(effort), interval, notes)


def _counts(
    data: Data | Typed, label: str | None, count: str | None, reading: Options
) -> tuple[dict[str, int], tuple[str, ...]]:
    """The count of each species that was seen, and notes on how a table was read."""
    notes: tuple[str, ...] = ()
    if is_table(data):
        pairs, notes = _read_counts(data, label, count, reading)
    else:
        refuse_table_options(species=label, count=count, **reading)
        pairs = data.items() if hasattr(data, "items") else enumerate(as_several(data), 1)
    counts: Counter[str] = Counter()
    for name, n in pairs:
        counts[str(name)] += int(checked(n, f"The count of species {name}", COUNT))
    return {name: n for name, n in counts.items() if n}, notes


def _read_counts(
    data: Data, label: str | None, count: str | None, reading: Options
) -> tuple[Iterable[tuple[str | int, float]], tuple[str, ...]]:
    """The name and the count of each species in a table, the commonest first."""

    def request(read_header: ReadHeader) -> Request:
        nonlocal label, count
        if label is None or count is None:
            header = read_header([name for name in (label, count) if name is not None])
            label, count = _guess_columns(header, label, count)
        numbers = {} if count is None else {"count": (count, COUNT)}
        return Request([] if label is None else [label], numbers)

    totals = read_totals(data, request, **reading)
    sizes = totals.sums["rows"]
    counts = totals.sums.get("count", sizes)
    if label is None:
        each = np.repeat(counts / sizes, sizes.astype(int))
        return enumerate(np.sort(each)[::-1], 1), totals.notes
    order = np.argsort(-counts, kind="stable")
    return [(totals.labels[i][0], counts[i]) for i in order], totals.notes


def _guess_columns(
    header: Sequence[str], label: str | None, count: str | None
) -> tuple[str | None, str | None]:
    """The columns that were named, and for the others, those called "species" and "count"."""
    given = {simplified(name) for name in (label, count) if name is not None}
    free = header if given else named_columns(header)
    names = {simplified(name): name for name in free if simplified(name) not in given}
    label = names.get("species") if label is None else label
    count = names.get("count", names.get("counts")) if count is None else count
    others = [name for name in names.values() if name not in (label, count)]
    if given or (label and count) or (not others and (label or count)):
        return label, count
    if len(names) == 2 and count:
        return others[0], count
    # Another column may or may not hold counts, and a guess would change the answer in silence.
    raise PlainBayesError(
        f"The columns are {', '.join(map(repr, names.values()))}. Say which names the species, "
        f"with {option('species', 'NAME')}, and, unless a row is one sighting, which holds the "
        "counts, with --count."
    )


def _check(kinds: int, sightings: float, cap: float | None) -> None:
    if not kinds:
        raise PlainBayesError("Give at least one count above 0.")
    if cap is not None and cap < kinds:
        raise ImpossibleDataError(
            f"{kinds} species were seen, so the most that could exist cannot be {cap}. Raise it."
        )
    if cap is None and sightings - kinds < 2:
        raise ImproperError(
            f"At least {kinds} species exist. With fewer than two repeat sightings the data set no "
            f"upper limit, and the posterior is improper. Give a cap: {option('max', 10 * kinds)}."
        )


class Species(Result):
    """The rows "species" and "share NAME"; with "concentration" where that is learned."""

    command = "species"
    question = "How many kinds exist, and what will more sampling find?"

    def __init__(
        self,
        solve: Callable[[float | None], tuple[Posterior, SpeciesCounts]],
        seen: dict[str, int],
        cap: float | None,
        evenness: float | None,
        more: int,
        interval: float,
        notes: Iterable[str],
    ) -> None:
        posterior, self._likelihood = solve(cap)
        concentration = "that is LogNormal(0, 1)" if evenness is None else f"of {evenness:g}"
        assumed = (
            f"every number of species from {len(seen)} {f'to {cap}' if cap else 'up'} is equally "
            f"likely, and their shares are Dirichlet with a concentration {concentration}."
        )
        super().__init__(posterior, assumed, interval, list(notes))
        self._names, self._counts = list(seen), np.array(list(seen.values()), float)
        self._learned = ["concentration"] * (evenness is None)
        self._more = more
        self._moved = self._moved_by_cap("species", cap, lambda cap: solve(cap)[0])

    def new_species(self, sightings: ArrayLike) -> Numbers:
        """The number of new species to expect in this many more sightings; it takes an array."""
        return self.posterior[self._likelihood.new_species(self._counts, sightings)].mean()

    @cached_property
    def curve(self) -> dict[int, float]:
        """`new_species` at each power of ten, and at the effort that was asked about."""
        powers = range(max(3, len(str(self._more)) + 1))
        efforts = sorted({self._more, *(10**power for power in powers)})
        expected = np.ravel(self.new_species(np.array(efforts, float)))
        return dict(zip(efforts, expected.tolist(), strict=True))

    @property
    def answer(self) -> str:
        seen, median = len(self._names), self.summary()["species"]["median"]
        outlook = (
            f"The chance that the next one seen is new is {percent(self.curve[1])}, and "
            f"{self._more:,} more should bring {rounded(self.curve[self._more], digits=3)} new."
        )
        if "median" in self._moved:
            return f"At least {seen} species exist; how many more depends on the cap. {outlook}"
        if "upper" in self._moved:
            return (
                f"At least {seen} species exist, and as likely as not at most {median}. {outlook}"
            )
        return f"About {median} species exist, {self._likely('species')} ({seen} seen). {outlook}"

    def tables(self) -> list[Table]:
        curve = {f"in {effort:,} more": {"new species": new} for effort, new in self.curve.items()}
        return [self.summary(), Table(curve)]

    def explain(self) -> Derivation:
        return self.posterior.explain(self._likelihood.new_species(self._counts, self._more))

    def _rows(self) -> Rows:
        rows: Rows = {}
        for name in ["species", *self._learned]:
            rows |= self._describe([name], self.posterior[name])
        # Species that were seen equally often have one posterior between them.
        _, first, index = np.unique(self._counts, return_index=True, return_inverse=True)
        shares = self.posterior.predict(self._likelihood.share(self._counts, first))
        distinct = list(self._describe([str(i) for i in first], shares).values())
        return rows | {f"share {n}": distinct[i] for n, i in zip(self._names, index, strict=True)}

    def _facts(self) -> Facts:
        return {"seen": len(self._names), "prob_new": self.curve[1], "new_species": self.curve}

    def _draw(self) -> Axes:
        left, middle, right = plots.panels(3, size=(4, 3.4))
        self.posterior["species"].plot(left, interval=self.interval, xlabel="species that exist")
        names = [self._names[i] for i in np.argsort(-self._counts, kind="stable")[:_SHARES_DRAWN]]
        title = "share" if len(names) == len(self._names) else f"share of the top {len(names)}"
        draw_rows({name: self.summary()[f"share {name}"] for name in names}, middle, xlabel=title)
        efforts = np.unique(np.ceil(np.linspace(0.01, 1, 25) ** 2 * max(self.curve)))
        plots.curve([0, *efforts], np.append(0, self.new_species(efforts)), right)
        for ax in (left, right):
            ax.locator_params(axis="x", nbins=4)
        return plots.finish(right, "more sightings", "new species to expect")
