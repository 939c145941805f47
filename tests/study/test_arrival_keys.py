"""The study file of a study without a frame."""

from pathlib import Path

import pytest

import bayesbandit as bb
from bayesbandit.frames.arrivals import expected_frame
from tests.arrivals import MARGINS, study


def test_it_is_written_back_without_the_keys_of_a_frame():
    design = study(groups={}, margins=MARGINS, outcomes="Export")
    text = design.to_toml()
    assert bb.Study.from_toml(text, Path("study.toml")) == design
    assert not any(word in text for word in ("batches", "frame", "follow_up", "window"))


def test_margins_are_crossed_and_guessed_to_be_like_the_population():
    listed, frame = expected_frame(study(groups={"Old / town": {"amounts": [1]}}, margins=MARGINS))
    assert list(listed.groups) == ["young / town", "young / country", "old / town", "old / country"]
    assert frame.cases.tolist() == pytest.approx([120, 80, 120, 80])
    assert listed.offered.sum(axis=1).tolist() == [3, 3, 1, 3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"batches": 4, "release": [1]}, "Take out batches, release"),
        ({"payment": "prepaid"}, "every offer is promised"),
        ({"arrivals": {"expected": 5, "days": 1}}, r"In \[arrivals\]: hold_minutes must be set"),
        ({"outcomes": "later"}, "Choose from: 'live', 'export'"),
        ({"group_columns": ["age", "area"]}, "one level for each of age, area"),
        ({"groups": {}, "margins": MARGINS, "group_columns": ["sex"]}, "levels are unknown"),
        ({"groups": {"old": {"amounts": [1]}}, "margins": MARGINS}, "make no group 'old'"),
        ({"groups": {"old / town": {"cases": 5}}, "margins": MARGINS}, "every group its guessed"),
    ],
)
def test_what_it_cannot_be(changes, message):
    with pytest.raises(bb.InputError, match=message):
        expected_frame(study(**changes))
