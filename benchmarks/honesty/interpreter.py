"""What a generated program means, in NumPy and SciPy. It shares no code with plainbayes.

Every value has a row for each point, and a column for each member or row of data.
"""

from functools import reduce
from types import SimpleNamespace

import numpy as np
from scipy import special, stats


class Share:
    """A number from 0 to 1, held as the logs of itself and of its complement."""

    def __init__(self, logs, rest=None):
        self.logs, self.rest = (np.log(logs), np.log1p(-logs)) if rest is None else (logs, rest)

    def __array__(self, dtype=None, copy=None):
        return np.asarray(np.exp(self.logs))


class Law:
    """A family of scipy.stats. With `tries`, its chances come from a share's logs."""

    def __init__(self, family, *shapes, tries=None, **place):
        self.family, self.share, self.tries, self.place = family, shapes[-1:], tries, place
        self.shapes = [np.asarray(each) for each in shapes]
        self.is_whole = hasattr(family, "pmf")

    def __getattr__(self, name):
        return lambda *x, **more: getattr(self.family, name)(*x, *self.shapes, **self.place, **more)

    def log(self, x):
        if not self.tries:
            return self.logpmf(x) if self.is_whole else self.logpdf(x)
        (wins, losses), (p,) = self.tries(x), self.share
        even = self.family.logpmf(x, *self.shapes[:-1], 0.5) + (wins + losses) * np.log(2)
        return (
            even + np.where(wins > 0, wins * p.logs, 0) + np.where(losses > 0, losses * p.rest, 0)
        )

    def log_between(self, lower, upper):
        """By a short sum, or from whichever tail keeps the digits, or if none, as a sliver."""
        if self.family in (stats.betabinom, stats.hypergeom):
            terms = [np.where((lower < k) & (k <= upper), self.log(k), -np.inf) for k in range(13)]
            return reduce(np.logaddexp, terms)
        tails = [[self._log_of_tail(x, up) for x in (upper, lower)[:: 1 - 2 * up]] for up in (0, 1)]
        outer, inner = np.where(
            tails[0][1] < -1, *[np.array(np.broadcast_arrays(*t)) for t in tails]
        )
        logs = np.where(outer > inner, outer + np.log(-np.expm1(inner - outer)), -np.inf)
        is_sliver = (outer - inner < 1e-6) & (upper > lower) & (inner > -100) & (not self.is_whole)
        if not np.any(is_sliver):
            return logs
        return np.where(is_sliver, self.log((lower + upper) / 2) + np.log(upper - lower), logs)

    def _log_of_tail(self, x, is_upper):
        if self.family is stats.zipf:
            beyond = special.zeta(*self.shapes, np.clip(np.floor(x), 0, 1e300) + 1)
            share = (x < np.inf) * beyond / special.zeta(*self.shapes)
            return np.log(share if is_upper else 1 - share)
        if self.family in (stats.norm, stats.lognorm, stats.weibull_min):
            return self.logsf(x) if is_upper else self.logcdf(x)
        return np.log(self.sf(x) if is_upper else self.cdf(x))

    def draw(self, rng, size):
        return self.rvs(size=(1, size), random_state=rng) * 1.0

    def truncate(self, lower, upper):
        return Cut(self, lower, upper)


class Cut(Law):
    def __init__(self, base, lower, upper):
        self.base, self.is_whole, self.place = base, base.is_whole, base.place
        self.ends = np.maximum(lower, base.support()[0]), np.minimum(upper, base.support()[1])
        self.total = base.log_between(lower - self.is_whole, upper)

    def support(self):
        return self.ends

    def log(self, x):
        is_inside = (x >= self.ends[0]) & (x <= self.ends[1])
        return np.where(is_inside, self.base.log(x) - self.total, -np.inf)

    def log_between(self, lower, upper):
        lower, upper = (
            np.maximum(lower, self.ends[0] - self.is_whole),
            np.minimum(upper, self.ends[1]),
        )
        return self.base.log_between(lower, upper) - self.total

    def draw(self, rng, size):
        tries = np.vstack([self.base.draw(rng, size) for _ in range(20)])
        return np.take_along_axis(tries, np.isfinite(self.log(tries)).argmax(axis=0)[None], 0)


class Mixture(Law):
    def __init__(self, first, second, share):
        self.parts, self.logs = (first, second), (share.logs, share.rest)
        self.is_whole, self.place = first.is_whole, {}

    def _mixed(self, question, *x):
        pairs = zip(self.logs, self.parts, strict=True)
        return np.logaddexp(
            *[np.fmax(log + getattr(part, question)(*x), -np.inf) for log, part in pairs]
        )

    def support(self):
        lowers, uppers = zip(*[part.support() for part in self.parts], strict=True)
        return reduce(np.fmin, lowers), reduce(np.fmax, uppers)

    def log(self, x):
        return self._mixed("log", x)

    def log_between(self, lower, upper):
        return self._mixed("log_between", lower, upper)

    def from_uniform(self, u):
        """A value for each `u` from 0 to 1, where each component has its share of the range."""
        (first, second), (share, rest) = self.parts, np.exp(np.broadcast_arrays(*self.logs))
        return np.where(u < share, first.ppf(u / share), second.isf((1 - u) / rest))

    def draw(self, rng, size):
        is_first = np.log(rng.random((1, size))) < self.logs[0]
        return np.where(is_first, *[part.draw(rng, size) for part in self.parts])


class Flat(Law):
    def __init__(self):
        super().__init__(stats.norm)

    def log(self, x):
        return 0 * x


def _cloglog(x):
    return Share(np.where(x < -30, x, np.log(-np.expm1(-np.exp(x)))), -np.exp(x))


def _product(a, b):
    return Share(a.logs + b.logs, np.logaddexp(a.rest, a.logs + b.rest))


def _binomial(n, p):
    return Law(stats.binom, np.asarray(n, int), p, tries=lambda k: (k, n - k))


FAMILIES = SimpleNamespace(
    Normal=lambda loc, scale: Law(stats.norm, loc=loc, scale=scale),
    StudentT=lambda df, loc, scale: Law(stats.t, df, loc=loc, scale=scale),
    Cauchy=lambda loc, scale: Law(stats.cauchy, loc=loc, scale=scale),
    Laplace=lambda loc, scale: Law(stats.laplace, loc=loc, scale=scale),
    Uniform=lambda lower, upper: Law(stats.uniform, loc=lower, scale=upper - lower),
    HalfNormal=lambda scale: Law(stats.halfnorm, scale=scale),
    HalfCauchy=lambda scale: Law(stats.halfcauchy, scale=scale),
    LogNormal=lambda mu, sigma: Law(stats.lognorm, sigma, scale=np.exp(mu)),
    Gamma=lambda shape, rate: Law(stats.gamma, shape, scale=1 / rate),
    InverseGamma=lambda shape, scale: Law(stats.invgamma, shape, scale=scale),
    Weibull=lambda shape, scale: Law(stats.weibull_min, shape, scale=scale),
    Pareto=lambda shape, scale: Law(stats.pareto, shape, scale=scale),
    Beta=lambda a, b: Law(stats.beta, a, b),
    Binomial=_binomial,
    Poisson=lambda rate: Law(stats.poisson, rate),
    Geometric=lambda p: Law(stats.geom, p, tries=lambda k: (1, k - 1)),
    NegativeBinomial=lambda n, p: Law(stats.nbinom, n, p, tries=lambda k: (n, k)),
    BetaBinomial=lambda n, a, b: Law(stats.betabinom, n, a, b),
    Hypergeometric=lambda size, marked, draws: Law(stats.hypergeom, size, marked, draws),
    DiscreteUniform=lambda lower, upper: Law(stats.randint, lower, upper + 1),
    Pmf=lambda values, chances: Law(stats.rv_discrete(values=(values, chances))),
    Flat=Flat,
    PowerLaw=lambda exponent: Law(stats.zipf, exponent),
)
# The meaning of each word that has several spellings.
WORDS = {
    "np": np,
    "pb": FAMILIES,
    "exponential": lambda rate: Law(stats.weibull_min, 1, scale=1 / np.clip(rate, 1e-300, 1e300)),
    **dict.fromkeys(("bernoulli", "categorical"), lambda p: _binomial(1, p)),
    "mixture": Mixture,
    "share": lambda p: Share(np.asarray(p)),
    "number": np.asarray,
    "logistic": lambda x: Share(special.log_expit(x), special.log_expit(-x)),
    "probit": lambda x: Share(special.log_ndtr(x), special.log_ndtr(-x)),
    "cloglog": _cloglog,
    "odds": lambda a, b: Share(-np.log1p(b / a), -np.log1p(a / b)),
    "both": _product,
    "complement": lambda p: Share(p.rest, p.logs),
    "square": np.square,
    "size": np.abs,
    "larger": np.maximum,
    "case": lambda event, a, b: np.where(event, a, b) * 1.0,
    "near": lambda x, centre, width: np.abs(x - centre) < width,
    "bump": lambda x, centre, width: 1 / (1 + ((x - centre) / width) ** 2),
    "column": np.array,
    "member": lambda group, index: group[:, np.atleast_1d(index)],
    "total": lambda group: group.sum(axis=1, keepdims=True),
    "largest": lambda group: group.max(axis=1, keepdims=True),
    "censored": lambda lower, upper: (np.array(lower), np.array(upper)),
    "inf": np.inf,
}


def interpret(code, value_of):
    """Run a program. `value_of(name, law, size)` gives each unknown its values.

    Returns the program's names, with the log `prior` and the log `likelihood` among them.
    """
    m, logs = SimpleNamespace(), {"prior": 0.0, "likelihood": 0.0}

    def add(part, rows):
        logs[part] = logs[part] + np.atleast_2d(rows).sum(axis=1)

    def declare(name, law, size=1):
        setattr(m, name, value_of(name, law, size))
        add("prior", law.log(getattr(m, name)))

    def correlated(name, rho):
        declare(f"{name}_0", FAMILIES.Normal(0, 1))
        first = getattr(m, f"{name}_0")
        declare(f"{name}_1", FAMILIES.Normal(rho * first, np.sqrt(1 - rho**2)))
        setattr(m, name, np.hstack([first, getattr(m, f"{name}_1")]))

    def shares(name, a, b):
        declare(f"{name}_0", FAMILIES.Beta(a, b))
        setattr(m, name, np.hstack([getattr(m, f"{name}_0"), 1 - getattr(m, f"{name}_0")]))

    def observe(name, law, y):
        lower, upper = y if isinstance(y, tuple) else (y, y)
        rows = law.log(upper)
        rows = np.where(lower < upper, law.log_between(*y), rows) if lower is not upper else rows
        add("likelihood", names["times"] * rows)

    names = WORDS | {"m": m, "declare": declare, "group": declare, "observe": observe}
    names |= {
        "correlated": correlated,
        "shares": shares,
        "observe_mixture": lambda name, *rest: observe(name, Mixture(*rest[:3]), rest[3]),
        "read": lambda name, x, noise, y: add("likelihood", stats.norm.logpdf(y, x, noise)),
        "count": lambda name, n, p, k: add("likelihood", _binomial(n, p).log(np.array(k))),
        "require": lambda event: add("likelihood", np.where(event, 0.0, -np.inf)),
    }
    exec(code, names)
    return names | logs
