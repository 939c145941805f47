"""Forecasts of held-out waves and people."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.wta.sampler import chains
from tests.helpers import PANEL
from tests.wta.helpers import PAY_COLUMNS


def test_backtest_scores_against_closed_forms(fit):
    result = bb.backtest(fit, folds=3)
    table = result.table.set_index("model")
    assert table.log_score["flat prior"] == pytest.approx(-np.log(151))
    assert (
        table.log_score["hierarchical"] > table.log_score[["complete pooling", "flat prior"]].max()
    )
    assert 0.8 < table.coverage["hierarchical"] <= 1
    assert len(result.cells) == 4 * 90
    assert result.verdict.startswith("Warm-starting would have helped")


def test_with_one_wave_the_backtest_holds_out_people():
    data = pd.DataFrame({"pay": [0, 5], "n": 400, "y": [80, 160]})
    result = bb.backtest(data, **PAY_COLUMNS, folds=2, seed=1)
    assert "people were held out" in result.verdict
    assert result.cells.query("model == 'hierarchical'").completes.sum() == 240


def test_a_fold_learns_nothing_of_its_held_out_wave_from_the_shared_warm_up():
    data = pd.read_csv(bb.example_data("panel"))
    data = data[data.year.isin(data.year.unique()[:2])]
    last = data.year == data.year.max()
    changed = data.assign(completed=data.completed.where(~last, data.invited * 9 // 10))
    ends = []
    for waves in (data, changed):
        cells = bb.backtest(waves, **PANEL, seed=1).cells.query(
            "model == 'hierarchical' and fold == 1"
        )
        ends.append(cells[["low", "high"]].sum() / cells.trials.sum())
    np.testing.assert_allclose(*ends, atol=0.03)


def test_a_fold_with_other_amounts_warms_up_by_itself(monkeypatch):
    rows = pd.DataFrame({"wave": [1, 1, 2, 2, 3, 3, 3], "pay": [0, 5, 0, 5, 0, 5, 20], "n": 200})
    warm_up, warmed_up_on = chains.warm_up, []

    def recorded(data, *others):
        warmed_up_on.append(data.cells.levels("wave"))
        return warm_up(data, *others)

    monkeypatch.setattr(chains, "warm_up", recorded)
    bb.backtest(
        rows.assign(y=40 + rows.pay), amount="pay", response="y", trials="n", wave="wave", seed=1
    )
    assert warmed_up_on == [["1", "2", "3"], ["1", "2"]]
