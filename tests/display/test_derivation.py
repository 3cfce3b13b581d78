from xml.etree import ElementTree

from plainbayes.display.derivation import Derivation, Step
from plainbayes.display.formulas import call, symbol, words
from plainbayes.display.statements import equal

HOSTILE = r"<script>$a_1 & \input{x} 50%"


def test_a_long_chain_is_broken_before_a_sign():
    sides = [words(letter * 42) for letter in "abcd"]
    derivation = Derivation([Step("Go", equal(*sides))])
    rows = [row.strip() for row in str(derivation).splitlines()[1:]]
    assert rows == [f"{sides[0]} = {sides[1]}", f"= {sides[2]} = {sides[3]}"]
    assert derivation.latex().count("$ \\\\\n$") == 2


def test_a_typeset_sentence_spells_a_name_as_its_formulas_do():
    derivation = Derivation([Step("Update mu, and not pi", equal(symbol("mu"), 1))])
    assert "Update μ, and not pi" in derivation.html()
    assert "Update mu" in str(derivation)


def test_steps_are_numbered_with_their_formulas_under_them():
    derivation = Derivation([Step("Update x", call("Beta", 9, 3))]) + Derivation([Step("Done")])
    assert str(derivation) == "1. Update x:\n     Beta(9, 3)\n2. Done."
    assert "Beta(9, 3)" in derivation
    assert r"\mathrm{Beta}" in derivation.latex()
    assert r"$\displaystyle \mathrm{Beta}" in derivation.markdown()


def test_html_is_typeset_and_keeps_users_text_as_typed():
    page = Derivation([Step(HOSTILE, words(HOSTILE) / symbol("mu"))]).html()
    tree = ElementTree.fromstring(page)
    assert tree.find("li/p").text == HOSTILE + ":"
    assert tree.find(".//mfrac//mtext").text.replace("\N{NO-BREAK SPACE}", " ") == HOSTILE
    assert tree.find(".//mi").text == "μ"


def test_latex_and_markdown_run_none_of_users_text():
    derivation = Derivation([Step(HOSTILE + " ∝", words(HOSTILE))])
    assert r"\input" not in derivation.latex()
    assert r"\ensuremath{\propto}" in derivation.latex()
    assert "<script>" not in derivation.markdown()


def test_tex_may_break_a_line_inside_low_brackets_only():
    x = symbol("x")
    latex = Derivation([Step("Go", call("f", x, 1), call("g", x / 2))]).latex()
    assert r"({x}, \penalty300 1)" in latex and r"\left(\frac{{x}}{2}\right)" in latex
