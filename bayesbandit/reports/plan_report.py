"""The report on a plan, with a protocol for an ethics board."""

import numpy as np
import pandas as pd

from bayesbandit._util import drawing
from bayesbandit._util.drawing import BLUE, GREY, ORANGE
from bayesbandit.planning.respondents import HOUSEHOLD_CORRELATION
from bayesbandit.planning.result import Plan
from bayesbandit.reports.many_groups import in_detail
from bayesbandit.reports.page import render
from bayesbandit.study.describing import reminders_text

_MOST_BARS = 8


def plan_page(plan: Plan, note: str) -> str:
    with drawing.style():
        figures = {
            "offers": _offers(plan),
            "designs": _designs(plan),
            "budgets": _budgets(plan) if len(plan.budgets) else None,
        }
    chances = plan.chances[plan.chances.design == plan.own]
    groups = plan.study.groups
    sizes = pd.Series({name: groups[name].cases or share for name, share in plan.shares.items()})
    return render(
        "plan.html",
        plan=plan,
        study=plan.study,
        first_offers=[offer for offer in plan.study.in_use if offer.let_pass is None],
        follow_ups=[offer for offer in plan.study.in_use if offer.let_pass is not None],
        adapts=not plan.study.never_adapts,
        household_correlation=HOUSEHOLD_CORRELATION,
        recommended_adapts=not plan.studies[plan.recommended].never_adapts,
        in_detail=in_detail(sizes),
        assumed={(row.group, row.offer): row for row in plan.rates.itertuples()},
        chances={(row.group, row.offer): row.chance for row in chances.itertuples()},
        invited=plan.groups[plan.groups.design == plan.own].set_index("group").invited.to_dict(),
        reminders_text=reminders_text,
        figures=figures,
        note=note,
    )


def _offers(plan: Plan) -> str:
    """The first offers' shares in each group or, if there are many, in all together."""
    firsts = plan.chances[(plan.chances.design == plan.recommended) & (plan.chances.attempt == 1)]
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


def _designs(plan: Plan) -> str:
    table = plan.table.iloc[::-1]
    figure, axes = drawing.new_axes(0.8 + 0.24 * len(table))
    colours = [{plan.recommended: ORANGE, "oracle": GREY}.get(name, BLUE) for name in table.design]
    axes.hlines(range(len(table)), table.effective_n_low, table.effective_n_high, colors=colours)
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
