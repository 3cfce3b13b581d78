"""The letters of one derivation, each of which keeps to one meaning."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Sequence

from plainbayes.display.formulas import Formula, Symbol
from plainbayes.display.statements import Letter

_LETTER = re.compile(r"\w+′+|(?<!')\b(?!a\b)[^\W\d²]\d?(?:(?=²)|\b)")


class Letters:
    """Hands out letters, none of which looks like one of the model's `names`.

    A letter is for one step, unless it `lasts` to the end. A later step can have it again only in
    the same role: one that offers the same choice of letters.
    """

    def __init__(self, names: Collection[str]) -> None:
        self.names = names
        self._by_text: dict[str, Letter] = {}
        # These go by LaTeX, in which mu and μ are one letter.
        self._lasting = {Symbol(name).latex for name in (*names, "data")}
        self._in_step: set[str] = set()
        self._roles: dict[str, str] = {}

    def free(self, choices: str, lasts: bool = False) -> str:
        """Take the first of the choices that is free, with primes if none is."""
        taken = self._lasting | self._in_step
        taken |= {used for used, role in self._roles.items() if lasts or role != choices}
        options = [choices] if choices in self.names else choices.split()
        primed = (name + "′" * primes for primes in itertools.count() for name in options)
        name = next(name for name in primed if Symbol(name).latex not in taken)
        self._roles[Symbol(name).latex] = choices
        (self._lasting if lasts else self._in_step).add(Symbol(name).latex)
        return name

    def new(
        self, choices: str, about: str, sides: Sequence[Formula] = (), lasts: bool = False
    ) -> Letter:
        letter = Letter(self.free(choices, lasts), about, sides)
        self._by_text[letter.text] = letter
        return letter

    def lasts(self, letter: Letter) -> bool:
        return letter.latex in self._lasting

    def mentioned(self, text: str) -> list[Letter]:
        """The letters in some words, but for those that are words too."""
        found = (self._by_text.get(word) for word in _LETTER.findall(text))
        return [x for x in found if x and x.latex in self._lasting | self._in_step]

    def end_step(self) -> None:
        self._in_step.clear()
