"""Only contact details leave the frame, and only for the right person. All people are made up."""

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests.helpers import day, frame, outcomes, run_weeks, study

ONE_GROUP = {"all": {"target_share": 1}}


def people(count=400):
    numbers = pd.Series(range(count)).astype(str)
    return pd.DataFrame(
        {
            "case_id": numbers,
            "group": np.resize(["young", "old"], count),
            "First Name": "Person " + numbers,
            "E-mail": numbers + "@example.org",
            "Address 1": numbers + " Example Street",
            "diagnosis": "private",
            "national_id": "X" + numbers,
        }
    )


def resorted(table, seed=1):
    return table.sample(frac=1, random_state=seed).assign(case_id=table.case_id.to_numpy())


def started(ledger, table, **changes):
    return run_weeks(bb.Campaign.create(ledger, study(fee_percent=0, **changes), table), 1)


def test_only_contact_columns_are_copied_and_others_by_name(cli):
    started("study.db", people())
    people().to_csv("frame.csv", index=False)
    cli("field assign study.db --on 2027-01-04 --frame frame.csv --out offers.csv")
    cli("field pay study.db --frame frame.csv --column 'National ID' --out payout.csv")
    offers, payout = pd.read_csv("offers.csv"), pd.read_csv("payout.csv")
    assert list(offers)[-4:] == ["attempt", "First Name", "E-mail", "Address 1"]
    assert list(payout)[4:] == ["First Name", "E-mail", "Address 1", "national_id"]
    assert (payout["E-mail"] == payout.case_id.astype(str) + "@example.org").all()


def test_the_ledger_keeps_no_more_than_two_bytes_of_a_detail(tmp_path):
    with_details, without = tmp_path / "a.db", tmp_path / "b.db"
    started(with_details, people(5000))
    started(without, people(5000)[["case_id", "group"]])
    assert not any(text in with_details.read_bytes().lower() for text in (b"example", b"person"))
    assert with_details.stat().st_size - without.stat().st_size <= 3 * 5000 * (2 + 4) + 3 * 4096


def test_a_frame_whose_groups_contradict_the_ledger_is_refused(ledger):
    running = started(ledger, people()[["case_id", "group"]])
    with pytest.raises(bb.InputError, match="in another group"):
        running.pay(contacts=bb.Contacts(resorted(people())))
    with pytest.raises(bb.InputError, match="in another group"):
        bb.with_contacts(running.pay().head(3), resorted(people()))


def swapped(table):
    return table.assign(**{"E-mail": table["E-mail"].to_numpy()[[1, 0, *range(2, len(table))]]})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (resorted, "another case had before"),
        (lambda table: resorted(table).head(30), "another case had before"),
        (swapped, "2 cases have the e-mail address that another"),
        (
            lambda table: table[["case_id"]].assign(email=table.case_id + "@example.net"),
            "another study",
        ),
    ],
)
def test_details_that_moved_between_ids_are_refused(ledger, spoil, message):
    running = started(ledger, people().drop(columns="group"), groups=ONE_GROUP)
    owed = running.status().owed
    with pytest.raises(bb.InputError, match=message):
        running.pay(contacts=bb.Contacts(spoil(people().drop(columns="group"))))
    assert running.status().owed == owed


@pytest.mark.parametrize("corrected", [1, 40, 3000])
def test_corrected_addresses_pass_in_any_order_of_rows(ledger, corrected):
    running, table = started(ledger, people(20_000), amounts=[10]), people(20_000)
    table.loc[: corrected - 1, "E-mail"] = "new." + table["E-mail"]
    table.loc[9000, "Address 1"] = table["Address 1"][9001]  # has moved in with another case
    table["First Name"] = table["First Name"].str.upper()
    assert len(running.pay(contacts=bb.Contacts(table[::-1])))


def test_details_first_seen_with_a_batch_are_remembered(ledger):
    table = people().drop(columns="group")
    running = started(ledger, table[["case_id"]], groups=ONE_GROUP)
    running.assign(on=day(7), contacts=bb.Contacts(table))
    with pytest.raises(bb.InputError, match="another case had before"):
        running.pay(contacts=bb.Contacts(resorted(table)))


def test_a_swap_that_is_a_real_correction_can_be_registered(ledger):
    running, mended = started(ledger, people()), swapped(people())
    with pytest.raises(bb.NeedsConfirmation):
        running.amend(frame=mended)
    running.amend(frame=mended, yes=True)
    assert len(running.pay(contacts=bb.Contacts(mended), dry_run=True))
    running.undo(yes=True)
    with pytest.raises(bb.InputError, match="another case had before"):
        running.pay(contacts=bb.Contacts(mended))


@pytest.mark.parametrize("header", ["paypal", "email 2", "Kontakt per Mail", "voucher"])
def test_any_one_column_of_addresses_that_was_sorted_alone_is_refused(ledger, header):
    values = "v" + people().case_id + ("" if header == "voucher" else "@example.net")
    table = people().assign(**{header: values})
    running = started(ledger, table)
    if header == "voucher":  # nothing says that it identifies anyone, until it is asked for
        running.assign(on=day(0), contacts=bb.Contacts(table, columns=[header]))
    spoilt = table.assign(**{header: values.to_numpy()[::-1]})
    with pytest.raises(bb.InputError, match="another case had before"):
        running.pay(contacts=bb.Contacts(spoilt, columns=[header]))


def test_invitations_do_not_go_to_the_paypal_address(ledger):
    table = people().rename(columns={"E-mail": "email_address"})
    table.insert(1, "paypal", "pay" + table.email_address)
    offers = started(ledger, table).assign(day(0), contacts=bb.Contacts(table, qualtrics=True))
    assert (offers.Email == offers.ExternalDataReference + "@example.org").all()


def paying(running, table, **options):
    return running.pay(contacts=bb.Contacts(table), service="paypal", out="p.csv", **options)


def test_an_address_that_was_filled_down_is_asked_about(cli):
    running, table = started("study.db", people()), people().assign(**{"E-mail": "0@example.org"})
    steps = [
        lambda: paying(running, table),
        lambda: running.pay(contacts=bb.Contacts(table)),
        lambda: running.amend(frame=table),
        lambda: bb.with_contacts(running.pay(), table),
    ]
    for step in steps:
        with pytest.raises(
            bb.NeedsConfirmation, match=r"did not at the start.*to 0@example\.org\."
        ):
            step()


def test_one_case_that_takes_anothers_address_is_asked_about_though_that_one_is_not_paid(cli):
    running, table = started("study.db", people()), people()
    paid = running.pay(dry_run=True).case_id.astype(int)
    table.loc[paid[0], "E-mail"] = table["E-mail"].drop(paid).iloc[0].upper()
    with pytest.raises(bb.NeedsConfirmation, match=f"1 case.*filled down: {paid[0]}\\."):
        paying(running, table)
    assert len(paying(running, table, yes=True)) == len(paid)


def test_cases_that_shared_an_address_from_the_start_are_paid_without_ado(cli):
    table = people().assign(**{"E-mail": [f"{n // 2}@example.org" for n in range(400)]})
    assert len(paying(started("study.db", table), table))


def test_a_new_column_of_accounts_is_asked_about_once_and_a_batch_does_not_vouch_for_it(cli):
    running = started("study.db", people())
    table = people().assign(paypal=np.roll("pay" + people()["E-mail"], 1))
    offers = running.assign(day(7), contacts=bb.Contacts(table))
    running.pay(contacts=bb.Contacts(table, columns=["E-mail"]), service="paypal", out="first.csv")
    running.record(outcomes(offers.case_id, on=8), day(9))
    for step in (lambda: paying(running, table), lambda: running.amend(frame=table)):
        with pytest.raises(bb.NeedsConfirmation, match="never seen these in the column 'paypal'"):
            step()
    paying(running, table, yes=True)
    assert len(running.payout(2, contacts=bb.Contacts(table), service="paypal", out="again.csv"))


def test_a_batch_does_not_make_a_filled_down_address_one_that_was_always_shared(cli):
    running, table = started("study.db", people()[["case_id", "group"]]), people()
    table.loc[200:, "E-mail"] = "0@example.org"
    running.assign(day(7), contacts=bb.Contacts(table))
    with pytest.raises(bb.NeedsConfirmation, match="did not at the start"):
        paying(running, table)


@pytest.mark.parametrize(
    ("column", "value"), [("Gift card to", "0@example.org"), ("Address 1", "0 Example Street")]
)
def test_any_destination_that_was_filled_down_is_asked_about(ledger, column, value):
    running, table = started(ledger, people()), people().assign(**{column: value})
    contacts = bb.Contacts(table, columns=[column])
    for step in (lambda: running.amend(frame=table), lambda: running.pay(contacts=contacts)):
        with pytest.raises(bb.NeedsConfirmation, match=f"share their '{column}'"):
            step()


def test_neither_an_empty_payout_nor_one_value_makes_a_column_known(cli, caplog):
    table = people().assign(paypal="pay" + people()["E-mail"])
    running = bb.Campaign.create("study.db", study(), table.assign(paypal=table.paypal[:1]))
    assert running.pay(contacts=bb.Contacts(table)).empty
    with pytest.raises(bb.NeedsConfirmation, match="never seen"):
        paying(run_weeks(running, 1), table)
    assert len(paying(running, table, dry_run=True))
    assert "would ask: The ledger has never seen" in caplog.text


def test_names_stay_out_of_the_ledger_and_are_joined_on_export(ledger):
    people = frame(study()).assign(
        **{"First Name": "Given", "E-mail": lambda t: t.case_id + "@example.org"}
    )
    offers = bb.Campaign.create(ledger, study(), people).assign(on=day(0))
    assert b"example.org" not in ledger.read_bytes()
    contacts = bb.with_contacts(offers, people[::-1], qualtrics=True)
    assert list(contacts) == ["FirstName", "Email", "ExternalDataReference", "amount"]
    assert (contacts.Email == offers.case_id + "@example.org").all()
