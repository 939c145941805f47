"""What a survey's calls cost, early and late in a large study: from Python, and over HTTP."""

import http.client
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
from arrival_worlds import AGES, Kind
from common import show

import bayesbandit as bb

KEY, CLIENTS, CALLS, LARGE = "a-key-for-this-benchmark", 16, 2000, 100_000


def milliseconds(call, arguments):
    """Of each call."""
    times = [time.perf_counter()]
    for argument in arguments:
        call(argument)
        times.append(time.perf_counter())
    return 1000 * np.diff(times)


def plain_commit(file):
    with closing(sqlite3.connect(file, autocommit=True)) as database:
        database.execute("CREATE TABLE numbers (number)")
        insert = "INSERT INTO numbers VALUES (?)"
        return np.median(milliseconds(lambda n: database.execute(insert, [n]), range(500)))


def over_http(port, numbers):
    """Arrivals a second, of whom two in five complete; and the 99th percentile of their waits."""

    def client(some):
        link = http.client.HTTPConnection("127.0.0.1", port)

        def post(path, **fields):
            link.request(
                "POST", path, json.dumps(fields).encode(), {"Authorization": f"Bearer {KEY}"}
            )
            return json.load(link.getresponse())

        def arrive(number):
            answer = post("/offers", case_id=number, age=list(AGES)[number % 3])
            if answer["status"] == "offered" and number % 5 < 2:
                post("/outcomes", case_id=number, outcome="complete")

        return milliseconds(arrive, some)

    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        waits = np.concatenate(
            list(pool.map(client, [numbers[n::CLIENTS] for n in range(CLIENTS)]))
        )
    return len(numbers) / (time.perf_counter() - began), np.quantile(waits, 0.99)


def measured(ledger, port, first):
    campaign, numbers = bb.Campaign.open(ledger), range(first, first + CALLS)
    opening, *calls = milliseconds(lambda n: campaign.offer(n, {"age": "old"}), numbers)
    over_http(port, range(numbers.stop, numbers.stop + CLIENTS))  # so that it has caught up
    rate, wait = over_http(port, range(numbers.stop + CLIENTS, numbers.stop + 2 * CALLS))
    (status,) = milliseconds(bb.Campaign.status, [campaign])
    figures = {"first call": opening, "offer": np.median(calls), "its mean": np.mean(calls)}
    return {"after": first, **figures, "status": status, "a second": rate, "99%": wait}


with tempfile.TemporaryDirectory() as folder:
    ledger = Path(folder) / "study.db"
    bb.Campaign.create(ledger, Kind({"budget": 10**6}, expected=LARGE).study(folder)).status()
    command = [sys.executable, "-m", "bayesbandit", "serve", ledger, "--port", "0"]
    keys = {"BAYESBANDIT_KEY": KEY, "BAYESBANDIT_OWNER_KEY": KEY.upper()}
    with subprocess.Popen(command, env=os.environ | keys, stderr=subprocess.PIPE) as server:
        try:
            port = int(re.search(rb":(\d+)/", server.stderr.readline())[1])
            over_http(port, range(1000))
            rows = [measured(ledger, port, 1000)]
            over_http(port, range(1000 + 3 * CALLS, LARGE))
            show([*rows, measured(ledger, port, LARGE)])
        finally:
            server.terminate()
    print(f"A plain SQLite commit takes {plain_commit(Path(folder) / 'plain.db'):.2f} ms.")
