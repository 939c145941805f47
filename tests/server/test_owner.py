"""The owner's page."""

import html
import io

import pandas as pd
import pytest

from tests import arrivals, helpers


def upload(table, name="export.csv"):
    return {"file": (name, table.to_csv(index=False))}


def downloaded(client, page):
    name = page.text.partition('href="/owner/files/')[2].partition('"')[0]
    return pd.read_csv(io.StringIO(client.get(f"/owner/files/{name}").text), dtype={"case_id": str})


def test_a_field_managers_week(serve, ledger):
    client = serve(running := helpers.campaign(ledger))
    home, frame = client.sign_in(), helpers.frame(running.study)
    contacts = upload(frame.assign(email=frame.case_id + "@example.org"), "..\\frame.csv")
    shown = client.submit(home, "/owner/begin/assign", contacts, on="2027-01-04")
    assert ("This would make" in shown.text, running.status().batches_assigned) == (True, 0)
    offers = downloaded(client, client.submit(shown, "/owner/confirm"))
    assert offers.email.tolist() == (running.assign("2027-01-04").case_id + "@example.org").tolist()
    assert "Assigned" in client.submit(shown, "/owner/confirm").text  # a second click

    rows = helpers.outcomes([*offers.case_id[:30], "<i>"], on=1)
    refused = client.submit(home, "/owner/begin/record", upload(rows), as_of="2027-01-11")
    assert "export.csv has 1 of 31 row(s)" in refused.text and "<i>" not in refused.text
    options = {"as_of": "2028-01-11", "skip_invalid": "on"}
    asked = client.submit(home, "/owner/begin/record", upload(rows), **options)
    assert "Is 2028-01-11 right?" in asked.text
    shown = client.submit(asked, "/owner/confirm")
    assert ("This would record: 30 complete" in shown.text, running.status().owed) == (True, 0)
    client.submit(shown, "/owner/confirm")
    owed = running.status().owed

    shown = client.submit(home, "/owner/begin/pay")
    assert f"This would pay {owed:,} USD" in shown.text and running.status().owed == owed > 0
    assert downloaded(client, client.submit(shown, "/owner/confirm")).amount.sum() == owed
    assert "Nothing is owed" in client.submit(home, "/owner/begin/pay").text
    assert "The chances in the last batch" in client.get("/").text
    assert client.get("/owner/files/..%2Fstudy.db").status_code == 404
    assert client.call("/offers", case_id="a").status_code == 404


def test_reminders_are_shown_then_listed_and_charged(serve, ledger):
    running = helpers.campaign(ledger, **helpers.MAILINGS)
    made, client = running.assign(helpers.day(0)), serve(running)
    home, paid = client.sign_in(), running.status().paid
    assert f"reminders are due on {helpers.day(3)}" in home.text
    shown = client.submit(home, "/owner/begin/remind", on=str(helpers.day(3)))
    assert ("This would list" in shown.text, running.status().paid) == (True, paid)
    listed = downloaded(client, client.submit(shown, "/owner/confirm"))
    assert listed.case_id.tolist() == made.case_id.tolist()
    assert 2 * (running.status().paid - paid) == len(made)


def test_a_payout_is_what_was_shown_and_is_offered_once(serve, ledger, caplog):
    running = arrivals.campaign(ledger, budget=9000)
    made, client, other = arrivals.run(running, 30), serve(running), serve(running)
    contacts = made.assign(email=made.case_id + "@example.org", age="asked again")
    shown = [
        each.submit(
            each.sign_in(), "/owner/begin/pay", upload(contacts[["case_id", "email", "age"]])
        )
        for each in (client, other)
    ]
    running.offer("bot", arrivals.OLD, at=arrivals.at(2800))
    assert running.finish("bot", at=arrivals.at(2800))
    asked = [
        each.submit(page, "/owner/confirm")
        for each, page in zip((client, other), shown, strict=True)
    ]
    assert "has never seen these" in asked[0].text
    paid = downloaded(client, client.submit(asked[0], "/owner/confirm"))
    assert paid.case_id.tolist() == made.case_id[made.won].tolist()
    assert "Download" not in other.submit(asked[1], "/owner/confirm").text
    assert "example.org" not in caplog.text

    running.undo(running.log().entry.max(), yes=True)
    assert client.get("/owner/files/payout_1.csv").status_code == 404


def test_watching_and_pausing_arrivals(serve, ledger):
    running = arrivals.campaign(ledger, outcomes="export", budget=900)
    client = serve(running)
    assert "From 0 arrivals" in client.sign_in().text
    running.offer("a", arrivals.OLD, at=arrivals.at(0))
    home = client.submit(client.get("/owner"), "/owner/recruiting", to="pause")
    assert "From 1 arrival," in home.text and running.status().recruiting == "paused"
    rows = upload(arrivals.export("a"))
    shown = client.submit(home, "/owner/begin/record", rows, as_of="2020-03-02T12:00")
    client.submit(shown, "/owner/confirm")
    assert running.status().groups.completes.sum() == 1
    assert "not a probability sample" in client.get("/owner/report").text
    running.close()
    refused = client.submit(home, "/owner/recruiting", to="resume")
    assert "was closed" in html.unescape(refused.text)


@pytest.mark.parametrize("path", ["recruiting", "begin/pay", "confirm", "sign-out"])
def test_forged_requests_do_nothing(serve, ledger, path):
    client = serve(running := arrivals.campaign(ledger))
    assert client.post(f"/owner/{path}", data={"to": "pause"}).status_code == 401
    home = client.sign_in()
    assert "frame-ancestors 'none'" in home.headers["Content-Security-Policy"]
    assert client.post(f"/owner/{path}", data={"to": "pause"}).status_code == 403
    client.headers["Origin"] = "https://elsewhere.example"
    assert client.submit(home, f"/owner/{path}", to="pause").status_code == 403
    assert len(running.log()) == 1


def test_signing_out_and_guessing(serve, ledger):
    client = serve(arrivals.campaign(ledger))
    assert client.submit(client.sign_in(), "/owner/sign-out").status_code == 401
    assert 429 in [client.sign_in("a guess").status_code for _ in range(60)]
