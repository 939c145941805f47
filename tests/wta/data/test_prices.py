"""Amounts of different years, in one year's money."""

import pytest

import bayesbandit as bb
from tests.wta.data.helpers import COUNTS, understood


def test_amounts_are_put_into_one_years_money(tmp_path):
    waves, index = [COUNTS.assign(year=2015), COUNTS], {2015: 80, 2025: 100, 2027: 110}
    assert set(understood(waves, price_index=index).amount) == {0, 11, 13.75}
    (tmp_path / "cpi.csv").write_text("Year;Index\n2015;80,0\n2025;100\n2027;110\n")
    assert set(understood(waves, price_index=tmp_path / "cpi.csv", prices_of=2015).amount) == {
        0,
        8,
        10,
    }
    with pytest.raises(bb.InputError, match="no entry for the wave '2015'"):
        understood(waves, price_index={2025: 100})


def test_an_index_of_named_waves_is_taken_in_its_own_order():
    waves = [COUNTS.assign(year="pilot"), COUNTS.assign(year="main")]
    found = understood(waves, price_index={"pilot": 100, "main": 120, "next": 150})
    assert set(found.amount) == {0, 12.5, 15}
