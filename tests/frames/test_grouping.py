"""A frame must meet its margins, and its households must share an offer."""

import numpy as np
import pytest

import bayesbandit as bb
from tests import panels
from tests.helpers import frame, study


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f[f.age != "young"], "no case with age 'young'"),
        (
            lambda f: f.replace("north", "nord"),
            "region 'nord', a level that .margins.region. lacks",
        ),
        (
            lambda f: f.assign(age=f.region.map({"north": "young", "south": "old"})),
            "age 'young' comes to 30.0% and not 45.0%",
        ),
        (lambda f: f.assign(base_weight=f.base_weight.mask(f.index == 3)), "has no design weight"),
        (lambda f: f.assign(base_weight=f.base_weight.mask(f.index == 3, 0)), "above zero"),
        (lambda f: f.assign(home="unknown street"), "the limit is 50"),
    ],
)
def test_a_frame_that_cannot_work_is_refused_by_name(tmp_path, ledger, change, message):
    with pytest.raises(bb.InputError, match=message):
        bb.Campaign.create(ledger, panels.everything(tmp_path), change(panels.members()))
    assert not ledger.exists()


def test_a_release_is_refused_if_households_cost_more_than_their_members_apart(ledger):
    groups = {"young": {"target_share": 0.5, "amounts": [10]}, "old": {"target_share": 0.5}}
    design = study(groups=groups, payment="prepaid", release=[1], household="home", budget=2100)
    with pytest.raises(bb.InputError, match="same cheapest offer"):
        bb.Campaign.create(ledger, design, frame(study()).assign(home=np.arange(400) % 200))
