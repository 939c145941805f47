import html
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import PANEL, campaign, day, run_weeks, study

HOSTILE = "<script>document.title='run'</script>$0-$25k & \\frac 日本"
GROUPS = {name: {"target_share": 0.5, "cases": 200} for name in (HOSTILE, "Māori")}
CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
# Framed in a page of the test's own, because a report's policy allows no script.
PROBE = """<iframe src="report.html" width="900" onload="
const page = this.contentDocument;
document.body.textContent = [
    'broken=' + [...page.images].filter(image => !image.naturalWidth).length,
    'scripts=' + page.scripts.length,
    'wide=' + (page.documentElement.scrollWidth > 900),
    page.body.innerText,
].join(' ')"></iframe>"""
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"""


@pytest.fixture(scope="module", params=["fit", "plan", "study"])
def page(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "fit":
        source = bb.fit_wta(
            pd.read_csv(bb.example_data("panel")).replace("60+", HOSTILE), **PANEL, seed=1
        )
    elif request.param == "plan":
        rates = pd.DataFrame(
            {"group": [*GROUPS] * 3, "amount": [0, 0, 2.5, 2.5, 10, 10], "rate": 0.3}
        )
        source = bb.plan(study(groups=GROUPS), truth=rates, waves=20, budgets=[500, 900])
    else:
        source = run_weeks(campaign(folder / "study.db", groups=GROUPS), 4)
    bb.report(source, folder / "report.html")
    return folder / "report.html"


@pytest.mark.slow
def test_a_page_stands_alone_and_labels_stay_text(page):
    text = page.read_text(encoding="utf-8")
    assert "<script" not in text
    assert HOSTILE in html.unescape(text)
    assert {source[:5] for source in re.findall(r'(?:src|href)="([^"]*)', text)} == {"data:"}
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*', "", text))


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_a_page_shows_in_a_browser(page, tmp_path):
    (probe := page.with_name("probe.html")).write_text(PROBE)
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    flags = FLAGS + " --no-sandbox" * as_root
    command = [CHROMIUM, *flags.split(), f"--user-data-dir={tmp_path}", probe.as_uri()]
    shown = html.unescape(
        subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    )
    assert "broken=0 scripts=0 wide=false" in shown
    assert HOSTILE in shown


def test_a_study_report_at_every_stage_names_no_case(ledger, tmp_path):
    def text():
        bb.report(ledger, tmp_path / "r.html")
        return re.sub(r'src="[^"]*', "", (tmp_path / "r.html").read_text(encoding="utf-8"))

    running = campaign(ledger, amounts=[5])
    assert "Interim report" in text()
    ids = running.assign(on=day(0)).case_id
    assert "not estimable" in text()
    run_weeks(running, 4).correct(ids[0], "ineligible", reason="a private remark")
    final = text()
    assert "Final report" in final
    assert f"(AAPOR RR1) is {running.results().response_rates.rates['RR1']:.1%}" in final
    assert not any(secret in final for secret in [*ids, "private"])
