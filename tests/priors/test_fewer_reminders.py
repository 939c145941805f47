import pytest

from bayesbandit.priors.matching import prior_for
from tests.helpers import MAILINGS, study
from tests.histories import PRIOR


def with_offers(**offers):
    return study(**MAILINGS, amounts=None, payment=None, offers=offers)


def test_an_offer_with_fewer_reminders_is_forecast_lower_and_less_surely():
    design = with_offers(all={"promised": 10}, none={"promised": 10, "reminders": 0})
    prior = prior_for(design, saved=PRIOR)
    assert prior.mean[:, 0] == pytest.approx(PRIOR.mean[:, 2])
    assert prior.mean[:, 1] == pytest.approx(PRIOR.mean[:, 2] / 1.5)
    summary = prior.summary()
    width = ((summary.high - summary.low) / summary["mean"]).to_numpy()
    assert (width[1::2] > 1.1 * width[::2]).all()
    assert "fewer reminders" in prior.assumptions[0]
    assert prior_for(design, saved=prior).mean == pytest.approx(prior.mean)


def test_offers_that_all_get_as_many_are_left_alone():
    design = with_offers(low={"reminders": 1}, high={"promised": 10, "reminders": 1})
    prior = prior_for(design, saved=PRIOR)
    assert prior.mean == pytest.approx(PRIOR.mean[:, ::2])
    assert not prior.assumptions
