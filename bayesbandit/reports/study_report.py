"""The report on a study, during or after the field."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesbandit._util import drawing
from bayesbandit._util.drawing import BLUE, GREY, ORANGE, PALE
from bayesbandit.field.results.results import Results
from bayesbandit.reports.many_groups import MOST_IN_DETAIL, in_detail
from bayesbandit.reports.page import render

_MOST_BARS = 36  # as many as print on one page


def study_page(results: Results, note: str) -> str:
    if results.study.arrivals:
        results = replace(results, offers=_by_day(results.offers))
    offers, counts = results.offers, ["invited", "eligible", "completes"]
    groups = in_detail(results.status.groups.set_index("group").cases)
    batches = offers.groupby(["batch", "date", "closed", "finished"], as_index=False)[counts].sum()
    with drawing.style():
        figures = {
            "rates": _rates(results),
            "batches": _batches(results),
            "shares": _shares(results),
            "offers": _offers(results) if len(offers) else [],
            "beliefs": _beliefs(results, groups),
        }
    return render(
        "study.html",
        note=note,
        period=_period(results),
        cases_word="Arrivals" if results.study.arrivals else "Cases",
        invited_word="Offered" if results.study.arrivals else "Invited",
        results=results,
        study=results.study,
        status=results.status,
        batches=batches,
        by_batch_and_group=offers.groupby(["group", "batch"], sort=False)[counts].sum(),
        in_detail=groups,
        figures=figures,
        possible=partial(_possible, results),
        adapted=(results.study.adapts and len(batches) > 1) or len(results.amendments),
    )


def _by_day(offers: pd.DataFrame) -> pd.DataFrame:
    """Tables of chances are too many to show one by one, so each day's count as one batch."""
    days = pd.to_datetime(offers.date)
    finished = offers.groupby("date").finished.transform("all")
    return offers.assign(batch=(days - days.min()).dt.days + 1, closed=finished, finished=finished)


def _period(results: Results) -> str:
    return "Day" if results.study.arrivals else "Batch"


def _possible(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a table of rates or contrasts whose offers the group had a chance of."""
    chances = results.offers[results.offers.probability > 0]
    cells = {*zip(chances.group, chances.offer, strict=True), *(("", o) for o in chances.offer)}
    keep = np.ones(len(table), bool)
    for column in {"offer", "against_offer"} & set(table):
        keep &= pd.MultiIndex.from_arrays([table.group.fillna(""), table[column]]).isin(cells)
    return table[keep]


def _pages(groups: list[str], *how: Any) -> list[str]:
    return [drawing.embedded(drawing.panels(some, *how)) for some in drawing.paginate(groups)]


def _rates(results: Results) -> str | None:
    """A figure of the response rate at each offer; None unless two have an estimate."""
    rates = results.rates[results.rates.group.isna()].dropna(subset="estimate")
    if len(rates) < 2:
        return None
    figure, axes = drawing.new_axes(0.7 + 0.22 * len(rates))
    rows = np.arange(len(rates))
    axes.hlines(rows, rates.low, rates.high, colors=BLUE)
    axes.scatter(rates.estimate, rows, color=BLUE, zorder=3)
    unit = f" {results.study.currency}" if results.study.amounts else ""
    axes.set_yticks(rows, [drawing.short(name + unit, 45) for name in rates.offer])
    axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5), xlabel="Response")
    drawing.as_percent(axes.xaxis)
    return drawing.embedded(figure)


def _batches(results: Results) -> str:
    completes = results.offers.groupby("batch").completes.sum()
    figure, axes = drawing.new_axes(1.8)
    axes.bar(completes.index, completes, color=PALE, edgecolor=BLUE)
    last = max([results.study.batches, *completes.index])
    axes.set(xlabel=_period(results), ylabel="Completes", xlim=(0.4, last + 0.6))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return drawing.embedded(figure)


def _shares(results: Results) -> str:
    groups = results.status.progress.iloc[::-1]
    if len(groups) > _MOST_BARS:
        return _shares_as_dots(groups)
    names = groups.margin + ": " + groups.level if results.study.margins else groups.group
    figure, axes = drawing.new_axes(1.1 + 0.24 * len(groups))
    rows = np.arange(len(groups))
    axes.barh(rows, groups.share, 0.65, color=PALE, edgecolor=BLUE, label="Share of completes")
    axes.scatter(groups.target_share, rows, 170, ORANGE, marker="|", zorder=3, label="Target")
    axes.set_yticks(rows, [drawing.short(name, 45) for name in names])
    axes.set_ylim(-0.6, len(groups) - 0.4)
    drawing.as_percent(axes.xaxis)
    figure.legend(loc="outside upper center", ncols=2)
    return drawing.embedded(figure)


def _shares_as_dots(groups: pd.DataFrame) -> str:
    figure, axes = drawing.new_axes(3.2)
    label = "One group or level"
    axes.scatter(groups.target_share, groups.share, 12, BLUE, alpha=0.5, linewidths=0, label=label)
    axes.axline((0, 0), slope=1, color=ORANGE, linewidth=1, label="On target")
    axes.set(xlabel="Target share", ylabel="Share of completes", xlim=(0, None), ylim=(0, None))
    drawing.as_percent(axes.xaxis)
    drawing.as_percent(axes.yaxis)
    drawing.legend_above(figure)
    return drawing.embedded(figure)


def _panels(results: Results) -> dict[str, list[str]]:
    """The groups behind each panel of a figure: one, those with a level of a margin, or all."""
    study = results.study
    if len(results.status.progress) > MOST_IN_DETAIL:
        return {"Everyone": list(study.groups)}
    if not study.margins:
        return {name: [name] for name in study.groups}
    levels, groups = results.status.margins, np.array(list(study.groups))
    names = levels.margin + ": " + levels.level
    return {name: groups[has].tolist() for name, has in zip(names, results.members.T, strict=True)}


def _offers(results: Results) -> list[str]:
    names = [offer.name for offer in results.study.menu]
    colours = drawing.offer_colours(len(names))
    panels = _panels(results)

    def draw(axes: Axes, group: str) -> None:
        rows = results.offers.loc[results.offers.group.isin(panels[group])]
        invited = rows.groupby(["batch", "offer"]).invited.sum().unstack()[names]
        shares = invited.div(invited.sum(axis=1).clip(lower=1), axis=0)
        below = shares.cumsum(axis=1) - shares
        for name, colour in zip(shares, colours, strict=True):
            label = drawing.short(name)
            axes.bar(shares.index, shares[name], bottom=below[name], color=colour, label=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))

    return _pages(list(panels), draw, _period(results), "Share of offers", 1.0)


def _beliefs(results: Results, groups: list[str]) -> list[str]:
    names, beliefs = [offer.name for offer in results.study.menu], results.beliefs
    beliefs = beliefs[beliefs.offer.isin(names) & beliefs.group.isin(groups)]

    def draw(axes: Axes, group: str) -> None:
        rows = beliefs[beliefs.group == group]
        x = np.arange(len(rows))
        for stage, colour, shift in [("prior", GREY, -0.13), ("posterior", BLUE, 0.13)]:
            axes.vlines(x + shift, rows[f"low_{stage}"], rows[f"high_{stage}"], colors=colour)
            axes.scatter(x + shift, rows[f"mean_{stage}"], 14, colour, label=stage.capitalize())
        axes.set_xticks(x, x + 1 if results.study.offers else rows.offer)

    top = min(1.0, 1.05 * beliefs[["high_prior", "high_posterior"]].to_numpy().max())
    across = "Offer, by number" if results.study.offers else f"Amount ({results.study.currency})"
    return _pages(groups, draw, across, "Response", top)
