"""A study's data, in the shapes that other analyses take."""

import re
from datetime import date
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Places
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold
from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.dispositions import OUTCOMES
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.weighting import Weights, compute_weights, margin_warnings


def offer_table(state: StudyState, batch: int) -> pd.DataFrame:
    """The offers of a batch, counted from 0."""
    made = state.offers
    rows = np.flatnonzero(made.batch == batch)
    offer = made.offer[rows]
    totals = state.by_offer(lambda parts: parts.sent + parts.promised).astype(float)
    columns = {
        "case_id": state.case_ids[made.case[rows]],
        "group": state.groups[made.group[rows]],
        "amount": totals[offer],
        "batch": batch + 1,
        "probability": _chance_of_offer(state, rows),
        "offer": state.offer_names[offer],
        "prepaid": _money(state, "sent")[offer],
        "promised": _money(state, "promised")[offer],
        "attempt": state.study.attempts[offer],
        **_earlier(state, offer),
    }
    table = pd.DataFrame(columns).astype(dict.fromkeys(["case_id", "group", "offer"], str))
    return _with_conditions(table, state, offer)


def reminder_table(state: StudyState, on: date) -> pd.DataFrame:
    """The reminders of a day. Nothing prepaid goes with them, so the amount is the promise."""
    sent, invited = state.reminders, state.invitations
    rows = np.flatnonzero(sent.dates == np.datetime64(on))
    rows = rows[np.lexsort([sent.invitation[rows], sent.mailing[rows]])]
    cases, offer = sent.invitation[rows], invited.offer[sent.invitation[rows]]
    columns = {
        "case_id": state.case_ids[invited.case[cases]],
        "group": state.groups[invited.group[cases]],
        "amount": _money(state, "promised")[offer],
        "reminder": sent.mailings.name.to_numpy()[sent.mailing[rows]],
        "reminded_on": str(on),
        "offer": state.offer_names[offer],
        "offered_on": state.batch_days.astype(str)[invited.batch[cases]],
    }
    table = pd.DataFrame(columns).astype(dict.fromkeys(columns.keys() - {"amount"}, str))
    return _with_conditions(table, state, offer)


def case_table(state: StudyState, trim: float | None) -> pd.DataFrame:
    invited, counted, weights = state.invitations, state.counted, compute_weights(state, trim)
    for warning in margin_warnings(state, weights.final, trim):
        log.warning("%s", warning)
    rows = np.arange(len(counted))
    reminded = np.bincount(state.reminders.invitation, minlength=len(rows))
    chances, terms = state.chances(rows), _terms(state, invited.offer)
    columns = {
        "case_id": state.case_ids[invited.case],
        "group": state.groups[invited.group],
        "batch": invited.batch + 1,
        "offered_on": state.batch_days.astype(str)[invited.batch],
        "amount": terms.pop("amount"),
        "probability": chances[rows, invited.offer],
        **dict(zip(_chance_columns(state), chances.T, strict=True)),
        "outcome": np.array(OUTCOMES, dtype=object)[invited.outcome],
        "code": invited.code,
        "date": np.where(np.isnat(invited.day), "", invited.day.astype("U10")),
        "completed": counted.astype(int),
        "window_closed": (~state.latest_is_open).astype(int),
        "payout": invited.payout,
        "weight": weights.final,
        **terms,
        "design_weight": weights.design,
        "invitation_weight": weights.invitation,
        **({"household": state.households[invited.case] + 1} if state.study.household else {}),
        **({"reminders": reminded} if reminded.any() or state.study.reminders else {}),
        **(_follow_up_columns(state, weights) if state.study.follow_up else {}),
        **(_arrival_columns(state) if isinstance(state, ArrivalState) else {}),
    }
    return _with_conditions(pd.DataFrame(columns), state, invited.offer)


def _arrival_columns(state: ArrivalState) -> dict[str, Any]:
    arrivals = [state.book.arrivals[case] for case in state.invitations.case]
    return {
        "arrived_at": [state.moment(one.time).isoformat(timespec="seconds") for one in arrivals],
        "selection": np.array([one.selection for one in arrivals]),
    }


def _follow_up_columns(state: StudyState, weights: Weights) -> dict[str, Any]:
    made, latest, had_one = state.offers, state.invitations.latest, state.invitations.followed_up
    return {
        "attempt": state.answered_attempt,
        "followed_up_on": np.where(had_one, state.batch_days.astype(str)[made.batch[latest]], ""),
        "follow_up_promised": np.where(had_one, state.promised(latest), np.nan),
        "follow_up_probability": np.where(had_one, _chance_of_offer(state, latest), np.nan),
        "follow_up_chance": weights.follow_up_chance,
        "phase_weight": weights.phase,
        "two_phase_weight": weights.two_phase,
    }


def _chance_of_offer(state: StudyState, rows: Places) -> Floats:
    """For some of the offers made, the chance that the case had of that very offer."""
    follows, offer, chance = state.study.follows, state.offers.offer[rows], np.zeros(len(rows))
    for after in np.unique(follows[offer]):
        some = np.flatnonzero(follows[offer] == after)
        column = np.searchsorted(np.flatnonzero(follows == after), offer[some])
        chance[some] = state.chances(rows[some], after)[np.arange(len(some)), column]
    return chance


def wave_table(state: StudyState, name: str | None) -> pd.DataFrame:
    from bayesbandit.field.forecasting import finished_batches

    finished = finished_batches(state)
    if not finished.any():
        raise InputError(
            "Every batch is still open or still getting late completes, so there is no wave to "
            "export yet. Record a later export, or close the study."
        )
    if left_out := (~finished & state.count().any(axis=(1, 2))).sum():
        log.warning("Left out %d batch(es) whose completes are still coming.", left_out)
    invited = state.count(~state.wasted) * finished[:, None, None]
    batch, group, offer = cells = np.nonzero(invited)
    # `fit` takes either an amount and its timing, or two parts. Both at once would count twice.
    terms = _terms(state, offer)
    amount, study = terms.pop("amount"), state.study
    counts = study.gets_reminder.sum(axis=1)
    in_parts = study.offers or (study.follow_up and study.payment == "prepaid")
    columns = {
        "wave": name or str(state.batch_days[0]),
        "batch": batch + 1,
        "group": state.groups[group],
        **(terms if in_parts else {"amount": amount, "timing": study.payment}),
        **_earlier(state, offer),
        **({"reminders": counts[offer]} if np.ptp(counts[: len(study.menu)]) else {}),
        "invited": invited[cells].astype(int),
        "completed": state.count(state.lags >= 0)[cells].astype(int),
    }
    levels = {
        key: by_group[group] for key, by_group in _levels(state).items() if key not in columns
    }
    return _with_conditions(pd.DataFrame(columns | levels), state, offer)


def _terms(state: StudyState, offer: Places) -> dict[str, Any]:
    """The columns that describe some offers."""
    return {
        "amount": _money(state, "amount")[offer],
        "offer": state.offer_names[offer],
        "prepaid": _money(state, "prepaid")[offer],
        "promised": _money(state, "promised")[offer],
    }


def _money(state: StudyState, part: str) -> Floats:
    return state.by_offer(attrgetter(part)).astype(float)


def _earlier(state: StudyState, offer: Places) -> dict[str, Any]:
    """In a study with follow-ups, the column of the promises that were let pass."""
    return {"earlier": _money(state, "let_pass")[offer]} if state.study.follow_up else {}


def _with_conditions(table: pd.DataFrame, state: StudyState, offer: Places) -> pd.DataFrame:
    """Add a column for each condition, such as the mode, that the offers name."""
    conditions = pd.DataFrame([offer.at for offer in state.study.all_offers]).iloc[offer]
    taken = set(map(fold, table))
    named = conditions.rename(columns=lambda key: f"at_{key}" if fold(key) in taken else key)
    return table.join(named.reset_index(drop=True))


def _chance_columns(state: StudyState) -> list[str]:
    """A name for each offer's probability, which Stata and R take as it is."""
    names = ["p_" + re.sub(r"[^A-Za-z0-9]+", "_", offer.name)[:26] for offer in state.study.menu]
    if len(set(names)) == len(names):
        return names
    return [f"{name}_{number}" for number, name in enumerate(names, 1)]


def _levels(state: StudyState) -> dict[str, np.ndarray]:
    """Each group's level in each group column."""
    if None in state.group_levels:
        log.warning(
            "Left out the columns %s: an earlier release kept only the groups' joined labels, "
            "which can be split in more than one way.",
            ", ".join(state.group_columns),
        )
        return {}
    return dict(zip(state.group_columns, np.array(state.group_levels, dtype=object).T, strict=True))
