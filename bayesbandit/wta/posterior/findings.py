"""What a fit found, in sentences."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.display import amount_text, chance, count, percent, points
from bayesbandit.wta.data.cells import Cells
from bayesbandit.wta.diagnostics import Conclusion, list_doubts
from bayesbandit.wta.posterior.covariate_effects import Effect
from bayesbandit.wta.posterior.curves import ResponseCurves
from bayesbandit.wta.posterior.queries import Settings, fixed_columns, single_timing, with_setting
from bayesbandit.wta.posterior.tables import CLEAR, follow_up_table, overall_table, package_table


class Finding(NamedTuple):
    lead: str
    detail: str


def list_findings(
    curves: ResponseCurves, at: Settings, effects: list[Effect], sensitivity: pd.DataFrame
) -> list[Finding]:
    """The fit's findings, the most important first. Ranges are 90% intervals."""
    moderating = [effect for effect in effects if effect.changes_what_money_does]
    return [
        _money(curves, at),
        *(_moderation(curves.cells, effect) for effect in moderating),
        *_costs(curves, at),
        *(_main_effect(effect) for effect in effects),
        *_packages(curves, at),
        *_follow_ups(curves, at),
        *_groups(curves, at),
        _new_wave(curves, at),
        *(Finding("", sentence) for sentence in list_doubts(sensitivity)),
    ]


def list_conclusions(curves: ResponseCurves) -> list[Conclusion]:
    """The main conclusions, whose dependence on the prior is checked."""
    cells = curves.cells
    low, high = cells.ends
    ends = curves.overall([low, high], extrapolate=True)
    base, top = ends.isel(amount=0, drop=True), ends.isel(amount=1, drop=True)
    spread = curves.trace["posterior"].dataset["sd_baseline_by_wave"]
    lift = (top - base).mean().item()
    in_points = (spread * top * (1 - top)).median().item()
    return [
        Conclusion(
            "Response at the least amount" if low else f"Response with {_least(cells)}",
            f"Response at {_money_text(cells, low)} is about {percent(base.mean().item(), 0)}.",
            base,
        ),
        Conclusion(
            "How much the largest amount helps",
            f"Response changes by about {points(lift)} points on {_raising(cells)}.",
            top - base,
        ),
        Conclusion(
            "How much a new wave may differ",
            f"Response differs from wave to wave by about {count(100 * in_points, 1)} points.",
            spread,
        ),
    ]


def _money_text(cells: Cells, amount: float) -> str:
    return f"{amount_text(amount)} {cells.currency or ''}".strip()


def _least(cells: Cells) -> str:
    low = cells.ends[0]
    nothing = "no promise" if cells.has_two_parts else "no payment"
    return _money_text(cells, low) if low else nothing


def _raising(cells: Cells) -> str:
    verb = "promising" if cells.has_two_parts else "offering"
    return f"{verb} {_money_text(cells, cells.ends[1])} instead of {_least(cells)}"


def _rate(draws: Any) -> str:
    low, high = np.quantile(draws, [0.05, 0.95])
    return f"{percent(np.mean(draws))} ({percent(low)} to {percent(high)})"


def _points(draws: Any) -> str:
    low, high = np.quantile(draws, [0.05, 0.95])
    return f"{points(np.mean(draws))} points ({points(low)} to {points(high)})"


def _money(curves: ResponseCurves, at: Settings) -> Finding:
    cells = curves.cells
    low, high = cells.ends
    base, top = np.moveaxis(curves.overall([low, high], at, extrapolate=True).values, 2, 0)
    helps, money = float((top > base).mean()), "More money" if low else "Money"
    gift = ""
    if cells.has_two_parts:
        prepaid = _money_text(cells, fixed_columns(cells, at)["prepaid"])
        money, gift = "A larger promise", f", both with {prepaid} prepaid"
    lead = f"It is not clear that {money.lower()} raised response."
    if not 1 - CLEAR <= helps <= CLEAR:
        lead = f"{money} {'raised' if helps > CLEAR else 'lowered'} response."
    return Finding(
        lead,
        f"It is put at {_rate(base)} at {_money_text(cells, low)} and {_rate(top)} at "
        f"{_money_text(cells, high)}{gift}. The probability that the larger amount does better is "
        f"{chance(helps)}.",
    )


def _moderation(cells: Cells, effect: Effect) -> Finding:
    least, most = effect.extremes
    weak, strong = effect.lift[:, least], effect.lift[:, most]
    low, high = np.quantile(weak, [0.05, 0.95])
    how = "lowers response" if high < 0 else "does less"
    if low <= 0 <= high and high < strong.mean() / 2:
        how = "adds little or nothing"
    elif low > 0 and high < strong.mean() / 4:
        how = "adds little"
    return Finding(
        f"Money {how} where {effect.condition(least)}.",
        f"There, {_raising(cells)} changed response by {_points(weak)}, against {_points(strong)} "
        f"where {effect.condition(most)}.",
    )


def _main_effect(effect: Effect) -> Finding:
    order = effect.rate.mean(axis=0).argsort()
    change, (low, high) = effect.rate[:, order[-1]] - effect.rate[:, order[0]], order[[0, -1]]
    lead = f"It is not clear that {effect.setting} matters."
    if effect.is_clear(change):
        lead = f"Response depends on {effect.setting}."
    detail = (
        f"Over the tested amounts, it differs by {_points(change)} between where "
        f"{effect.condition(high)} and where {effect.condition(low)}."
    )
    if not effect.changes_what_money_does:
        detail += (
            f" No difference in the effect of money is clear; the largest is {_points(effect.gap)}."
        )
    return Finding(lead, detail)


def _costs(curves: ResponseCurves, at: Settings) -> Iterator[Finding]:
    cells = curves.cells
    mixed = cells.levels("timing") if single_timing(cells, at) is None else []
    for timing in mixed or [""]:
        settings = with_setting(at, "timing", timing) if timing else at
        table = overall_table(curves, settings).dropna(subset="chance_helps")
        if table.empty or table.chance_helps.iloc[-1] <= CLEAR:
            continue
        parts = [
            f"{_money_text(cells, row.amount)} changed response by {points(row.lift)} points, at "
            f"{count(row.cost_per_extra, 2)} per extra complete"
            for row in table.iloc[[0, -1]].drop_duplicates("amount").itertuples()
        ]
        lead = f"What it cost, {timing}." if timing else "What it cost."
        yield Finding(lead, f"Against {_least(cells)}, {'; '.join(parts)}.")


def _packages(curves: ResponseCurves, at: Settings) -> Iterator[Finding]:
    if not curves.cells.has_two_parts:
        return
    table = package_table(curves, at).set_index(["prepaid", "promised"])
    (least_gift, least), (gift, most) = table.index[[0, -1]]

    def said(*offer: float) -> str:
        row = table.loc[offer]
        return (
            f"{amount_text(offer[0])} with {amount_text(offer[1])} by {points(row.lift)} "
            f"({points(row.lift_low)} to {points(row.lift_high)})"
        )

    yield Finding(
        "Prepaid and promised.",
        f"Against {amount_text(least_gift)} prepaid with {amount_text(least)} promised, the model "
        f"has these change response, in points: {said(gift, least)}, {said(least_gift, most)}, and "
        f"{said(gift, most)}.",
    )


def _follow_ups(curves: ResponseCurves, at: Settings) -> Iterator[Finding]:
    cells = curves.cells
    if not cells.has_follow_ups:
        return
    table = follow_up_table(curves, at)
    reminder, raised = table[table.earlier == table.earlier.min()].iloc[[0, -1]].itertuples()
    reminded, brought = (
        f"{percent(row.rate)} ({percent(row.rate_low)} to {percent(row.rate_high)})"
        for row in (reminder, raised)
    )
    yield Finding(
        "Going back to the silent.",
        f"Of those who let {_money_text(cells, reminder.earlier)} pass, a reminder should bring "
        f"{reminded}, and a raise to {amount_text(raised.amount)} {brought}. All other "
        "figures are for first offers.",
    )


def _groups(curves: ResponseCurves, at: Settings) -> Iterator[Finding]:
    cells = curves.cells
    if len(cells.levels("group")) == 1:
        return
    top = cells.tested[1]
    rates = curves.group_means([top], at)[top]
    yield Finding(
        "By group.",
        f"At {_money_text(cells, top)}, estimated response ran from {percent(rates.min())} in "
        f"“{rates.idxmin()}” to {percent(rates.max())} in “{rates.idxmax()}”.",
    )


def _new_wave(curves: ResponseCurves, at: Settings) -> Finding:
    cells = curves.cells
    top = cells.tested[1]
    low, high = np.quantile(curves.overall([top], at, forecast=True), [0.05, 0.95])
    detail = f"At {_money_text(cells, top)}, plan for {percent(low, 0)} to {percent(high, 0)}."
    if len(cells.levels("wave")) == 1:
        detail += " With one past wave, that range is an assumption about how much waves differ."
    return Finding("A new wave is less certain.", detail)
