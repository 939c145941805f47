import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.delays import late_arrivals
from bayesbandit.allocation.outlook import outlook_of
from bayesbandit.allocation.risk import overspend_chance
from bayesbandit.allocation.setting import LATE_DAYS, MONEY_UNIT, History, flat_prior, setting_of
from bayesbandit.numerics.streams import new_streams
from bayesbandit.planning.fielding import World, field_wave
from tests.helpers import study

MEANS = np.array([[[0.1, 0.2, 0.4], [0.3, 0.35, 0.4]], [[0.2, 0.3, 0.5], [0.4, 0.5, 0.6]]])
PRIOR = bb.Prior(["young", "old"], [0, 2.5, 10], [0.6, 0.4], 60 * MEANS, 60 * (1 - MEANS))


def history(offers=0.0, timely=0.0, age=7):
    shape, lags = (1, 2, 3), np.zeros((1, 7 + LATE_DAYS))
    lags[0, 0] = 6 * timely
    nobody = np.zeros(shape)
    return History(
        np.full(2, 200.0),
        nobody + offers,
        nobody,
        nobody + timely,
        nobody,
        np.array([age]),
        lags,
        0.0,
    )


def test_only_closed_offers_teach():
    setting = setting_of(study(), PRIOR)
    closed, still_open = (outlook_of(setting, history(40, 25, age)).beliefs.mean for age in (7, 6))
    np.testing.assert_allclose(closed, PRIOR.update(np.full((2, 3), 25), np.full((2, 3), 40)).mean)
    np.testing.assert_allclose(still_open, PRIOR.mean)


@pytest.mark.parametrize("policy", ["thompson", "bayes-ucb", "uniform"])
def test_offers_follow_the_logged_table_and_its_floor(policy):
    groups = {"young": {"target_share": 0.5}, "old": {"target_share": 0.5, "amounts": [0, 10]}}
    setting = setting_of(study(policy=policy, probability_floor=0.03, groups=groups), PRIOR)
    batches = [decide(setting, history(), stream) for stream in new_streams(1, 1500)]
    tables = np.array([batch.probabilities for batch in batches])
    offers = np.array([batch.offers for batch in batches])
    np.testing.assert_allclose(tables.sum(axis=2), 1)
    assert tables[:, setting.menu].min() >= 0.03 - 1e-12
    assert not tables[:, 1, 1].any()
    gaps = offers - tables * offers.sum(axis=2, keepdims=True)
    assert abs(gaps).max() < 1
    assert abs(gaps.mean(axis=0)).max() < 0.05


@pytest.mark.parametrize("chance", [0.1, 0.01, 0.002])
def test_the_tail_matches_simulation(chance):
    rng, offers = np.random.default_rng(1), np.array([[5.0, 20, 30], [10, 30, 8]])
    bills = (
        rng.binomial(offers.astype(int), PRIOR.draw(400_000, 1)) * [0, 2.5, 10] + 0.1 * offers
    ).sum(axis=(1, 2))
    setting = setting_of(study(), PRIOR)._replace(
        budget=np.quantile(bills, 1 - chance) * MONEY_UNIT
    )
    # It errs on the safe side, by taking the prior's errors to add up.
    assert (
        chance < overspend_chance(setting, outlook_of(setting, history()), offers) < 2 * chance**0.8
    )


def test_the_late_share_is_learned():
    setting, seen = setting_of(study(pay_late=True), PRIOR), history(9000, 1000, age=100)
    assert late_arrivals(setting, history())[0][0] == pytest.approx(0.25, abs=0.001)
    assert late_arrivals(setting, seen)[0][0] < 0.002
    seen.lags[0, 7:17] = 300
    assert late_arrivals(setting, seen)[0][[0, 12]] == pytest.approx([0.5, 0.25], abs=0.01)


@pytest.mark.parametrize(
    ("changes", "late_share"),
    [
        ({}, 0.0),
        ({"response_window_days": 20}, 0.0),
        ({"pay_late": True}, 0.2),
        ({"overspend_risk": 0}, 0.0),
        ({"policy": "bayes-ucb"}, 0.0),
    ],
)
def test_whole_studies_keep_the_risk_and_use_the_money(changes, late_share):
    design = study(**{"overspend_risk": 0.05, "budget": 600} | changes)
    setting, bills = setting_of(design, PRIOR), []
    for rates, stream in zip(PRIOR.draw(1000, 1), new_streams(1, 1000), strict=True):
        done = field_wave(
            setting, World(np.full(2, 200.0), 7, late_share), np.tile(rates, (4, 1, 1)), stream
        )
        bills.append(
            (done.offers * setting.per_invitation + done.completes * setting.per_complete).sum()
            / setting.budget
        )
    assert np.mean(np.array(bills) > 1) <= design.overspend_risk
    assert np.mean(bills) > 0.7


def test_unseen_late_completes_are_reserved_for():
    design = study(pay_late=True, batches=2, budget=30_000)
    setting, world = setting_of(design, PRIOR), World(np.full(2, 9000.0), 7, 0.45)
    for stream in new_streams(1, 20):
        done = field_wave(setting, world, np.tile(MEANS[0], (2, 1, 1)), stream)
        bill = done.offers * setting.per_invitation + done.completes * setting.per_complete
        assert bill.sum() <= setting.budget


def test_a_cold_start_survives_everyone_responding():
    groups = {f"g{n}": {"target_share": 1 / 40} for n in range(40)}
    design = study(batches=1, groups=groups, amounts=[10], budget=5000)
    done = field_wave(
        setting_of(design, flat_prior(design)),
        World(np.full(40, 99.0), 7, 0.0),
        np.ones((1, 40, 1)),
        new_streams(1),
    )
    assert 4000 < done.completes.sum() * 10.1 <= 5000
