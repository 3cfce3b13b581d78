"""The report has the table, the checks and the derivation, and keeps users' text as text."""

import matplotlib.pyplot as plt

import plainbayes as pb


def test_a_report_is_whole_and_asks_for_nothing():
    m = pb.Model()
    m.rate = pb.Gamma(1, rate=0.1).each(["<script>", "b"])
    m.y = pb.Poisson(m.rate[["<script>", "b"] * 4])
    before = plt.get_fignums()
    page = m.given(y=[0, 0, 1, 25, 0, 30, 40, 0]).report("Visits & <calls>")
    for part in ("Visits &amp; &lt;calls&gt;", "rate[&lt;script&gt;]", "elpd", "sd ratio"):
        assert part in page
    assert 'class="note">Note: The data do not look like' in page
    assert page.count("<img") == 2
    assert "How it was worked out" in page
    assert "<script" not in page
    assert plt.get_fignums() == before


def test_a_check_that_cannot_be_made_leaves_a_note():
    m = pb.Model()
    m.u = pb.Flat()
    m.y = pb.Normal(m.u, 1)
    assert "A check was not made. Without y the posterior" in m.given(y=2).report()


def test_a_prior_has_a_report_with_no_checks():
    m = pb.Model()
    m.p = pb.Beta(2, 2)
    page = m.given().report()
    assert "p ~ Beta(2, 2)" in page
    assert "Note" not in page
