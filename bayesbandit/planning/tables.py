"""The tables of a `Plan`, from its designs' runs."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats
from bayesbandit.planning.designs import ORACLE
from bayesbandit.planning.precision import precision_table
from bayesbandit.planning.simulator import Runs, spread, summary
from bayesbandit.study.study import Study


def design_tables(
    study: Study, runs: dict[str, Runs], ruled_out: Mapping[str, float]
) -> dict[str, Any]:
    """Those with rows for each design, by their names in `Plan`.

    Some are `ruled_out` by the chance of overspending that the field would find, and show that.
    """
    table = pd.DataFrame([{"design": name, **summary(runs[name])} for name in runs])
    table["within_risk"] = ~table.design.isin(ruled_out.keys())
    if study.overspend_risk:
        table["overspend_chance"] = np.fmax(
            table.overspend_chance, table.design.map(ruled_out).astype(float)
        )
    return {
        "precision": precision_table(study, runs),
        "table": table,
        "groups": pd.concat([_groups(study, *pair) for pair in runs.items()], ignore_index=True),
        "chances": pd.concat([_chances(study, *pair) for pair in runs.items()], ignore_index=True),
    }


def contact_table(study: Study, runs: dict[str, Runs]) -> pd.DataFrame:
    """For a study with reminders, each design's contacts: their costs, and the completes after."""
    reminders, tables = study.reminders or (), []
    costs = np.array([float(offer.contact_cost or 0) for offer in study.all_offers])
    for design, run in runs.items():
        if not reminders or not len(run.contacts):
            continue
        sent, completes = run.contacts.T
        by_offer = run.offers.sum(axis=0) * costs[: run.offers.shape[1]]
        firsts, seconds = np.split(by_offer, [len(study.menu)])
        on_reminders = sent[1:-1] * [float(reminder.cost) for reminder in reminders]
        columns = {
            "design": design,
            "contact": ["invitation", *(reminder.label for reminder in reminders), "follow-up"],
            "day": [0, *(reminder.day for reminder in reminders), np.nan],
            "sent": sent,
            "cost": [firsts.sum(), *on_reminders, seconds.sum()],
            "completes": completes,
        }
        tables.append(pd.DataFrame(columns).iloc[: None if study.follow_up else -1])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def budget_table(
    run: Callable[[str, float], Runs],
    budgets: Iterable[float],
    designs: Iterable[str],
    target_n: float | None,
) -> pd.DataFrame:
    rows = []
    for budget, name in product(sorted(set(budgets)), dict.fromkeys([*designs, ORACLE])):
        rows.append({"budget": budget, "design": name, **summary(run(name, budget))})
        if target_n:
            rows[-1]["target_chance"] = np.mean(run(name, budget).effective_n >= target_n)
    return pd.DataFrame(rows)


def _groups(study: Study, design: str, runs: Runs) -> pd.DataFrame:
    completes = spread("completes", runs.completes)
    invited = runs.invited.mean(axis=0)
    rate = runs.completes.mean(axis=0) / np.where(invited > 0, invited, np.nan)
    columns = {"design": design, "group": list(study.groups), **completes}
    return pd.DataFrame(columns | {"invited": invited, "response_rate": rate})


def assumed_rates(study: Study, waves: Floats) -> pd.DataFrame:
    names = [offer.name for offer in study.all_offers]
    cells = pd.DataFrame(product(study.groups, names), columns=["group", "offer"])
    figures = spread("rate", waves.reshape(len(waves), -1))
    return cells.assign(**figures).drop(columns="rate_error")[study.offered.ravel()]


def _chances(study: Study, design: str, runs: Runs) -> pd.DataFrame:
    follows = study.follows[: runs.offers.shape[1]]
    menu = [
        (offer.name, float(offer.amount), 1 if first < 0 else 2)
        for offer, first in zip(study.all_offers, follows, strict=False)
    ]
    cells = pd.DataFrame(
        [(design, group, *offer) for group, offer in product(study.groups, menu)],
        columns=["design", "group", "offer", "amount", "attempt"],
    )
    invited = (runs.offers * (follows < 0)).sum(axis=1, keepdims=True)
    could_get = np.where(follows < 0, invited, (runs.offers - runs.won)[:, follows])
    chance = runs.offers / np.maximum(could_get, 1e-300)
    return cells.assign(offers=runs.offers.ravel(), chance=chance.ravel())
