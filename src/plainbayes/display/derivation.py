"""The steps that led to an answer, as text, LaTeX, Markdown and HTML."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator

from plainbayes.display.formulas import Formula, escape_latex
from plainbayes.display.latex import portable
from plainbayes.display.statements import FormulaTable
from plainbayes.display.text import Printer, printable

_LINE_WIDTH = 100


class Step:
    """One step: what was done and why, in `words`, and the `formulas` that result."""

    __slots__ = ("formulas", "words")

    def __init__(self, words: str, *formulas: Formula) -> None:
        self.words, self.formulas = words, formulas

    @property
    def sentence(self) -> str:
        """The words, with the punctuation that leads on to the formulas or ends the step."""
        words = printable(self.words)
        if words.endswith((":", ".", "?")):
            return words
        return words + (":" if self.formulas else ".")

    def __repr__(self) -> str:
        return " ".join([self.sentence, "; ".join(formula.text for formula in self.formulas)])


class Derivation:
    """Numbered steps. They print as text, and are typeset in a notebook.

    Examples
    --------
    >>> print(Derivation([Step("Update x", template("x ~ Beta(9, 3)", None))]))
    1. Update x:
         x ~ Beta(9, 3)
    """

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self.steps = tuple(steps)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __add__(self, other: Iterable[Step]) -> Derivation:
        return Derivation([*self, *other])

    def __radd__(self, other: Iterable[Step]) -> Derivation:
        return Derivation([*other, *self])

    def __contains__(self, text: str) -> bool:
        return text in str(self) or any(text in step.sentence for step in self)

    def __repr__(self) -> str:
        lines = []
        for count, step in enumerate(self, 1):
            indent = " " * len(f"{count}. ")
            lines += textwrap.wrap(
                f"{count}. {step.sentence}",
                _LINE_WIDTH,
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
            for formula in step.formulas:
                is_table = isinstance(formula, FormulaTable)
                rows = formula.text.split("\n") if is_table else [printable(formula.text)]
                lines += [f"{indent}  {row}".rstrip() for row in rows]
        return "\n".join(lines)

    def latex(self) -> str:
        """An `enumerate` environment, for a document that loads amsmath."""
        lines = [r"\begin{enumerate}\allowdisplaybreaks"]
        for step in self:
            lines.append(r"\item{} " + escape_latex(step.sentence))
            if step.formulas:
                rows = " \\\\\n".join(rf"& \qquad {formula.latex} &" for formula in step.formulas)
                lines += [r"\begin{flalign*}", rows, r"\end{flalign*}"]
        return portable("\n".join([*lines, r"\end{enumerate}"]))

    def markdown(self) -> str:
        """A numbered list, with the formulas between dollar signs."""
        blocks = []
        for count, step in enumerate(self, 1):
            words = re.sub(r"[\\`*_\[\]<>&#~!|]", r"\\\g<0>", step.sentence)
            # In a span of its own, a dollar sign cannot pair up with another.
            blocks.append(f"{count}. " + words.replace("$", r"<span>\$</span>"))
            blocks += [f"    $\\displaystyle {formula.latex}$" for formula in step.formulas]
        return "\n\n".join(blocks)

    def html(self) -> str:
        """An ordered list with the formulas in MathML, which needs no script and no network."""
        import html

        from plainbayes.display.mathml import mathml

        lines = ['<ol class="derivation">']
        for step in self:
            formulas = "".join(f"<div>{mathml(formula)}</div>" for formula in step.formulas)
            lines.append(f"<li><p>{html.escape(step.sentence)}</p>{formulas}</li>")
        return "\n".join([*lines, "</ol>"])

    def _repr_latex_(self) -> str:
        return self.latex()

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def _repr_pretty_(self, printer: Printer, cycle: bool) -> None:
        printer.text(str(self))
