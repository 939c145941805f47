"""The test of who answered, by simulation."""

import numpy as np
import pytest

from bayesbandit.estimators.composition import shift_between, shift_by_offer
from bayesbandit.estimators.experiment import Experiment


def survey(rng, brought_in_differ_by):
    """Two groups with unlike answers get the larger offer at very different chances.

    A quarter always answer, and another 15% do for money.
    """
    group, batch, kind = rng.integers(0, 2, 3000), rng.integers(0, 3, 3000), rng.random(3000)
    chance = np.where(group, 0.75, 0.2) + 0.05 * batch
    offer = (rng.random(3000) < chance).astype(int)
    answers = rng.normal(2.0 * group + brought_in_differ_by * (kind > 0.25))
    experiment = Experiment(
        batch=batch,
        group=group,
        offer=offer,
        chances=np.column_stack([1 - chance, chance]),
        completed=1.0 * (kind < 0.25 + 0.15 * offer),
        weight=np.ones(3000),
        household=np.arange(3000),
        shares=np.array([0.5, 0.5]),
    )
    return shift_by_offer(experiment, answers, 1, 0)


@pytest.mark.parametrize(("differ_by", "least", "most"), [(0, 0.03, 0.065), (1, 0.8, 1)])
def test_size_power_and_the_mean_of_those_brought_in(differ_by, least, most):
    rng = np.random.default_rng(1)
    shifts = [survey(rng, differ_by) for _ in range(1500)]
    assert least <= np.mean([abs(own.difference) > 1.96 * own.error for own in shifts]) <= most
    assert np.median([own.brought_in for own in shifts]) == pytest.approx(1 + differ_by, abs=0.03)
    assert (
        0.93
        <= np.mean([own.brought_in_low <= 1 + differ_by <= own.brought_in_high for own in shifts])
        <= 0.97
    )


def rare_answers(rng, share):
    """36 people at one offer and 204 at another, of whom the same share say yes."""
    few = 1.0 * (np.arange(240) < 36)
    return shift_between(1.0 * (rng.random(240) < share), few, 1 - few, np.arange(240))


@pytest.mark.parametrize("share", [0.05, 0.1])
def test_a_rare_answer_that_a_small_arm_lacks_by_chance_is_no_finding(share):
    rng = np.random.default_rng(1)
    shifts = [rare_answers(rng, share) for _ in range(2000)]
    assert np.mean([abs(own.difference) > 1.96 * own.error for own in shifts]) < 0.06
