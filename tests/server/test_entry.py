"""The entry page."""

import html
import re
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

import bayesbandit as bb
from bayesbandit.server.guards import Throttle
from tests.arrivals import campaign, study

PAGE = {
    "survey_url": "https://survey.example/s?lang=en&case_id=old#top",
    "forward": ["PID"],
    "questions": {"Age": "How <old> are you?"},
    "answers": {"young": "Under 40"},
}


def link_on(page):
    return urlsplit(html.unescape(re.search(r'class="button" href="([^"]*)', page.text)[1]))


def test_only_the_button_makes_an_offer_and_it_never_changes(serve, ledger):
    client = serve(running := campaign(ledger, budget=9000, entry_page=PAGE))
    asked = client.get("/?PID=a%26b&promised=99")
    assert "How &lt;old&gt; are you?" in asked.text and "Under 40" in asked.text
    assert (client.head("/").status_code, running.status().arrivals) == (200, 0)

    offered = client.submit(asked, answer_0="young")
    (case,) = running.export_cases().itertuples()
    assert f"We will pay you {case.offer} USD if you finish the survey within 60" in offered.text
    assert (link_on(offered).netloc, link_on(offered).fragment) == ("survey.example", "top")
    query = {"lang": ["en"], "PID": ["a&b"], "case_id": [case.case_id]}
    assert parse_qs(link_on(offered).query) == query
    for again in (client.get(asked.url), client.submit(asked, answer_0="old")):
        assert link_on(again) == link_on(offered)
    assert running.export_cases().group.tolist() == ["young"]

    running.mark_tests(case.case_id)
    assert link_on(client.get(asked.url)) == link_on(offered)
    running.undo(yes=True)
    running.finish(case.case_id)
    assert "Thank you for taking part" in client.get("/").text


def test_forged_and_unfinished_forms_make_no_offer(serve, ledger):
    client = serve(running := campaign(ledger, entry_page=PAGE))
    asked = client.get("/")
    assert "answer every question" in client.submit(asked).text
    assert client.submit(asked, answer_0="old", check="guessed").status_code == 403
    client.headers["Sec-Fetch-Site"] = "cross-site"
    assert client.submit(asked, answer_0="old").status_code == 403
    del client.headers["Sec-Fetch-Site"]
    client.cookies.clear()
    assert "needs a cookie" in client.submit(asked, answer_0="old").text
    assert client.submit(asked, answer_0="x" * 20_000).status_code == 413
    assert running.status().arrivals == 0


def test_everyone_else_gets_a_courteous_page(serve, ledger, monkeypatch):
    client = serve(running := campaign(ledger, budget=1, amounts=[1], entry_page=PAGE))
    monkeypatch.setattr("random.Random.random", lambda _: 0.0)  # nobody is turned away by chance
    assert "We will pay you" in client.submit(client.get("/"), answer_0="old").text
    first = dict(client.cookies)
    client.cookies.clear()
    assert "no place for you" in client.submit(client.get("/"), answer_0="old").text
    client.cookies.clear()
    asked = client.get("/")
    running.pause()
    assert "come back later" in client.submit(asked, answer_0="old").text
    running.close()
    assert "has ended" in client.get("/").text

    running.amend(entry_page=study(entry_page=PAGE | {"expired": "Too late."}))
    client.cookies, later = first, time.time() + 3700
    monkeypatch.setattr("time.time", lambda: later)
    assert "Too late." in client.get("/").text


def test_a_flood_is_refused_and_other_addresses_are_not(serve, ledger, monkeypatch):
    monkeypatch.setattr("bayesbandit.server.entry._FOR_ONE_ADDRESS", (3, 1e-6))
    client = serve(campaign(ledger, entry_page=PAGE))
    codes = [client.get("/").status_code for _ in range(5)]
    assert (codes[:2], codes[3:]) == ([200] * 2, [429] * 2)
    assert client.get("/", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 200


def test_a_throttle_fills_up_again(monkeypatch):
    throttle, allowed = Throttle(burst=4, per_second=2), []
    for second in (0, 1, 100):
        monkeypatch.setattr("time.monotonic", lambda second=second: second)
        allowed.append(sum(throttle.allows() for _ in range(9)))
    assert allowed == [4, 2, 4]


def test_its_keys_in_the_study_file(ledger):
    design = study(entry_page=PAGE, arrivals={"expected": 9, "days": 1, "hold_minutes": 9})
    assert design.arrivals.outcomes == "export"
    assert bb.Study.from_toml(design.to_toml(), Path("study.toml")) == design
    for keys, problem in [
        ({"survey_url": "javascript:alert(1)"}, "starts with https"),
        ({"offered": "We pay."}, "must have {amount}"),
        ({"questions": {"aeg": "?"}}, "Did you mean 'age'"),
        ({"titel": "A"}, "Did you mean 'title'"),
    ]:
        with pytest.raises(bb.InputError, match=problem):
            bb.Campaign.create(ledger, replace(design, entry_page=PAGE | keys))
