"""What each check returns: a sentence, and the table behind it."""

from __future__ import annotations

from plainbayes.display import page
from plainbayes.display.tables import Table, wrapped


class Finding(Table):
    """A table with an `answer`, which says in a sentence or two what it shows."""

    answer: str

    def summary(self) -> Table:
        """The table alone."""
        return Table(self.rows, self.errors, self.notes)

    def __repr__(self) -> str:
        table = self.text().rsplit("\n", len(self.notes))[0]
        return "\n".join([wrapped(self.answer), "", table, *map(wrapped, self.notes)])

    def _repr_html_(self) -> str:
        answer = page.element("p", self.answer)
        return f'<div class="tex2jax_ignore mathjax_ignore">{answer}{self.html()}</div>'
