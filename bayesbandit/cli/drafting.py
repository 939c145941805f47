"""A first study file, from whatever the user already has."""

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbandit._util.checks import number, settled_seed
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.money import money
from bayesbandit.frames.arrivals import expected_frame
from bayesbandit.frames.columns import design_weights, read_frame
from bayesbandit.frames.grouping import columns_named, group_columns, grouped, laid_out
from bayesbandit.frames.margins import Margins, rounded_shares
from bayesbandit.priors.matching import prior_for
from bayesbandit.priors.prior import Prior
from bayesbandit.study.entry_page import EntryPage
from bayesbandit.study.offers import SecondOffer
from bayesbandit.study.sections import ROUNDING, Arrivals, FollowUp, GroupKeys
from bayesbandit.study.study import Study
from bayesbandit.study.toml import SCHEDULE
from bayesbandit.tables.parse import values
from bayesbandit.tables.table import ReadOptions, Table


def draft_study(
    budget: str, median_days: float | None, prior: Prior | None, reminders: Any = None
) -> Study:
    """A study with the prior's menu and groups, and placeholders for the rest."""
    belief = prior or Prior.flat([0, 5, 10], ["younger", "older"])
    menu: dict[str, Any] = {"amounts": belief.amounts, "payment": belief.timing or "promised"}
    if belief.offers:
        seconds = [offer for offer in belief.offers if isinstance(offer, SecondOffer)]
        menu = {"offers": {offer.name: offer for offer in belief.offers if offer not in seconds}}
        if seconds:
            amounts = tuple({offer.promised for offer in seconds})
            menu["follow_up"] = FollowUp(amounts=amounts, contact_cost=seconds[0].contact_cost)
    shares = rounded_shares(pd.Series(1, belief.groups))
    window = _window_for(median_days, max([one["day"] for one in reminders or ()], default=0))
    return Study(
        **menu,
        currency=belief.currency or "USD",
        budget=money(budget, argument("budget")),
        contact_cost=Decimal(1),
        overspend_risk=0.01,
        batches=max(6, window // 7 + 1) if "follow_up" in menu else 6,
        days_between_batches=7,
        response_window_days=window,
        reminders=reminders,
        median_days_to_complete=median_days,
        seed=settled_seed(None),
        groups={name: GroupKeys(target_share=share, cases=1000) for name, share in shares.items()},
    )


def _window_for(median_days: float | None, last_reminder: int) -> int:
    """Whole weeks, in which most completes come: twice the usual wait after the last contact."""
    days = number(median_days or 0, argument("median_days"), 0, 365)
    return 7 * math.ceil((last_reminder + min(max(2 * days, 3), 35)) / 7)


def for_arrivals(
    draft: Study,
    prior: Prior | None,
    expected: int,
    days: float | None,
    margins: Margins | None,
    shares: Mapping[str, str],
) -> Study:
    """A draft without a frame and under a hard cap. By default its groups are the prior's."""
    columns, groups = draft.group_columns or (prior and prior.columns) or None, {}
    if shares:
        if margins or len(columns or ()) > 1:
            raise InputError("--share is for one --group. For several, give only --margins.")
        sizes = pd.Series({name: _share(text) for name, text in shares.items()})
        if abs(sizes.sum() / (100 if sizes.sum() > 10 else 1) - 1) > ROUNDING:
            raise InputError(f"The shares sum to {sizes.sum():g}, and not to 1 or 100.")
        groups = {
            name: GroupKeys(target_share=part) for name, part in rounded_shares(sizes).items()
        }
    elif prior and not margins:
        groups = {name: replace(keys, cases=None) for name, keys in draft.groups.items()}
    elif columns and not margins:
        raise InputError("Give the population's shares, as --share 18-29=0.21 or in --margins.")
    study = replace(
        draft,
        **dict.fromkeys(SCHEDULE, 1),  # type: ignore[arg-type]
        arrivals=Arrivals(expected=expected, days=14 if days is None else days, hold_minutes=60),
        overspend_risk=0,
        pay_late=True,
        group_columns=tuple(columns) if columns else None,
        margins=margins,
        groups=groups,
    )
    prior_for(*expected_frame(study), prior)  # refuses a prior that lacks one of the groups
    return study


def with_entry_page(draft: Study, survey_url: str) -> Study:
    """A draft of arrivals with a question for each group column, and outcomes by export."""
    assert draft.arrivals
    questions = {name: f"What is your {name}?" for name in expected_frame(draft)[1].columns}
    page = EntryPage(survey_url=survey_url, questions=questions)
    return replace(draft, entry_page=page, arrivals=replace(draft.arrivals, outcomes="export"))


def _share(text: str) -> float:
    return number(text.removesuffix("%").replace(",", "."), "A share", 1e-6, 100)


def with_frame(
    draft: Study,
    prior: Prior | None,
    frame: Path,
    case_id: str,
    margins: Margins | None,
    read: ReadOptions,
) -> Study:
    """A draft with the frame's groups, and the frame's shares as its targets.

    Those are margins if several columns make the groups.
    """
    learned = (prior and prior.columns) or []
    draft = replace(draft, groups={}, frame=frame, margins=margins)
    table, _ = read_frame(frame, case_id, [*columns_named(draft), *learned], read)
    needs_groups = prior is not None and len(prior.groups) > 1
    columns = group_columns(draft, table, learned=learned) or ["group"] * needs_groups
    if not margins and len(columns) > 1:
        margins = {name: _shares_in(table, name, draft.weight) for name in columns}
    draft = replace(draft, margins=margins, group_columns=tuple(columns) or None)
    if not margins:
        names = list(grouped(table, columns, prior.groups if prior else None)[1])
        even = GroupKeys(target_share=1 / len(names))
        draft = replace(draft, groups=dict.fromkeys(names, even))

    listed, counted, _ = laid_out(draft, table, columns)
    if prior:
        prior_for(listed, counted, prior)  # refuses a prior that lacks one of the frame's groups
    if margins:
        return draft
    shares = rounded_shares(pd.Series(counted.size, list(listed.groups)))
    groups = {
        name: replace(keys, target_share=shares[name]) for name, keys in listed.groups.items()
    }
    return replace(listed, groups=groups)


def _shares_in(table: Table, column: str, weight: str | None) -> dict[str, float]:
    table.refuse(column, table.column(column).blank(), "has no level. Every case needs one.")
    weights = pd.Series(design_weights(table, weight))
    sizes = weights.groupby(values.labels(table.column(column))).sum()
    return rounded_shares(sizes[sorted(sizes.index, key=values.natural_order)])
