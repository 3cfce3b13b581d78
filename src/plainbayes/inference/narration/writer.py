"""Writing the engine's expressions and distributions as formulas that can be evaluated."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import gammaln, log_ndtr, ndtr

from plainbayes.display.formulas import (
    Binding,
    Formula,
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
from plainbayes.display.statements import ByCases, Letter, worked
from plainbayes.distributions import Distribution
from plainbayes.distributions.parametric.notation import PI, absolute, root, squared
from plainbayes.distributions.symbolic import Answer, OfDistribution, concrete
from plainbayes.expressions import (
    Call,
    Constant,
    Expression,
    Index,
    Total,
    Variable,
    as_expression,
    in_order,
)
from plainbayes.expressions.calls import Stack, is_call, is_constant, properties_of
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.expressions.operations import ARITHMETIC, COMPARISONS, Function
from plainbayes.inference.evidence import Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.narration.letters import Letters
from plainbayes.inference.narration.notation import MOST_NAMED, has_value, written_out
from plainbayes.inference.narration.values import factor_of, value_of, with_numbers
from plainbayes.inference.terms import Indicator, LogDensity, LogMass, Sealed
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.tolerances import TINY

Quantity = Formula | Expression | Numbers

_LONGEST_LIST, _LONGEST_FORMULA, _LONGEST_CASES = 18, 300, 60
_TAILS = {"cdf": " ≤ ", "sf": " > "}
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


class Writer:
    """Writes one derivation's quantities, with letters for those that the model does not name."""

    def __init__(self, graph: Graph, evidence: Evidence) -> None:
        self._names, self._evidence = graph.names, evidence
        self._letters = Letters(graph.names)
        self._known: dict[Expression, Formula] = {}
        self._lists: dict[tuple[str | None, Hashable], Formula] = {}
        self._named: dict[str, Formula] = {}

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
        return self._letters.new(letters, about, sides)

    def define(
        self, letters: str, about: str, meaning: Callable[[Scope], Value], *sides: Formula
    ) -> Letter:
        """A letter whose value is `meaning`, and that is claimed to equal any `sides`."""
        letter = self._letters.new(letters, about, sides)
        letter.meaning = meaning
        return letter

    def index(self, letters: str) -> Formula:
        """A letter for a sum or an integral to run over."""
        return Symbol(self._letters.free(letters))

    def introduce(self, variable: Variable, letters: str, about: str) -> Formula:
        """A letter for an unknown that is not in the model."""
        letter = self._letters.new(letters, about, lasts=True)
        letter.key = variable
        self._known[variable] = self._named[variable.name] = letter
        return letter

    def keep(self, values: Constant, letters: str, about: str = "") -> Formula:
        """A letter for some numbers, wherever they appear from now on."""
        key = values.name, values.kind
        if key not in self._lists:
            sides = [written_out(values.value)]
            self._lists[key] = self._letters.new(letters, about, sides, lasts=True)
        return self._lists[key]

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

    def unknowns(self, variables: Iterable[Variable]) -> list[Formula]:
        return [self.formula(variable) for variable in in_order(variables)]

    def renamed(self, formula: Formula, variables: Iterable[Variable]) -> Formula:
        """A formula that was written elsewhere, with this writer's letters for its unknowns."""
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
        return self.stand_in(distribution).formula().standing_for(with_numbers(distribution))

    def density_formula(self, distribution: Distribution, x: Formula) -> Formula:
        return self.with_pi(self.stand_in(distribution).density_formula(x))

    def with_pi(self, formula: Formula) -> Formula:
        """The formula, with the number π in digits if the model has an unknown of that name."""
        if not {"π", "pi"} & self._names.keys() or PI not in formula.nodes():
            return formula
        if formula is PI:
            return as_formula(np.pi)
        return formula.rebuild(*map(self.with_pi, formula.parts)) if formula.rebuild else formula

    def as_number(self, node: Expression) -> Formula:
        """How it is written in arithmetic, where an event counts as 1 or 0."""
        shown = self.formula(node)
        return call("I", shown) if node.is_event and node.variables else shown

    def weights(self, counts: Expression) -> Formula:
        """How the number of times that each row counts is written."""
        if isinstance(counts, Constant) and counts.shape:
            return self.keep(counts, "w", "how many times each row counts")
        return self.as_number(counts)

    def _tabulated(self, formula: Formula) -> Formula:
        """A long list of cases gets a letter, which a table defines."""
        is_list = formula.rebuild is cases and formula.parts[1].rebuild is not cases
        if not is_list or len(formula.text) <= _LONGEST_CASES:
            return formula
        if (None, formula.text) not in self._lists:
            self._lists[None, formula.text] = ByCases(
                self._letters.free("q r θ", lasts=True), formula
            )
        return self._lists[None, formula.text]

    def _write(self, node: Expression, *parts: Formula) -> Formula:
        if isinstance(node, Shown):
            return node.shown
        if isinstance(node, Variable):
            return self._unknown(node)
        if isinstance(node, Constant):
            return self._constant(node)
        if isinstance(node, Indicator):
            return call("log", call("I", parts[0]))
        if isinstance(node, Sealed) and not node.shown:
            return parts[0]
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
        if isinstance(node, LogDensity | LogMass | Sealed):
            # These write the factor whose log they are.
            return call("log", formula.standing_for(factor_of(node)))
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
            return has_value(parts[0], 1)
        if is_call(node, np.logical_not, np.invert) and is_call(node.children[0], *COMPARISONS):
            inner = node.children[0]
            opposite = properties_of(inner).opposite
            return opposite and self.formula(Call(opposite, *inner.children))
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

    def _unknown(self, variable: Variable) -> Formula:
        """The engine names a part of an unknown as `u[0]`, and any other of its own in words."""
        name = variable.name
        if name in self._names or name.partition("[")[0] in self._names:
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
        if name.partition("[")[0] not in self._names:
            return self.keep(node, "n k", f"the {name}")
        batches = [x for v, own in self._evidence.data.items() if v.name == name for x in own]
        if any(
            len(batches) > 1 or not each.is_exact or not np.array_equal(each.lower, node.value)
            for each in batches
        ):
            about = f"the numbers that one factor of the likelihood takes from {name}"
            if not all(each.is_exact for each in batches):
                about = f"the values of {name} that are exact"
            elif any(each.unseen.any() for each in batches):
                about = f"the values of {name} that were seen"
            elif any(np.isnan(each.lower).any() for each in batches):
                about = f"{name}, with a row's unseen cells as one that has the remaining trials"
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
