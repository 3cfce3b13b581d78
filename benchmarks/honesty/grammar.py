"""Random models and questions, as programs in words that each have several spellings."""

import ast
import re
import zlib

import numpy as np

from .interpreter import interpret

# In a production, <kind> is a value of that kind, and <kind law> a distribution of such values.
# The first of each list is the simplest, which is what shrinking goes toward.
PRODUCTIONS = {
    "real": """<real> + <real> * <x>; <real> + <real>; <real> * <x>; <real> - <positive>;
        <real> * <real>; square(<real>); np.log(<positive>); size(<real>); np.sin(<real>);
        larger(<real>, <real>); case(<event>, <real>, <real>); <real> / <positive>; <whole>;
        number(<share>)""",
    "positive": """np.exp(<real>); <positive> * <positive>; <positive> + <positive>; 1 / <positive>;
        np.sqrt(<positive>); <positive> * np.exp(<x>); 0.5 + square(<real>); 1 + <whole>;
        <positive> ** 1.5; 8 * number(<share>); case(<event>, <positive>, <positive>)""",
    "share": """logistic(<real>); logistic(<real> + <real> * <x>); probit(<real> + <real> * <x>);
        cloglog(<real> + <real> * <x>); complement(<share>); both(<share>, <share>);
        odds(<positive>, <positive>); complement(both(share(0.8), complement(<share>)))""",
    "whole": "<whole> + <whole>; 2 * <whole>; case(<event>, <whole>, 3)",
    "event": "<real> > <real>; <whole> == 1; <x> < <real>; <positive> < 1.3; <whole> > 2",
    "real law": """pb.Normal(<real>, <positive>); pb.Normal(<real>, <positive>);
        pb.Normal(<real>, 1); pb.StudentT(<shape>, <real>, <positive>);
        pb.Cauchy(<real>, <positive>); pb.Laplace(<real>, <positive>);
        pb.Uniform(-3, <positive>)""",
    "positive law": """exponential(<positive>); pb.Gamma(<shape>, rate=<positive>);
        pb.Uniform(0, <positive>); pb.HalfNormal(<positive>); pb.HalfCauchy(<positive>);
        pb.LogNormal(<small>, <spread>); pb.InverseGamma(<shape>, <positive>);
        pb.Weibull(<shape>, <positive>); pb.Pareto(<shape>, <positive>)""",
    "share law": "pb.Beta(<shape>, <shape>); pb.Uniform(0, 1); pb.Beta(<positive>, <shape>)",
    "whole law": """bernoulli(<share>); pb.Binomial(10, <share>); pb.Poisson(<positive>);
        pb.Geometric(<share>); pb.Binomial(<whole>, <share>); pb.NegativeBinomial(<shape>, <share>);
        pb.DiscreteUniform(0, <whole>); pb.BetaBinomial(12, <positive>, <shape>);
        pb.Hypergeometric(60, 20, 9); pb.PowerLaw(1 + <shape>); categorical(<one share>);
        pb.Pmf([0, 2, 5], [0.2, 0.5, 0.3])""",
    "regression": """bernoulli(logistic(<eta>)); bernoulli(probit(<eta>));
        pb.Poisson(np.exp(<eta>)); pb.Binomial(20, logistic(<eta>)); exponential(np.exp(<eta>));
        pb.Weibull(<shape>, np.exp(<eta>)); pb.Normal(<eta>, <positive>);
        pb.StudentT(<shape>, <eta>, <positive>); pb.Laplace(<eta>, <positive>)""",
}
# A component of a mixture that is narrow and far off, where a scan steps over it. The oracle
# finds one only along a single unknown.
SPIKES = {
    "real": "pb.Normal(7 * <whole>, 0.02)",
    "whole": "pb.DiscreteUniform(230, 232)",
}
# The spread of a set of group effects, or its precision.
SPREADS = ("1", "4", "pb.HalfNormal(1)", "pb.Gamma(0.5, rate=0.1)", "pb.HalfCauchy(1)")
# Among these are the vague priors, and those far from the data.
CONSTANTS = {
    "real": (0, 1, -2, 0.5, 0, 30),
    "positive": (1, 3, 0.3, 2, 10, 100, 0.02),
    "share": ("share(0.5)", "share(0.2)", "share(0.9)", "share(0.02)"),
    "whole": (3, 1, 8, 40),
    "shape": (2, 1, 5, 0.5, 30),
    "small": (0, 1, -2),
    "spread": (1, 0.3, 2),
}
SAME_AS = {"shape": "positive", "spread": "positive", "small": "real"}
CUTS = {"real": "-1, 4", "positive": "0.5, inf", "share": "0.1, 0.7", "whole": "1, 9"}
ORDINARY = {"real": (-2, 2), "positive": (0.3, 3), "share": (0.05, 0.95)}

# The first spelling of a statement is the one that a user would write.
STATEMENTS = {
    "declare": ["m[{0}] = {1}", "m[{0} + '_'] = {1} * 1024; m[{0}] = m[{0} + '_'] / 1024"],
    "group": [
        "m[{0}] = {1}.each({2})",
        "for i in range({2}): m[{0} + str(i)] = {1}\n"
        "m[{0}] = [m[{0} + str(i)] for i in range({2})]",
        "m[{0} + '_'] = {1}.each(30); m[{0}] = m[{0} + '_'][:{2}]",
        "m[{0} + '_'] = {1}.each(range({2})[::-1]); m[{0}] = m[{0} + '_'][list(range({2}))]",
    ],
    "correlated": ["m[{0}] = pb.MultivariateNormal([0, 0], [[1, {1}], [{1}, 1]])"],
    "shares": ["m[{0}] = pb.Dirichlet([{1}, {2}])"],
    "observe": [
        "m[{0}] = {1}; data[{0}] = {2}",
        "m[{0}] = {1}; data[{0}] = later[{0}] = pb.Repeated({2}, 0.5)",
    ],
    "observe_mixture": [
        "m[{0}] = pb.Mixture([{1}, {2}], [{3}, 1 - {3}]); data[{0}] = {4}",
        "m[{0}] = pb.Mixture([{2}, {1}], [1 - {3}, {3}]); data[{0}] = {4}",
        "m[{0} + '_'] = pb.Bernoulli({3}).each(len({4}))\n"
        "m[{0}] = pb.choose(m[{0} + '_'], {{1: {1}, 0: {2}}}); data[{0}] = {4}",
    ],
    "read": [
        "m[{0}] = pb.Normal({1}, {2}); data[{0}] = {3}",
        "m[{0} + '_'] = pb.Normal(0, {2}); m[{0}] = {1} + m[{0} + '_']; data[{0}] = {3}",
        "facts.append(pb.LogLikelihood(lambda x: stats.norm.logpdf({3}, x, {2}), {1}))",
    ],
    "count": [
        "m[{0}] = pb.Multinomial({1}, [{2}, 1 - {2}]); data[{0}] = [{3}, {1} - {3}]",
        "m[{0}] = pb.Binomial({1}, {2}); data[{0}] = {3}",
    ],
    "require": ["facts.append({0})"],
}
SPELLINGS = STATEMENTS | {
    "exponential": [
        "pb.Exponential(rate={0})",
        "pb.Exponential(scale=1 / {0})",
        "pb.Gamma(1, rate={0})",
    ],
    "bernoulli": ["pb.Bernoulli({0})", "pb.Binomial(1, {0})"],
    "categorical": ["pb.Categorical([1 - {0}, {0}])", "pb.Bernoulli({0})"],
    "mixture": ["pb.Mixture([{0}, {1}], [{2}, 1 - {2}])"],
    "share": ["{0}"],
    "number": ["{0}"],
    "logistic": [
        "expit({0})",
        "1 / (1 + np.exp(-{0}))",
        "np.exp({0}) / (1 + np.exp({0}))",
        "(1 + np.tanh({0} / 2)) / 2",
    ],
    "probit": [
        "ndtr({0})",
        "1 - ndtr(-{0})",
        "(1 + erf({0} / 2**0.5)) / 2",
        "pb.Normal(0, 1).cdf({0})",
    ],
    "cloglog": ["1 - np.exp(-np.exp({0}))", "-np.expm1(-np.exp({0}))"],
    "odds": ["{0} / ({0} + {1})", "1 / (1 + {1} / {0})"],
    "both": ["{0} * {1}"],
    "complement": ["1 - {0}"],
    "square": ["{0} ** 2", "{0} * {0}", "np.square({0})"],
    "size": ["abs({0})", "np.maximum({0}, -{0})", "np.sqrt({0} ** 2)"],
    "larger": ["np.maximum({0}, {1})", "pb.where({0} > {1}, {0}, {1})"],
    "case": ["pb.where({0}, {1}, {2})", "pb.where(np.logical_not({0}), {2}, {1})"],
    "near": [
        "abs({0} - {1}) < {2}",
        "({0} - {1}) * ({0} - {1}) < {2} ** 2",
        "({0} > {1} - {2}) & ({0} < {1} + {2})",
    ],
    "column": ["np.tile({0}, times)", "np.repeat({0}, times)[::-1]"],
    "member": ["{0}[{1}]"],
    "total": ["{0}.sum()", "sum({0})", "np.ones(len({0})) @ {0}"],
    "largest": ["{0}.max()", "-(-{0}).min()"],
    "censored": ["pb.Censored.between({0}, {1})"],
}


class Choices:
    """Each choice has a name and depends on nothing else, so one can be made simple alone."""

    def __init__(self, seed, simple=frozenset()):
        self.seed, self.simple, self.made = seed, simple, {}

    def rng(self, name):
        return np.random.default_rng([*self.seed, zlib.crc32(name.encode())])

    def __call__(self, name, options):
        self.made[name] = 0 if name in self.simple else self.rng(name).integers(len(options))
        return options[self.made[name]]


def spell(text, spelling):
    """The text as a plainbayes program; `spelling(word)` gives the template for each word."""

    class Speller(ast.NodeTransformer):
        def visit_Call(self, node):
            word = getattr(self.generic_visit(node).func, "id", None)
            if word not in SPELLINGS:
                return node
            tree = ast.parse(spelling(word).format(*[f"({ast.unparse(a)})" for a in node.args]))
            return tree.body if word in STATEMENTS else tree.body[0].value

        def visit_Expr(self, node):
            found = self.visit(node.value)
            return found if isinstance(found, list) else ast.Expr(found)

    return ast.unparse(Speller().visit(ast.parse(text)))


class Program:
    """A model with its evidence. The data are simulated from values that a prior may not expect."""

    def __init__(self, choose):
        self.choose, self.room = choose, choose("unknowns", (1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 6, 9))
        self.is_single = self.room == 1
        self.rows = choose("rows", (1, 2, 4, 8, 8, 20, 1000 if self.room == 1 else 12))
        self.times = choose("times", (1, 1, 1, 1, 10, 400)) if self.rows < 100 else 1
        x = choose.rng("x").normal(size=self.rows).round(2)
        x[-1] *= choose("far row", (1, 1, 1, 30))
        self.lines = [f"times = {self.times}", f"x = column({x.tolist()})"]
        self.unknowns, self.groups, self.kinds, self.truth = [], [], {}, {}
        for name in ("y", "z")[: choose("evidence", (1, 1, 2))]:
            self._add_evidence(name)

    def expand(self, text, path, depth, rows=False, lean=0.5):
        """Fill in each <kind>. Of the values, about the share `lean` hold unknowns."""
        places = iter(range(9))
        parts = re.split(r"<([a-z ]+)>", text)
        parts[1::2] = [
            self.value(k, f"{path}.{next(places)}", depth, rows, lean) for k in parts[1::2]
        ]
        return "".join(parts)

    def value(self, kind, path, depth, rows, lean):
        kind, rows = kind.removeprefix("one "), rows and not kind.startswith("one ")
        if kind == "x":
            return "x" if rows else "1.5"
        if kind == "eta":
            return self._predictor(path)
        if kind in PRODUCTIONS and kind not in CONSTANTS:
            production = self.choose(path, PRODUCTIONS[kind].split(";")).strip()
            return f"({self.expand(production, path, depth, rows, lean)})"
        is_unknown = self.choose(path + "?", np.linspace(1, 0, 20)) < lean / (
            1 + 2 * (kind in SAME_AS)
        )
        if is_unknown and depth and kind in PRODUCTIONS and self.choose(path + "()", (0, 1)):
            production = self.choose(path, PRODUCTIONS[kind].split(";")).strip()
            text = self.expand(production, path, depth - 1, rows, 0.8)
            # A link of known numbers is a float, which no engine could keep from rounding.
            return f"({text})" if "m." in text or kind != "share" else "share(0.9)"
        found = self._unknown(SAME_AS.get(kind, kind), path, rows) if is_unknown else None
        return found or str(self.choose(path + "=", CONSTANTS[kind]))

    def law(self, kind, path, depth, rows, lean):
        form = self.choose(path + " form", [""] * 7 + ["cut", "mixture"])
        first = self.value(f"{kind} law", path, depth, rows, lean)
        if form == "mixture":
            twin = path if self.choose(path + " twin", (1, 0)) else path + "|"
            template = self.choose(twin, PRODUCTIONS[f"{kind} law"].split(";")).strip()
            spike = SPIKES.get(kind, template) if self.is_single else template
            template = self.choose(path + " spike", [template, spike])
            second = self.expand(template, path + "|", depth, rows, lean)
            return f"mixture({first}, {second}, {self.value('share', path + 'w', 0, False, lean)})"
        return f"{first}.truncate({CUTS[kind]})" if form else first

    def _predictor(self, path):
        """An intercept that may make events rare, a slope, and crossed effects of small groups."""

        def new(kind, prior, size=1):
            name = self._name(kind, size)
            self.lines.append(
                f"group('{name}', {prior}, {size})" if size > 1 else f"declare('{name}', {prior})"
            )
            return f"m.{name}"

        self.room = 0
        terms = [new("real", self.choose(path, ("pb.Normal(0, 2.5)", "pb.Normal(-3, 1)")))]
        terms += [
            f"{new('real', 'pb.Normal(0, 1)')} * x" for _ in range(self.choose(path + "x", (0, 1)))
        ]
        for own in (path + "u", path + "v"):
            size, spread = self.choose(own, (2, 3, 5)), self.choose(own + " spread", SPREADS)
            power = self.choose(own + " precision", ("", "", "", " ** -0.5"))
            spread = new("positive", spread) + power if "pb." in spread else spread
            outside, inside = self.choose(own + " centred", ((spread, 1), (1, spread)))
            effects = new("real", f"pb.Normal(0, {inside})", size)
            members = self.choose.rng(own).integers(size, size=self.rows).tolist()
            terms.append(f"{outside} * member({effects}, column({members}))")
        return " + ".join(terms)

    def _name(self, kind, size):
        name = "abcdefghijklmnop"[len(self.unknowns)]
        self.unknowns.append(name)
        self.groups += [(name, size)] * (size > 1)
        self.kinds[name] = kind
        return name

    def _unknown(self, kind, path, rows):
        known = [name for name in self.unknowns if self.kinds[name] == kind]
        if self.room and not (known and self.choose(path + " again", (0, 0, 0, 1))):
            size = min(self.choose(path + " size", (1, 1, 1, 1, 2, 3, 4)), self.room)
            self.room -= size
            prior = self.law(kind, path + "~", 1, False, 0.6 if size > 1 else 0.15)
            if kind == "real" and size == 1:
                prior = self.choose(path + " flat", [prior] * 14 + ["pb.Flat()"])
            name = self._name(kind, size)
            joint = {"real": f"correlated('{name}', 0.8)", "share": f"shares('{name}', 2, 0.7)"}
            line = (
                f"group('{name}', {prior}, {size})" if size > 1 else f"declare('{name}', {prior})"
            )
            self.lines.append(
                self.choose(path + " joint", (line, line, joint.get(kind, line)))
                if size == 2
                else line
            )
            known = [name]
        if not known:
            return None
        name = self.choose(path + " which", known)
        text, size = f"m.{name}", dict(self.groups).get(name, 1)
        if size > 1:
            forms = [f"member({text}, {i})" for i in range(2)]
            forms += [f"largest({text})", *[f"total({text})"] * (kind != "share")]
            by_row = f"member({text}, column({(np.arange(self.rows) % size).tolist()}))"
            text = self.choose(path + " part", [by_row] * 12 * rows + forms)
        return f"share({text})" if kind == "share" else text

    def simulate(self, text):
        def value_of(name, law, size):
            if name not in self.truth:
                rng, kind = self.choose.rng(name), self.kinds[name[0]]
                drawn = self.truth[name] = law.draw(rng, size)
                is_wild = not np.all((np.abs(drawn) < 50) & (np.abs(drawn) > 0.01))
                if kind in ORDINARY and (is_wild or self.choose(name + " ordinary", (0, 0, 1))):
                    self.truth[name] = rng.uniform(*ORDINARY[kind], (1, size))
            return self.truth[name]

        return eval(text, interpret("\n".join(self.lines), value_of))

    def _add_evidence(self, name):
        form = self.choose(
            name, ["data"] * 7 + ["censored", "censored", "require", "read", "count"]
        )
        rng = self.choose.rng(name)
        if form == "require":
            line = f"require({self.value('event', name + '.', 1, False, 0.9)})"
        elif form == "read":
            x, noise = (
                self.value("real", name + ".", 2, False, 1.1),
                self.choose(name + " noise", (1, 0.05)),
            )
            line = f"read('{name}', {x}, {noise}, {np.ravel(self.simulate(x))[0] + noise / 2:.4g})"
        elif form == "count":
            p, n = (
                self.value("share", name + ".", 2, False, 1.1),
                self.choose(name + " n", (10, 5000)),
            )
            line = f"count('{name}', {n}, {p}, {rng.binomial(n, np.ravel(self.simulate(p))[0])})"
        else:
            kind = self.choose(
                name + " kind",
                ["real", "whole"] * 3 + ["positive"] * 2 + ["share"] * (form == "data"),
            )
            if name == "y" and self.choose("regression", [0] * 9 + [1]):
                law = self.value("regression", name + ".", 0, True, 0.85)
            else:
                law = self.law(kind, name + ".", 2, True, 0.85)
            y = np.array([float(f"{x:.4g}") for x in self.simulate(law).draw(rng, self.rows)[0]])
            if not np.all(np.abs(y) < 1e6):
                raise ValueError("wild data")
            y[-1] = y[-1] if self.choose(name + " fits", (1, 1, 1, 0)) else y.min()
            if "StudentT" in law or "Cauchy" in law:
                y[: self.rows // 3] += self.choose(name + " outliers", (0, 0, 50))
            data = f"column({y.tolist()})"
            if form == "censored":
                ways = rng.integers(5, size=self.rows)
                ends = (
                    np.choose(ways, [y, y, y / 2 - abs(y), y - 1, y - np.inf]),
                    np.where(ways == 2, np.inf, y),
                )
                data = "censored({}, {})".format(*[f"column({end.tolist()})" for end in ends])
            is_mixture = law.startswith("mixture(") and form == "data"
            line = (
                f"observe_{law[:8]}'{name}', {law[8:-1]}, {data})"
                if is_mixture
                else f"observe('{name}', {law}, {data})"
            )
        if "m." not in line:
            raise ValueError("no unknown")
        self.lines.append(line)
