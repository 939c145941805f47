"""The exported cases and wave, and their weights."""

import re

import numpy as np
import pytest

import bayesbandit as bb
from tests import panels
from tests.helpers import campaign, day, run_weeks


def test_exports(ledger):
    running = run_weeks(campaign(ledger), 2)
    running.assign(on=day(14))
    cases, wave = running.export_cases(), running.export_wave("2027")
    np.testing.assert_allclose(cases[["p_0", "p_2_50", "p_10"]].sum(axis=1), 1)
    np.testing.assert_allclose(cases.groupby("group").weight.sum(), cases.completed.sum() / 2)
    cells = bb.read_waves(
        wave,
        amount="amount",
        response="completed",
        trials="invited",
        groups=["group"],
        wave="wave",
        timing="timing",
    )
    assert cells.levels("batch") == ["1", "2"]
    assert cells.table[["trials", "completes"]].sum().tolist() == [
        cases.window_closed.sum(),
        cases.completed.sum(),
    ]


def test_trimming_keeps_the_margins_or_names_the_level_that_it_cannot(tmp_path, ledger, caplog):
    running, _ = panels.run(ledger, panels.everything(tmp_path))
    assert running.export_cases().weight.max() > 2.2
    caplog.clear()
    assert running.export_cases(trim=2.2).weight.max() == pytest.approx(2.2)
    assert not caplog.text
    running.export_cases(trim=1.05)
    assert re.search(r"trimmed at 1.05: (age|region) '\w+' comes to", caplog.text)
