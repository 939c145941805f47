"""Write a design into the ledger, at the start or as an amendment."""

import math
import sqlite3
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd

from bayesbandit.consent import Consent, confirm
from bayesbandit.errors import InputError, command
from bayesbandit.field import fingerprints
from bayesbandit.field.frame import Cases, add_cases
from bayesbandit.field.schema import Entry
from bayesbandit.field.state import Places, StudyState
from bayesbandit.money import in_units, money
from bayesbandit.names import listing
from bayesbandit.study.study import Study


def add_design(entry: Entry, study: Study, after_batch: int, change: str) -> None:
    text = replace(study, prior=None).to_toml()  # the ledger holds the prior itself
    entry.add_row("designs", after_batch=after_batch, change=change, study_file=text)


def amend(
    database: sqlite3.Connection,
    state: StudyState,
    budget: object,
    batches: int | None,
    cases: Cases | None,
    withdraw: Sequence[object],
    yes: Consent,
) -> str:
    """Append the changed design, and say what changed."""
    study, changes = state.study, []
    new_prints: fingerprints.Prints = {}
    if budget is not None:
        study = replace(study, budget=money(budget, "budget"))
        if study.budget < state.study.budget:
            _check_promises_are_covered(state, study.budget)
        changes.append(f"Budget from {state.study.budget:,} to {study.budget:,} {study.currency}.")
    if batches is not None:
        study = replace(study, batches=batches)
        if batches < len(state.batches):
            raise InputError(
                f"{len(state.batches)} batches are assigned already; give the new total."
            )
        changes.append(f"Batches from {state.study.batches} to {batches}.")
    if withdraw:
        study = study.without(withdraw)
        gone = listing(state.offer_names[study.offer_index(name)] for name in withdraw)
        changes.append(f"Withdrew the offer {gone}; offers already made stand.")
    if cases is not None:
        new_cases = _new_cases(state, cases.groups)
        new_prints = _changed_contacts(database, state, cases, yes)
        added = cases.groups.iloc[new_cases].value_counts()
        groups = {
            name: replace(group, cases=(group.cases or 0) + int(added.get(name, 0)))
            for name, group in study.groups.items()
        }
        study = replace(study, groups=groups)
        changes.append(f"Added {len(new_cases):,} cases.")
        if new_prints:
            changes.append("Registered the frame's contact details.")
    if not changes:
        raise InputError(
            "Say what to amend: the budget, the batches, more cases, or an offer to withdraw."
        )
    change = " ".join(changes)
    if study == state.study and not new_prints:
        return "Nothing has changed: the study is like that already."
    entry = Entry.new(database, "amendment", change)
    add_design(entry, study, len(state.batches), change)
    fingerprints.store(entry, state.case_positions, new_prints)
    if cases is not None:
        add_cases(entry, cases, new_cases, list(study.groups))
    return change


def withdraw_cases(database: sqlite3.Connection, state: StudyState, case_ids: list[str]) -> None:
    """Keep some cases from ever being invited."""
    ids = pd.Index([case_id.strip() for case_id in case_ids], dtype=object).unique()
    cases = state.case_ids.get_indexer(ids)
    if (cases < 0).any():
        raise InputError(f"These are not cases in this study: {listing(ids[cases < 0])}.")
    if (invited := np.isin(cases, state.invitations.case)).any():
        raise InputError(
            f"These cases have been invited already: {listing(ids[invited])}. They get no further "
            f"offer. To note a refusal, use {command('Campaign.correct', 'field correct')}."
        )
    if len(cases := cases[~state.withdrawn[cases]]):
        entry = Entry.new(database, "withdrawal", f"Withdrew {len(cases):,} uninvited case(s).")
        entry.add_rows("withdrawals", position=state.case_positions[cases].tolist())


def _changed_contacts(
    database: sqlite3.Connection, state: StudyState, cases: Cases, yes: Consent
) -> fingerprints.Prints:
    """The frame's prints for the ledger's cases, of the details in which it has news."""
    known = fingerprints.stored(database, state)
    now = fingerprints.by_case(cases.prints, cases.groups.index.get_indexer(state.case_ids))
    if doubt := fingerprints.doubt_about(known, now, state.case_ids):
        question = "Is this frame right, so that offers and money should go where it says?"
        confirm(yes, f"In this frame, {doubt}.", question)
    return {d: own for d, own in now.items() if ((own > 0) & (own != known.get(d, 0))).any()}


def _check_promises_are_covered(state: StudyState, budget: Decimal) -> None:
    """A lower budget must hold, at the study's own risk, against the offers that are out."""
    from bayesbandit.allocation.outlook import outlook_of
    from bayesbandit.field.forecasting import inputs_of, risk_now

    study, spent, worst_case = state.study, state.paid() + state.owed(), state.worst_case()
    if budget < spent:
        raise InputError(f"A budget of {budget:,} is less than the {spent:,} already spent.")
    problem, history = inputs_of(state)
    outlook = outlook_of(problem, history)

    def holds(amount: Decimal | int) -> bool:
        lowered = problem._replace(budget=problem.budget - in_units(study.budget - amount))
        return amount >= worst_case or (
            problem.risk > 0 and risk_now(lowered, outlook) <= problem.risk
        )

    if not holds(budget):
        least = bisect_left(range(math.ceil(worst_case) + 1), True, key=holds)
        raise InputError(
            f"A budget of {budget:,} does not cover what is already promised: the offers that are "
            f"out could bring the bill to {worst_case:,}. For now it cannot go below "
            f"{min(least, worst_case, study.budget):,}."
        )


def _new_cases(state: StudyState, cases: pd.Series) -> Places:
    """The places of the cases not yet in the ledger, so that a grown frame can be given whole."""
    position = state.case_ids.get_indexer(cases.index)
    moved = (position >= 0) & (state.groups[state.case_groups[position]] != cases.to_numpy())
    if moved.any():
        raise InputError(
            f"These cases are in the ledger under another group: {listing(cases.index[moved])}."
        )
    new = cases[position < 0]
    known, given = (
        ids.str.replace(r"^0+|[.,]0+$", "", regex=True).str.casefold()
        for ids in (state.case_ids, new.index)
    )
    if (respelled := given.isin(known)).any():
        raise InputError(
            "These ids differ from cases in the ledger only in zeros or letter case, and may be "
            f"the same people: {listing(new.index[respelled])}. Write ids as the ledger has them."
        )
    return np.flatnonzero(position < 0)
