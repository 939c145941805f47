"""Unsettled matters of people and money, which are repeated until someone deals with them."""

import sqlite3
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import pandas as pd

from bayesbandit._util.display import log
from bayesbandit._util.names import listing
from bayesbandit.field.imports.skipped_rows import unknown_ids
from bayesbandit.field.ledger import accounts, payouts
from bayesbandit.field.ledger.dispositions import UNFUNDED
from bayesbandit.field.ledger.state import StudyState

# For each matter: what is the case, and what to do about it.
_WORDING = {
    "skipped": (
        "{count} skipped complete(s), promised {total}, are still unrecorded",
        "Record their rows again, mended if need be, or correct the cases.",
    ),
    "unknown id": (
        "{count} id(s) of skipped completes belong to no invited case, so nobody is paid for them",
        "Record that file again, with those rows mended or deleted.",
    ),
    "unfunded": (
        "{count} complete(s), promised {total}, were reported when no money was free for them",
        "They are not owed. To pay one, correct it to a complete.",
    ),
    "underpaid": (
        "{count} case(s) were paid {total} less than they are now due",
        "The next payout tops them up.",
    ),
    "overpaid": (
        "{count} case(s) were paid {total} more than they are now due",
        "That money stays spent.",
    ),
}


@dataclass(frozen=True)
class Unsettled:
    """Skipped completes, wrong payments, undone payouts and missing exports."""

    cases: pd.DataFrame  # matter, case_id, amount
    undone_payouts: pd.DataFrame  # those that had been delivered: summary, file
    awaited_export: date | None
    currency: str

    @classmethod
    def from_ledger(cls, database: sqlite3.Connection, state: StudyState) -> Self:
        excess = accounts.paid_by_case(state) - accounts.due_by_case(state)
        invited, ids = state.invitations, state.case_ids[state.invitations.case]
        matters = {
            "skipped": (accounts.pending(state), state.promised(invited.latest)),
            "unfunded": (invited.code == UNFUNDED, state.promised(invited.latest)),
            "underpaid": (accounts.to_pay(state) & (invited.payout > 0), -excess),
            "overpaid": (accounts.overpaid(state), excess),
        }
        rows = [
            (matter, case_id, amount)
            for matter, (which, amounts) in matters.items()
            for case_id, amount in zip(ids[which], amounts[which], strict=True)
        ]
        rows += [("unknown id", case_id, float("nan")) for case_id in unknown_ids(database)]
        cases = pd.DataFrame(rows, columns=["matter", "case_id", "amount"]).round({"amount": 4})
        undone = payouts.delivered(database).query("undone")
        return cls(cases, undone, state.awaited_export, state.study.currency)

    def anonymous(self) -> Self:
        """A copy without case ids or file names, for a report that others will read."""
        undone = self.undone_payouts.assign(file="")
        return replace(self, cases=self.cases.drop(columns="case_id"), undone_payouts=undone)

    @property
    def warnings(self) -> list[str]:
        said = [about_awaited_export(self.awaited_export)] if self.awaited_export else []
        for matter, rows in self.cases.groupby("matter", sort=False):
            fact, remedy = _WORDING[matter]
            fact = fact.format(
                count=f"{len(rows):,}", total=f"{rows.amount.sum():,.2f} {self.currency}"
            )
            who = " (the study's status lists them)"
            if "case_id" in rows:
                who = f": {listing(case_id or '(blank)' for case_id in rows.case_id)}"
            said.append(f"{fact}{who}. {remedy}")
        for summary, file in self.undone_payouts[["summary", "file"]].to_numpy():
            said.append(
                f"{summary} It was undone after it had been written{f' to {file}' * bool(file)}. "
                "If any of it had been sent, a later payout pays that twice."
            )
        return said

    def warn(self) -> None:
        for warning in self.warnings:
            log.warning("%s", warning)


def about_awaited_export(as_of: date) -> str:
    return (
        "An import was undone, and later ones had stored only what it lacked. Completes may be "
        f"missing until you record the exports since then again, up to that of {as_of}."
    )
