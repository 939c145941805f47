import ast
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.demo import BAND_EDGES
from tests.helpers import PANEL_OPTIONS, campaign, run_weeks

WAVES = f"'{bb.example_data('panel')}' {PANEL_OPTIONS}"


def test_formats_agree_and_only_results_go_to_stdout(cli):
    as_csv = pd.read_csv(io.StringIO(cli(f"inspect {WAVES} --format csv").out))
    as_json = pd.DataFrame(json.loads(cli(f"inspect {WAVES} --format json").out))
    assert as_csv.completes.tolist() == as_json.completes.tolist()
    assert as_csv.trials.sum() == 13_500
    assert len(cli(f"inspect {WAVES}").out.splitlines()) == 91


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect missing.csv --amount a --response b", "no file"),
        ("inspect data.csv", "--amount"),
        (f"fit data.csv {PANEL_OPTIONS} --out data.csv", "is an input"),
        (f"fit data.csv {PANEL_OPTIONS} --out nowhere/fit.nc", "no folder"),
        (f"fit data.csv {PANEL_OPTIONS} --priors efect_sd=1", "Did you mean 'effect_sd'"),
        ("curve data.csv", "not a bayesbandit fit"),
        ("report data.csv", "neither"),
        ("report study.db --out study.db", "is a ledger"),
        ("plan study.db", "is a ledger"),
        ("init --out data.csv", "already exists"),
        ("demo --out .", "not an empty folder"),
        ("simulate thompson --rates 0.1,x --horizon 5", "--rates"),
        ("field status data.csv", "not a bayesbandit ledger"),
        ("field assign study.db --on 03/04/2027", "such as 2027-01-04"),
        ("field assign study.db --on 2027-01-04 --out offers.pdf", ".csv"),
        ("field pay study.db --again 3", "no payout 3"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, line, message):
    Path("data.csv").write_bytes(bb.example_data("panel").read_bytes())
    campaign("study.db")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(line, expect=2)
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_status_for_programs(cli):
    status = run_weeks(campaign("study.db"), 1).status()
    rows = json.loads(cli("field status study.db --format json").out)
    assert {"measure": "owed", "group": "", "value": float(status.owed)} in rows


def test_prior_curves_with_a_numeric_covariate(cli):
    Path("w.csv").write_text("pay,minutes,n,y\n0,5,50,1\n5,5,50,49\n0,20,50,2\n5,20,50,48\n")
    options = "--amount pay --response y --trials n --covariate minutes --seed 1 --format json"
    unpaid, _ = json.loads(cli(f"fit w.csv --prior-only {options}").out)
    assert unpaid["rate_low"] < 0.05 < 0.8 < unpaid["rate_high"]
    assert not Path("fit.nc").exists()


@pytest.mark.slow
def test_simulate_and_version(cli):
    (row,) = json.loads(
        cli("simulate uniform --rates 0.2,0.6 --horizon 100 --seed 1 --format json").out
    )
    assert row["regret"] == pytest.approx(20)
    assert cli("--version").out == f"bayesbandit {bb.__version__}\n"


@pytest.mark.slow
def test_field_work_loads_no_modelling_stack(ledger):
    run_weeks(campaign(ledger), 1)
    lines = [
        ["field", "assign", str(ledger), "--on", "2027-01-11"],
        ["field", "status", str(ledger)],
    ]
    lines.append(["inspect", str(bb.example_data("panel")), *PANEL_OPTIONS.split()])
    script = (
        "import sys, bayesbandit as bb; from bayesbandit.cli.main import app\n"
        f"for line in {lines}: app(line, standalone_mode=False)\n"
        "bb.Thompson(2).choose()\n"
        "print({'pymc', 'pytensor', 'arviz', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


@pytest.mark.slow
def test_the_demo(cli):
    out = cli("demo").out
    loss = {
        tuple(words[:2]): float(words[2])
        for words in map(str.split, out.splitlines())
        if words[1:2] in (["cold"], ["warm"])
    }
    assert all(loss[policy, "warm"] < loss[policy, "cold"] for policy in ("thompson", "bayes-ucb"))
    assert "Real data" in Path("demo-output/report.html").read_text(encoding="utf-8")
    assert "simulated study" in Path("demo-output/final_report.html").read_text(encoding="utf-8")
    arrivals = bb.Campaign.open("demo-output/arrivals.db").status()
    assert arrivals.finished and 0.8 * 15_000 < arrivals.owed <= 15_000
    sizes = bb.plan("demo-output/study.toml", waves=100).table.set_index("design").effective_n
    assert sizes["thompson-warm"] > 0.98 * sizes.filter(like="flat").max()
    even = pd.read_csv(bb.example_data("thornton")).query("half == 'even'")
    assert (
        even.groupby(["age", "distance", pd.cut(even.kwacha, BAND_EDGES)]).offered.sum().min() >= 20
    )


def test_messages_name_what_the_user_can_type(cli):
    Path("w.csv").write_text("pay,n,y\n5,50,10\n")
    assert "use --allow-weak." in cli("fit w.csv --amount pay --response y --trials n", 2).err
    with pytest.raises(bb.InputError, match=r"use allow_weak=True\.$"):
        bb.fit_wta("w.csv", amount="pay", response="y", trials="n")


def test_no_library_message_spells_out_a_flag():
    package = Path(bb.__file__).parent
    for file in set(package.rglob("*.py")) - {
        *package.glob("cli/*.py"),
        package / "_util/errors.py",
    }:
        tree = ast.parse(file.read_text(encoding="utf-8"))
        worded = {
            part
            for node in ast.walk(tree)
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("command", "worded")
            for part in ast.walk(node)
        }
        texts = [n.value for n in set(ast.walk(tree)) - worded if isinstance(n, ast.Constant)]
        assert not [text for text in texts if re.search(r"\s--[a-z]", str(text))], file


def test_init_asks_how_soon_completes_come(cli, monkeypatch):
    assert "median_days_to_complete" in cli("init --out a.toml").err
    monkeypatch.setattr("bayesbandit.cli.init.at_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("11\n\n"))
    cli("init --out b.toml")
    design = bb.Study.load("b.toml")
    assert (design.median_days_to_complete, design.probability_floor) == (11, None)


@pytest.mark.parametrize(
    ("typed", "days"), [("\n", None), ("None\n", []), ("7, 21\n0,55\n4\n", [7, 21])]
)
def test_init_asks_about_reminders_and_a_script_gets_the_safe_default(
    cli, monkeypatch, typed, days
):
    assert "money is held" in cli("init --out a.toml").err
    assert bb.Study.load("a.toml").holds_for_a_reminder
    monkeypatch.setattr("bayesbandit.cli.init.at_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    cli("init --median-days 2 --out b.toml")
    design = bb.Study.load("b.toml")
    assert (design.reminders and [one.day for one in design.reminders]) == (
        days if days != [] else ()
    )
    if days:
        assert (str(design.reminders[0].cost), design.response_window_days) == ("0.55", 28)


def test_every_public_name_loads():
    assert {"fit_wta", "Offer", "InputError"} < set(bb.__all__)
    assert all(getattr(bb, name) for name in bb.__all__)
