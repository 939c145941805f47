"""A study's data, in the shapes that other analyses take."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.display import log
from bayesbandit.errors import InputError
from bayesbandit.field.dispositions import OUTCOMES
from bayesbandit.field.state import Mask, Places, StudyState
from bayesbandit.names import fold


def offer_table(
    state: StudyState, batch: int, case: Places, offer: Places, chances: np.ndarray
) -> pd.DataFrame:
    """A batch's offers, from its cases, their offers, and its chances (group, offer)."""
    group, terms = state.case_groups[case], _terms(state, offer)
    columns = {
        "case_id": state.case_ids[case],
        "group": state.groups[group],
        "amount": terms.pop("amount"),
        "batch": batch,
        "probability": chances[group, offer],
        **terms,
        "attempt": 1,
    }
    table = pd.DataFrame(columns).astype(dict.fromkeys(["case_id", "group", "offer"], str))
    return _with_conditions(table, state, offer)


def case_table(state: StudyState) -> pd.DataFrame:
    made, counted = state.invitations, state.counted
    weights = state.study.targets.weights(np.bincount(made.group, counted, len(state.groups)))
    chances, terms = state.probabilities[made.batch, made.group], _terms(state, made.offer)
    columns = {
        "case_id": state.case_ids[made.case],
        "group": state.groups[made.group],
        "batch": made.batch + 1,
        "offered_on": state.batch_days.astype(str)[made.batch],
        "amount": terms.pop("amount"),
        "probability": chances[np.arange(len(chances)), made.offer],
        **dict(zip(_chance_columns(state), chances.T, strict=True)),
        "outcome": np.array(OUTCOMES, dtype=object)[made.outcome],
        "code": made.code,
        "date": np.where(np.isnat(made.day), "", made.day.astype("U10")),
        "completed": counted.astype(int),
        "window_closed": state.window_closed[made.batch].astype(int),
        "payout": made.payout,
        "weight": np.where(counted, weights[made.group], np.nan),
        **terms,
    }
    return _with_conditions(pd.DataFrame(columns), state, made.offer)


def wave_table(state: StudyState, name: str | None) -> pd.DataFrame:
    from bayesbandit.field.forecasting import finished_batches

    finished = finished_batches(state)
    if not finished.any():
        raise InputError(
            "Every batch is still open or still getting late completes, so there is no wave to "
            "export yet. Record a later export, or close the study."
        )
    if not finished.all():
        log.warning("Left out %d batch(es) whose completes are still coming.", (~finished).sum())
    invited = state.eligible() * finished[:, None, None]
    batch, group, offer = cells = np.nonzero(invited)
    # `fit` takes either an amount and its timing, or two parts. Both at once would count twice.
    terms = _terms(state, offer)
    amount = terms.pop("amount")
    columns = {
        "wave": name or str(state.batch_days[0]),
        "batch": batch + 1,
        "group": state.groups[group],
        **(terms if state.study.offers else {"amount": amount, "timing": state.study.payment}),
        "invited": invited[cells].astype(int),
        "completed": state.count(state.counted)[cells].astype(int),
    }
    levels = {key: own[group] for key, own in _levels(state).items() if key not in columns}
    return _with_conditions(pd.DataFrame(columns | levels), state, offer)


def payout_table(state: StudyState, number: int, which: Mask) -> pd.DataFrame:
    columns = {
        "payout": number,
        "case_id": state.case_ids[state.invitations.case[which]],
        "amount": state.by_offer(lambda offer: offer.promised)[state.invitations.offer[which]],
        "currency": state.study.currency,
    }
    return pd.DataFrame(columns)


def _terms(state: StudyState, offer: Places) -> dict[str, Any]:
    return {
        "amount": state.by_offer(lambda each: each.amount).astype(float)[offer],
        "offer": state.offer_names[offer],
        "prepaid": state.by_offer(lambda each: each.prepaid).astype(float)[offer],
        "promised": state.by_offer(lambda each: each.promised).astype(float)[offer],
    }


def _with_conditions(table: pd.DataFrame, state: StudyState, offer: Places) -> pd.DataFrame:
    """Add a column for each condition, such as the mode, that the offers name."""
    conditions = pd.DataFrame([offer.at for offer in state.study.menu]).iloc[offer]
    taken = set(map(fold, table))
    named = conditions.rename(columns=lambda key: f"at_{key}" if fold(key) in taken else key)
    return table.join(named.reset_index(drop=True))


def _chance_columns(state: StudyState) -> list[str]:
    """A name for each offer's probability, which Stata and R take as it is."""
    names = ["p_" + re.sub(r"[^A-Za-z0-9]+", "_", name)[:26] for name in state.offer_names]
    if len(set(names)) == len(names):
        return names
    return [f"{name}_{place}" for place, name in enumerate(names, 1)]


def _levels(state: StudyState) -> dict[str, np.ndarray]:
    """Each group's level in each group column, where there is more than one column."""
    if len(state.group_columns) == 1:
        return {}
    if None in state.group_levels:
        log.warning(
            "Left out the columns %s: an earlier release kept only the groups' joined labels, "
            "which can be split in more than one way.",
            ", ".join(state.group_columns),
        )
        return {}
    return dict(zip(state.group_columns, np.array(state.group_levels, dtype=object).T, strict=True))
