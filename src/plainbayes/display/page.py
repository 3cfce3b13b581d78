"""One HTML page that holds all it shows: no script, no font and no request to anywhere."""

from __future__ import annotations

import base64
import html
import io
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from plainbayes.display.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from plainbayes.display.derivation import Derivation
    from plainbayes.display.tables import Table

_MOST_ROWS = 2000
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { max-width: 56rem; margin: 2.5rem auto; padding: 0 1.25rem; color: #1d232a;
  background: white; font: 16px/1.55 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { font-size: 1.7rem; line-height: 1.25; }
h2 { font-size: 1.15rem; margin-top: 2.2rem; border-bottom: 1px solid #d8dde3; }
.answer { font-size: 1.15rem; padding: 0.8rem 1.1rem; background: #eef4fa;
  border-left: 4px solid #1f77b4; }
.note { padding: 0.5rem 1.1rem; background: #fdf6e7; border-left: 4px solid #d99a1c; }
summary { margin-top: 1.6rem; font-weight: 600; cursor: pointer; }
div { overflow-x: auto; overflow-y: hidden; }
table { border-collapse: collapse; margin: 1rem 0 0.5rem; font-size: 0.9rem; white-space: nowrap;
  font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 0.55rem; text-align: right; border-bottom: 1px solid #e4e8ec; }
thead th { border-bottom: 2px solid #8b96a2; white-space: normal; vertical-align: bottom; }
th:first-child { text-align: left; }
table ~ p { margin: 0.2rem 0; font-size: 0.9rem; color: #525c67; }
img { max-width: 100%; }
.derivation p { margin: 0.9rem 0 0.3rem; }
.derivation div { padding: 0.35rem 0 0.35rem 1.2rem; }
math { font-size: 1.08rem; font-family: "Latin Modern Math", "Cambria Math", math; }
"""


def element(tag: str, text: str, attributes: str = "") -> str:
    """An element that holds plain text."""
    return f"<{f'{tag} {attributes}'.strip()}>{html.escape(printable(text))}</{tag}>"


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """A Matplotlib figure as the content of a file of this kind, such as "png"."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=kind, dpi=150)
    return buffer.getvalue()


def image(figure: Figure, description: str) -> str:
    """A figure as an element with the picture inside it."""
    content = base64.b64encode(figure_bytes(figure, "svg")).decode()
    return f'<img alt="{html.escape(description)}" src="data:image/svg+xml;base64,{content}">'


def body(blocks: Sequence[str | Table], most_rows: int = _MOST_ROWS) -> str:
    """Paragraphs and tables. One that comes first stands out, as does any that starts "Note:"."""

    def part(i: int, block: str | Table) -> str:
        if not isinstance(block, str):
            return block.html(most_rows)
        style = 'class="note"' if block.startswith("Note:") else ""
        return element("p", block, style if i else 'class="answer"')

    return "\n".join(part(i, block) for i, block in enumerate(blocks))


def report(
    title: str, blocks: Sequence[str | Table], figures: Iterable[Figure], derivation: Derivation
) -> str:
    """A page of `blocks`, then the figures, which it closes, then the derivation, folded away."""
    import matplotlib.pyplot as plt

    pictures = []
    for figure in figures:
        plt.close(figure)
        pictures.append(image(figure, blocks[0] if isinstance(blocks[0], str) else title))
    folded = ["<details>", element("summary", "How it was worked out"), derivation.html()]
    return page(title, [body(blocks), *pictures, *folded, "</details>"])


def page(title: str, parts: Iterable[str]) -> str:
    """A whole document, from a title and pieces of HTML."""
    head = [
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        element("title", title),
        f"<style>{_STYLE}</style>",
    ]
    lines = ["<!DOCTYPE html>", '<html lang="en">', "<head>", *head, "</head>", "<body>"]
    return "\n".join([*lines, element("h1", title), *parts, "</body>", "</html>", ""])
