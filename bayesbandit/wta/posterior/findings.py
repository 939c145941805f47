"""What a fit found, in sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesbandit._util.display import amount_text, chance, count, percent, points
from bayesbandit.wta.checks.sensitivity import Conclusion, doubts_in
from bayesbandit.wta.posterior.covariate_effects import Effect, at_value
from bayesbandit.wta.posterior.questions import Settings, fixed_columns
from bayesbandit.wta.posterior.summaries import CLEAR
from bayesbandit.wta.posterior.tested import ends_of

if TYPE_CHECKING:
    from bayesbandit.wta.posterior.fit import Fit


class Finding(NamedTuple):
    lead: str
    detail: str


def findings_of(fit: "Fit", at: Settings, effects: list[Effect]) -> list[Finding]:
    """The most important first. Ranges are 90% intervals."""
    moderating = [effect for effect in effects if effect.changes_what_money_does]
    return [
        _money(fit, at),
        *(_moderation(fit, effect) for effect in moderating),
        *_costs(fit, at),
        *(_main_effect(effect) for effect in effects),
        *_packages(fit, at),
        *_follow_ups(fit, at),
        *_groups(fit, at),
        _new_wave(fit, at),
        *(Finding("", sentence) for sentence in doubts_in(fit.sensitivity())),
    ]


def conclusions_of(fit: "Fit") -> list[Conclusion]:
    """Those whose dependence on the prior is checked."""
    low, high = ends_of(fit.cells)
    ends = fit.overall([low, high], extrapolate=True)
    base, top = (ends.isel(amount=place, drop=True) for place in (0, 1))
    spread = fit.trace["posterior"].dataset["sd_baseline_by_wave"]
    lift = (top - base).mean().item()
    in_points = (spread * top * (1 - top)).median().item()
    return [
        Conclusion(
            "Response at the least amount" if low else f"Response with {_least(fit)}",
            f"Response at {_money_text(fit, low)} is about {percent(base.mean().item(), 0)}.",
            base,
        ),
        Conclusion(
            "How much the largest amount helps",
            f"Response changes by about {points(lift)} points on {_raising(fit)}.",
            top - base,
        ),
        Conclusion(
            "How much a new wave may differ",
            f"Response differs from wave to wave by about {count(100 * in_points, 1)} points.",
            spread,
        ),
    ]


def _money_text(fit: "Fit", amount: float) -> str:
    return f"{amount_text(amount)} {fit.cells.currency or ''}".strip()


def _least(fit: "Fit") -> str:
    low = ends_of(fit.cells)[0]
    return (
        _money_text(fit, low) if low else "no promise" if fit.cells.has_two_parts else "no payment"
    )


def _raising(fit: "Fit") -> str:
    verb = "promising" if fit.cells.has_two_parts else "offering"
    return f"{verb} {_money_text(fit, ends_of(fit.cells)[1])} instead of {_least(fit)}"


def _rate(draws: Any) -> str:
    low, high = np.quantile(draws, [0.05, 0.95])
    return f"{percent(np.mean(draws))} ({percent(low)} to {percent(high)})"


def _points(draws: Any) -> str:
    low, high = np.quantile(draws, [0.05, 0.95])
    return f"{points(np.mean(draws))} points ({points(low)} to {points(high)})"


def _money(fit: "Fit", at: Settings) -> Finding:
    low, high = ends_of(fit.cells)
    base, top = np.moveaxis(fit.overall([low, high], at, extrapolate=True).values, 2, 0)
    helps, money = float((top > base).mean()), "More money" if low else "Money"
    gift = ""
    if fit.cells.has_two_parts:
        prepaid = _money_text(fit, fixed_columns(fit.cells, at or {})["prepaid"])
        money, gift = "A larger promise", f", both with {prepaid} prepaid"
    lead = f"It is not clear that {money.lower()} raised response."
    if not 1 - CLEAR <= helps <= CLEAR:
        lead = f"{money} {'raised' if helps > CLEAR else 'lowered'} response."
    return Finding(
        lead,
        f"It is put at {_rate(base)} at {_money_text(fit, low)} and {_rate(top)} at "
        f"{_money_text(fit, high)}{gift}. The probability that the larger amount does better is "
        f"{chance(helps)}.",
    )


def condition(effect: Effect, place: int) -> str:
    """One of an effect's values, in words."""
    value = effect.values[place]
    return f"{effect.setting} is {f'“{value}”' if isinstance(value, str) else amount_text(value)}"


def _moderation(fit: "Fit", effect: Effect) -> Finding:
    least, most = effect.extremes
    weak, strong = effect.lift[:, least], effect.lift[:, most]
    low, high = np.quantile(weak, [0.05, 0.95])
    how = "lowers response" if high < 0 else "does less"
    if low <= 0 <= high and high < strong.mean() / 2:
        how = "adds little or nothing"
    elif low > 0 and high < strong.mean() / 4:
        how = "adds little"
    return Finding(
        f"Money {how} where {condition(effect, least)}.",
        f"There, {_raising(fit)} changed response by {_points(weak)}, against {_points(strong)} "
        f"where {condition(effect, most)}.",
    )


def _main_effect(effect: Effect) -> Finding:
    order = effect.rate.mean(axis=0).argsort()
    change, (low, high) = effect.rate[:, order[-1]] - effect.rate[:, order[0]], order[[0, -1]]
    lead = f"It is not clear that {effect.setting} matters."
    if effect.is_clear(change):
        lead = f"Response depends on {effect.setting}."
    detail = (
        f"Over the tested amounts, it differs by {_points(change)} between where "
        f"{condition(effect, high)} and where {condition(effect, low)}."
    )
    if not effect.changes_what_money_does:
        detail += (
            f" No difference in the effect of money is clear; the largest is {_points(effect.gap)}."
        )
    return Finding(lead, detail)


def _costs(fit: "Fit", at: Settings) -> Iterator[Finding]:
    mixed = fit.cells.levels("timing") if fit.timing(at) is None else []
    for timing in mixed or [""]:
        settings = at_value(at, "timing", timing) if timing else at
        table = fit.overall_summary(at=settings).dropna(subset="chance_helps")
        if table.empty or table.chance_helps.iloc[-1] <= CLEAR:
            continue
        parts = [
            f"{_money_text(fit, row.amount)} changed response by {points(row.lift)} points, at "
            f"{count(row.cost_per_extra, 2)} per extra complete"
            for row in table.iloc[[0, -1]].drop_duplicates("amount").itertuples()
        ]
        lead = f"What it cost, {timing}." if timing else "What it cost."
        yield Finding(lead, f"Against {_least(fit)}, {'; '.join(parts)}.")


def _packages(fit: "Fit", at: Settings) -> Iterator[Finding]:
    if not fit.cells.has_two_parts:
        return
    table = fit.packages(at).set_index(["prepaid", "promised"])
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


def _follow_ups(fit: "Fit", at: Settings) -> Iterator[Finding]:
    if not fit.cells.has_follow_ups:
        return
    table = fit.follow_ups(at)
    reminder, raised = table[table.earlier == table.earlier.min()].iloc[[0, -1]].itertuples()
    reminded, brought = (
        f"{percent(row.rate)} ({percent(row.rate_low)} to {percent(row.rate_high)})"
        for row in (reminder, raised)
    )
    yield Finding(
        "Going back to the silent.",
        f"Of those who let {_money_text(fit, reminder.earlier)} pass, a reminder should bring "
        f"{reminded}, and a raise to {amount_text(raised.amount)} {brought}. All other "
        "figures are for first offers.",
    )


def _groups(fit: "Fit", at: Settings) -> Iterator[Finding]:
    if len(fit.groups) == 1:
        return
    top = fit.cells.tested[1]
    rates = fit.overview.group_means([top], at or {})[top]
    yield Finding(
        "By group.",
        f"At {_money_text(fit, top)}, estimated response ran from {percent(rates.min())} in "
        f"“{rates.idxmin()}” to {percent(rates.max())} in “{rates.idxmax()}”.",
    )


def _new_wave(fit: "Fit", at: Settings) -> Finding:
    top = fit.cells.tested[1]
    low, high = np.quantile(fit.overall([top], at, forecast=True), [0.05, 0.95])
    detail = f"At {_money_text(fit, top)}, plan for {percent(low, 0)} to {percent(high, 0)}."
    if len(fit.cells.levels("wave")) == 1:
        detail += " With one past wave, that range is an assumption about how much waves differ."
    return Finding("A new wave is less certain.", detail)
