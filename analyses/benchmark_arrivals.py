"""Studies of arrivals at the default settings, beside flat offers, quotas and Lal's policy.

python analyses/benchmark_arrivals.py [STUDIES]

Each figure is a share of the effective sample that known rates and arrivals would give. The flat
offer and the quotas are the best for each study in hindsight, and Lal's policy has the better of
two readings. None of them holds money for open offers. All that flatters them.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from arrival_worlds import AGES, MARGINS, MENU, Kind, World
from common import show

import bayesbandit as bb
from bayesbandit.allocation.arrivals.decide import ArrivalProblem
from bayesbandit.planning.arrivals.simulator import oracle
from bayesbandit.planning.arrivals.streams import Streams
from bayesbandit.priors.matching import flat_prior

CLICKS = {"contact_cost": 0.4, "budget": 2000}
QUESTIONS = {f"q{n}": dict.fromkeys("abcd", 0.25) for n in (1, 2)}
KINDS = {
    "steady": Kind(),
    "Bayes-UCB": Kind({"policy": "bayes-ucb"}),
    "no prior": Kind(has_prior=False),
    "two margins": Kind({"groups": {}, "margins": MARGINS}),
    "48 groups": Kind({"groups": {}, "margins": {"age": AGES} | QUESTIONS}),
    "250 arrivals": Kind(expected=250),
    "half the guess": Kind(times_the_guess=0.5),
    "twice the guess": Kind(times_the_guess=2),
    "most in two hours": Kind(burst=0.8, burst_hours=1),
    "a burst, the young late": Kind(burst=0.95, burst_hours=10, young_come_late=True),
    "paid clicks": Kind(CLICKS, expected=5000),
    "paid clicks, most in two hours": Kind(CLICKS, expected=5000, burst=0.8, burst_hours=1),
    "an export every 12 hours": Kind(export_hours=12),
}


def first_come(world, choose, learn=lambda *_: None):
    """The effective sample when `choose` gives each arrival an offer, or None, until money ends."""
    money, click = float(world.study.budget), float(world.study.contact_cost)
    came, offered, completed, counts = [], [], [], np.zeros(len(world.rates))
    for arrival, group in enumerate(world.group):
        offer = choose(group, counts)
        money -= click
        if money < (0 if offer is None else MENU[offer]):
            break
        came.append(group)
        if offer is not None:
            offered.append(group)
            learn(group, offer, won := world.completes(arrival, offer))
            if won:
                completed.append(group)
                money, counts[group] = money - MENU[offer], counts[group] + 1
    return world.effective_size(came, offered, completed)


def quotas(world, offer, sample):
    members, wanted = world.targets.members, world.targets.wanted * sample
    return first_come(
        world,
        lambda group, counts: None if (counts @ members >= wanted)[members[group]].any() else offer,
    )


def cost_adjusted_thompson(world):
    """It names a group and an amount, and all others are turned away until one of them comes."""
    names, shares = list(world.listed.groups), world.targets.shares
    policy = bb.Policy(
        "budgeted-thompson",
        MENU,
        budget=float(world.study.budget),
        payment="promised",
        targets=dict(zip(names, shares, strict=True)),
        seed=world.study.seed,
    )
    wanted = [policy.choose_pair()]

    def choose(group, _):
        return MENU.index(wanted[0][1]) if wanted and wanted[0][0] == names[group] else None

    def learn(group, _, won):
        policy.update(wanted.pop()[1], won, names[group])
        wanted.extend([] if policy.exhausted else [policy.choose_pair()])

    return first_come(world, choose, learn)


def budgeted_thompson(world):
    """The other reading: all are taken, so the adjustment cancels within each group."""
    names = list(world.listed.groups)
    policy = bb.Policy("budgeted-thompson", bb.Prior.flat(MENU, names), seed=world.study.seed)
    return first_come(
        world,
        lambda group, _: MENU.index(policy.choose(names[group])),
        lambda group, offer, won: policy.update(MENU[offer], won, names[group]),
    )


def bound(world):
    problem = ArrivalProblem.from_study(world.listed, flat_prior(world.listed), world.frame)
    parts = np.array_split(np.eye(len(world.rates))[world.group], 64)
    shares = np.array([[part.mean(axis=0) for part in parts]])
    stream = Streams(np.array([len(world.group)]), np.linspace(0, 7, 65)[None], shares)
    best = oracle(problem, stream, world.rates[None])[0]
    targets = replace(world.targets, size=best.flow.counts[0])
    return targets.effective_size(best.completes[0].sum(axis=1), best.offers[0].sum(axis=1))


def compared(kind, study, seed):
    world, offers = World(kind, study, seed), range(len(MENU))
    with tempfile.TemporaryDirectory() as folder:
        status = world.run(Path(folder) / "study.db").status()
    best = bound(world)
    sizes = {
        "default": status.effective_n * (not status.uncovered_share),
        "flat": max(quotas(world, offer, np.inf) for offer in offers),
        "quotas": max(
            quotas(world, o, best * part) for o in offers for part in np.geomspace(0.6, 3, 8)
        ),
        "Lal": max(cost_adjusted_thompson(world), budgeted_thompson(world)),
    }
    spent = float((status.paid + status.owed) / status.budget)
    return {name: size / best for name, size in sizes.items()} | {"spent": spent}


if __name__ == "__main__":
    rows, seeds = [], range(int(sys.argv[1]) if sys.argv[1:] else 30)
    with ProcessPoolExecutor() as pool, tempfile.TemporaryDirectory() as folder:
        for name, kind in KINDS.items():
            runs = pd.DataFrame(pool.map(partial(compared, kind, kind.study(folder)), seeds))
            worst = {"error": runs.default.sem(), "worst": runs.default.min()}
            rows.append({"study": name, **runs.mean(), **worst, "largest bill": runs.spent.max()})
    show(rows)
