"""A posterior on one page: the model, its table, the checks, the plots and the derivation."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from plainbayes.display import page, plots
from plainbayes.display.tables import Table
from plainbayes.errors import PlainBayesError
from plainbayes.inference import explanation
from plainbayes.inference.checks.calibration import Check
from plainbayes.inference.checks.loo import Loo
from plainbayes.inference.checks.sensitivity import Sensitivity
from plainbayes.inference.narration.problem import declarations
from plainbayes.inference.plots import plot
from plainbayes.inference.queries import Queries

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_UNKNOWNS = 9


def report(post: Queries, title: str) -> str:
    """A check or a plot that cannot be made for this model leaves a note in its place."""
    model = "; ".join(line.text for line in declarations(post.graph))
    blocks: list[str | Table] = [f"The model: {model}.", post.summary()]
    drawings: list[Callable[[Axes], object]] = [
        partial(_draw_unknown, post, name) for name in post.names[:_MOST_UNKNOWNS]
    ]
    kinds: list[Callable[[Queries], Check | Loo | Sensitivity]] = [Check, Loo]
    checks: list[Callable[[Axes], object]] = []
    notes = []
    for kind in kinds * bool(post.evidence.data) + [Sensitivity] * bool(post.evidence):
        try:
            found = kind(post)
        except PlainBayesError as refusal:
            notes.append(f"Note: A check was not made. {refusal}")
            continue
        is_alarm = isinstance(found, Check) and not found.passed
        blocks += ["Note: " * is_alarm + found.answer, found]
        checks.append(found.plot)
    figures = []
    for group in [each for each in (drawings, checks) if each]:
        panels = plots.panels(len(group))
        figures.append(cast("Figure", panels[0].figure))
        for draw, ax in zip(group, panels, strict=True):
            try:
                draw(ax)
            except PlainBayesError as refusal:
                ax.remove()
                notes.append(f"Note: A plot was not drawn. {refusal}")
    return page.report(
        title, [*blocks, *dict.fromkeys(notes)], figures, explanation.explain(post, None)
    )


def _draw_unknown(post: Queries, name: str, ax: Axes) -> None:
    plot(post, name, ax=ax)
