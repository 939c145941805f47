"""Run the examples in the README and the docs, in the order that a reader would."""

import re
import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WAVES = 20  # in a plan: enough to show that an example works


def respond(as_of):
    """Stand in for respondents: every third id completes, half of them within two days."""
    cases = bb.Campaign.open("study.db").export_cases()
    done = cases[cases.case_id.astype(int) % 3 == 0]
    days = np.random.default_rng(1).exponential(3, 1500).astype(int)[done.case_id.astype(int)]
    dates = pd.to_datetime(done.offered_on) + pd.to_timedelta(days, "D")
    rows = done[["case_id"]].assign(outcome="complete", date=dates)
    bb.write_table(rows[rows.date < as_of], "outcomes.csv")


@pytest.mark.parametrize(
    "name",
    [
        "README",
        "docs/first-study",
        "docs/tutorial",
        "docs/plans",
        "docs/field",
        "docs/reminders",
        "docs/arrivals",
        "docs/serve",
        "docs/protocols",
        "docs/analysis",
        "docs/model",
        "docs/policies",
    ],
)
@pytest.mark.slow
def test_examples_run(cli, monkeypatch, name):
    monkeypatch.setitem(bb.plan.__kwdefaults__, "waves", WAVES)
    monkeypatch.setattr("secrets.randbelow", lambda _: 1)  # for the examples that give no seed
    shutil.copy(bb.example_data("panel"), "waves.csv")
    frame = pd.DataFrame(
        {
            "case_id": [f"{n:05d}" for n in range(1500)],
            "age": np.repeat(["18-34", "35-59", "60+"], 500),
            "region": np.tile(["north", "south"], 750),
            "household": np.arange(1500) % 1000,
            "base_weight": 100 + np.arange(1500) % 7 * 20,
        }
    )
    bb.write_table(frame.assign(email=frame.case_id + "@example.org"), "frame.csv")
    text, names, ran = (ROOT / f"{name}.md").read_text(encoding="utf-8"), {}, 0
    for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", text):
        if language == "toml":
            Path("study.toml").write_text(block)
        elif language == "python":
            exec(block, names)
            ran += 1
        # A text block only illustrates, and the demo and the server have their own tests.
        for line in re.findall(
            r"(?m)^bayesbandit (?!demo|serve)(.*)", block * (language != "text")
        ):
            if line.startswith("field record"):
                respond(re.search(r"--as-of (\S+)", line)[1])
            if line.startswith("plan") and "--waves" not in line:
                line += f" --waves {WAVES}"
            assert "Warning" not in cli(line).err or "status" in line
            ran += 1
    assert ran
    outs = re.findall(r"(?m)^bayesbandit .*--out (\S+)", re.sub(r"(?s)```text.*?```", "", text))
    assert all(Path(out).stat().st_size for out in outs)
    if name == "docs/field":
        status = bb.Campaign.open("study.db").status()
        assert (status.owed, status.expected, status.paid + status.free) == (0, 0, 3500)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_public_name_and_study_key():
    quoted = " ".join(re.findall(r"`([^`]+)`", (ROOT / "docs/reference.md").read_text("utf-8")))
    keys = {key.name for key in fields(bb.Study)} - {"as_written"}
    assert (keys | set(bb.__all__)) - set(re.findall(r"\w+", quoted)) == {"__version__"}
