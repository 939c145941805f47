"""Files for PayPal, Prolific and Qualtrics. The people are invented."""

from pathlib import Path

import pandas as pd
import pytest

import bayesbandit as bb
from tests import arrivals
from tests.helpers import day, outcomes, study


def owed_to(people, **changes):
    keys = {"amounts": [2.5], "groups": {}, "batches": 1, "budget": 10**6, "release": [1]}
    keys["fee_percent"] = 0
    running = bb.Campaign.create("study.db", study(**keys | changes), people)
    running.record(outcomes(running.assign(day(0)).case_id), day(7))
    people.to_csv("frame.csv", index=False)
    return running


def people(count=3):
    ids = [f"c{n}" for n in range(count)]
    return pd.DataFrame({"case_id": ids, "email": [f"{own}@example.org" for own in ids]})


PAY = "field pay study.db --frame frame.csv --service paypal"


def test_paypal_gets_5000_rows_a_file_and_the_same_references_again(cli):
    running = owed_to(people(5001))
    said = cli(f"{PAY} --out payout.csv").err
    assert "5,000 rows to payout.csv" in said
    assert "1 rows to payout-part2.csv" in said
    assert running.status().payouts.file.tolist() == ["payout.csv, payout-part2.csv"]
    assert "payout.csv, payout-part2.csv" in cli("field undo study.db", 2).err
    first, second = (Path(name).read_bytes() for name in ("payout.csv", "payout-part2.csv"))
    assert first.startswith(b"c0@example.org,2.50,USD,")
    rows = [line.split(",") for line in (first + second).decode().splitlines()]
    assert (first.count(b"\n"), len(rows), len({row[3] for row in rows})) == (5000, 5001, 5001)
    assert all(row[4:] == ["", "PAYPAL"] and len(row[3]) <= 30 and row[3].isalnum() for row in rows)
    assert running.status().owed == 0

    cli(f"{PAY} --again 1 --out again.csv")
    running.undo(4, yes=True)
    cli(f"{PAY} --out anew.csv")
    assert Path("again.csv").read_bytes() == Path("anew.csv").read_bytes() == first


@pytest.mark.parametrize(
    ("currency", "amount", "options", "written"),
    [
        ("EUR", 100.5, "", '"100,50"'),
        ("EUR", 5, "", "5"),
        ("EUR", 100.5, "--decimal .", "100.50"),
        ("GBP", 5, "", "5.00"),
        ("JPY", 500, "", "500"),
    ],
)
def test_paypal_gets_each_currencys_decimal_mark(cli, currency, amount, options, written):
    owed_to(people(1), currency=currency, amounts=[amount])
    cli(f"{PAY} --out payout.csv {options}")
    assert Path("payout.csv").read_text().startswith(f"c0@example.org,{written},{currency},bb")
    assert "holds a payout" in cli("field export study.db --out payout.csv --yes", 2).err


def test_a_top_up_has_a_reference_of_its_own(cli):
    running = owed_to(people(), batches=2, follow_up={"amounts": [10]})
    running.correct("c0", "non-contact")
    running.assign(day(7))
    running.correct("c0", "complete", date=day(3))
    cli(f"{PAY} --out paid.csv")
    running.correct("c0", "complete", date=day(8), yes=True)
    assert "too little before: c0" in cli(f"{PAY} --out top_up.csv").err
    paid, top_up = (pd.read_csv(f"{name}.csv", header=None).iloc[0] for name in ("paid", "top_up"))
    assert (paid[0], paid[1], top_up[0], top_up[1]) == ("c0@example.org", 2.5, paid[0], 7.5)
    assert paid[3] != top_up[3]


def test_a_split_payout_is_not_delivered_until_its_first_file_is_there(cli, monkeypatch):
    running, rename = owed_to(people(5001)), Path.replace

    def failing(scratch, file):
        if file.name == "payout.csv":
            raise KeyboardInterrupt
        return rename(scratch, file)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Path, "replace", failing)
        running.pay(contacts=bb.Contacts("frame.csv"), service="paypal", out="payout.csv")
    assert Path("payout-part2.csv").exists()
    assert running.status().payouts.delivered.tolist() == [False]
    cli(f"{PAY} --out anew.csv")
    assert running.status().payouts.file.tolist() == ["anew.csv, anew-part2.csv"]


def test_prolific_gets_ids_and_amounts(cli):
    ids = [f"{n:024x}" for n in (10, 11)]
    owed_to(people(2).assign(case_id=ids, PROLIFIC_PID=ids[::-1]))
    cli("field pay study.db --service prolific --out bonus.csv")
    assert Path("bonus.csv").read_text() == f"{ids[0]},2.50\n{ids[1]},2.50\n"
    cli("field pay study.db --again 1 --frame frame.csv --service prolific --out framed.csv")
    assert Path("framed.csv").read_text() == f"{ids[1]},2.50\n{ids[0]},2.50\n"
    line = "field pay study.db --again 1 --frame frame.csv --service prolific --out other.csv"
    assert "lacks a Prolific id" in cli(f"{line} --column email", 2).err


@pytest.mark.parametrize(
    ("frame", "changes", "message"),
    [
        (people().assign(paypal=["a@example.org", "", "b@example.org"]), {}, "PayerID for c1"),
        (people().assign(email="=1+1@example.org"), {}, "lacks an e-mail address"),
        (people().assign(email2="a@example.org"), {}, "Name the one column"),
        (people(), {"currency": "JPY"}, "cannot pay 2.50 JPY"),
        (people(), {"currency": "KRW", "amounts": [5000]}, "does not pay in 'KRW'"),
        (people(), {"amounts": [0.125]}, "cannot pay 0.125 USD"),
    ],
)
def test_what_paypal_could_not_pay_stays_owed(cli, frame, changes, message):
    running = owed_to(frame, **changes)
    assert message in cli(f"{PAY} --out payout.csv", 2).err
    assert running.status().payouts.empty
    assert not Path("payout.csv").exists()


def test_no_payout_replaces_a_services_file_or_is_replaced_by_one(cli):
    running = owed_to(people())
    cli(f"{PAY} --out paypal.csv")
    cli("field pay study.db --again 1 --out plain.csv")
    running.undo(4, yes=True)
    assert "will not be replaced" in cli("field pay study.db --out paypal.csv --yes", 2).err
    assert "will not be replaced" in cli(f"{PAY} --out plain.csv --yes", 2).err
    assert "name a .csv" in cli(f"{PAY} --out -", 2).err
    assert running.status().owed == 7.5


def test_a_qualtrics_list_has_no_blank_address_and_no_blank_column(cli):
    frame = people().assign(first_name="", last_name=["A", "", "C"])
    frame.loc[0, "email"] = ""
    frame.to_csv("frame.csv", index=False)
    bb.Campaign.create("study.db", study(amounts=[5], groups={}, batches=1), frame)
    line = "field assign study.db --on 2027-01-04 --frame frame.csv --qualtrics --out list.csv"
    assert "no e-mail address, so cannot be on the list: c0" in cli(line, 2).err
    cli(f"{line} --yes")
    listed = pd.read_csv("list.csv")
    assert list(listed) == ["LastName", "Email", "ExternalDataReference", "amount"]
    assert sorted(listed.ExternalDataReference) == ["c1", "c2"]


def test_arrivals_are_paid_from_their_surveys_export(cli):
    running = arrivals.campaign("study.db", amounts=[2], budget=9000)
    for case in "abcd":
        running.offer(case, arrivals.OLD, at=arrivals.at(0))
        running.finish(case, at=arrivals.at(1))
    rows = ["a,,", "a,,a@example.org", ",,preview@example.org", "b,,b@example.org", "c,,no thanks"]
    rows += ["d,,d@example.org", "d,,other@example.org"]
    Path("export.csv").write_text("\n".join(["case_id,RecipientEmail,email", *rows]))
    line = "field pay study.db --frame export.csv --service paypal --out p.csv --yes"
    assert "different recipients for d" in cli(line, expect=2).err
    assert "--leave-out" in cli(f"{line} --leave-out d", expect=2).err
    cli(f"{line} --leave-out d --leave-out c")
    assert [row[:18] for row in Path("p.csv").read_text().splitlines()] == [
        f"{case}@example.org,2.00" for case in "ab"
    ]
    assert running.status().owed == 4
