"""Tables whose layout would bend the curve."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb


@pytest.mark.parametrize(
    ("column", "labels", "unbalanced", "stops"),
    [
        ("SurveyRound", ["a", "b"], True, True),
        ("fielded", [2008, 2011], True, True),
        ("year", [2008, 2011], False, False),
        ("birth_year", [1960, 1990], True, False),
        ("town", ["a", "b"], True, False),
    ],
)
def test_an_unnamed_wave_with_its_own_amounts_stops_the_fit(column, labels, unbalanced, stops):
    sizes = [300, 100, 100, 300] if unbalanced else [200] * 4
    rows = pd.DataFrame(
        {column: np.repeat(labels, 2), "dollars": [0, 5] * 2, "n": sizes, "done": 20}
    )
    columns = {"amount": "dollars", "response": "done", "trials": "n"}
    assert len(bb.read_waves(rows, **columns, one_wave=True).table) == 2
    if stops:
        with pytest.raises(bb.InputError, match=f"{column!r} looks like it names waves"):
            bb.read_waves(rows, **columns)
    else:
        assert len(bb.read_waves(rows, **columns).table) == 2
