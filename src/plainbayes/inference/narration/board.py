"""The blackboard on which one derivation is written, which keeps each symbol to one meaning."""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import reduce
from typing import Any, Concatenate, ParamSpec, Protocol

import numpy as np
from scipy.special import gammaln, log_ndtr, ndtr

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import (
    Binding,
    Formula,
    NoValueError,
    Scope,
    Symbol,
    Value,
    as_formula,
    call,
    cases,
    infix,
    template,
    words,
)
from plainbayes.display.meanings import CONVENTIONS, GLOSSARY, from_log
from plainbayes.display.statements import ByCases, Claim, Letter, equal, side_by_side, worked
from plainbayes.distributions import Distribution
from plainbayes.distributions.parametric.notation import PI, absolute, choose, root, squared
from plainbayes.distributions.symbolic import Answer, OfDistribution, concrete, parents
from plainbayes.expressions import (
    Call,
    Constant,
    Expression,
    Index,
    Points,
    Total,
    Variable,
    as_expression,
    in_order,
)
from plainbayes.expressions.calls import Stack, is_call, is_constant
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.expressions.operations import ARITHMETIC, Function
from plainbayes.inference.evidence import Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.narration.notation import (
    DATA,
    MOST_NAMED,
    averaged_over,
    density,
    given,
    marginal_likelihood,
    symbols,
    written_out,
)
from plainbayes.inference.terms import Indicator, LogDensity, LogMass, Sealed
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.tolerances import TINY

Facts = ParamSpec("Facts")
Quantity = Formula | Expression | Numbers

_LONGEST_LIST, _LONGEST_FORMULA, _LONGEST_LINE = 18, 300, 60
_LETTER = re.compile(r"\w+′+|(?<!')\b(?!a\b)[^\W\d²]\d?(?:(?=²)|\b)")
_TAILS = {"cdf": " ≤ ", "sf": " > "}
_OPPOSITES: dict[Function, Function] = {
    np.equal: np.not_equal,
    np.less: np.greater_equal,
    np.greater: np.less_equal,
}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_NOTATION: dict[Function, Callable[..., Formula]] = {
    np.sqrt: root,
    np.abs: absolute,
    np.square: squared,
    np.rint: lambda x: call("round", x),
    np.log1p: lambda x: call("log", 1 + x),
    np.expm1: lambda x: call("exp", x) - 1,
    ndtr: lambda x: call("Φ", x),
    log_ndtr: lambda x: call("log", call("Φ", x)),
    gammaln: lambda x: call("log", call("Γ", x)),
    np.floor_divide: lambda x, y: call("floor", x / y),
    np.hypot: lambda x, y: root(squared(x) + squared(y)),
    np.maximum: lambda x, y: call("max", x, y),
    np.minimum: lambda x, y: call("min", x, y),
}


class Solved(Protocol):
    """A posterior."""

    graph: Graph
    evidence: Evidence
    solution: Any

    def __getitem__(self, key: Expression, /) -> Distribution: ...


class Note:
    """A step that was taken. It is put into words only if someone asks."""

    def __init__(
        self,
        narrate: Callable[Concatenate[Board, Facts], Step],
        *facts: Facts.args,
        **named: Facts.kwargs,
    ) -> None:
        self.narrate: Callable[..., Step] = narrate
        self.facts, self.named = facts, named

    def told(self, board: Board) -> Step:
        return self.narrate(board, *self.facts, **self.named)


class Board:
    """Writes the engine's expressions as formulas that can be evaluated, and hands out letters.

    No letter looks like a name in the model, and `step` defines each before its first use. A
    letter from `let` lasts for one step, and a later step can have it only in the same role: one
    that offers the same choice of letters. One for a list or an unknown lasts to the end.
    """

    def __init__(
        self,
        post: Solved,
        marginal: Callable[[Expression], Distribution],
        shows_evidence: bool = False,
    ) -> None:
        self.post, self.marginal, self.shows_evidence = post, marginal, shows_evidence
        # What the posterior is conditional on: "data" is always all of the evidence.
        self.data: list[Formula] = [DATA] if post.evidence else []
        # The terms of the model's log density, before any rule.
        self.terms: list[Expression] = []
        # The factors of the evidence that have been worked out, with their logs.
        self.factors: list[tuple[Formula, float]] = []
        # The latest factor, Z, that was left on each set of unknowns.
        self.remainders: dict[frozenset[Variable], Formula] = {}
        # The unknowns whose conditional distributions have been shown.
        self.stated: set[Expression] = set()
        # By an unknown's name, the data that its own factor has taken in, if not all.
        self.absorbed: dict[str, list[Formula]] = {}
        # By its signature, how a term is written that the engine's own form would only obscure.
        self.spellings: dict[int, Formula] = {}
        self.laws: set[str] = set()
        # What there is to say of an unknown once the posterior is known.
        self.postscripts: dict[Expression, Note] = {}
        self._known: dict[Expression, Formula] = {}
        self._lists: dict[tuple[str | None, Any], Formula] = {}
        self._letters: dict[str, Letter] = {}
        self._named: dict[str, Formula] = {}
        self._lasting = {Symbol(name).latex for name in (*post.graph.names, "data")}
        self._in_step: set[str] = set()
        # The definitions of any functions in the sentence of this step.
        self._notes: list[Formula] = []
        self._roles: dict[str, str] = {}
        self._explained: set[Letter | str] = set()

    # Letters.

    def let(self, letters: str, value: Quantity | None = None, about: str = "") -> Formula:
        """The first free one of these letters, for a value; or an unknown's own name."""
        if isinstance(value, Variable):
            return self.formula(value)
        if isinstance(value, np.ndarray) or (isinstance(value, Constant) and not value.name):
            known = as_expression(value)
            value = self._lists.get((None, known.kind)) or known.formula()
        if isinstance(value, Letter) and value in self._lists.values():
            return value
        sides = [] if value is None else worked(self.formula(value))
        return self._new(Letter(self._free(letters), about, sides))

    def define(
        self, letters: str, about: str, meaning: Callable[[Scope], Value], *sides: Formula
    ) -> Letter:
        """A letter whose value is `meaning`, and that is claimed to equal any `sides`."""
        letter = self._new(Letter(self._free(letters), about, sides))
        letter.meaning = meaning
        return letter

    def index(self, letters: str) -> Formula:
        """A letter for a sum or an integral to run over."""
        return Symbol(self._free(letters))

    def introduce(self, variable: Variable, letters: str, about: str) -> Formula:
        """A letter for an unknown that is not in the model."""
        letter = self._new(Letter(self._free(letters, lasts=True), about))
        letter.key = variable
        self._known[variable] = self._named[variable.name] = letter
        return letter

    def keep(self, values: Constant, letters: str, about: str = "") -> Formula:
        """A letter for some numbers, wherever they appear from now on."""
        key = values.name, values.kind
        if key not in self._lists:
            name = self._free(letters, lasts=True)
            self._lists[key] = self._new(Letter(name, about, [written_out(values.value)]))
        return self._lists[key]

    def _new(self, letter: Letter) -> Letter:
        self._letters[letter.text] = letter
        return letter

    def _mentioned(self, text: str) -> list[Symbol]:
        """The letters in some words, but for those that are words too."""
        found = (self._letters.get(word) for word in _LETTER.findall(text))
        return [x for x in found if x and x.latex in self._lasting | self._in_step]

    def _free(self, letters: str, lasts: bool = False) -> str:
        taken = self._lasting | self._in_step
        taken |= {used for used, role in self._roles.items() if lasts or role != letters}
        options = [letters] if letters in self.post.graph.names else letters.split()
        primed = (name + "′" * primes for primes in itertools.count() for name in options)
        name = next(name for name in primed if Symbol(name).latex not in taken)
        self._roles[Symbol(name).latex] = letters
        (self._lasting if lasts else self._in_step).add(Symbol(name).latex)
        return name

    # Expressions and distributions.

    def formula(self, value: Quantity) -> Formula:
        """How an expression is written."""
        if isinstance(value, Formula):
            return value
        return as_expression(value).fold(self._write, self._known)

    def name(self, value: Expression) -> Formula:
        """The same, but a single datum goes by its name too."""
        is_datum = isinstance(value, Constant) and value.name
        return self._data(value) if is_datum else self.formula(value)  # type: ignore[arg-type]

    def call(self, value: Expression, name: str) -> Formula:
        """How it is written. Until `forget_names`, it then goes by this name."""
        written = self.formula(value)
        if value.children:
            self._known[value] = Symbol(name).standing_for(value_of(value))
        return written

    def forget_names(self) -> None:
        self._known = {node: x for node, x in self._known.items() if not node.children}

    def title(self, value: Expression) -> str:
        """What a sentence calls it. That defines its letter, if it has a new one."""
        shown = self.formula(value)
        self._notes += self._glossary(shown)
        if not isinstance(shown, Letter) or shown.sides or shown in self._explained:
            return shown.text
        self._explained.add(shown)
        return f"{shown} ({shown.about})"

    def unknowns(self, variables: Iterable[Variable]) -> list[Formula]:
        return [self.formula(variable) for variable in in_order(variables)]

    def renamed(self, formula: Formula, variables: Iterable[Variable]) -> Formula:
        """A formula that was written elsewhere, with this board's letters for its unknowns."""
        self.unknowns(variables)
        return formula.replaced(lambda symbol: self._named.get(symbol.text, symbol))

    def stand_in(self, distribution: Distribution) -> Distribution:
        """The distribution, with parameters that are written as they are here."""

        def shown(value: Quantity, _: int) -> Expression:
            formula = self._tabulated(self.formula(value))
            if isinstance(value, Constant) and not formula.symbols():
                return value
            return Shown(formula) if formula.value is None else as_expression(formula.value)

        return concrete(distribution.map_parameters(shown))

    def distribution(self, distribution: Distribution) -> Formula:
        """How it is written. Its value is the distribution, with numbers for its unknowns."""
        return self.stand_in(distribution).formula().standing_for(_with_numbers(distribution))

    def density_formula(self, distribution: Distribution, x: Formula) -> Formula:
        return self.with_pi(self.stand_in(distribution).density_formula(x))

    def with_pi(self, formula: Formula) -> Formula:
        """The formula, with the number π in digits if the model has an unknown of that name."""
        if not {"π", "pi"} & self.post.graph.names.keys() or PI not in formula.nodes():
            return formula
        if formula is PI:
            return as_formula(np.pi)
        return formula.rebuild(*map(self.with_pi, formula.parts)) if formula.rebuild else formula

    def _tabulated(self, formula: Formula) -> Formula:
        """A long list of cases gets a letter, which a table defines."""
        is_list = formula.rebuild is cases and formula.parts[1].rebuild is not cases
        if not is_list or len(formula.text) <= _LONGEST_LINE:
            return formula
        if (None, formula.text) not in self._lists:
            self._lists[None, formula.text] = ByCases(self._free("q r θ", lasts=True), formula)
        return self._lists[None, formula.text]

    def _write(self, node: Expression, *parts: Formula) -> Formula:
        if isinstance(node, Shown):
            return node.shown
        if isinstance(node, Variable):
            return self._unknown(node)
        if isinstance(node, Constant):
            return self._constant(node)
        if is_call(node, np.maximum) and is_constant(node.children[1], TINY):
            return parts[0]
        if plainer := self._logic(node, parts):
            return plainer
        if _is_spread(node):
            return self.as_number(node.children[0]).standing_for(value_of(node))
        if is_call(node, np.multiply) and 0 in (parts[0].value, parts[1].value):
            return as_formula(0)
        if is_call(node, *ARITHMETIC):
            parts = tuple(map(self.as_number, node.children))
        if is_call(node, np.multiply) and parts[0].value is None and parts[1].value is not None:
            parts = parts[::-1]
        if (
            is_call(node, np.divide)
            and parts[1].rebuild is operator.pow
            and parts[1].parts[1].value == -1
        ):
            formula = parts[0] * parts[1].parts[0]
        elif isinstance(node, Call):
            formula = _NOTATION.get(node.function, node.write)(*parts)
        elif isinstance(node, Total) and node.operation is np.add:
            formula = self._sum(node)
        elif isinstance(node, Answer) and node.method in _TAILS:
            draw = self.distribution(node.distribution)
            formula = template(
                "P({})", None, infix(draw, _TAILS[node.method], parts[0], Binding.RELATION)
            )
        elif isinstance(node, OfDistribution):
            other = node.with_parts(self.stand_in(node.distribution), *node.arguments)
            formula = other.write(*parts)
        elif isinstance(node, Index) and node.positions is not None and node.positions.ndim:
            formula = template("{}[{}]", None, parts[0], self._members(node))
        elif isinstance(node, Index) and isinstance(table := node.children[0], Constant):
            formula = node.write(
                self.keep(table, "c g h k") if not parts[0].symbols() else parts[0], parts[1]
            )
        else:
            formula = node.write(*parts)
        if formula.rebuild is cases and [x.value for x in formula.parts[1:]] == [1, 0]:
            formula = call("I", formula.parts[0])
        if len(formula.text) > _LONGEST_FORMULA * (10 if formula.rebuild is cases else 1):
            formula = template("(…)", None)
        if isinstance(node, LogDensity | LogMass | Indicator | Sealed):
            # A term is a log, but is written as the factor itself.
            return formula.standing_for(factor_of(node))
        is_computed = isinstance(node, Call) and (formula.meaning or isinstance(formula, Symbol))
        return formula if is_computed else formula.standing_for(value_of(node))

    def _logic(self, node: Expression, parts: Sequence[Formula]) -> Formula | None:
        """Events as a person writes them: with no "not", and none that the data have settled."""
        truths = [{"True": True, "False": False}.get(part.text) for part in parts]
        if is_call(node, np.where) and truths[0] is not None:
            return parts[1 if truths[0] else 2]
        if is_call(node, np.logical_and, np.logical_or) and truths != [None, None]:
            known = int(truths[0] is None)
            return parts[1 - known if truths[known] == is_call(node, np.logical_and) else known]
        if is_call(node, np.not_equal) and _is_flag(node.children[0]) and parts[1].value == 0:
            return infix(parts[0], " = ", 1, Binding.RELATION)
        if is_call(node, np.logical_not, np.invert) and is_call(node.children[0], *_OPPOSITES):
            inner: Any = node.children[0]
            return self.formula(Call(_OPPOSITES[inner.function], *inner.children))
        if is_call(node, np.subtract) and parts[0].value == 1 and node.children[1].is_event:
            return call("I", self.formula(~node.children[1]))
        return None

    def _sum(self, node: Total) -> Formula:
        (rows,) = node.children
        if _is_list(rows):
            return reduce(operator.add, map(self.as_number, rows.children))
        if _is_spread(rows) and not (rows.children[0].shape or node.shape):
            return len(rows) * self.as_number(rows.children[0])
        return node.write(self.as_number(rows))

    def as_number(self, node: Expression) -> Formula:
        """How it is written in arithmetic, where an event counts as 1 or 0."""
        shown = self.formula(node)
        return call("I", shown) if node.is_event and node.variables else shown

    def weights(self, counts: Expression) -> Formula:
        """How the number of times that each row counts is written."""
        if isinstance(counts, Constant) and counts.shape:
            return self.keep(counts, "w", "how many times each row counts")
        return self.as_number(counts)

    def _unknown(self, variable: Variable) -> Formula:
        """The engine names a part of an unknown as `u[0]`, and any other of its own in words."""
        name = variable.name
        if name in self.post.graph.names or name.partition("[")[0] in self.post.graph.names:
            self._named[name] = Symbol(name, variable)
            return self._named[name]
        whole, bracket, rest = name.partition("[")
        if bracket and whole in self._named and rest.endswith("]"):
            member = template("{}[{}]", None, self._named[whole], words(rest[:-1]))
            return member.standing_for(value_of(variable))
        if name == "prediction" or name.startswith("new "):
            return self._named.get(name) or self.introduce(variable, "ỹ", f"the {name}")
        if name.startswith("subtotal "):
            letter = "t" + name.removeprefix("subtotal ")
            return self._named.get(name) or self.introduce(variable, letter, "a subtotal")
        return self._named.get(name) or self.introduce(variable, "u v z", f"the {name}")

    def _constant(self, node: Constant) -> Formula:
        if node.name and node.shape:
            return self._data(node)
        shown = as_formula(node.value)
        is_long = node.ndim > 1 or (node.shape and len(shown.text) > _LONGEST_LIST)
        if (None, node.kind) in self._lists or not node.shape:
            return self._lists.get((None, node.kind), shown)
        if not is_long:
            return shown
        if node.ndim > 1:
            return self.keep(node, "C A" if _is_symmetric(node.value) else "X A")
        return self.keep(node, "c g h k")

    def _data(self, node: Constant) -> Formula:
        """Data go by their name, and only some of them, or others in their place, by a prime."""
        name = str(node.name)
        if name.partition("[")[0] not in self.post.graph.names:
            return self.keep(node, "n k", f"the {name}")
        batches = [x for v, own in self.post.evidence.data.items() if v.name == name for x in own]
        if any(
            len(batches) > 1 or not each.is_exact or not np.array_equal(each.lower, node.value)
            for each in batches
        ):
            about = f"the numbers that one factor of the likelihood takes from {name}"
            if not all(each.is_exact for each in batches):
                about = f"the values of {name} that are exact"
            elif any(each.unseen.any() for each in batches):
                about = f"the values of {name} that were seen"
            return self.keep(node, name, about)
        symbol = Symbol(name, node)
        symbol.meaning = lambda _: node.value
        return symbol

    def _members(self, node: Index) -> Formula:
        labels = node.children[0].labels
        shown = np.fromiter(labels, object)[node.positions] if labels else node.positions
        if shown.shape == (1,):
            return as_formula(shown[0])
        if not labels and shown.ndim == 1 and len(shown) > 2 and np.all(np.diff(shown) == 1):
            return template("{}, …, {}", None, shown[0], shown[-1])
        if len(as_formula(shown).text) <= _LONGEST_LIST:
            return as_formula(shown)
        key = Constant(node.positions, f"members of {labels}")
        letter: Any = self.keep(key, "g h", "the member for each row")
        letter.sides = [as_formula(shown).standing_for(letter.meaning)]
        return letter

    # Lines.

    def posterior(self, subject: Quantity, conditions: Iterable[Variable] = ()) -> Formula:
        """p(subject | conditions, data)"""
        return density(self.formula(subject), [*self.unknowns(conditions), *self.data])

    def total(self, variables: Collection[Variable], term: Formula) -> Formula:
        """The term, summed over those unknowns that are discrete and integrated over the rest."""
        for is_sum in (False, True):
            if own := [variable for variable in variables if variable.is_discrete == is_sum]:
                term = averaged_over(symbols(self.unknowns(own)), term, is_sum)
        return term

    def of(self, operator: str, subject: Quantity) -> Formula:
        """P(event | data), or else a summary such as E[x | data]."""
        inside = given(self.formula(subject), self.data)
        return template("P({})" if operator == "P" else operator + "[{}]", None, inside)

    def distributed(
        self,
        subject: Expression,
        distribution: Distribution,
        *spellings: Formula,
        seen: list[Formula] | None = None,
    ) -> Formula:
        """subject | the distribution's unknowns, data ~ spellings = distribution.

        If the distribution follows from only some of the data, or none, `seen` says which. The
        engine's own spelling is left out where there is another and it is not all numbers.
        """
        conditions = self.unknowns(parents(distribution))
        name = given(self.formula(subject), [*conditions, *(self.data if seen is None else seen)])
        if seen is None:
            self.stated.add(subject)
        else:
            self.absorbed[str(subject)] = seen
        if seen is None and not conditions and subject in self.post.graph.priors:
            name = name.standing_for(lambda _: self.post[subject])
        if spellings and distribution.shape and not conditions:
            numbers = concrete(distribution).formula()
            spellings = (*spellings, *[numbers] * (len(numbers.text) < _LONGEST_LINE))
        if spellings and (conditions or distribution.shape):
            hidden = spellings[-1].standing_for(_with_numbers(distribution))
            return Claim("~", [name, *spellings, hidden])
        return Claim("~", [name, *spellings, self.distribution(distribution)])

    def factor(
        self, removed: Iterable[Variable], others: Iterable[Variable], log: float
    ) -> Formula:
        """What is left when unknowns are integrated out: Z, or p(data) if it is all of that.

        `log` is its log, which counts only where it holds no `others`.
        """
        removed, others = in_order(removed), in_order(others)
        name = self.renamed(marginal_likelihood(symbols(removed), others), [*removed, *others])
        if others:
            self.remainders[frozenset(others)] = name
            return name
        is_proper = all(prior.is_proper for prior in self.post.graph.priors.values())
        if (
            is_proper
            and self.data
            and abs(log - self.post.solution.log_total) < 1e-12 * (1 + abs(log))
        ):
            name = density(DATA)
        self.factors.append((name.standing_for(lambda _: from_log(log)), log))
        return self.factors[-1][0]

    def step(self, sentence: str, *lines: Formula) -> Step:
        """The step, with each letter defined ahead of the first line that has it.

        A letter may be given as a line, to be defined at that place.
        """
        written, self._notes = self._notes, []
        defined: set[Letter] = set()
        are_short = False

        def write(line: Formula, is_short: bool = False, mentioned: Sequence[Symbol] = ()) -> None:
            nonlocal are_short
            for symbol in [*mentioned, *line.symbols()]:
                if isinstance(symbol, Letter) and symbol not in defined | self._explained:
                    defined.add(symbol)
                    own = symbol.definition(self.post.graph.names)
                    has_letters = any(isinstance(each, Letter) for each in own.symbols())
                    write(
                        own,
                        not (symbol.about or has_letters or isinstance(symbol, ByCases)),
                        self._mentioned(symbol.about),
                    )
            if isinstance(line, Symbol):
                return
            notes = self._glossary(line)
            is_beside = is_short and are_short and not notes
            if is_beside and len(written[-1].text + line.text) < _LONGEST_LINE:
                line = side_by_side(written.pop(), line)
            written.extend([*notes, line])
            are_short = is_short

        for line in [*[x for x in self._mentioned(sentence) if x.latex in self._lasting], *lines]:
            write(line)
        self._explained |= {letter for letter in defined if letter.latex in self._lasting}
        self._in_step.clear()
        self.laws.update(line.text for line in lines if " ~ " in line.text)
        return Step(self._with_conventions(sentence, written), *written)

    def _with_conventions(self, sentence: str, lines: list[Formula]) -> str:
        """The sentence, and how to read each family that the lines are the first to have."""
        used = dict.fromkeys(re.findall(r"(\w+)\(", " ".join(line.text for line in lines)))
        new = [name for name in used if name in CONVENTIONS and name not in self._explained]
        self._explained.update(new)
        if not new:
            return sentence
        return " ".join([f"{sentence.rstrip('.:')}.", *[CONVENTIONS[name] for name in new]])

    def _glossary(self, line: Formula) -> list[Formula]:
        used = {
            node.text.partition("(")[0]: len(node.parts)
            for node in line.nodes()
            if "(" in node.text and node.rebuild
        }
        new = [name for name in GLOSSARY if name in used and name not in self._explained]
        self._explained.update(new)
        dot = template("·", None)
        heads = [choose(dot, dot) if x == "C" else call(x, *[dot] * used[x]) for x in new]
        return [equal(head, words(GLOSSARY[name])) for head, name in zip(heads, new, strict=True)]


class Shown(Variable):
    """A formula in the place of a distribution's parameter."""

    def __init__(self, shown: Formula) -> None:
        super().__init__(shown.text)
        self.shown = shown

    def write(self, *parts: Formula) -> Formula:
        return self.shown


def family(kind: Any, *parameters: Formula | float) -> Formula:
    """A family with formulas for its parameters, as in Beta(α + a, β + b)."""
    parts = [as_formula(each) for each in parameters]
    shown: Formula = kind.unchecked(*map(Shown, parts)).formula()
    return shown.standing_for(
        lambda scope: kind.unchecked(*[np.asarray(x.evaluate(scope), float)[()] for x in parts])
    )


def _is_list(value: Expression) -> bool:
    """Whether it is written out in brackets, which after a Σ would read as what is summed over."""
    return isinstance(value, Stack) and value.ndim == 1 and len(value) <= MOST_NAMED


def _is_symmetric(values: Array) -> bool:
    return values.shape == values.T.shape and np.allclose(values, values.T)


def _is_spread(value: Expression) -> bool:
    """Whether it only adds zeros, to repeat a value for each row."""
    zeros = value.children[1] if is_call(value, np.add) else None
    return isinstance(zeros, Constant) and not zeros.name and not np.any(zeros.value)


def _is_flag(value: Expression) -> bool:
    return value.range == (0, 1) and is_always_whole(value)


def is_opaque(expression: Expression) -> bool:
    """Whether it holds a fit or an integral that only the engine's own arrays can spell out."""
    return any(".conditionals." in type(node).__module__ for node in expression.nodes())


def value_of(quantity: Expression | Numbers) -> Callable[[Scope], Value]:
    """The engine's own value for an expression, for a formula to be checked against."""
    expression = as_expression(quantity)

    def at(scope: Scope) -> Value:
        try:
            values = {v: np.asarray(scope[v])[..., None] for v in expression.variables}
        except KeyError:
            raise NoValueError(expression) from None
        return Points(values)[expression][..., 0][()]

    return at


def factor_of(term: Expression) -> Callable[[Scope], Value]:
    """The same for the factor whose log is the term, row by row."""
    logs = value_of(term)
    return lambda scope: from_log(logs(scope))


def _with_numbers(distribution: Distribution) -> Callable[[Scope], Distribution]:
    return lambda scope: distribution.map_parameters(lambda value, _: value_of(value)(scope) * 1.0)
