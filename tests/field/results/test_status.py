"""A study's projection and warnings."""

import numpy as np
import pytest

import bayesbandit as bb
from tests.helpers import campaign, day, run_weeks


def test_the_projection_allows_for_what_a_hard_cap_strands(ledger):
    running = run_weeks(
        campaign(ledger, amounts=[10], overspend_risk=0, pay_late=False, batches=3),
        1,
        lambda _: 0.2,
    )
    projected = running.status().groups.projected.sum()
    assert run_weeks(running, 3, lambda _: 0.2).status().groups.completes.sum() == pytest.approx(
        projected, rel=0.3
    )


@pytest.mark.parametrize(("rate", "warned"), [(0.3, False), (0.02, True)])
def test_status_warns_of_a_conflict_with_the_prior(tmp_path, ledger, rate, warned):
    alpha = np.full((1, 2, 3), 30.0)
    bb.Prior(["young", "old"], [0, 2.5, 10], [1], alpha, 100 - alpha).save(tmp_path / "p.json")
    running = campaign(ledger, prior=tmp_path / "p.json")
    (tmp_path / "p.json").unlink()
    status = run_weeks(running, 2, lambda offers: rate).status()
    assert any("conflicts with the prior" in warning for warning in status.warnings) == warned
    assert status.ends_on == day(27)


def test_status_names_a_target_that_cannot_be_met(ledger):
    groups = {
        "young": {"target_share": 0.5, "cases": 12},
        "old": {"target_share": 0.5, "cases": 400},
    }
    (warning,) = campaign(ledger, groups=groups).status().warnings
    assert "need more cases to meet their targets: 'young'" in warning
