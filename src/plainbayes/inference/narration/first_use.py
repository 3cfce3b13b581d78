"""Putting a step together, with each letter, function and family explained at its first use."""

from __future__ import annotations

import re
from collections.abc import Sequence

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, Symbol
from plainbayes.display.meanings import GLOSSARY
from plainbayes.display.statements import ByCases, Letter, side_by_side
from plainbayes.inference.narration.letters import Letters

_LONGEST_LINE = 60


class Explainer:
    """Keeps track of what the reader of one derivation has been told."""

    def __init__(self, letters: Letters) -> None:
        self._letters = letters
        self._explained: set[Letter | str] = set()

    def title(self, shown: Formula) -> str:
        """A formula for a sentence, which defines it there if it is a new unknown's letter."""
        if not isinstance(shown, Letter) or shown.sides or shown in self._explained:
            return shown.text
        self._explained.add(shown)
        return f"{shown} ({shown.about})"

    def step(self, sentence: str, lines: Sequence[Formula]) -> Step:
        lasts = self._letters.lasts
        written = self._with_definitions(
            [*filter(lasts, self._letters.mentioned(sentence)), *lines]
        )
        self._letters.end_step()
        return Step(self._with_glossary(sentence, written), *written)

    def _with_definitions(self, lines: Sequence[Formula]) -> list[Formula]:
        """The lines, with each letter defined ahead of the first that has it."""
        written: list[Formula] = []
        defined: set[Letter] = set()
        are_short = False

        def write(line: Formula, is_short: bool = False, mentioned: Sequence[Symbol] = ()) -> None:
            nonlocal are_short
            for symbol in [*mentioned, *line.symbols()]:
                if isinstance(symbol, Letter) and symbol not in defined | self._explained:
                    defined.add(symbol)
                    own = symbol.definition(self._letters.names)
                    has_letters = any(isinstance(each, Letter) for each in own.symbols())
                    write(
                        own,
                        not (symbol.about or has_letters or isinstance(symbol, ByCases)),
                        self._letters.mentioned(symbol.about),
                    )
            if isinstance(line, Symbol):
                return
            if is_short and are_short and len(written[-1].text + line.text) < _LONGEST_LINE:
                line = side_by_side(written.pop(), line)
            written.append(line)
            are_short = is_short

        for line in lines:
            write(line)
        self._explained |= {letter for letter in defined if self._letters.lasts(letter)}
        return written

    def _with_glossary(self, sentence: str, lines: Sequence[Formula]) -> str:
        """The sentence, and how to read each function or family that this step is first to have."""
        text = " ".join([sentence, *[line.text for line in lines]])
        used = dict.fromkeys(re.findall(r"(\w+)\(", text))
        new = [name for name in used if name in GLOSSARY and name not in self._explained]
        if not (new and sentence):  # a step with no words is not shown
            return sentence
        self._explained.update(new)
        return " ".join([f"{sentence.rstrip('.:')}.", *[GLOSSARY[name] for name in new]])
