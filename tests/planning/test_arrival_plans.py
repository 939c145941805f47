"""Plans for studies of arrivals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.allocation.arrivals.decide import ArrivalProblem
from bayesbandit.frames.arrivals import expected_frame
from bayesbandit.planning.arrivals import simulator
from bayesbandit.planning.arrivals.streams import Streams
from bayesbandit.priors.matching import prior_for
from tests.arrivals import MARGINS, run, study

TRUTH = pd.DataFrame(
    [(group, amount, 0.2 + amount / 12) for group in ("young", "old") for amount in (1, 2, 5)],
    columns=["group", "amount", "rate"],
)
GROUPS = {"young": {"target_share": 0.5, "cases": 1}, "old": {"target_share": 0.5, "cases": 4}}


def test_flat_offers_and_quotas_by_hand(tmp_path):
    design = study(expected=20_000, days=200, groups=GROUPS, outcomes="live")
    plan = bb.plan(design, truth=TRUTH, waves=40, budgets=[600], target_n=400)
    table = plan.table.set_index("design")
    # Arrivals are plenty, so a flat offer buys budget / amount completes, a fifth of them young.
    assert table.completes["flat-2"] == pytest.approx(150, rel=0.03)
    assert table.effective_n["flat-1"] == pytest.approx(300 / (0.25 / 0.2 + 0.25 / 0.8), rel=0.2)
    assert table.effective_n["oracle"] == pytest.approx(300, rel=0.01)
    assert table.effective_n["flat-1"] < table.effective_n["quotas"] < 300
    assert (table.overspend_chance == 0).all() and (table.spend_high <= 300.5).all()
    assert 400 < plan.target_budget < 480
    assert "quotas for" in plan.recommendation

    bb.report(plan, tmp_path / "plan.html")
    text = (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert "turned away" in text and "batch" not in text


@pytest.mark.slow
@pytest.mark.parametrize("click", [0, 0.4])
def test_simulated_studies_agree_with_ledgers(tmp_path, click):
    design = study(contact_cost=click, budget=250)
    sizes = []
    for seed in range(24):
        running = bb.Campaign.create(tmp_path / f"{seed}.db", replace(design, seed=seed))
        run(running, seed=seed)
        sizes.append(running.status().effective_n)

    listed, frame = expected_frame(design)
    problem = ArrivalProblem.from_study(listed, prior_for(listed), frame)
    days, shares = np.tile([0, 2800 / 1440], (200, 1)), np.tile([0.2, 0.8], (200, 1, 1))
    rates = np.tile(TRUTH.rate.to_numpy().reshape(2, 3), (200, 1, 1))
    streams, rng = Streams(np.full(200, 400.0), days, shares), np.random.default_rng(1)
    course = simulator.field(problem, simulator.by_its_rule, streams, rates, problem.hold, rng)
    planned = problem.offers.targets.effective_size(course.completes.sum(axis=(1, 3)))
    assert abs(planned.mean() - np.mean(sizes)) < 4 * planned.std() / np.sqrt(len(sizes))


def test_it_says_how_often_exports_are_needed_and_refuses_what_needs_a_frame(tmp_path):
    design = study(outcomes="export", groups={}, margins=MARGINS, policy="uniform")
    bb.published_prior(design, response=0.3).save(tmp_path / "prior.json")
    design = replace(design, prior=tmp_path / "prior.json")
    plans = [bb.plan(design, waves=6, workers=workers) for workers in (1, 2)]
    assert plans[0].table.equals(plans[1].table)
    assert any("Record an export at least every" in note for note in plans[0].notes)
    with pytest.raises(bb.InputError, match="takes no target_rate"):
        bb.plan(design, target_rate=0.4)
