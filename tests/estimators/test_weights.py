import numpy as np
import pytest

from bayesbandit.estimators.weights import effective_size, raked_weights
from bayesbandit.study.targets import Targets

# Thirty made-up completes, each a group of its own, with three margins and design weights.
CASE = np.arange(30)
LEVELS = np.array([(CASE**2 + CASE // 4) % 3, 3 + (CASE % 5 < 2), 5 + (CASE % 7 < 3)])
DESIGN = 1 + CASE * 7 % 11 / 4
TARGETS = Targets(LEVELS, np.array([0.5, 0.3, 0.2, 0.45, 0.55, 0.7, 0.3]), DESIGN, np.ones(30))
# From rake() in R's survey 4.5, with epsilon = 1e-12.
FROM_R = [
    0.601135, 1.007107, 0.362258, 1.948302, 0.750178, 0.796302, 1.949867, 0.412124, 0.424736,
    0.549499, 1.969612, 0.984806, 1.530809, 0.593468, 0.724517, 1.502837, 0.486070, 0.975231,
    0.763030, 0.375089, 2.954418, 0.648094, 0.339789, 0.934420, 0.974151, 2.099856, 1.499897,
    0.834986, 0.595290, 0.412124,
]  # fmt: skip


def test_raking_agrees_with_r():
    np.testing.assert_allclose(raked_weights(TARGETS, CASE, DESIGN), FROM_R, atol=1e-6)


def test_the_forecast_size_is_that_of_those_weights():
    assert TARGETS.effective_size(np.ones(30)) == pytest.approx(effective_size(np.array(FROM_R)))


def test_trimmed_weights_still_meet_the_margins():
    weights = raked_weights(TARGETS, CASE, DESIGN, trim=1.8)
    assert weights.max() == pytest.approx(1.8)
    np.testing.assert_allclose(weights @ TARGETS.members, 30 * TARGETS.wanted, rtol=1e-5)


def test_where_both_cannot_hold_the_trimming_does():
    np.testing.assert_allclose(raked_weights(TARGETS, CASE, DESIGN, trim=1), 1)


def test_effective_size_is_kishs():
    weights = np.repeat([0.8 / 20, 0.2 / 35], [20, 35])
    assert Targets.by_group([0.8, 0.2]).effective_size(np.array([20.0, 35])) == pytest.approx(
        weights.sum() ** 2 / (weights**2).sum()
    )
