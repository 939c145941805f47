from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest

import bayesbandit as bb
from tests.helpers import PACKAGES, study


def test_a_written_file_reads_back_the_same(tmp_path):
    groups = {
        'Māori "65+"': {"target_share": 0.4, "amounts": [0, 10]},
        "a.b\\c": {"target_share": 0.6, "cases": 5},
    }
    design = study(groups=groups, prior=tmp_path / "prior.json", contact_cost=0.0075)
    (tmp_path / "s.toml").write_text(design.to_toml(), encoding="utf-8")
    assert bb.Study.load(tmp_path / "s.toml") == design


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_by_notepad(tmp_path, encoding):
    design = study(groups={"España": {"target_share": 1}})
    (tmp_path / "s.toml").write_text(design.to_toml(), encoding=encoding, newline="\r\n")
    assert bb.Study.load(tmp_path / "s.toml") == design


def test_mixed_scripts_in_utf8_are_not_taken_for_cp1252(tmp_path):
    design = study(currency="疵岸氟币", groups={"España": {"target_share": 1}})
    (tmp_path / "s.toml").write_text(design.to_toml(), encoding="utf-8")
    assert bb.Study.load(tmp_path / "s.toml") == design


def test_money_is_exact_and_the_prior_is_beside_the_file(tmp_path):
    (tmp_path / "s.toml").write_text('prior = "p.json"\n' + study().to_toml())
    design = bb.Study.load(tmp_path / "s.toml")
    assert 3 * design.contact_cost == Decimal("0.3")
    assert design.prior == tmp_path / "p.json"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("budget =", "budgt =", "Unknown key 'budgt'. Did you mean 'budget'"),
        ("budget = 1000", "budget = 1,000", "numbers are written like"),
        ("budget = 1000", "budget = -5", "budget must be from 0"),
        ("budget = 1000", "budget = nan", "budget must be a number"),
        ("batches = 4", "", "batches must be set"),
        ("batches = 4", "batches = 2.5", "whole number"),
        ("overspend_risk = 0.01", "", "set overspend_risk"),
        ("pay_late = true", 'pay_late = "no"', "true or false"),
        ("[0, 2.50, 10]", "[0, 10, 10.0]", "twice"),
        ("# probability_floor =", "probability_floor = 0.4", "with 3 offers"),
        ("target_share = 0.5", "target_share = 0.4", "sum to 0.8"),
        ("cases = 200", "amounts = [7]", "not among the study's"),
        ("cases = 200", "seed = 3", "move it above"),
        ("cases = 200", "cases = 0", r'groups."young".*cases must be a whole number'),
        ("cases = 200", "case = 9", "Did you mean 'cases'"),
        ("cases = 200", "chances = { 0 = 0.5, 10 = 0.4 }", "sum to 0.9"),
        ('currency = "USD"', "currency = 840", "must be text"),
        ('payment = "promised"', "", "payment must be set"),
        ("seed = 1", "[offers.a]", "but not both"),
        ("# reference =", "reference = 3", "In reference: 3 is not among"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    (tmp_path / "s.toml").write_text(study().to_toml().replace(old, new))
    with pytest.raises(bb.InputError, match=message):
        bb.Study.load(tmp_path / "s.toml")


def test_offers_read_back_the_same_and_amounts_are_their_short_form(tmp_path):
    offers = {'"2" now': {"prepaid": 2, "contact_cost": 0, "at": {"mode": "mail", "minutes": 7.5}}}
    design = study(**PACKAGES | {"offers": offers | PACKAGES["offers"]}, reference="nothing")
    (tmp_path / "s.toml").write_text(design.to_toml())
    assert bb.Study.load(tmp_path / "s.toml") == design
    assert [offer.contact_cost for offer in design.menu[:2]] == [0, Decimal("0.1")]
    assert study(payment="prepaid").menu[1] == bb.Offer(name="2.50", prepaid=2.5, contact_cost=0.1)
    with pytest.raises(bb.InputError, match=r"""offers."a".*Did you mean 'promised'"""):
        study(**PACKAGES | {"offers": {"a": {"promise": 5}}})


def test_a_file_written_back_keeps_its_priors_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := Path("sub/s.toml")).parent.mkdir()
    file.write_text('prior = "p.json"\n' + study().to_toml())
    file.write_text(replace(bb.Study.load(file), budget=5).to_toml())
    assert bb.Study.load(file).prior == Path("sub/p.json")
    assert 'prior = "other.json"' in replace(bb.Study.load(file), prior="other.json").to_toml()


def test_a_hard_cap_rules_out_paying_late():
    with pytest.raises(bb.InputError, match="pay_late = false"):
        replace(study(), overspend_risk=0, pay_late=True)
    assert study(payment="prepaid", overspend_risk=None, pay_late=True).overspend_risk is None
