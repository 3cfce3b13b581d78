"""The forms of output, and what bad input leaves behind."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

COLUMNS = "--group arm --successes won --trials shown"
COMMANDS = [
    "serials 60 30 90",
    "detect 15 --efficiency 0.1",
    "species 3 2 1 --max 30",
    f"compare arms.csv {COLUMNS} --margin 0.05 --more 10",
    f"pool arms.csv {COLUMNS}",
    "pool arms.csv --group arm --estimate won --error shown",
    "plan --rate 10% --lift 50% --sure 0.9",
    "bid rounds.csv --guess 90 --price price --bid bid --bonus-within 2",
]
HOSTILE = ["<script>alert(1)</script>", r"$\frac{$", "[bold]x\x1b[2J", "_'); DROP TABLE t; --"]


def write_hostile_file():
    rows = "".join(f"{label},{i},9\n" for i, label in enumerate(HOSTILE))
    Path("odd.csv").write_text("arm,won,shown\n" + rows)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_each_command_answers_explains_and_reports(run, command):
    result = run(command + " --explain --report out.html")
    assert result.exit_code == 0
    assert re.search(r"upper.*\nPrior: .*\n1\. ", result.stdout, re.DOTALL)
    page = Path("out.html").read_text(encoding="utf-8")
    assert "<math" in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"]


def test_a_plot_is_of_the_kind_its_name_says(run):
    run("compare A=8/10 B=6/10 --plot out.png")
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


def test_json_stays_json_with_a_derivation_and_a_skipped_row(answer):
    text = "arm,won\nA,yes\nA,no\nB,no\nB,\n"
    found = answer("compare - --group arm --successes won --skip-missing --explain", input=text)
    assert found["summary"]["A"]["trials"] == 2
    assert found["notes"] == ["Skipped 1 row with a missing value."]
    assert found["derivation"].startswith("1. ")


def test_species_finds_its_columns_in_standard_input(answer):
    found = answer("species - --max 30", input="Survey\nspecies;count\nlion;3\ntiger;2\nbear;1\n")
    assert found["summary"]["share lion"] == answer("species 3 2 1 --max 30")["summary"]["share 1"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("serials sixty", "not 'sixty'"),
        ("compare A=12/10 B=1/2 --plot out.png", "more successes than trials"),
        (f"compare absent.csv {COLUMNS}", "no file absent.csv"),
        ("pool arms.csv --group arm --successes sold", "'arm', 'won', 'shown'"),
        ("serials 60 --plot out.txt", "must end in .png"),
        ("serials 60 --report arms.csv", "must end in .html"),
        ("serials 60 --plot out.png --report absent/out.html", "no folder absent"),
    ],
)
def test_bad_input_gives_one_message_and_no_file(run, command, message):
    result = run(command)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
    assert sorted(os.listdir()) == ["arms.csv", "rounds.csv"]


def test_a_failed_write_leaves_the_old_file_whole(run, monkeypatch):
    Path("out.png").write_text("old")

    def disk_fills(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", disk_fills)
    assert "No space left" in run("serials 60 --plot out.png").stderr
    assert Path("out.png").read_text() == "old"
    assert sorted(os.listdir()) == ["arms.csv", "out.png", "rounds.csv"]


def test_labels_stay_text_in_the_terminal(run, answer):
    from plainbayes.analyses import compare
    from plainbayes.cli.output import _styled

    write_hostile_file()
    assert set(answer(f"compare odd.csv {COLUMNS}")["summary"]) == set(HOSTILE)
    piped = run(f"compare odd.csv {COLUMNS} --explain", color=True).stdout
    for text in (piped, _styled(compare(dict.fromkeys(HOSTILE, (1, 2))).summary())):
        assert r"[bold]x\x1b[2J" in text
        assert "\x1b[2J" not in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
def test_the_report_shows_in_a_browser(run, tmp_path):
    write_hostile_file()
    assert run(f"compare odd.csv {COLUMNS} --report out.html").exit_code == 0
    # The page forbids scripts, so a second page looks into it.
    Path("probe.html").write_text("""<iframe src="out.html" width="900"></iframe><script>
        onload = () => {
            frames[0].document.querySelector("details").open = true;
            const page = frames[0].document, all = name => [...page.querySelectorAll(name)];
            const [top, bottom] = [...all("msub")[0].children].map(x => x.getBoundingClientRect());
            document.body.textContent = [
                "scripts", all("script").length, "errors", all("merror").length,
                "requests", frames[0].performance.getEntriesByType("resource").length,
                "picture", all("img")[0].naturalWidth > 300, "typeset", bottom.height < top.height,
                "label", page.body.innerText.includes("<scr" + "ipt>alert(1)"),
            ].join(" ");
        }</script>""")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    target = [
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        (tmp_path / "probe.html").as_uri(),
    ]
    done = subprocess.run(
        ["chromium", *flags, *offline, *target], capture_output=True, text=True, timeout=90
    )
    assert "scripts 0 errors 0 requests 0 picture true typeset true label true" in done.stdout


@pytest.mark.parametrize("command", [COMMANDS[0], COMMANDS[3]], ids=["typed", "file"])
def test_a_command_loads_no_heavy_library(run, command):
    call = [sys.executable, "-X", "importtime", "-m", "plainbayes", *command.split()]
    loaded = subprocess.run(call, capture_output=True, text=True, check=True).stderr
    heavy = r"\| +(pandas|polars|pyarrow|dask|matplotlib|scipy\.stats|scipy\.optimize)$"
    assert not re.findall(heavy, loaded, re.MULTILINE)
