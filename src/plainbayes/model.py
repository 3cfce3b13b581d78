"""The model: named unknowns, each with a distribution that may depend on earlier ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from plainbayes.display.formulas import Formula
from plainbayes.distributions import Distribution
from plainbayes.distributions.symbolic import Group, is_fraction_of_count
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, Operand, as_expression, has_unknowns
from plainbayes.inference import narration
from plainbayes.inference.evidence import Evidence, Fact, with_more
from plainbayes.inference.graph import Graph, no_such_name
from plainbayes.inference.point_masses import with_most_point_masses
from plainbayes.inference.posterior import Posterior


class _NoSuchNameError(PlainBayesError, AttributeError):
    """So that `hasattr` works on a model."""


class Model:
    """Declare unknowns by assignment, and then ask for the posterior with `given`.

    Parameters
    ----------
    tol
        The largest error to accept, in posterior standard deviations. By default the aim is 1e-6
        (1e-3 with over three coupled continuous unknowns), and only an error over 1e-2 raises.

    Examples
    --------
    >>> import plainbayes as pb
    >>> m = pb.Model()
    >>> m.rate = pb.Gamma(2, rate=1)
    >>> m.goals = pb.Poisson(m.rate)
    >>> m.given(goals=[4, 1])["rate"]
    Gamma(7, rate=3)
    """

    _graph: Graph

    def __init__(self, tol: float | None = None) -> None:
        if tol is not None and not (isinstance(tol, int | float) and 0 < tol < 1):
            raise PlainBayesError(f"tol must be between 0 and 1, such as 1e-4, and not {tol!r}.")
        vars(self)["_graph"] = Graph({}, {}, tol)

    def given(self, /, *facts: Fact, **data: Any) -> Posterior:
        """The posterior given events, `LogLikelihood`s and data by name; with none, the prior."""
        graph = self._graph.copy()
        evidence = with_more(Evidence({}), graph, facts, data)
        return with_most_point_masses(Posterior, graph, evidence)

    def __setitem__(self, name: str, value: Distribution | Group | Operand) -> None:
        if not isinstance(name, str) or not name:
            raise PlainBayesError(f"A name must be text, and not {name!r}.")
        if name in self._graph.names:
            raise PlainBayesError(
                f"{name} is already declared, and a name is bound once. "
                "Use another name, or a new Model."
            )
        graph = self._graph
        if is_fraction_of_count(value):
            self[f"{name}_count"] = value.base
            value = value.scaled(self[f"{name}_count"])
        if has_unknowns(value):
            graph.names[name] = graph.owned(as_expression(value))
        else:
            graph.names[name] = graph.declare(name, value)

    def __setattr__(self, name: str, value: Distribution | Group | Operand) -> None:
        if hasattr(Model, name) or name.startswith("_"):
            raise PlainBayesError(
                f'm.{name} is taken by the model itself. Write m["{name}"] instead.'
            )
        self[name] = value

    def __getitem__(self, name: str) -> Expression:
        return self._graph.find(str(name))

    def __getattr__(self, name: str) -> Expression:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._graph.names:
            raise _NoSuchNameError(no_such_name(name, self._graph.names))
        return self._graph.names[name]

    def __contains__(self, name: object) -> bool:
        return name in self._graph.names

    def __iter__(self) -> Iterator[str]:
        return iter(self._graph.names)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._graph.names]

    def __copy__(self) -> Model:
        """A model with the same unknowns, to which others can be added separately."""
        other = Model()
        vars(other)["_graph"] = self._graph.copy()
        return other

    def _lines(self) -> list[Formula]:
        return narration.declarations(self._graph)

    def __repr__(self) -> str:
        return "\n".join(line.text for line in self._lines()) or "Model()"

    def _repr_latex_(self) -> str:
        rows = r" \\ ".join("&" + line.latex for line in self._lines())
        return rf"\begin{{align*}} {rows} \end{{align*}}"
