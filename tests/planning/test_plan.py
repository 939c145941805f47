import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import PACKAGES, campaign, run_weeks, study, tight_prior


def truth(young, old):
    return pd.DataFrame(
        {
            "group": np.repeat(["young", "old"], 3),
            "amount": [0, 2.5, 10] * 2,
            "rate": [*young, *old],
        }
    )


UNEVEN = truth([0.02, 0.1, 0.6], [0.6, 0.62, 0.64])


@pytest.fixture(scope="module")
def plan():
    return bb.plan(
        study(pay_late=False), truth=UNEVEN, waves=300, budgets=[500, 1000], target_n=150
    )


def test_a_flat_offer_and_the_oracle_by_hand():
    design = study(payment="prepaid", contact_cost=10, budget=2000)
    table = bb.plan(design, truth=truth([0.5] * 3, [0.5] * 3), waves=400).table.set_index("design")
    assert table.effective_n["oracle"] == pytest.approx(100)
    assert table.completes["flat-10"] == pytest.approx(50, abs=3 * table.completes_error["flat-10"])
    assert table.completes_error["flat-10"] == pytest.approx(5 / 20, rel=0.1)


@pytest.mark.slow
def test_it_agrees_with_studies_run_through_the_ledger(plan, tmp_path):
    rates = UNEVEN.set_index(["group", "amount"]).rate

    def rate(offers):
        return rates[pd.MultiIndex.from_frame(offers[["group", "amount"]])].to_numpy()

    sizes = pd.Series(
        run_weeks(campaign(tmp_path / f"{n}.db", seed=n, pay_late=False), 4, rate, n)
        .status()
        .effective_n
        for n in range(25)
    )
    row = plan.table.set_index("design").loc["thompson-cold"]
    assert sizes.mean() == pytest.approx(
        row.effective_n, abs=3 * np.hypot(sizes.sem(), row.effective_n_error)
    )


def test_adapting_is_recommended_only_where_it_pays(plan):
    assert plan.recommended.endswith("-cold")
    flat = bb.plan(study(), truth=truth([0.3] * 3, [0.3] * 3), waves=200)
    assert flat.recommended.startswith("flat")
    assert "adapting gains little" in flat.recommendation


def test_budgets_targets_and_safeguards(plan):
    own = plan.budgets[plan.budgets.design == plan.recommended].set_index("budget")
    assert own.effective_n[500] < own.effective_n[1000]
    assert 0.8 <= own.target_chance[plan.target_budget] < 0.9
    assert plan.safeguards.overspend_chance_without.iloc[-1] > 0.1
    assert "No budget" in bb.plan(study(), truth=UNEVEN, waves=10, target_n=399).target


def test_a_prior_gives_the_waves_and_workers_make_no_difference(fit, tmp_path):
    fit.warm_start().save(tmp_path / "p.json")
    groups = {name: {"target_share": 1 / 3, "cases": 300} for name in fit.groups}
    design = study(prior=tmp_path / "p.json", groups=groups, amounts=[0, 5, 20], budget=2500)
    one, three = (bb.plan(design, waves=60, workers=n).table for n in (1, 3))
    pd.testing.assert_frame_equal(one, three)
    sizes = one.set_index("design").effective_n
    assert (
        sizes["oracle"]
        > sizes["thompson-warm"]
        > sizes["thompson-cold"]
        > sizes["budgeted-thompson"]
    )


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        (None, "needs possible waves"),
        (UNEVEN[1:], "no rate for group 'young' at amount 0"),
        (UNEVEN.assign(rate=30), "from 0 to 1"),
    ],
)
def test_bad_input(rates, message):
    with pytest.raises(bb.InputError, match=message):
        bb.plan(study(), truth=rates)


def test_the_fixed_design_mixes_two_offers_and_can_be_fielded(tmp_path):
    # The budget is 1,000 cases at 2 each: between 0 for all, and 10 for all, which costs 5 each.
    keys = {"amounts": [0, 10], "budget": 2000, "contact_cost": 0, "pay_late": False}
    keys["groups"] = {"all": {"target_share": 1, "cases": 1000}}
    keys["prior"] = tight_prior(tmp_path, [[0.2, 0.5]], [0, 10], ["all"])
    plan = bb.plan(study(**keys), waves=200)
    sizes = plan.table.set_index("design").effective_n
    assert sizes["oracle"] == pytest.approx(0.6 * 200 + 0.4 * 500, rel=0.001)
    # Each wave holds back about 5% of the money for risk.
    assert sizes["fixed"] == pytest.approx(0.62 * 200 + 0.38 * 500, rel=0.02)
    assert plan.recommended == "fixed"
    mix = plan.chances.query("design == 'fixed'").set_index("offer").chance.round(2).to_dict()
    keys["groups"]["all"]["chances"] = mix
    adopted = bb.plan(study(**keys), waves=200)
    own = adopted.table.set_index("design").loc[adopted.own]
    assert own.effective_n == pytest.approx(sizes["fixed"], abs=4 * own.effective_n_error)


def test_the_fixed_design_is_never_behind_a_flat_offer(tmp_path):
    prior = tight_prior(
        tmp_path, [[0.3, 0.31, 0.32]] * 2, [0, 2.5, 10], ["young", "old"], worth=300
    )
    design = study(prior=prior, budget=60)
    sizes = bb.plan(design, truth=truth([0.3] * 3, [0.3] * 3), waves=100).table.set_index("design")
    assert sizes.effective_n["fixed"] >= sizes.effective_n.filter(like="flat").max()


def test_one_batch_is_shown_beside_a_pilot(tmp_path):
    groups = {"all": {"target_share": 1, "cases": 5000}}
    prior = tight_prior(tmp_path, [[0.2]], [10], ["all"], worth=200)
    design = study(amounts=[10], groups=groups, prior=prior, batches=1, budget=5000, pay_late=False)
    plan = bb.plan(design, waves=1500)
    single, piloted = plan.pilot.itertuples()
    assert single.overspend_chance_if_doubled > 0.8
    assert piloted.overspend_chance_if_doubled < 0.2
    assert piloted.effective_n > single.effective_n
    assert "With a pilot first" in repr(plan)
    assert "rests wholly on the prior" in plan.risk
    row = plan.table.set_index("design").loc["flat-10"]
    invited = plan.chances.query("design == 'flat-10'").offers.item()
    assert row.worst_case == pytest.approx(10.1 * invited, abs=10.1)  # the most, not the mean


def test_thin_groups_do_not_zero_a_plan():
    groups = {f"g{n}": {"target_share": 1 / 20, "cases": 4 if n < 2 else 60} for n in range(20)}
    rates = pd.DataFrame({"group": list(groups), "amount": 5, "rate": [0, 0] + [0.5] * 18})
    plan = bb.plan(study(amounts=[5], groups=groups, budget=9000), truth=rates, waves=20)
    row = plan.table.set_index("design").loc["flat-5"]
    assert row.uncovered_share == pytest.approx(0.1)
    assert row.effective_n == pytest.approx(18 * 30, rel=0.04)
    assert "10.0% of the population" in plan.coverage


def test_a_plan_uses_the_studys_belief_about_delays():
    quick, slow = (
        bb.plan(study(median_days_to_complete=days), truth=UNEVEN, waves=200) for days in (0.5, 12)
    )
    assert quick.late_share < 0.2
    assert slow.late_share == pytest.approx(0.7, abs=0.1)
    assert quick.table.spend.iloc[-2] > slow.table.spend.iloc[-2]


@pytest.mark.parametrize(
    "keys",
    [{"offer": ["Nothing", "promise", "both"]}, {"prepaid": [0, 0, 2], "promised": [0, 10, 10]}],
)
def test_a_truth_names_offers_or_gives_their_parts(keys):
    design = study(**PACKAGES, groups={"all": {"target_share": 1, "cases": 100}}, budget=5000)
    plan = bb.plan(design, truth=pd.DataFrame(keys | {"rate": [0, 0, 1]}), waves=2)
    assert plan.table.set_index("design").spend["flat-both"] == 1210
