"""Installed fonts for the characters that Matplotlib's own font would draw as boxes."""

from __future__ import annotations

from functools import cache

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.text import Text


def add_fallbacks(artist: Artist, to_come: str = "") -> None:
    """Let all the text in an artist fall back on fonts that have its characters, and `to_come`."""
    texts = artist.findobj(Text)
    signs = set(to_come).union(*(text.get_text() for text in texts))
    signs = {sign for sign in signs if sign.isprintable() and not sign.isascii()}
    if not signs:
        return
    usual = font_manager.findfont(font_manager.FontProperties())
    for family in _families_with(frozenset(signs - _found_in(usual, signs))):
        for text in texts:
            if family not in text.get_fontfamily():
                text.set_fontfamily([*text.get_fontfamily(), family])


def _found_in(path: str, signs: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # Matplotlib's list of fonts can outlive a font's file.
        return set()
    return {sign for sign in signs if font.get_char_index(ord(sign))}


@cache
def _families_with(signs: frozenset[str]) -> list[str]:
    def unlikeness(font: font_manager.FontEntry) -> tuple[bool, ...]:
        return font.style != "normal", font.weight not in (400, "normal"), "Sans" not in font.name

    families, missing = [], set(signs)
    for font in sorted(font_manager.fontManager.ttflist, key=unlikeness):
        if not missing:
            break
        # Last Resort is the font of the boxes.
        if not font.name.startswith("Last Resort") and (found := _found_in(font.fname, missing)):
            families.append(font.name)
            missing -= found
    return families
