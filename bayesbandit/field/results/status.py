"""How a study is going: its money, its progress, and what needs attention."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import chain, repeat

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats
from bayesbandit._util.display import chance_text, notebook_html
from bayesbandit._util.money import from_units
from bayesbandit.allocation.release.risk import standing_risk
from bayesbandit.allocation.state import DecisionState
from bayesbandit.estimators.weights import effective_size
from bayesbandit.field.ledger import accounts, reminders
from bayesbandit.field.ledger.dispositions import COMPLETE, INELIGIBLE
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results import alerts
from bayesbandit.field.results.projection import (
    ninety_percent,
    planned_endings,
    possible_endings,
    project,
)
from bayesbandit.field.results.reminders import reminder_note
from bayesbandit.field.results.unsettled import Unsettled
from bayesbandit.field.results.weighting import compute_weights, margin_warnings
from bayesbandit.study.describing import risk_rests_on
from bayesbandit.study.frame_summary import level_names


@dataclass(frozen=True, repr=False)
class Status:
    """Where a study stands.

    Attributes
    ----------
    budget, paid, owed, expected, free : Decimal
        The last four sum to the first. `paid` holds contact costs, reminders, fees, prepaid amounts
        and payouts; `expected` is the forecast for open offers, their reminders and late completes.
    worst_case : Decimal
        The bill for the offers made so far, if everyone who still can were to complete.
    overspend_chance : float
        That those offers pass the budget.
    risk_rests_on : str
    groups : pandas.DataFrame
        A row per group: cases, offers, completes, shares, and the completes projected.
    margins : pandas.DataFrame
        The same for each `level` of each `margin`. Empty in a study without margins.
    payouts : pandas.DataFrame
        A row per payout: date, cases, amount, whether it was `delivered`, and to which `file`.
    unsettled : pandas.DataFrame
        A row per case that needs attention: its `matter` ("skipped", "unknown id", "unfunded",
        "underpaid" or "overpaid"), `case_id` and `amount`. In `Results` it has no ids.
    effective_n, projected_effective_n : float
        Kish's effective size of the exported weights.
    projected_range, projected_completes_range : (float, float)
        90% intervals for the final effective sample and completes.
    uncovered_share : float
        Of the population, in groups or levels that have no complete and so get no weight.
    never_invited : int
        The cases projected to get no offer at all, opt-outs aside.
    next_reminder : date or None
        The first day on which a reminder that has not been listed is due, or was.
    reminder_note : str or None
        Who is due it or, if the study does not mention reminders, what declaring them would gain.
    one_more_batch : str or None
        What money left after the last window would buy.
    as_of : date or None
        The latest batch, reminder or import.
    ends_on : date or None
        The last day of the last window, or a later reminder's, on schedule.
        None before the first batch.
    warnings : list of str
    """

    currency: str
    budget: Decimal
    paid: Decimal
    owed: Decimal
    expected: Decimal
    free: Decimal
    worst_case: Decimal
    overspend_chance: float
    risk_rests_on: str
    batches_assigned: int
    batches: int
    as_of: date | None
    ends_on: date | None
    closed_on: date | None
    effective_n: float
    uncovered_share: float
    projected_effective_n: float
    projected_range: tuple[float, float]
    projected_completes_range: tuple[float, float]
    never_invited: int
    next_reminder: date | None
    reminder_note: str | None
    one_more_batch: str | None
    groups: pd.DataFrame
    margins: pd.DataFrame
    payouts: pd.DataFrame
    unsettled: pd.DataFrame
    warnings: list[str]

    @property
    def finished(self) -> bool:
        """Whether no batch or reminder is to come, and no offer is open."""
        return (
            bool(self.closed_on or self.batches_assigned == self.batches)
            and not self.groups.open.any()
            and not self.next_reminder
        )

    @property
    def headline(self) -> str:
        """The state of the study in two sentences."""
        uncovered = ""
        if self.uncovered_share and self.effective_n:
            uncovered = f", but {self.uncovered_share:.1%} of the population has no complete"
        return (
            f"{self._so_far}, {self.groups.completes.sum():,} completes make an effective sample "
            f"of {self.effective_n:,.0f}{uncovered}. {self._ahead}"
        )

    @property
    def _so_far(self) -> str:
        return f"After {self.batches_assigned} of {self.batches} batches"

    @property
    def _ahead(self) -> str:
        if self.closed_on:
            return f"Closed on {self.closed_on}."
        if self.finished:
            return "Every window has closed."
        ending = f", ending on {self.ends_on}" if self.ends_on else ""
        return f"{self._projection}{ending}."

    @property
    def _projection(self) -> str:
        low, high = self.projected_range
        return (
            f"The projection is {self.projected_effective_n:,.0f} (90% interval {low:,.0f} to "
            f"{high:,.0f})"
        )

    @property
    def risk(self) -> str:
        """The worst-case bill, the chance of overspending, and what that rests on."""
        worst = f"{self.worst_case:,.2f} {self.currency}"
        if self.worst_case == self.paid + self.owed:
            return f"The offers made so far can cost no more than the {worst} paid or owed."
        start = (
            f"If everyone who still can were to complete, the offers made so far would cost {worst}"
        )
        if self.worst_case <= self.budget:
            return f"{start}, which is within the budget."
        chance = chance_text(self.overspend_chance)
        return f"{start}. The chance that they pass the budget is {chance}. {self.risk_rests_on}"

    @property
    def notes(self) -> list[str]:
        """The sentences that go with the tables, warnings aside."""
        others = filter(None, [self.reminder_note, self.one_more_batch])
        return [self.risk] * bool(self.batches_assigned) + list(others)

    @property
    def money(self) -> pd.DataFrame:
        """The accounts as one row."""
        names = ("currency", "budget", "paid", "owed", "expected", "free", "worst_case")
        return pd.DataFrame([{name: getattr(self, name) for name in names}])

    @property
    def tables(self) -> list[pd.DataFrame]:
        """Those to show, if they have any rows."""
        return [self.money, self.progress, self.payouts]

    @property
    def progress(self) -> pd.DataFrame:
        """The table of the targets: `margins` if the study has them, and otherwise `groups`."""
        return self.margins if len(self.margins) else self.groups

    @property
    def table(self) -> pd.DataFrame:
        """Every figure as a row: `measure`, `group` (blank for the whole study) and `value`."""
        whole = [
            (name, "", value)
            for name, value in vars(self).items()
            if not isinstance(value, pd.DataFrame | list | tuple)
        ]
        whole += [
            (name.replace("range", end), "", value)
            for name, ends in vars(self).items()
            if isinstance(ends, tuple)
            for end, value in zip(("low", "high"), ends, strict=True)
        ]
        levels = self.margins.set_axis(self.margins.margin + " = " + self.margins.level)
        groups = pd.concat([self.groups.set_index("group"), levels.iloc[:, 2:]]).astype(object)
        parts = [(name, group, value) for name in groups for group, value in groups[name].items()]
        parts += [
            (f"payout {row['payout']} {name}", "", row[name])
            for row in self.payouts.to_dict("records")
            for name in self.payouts.columns[1:]
        ]
        parts += [
            (f"{row['matter']} {row.get('case_id', '')}", "", row["amount"])
            for row in self.unsettled.to_dict("records")
        ]
        said = [("warning", "", warning) for warning in self.warnings]
        return pd.DataFrame([*whole, *parts, *said], columns=["measure", "group", "value"])

    def __repr__(self) -> str:
        shown = filter(len, self.tables)
        tables = (table.round(3).to_string(index=False) for table in shown)
        return "\n\n".join([self.headline, *tables, *self.notes, *self.warnings])

    def _repr_html_(self) -> str:
        said = chain([self.headline, " ".join(self.notes + self.warnings)], repeat(""))
        return "".join(map(notebook_html, said, filter(len, self.tables)))


def build_status(
    state: StudyState,
    payouts: pd.DataFrame,
    unsettled: Unsettled,
    now: DecisionState,
    to_come: Floats | None,
    flow_error: float = 0.0,
) -> Status:
    """The status, given the offers (group, offer) still to be made; None if there can be none.

    `flow_error` is the standard deviation of the log of the arrivals to come.
    """
    study, done, running = state.study, len(state.batches), to_come is not None
    to_come = np.zeros(now.problem.menu.shape) if to_come is None else to_come
    projected, to_invite, projected_size = projection = project(state, now, to_come)

    paid, owed = accounts.paid(state), accounts.owed(state)
    expected = from_units(now.forecast.liability.expected[0]) + accounts.held(state)
    free = study.budget - paid - owed - expected

    groups, weights = _groups(state, projected), compute_weights(state).final
    effective_n = effective_size(weights[state.counted])
    if not running and projected.sum() == state.counted.sum():
        projected_size = effective_n
    completes, sizes = np.array([projected.sum()]), np.array([projected_size])
    if running or projected.sum() > state.counted.sum():
        completes, sizes = (
            planned_endings(now, running, flow_error)
            if study.arrivals
            else possible_endings(now, running, projection)
        )
    ends_on = None
    if done:
        days = (study.batches - done) * study.days_between_batches * running
        to_send = study.gets_reminder.any(axis=0) & (not state.closed_on)
        last_days = [study.response_window_days - 1, *reminders.days_of(state)[to_send].tolist()]
        ends_on = state.batch_days[-1].item() + timedelta(days + max(last_days))

    # Arrivals are seldom like the population, and nobody can add cases to them.
    warnings = [] if study.arrivals else alerts.unmet_targets(state, now, projected, running)
    warnings += alerts.conflict_with_prior(state, now)
    warnings += [] if running else margin_warnings(state, weights)
    warnings += unsettled.warnings
    warnings += filter(None, [reminders.about_overdue(state, state.last_day)])
    if free < 0:
        warnings.append(f"The bill is set to pass the budget by {-free:,} {study.currency}.")
    for number in payouts.payout[~payouts.delivered]:
        warnings.append(f"Payout {number} never reached a file. Paying again will give it.")
    if uncounted := int(state.too_late.sum()):
        warnings.append(f"{uncounted:,} complete(s) came too late to count, and are not owed.")
    if state.last_import and (heard := state.heard_through[0].item()) < state.last_import:
        warnings.append(
            f"The last export seemed out of date, so the days from {heard} on count as unknown."
        )
    return Status(
        currency=study.currency,
        budget=study.budget,
        paid=paid,
        owed=owed,
        expected=expected,
        free=free,
        worst_case=accounts.worst_case(state),
        overspend_chance=float(standing_risk(now)[0]),
        risk_rests_on=risk_rests_on(study),
        batches_assigned=done,
        batches=study.batches,
        as_of=state.last_day,
        ends_on=ends_on,
        closed_on=state.closed_on,
        effective_n=effective_n,
        uncovered_share=float(state.targets.uncovered(state.by_group(state.counted))),
        projected_effective_n=projected_size,
        projected_range=ninety_percent(sizes, projected_size),
        projected_completes_range=ninety_percent(completes, projected.sum()),
        never_invited=int(state.uninvited.sum() - to_invite.sum()),
        next_reminder=reminders.next_date(state),
        reminder_note=reminder_note(state, now),
        one_more_batch=alerts.one_more_batch(state, now),
        groups=groups,
        margins=_margins(state, projected),
        payouts=payouts,
        unsettled=unsettled.cases,
        warnings=warnings,
    )


def _groups(state: StudyState, projected: Floats) -> pd.DataFrame:
    progress = _progress(state, projected, np.eye(len(state.groups)), state.targets.shares)
    return pd.DataFrame({"group": state.groups, **progress})


def _margins(state: StudyState, projected: Floats) -> pd.DataFrame:
    levels = pd.DataFrame(level_names(state.study), columns=["margin", "level"])
    table = levels.assign(
        **_progress(state, projected, state.targets.members, state.targets.wanted)
    )
    return table if state.study.margins else table.iloc[:0]


def _progress(
    state: StudyState, projected: Floats, members: np.ndarray, shares: Floats
) -> dict[str, np.ndarray]:
    """Counts for some sets of groups. `members` (group, set) says which groups each one holds."""
    invited = state.invitations
    unsettled = ~np.isin(invited.outcome, [COMPLETE, INELIGIBLE])
    opted_out = np.bincount(state.case_groups, state.withdrawn, len(state.groups))
    by_group = {
        "cases": state.frame.cases,
        "withdrawn": opted_out - state.by_group(state.withdrawn[invited.case]),
        "invited": state.by_group(),
        **({"followed_up": state.by_group(invited.followed_up)} if state.study.follow_up else {}),
        "open": state.by_group(state.latest_is_open & unsettled),
        "completes": state.by_group(state.counted),
    }
    counts = {name: (count @ members).astype(int) for name, count in by_group.items()}
    return counts | {
        "share": counts["completes"] / max(state.counted.sum(), 1),
        "target_share": shares,
        "projected": (projected @ members).round().astype(int),
    }
