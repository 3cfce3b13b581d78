"""Formulas as MathML, which browsers typeset with no script and no network."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from xml.etree.ElementTree import tostring

from plainbayes.display.formulas import Formula
from plainbayes.display.latex import escape_latex
from plainbayes.display.statements import FormulaTable
from plainbayes.display.text import printable

_UNESCAPED = {escape_latex(sign): sign for sign in "&%$#_{}\\^~<>|"}
_ESCAPE = re.compile("|".join(map(re.escape, _UNESCAPED)))
_UPRIGHT_TEXT = re.compile(rf"\\(?:text|mathrm)\{{((?:{_ESCAPE.pattern}|[^{{}}\\])*)\}}")


def mathml(formula: Formula) -> str:
    """The formula as one `<math>` element, or a table of them."""
    from latex2mathml.converter import convert_to_element

    if isinstance(formula, FormulaTable):
        return _table(formula)

    # The converter neither undoes LaTeX's escapes nor makes HTML's, so it never sees the text.
    texts: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        texts.append(_ESCAPE.sub(lambda escape: _UNESCAPED[escape[0]], match[1]))
        return rf"\text{{@{len(texts) - 1}}}"

    math = convert_to_element(_UPRIGHT_TEXT.sub(set_aside, formula.latex))
    for node in math.iter():
        text = html.unescape(node.text or "")
        if node.tag == "mtext" and re.fullmatch(r"@\d+", text):
            text = printable(texts[int(text[1:])]).replace(" ", "\N{NO-BREAK SPACE}")
        elif text == "~":  # The converter's `\sim`, which browsers would not space as a relation.
            node.tag, text = "mo", "\N{TILDE OPERATOR}"
        elif text == "\N{MACRON}":  # Browsers draw this one as a speck.
            text, node.attrib = "\N{OVERLINE}", {}
        node.text = text
    math.attrib = {"displaystyle": "true"}
    return tostring(math, encoding="unicode", method="html")


def _table(table: FormulaTable) -> str:
    def row(cells: Sequence[Formula], tag: str) -> str:
        sides = ["left"] * table.keys + ["right"] * (len(cells) - table.keys)
        style = "padding: 0.2em 0.7em; vertical-align: baseline" + "; border-bottom: 1px solid" * (
            tag == "th"
        )
        each = [
            f'<{tag} style="text-align: {side}; {style}">{mathml(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        ]
        return f"<tr>{''.join(each)}</tr>"

    body = "".join(row(cells, "td") for cells in table.rows)
    head = f"<thead>{row(table.header, 'th')}</thead>"
    return f'<table style="border-collapse: collapse">{head}<tbody>{body}</tbody></table>'
