"""The steps that led to an answer, as text, LaTeX, Markdown and HTML."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator

from plainbayes.display.formulas import Formula, Symbol
from plainbayes.display.latex import breakable, escape_latex, portable, spelt
from plainbayes.display.statements import Claim, FormulaTable
from plainbayes.display.text import Printer, printable

# The characters in a line of text, and about as many as fit across a page of LaTeX.
_LINE_WIDTH, _PAGE_WIDTH = 100, 66
# A list, unlike a display, lets TeX break a formula that is still too wide.
_FORMULAS = (
    r"\begin{list}{}{\leftmargin=3em \itemindent=-2em \itemsep=2pt \parsep=0pt "
    r"\lineskiplimit=3pt \lineskip=3pt}"
)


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


def _broken(formula: Formula, width: int) -> list[Formula]:
    return formula.lines(width) if isinstance(formula, Claim) else [formula]


def _item(formula: Formula) -> str:
    rows = (rf"$\displaystyle {breakable(row.latex)}$" for row in _broken(formula, _PAGE_WIDTH))
    return r"\item " + " \\\\\n".join(rows)


class Derivation:
    """Numbered steps. They print as text, and are typeset in a notebook.

    Examples
    --------
    >>> from plainbayes.display.formulas import template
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
        return text in str(self) or any(text in repr(step) for step in self)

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
                first, *rest = map(printable, _broken(formula, _LINE_WIDTH - len(indent) - 2))
                rows = [first, *[f"   {row}" for row in rest]]
                if isinstance(formula, FormulaTable):
                    rows = formula.text.split("\n")
                lines += [f"{indent}  {row}".rstrip() for row in rows]
        return "\n".join(lines)

    def _typeset(self) -> list[tuple[Step, str]]:
        """Each step with its sentence, in which a name such as mu is spelt as in the formulas."""
        nodes = (node for step in self for line in step.formulas for node in line.nodes())
        names = {node.text for node in nodes if isinstance(node, Symbol)}
        return [(step, spelt(step.sentence, names)) for step in self]

    def latex(self) -> str:
        """An `enumerate` environment, for a document that loads amsmath."""
        lines = [r"\begin{enumerate}\raggedright"]
        for step, sentence in self._typeset():
            lines.append(r"\item{} " + escape_latex(sentence))
            if step.formulas:
                lines += [_FORMULAS, *map(_item, step.formulas), r"\end{list}"]
        return portable("\n".join([*lines, r"\end{enumerate}"]))

    def markdown(self) -> str:
        """A numbered list, with the formulas between dollar signs."""
        blocks = []
        for count, (step, sentence) in enumerate(self._typeset(), 1):
            words = re.sub(r"[\\`*_\[\]<>&#~!|]", r"\\\g<0>", sentence)
            # In a span of its own, a dollar sign cannot pair up with another.
            blocks.append(f"{count}. " + words.replace("$", r"<span>\$</span>"))
            blocks += [f"    $\\displaystyle {formula.latex}$" for formula in step.formulas]
        return "\n\n".join(blocks)

    def html(self) -> str:
        """An ordered list with the formulas in MathML, which needs no script and no network."""
        import html

        from plainbayes.display.mathml import mathml

        lines = ['<ol class="derivation">']
        for step, sentence in self._typeset():
            formulas = "".join(
                f'<div style="margin: 0.4em 0">{mathml(formula)}</div>' for formula in step.formulas
            )
            lines.append(f"<li><p>{html.escape(sentence)}</p>{formulas}</li>")
        return "\n".join([*lines, "</ol>"])

    def _repr_latex_(self) -> str:
        return self.latex()

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def _repr_pretty_(self, printer: Printer, cycle: bool) -> None:
        printer.text(str(self))
