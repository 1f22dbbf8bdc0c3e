"""The three pages in Chromium, wide and narrow, with hostile names and labels."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hedgerow.core.results import SiteMetrics
from hedgerow.report.card import read_card, write_card
from hedgerow.runtime.own import Participant
from support import hedgerow, train
from support.pages import edit_json, write_run

HOSTILE = '"></title></svg><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}'
LONG = "W" * 200
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
MEASURE = """<script>onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(({name, width, contentDocument: page}) => ({
    name, width, text: page.body.innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    injected: page.querySelectorAll("img, script").length,
    drawn: [...page.querySelectorAll(".plot path, .range line")].filter(line => line.getBoundingClientRect().width > 5).length,
  }));
  document.body.textContent = JSON.stringify(found);
}</script>"""  # noqa: E501


def measure(pages):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    frames = (
        f'<iframe name="{page}" width="{width}" srcdoc="{html.escape(Path(page).read_text())}"></iframe>'
        for page in pages
        for width in (360, 1280)
    )
    (harness := Path("frames.html").resolve()).write_text(f'<meta charset="utf-8">{MEASURE}{"".join(frames)}')
    root = ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [browser, *FLAGS.split(), *root, f"--user-data-dir={harness.parent / 'profile'}", harness.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


def test_pages_fit_and_names_stay_text(capsys):
    train("attack=untargeted")
    report, _ = Participant.find(Path("run"), "site-00").write_page()
    edit_json(Path("run/model-card.json"), lambda card: card | {"spec": card["spec"] | {"outputs": [HOSTILE, LONG]}})
    Path("site.html").write_bytes(replace(report, card=(card := read_card(Path("run")))).page())
    write_card(Path("run"), card)
    assert not re.search(r"(?<!\\)<", Path("run/model-card.md").read_text())

    sites = {HOSTILE: SiteMetrics(status=HOSTILE, reason=HOSTILE + LONG, score=1), LONG: SiteMetrics(status="used")}
    write_run(f"sweep/<img src=x>{LONG}", f"strategy.note='{HOSTILE}'", sites=sites)
    write_run("sweep/b", "attack=ipm", f"attack.note={LONG}")
    for index, arguments in enumerate(["run", "sweep", f"sweep/<img src=x>{LONG}"]):
        assert hedgerow(capsys, "report", arguments, "-o", f"{index}.html")[0] == 0
    seen = measure(["0.html", "1.html", "2.html", "site.html"])
    assert len(seen) == 8
    for page in seen:
        checks = page["overflow"], page["injected"], page["drawn"] > 1, HOSTILE in page["text"]
        assert checks == (0, 0, True, True), (page["name"], page["width"])
