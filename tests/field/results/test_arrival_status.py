"""What a study of arrivals says of itself, and what it hands on."""

import numpy as np
import pytest

import bayesbandit as bb
from tests import helpers
from tests.arrivals import MARGINS, OLD, at, campaign, run


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"groups": {}, "margins": MARGINS, "policy": "bayes-ucb"},
        {"policy": "uniform", "contact_cost": 0.1, "amounts": [0, 2]},
        {
            "amounts": None,
            "payment": None,
            "offers": {"a": {"promised": 1}, "<b>": {"promised": 3}},
        },
    ],
)
def test_every_output_at_every_stage(ledger, tmp_path, changes):
    running, page = campaign(ledger, **changes), tmp_path / "report.html"
    assert running.status().projected_effective_n > 50
    bb.report(running, page)
    made = run(running)
    running.close(on="2020-03-05")
    status, cases = running.status(), running.export_cases()
    assert (status.finished, status.arrivals) == (True, len(made))
    assert cases.case_id.tolist() == made.case_id[made.status == "offered"].tolist()
    assert cases.probability.tolist() == pytest.approx(made.probability.dropna().tolist())
    young = cases.group.str.startswith("young")
    assert cases.weight[young].sum() / cases.weight.sum() == pytest.approx(0.5)
    assert running.pay().amount.sum() == made.promised[made.won].sum()
    wave = bb.read_waves(ledger, amount="amount", response="completed", trials="invited")
    assert (wave.table.trials.sum(), wave.table.completes.sum()) == (len(cases), made.won.sum())
    bb.report(running, page)
    text = page.read_text(encoding="utf-8")
    assert "not a probability sample" in text
    assert not any(word in text for word in ("AAPOR", "batch", "<b>”", "invited"))


def test_the_projection_at_the_start_is_the_closed_form(ledger, tmp_path):
    prior = helpers.tight_prior(tmp_path, [[0.5], [0.25]], [2], ["young", "old"])
    groups = {name: {"target_share": 0.5, "cases": 200} for name in ("young", "old")}
    status = campaign(ledger, amounts=[2], budget=1000, prior=prior, groups=groups).status()
    completes = np.array([0.5, 0.25]) * status.arrivals_to_come / 2
    assert status.arrivals_to_come == pytest.approx(400, rel=0.02)
    assert status.projected_effective_n == pytest.approx(1 / (0.25 / completes).sum(), rel=0.01)


def test_it_says_when_to_stop_and_how_often_to_export(ledger, tmp_path):
    prior = helpers.tight_prior(tmp_path, [[0.5], [0.5]], [2], ["young", "old"])
    keys = {"amounts": [2], "prior": prior, "expected": 4000, "days": 40}
    status = campaign(ledger, contact_cost=1, budget=400, **keys).status()
    assert status.arrivals_wanted == pytest.approx(400 / (1 + 0.5 * 2), rel=0.1)
    assert "stop recruiting after about" in status.advice[0]

    running = campaign(tmp_path / "other.db", budget=5000, outcomes="export", **keys)
    assert "record an export at least every" in running.status().advice[1]
    running.offer("a", OLD, at=at(0))
    running.close(on="2020-03-05")
    assert (running.status().finished, running.status().held) == (False, 2)
