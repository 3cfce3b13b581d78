"""LaTeX that pdfLaTeX can compile, whatever signs and scripts users' text holds."""

from __future__ import annotations

import re
import unicodedata

from plainbayes.display.formulas import COMMANDS

_IN_MATHS = COMMANDS | {
    "Σ": r"\Sigma",
    "µ": r"\mu",
    "ς": r"\varsigma",
    "ϕ": r"\phi",
    "ᵀ": r"{}^\top",
    "√": r"\surd",
    "→": r"\to",
    "←": r"\leftarrow",
    "↑": r"\uparrow",
    "↓": r"\downarrow",
    "⁻": "{}^-",
    **{sign: f"{{}}^{digit}" for digit, sign in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{sign: f"{{}}_{digit}" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}
# The accents and the other signs that LaTeX's default fonts have.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_IN_TEXT = "£€¥¢§¶©®™°±÷¼½¾¡¿ßæÆœŒøØłŁ–—‘’“”•‰\N{NO-BREAK SPACE}"
# Brackets that grow, around something no taller than a line.
_LOW_BRACKETS = re.compile(
    r"\\left\(((?:(?!\\(?:left|right|frac|binom|sum|prod|int|sqrt|begin)[^a-z]).)*)\\right\)"
)


def breakable(latex: str) -> str:
    """The same formula, which TeX may also break at a comma or an "if", and inside brackets."""
    count = 1
    while count:
        latex, count = _LOW_BRACKETS.subn(r"(\1)", latex)
    return re.sub(r", |(?=\\text\{ if \})", r"\g<0>\\penalty300 ", latex)


def portable(latex: str) -> str:
    """The same LaTeX, with commands for the characters beyond ASCII.

    One that has no command appears as itself under LuaLaTeX and XeLaTeX, and else as its number.
    """
    return re.sub(r"[^\n\x20-\x7e]", lambda found: _command(found[0]), latex)


def _command(sign: str) -> str:
    if sign in _IN_MATHS:
        return rf"\ensuremath{{{_IN_MATHS[sign]}}}"
    if sign in _IN_TEXT:
        return sign
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\text{{\{_ACCENTS[marks[0]]}{{{letter}}}}}"
    code = rf"\text{{[U+{ord(sign):04X}]}}"
    return rf"\ifdefined\Umathcode {sign}\else{code}\fi{{}}" if sign.isprintable() else code
