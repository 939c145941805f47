import numpy as np
import pytest
from scipy.stats import binom

from tests.helpers import campaign, day, outcomes, run_weeks, tight_prior


@pytest.mark.parametrize("is_large", [False, True])
def test_with_a_known_rate_the_interval_is_binomial(ledger, tmp_path, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr("bayesbandit.field.results.projection._FEWEST_ENDINGS", 200)
    prior = tight_prior(tmp_path, [[0.3]], [5], ["all"], 1e6)
    keys = {"amounts": [5], "groups": {"all": {"target_share": 1, "cases": 2000}}, "reminders": []}
    status = campaign(ledger, **keys, budget=99_000, pay_late=False, prior=prior).status()
    assert status.projected_completes_range == pytest.approx(
        binom.ppf([0.05, 0.95], 2000, 0.3), abs=10
    )
    assert "(90% interval" in status.headline
    assert "projected_low" in set(status.table.measure)


@pytest.mark.slow
def test_the_interval_holds_the_end_about_nine_times_in_ten(tmp_path):
    prior = tight_prior(tmp_path, [[0.2, 0.26, 0.45]] * 2, [0, 2.5, 10], ["young", "old"], 40)
    rng, held = np.random.default_rng(1), []
    for seed in range(60):
        running = campaign(
            tmp_path / f"{seed}.db", prior=prior, batches=2, pay_late=False, seed=seed
        )
        rates = running._state().prior.draw(1, rng)[0]

        def rate(offers, rates=rates):
            return rates[1 * (offers.group == "old"), np.searchsorted([0, 2.5, 10], offers.amount)]

        low, high = run_weeks(running, 1, rate, seed).status().projected_range
        made = running.assign(day(7))
        done = made.case_id[rng.random(len(made)) < rate(made)]
        running.record(outcomes(done, on=8), day(14), up_to_date=True)
        held.append(low <= running.status().effective_n <= high)
    assert 45 <= sum(held) < 60
