"""How a study is going: its money, its progress, and what needs attention."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd

from bayesbandit.allocation.outlook import Outlook, outlook_of
from bayesbandit.allocation.projection import projection
from bayesbandit.allocation.setting import MONEY_UNIT, History, Setting
from bayesbandit.display import notebook_html
from bayesbandit.errors import listing
from bayesbandit.field.books import Books
from bayesbandit.field.dispositions import COMPLETE
from bayesbandit.inference.representativeness import effective_size

SHORTFALL = 0.9  # a group is flagged when it can reach no more than this part of its share
CONFLICT_CHANCE = 0.01


@dataclass(frozen=True, repr=False)
class Status:
    """Where a study stands.

    Attributes
    ----------
    budget, paid, owed, expected, free : Decimal
        The last four sum to the first. `paid` holds contact costs, fees, prepaid amounts and
        payouts; `expected` is the forecast for open offers and late completes.
    groups : pandas.DataFrame
        A row per group: cases, offers, completes, shares, and the completes projected.
    effective_n, projected_effective_n : float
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
    batches_assigned: int
    batches: int
    as_of: date | None
    ends_on: date | None
    closed_on: date | None
    effective_n: float
    projected_effective_n: float
    groups: pd.DataFrame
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
        return (
            f"After {self.batches_assigned} of {self.batches} batches, "
            f"{self.groups.completes.sum():,} completes make an effective sample of "
            f"{self.effective_n:,.0f}. {ahead}"
        )

    @property
    def money(self) -> pd.DataFrame:
        """The accounts as one row."""
        names = ("currency", "budget", "paid", "owed", "expected", "free")
        return pd.DataFrame([{name: getattr(self, name) for name in names}])

    @property
    def table(self) -> pd.DataFrame:
        """Every figure as a row: `measure`, `group` (blank for the whole study) and `value`."""
        whole = [
            (name, "", value)
            for name, value in vars(self).items()
            if name not in ("groups", "warnings")
        ]
        groups = self.groups.set_index("group").astype(object)
        parts = [(name, group, value) for name in groups for group, value in groups[name].items()]
        said = [("warning", "", warning) for warning in self.warnings]
        return pd.DataFrame([*whole, *parts, *said], columns=["measure", "group", "value"])

    def __repr__(self) -> str:
        tables = (table.round(3).to_string(index=False) for table in (self.money, self.groups))
        return "\n\n".join([self.headline, *tables, *self.warnings])

    def _repr_html_(self) -> str:
        said = " ".join(self.warnings)
        return notebook_html(self.headline, self.money) + notebook_html(said, self.groups)


def status_of(books: Books) -> Status:
    study, setting, history = books.study, books.setting(), books.history()
    outlook, done = outlook_of(setting, history), len(books.batches)
    running = done < study.batches and not books.closed_on
    projected = outlook.completes
    if running:
        projected = projection(setting, history, study.days_between_batches)

    paid, owed = books.paid(), books.incentives(books.owed)
    expected = Decimal(f"{outlook.expected / MONEY_UNIT:.2f}") + books.held()

    completes, silent = books.count(books.counted), books.count(books.offers.outcome != COMPLETE)
    by_group = completes.sum(axis=(0, 2))
    groups = pd.DataFrame(
        {
            "group": books.groups,
            "cases": np.bincount(books.case_groups),
            "invited": history.offers.sum(axis=(0, 2)).astype(int),
            "open": (silent - history.ineligible)[~books.settled].sum(axis=(0, 2)).astype(int),
            "completes": by_group.astype(int),
            "share": by_group / max(by_group.sum(), 1),
            "target_share": setting.shares,
            "projected": projected.round().astype(int),
        }
    )
    ends_on = None
    if done:
        days = (study.batches - done) * study.days_between_batches * running
        ends_on = books.batch_days[-1].item() + timedelta(days + study.response_window_days - 1)
    free = study.budget - paid - owed - expected
    warnings = _unmet_targets(books, setting, history, outlook, projected, running)
    warnings += _conflict(books, outlook)
    if free < 0:
        warnings.append(f"The bill is set to pass the budget by {-free:,} {study.currency}.")
    if uncounted := int(books.too_late.sum()):
        warnings.append(f"{uncounted:,} complete(s) came too late to count, and are not owed.")
    return Status(
        currency=study.currency,
        budget=study.budget,
        paid=paid,
        owed=owed,
        expected=expected,
        free=free,
        batches_assigned=done,
        batches=study.batches,
        as_of=books.last_day,
        ends_on=ends_on,
        closed_on=books.closed_on,
        effective_n=float(effective_size(by_group, setting.shares)),
        projected_effective_n=float(effective_size(projected, setting.shares)),
        groups=groups,
        warnings=warnings,
    )


def _unmet_targets(
    books: Books,
    setting: Setting,
    history: History,
    outlook: Outlook,
    projected: np.ndarray,
    running: bool,
) -> list[str]:
    best = (outlook.beliefs.mean * setting.menu).max(axis=1) * outlook.reach
    most = outlook.completes + history.uninvited * np.minimum(best, 1) * running
    most = np.maximum(most, projected)
    wanted = setting.shares * projected.sum()
    short = listing(
        f"{books.groups[g]!r} ({most[g]:,.0f} of {wanted[g]:,.0f} completes)"
        for g in np.flatnonzero(most < np.minimum(SHORTFALL * wanted, wanted - 1))
    )
    if not short:
        return []
    if running:
        return [
            f"Whatever is offered, these groups need more cases to meet their targets: {short}."
        ]
    return [f"These groups fall short of their targets, which weighting must make up: {short}."]


def _conflict(books: Books, outlook: Outlook) -> list[str]:
    """Did the prior fail to foresee the count of completes, or their pattern over the cells?"""
    trials = books.eligible()[books.settled].sum(axis=0).astype(np.int64)
    if not trials.any() or not books.prior.worth.any():
        return []
    seen = int(books.count(books.counted)[books.settled].sum())
    rng = np.random.default_rng(0)
    foreseen = rng.binomial(trials, books.prior.possible_waves(1000, 0)).sum(axis=(1, 2))
    low, high = np.quantile(foreseen, [CONFLICT_CHANCE, 1 - CONFLICT_CHANCE])
    if not low <= seen <= high:
        sign = f"it foresaw {low:,.0f} to {high:,.0f} completes so far, and there are {seen:,}"
    elif books.prior.has_vague and outlook.beliefs.weights[-1] > 0.5:
        sign = "groups or amounts compare differently than in past waves"
    else:
        return []
    return [
        f"This wave conflicts with the prior: {sign}. "
        "Check that all outcomes are recorded, and revisit the plan."
    ]
