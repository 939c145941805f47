"""The population's margins, drafted from a frame or read from a table."""

import pytest

import bayesbandit as bb
from tests import panels


def test_init_drafts_margins_or_reads_them(cli, tmp_path):
    people = panels.members()
    people.to_csv("frame.csv", index=False)
    cli("init --frame frame.csv --group age --group region --weight base_weight --household home")
    shares = people.groupby("age").base_weight.sum() / people.base_weight.sum()
    assert bb.Study.load("study.toml").margins["age"] == pytest.approx(shares.to_dict(), abs=1e-4)

    rows = ["age;young;45 %", "age;old;55 %", "region;north;30,0", "region;south;70"]
    (tmp_path / "census.csv").write_text("\n".join(["Margin;Level;Share", *rows]))
    cli("init --frame frame.csv --group last_wave --margins census.csv --out known.toml")
    assert bb.Study.load("known.toml").margins == panels.MARGINS
    cli("field create study.db known.toml")
    assert len(bb.Campaign.open("study.db").study.groups) == 8
    assert "north" in cli("field status study.db").out

    (tmp_path / "census.csv").write_text("\n".join(["margin;level;share", *rows[1:]]))
    failed = cli("init --frame frame.csv --margins census.csv --out other.toml", expect=2)
    assert "55 for 'age'" in failed.err
