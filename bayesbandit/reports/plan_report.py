"""The report on a plan, with a protocol for an ethics board."""

from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util import drawing
from bayesbandit._util.drawing import BLUE, GREY, ORANGE
from bayesbandit.allocation.respondents import HOUSEHOLD_CORRELATION
from bayesbandit.planning.result import Plan
from bayesbandit.reports.many_groups import in_detail
from bayesbandit.reports.page import render
from bayesbandit.study.describing import reminders_text
from bayesbandit.study.study import Study

_MOST_BARS = 8


def plan_page(plan: Plan, note: str) -> str:
    firsts = plan.chances[(plan.chances.design == plan.recommended) & (plan.chances.attempt == 1)]
    is_flat = firsts.offer[firsts.offers > 0].nunique() == 1
    with drawing.style():
        figures = {
            "gains": _gains(plan) if is_flat else None,
            "offers": None if is_flat else _offers(plan, firsts),
            "designs": _designs(plan, plan.table),
            "budgets": _budgets(plan) if len(plan.budgets) else None,
        }
    groups = plan.study.groups
    sizes = pd.Series({name: groups[name].cases or share for name, share in plan.shares.items()})
    return render(
        "plan.html",
        plan=plan,
        study=plan.study,
        **_offers_in_use(plan.study),
        protocol=_protocol(plan),
        household_correlation=HOUSEHOLD_CORRELATION,
        recommended_adapts=plan.studies[plan.recommended].adapts,
        in_detail=in_detail(sizes),
        assumed={(row.group, row.offer): row for row in plan.rates.itertuples()},
        reminders_text=reminders_text,
        figures=figures,
        note=note,
    )


def _offers_in_use(study: Study) -> dict[str, Any]:
    return {
        "first_offers": [offer for offer in study.in_use if offer.let_pass is None],
        "follow_ups": [offer for offer in study.in_use if offer.let_pass is not None],
    }


def _protocol(plan: Plan) -> dict[str, Any]:
    """What the protocol says of the design that `write_study` would write."""
    design = plan.adopted or plan.recommended
    chances, groups = (table[table.design == design] for table in (plan.chances, plan.groups))
    study = plan.studies[design]
    possible = (study.offered & (study.offered[:, study.follows] | (study.follows < 0))).ravel()
    return {
        "design": design,
        "study": study,
        **_offers_in_use(study),
        "chances": {(row.group, row.offer): row.chance for row in chances[possible].itertuples()},
        "invited": groups.set_index("group").invited.to_dict(),
    }


def _gains(plan: Plan) -> str:
    """Where everyone gets one offer, what choosing it gains over the others."""
    names = plan.table.design
    is_shown = names.str.startswith("flat-") | names.isin([plan.recommended, plan.beside, plan.own])
    return _designs(plan, plan.table[is_shown])


def _offers(plan: Plan, firsts: pd.DataFrame) -> str:
    """The first offers' shares in each group or, if there are many, in all together."""
    names = [offer.name for offer in plan.study.menu]
    offers = firsts.pivot(index="group", columns="offer", values="offers")
    offers = offers.loc[list(plan.study.groups), names]
    if len(offers) > _MOST_BARS:
        offers = offers.sum().to_frame("everyone").T
    shares = offers.div(offers.sum(axis=1).clip(lower=1e-9), axis=0)
    figure, axes = drawing.new_axes(0.95 + 0.27 * len(shares))
    rows, left = np.arange(len(shares)), shares.cumsum(axis=1) - shares
    for name, colour in zip(names, drawing.offer_colours(len(names)), strict=True):
        if shares[name].any():
            label = f" {drawing.short(name)}"
            axes.barh(rows, shares[name], 0.75, left[name], color=colour, label=label)
    axes.set_yticks(rows, [drawing.short(name, 45) for name in shares.index])
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5))
    drawing.as_percent(axes.xaxis)
    if shares.any(axis=None):
        drawing.legend_above(figure)
    return drawing.embedded(figure)


def _designs(plan: Plan, table: pd.DataFrame) -> str:
    table = table.iloc[::-1]
    figure, axes = drawing.new_axes(0.8 + 0.24 * len(table))
    colours = np.where(table.within_risk & (table.design != "oracle"), BLUE, GREY)
    colours[table.design == plan.recommended] = ORANGE
    axes.hlines(range(len(table)), table.effective_n_low, table.effective_n_high, colors=[*colours])
    axes.scatter(table.effective_n, range(len(table)), color=colours, zorder=3)
    axes.set_yticks(range(len(table)), [drawing.short(name, 45) for name in table.design])
    axes.set(xlabel="Effective sample size", xlim=(0, None))
    return drawing.embedded(figure)


def _budgets(plan: Plan) -> str:
    figure, axes = drawing.new_axes(3.4)
    for name, rows in plan.budgets.groupby("design", sort=False):
        colour = {plan.recommended: ORANGE, "oracle": GREY}.get(name, BLUE)
        axes.plot(rows.budget, rows.effective_n, "o-", color=colour, label=name)
        if name == plan.recommended:
            axes.vlines(
                rows.budget, rows.effective_n_low, rows.effective_n_high, colors=colour, alpha=0.4
            )
    axes.set(xlabel=f"Budget ({drawing.short(plan.study.currency)})", xlim=(0, None))
    axes.set(ylabel="Effective sample size", ylim=(0, None))
    axes.legend()
    return drawing.embedded(figure)
