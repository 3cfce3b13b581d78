"""Posterior averages by brute force, each with its error. It shares no code with plainbayes.

With up to three continuous unknowns it bisects boxes that each hold a Lobatto product rule, one set
of boxes for each setting of the whole numbers. With more it is adaptive importance sampling.
"""

import itertools
from functools import reduce

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from .interpreter import Mixture, interpret

REACH = 33.0
_SETTINGS = (200_000, 400, 12, 2)
_WORK = 4_000_000


class Oracle:
    """Given a `rough` one for the same program, it works far harder."""

    def __init__(self, lines, rows, rough=None):
        self.code, self.is_whole, ranges = compile("\n".join(lines), "model", "exec"), [], []
        self.cuts = []

        def note(name, law, size):
            lower, upper = law.support()
            self.is_whole += [law.is_whole] * size
            # A box ends at each component's centre, however narrow it is.
            centres = [x.place.get("loc", 0) for x in vars(law).get("parts", ())]
            is_line = np.all(lower == -np.inf)
            self.cuts += [[np.arcsinh(x) for x in centres if is_line and not np.ndim(x)]] * size
            is_known = not np.ndim(upper) and upper < np.inf
            ranges.extend([upper - np.min(lower) + 1 if is_known else np.inf] * size * law.is_whole)
            return np.ones((2, size))

        interpret(self.code, note)
        costs = [
            1 + 15 * ("censored" in line or "truncate" in line)
            for line in lines
            if "observe" in line
        ]
        self.is_whole, self.budget = (
            np.array(self.is_whole),
            max(_WORK // (rows * sum(costs) + 8), 4000) * (12 if rough else 1),
        )
        self.rough, self.is_thorough = rough, bool(rough)
        self.dims = int(np.sum(~self.is_whole))
        room = (
            _SETTINGS[self.dims] / np.prod([n for n in ranges if n < np.inf])
            if self.dims < 4
            else 0
        )
        endless = ranges.count(np.inf)
        self.cap = int(min(room, (rough or self).budget / 10) ** (1 / max(endless, 1)))
        self.is_sampled = self.cap < (30 if endless else 1)
        if self.is_sampled:
            self.u, self.log_weights = self._by_sampling()
        else:
            self.is_capped = np.array(ranges) == np.inf
            self._first_boxes([self.cap if n == np.inf else int(n) for n in ranges])
            self.boxes = self._refine(self.boxes, [], 1e-9)[0]
            self.u, log_weights = self._nodes(self.boxes)
            self.log_weights = log_weights + self.at(self.u)["posterior"]
        self.log_total = special.logsumexp(self.log_weights)
        self.weights = np.exp(self.log_weights - self.log_total)
        self.unweighed = self._unweighed(log_weights) if rough and not self.is_sampled else 0

    def _unweighed(self, log_weights):
        """The most of the posterior that may lie where scipy cannot give the likelihood."""
        names = self.at(self.u)
        priors = (log_weights + names["prior"])[~(names["likelihood"] < np.inf)]
        best = names["likelihood"][self.weights.argmax()]
        return np.exp(np.fmax(priors, -np.inf) + best - self.log_total).sum()

    def at(self, u):
        """The program's names, at the points that the rows of `u` stand for."""
        columns, log_slopes = iter(u.T), []

        def place(name, law, size):
            t, (lower, upper) = np.column_stack([next(columns) for _ in range(size)]), law.support()
            if law.is_whole:
                t = t if not self.is_sampled else np.floor(np.exp(logs := t))
                log_slopes.append(logs if self.is_sampled else 0 * t)
                return np.nanmin(lower) + t
            scale, width = law.place.get("scale", 1), upper - lower
            if self.rough and self.is_sampled and isinstance(law, Mixture):
                # Sampling loses a narrow component, unless it is as wide as its share.
                x = law.from_uniform(special.expit(t))
                slope = np.exp(-law.log(x)) / (2 * np.cosh(t / 2)) ** 2
            elif np.all(lower == -np.inf):
                # A second opinion is centred where the first was not.
                loc = law.place.get("loc", 0)
                loc = 0 if self.rough and np.ndim(loc) and not np.ndim(scale) else loc
                x, slope = loc + scale * np.sinh(t), scale * np.cosh(t)
            elif np.any(upper == np.inf):
                x, slope = lower + scale * np.exp(t), scale * np.exp(t)
            else:
                x, slope = lower + width * special.expit(t), width / (2 * np.cosh(t / 2)) ** 2
            log_slopes.append(np.log(slope))
            return x

        names = interpret(self.code, place)
        names["prior"] = names["prior"] + sum(each.sum(axis=1) for each in log_slopes)
        logs = names["prior"] + names["likelihood"]
        return names | {"posterior": np.where(logs < np.inf, logs, -np.inf)}

    def values(self, text, names):
        return np.asarray(eval(text, names), float).ravel() + np.zeros(len(names["posterior"]))

    def quantiles(self, text, levels):
        """Rough ones, from which to make up questions."""
        if self.rough:
            return self.rough.quantiles(text, levels)
        ends = self.weights.cumsum()
        chosen = ends.searchsorted(ends[-1] * (np.arange(2000) + 0.5) / 2000)
        return np.quantile(self.values(text, self.at(self.u[chosen])), levels, method="lower")

    def averages(self, *texts):
        """The log of the total and the mean of each expression, and then their errors."""
        means, errors = self._averages(texts)
        errors = np.where(self.unweighed > 1e-9, np.inf, errors)
        return means, errors + (
            abs(means - self.rough.averages(*texts)[0]) / 3 if self.rough else 0
        )

    def _averages(self, texts):
        if self.is_sampled:
            names, w = self.at(self.u[self.weights > 0]), self.weights[self.weights > 0]
            terms = np.array([w * self.values(text, names) for text in texts]).reshape(-1, len(w))
            means = terms.sum(axis=1)
            noise = np.vstack([w, terms - np.outer(means, w)])
            is_lumpy = (np.abs(noise).max(axis=1) > 0.01 * np.abs(noise).sum(axis=1)) | ~noise.any(
                1
            )
            errors = np.where(is_lumpy | is_lumpy[0], np.inf, 5 * np.linalg.norm(noise, axis=1))
            return np.append(self.log_total, means), errors
        _, tops, totals, errors = self._refine(self.boxes, texts, 1e-9)
        means, errors = (np.exp(tops - tops[0]) * each / totals[0] for each in (totals, errors))
        errors[1:] += np.abs(means[1:]) * errors[0]
        return np.append(tops[0] + np.log(totals[0]), means[1:]), errors

    def diverges(self, text, depth=20):
        """Whether the mean of a positive expression is infinite; None where overflow hides that."""
        axes = np.diag(~self.is_whole)[~self.is_whole] * 1
        # A tail may run between two axes, as where a large shape holds a child at its limit.
        ways = [*axes, *(a + s * b for a, b in itertools.combinations(axes, 2) for s in (1, -1))]
        steps = np.kron(
            np.reshape(ways, (-1, len(self.is_whole))), np.c_[[1, 1.2, -1, -1.2]] * depth
        )
        best = self.u[self.weights.argmax()] + 0.01 * ~self.is_whole
        names = self.at(np.where(steps, steps, best))
        heights, sizes = names["posterior"], np.log(self.values(text, names))
        # So far down, rounding hides the fall.
        heights = np.where(heights > -1e12, heights, -np.inf)
        near, far = (heights + sizes).reshape(-1, 2).T
        if np.any(np.diff(heights.reshape(-1, 2)) > 0):
            return None  # still short of the tail
        if np.any((sizes == np.inf) & (heights > -1e5)) or np.any(
            (far - near > -0.01) & (far < np.inf)
        ):
            return None if depth == 20 and self.diverges(text, 100) is False else True
        is_unweighed = ~(names["prior"] < np.inf) & (sizes > depth)
        if np.any(~(sizes < np.inf) | is_unweighed) or np.any(far - near > -2):
            return None
        # A likelihood that still falls here may level off further out.
        return None if depth == 20 and self.diverges(text, 100) else False

    def _first_boxes(self, counts):
        order = (1, 13, 11, 9)[self.dims]
        inner = legendre.Legendre.basis(order - 1).deriv().roots().real
        x = np.r_[-1 + 1e-13, inner, 1 - 1e-13][:order]
        self.x, self.to_series = (x + 1) / 2, np.linalg.inv(legendre.legvander(x, order - 1))
        cells = (self.budget / 8 / np.prod(counts)) ** (1 / max(self.dims, 1)) / order
        inner = np.sinh(np.linspace(-2.6, 2.6, int(np.clip(cells, 3, 2000)))) + 0.0123
        lines = [list(itertools.pairwise(sorted({-REACH, *inner, *x, REACH}))) for x in self.cuts]
        whole = iter([[(k, k) for k in range(count)] for count in counts])
        sides = [
            next(whole) if own else line for own, line in zip(self.is_whole, lines, strict=True)
        ]
        self.boxes = np.array(list(itertools.product(*sides)), float)

    def _nodes(self, boxes):
        grid = np.zeros((len(self.x) ** self.dims, len(self.is_whole)))
        grid[:, ~self.is_whole] = list(itertools.product(self.x, repeat=self.dims))
        widths = boxes[..., 1] - boxes[..., 0]
        weights = reduce(np.multiply.outer, [self.to_series[0]] * self.dims, np.ones(())).ravel()
        volumes = np.log(widths[:, ~self.is_whole]).sum(axis=1)
        u = boxes[:, None, :, 0] + widths[:, None] * grid
        return u.reshape(-1, u.shape[-1]), (volumes[:, None] + np.log(weights)).ravel()

    def _examine(self, boxes, texts):
        """By integrand and box: a log unit, the integral, its size, and the axes' errors, falls."""
        u, log_weights = self._nodes(boxes)
        names, shape = self.at(u), (1 + len(texts), len(boxes), *[len(self.x)] * self.dims)
        values = np.array([self.values(text, names) for text in ("1", *texts)])
        logs = np.fmax(names["posterior"] + np.log(np.minimum(np.abs(values), 1e300)), -np.inf)
        heights = (logs + log_weights).reshape(*shape[:2], -1)
        tops = np.fmax(heights.max(axis=2), -1e300)
        terms = np.exp(heights - tops[..., None]) * np.where(values < 0, -1, 1).reshape(
            heights.shape
        )
        errors, falls, best = [0 * tops], [0 * tops], heights[0].argmax(axis=1)
        for axis in range(2, 2 + self.dims):
            series = np.abs(np.moveaxis(terms.reshape(shape), axis, -1) @ self._to_last_terms)
            last, before = (
                series[..., i : i + 2].reshape(*shape[:2], -1).sum(axis=2) for i in (2, 0)
            )
            errors.append(last * np.fmin(4 * (last / before) ** 2, 1) / 3)
            # A steep fall beside the best node may hide a peak as much higher.
            own = logs.reshape(shape)[0]
            steps = [np.diff(own, axis=axis - 1, **{end: np.nan}) for end in ("prepend", "append")]
            steepest = np.fmax(*np.nan_to_num(np.abs(steps), posinf=0)).reshape(len(boxes), -1)
            falls.append(steepest[np.arange(len(boxes)), best] + 0 * tops)
        return (
            tops,
            terms.sum(axis=2),
            np.abs(terms).sum(axis=2),
            np.dstack(errors),
            np.dstack(falls),
        )

    @property
    def _to_last_terms(self):
        return (self.to_series[-4:] / self.to_series[0]).T

    def _refine(self, boxes, texts, tol):
        parts, spent = self._examine(boxes, texts), 0
        each = len(self.x) ** self.dims
        for turn in itertools.count():
            tops, sums, sizes, errors, falls = parts
            unit = np.exp(tops - tops.max(axis=1, keepdims=True))
            size = (unit * sizes).sum(axis=1) + 1e-300
            needs = (unit[..., None] * errors / size[:, None, None]).max(axis=0)
            hope = np.minimum(tops[0, :, None] + falls[0] - tops[0].max(), 0)
            hidden = 1e-2 * np.exp(hope) * np.log1p(falls[0]) * (falls[0] > 8)
            needs += hidden
            if self.is_thorough and self.dims > 1 and turn % 4 == 3:
                needs[:, 1:] += self._cut_off(boxes, unit * sizes / size[:, None])
            worst = needs.max(axis=1)
            chosen = np.argsort(-worst)[: self.budget // 60 // each + 4]
            chosen = chosen[worst[chosen] > max(worst.max() / 100, tol / 100)]
            if spent > self.budget or not (len(chosen) or turn % 4 < 3 * self.is_thorough):
                break
            if not len(chosen):
                continue
            axes = np.flatnonzero(~self.is_whole)[needs[chosen, 1:].argmax(axis=1)]
            halves, rows = np.array([boxes[chosen]] * 2), np.arange(len(chosen))
            halves[0, rows, axes, 1] = halves[1, rows, axes, 0] = boxes[chosen, axes].mean(axis=1)
            halves, spent = (
                np.concatenate(halves),
                spent + 2 * len(chosen) * each + self.budget / 150,
            )
            boxes = np.concatenate([np.delete(boxes, chosen, 0), halves])
            pairs = zip(parts, self._examine(halves, texts), strict=True)
            parts = [np.concatenate([np.delete(old, chosen, 1), new], 1) for old, new in pairs]
        # What lies near the end of the boxes stands for all that lies beyond them.
        is_far = (np.abs(boxes[:, ~self.is_whole]).min(axis=2, initial=np.inf) > REACH / 2).any(
            axis=1
        )
        is_far |= (boxes[:, self.is_whole, 0][:, self.is_capped] > 0.6 * self.cap).any(axis=1)
        lost = 10 * (unit * sizes) @ is_far + hidden.sum() * size
        error = 3 * np.linalg.norm(unit * errors.sum(axis=2), axis=1) + lost + 1e-13 * size
        return (
            boxes,
            tops.max(axis=1),
            (unit * sums).sum(axis=1),
            np.where(error < size / 10, error, np.inf),
        )

    def _cut_off(self, boxes, shares):
        """A thin region may go on into an empty box that is far wider than the one beside it."""
        widths, needs = np.ptp(boxes, axis=2)[:, ~self.is_whole], np.zeros((len(boxes), self.dims))
        for own in shares:
            empty, full = np.flatnonzero(own == 0)[:4000], np.argsort(-own)[:500]
            a, b = boxes[empty, None], boxes[full]
            touch = ((a[..., 0] <= b[..., 1]) & (b[..., 0] <= a[..., 1])).all(axis=2) * own[full]
            is_wider = widths[empty, None] > 3 * widths[full]
            needs[empty] += (touch[..., None] * is_wider).max(axis=1)
        return needs

    def _by_sampling(self):
        """Student t kernels on resampled points, tempered from a wide start."""
        rng, dims = np.random.default_rng(0), len(self.is_whole)
        centres, root = np.zeros((1, dims)), 1.5 * np.eye(dims)
        few, many = max(self.budget // 80, 2000), max(self.budget // 6, 8000)
        for count in [many] * 3 * self.is_thorough + [few] * 14 + [many]:
            noise = rng.normal(size=(count, dims)) / np.sqrt(rng.chisquare(4, (count, 1)) / 4)
            z = centres[rng.integers(len(centres), size=count)] + noise
            squares = (z**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * z @ centres.T
            density = np.log(((1 + squares / 4) ** (-2 - dims / 2)).mean(axis=1))
            density += special.gammaln(2 + dims / 2) - dims / 2 * np.log(4 * np.pi)
            u = z @ root.T
            logs = np.fmax(self.at(u)["posterior"] - density + np.linalg.slogdet(root)[1], -np.inf)
            for power in 0.5 ** np.arange(60):
                w = special.softmax(power * logs)
                if w @ w < 1 / 150:
                    break
            root = 0.5 * np.linalg.cholesky(np.cov(u.T, aweights=w).reshape(dims, dims))
            centres = np.linalg.solve(root, u[rng.choice(count, 100, p=w)].T).T
        return u, logs - np.log(count)
