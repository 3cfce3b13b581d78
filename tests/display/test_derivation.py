from xml.etree import ElementTree

from plainbayes.display.derivation import Derivation, Step
from plainbayes.display.formulas import call, symbol, words

HOSTILE = r"<script>$a_1 & \input{x} 50%"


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
