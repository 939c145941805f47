"""A level may hold the very slash that joins levels for display."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import run_weeks, study

RACE = "Black / African American"


def test_an_exported_wave_keeps_levels_whole(ledger):
    people = pd.DataFrame({"case_id": range(400), "race": [RACE, "White"] * 200, "age": "18 / 44"})
    groups = {f"{race} / 18 / 44": {"target_share": 0.5} for race in (RACE, "White")}
    running = bb.Campaign.create(
        ledger, study(groups=groups, pay_late=False), people, groups=["race", "age"]
    )
    wave = run_weeks(running, 1).export_wave()
    assert (set(wave.race), set(wave.age)) == ({RACE, "White"}, {"18 / 44"})


def test_groups_that_would_share_a_label_are_refused(ledger):
    rows = pd.DataFrame(
        {"case_id": [1, 2], "x": ["a / b", "a"], "y": ["c", "b / c"], "pay": [0, 5]}
    )
    with pytest.raises(bb.InputError, match="would both be called 'a / b / c'"):
        bb.read_waves(rows.assign(done=[0, 1]), amount="pay", response="done", groups=["x", "y"])
    with pytest.raises(bb.InputError, match="would both be called"):
        bb.Campaign.create(
            ledger, study(groups={"a / b / c": {"target_share": 1}}), rows, groups=["x", "y"]
        )


@pytest.mark.slow
def test_a_new_mix_of_levels_borrows_from_each_level():
    cells = [(RACE, "young", 0.6), ("White", "young", 0.2), ("White", "old", 0.2)]
    rows = [(race, age, pay, 900, round(900 * rate)) for race, age, rate in cells for pay in (0, 5)]
    data = pd.DataFrame(rows, columns=["race", "age", "pay", "n", "y"])
    fit = bb.fit_wta(data, amount="pay", response="y", trials="n", groups=["race", "age"], seed=1)
    by_label, by_levels = (
        fit.forecast([0], groups=[], new_groups=[g]) for g in (f"{RACE} / old", (RACE, "old"))
    )
    assert by_label.identical(by_levels)
    assert by_label.median() > 0.4
    prior = fit.warm_start(study=study(amounts=[0], groups={f"{RACE} / old": {"target_share": 1}}))
    np.testing.assert_allclose(prior.mean.item(), by_label.mean())


def test_groups_may_be_named_by_integers(fit, ledger):
    design = study(groups={1: {"target_share": 0.5}, 2: {"target_share": 0.5}})
    people = pd.DataFrame({"case_id": range(40), "group": [1, 2] * 20})
    assert set(bb.Campaign.create(ledger, design, people).assign(on="2027-01-04").group) == {
        "1",
        "2",
    }
    assert fit.summary([5], new_groups=[7]).group.tolist() == [*fit.groups, "7"]
    assert fit.amount_needed([0.3], new_groups=7).group.iloc[-1] == "7"
    policy = bb.Policy("kube", [1, 2], budget=50, targets={1: 0.5, 2: 0.5}, seed=1)
    policy.update(2, True, group=2)
    assert policy.posterior.mean[1, 1] == 2 / 3
