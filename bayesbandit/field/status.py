"""How a study is going: its money, its progress, and what needs attention."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd

from bayesbandit.allocation.outlook import outlook_of
from bayesbandit.allocation.projection import offers_to_come
from bayesbandit.display import chance_text, notebook_html
from bayesbandit.field import advice
from bayesbandit.field.dispositions import COMPLETE
from bayesbandit.field.forecasting import inputs_of, risk_now
from bayesbandit.field.state import StudyState
from bayesbandit.money import from_units
from bayesbandit.study.promise import risk_rests_on


@dataclass(frozen=True, repr=False)
class Status:
    """Where a study stands.

    Attributes
    ----------
    budget, paid, owed, expected, free : Decimal
        The last four sum to the first. `paid` holds contact costs, fees, prepaid amounts and
        payouts; `expected` is the forecast for open offers and late completes.
    worst_case : Decimal
        The bill for the offers made so far, if everyone who still can were to complete.
    overspend_chance : float
        That those offers pass the budget.
    risk_rests_on : str
    groups : pandas.DataFrame
        A row per group: cases, offers, completes, shares, and the completes projected.
    payouts : pandas.DataFrame
        A row per payout: date, cases, amount, whether it was `delivered`, and to which `file`.
    effective_n, projected_effective_n : float
        Kish's effective size of the exported weights.
    uncovered_share : float
        Of the population, in groups that have no complete and so get no weight.
    one_more_batch : str or None
        What money left after the last window would buy.
    as_of : date or None
        The latest batch or import.
    ends_on : date or None
        The last day of the last window, on schedule. None before the first batch.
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
    one_more_batch: str | None
    groups: pd.DataFrame
    payouts: pd.DataFrame
    warnings: list[str]

    @property
    def finished(self) -> bool:
        """Whether no batch is to come and no offer is open."""
        return (
            bool(self.closed_on or self.batches_assigned == self.batches)
            and not self.groups.open.any()
        )

    @property
    def headline(self) -> str:
        """The state of the study in two sentences."""
        ending = f", ending on {self.ends_on}" if self.ends_on else ""
        ahead = f"The projection is {self.projected_effective_n:,.0f}{ending}."
        if self.closed_on:
            ahead = f"Closed on {self.closed_on}."
        elif self.finished:
            ahead = "Every window has closed."
        uncovered = ""
        if self.uncovered_share and self.effective_n:
            uncovered = f", but {self.uncovered_share:.1%} of the population has no complete"
        return (
            f"After {self.batches_assigned} of {self.batches} batches, "
            f"{self.groups.completes.sum():,} completes make an effective sample of "
            f"{self.effective_n:,.0f}{uncovered}. {ahead}"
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
        return [self.risk] * bool(self.batches_assigned) + list(filter(None, [self.one_more_batch]))

    @property
    def money(self) -> pd.DataFrame:
        """The accounts as one row."""
        names = ("currency", "budget", "paid", "owed", "expected", "free", "worst_case")
        return pd.DataFrame([{name: getattr(self, name) for name in names}])

    @property
    def table(self) -> pd.DataFrame:
        """Every figure as a row: `measure`, `group` (blank for the whole study) and `value`."""
        whole = [
            (name, "", value)
            for name, value in vars(self).items()
            if name not in ("groups", "payouts", "warnings")
        ]
        groups = self.groups.set_index("group").astype(object)
        parts = [(name, group, value) for name in groups for group, value in groups[name].items()]
        parts += [
            (f"payout {row['payout']} {name}", "", row[name])
            for row in self.payouts.to_dict("records")
            for name in self.payouts.columns[1:]
        ]
        said = [("warning", "", warning) for warning in self.warnings]
        return pd.DataFrame([*whole, *parts, *said], columns=["measure", "group", "value"])

    def __repr__(self) -> str:
        shown = filter(len, (self.money, self.groups, self.payouts))
        tables = (table.round(3).to_string(index=False) for table in shown)
        return "\n\n".join([self.headline, *tables, *self.notes, *self.warnings])

    def _repr_html_(self) -> str:
        said = " ".join(self.notes + self.warnings)
        payouts = notebook_html("", self.payouts) if len(self.payouts) else ""
        return notebook_html(self.headline, self.money) + notebook_html(said, self.groups) + payouts


def status_of(state: StudyState, payouts: pd.DataFrame) -> Status:
    study, done = state.study, len(state.batches)
    problem, history = inputs_of(state)
    outlook, running = outlook_of(problem, history), done < study.batches and not state.closed_on
    projected = outlook.liability.completes
    if running:
        to_come = offers_to_come(problem, history, outlook)
        projected = projected + (to_come * outlook.yields).sum(axis=1)

    paid, owed = state.paid(), state.owed()
    expected = from_units(outlook.liability.expected) + state.held()
    free = study.budget - paid - owed - expected

    completes = history.completes.sum(axis=(0, 2))
    silent = state.count(state.invitations.outcome != COMPLETE) - history.ineligible
    groups = pd.DataFrame(
        {
            "group": state.groups,
            "cases": np.bincount(state.case_groups),
            "withdrawn": np.bincount(state.case_groups, state.withdrawn).astype(int),
            "invited": history.offers.sum(axis=(0, 2)).astype(int),
            "open": silent[~state.window_closed].sum(axis=(0, 2)).astype(int),
            "completes": completes.astype(int),
            "share": completes / max(completes.sum(), 1),
            "target_share": problem.shares,
            "projected": projected.round().astype(int),
        }
    )
    ends_on = None
    if done:
        days = (study.batches - done) * study.days_between_batches * running
        ends_on = state.batch_days[-1].item() + timedelta(days + study.response_window_days - 1)

    warnings = advice.unmet_targets(state, history, outlook, projected, running)
    warnings += advice.conflict_with_prior(state, history, outlook)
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
        worst_case=state.worst_case(),
        overspend_chance=risk_now(problem, outlook),
        risk_rests_on=risk_rests_on(study),
        batches_assigned=done,
        batches=study.batches,
        as_of=state.last_day,
        ends_on=ends_on,
        closed_on=state.closed_on,
        effective_n=float(study.targets.effective_size(completes)),
        uncovered_share=float(study.targets.uncovered(completes)),
        projected_effective_n=study.targets.forecast_size(projected),
        one_more_batch=advice.one_more_batch(state, problem, history, outlook),
        groups=groups,
        payouts=payouts,
        warnings=warnings,
    )
