"""Replaying a past wave. All waves are made up."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import PANEL, PANEL_OPTIONS, study, tight_prior

GROUPS, AMOUNTS = ["young", "old"], [0, 2.5, 10]
COLUMNS = {"amount": "amount", "response": "done", "trials": "invited", "groups": ["group"]}
KEYS = {"pay_late": False, "reminders": []}


def counts(invited, done):
    cells = pd.MultiIndex.from_product([GROUPS, AMOUNTS], names=["group", "amount"])
    columns = {"invited": np.broadcast_to(invited, (2, 3)).ravel(), "done": np.ravel(done)}
    return pd.DataFrame(columns, cells).reset_index()


def replayed(tmp_path, rows, waves=200, **changes):
    prior = tight_prior(tmp_path, [[0.2, 0.25, 0.3]] * 2, AMOUNTS, GROUPS, 5)
    design = study(**KEYS | changes, prior=prior)
    return bb.plan(design, replay=bb.read_waves(rows, **COLUMNS), waves=waves, workers=1)


def test_a_flat_offer_has_the_waves_own_rate_and_its_binomial_interval(tmp_path):
    rows = counts(500, [[50, 100, 200], [50, 100, 200]])
    row = (
        replayed(tmp_path, rows, 1000, budget=9000, batches=1)
        .replay.table.set_index("design")
        .loc["flat-10"]
    )
    assert row.effective_n == pytest.approx(400 * 0.4, rel=0.02)
    # The rate's own error, with a little from fielding each resample only ten times.
    error = 400 * np.sqrt(0.4 * 0.6 * (1 / 1000 + 1 / 4000))
    assert row.effective_n_high - row.effective_n_low == pytest.approx(2 * 1.645 * error, rel=0.25)


def test_an_arm_of_one_person_is_named_and_fakes_no_gain(tmp_path):
    rows = counts([[400, 1, 400], [400, 400, 400]], [[80, 1, 80], [80, 80, 80]])
    plan = replayed(tmp_path, rows)
    assert plan.replay.thin_cells.values.tolist() == [["young", "2.50", 1]]
    assert "young at 2.50 (1)" in repr(plan)
    row = plan.replay.table.set_index("design").loc[plan.own]
    assert row.gain_low < 0 and row.gain < 0.05
    # Everyone else answered one time in five, and 400 are invited.
    assert plan.replay.table.effective_n.max() < 1.15 * 400 / 5


@pytest.mark.slow
def test_noise_in_the_data_is_not_sold_as_a_gain(tmp_path):
    rng, found = np.random.default_rng(1), []
    for _ in range(20):  # money does nothing, and is cheap enough for anyone
        rows = counts(40, rng.binomial(40, 0.3, (2, 3)))
        plan = replayed(tmp_path, rows, 100, budget=9000, batches=3)
        found.append(plan.replay.table.set_index("design").loc[plan.own])
    found = pd.DataFrame(found)
    assert found.gain.mean() < 0.02
    assert (found.gain_low > 0).mean() <= 0.15


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[rows.amount != 10], "nobody for '10'"),
        (lambda rows: rows.assign(group=rows.group + "er"), "the study's group columns"),
    ],
)
def test_a_wave_that_cannot_stand_for_the_study_is_refused(tmp_path, spoil, message):
    with pytest.raises(bb.InputError, match=message):
        replayed(tmp_path, spoil(counts(100, np.full(6, 20))))


@pytest.mark.slow
def test_the_prior_must_not_have_seen_the_wave(cli):
    panel = pd.read_csv(bb.example_data("panel"))
    first, last = (panel[panel.year == year] for year in (panel.year.min(), panel.year.max()))
    first.to_csv("first.csv", index=False)
    last.to_csv("last.csv", index=False)
    fit = bb.fit_wta(panel[panel.year < panel.year.max()], **PANEL, seed=1)
    fit.warm_start().save("prior.json")
    cli("init --prior prior.json --budget 9000 --no-reminders")
    line = f"plan study.toml --waves 20 {PANEL_OPTIONS.removesuffix(' --wave year')} --replay"
    assert "was learned from the wave to replay" in cli(f"{line} first.csv", 2).err
    assert "Replayed on" in cli(f"{line} last.csv --out plan.html --tables tables").out
    assert "gain_low" in pd.read_csv("tables/replay.csv")
