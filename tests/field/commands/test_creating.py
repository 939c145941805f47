"""A ledger is made only from a prior and a frame that fit its study."""

from dataclasses import replace

import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import campaign, study


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"groups": ["young", "elderly"]}, "no group 'old'"),
        ({"amounts": [0, 2.5, 9]}, "no amount 10"),
        ({"currency": "EUR"}, "in EUR"),
        ({"timing": "prepaid"}, "prepaid"),
    ],
)
def test_a_prior_about_something_else_is_refused(tmp_path, ledger, change, message):
    replace(bb.Prior.flat([0, 2.5, 10], ["young", "old"]), **change).save(tmp_path / "p.json")
    with pytest.raises(bb.InputError, match=message):
        campaign(ledger, prior=tmp_path / "p.json")
    assert not ledger.exists()


@pytest.mark.parametrize(
    ("ids", "groups", "message"),
    [
        (["1", "1"], ["young", "old"], "row 2.*earlier row"),
        (["1", ""], ["young", "old"], "no id"),
        (["1", "2"], ["young", "olde"], "Did you mean 'old'"),
        (["1"], ["old"], "no case in group 'young'"),
    ],
)
def test_bad_frames(ledger, ids, groups, message):
    with pytest.raises(bb.InputError, match=message):
        bb.Campaign.create(ledger, study(), pd.DataFrame({"case_id": ids, "group": groups}))
