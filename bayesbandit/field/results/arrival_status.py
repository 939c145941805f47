"""How a study of arrivals is going."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.errors import command
from bayesbandit.allocation.arrivals.decide import Outlook, export_gap
from bayesbandit.field.ledger import accounts
from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.book import CLOSED, DAY, PAUSED
from bayesbandit.field.results.arrival_alerts import warning_signs
from bayesbandit.field.results.status import Status, build_status
from bayesbandit.field.results.unsettled import Unsettled
from bayesbandit.study.describing import duration_text


@dataclass(frozen=True, repr=False)
class ArrivalStatus(Status):
    """A `Status` whose cases are those who have arrived, and whose batches are tables of chances.

    Attributes
    ----------
    recruiting : {"open", "paused", "closed"}
    held : Decimal
        The money kept for open offers.
    arrivals, turned_away : int
    visits : int
        Those who came while the study was paused or closed, and were only counted.
    arrivals_to_come : int
        The forecast, if recruiting went on to the last day.
    arrivals_wanted : int
        How many of those are worth their cost.
    chances : pandas.DataFrame
        In force: a row per group, with its chance of being `turned_away`, and of each offer.
    advice : list of str
        When to stop recruiting, and how often to record exports.
    """

    recruiting: str
    held: Decimal
    arrivals: int
    turned_away: int
    visits: int
    arrivals_to_come: int
    arrivals_wanted: int
    chances: pd.DataFrame
    advice: list[str]

    @property
    def finished(self) -> bool:
        """Whether recruiting has ended and no offer is open."""
        return self.recruiting == CLOSED and not self.groups.open.any()

    @property
    def _so_far(self) -> str:
        return f"From {self.arrivals:,} arrival{'s' * (self.arrivals != 1)}"

    @property
    def _ahead(self) -> str:
        if self.recruiting == CLOSED:
            return "Recruiting has ended."
        paused = "The study is paused. " * (self.recruiting == PAUSED)
        return f"{paused}{self._projection}."

    @property
    def notes(self) -> list[str]:
        """The sentences that go with the tables, warnings aside."""
        return super().notes + self.advice

    @property
    def tables(self) -> list[pd.DataFrame]:
        """Those to show, if they have any rows."""
        money, progress, payouts = super().tables
        progress = progress.drop(columns="withdrawn")
        progress = progress.rename(columns={"cases": "arrivals", "invited": "offered"})
        return [money, progress, self.chances[: None if self.recruiting != CLOSED else 0], payouts]


def build_arrival_status(
    state: ArrivalState, payouts: pd.DataFrame, unsettled: Unsettled, outlook: Outlook
) -> ArrivalStatus:
    book, chances = state.book, outlook.chances()
    recruiting = CLOSED if book.clock > state.ends_at else state.recruiting
    running = recruiting != CLOSED
    to_come = outlook.offers_to_come[0] if running else None
    days_left = min(max(state.ends_at - book.clock, 0) / DAY / state.keys.days, 1)
    tuning = outlook.state.problem.tuning
    flow_error = float(np.hypot(tuning.drift_sigma, tuning.guess_sigma * days_left))
    status = build_status(state, payouts, unsettled, outlook.state, to_come, flow_error)

    in_force = chances[0]
    if book.arrivals:
        in_force = np.array(book.selection)[:, None] * np.array(book.probabilities)
    table = pd.DataFrame(in_force, columns=state.offer_names)
    table.insert(0, "turned_away", (1 - in_force.sum(axis=1)).clip(0), allow_duplicates=True)
    table.insert(0, "group", state.groups, allow_duplicates=True)
    advice = [_stop_advice(state, outlook), _export_advice(state, outlook, chances)] * running
    spare = status.budget - status.worst_case
    if state.recruiting == CLOSED and book.clock <= state.ends_at and not state.closed_on:
        resume = command("Campaign.resume", "field resume")
        advice += [f"To recruit again with the {spare:,.2f} that is free, use {resume}."] * (
            spare > status.budget / 20
        )
    if state.visits:
        advice.append(f"{state.visits:,} came while the study was paused or closed.")
    changed: dict[str, Any] = {
        "batches": len(state.batches),
        "ends_on": state.moment(state.ends_at).date() if book.arrivals else None,
        "never_invited": state.turned_away,
        "warnings": status.warnings + warning_signs(state, recruiting),
    }
    return ArrivalStatus(
        **vars(status) | changed,
        recruiting=recruiting,
        held=accounts.total(
            state, state.study.cost_per_complete, state.latest_is_open.nonzero()[0]
        ),
        arrivals=len(state.case_ids),
        turned_away=state.turned_away,
        visits=state.visits,
        arrivals_to_come=round(outlook.to_come.total.sum()) * running,
        arrivals_wanted=round(outlook.wanted.sum()) * running,
        chances=table,
        advice=list(filter(None, advice)),
    )


def _stop_advice(state: ArrivalState, outlook: Outlook) -> str:
    flow, wanted = outlook.to_come[0], outlook.wanted.sum()
    so_far = np.append(0, flow.counts.sum(axis=1).cumsum())
    if wanted > 0.97 * so_far[-1]:
        return f"About {so_far[-1]:,.0f} more arrivals are expected by the last day."
    days = np.interp(wanted, so_far, flow.edges) - flow.edges[0]
    return (
        f"Plan to stop recruiting after about {wanted:,.0f} more arrivals, in about "
        f"{duration_text(days)}. The money does more as pay than it would on further clicks. The "
        'study answers "closed" when it is time.'
    )


def _export_advice(state: ArrivalState, outlook: Outlook, chances: np.ndarray) -> str | None:
    if not state.keys.by_export:
        return None
    gap = export_gap(outlook, chances)[0]
    if np.isinf(gap):
        return "The money will not all be held, so one export at the end would do."
    gap = max(gap, state.book.hold / DAY)  # a sooner one would cover next to nothing
    return (
        f"At the pace expected, record an export at least every {duration_text(gap)}, and more "
        "often near the end, so that open offers do not hold all the money."
    )
