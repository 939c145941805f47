"""What a tired field manager types: it is questioned, or it can be undone."""

import io
from pathlib import Path

import pytest

import bayesbandit as bb
from tests.helpers import PANEL_OPTIONS, campaign, study


@pytest.fixture
def answer(monkeypatch):
    def at_a_terminal(text):
        monkeypatch.setattr("bayesbandit.cli.asking.at_terminal", lambda: True)
        monkeypatch.setattr("sys.stdin", io.StringIO(text))

    return at_a_terminal


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("line", "doubt"),
    [
        ("field assign study.db --on 2028-01-11", "365 days after"),
        ("field record study.db none.csv --as-of 2028-01-18", "372 days after"),
        ("field record study.db none.csv --as-of 2026-01-18", "358 days before"),
        ("field pay study.db --on 2072-01-11 --out -", "days after"),
        ("field assign study.db --on 2027-01-05", "only 1 day(s) earlier"),
        ("field close study.db --on 2027-01-11", "Only 1 of 4 batches"),
        ("field undo study.db", "would undo entry 3, the import"),
        ("field export study.db --out frame.csv", "not an earlier export"),
        ("field assign study.db --on 2027-01-11 --out frame.csv", "not an earlier list"),
        ("field pay study.db --out frame.csv", "not an earlier payout"),
        ("report study.db --out frame.csv", "not an earlier report"),
    ],
)
def test_a_doubtful_step_is_refused_in_a_script_and_asked_at_a_terminal(
    cli, running, answer, line, doubt
):
    before = files()
    refusal = cli(line, expect=2).err
    assert doubt in refusal
    assert "--yes" in refusal
    answer("n\n")
    assert doubt in cli(line, expect=2).err
    assert files() == before
    answer("y\n")
    cli(line)


@pytest.mark.slow
def test_fits_priors_and_plans_replace_only_their_own_kind(cli, running, fit):
    fit.save("fit.nc")
    Path("study.toml").write_text(study().to_toml())
    before = files()
    waves = f"'{bb.example_data('panel')}' {PANEL_OPTIONS}"
    for line in (f"fit {waves}", "prior fit.nc", "plan study.toml"):
        assert "not an earlier" in cli(f"{line} --out frame.csv", expect=2).err
    assert files() == before
    for _ in range(2):
        cli("prior fit.nc --out prior.json")
        cli("report study.db --out report.html")
    cli(f"fit {waves} --out fit.nc --seed 1")
    with pytest.raises(bb.NeedsConfirmation):
        bb.report("study.db", "frame.csv")


def test_dates_are_judged_by_the_ledger_and_not_the_clock(ledger):
    running = campaign(ledger, batches=2, days_between_batches=365)
    for on in ("2090-01-01", "2091-01-01"):
        assert len(running.assign(on=on))
    running.pay()
    running.close()
    assert str(running.status().closed_on) == "2091-01-01"


def test_one_refusal_shows_all_that_yes_would_allow(cli, running):
    refusal = cli("field assign study.db --on 2027-01-05 --out frame.csv", expect=2).err
    assert "1 day(s) earlier" in refusal
    assert "frame.csv exists" in refusal
