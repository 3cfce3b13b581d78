"""Names, signs and users' text in any script, as LaTeX that pdfLaTeX can compile."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA").lower()
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_GREEK |= {letter: _GREEK[letter.lower()].title() for letter in "ΓΔΘΛΞΠΣΦΨΩ"}
_MATH_ACCENTS = {"\u0304": "bar", "\u0302": "hat", "\u0303": "tilde"}
_NAME = re.compile(
    rf"([A-Za-z]+|[{''.join(_GREEK)}])((?<!\w\w)[{''.join(_MATH_ACCENTS)}])?(?:_?([0-9]+)|_([a-z]))?(′*)"
)
_WORDS = re.compile(r" *[A-Za-z]{2,}(?: [A-Za-z]+)* *|: ")
_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
}
_COMMANDS = {
    "~": r"\sim",
    "|": r"\mid",
    "∝": r"\propto",
    "·": r"\cdot",
    "×": r"\times",
    "−": "-",
    "±": r"\pm",
    "′": "'",
    "≤": r"\le",
    "≥": r"\ge",
    "≠": r"\ne",
    "≈": r"\approx",
    "…": r"\dots",
    "∞": r"\infty",
    "∫": r"\int",
    "∏": r"\prod",
    "∈": r"\in",
    **{letter: "\\" + name for letter, name in _GREEK.items()},
    "Σ": r"\sum",
}

_IN_MATHS = _COMMANDS | {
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


def escape_latex(text: str) -> str:
    """Users' text, made safe inside a LaTeX document."""
    return "".join(_ESCAPES.get(character, character) for character in text)


def upright(text: str) -> str:
    return rf"\text{{{escape_latex(text)}}}"


def spelt(text: str, names: Collection[str]) -> str:
    """Words to be typeset, with those of these names that are Greek as the formulas show them."""
    letters = {name: letter for letter, name in _GREEK.items() if name in names}
    return re.sub(r"[^\W²]+", lambda word: letters.get(word[0], word[0]), text)


def name_in_latex(name: str) -> str:
    """`mu` becomes a Greek letter, and `p1` gets a subscript."""
    parts = _NAME.fullmatch(unicodedata.normalize("NFD", name))
    if not parts:
        return upright(name)
    stem, subscript = _GREEK.get(parts[1], parts[1]), parts[3] or parts[4]
    if stem in _GREEK.values():
        stem = "\\" + stem
    elif len(stem) > 1:
        stem = rf"\mathit{{{stem}}}"
    stem = rf"\{_MATH_ACCENTS[parts[2]]}{{{stem}}}" if parts[2] else stem
    stem = "{" + stem + "'" * len(parts[5]) + "}"
    return f"{stem}_{{{subscript}}}" if subscript else stem


def pattern_in_latex(pattern: str, opening: str = "{", closing: str = "}") -> str:
    """LaTeX for one of our own patterns: signs become commands, and words stand upright."""
    worded = _WORDS.sub(rf"\\text{opening}\g<0>{closing}", pattern)
    return "".join(f" {_COMMANDS[sign]} " if sign in _COMMANDS else sign for sign in worded)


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
