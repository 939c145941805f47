"""A prior from a guess and published evidence."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

import bayesbandit as bb
from tests import panels
from tests.helpers import PACKAGES, study

DESIGN = study(amounts=[0, 0.01, 5, 10, 20], groups={})


def draws(design=DESIGN, response=0.2, **options):
    return bb.published_prior(design, response, **options).forecast


def gains(rates):
    return rates[:, 0, 3] - rates[:, 0, 0]


def test_a_range_for_response_and_a_belief_about_money_are_what_comes_out():
    rates = draws(response=(0.15, 0.3), adds=(10, 3, 6))
    np.testing.assert_allclose(np.quantile(rates[:, 0, 0], [0.05, 0.95]), [0.15, 0.3], atol=0.012)
    np.testing.assert_allclose(np.quantile(gains(rates), [0.05, 0.95]), [0.03, 0.06], atol=0.003)


def test_the_curve_jumps_then_rises_ever_more_slowly_and_has_heavy_tails():
    rates = draws(mode="phone")
    steps = np.diff(
        np.median(logit(rates[:, 0].clip(1e-5, 1 - 1e-5)) - logit(rates[:, 0, :1]), axis=0)
    )
    per_dollar = steps / np.diff([0, 0.01, 5, 10, 20])
    assert steps[0] > 0.1 * steps[:3].sum()
    assert (np.diff(per_dollar) < 0).all()
    assert 0.005 < np.mean(gains(rates) < 0) < 0.1
    assert np.mean(gains(rates) > 4 * np.median(gains(rates))) > 0.02


def test_a_small_gift_by_mail_does_what_the_postal_trials_found():
    """Edwards et al. (2005): odds of 1.012 a cent for 50 cents, taken as 1.50 today."""
    rates = draws(
        study(amounts=[0, 1.5], payment="prepaid", groups={}), (0.449, 0.451), mode="mail"
    )
    lift = logit(rates[:, 0, 1].clip(0, 0.9999)) - logit(rates[:, 0, 0])
    assert np.exp(np.median(lift)) == pytest.approx(1.012**50, rel=0.06)


def test_money_does_no_more_to_the_odds_below_the_lowest_response_that_was_studied():
    at_3, at_8 = (
        np.median(np.diff(logit(draws(response=(rate, rate + 0.001))[:, 0, [0, 3]])))
        for rate in (0.03, 0.08)
    )
    assert at_3 == pytest.approx(at_8, rel=0.02)


def test_only_what_money_is_worth_matters():
    abroad = replace(DESIGN, currency="KES", amounts=[0, 1, 500, 1000, 2000])
    with pytest.raises(bb.InputError, match="what one KES is worth"):
        draws(abroad)
    np.testing.assert_allclose(draws(abroad, dollar_worth=0.01), draws(), atol=1e-4)


def test_guesses_by_level_reach_every_group_offer_and_follow_up(tmp_path):
    design = panels.everything(tmp_path)
    prior = bb.published_prior(design, {"Young": 0.1, "old": (0.3, 0.4)})
    unpaid = dict(zip(prior.groups, np.median(prior.forecast[:, :, 0], axis=0), strict=True))
    for group, rate in unpaid.items():
        assert rate == pytest.approx(0.1 if "young" in group else 0.35, abs=0.02)
    assert prior.names == [offer.name for offer in design.all_offers]
    nothing, promise, both = bb.published_prior(study(**PACKAGES), 0.2).mean[0]
    assert nothing < promise < both


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"response": 20}, "such as 0.2"),
        ({"response": (0.3, 0.1)}, "a low and a high"),
        ({"response": {"young": 0.1}}, "one guess for each group"),
        ({"response": 0.2, "mode": "fax"}, "Unknown mode"),
        ({"response": 0.2, "adds": (10, 0.03, 0.06)}, "percentage points"),
        ({"response": 0.2, "adds": (10, 6, 3)}, "The most that it adds"),
    ],
)
def test_bad_guesses_are_refused(options, message):
    with pytest.raises(bb.InputError, match=message):
        bb.published_prior(study(), **options)


@pytest.mark.slow
def test_a_newcomer_gets_from_a_frame_to_a_final_report(cli, tmp_path):
    panels.members(200).to_csv("frame.csv", index=False)
    cli("init --frame frame.csv --budget 1500 --response 20%")
    planned = cli(
        "plan study.toml --waves 20 --out plan.html --write-study ready.toml --tables tables"
    )
    assert planned.out.startswith("Use ")
    cli("field create study.db ready.toml")
    cli("field assign study.db --on 2027-01-04 --out offers.csv")
    cli("report study.db --out study.html")
    for page in ("plan.html", "study.html", "tables/assumptions.csv"):
        assert "not from your data" in (tmp_path / page).read_text("utf-8")

    edited = (tmp_path / "study.toml").read_text("utf-8").replace("20, 40]", "20, 30]")
    (tmp_path / "study.toml").write_text(edited, "utf-8")
    assert "prior --published" in cli("plan study.toml", expect=2).err
    cli("prior --published --response 0.2")
    assert bb.Prior.load("study_prior.json").amounts[-1] == 30
