"""What a plan tells its user: rates, precision, and a study file to field."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import frame, run_weeks, study

GROUPS = {name: {"target_share": 0.5, "cases": 1500} for name in ("young", "old")}
DESIGN = study(groups=GROUPS, budget=3000, contact_cost=0.5, pay_late=False)
TRUTH = pd.DataFrame(
    [(group, amount, 0.2 + amount / 40) for group in GROUPS for amount in (0, 2.5, 10)],
    columns=["group", "amount", "rate"],
)


@pytest.fixture(scope="module")
def plan():
    return bb.plan(DESIGN, truth=TRUTH, waves=100, target_rate=0.4, precision=0.075)


def test_response_rates_by_design_and_the_cheapest_design_for_one(plan):
    rates = plan.groups.set_index(["design", "group"]).response_rate
    assert rates["flat-10"].tolist() == pytest.approx([0.45, 0.45], abs=0.01)
    assert plan.rate_design == "flat-10"
    assert (
        "No design reaches" in bb.plan(DESIGN, truth=TRUTH, waves=10, target_rate=0.6).rate_target
    )


def test_a_flat_design_teaches_nothing_and_no_loss_is_called_a_gain():
    only_this_works = TRUTH.assign(rate=np.where(TRUTH.amount, 0.5, 0.01))
    plan = bb.plan(DESIGN, truth=only_this_works, waves=50)
    assert plan.recommended == "flat-2.50"
    assert "will teach nothing" in plan.lesson
    assert "(-" not in plan.recommendation
    assert plan.offers.offered.tolist() == ["2.50 USD", "2.50 USD"]


@pytest.mark.parametrize("name", ["uniform", "precise", "flat-10"])
def test_a_written_design_does_in_the_field_what_the_plan_said(plan, tmp_path, name):
    plan.write_study(tmp_path / "ready.toml", name)
    design, margins, sizes = bb.Study.load(tmp_path / "ready.toml"), [], []
    for seed in range(8):
        running = bb.Campaign.create(
            tmp_path / f"{seed}.db", replace(design, seed=seed), frame(design)
        )
        results = run_weeks(running, 4, seed=seed).results()
        overall = results.contrasts[results.contrasts.group.isna()]
        overall = overall[overall.against_offer == design.menu[design.reference_index].name]
        margins.append((overall.high - overall.estimate).fillna(np.inf))
        sizes.append(results.status.effective_n)
    forecast = plan.precision.query("design == @name").margin
    np.testing.assert_allclose(np.median(margins, axis=0), forecast, rtol=0.1)
    assert np.mean(sizes) == pytest.approx(
        plan.table.set_index("design").effective_n[name], rel=0.04
    )
    with pytest.raises(bb.InputError, match="already exists"):
        plan.write_study(tmp_path / "ready.toml", name)


def test_precision_has_a_price_or_is_out_of_reach(plan):
    sizes = plan.table.set_index("design").effective_n
    assert plan.precision.query("design == 'precise'").margin.max() == pytest.approx(
        0.075, rel=0.08
    )
    assert (
        f"{sizes['precise']:,.0f} instead of {sizes[plan.recommended]:,.0f}" in plan.precision_price
    )
    assert (
        "times the cases" in bb.plan(DESIGN, truth=TRUTH, waves=10, precision=0.01).precision_price
    )


def test_the_written_study_is_the_one_that_was_asked_for(plan, tmp_path):
    assert plan.adopted is None  # only flat-10 reaches the rate, and it compares nothing
    with pytest.raises(bb.InputError, match="No design does all that you asked"):
        plan.write_study(tmp_path / "both.toml")
    for asked, name in [({"target_rate": 0.4}, "flat-10"), ({"precision": 0.075}, "precise")]:
        own = bb.plan(DESIGN, truth=TRUTH, waves=100, **asked)
        own.write_study(tmp_path / f"{name}.toml")
        assert bb.Study.load(tmp_path / f"{name}.toml") == own.studies[name]
    assert own.precision.query("design == 'precise'").margin.max() <= 0.075


def test_a_written_flat_design_is_planned_and_reported_as_what_it_is(plan, tmp_path):
    plan.write_study(tmp_path / "flat.toml", "flat-10")
    again = bb.plan(tmp_path / "flat.toml", truth=TRUTH, waves=10)
    assert again.recommended == again.own == "flat-10"
    bb.report(again, tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text("utf-8")
    assert "one offer from this menu: 10 USD" in page
    assert "not the design recommended" not in page

    running = bb.Campaign.create(tmp_path / "flat.db", again.study, frame(again.study))
    results = run_weeks(running, 2).results()
    assert "Offers of 10 USD went out" in results.methods
    assert "fixed in advance: all get 10 USD, in every group" in results.methods
    bb.report(results, tmp_path / "final.html")
    page = (tmp_path / "final.html").read_text("utf-8")
    assert "against 10" not in page
    assert "shifted from batch to batch" not in page
