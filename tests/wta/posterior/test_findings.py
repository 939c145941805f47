"""What a fit says in words, on data whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.wta.helpers import AMOUNT_COLUMNS, letter_rate


def test_effects_are_the_true_ones_and_the_main_one_is_said_first(waves, letters, tmp_path):
    def truth(**settings):
        return letter_rate(waves.assign(**settings)).mean()

    table = letters.effects().set_index(["setting", "value"])
    for letter in ("sent", "none"):
        lift = truth(letter=letter, amount=10) - truth(letter=letter, amount=0)
        error = np.sqrt(2 * 0.25 * 0.75 / 7200)  # of a difference between two arms of this size
        assert table.lift["letter", letter] == pytest.approx(lift, abs=3 * error)
    change = np.mean([truth(minutes=10, amount=a) - truth(minutes=5, amount=a) for a in (0, 5, 10)])
    assert table.change["minutes", 10] == pytest.approx(change, abs=0.01)
    # By chance these data show 1.4 points there, so "or nothing" would say too much.
    assert letters.findings()[1].startswith("Money adds little where letter is “none”.")
    bb.report(letters, tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text("utf-8")
    assert page.index("adds little") < page.index("<figure>")


def test_each_timing_is_costed_as_it_is_paid():
    rows = pd.DataFrame({"amount": [0, 10, 10], "when": ["", "prepaid", "promised"], "n": 20_000})
    result = bb.fit_wta(
        rows.assign(done=[4000, 6000, 6000]), **AMOUNT_COLUMNS, timing="when", seed=1
    )
    costs = [
        float(re.search(r"at ([\d.]+) per", said)[1])
        for said in result.findings()
        if "cost" in said
    ]
    assert costs == pytest.approx([10 / 0.1, 3 / 0.1], rel=0.03)
    assert result.summary().cost_per_extra.iloc[-1] == pytest.approx(65, rel=0.03)
