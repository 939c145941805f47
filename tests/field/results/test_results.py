"""The numbers and tables behind the final report."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import campaign, day, outcomes, run_weeks


def test_costs_and_rates_by_offer_by_hand(fielded):
    _, made, _, results = fielded
    first, done = made[made.attempt == 1], made[made.done]
    parts = [
        made.prepaid.sum(),
        done.promised.sum(),
        len(first) + (len(made) - len(first)) / 2,
        len(done) / 4,
    ]
    assert results.costs.total.astype(float).tolist() == [*parts, sum(parts)]
    assert results.costs.per_complete.iloc[-1] == pytest.approx(sum(parts) / len(done))
    by_hand = first.case_id.isin(done.case_id).groupby(first.offer).mean()
    assert results.rates_by_offer.set_index("offer").RR1.to_dict() == pytest.approx(
        by_hand.to_dict()
    )


def test_tables_are_files_that_replace_nothing_unasked(fielded, fit, tmp_path):
    written = bb.write_tables(fielded[-1], tmp_path / "tables")
    assert {"costs", "bias", "composition", "r_indicator"} <= {file.stem for file in written}
    np.testing.assert_allclose(pd.read_csv(tmp_path / "tables/bias.csv").low, fielded[-1].bias.low)
    with pytest.raises(bb.NeedsConfirmation, match=r"groups\.csv"):
        bb.write_tables(fit, tmp_path / "tables")


def test_the_posterior_after_a_closed_window(ledger):
    running = campaign(ledger, pay_late=False)
    offers = running.assign(on=day(0))
    running.record(outcomes(offers.case_id[:9]), as_of=day(1))
    running.record(outcomes(offers.case_id[9:11], "ineligible", on=6), as_of=day(7))
    cells = offers.assign(won=offers.index < 9).drop([9, 10]).groupby(["group", "amount"]).won
    believed = running.results().beliefs.set_index(["group", "amount"]).mean_posterior
    expected = (cells.sum() + 1) / (cells.size() + 2)
    np.testing.assert_allclose(believed[expected.index], expected)


def test_the_posterior_for_many_thin_groups_is_no_surer_than_their_data(ledger):
    groups = {f"g{n}": {"target_share": 1 / 100, "cases": 20} for n in range(100)}
    running = campaign(ledger, groups=groups, amounts=[5], budget=1e5, pay_late=False)
    overall = run_weeks(running, 4, lambda offers: 0.3).results().rates.iloc[-1]
    binomial = 2 * 1.96 * (0.3 * 0.7 / overall.offers) ** 0.5
    assert overall.posterior_high - overall.posterior_low == pytest.approx(binomial, rel=0.2)
