"""What needs attention in a study of arrivals."""

import pytest

from tests.arrivals import OLD, at, campaign, run


def bots(running):
    for number in range(15):
        running.offer(f"b{number}", OLD, at=at(1500 + 5 * number))
        running.finish(f"b{number}", at=at(1500.2 + 5 * number))


def flood(running):
    for number in range(60):
        running.offer(f"f{number}", OLD, at=at(1500 + number / 20))


def silence(running):
    for number in range(60):
        running.offer(f"s{number}", OLD, at=at(1500 + 6 * number))


def nobody(running):
    running.pause(at=at(2500))
    running.offer("visitor", OLD, at=at(2500))
    running.resume(at=at(2500))


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (bots, "may be bots"),
        (flood, "last ten minutes"),
        (silence, "stopped reporting"),
        (nobody, "Nobody has come"),
    ],
)
def test_each_trouble_gets_its_sentence(ledger, trouble, words):
    run(running := campaign(ledger, budget=9000), 150, minutes=1500)
    assert running.status().warnings == []
    trouble(running)
    (warning,) = running.status().warnings
    assert words in warning


def test_the_timeline_ends_at_the_totals(ledger):
    made = run(running := campaign(ledger), 150)
    monitor = running.monitor()
    assert monitor.timeline.iloc[-1].tolist()[1:] == [150, made.won.sum()]
    assert monitor.timeline.cases[60] == pytest.approx(75, abs=2)
    beliefs = running.results().beliefs
    for ours, theirs in [("mean", "mean_posterior"), ("low", "low_posterior")]:
        assert monitor.curves[ours].tolist() == pytest.approx(beliefs[theirs].tolist(), abs=0.01)
