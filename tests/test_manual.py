"""The manual and the examples run, print what they say, and leave nothing out."""

import doctest
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import plainbayes as pb

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# A block of code, and the block of plain text that may follow to show what it prints.
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```(?:text)?\n(.*?)^```)?", re.M | re.S)
PRINTED_BESIDE = re.compile(r"^print\(.*\)  # (.*)$", re.M)
EXAMPLES = {
    "locomotive": "cap inf: mean inf, 90% interval (63, 1190)",
    "price_is_right": "simulated",
    "sat": "abler with chance 0.7945, and wins again with 0.6389",
    "geiger_counter": "n is 15 + Poisson(90)",
    "unseen_species": "0.357, 2.377, 5.736",
    "alien_blaster": "from 0.3333 to 0.3176",
    "hierarchy": "A new shop's rate",
    "regression": "The slope is over 0.7",
    "survival": "censored",
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    def run(name, *options):
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path), *options])
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        return capsys.readouterr().out

    return run


@each_page
def test_the_code_of_a_page_prints_what_the_page_shows(page, capsys):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "manual"}
    blocks = BLOCK.findall(text)
    assert len(blocks) == text.count("```python")
    for code, shown in blocks:
        exec(compile(code, str(page), "exec"), namespace)
        printed = capsys.readouterr().out
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), printed
        for value in PRINTED_BESIDE.findall(code):
            assert value in printed


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", re.sub(r"\]\(.*?\)", "", prose(page)), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [
        page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme
    ] == []


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text))))
    methods = [name for kind in (pb.Model, pb.Posterior) for name in dir(kind) if name[0] != "_"]
    assert {*pb.__all__, *pb.analyses.__all__, *methods} - listed == set()


def test_a_benchmark_fills_only_the_places_that_the_page_has():
    filled = runpy.run_path(str(ROOT / "benchmarks/__main__.py"))["filled"]
    page = "Before\n<!-- shown -->\nold\n<!-- end -->\n<!-- other -->\nkept\n<!-- end -->"
    tables = {"shown": [{"a": 1}], "only_printed": [{"b": 2}]}
    table = "\n| a |\n| --- |\n| 1 |\n\nCaption\n"
    assert filled(page, tables, "Caption") == page.replace("old", table)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_prints_its_answer_and_derivation_and_saves_a_figure(name, run_example):
    printed = run_example(name)
    assert EXAMPLES[name] in printed
    assert "1. Start from the model" in printed
    assert plt.imread(f"{name}.png").std() > 0


def test_every_example_is_tested():
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} == {*EXAMPLES, "figures"}


def test_the_bid_on_real_episodes(run_example, shared):
    episodes = shared / "data/thinkbayes/showcases.rows.csv"
    printed = run_example("price_is_right", "--episodes", str(episodes))
    assert "Bid 20,508, for an expected gain of 15,368." in printed
