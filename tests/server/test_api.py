"""A survey's calls over HTTP."""

import asyncio
import os
import re
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest
from openapi_spec_validator import validate

import bayesbandit as bb
from bayesbandit.server.committer import Committer, Unavailable
from bayesbandit.server.keys import VARIABLES, keys_for
from tests.arrivals import OLD, campaign
from tests.server.conftest import KEYS, Client

ROOMY = {"budget": 100_000, "amounts": [1, 2.5]}
BEARER = {"Authorization": f"Bearer {KEYS.survey}"}


def test_offers_and_outcomes_as_json_or_forms_and_repeats_are_harmless(serve, ledger):
    running = campaign(ledger, **ROOMY | {"amounts": [2.5]})
    client = serve(running)
    reply = client.call("/offers", case_id="r1", age="old", other="ignored").json()
    offer = {"status": "offered", "promised": 2.5, "promised_text": "2.50", "name": "2.50"}
    assert reply == {"case_id": "r1", "probability": 1} | offer
    assert client.post("/offers", data={"case_id": "r1"}, headers=BEARER).json() == reply
    for _ in range(2):
        reply = client.post(
            "/outcomes", data={"case_id": "r1", "outcome": "Complete"}, headers=BEARER
        )
        assert reply.json() == {"case_id": "r1", "counts": True}
    client.call("/offers", case_id="preview", age="old", test="true")
    assert (running.status().arrivals, running.status().owed) == (1, 2.5)

    running.pause()  # a command beside the server
    assert client.call("/offers", case_id="r2", age="old").json()["status"] == "paused"
    validate(described := client.get("/openapi.json", headers=BEARER).json())
    body = described["paths"]["/offers"]["post"]["requestBody"]["content"]["application/json"]
    assert body["schema"]["properties"]["age"]["enum"] == ["young", "old"]


def test_keys_open_only_their_own_doors_and_bad_requests_name_their_field(serve, ledger):
    client = serve(running := campaign(ledger))
    assert client.get("/health").status_code == 200
    for key in ("x", KEYS.owner):
        assert client.call("/offers", key, case_id="a", age="old").status_code == 401
    for path in ("/openapi.json", "/owner", "/owner/figures", "/owner/report", "/owner/files/a"):
        assert client.get(path).status_code == 401
    assert client.get("/owner", headers=BEARER).status_code == 401
    assert client.sign_in(KEYS.survey).status_code == 401
    assert client.get("/offers?case_id=a&age=old", headers=BEARER).status_code == 405
    assert client.get("/").status_code == 404  # no entry page is switched on

    for path, fields, named in [
        ("/offers", {"age": "old"}, "case_id"),
        ("/offers", {"case_id": {"a": 1}, "age": "old"}, "case_id"),
        ("/offers", {"case_id": "a"}, "age"),
        ("/offers", {"case_id": "a", "age": ["old", "young"]}, "age"),
        ("/offers", {"case_id": "a", "age": "old", "test": "perhaps"}, "test"),
        ("/outcomes", {"case_id": "a"}, "outcome"),
        ("/outcomes", {"case_id": "a", "outcome": "complete", "at": "noon"}, "at must"),
        ("/outcomes", {"case_id": "a", "outcome": "complete", "at": "2199-01-01T00Z"}, "future"),
        ("/outcomes", {"case_id": True, "outcome": "complete"}, "case_id must"),
        ("/outcomes", {"case_id": "a", "outcome": "complete"}, "case_id 'a'"),
    ]:
        reply = client.call(path, **fields)
        assert (reply.status_code, named in reply.json()["error"]) == (400, True)
    for body, code in [(b"{", 400), (b"[1]", 400), (b"[" * 9000, 400), (b" " * 20_000, 413)]:
        assert client.post("/offers", content=body, headers=BEARER).status_code == code
    assert running.status().arrivals == 0


def test_tables_are_renewed_in_the_background_and_refusals_spoil_no_neighbour(serve, ledger):
    client = serve(running := campaign(ledger, **ROOMY))

    def ask(number):
        return client.call("/offers", case_id=number, age="old" if number % 5 else "?").status_code

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(400))) == [400, 200, 200, 200, 200] * 80
    assert (running.status().arrivals, running.status().batches > 2) == (320, True)


def test_a_locked_ledger_is_waited_for_and_then_said_to_be_unavailable(serve, ledger, monkeypatch):
    client = serve(campaign(ledger))
    with closing(sqlite3.connect(ledger, autocommit=True)) as other, ThreadPoolExecutor() as pool:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr("bayesbandit.server.committer._PATIENCE", 0)
        assert client.call("/offers", case_id="a", age="old").status_code == 503
        monkeypatch.setattr("bayesbandit.server.committer._PATIENCE", 600)
        waiting = pool.submit(client.call, "/offers", case_id="a", age="old")
        assert (client.get("/health").status_code, waiting.done()) == (200, False)
        other.execute("ROLLBACK")
        assert waiting.result().status_code == 200


def test_a_call_that_breaks_fails_alone(ledger):
    running = campaign(ledger)

    def breaks(session):
        session.offer("lost", OLD, None, False)
        raise OverflowError

    async def together():
        calls = [
            lambda s: s.offer("a", OLD, None, False),
            breaks,
            lambda s: s.offer("b", OLD, None, False),
        ]
        return await asyncio.gather(*map(Committer(ledger).call, calls), return_exceptions=True)

    first, broken, last = asyncio.run(together())
    assert (first.case_id, type(broken), last.case_id) == ("a", Unavailable, "b")
    assert (running.status().arrivals, running.offer("a")) == (2, first)


def test_keys_are_made_once_for_the_owner_alone(ledger, monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    made, file = keys_for(ledger), ledger.with_name("study.db.keys")
    assert keys_for(ledger) == made
    assert os.name == "nt" or stat.S_IMODE(file.stat().st_mode) == 0o600
    monkeypatch.setenv(VARIABLES[0], KEYS.survey)
    assert keys_for(ledger) == (KEYS.survey, made.owner)
    for key, problem in [("short", "at least 16"), (KEYS.survey, "must differ")]:
        monkeypatch.setenv(VARIABLES[1], key)
        with pytest.raises(bb.InputError, match=problem):
            keys_for(ledger)


@pytest.mark.slow
def test_the_command_listens_on_loopback_and_a_kill_loses_nothing_acknowledged(ledger):
    running, answers = campaign(ledger, **ROOMY), {}
    command = [sys.executable, "-m", "bayesbandit", "serve", ledger, "--port", "0"]
    environment = os.environ | {VARIABLES[0]: KEYS.survey, VARIABLES[1]: ""}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:

        def arrive(number):
            with suppress(httpx.TransportError):
                answers[str(number)] = client.call("/offers", case_id=number, age="old").json()
            if len(answers) > 100:
                server.kill()

        try:
            said = server.stderr.readline() + server.stderr.readline()
            address = re.search(r"http://127\.0\.0\.1:\d+", said)[0]
            with (
                Client(base_url=address, trust_env=False, timeout=120) as client,
                ThreadPoolExecutor(8) as pool,
            ):
                list(pool.map(arrive, range(300)))
        finally:
            server.kill()
    assert not any(
        key in said for key in (KEYS.survey, ledger.with_name("study.db.keys").read_text()[24:50])
    )
    assert 100 < len(answers) < 300
    assert all(running.offer(case).name == answer["name"] for case, answer in answers.items())
