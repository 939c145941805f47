"""Follow-ups that no past wave had."""

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.priors.matching import prior_for
from bayesbandit.wta.published.follow_ups import AssumedFollowUps
from tests.helpers import study


def with_reminders(count):
    reminders = [{"day": 7 * (1 + number), "cost": 0} for number in range(count)]
    keys = {"amounts": [0], "follow_up": {"amounts": [0, 10]}, "response_window_days": 28}
    return study(**keys, batches=6, reminders=reminders)


@pytest.mark.parametrize("count", [0, 3])
def test_the_rate_is_that_of_people_who_notice_each_contact_by_chance(count):
    design, rng = with_reminders(count), np.random.default_rng(1)
    price, notices = rng.random(10**6), rng.random((count + 2, 10**6)) < 0.4
    reached = notices[:-1].any(axis=0)
    passed, raised = (np.array([[np.mean(reached & (price < enough))]]) for enough in (0.3, 0.5))
    silent = ~(reached & (price < 0.3))
    assumed = AssumedFollowUps(design, 1, rng, None)
    assumed.noticing[:], assumed.doubt[:] = 0.4, 0
    for offer, enough, rate in zip(
        design.all_offers[1:], (0.3, 0.5), (passed, raised), strict=True
    ):
        truth = np.mean((notices[-1] & (price < enough))[silent])
        assert assumed.rates(offer, passed, rate).item() == pytest.approx(truth, abs=0.002)


def test_reminders_lower_the_forecast_and_a_guess_replaces_it():
    none, three = (bb.published_prior(with_reminders(count), 0.35) for count in (0, 3))
    assert none.mean[:, 1].mean() > 0.12 and three.mean[:, 1].mean() < 0.05
    with pytest.raises(bb.InputError, match="another number of reminders"):
        prior_for(with_reminders(3), saved=none)
    guessed = bb.published_prior(with_reminders(3), 0.35, follow_up_response=(0.08, 0.12))
    assert np.quantile(guessed.forecast[..., 1], [0.05, 0.95]) == pytest.approx(
        [0.08, 0.12], abs=0.005
    )
    assert "Your guess is 8% to 12%" in guessed.assumptions[-1]
