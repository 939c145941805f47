from dataclasses import replace

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.estimators.effects import aipw, contrast_table, raw
from bayesbandit.estimators.experiment import Experiment


def test_a_contrast_by_hand():
    # Differences of 0.2 and 0.1, weighted by 100 × (2 + 2)^-½ and 100 × (1/0.8 + 1/0.2)^-½.
    offers = np.array([[[50.0, 50]], [[80, 20]]])
    experiment = Experiment.from_counts(
        offers / 100, offers, np.array([[[10.0, 20]], [[40, 12]]]), np.ones(1)
    )
    assert aipw(experiment, {1: 1, 0: -1}).value == pytest.approx((50 * 0.2 + 40 * 0.1) / 90)


def test_intervals_hold_under_drift_where_raw_ones_do_not():
    rng, held = np.random.default_rng(1), []
    for _ in range(1000):
        chance, batches = np.full((2, 2), 0.5), []
        for level in (0.5, 0.4, 0.3, 0.2):
            offers = rng.multinomial(150, chance)
            completes = rng.binomial(offers, [level, level + 0.1])
            batches.append((chance, offers, completes))
            leads = completes[:, 1] * offers[:, 0] > completes[:, 0] * offers[:, 1]
            chance = np.where(leads[:, None], [0.1, 0.9], [0.9, 0.1])
        experiment = Experiment.from_counts(
            *np.array(batches, dtype=float).swapaxes(0, 1), np.array([0.3, 0.7])
        )
        estimates = (method(experiment, {1: 1, 0: -1}) for method in (aipw, raw))
        held.append([abs(value[-1] - 0.1) <= 1.96 * error[-1] for value, error in estimates])
    adjusted, naive = np.mean(held, axis=0)
    assert 0.92 <= adjusted <= 0.97
    assert naive < 0.8


def test_no_chance_or_too_few_offers_is_not_estimable():
    offers = np.array([[[50.0, 50, 0], [95, 10, 20]]])
    experiment = Experiment.from_counts(
        offers / offers.sum(axis=2, keepdims=True), offers, offers // 2, np.array([0.5, 0.5])
    )
    table = contrast_table(experiment, bb.Prior.flat([0, 5, 9], ["a", "b"]), [(1, 0), (2, 0)])
    assert table.estimate.notna().tolist() == [True, False, False, True, True, False]
    assert set(table.note[table.estimate.isna()]) == {"not estimable"}


@pytest.mark.slow
def test_intervals_hold_when_an_offer_is_made_once_a_batch_or_never():
    rng, held, chance = np.random.default_rng(1), [], np.tile([0.99, 0.01], (12, 6, 1))
    for _ in range(2000):
        rare = rng.random((12, 6)) < 0.4
        offers = np.stack([40 - rare, rare], axis=-1)
        experiment = Experiment.from_counts(
            chance, offers, rng.binomial(offers, [0.2, 0.7]), np.full(6, 1 / 6)
        )
        value, error = aipw(experiment, {1: 1, 0: -1})
        assert np.isnan(value[:-1]).all()
        held.append(abs(value[-1] - 0.5) <= 1.96 * error[-1])
    assert 0.92 <= np.mean(held) <= 0.97


@pytest.mark.slow
@pytest.mark.parametrize(("rates", "estimable"), [((0.05, 0.065), False), ((0.3, 0.39), True)])
def test_a_rare_offer_at_a_low_rate_is_not_estimable(rates, estimable):
    rng, chance = np.random.default_rng(1), np.tile([0.995, 0.005], (3, 3, 1))
    offers, held = (600 * chance).round().astype(int), []
    for _ in range(2000):
        experiment = Experiment.from_counts(
            chance, offers, rng.binomial(offers, rates), np.full(3, 1 / 3)
        )
        value, error = (each[-1] for each in aipw(experiment, {1: 1, 0: -1}))
        assert np.isfinite(value) == estimable
        held.append(abs(value - np.diff(rates).item()) <= 1.96 * error)
    assert not estimable or 0.92 <= np.mean(held) <= 0.97


def households(rng, homes=400):
    """Homes of one to four, across two groups, whose members often answer as one."""
    home = np.repeat(np.arange(homes), rng.integers(1, 5, homes))
    chance, batch = rng.uniform(0.3, 0.7, homes), rng.integers(0, 3, homes)
    offer = (rng.random(homes) < chance).astype(int)[home]
    luck = np.where(rng.random(len(home)) < 0.8, rng.random(homes)[home], rng.random(len(home)))
    return Experiment(
        batch=batch[home],
        group=rng.integers(0, 2, len(home)),
        offer=offer,
        chances=np.column_stack([1 - chance, chance])[home],
        completed=1.0 * (luck < 0.3 + 0.1 * offer),
        weight=np.ones(len(home)),
        household=home,
        shares=np.array([0.4, 0.6]),
    )


def test_intervals_hold_with_households_only_because_they_allow_for_them():
    rng, held, correlations = np.random.default_rng(1), [], []
    for _ in range(1000):
        together = households(rng)
        apart = replace(together, household=np.arange(len(together.group)))
        estimates = (aipw(each, {1: 1, 0: -1}) for each in (together, apart))
        held.append([abs(value - 0.1) <= 1.96 * error for value, error in estimates])
        correlations.append(together.correlation)
    allowed_for, ignored = np.mean(held, axis=0)
    assert 0.92 <= allowed_for.min() <= allowed_for.max() <= 0.97
    assert ignored[-1] < 0.87
    assert np.mean(correlations) == pytest.approx(0.8**2, abs=0.02)


def test_effects_are_for_the_population_that_the_design_weights_stand_for():
    rng, held = np.random.default_rng(1), []
    for _ in range(1000):
        # A fifth of the sample stands for half of the population, and only they care for money.
        rare, offer = np.arange(1000) % 5 == 0, rng.integers(0, 2, 1000)
        experiment = Experiment(
            batch=rng.integers(0, 20, 1000),
            group=np.zeros(1000, int),
            offer=offer,
            chances=np.full((1000, 2), 0.5),
            completed=1.0 * (rng.random(1000) < 0.3 + 0.4 * rare * offer),
            weight=1.0 + 3 * rare,
            household=np.arange(1000),
            shares=np.ones(1),
        )
        value, error = aipw(experiment, {1: 1, 0: -1})
        held.append(abs(value[-1] - 0.2) <= 1.96 * error[-1])
    assert 0.92 <= np.mean(held) <= 0.97
