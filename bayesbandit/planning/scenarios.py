"""The possible next waves that designs are tried on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats
from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold
from bayesbandit.allocation.forecast.delay_prior import DelayPrior, horizon
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.study.offers import PAYMENTS
from bayesbandit.study.study import Study
from bayesbandit.tables.parse import numbers, values
from bayesbandit.tables.read import Source, read_table
from bayesbandit.tables.table import ReadOptions, Table

_DELAY_CURVES = 200


def possible_delays(study: Study, late_share: float | None, seed: list[int]) -> Floats:
    """Curves (curve, day) of the share of completes that come before each day.

    They are drawn from what the field believes at the start, unless a `late_share` is given.
    """
    window, days = study.response_window_days, np.arange(horizon(study) + 1)
    if late_share is not None and study.pay_late:
        timely = np.minimum(-np.expm1(-days * np.log(10) / window) / 0.9, 1)  # most come early
        late = -np.expm1(-np.maximum(days - window, 0) / window)
        drawn = ((1 - late_share) * timely + late_share * late / late[-1])[None]
    else:
        rng, tuning = np.random.default_rng(seed), Tuning()
        prior = DelayPrior.by_day(study, tuning)
        chosen = rng.choice(len(prior.chances), _DELAY_CURVES, p=prior.chances)
        smooth, surges = prior.curves.T[chosen], prior.surges[..., chosen].sum(axis=0).T
        size = rng.choice(tuning.surge_sizes, (_DELAY_CURVES, 1), p=tuning.surge_chances)
        if study.reminders is not None:
            drawn = smooth + size * surges
            return np.asarray(drawn / drawn[:, -1:])
        not_yet = surges[:, 1:] < rng.random(size.shape)  # one reminder, on some day
        day = not_yet.sum(axis=1, keepdims=True)
        drawn = smooth + size * np.take_along_axis(smooth, day, axis=1) * (days > day)
    return np.asarray(drawn / drawn[:, -1:])


def read_truth(source: Source, study: Study, read: ReadOptions | None) -> Floats:
    """Rates as (world, group, offer), from a table with a row for each."""
    table = read_table(
        source, ["world", "group", "offer", "amount", *PAYMENTS, "earlier", "rate"], read
    )
    if not len(table):
        raise InputError(f"{table.source} has no rows of data.")
    rate = numbers.numbers(table.column("rate"))
    table.refuse("rate", (rate < 0) | (rate > 1), "is not a rate from 0 to 1.")
    worlds = (
        values.labels(table.column("world")) if table.has("world") else np.full(len(table), "1")
    )
    if table.has("group") or len(study.groups) > 1:
        groups = list(map(fold, values.labels(table.column("group"))))
    else:
        groups = list(map(fold, study.groups)) * len(table)
    offers, menu = _offer_keys(table, study)
    cells = pd.MultiIndex.from_arrays([worlds, groups, offers])
    table.refuse("rate", cells.duplicated(), "is a second rate for this world, group and offer.")
    names = sorted(set(worlds), key=values.natural_order)
    wanted = pd.MultiIndex.from_product([names, map(fold, study.groups), menu])
    rates = (
        pd.Series(rate, cells).reindex(wanted).to_numpy().reshape(len(names), len(study.groups), -1)
    )
    for world, group, offer in np.argwhere(np.isnan(rates) & study.offered)[:1]:
        raise InputError(
            f"{table.source} has no rate for group {list(study.groups)[group]!r} at "
            f"{'offer' if study.offers else 'amount'} {study.all_offers[offer].name} in world "
            f"{names[world]}."
        )
    return np.asarray(np.nan_to_num(rates))


def _offer_keys(table: Table, study: Study) -> tuple[list[str], list[str]]:
    """What names the offer in each row, and each of the study's offers in the same way."""
    by_parts = all(map(table.has, PAYMENTS))
    if study.offers and (table.has("offer") or not by_parts):
        names = values.labels(table.column("offer"))
        return list(map(fold, names)), [fold(offer.name) for offer in study.all_offers]
    earlier = np.full(len(table), None)
    if table.has("earlier"):
        again = ~values.missing(table.column("earlier"))
        earlier[again] = numbers.numbers(table.where(again).column("earlier"))
    columns = PAYMENTS if by_parts else ("amount",)
    rows = zip(*(numbers.numbers(table.column(name)) for name in columns), earlier, strict=True)
    menu = [
        [*(getattr(offer, name) for name in columns), offer.let_pass] for offer in study.all_offers
    ]

    def key(amounts: Sequence[Any]) -> str:
        return " ".join(amount_text(amount) for amount in amounts if amount is not None)

    return list(map(key, rows)), list(map(key, menu))
