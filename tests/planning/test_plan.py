import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import campaign, run_weeks, study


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
    return bb.plan(study(), truth=UNEVEN, waves=300, budgets=[500, 1000], target_n=150)


def test_a_flat_offer_and_the_oracle_by_hand():
    design = study(payment="prepaid", contact_cost=10, budget=2000)
    table = bb.plan(design, truth=truth([0.5] * 3, [0.5] * 3), waves=400).table.set_index("design")
    assert table.effective_n["oracle"] == pytest.approx(100)
    assert table.completes["flat-10"] == pytest.approx(50, abs=3 * table.completes_error["flat-10"])
    assert table.completes_error["flat-10"] == pytest.approx(5 / 20, rel=0.1)


def test_it_agrees_with_studies_run_through_the_ledger(plan, tmp_path):
    rates = UNEVEN.set_index(["group", "amount"]).rate

    def rate(offers):
        return rates[pd.MultiIndex.from_frame(offers[["group", "amount"]])].to_numpy()

    sizes = pd.Series(
        run_weeks(campaign(tmp_path / f"{n}.db", seed=n), 4, rate, n).status().effective_n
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
