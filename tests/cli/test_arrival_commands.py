"""A study without a frame, from the command line."""

import json
from pathlib import Path

import pytest

import bayesbandit as bb


def test_from_a_table_of_margins_to_a_payout(cli):
    Path("margins.csv").write_text("margin,level,share\nage,a,40\nage,b,60\nsex,f,50\nsex,m,50\n")
    cli("init --arrivals 500 --margins margins.csv --budget 900 --amounts 2 --response 0.3")
    design = bb.Study.load("study.toml")
    assert (design.has_hard_cap, design.contact_cost, design.arrivals.expected) == (True, 0, 500)
    cli("field create study.db study.toml")
    (answer,) = json.loads(cli("field offer study.db r1 sex=F age=a --format json").out)
    assert (answer["status"], float(answer["promised"])) == ("offered", 2)
    assert "has a complete" in cli("field finish study.db r1").out
    assert "arrivals,,1" in cli("field status study.db --format csv").out
    assert "r1,2" in cli("field pay study.db --out - --format csv").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--arrivals 9 --group age", "population's shares"),
        ("--arrivals 9 --group age --share a=30 --share b=30", "sum to 60"),
        ("--share a=1", "give --arrivals"),
        ("--arrivals 9 --frame frame.csv", "takes no --frame"),
        ("--arrivals 9 --payment prepaid", "promised"),
    ],
)
def test_init_names_what_is_wrong(cli, options, message):
    assert message in cli(f"init {options}", expect=2).err
    assert not Path("study.toml").exists()
