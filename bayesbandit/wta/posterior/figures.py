"""The figures of a fit, for `Fit.plot` and for its report. Draw them within `drawing.style`."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from bayesbandit._util import drawing
from bayesbandit._util.display import amount_text
from bayesbandit._util.drawing import BLUE, GREY, ORANGE, PALE
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import position
from bayesbandit.study.groups import label
from bayesbandit.wta.data.cells import Cells
from bayesbandit.wta.diagnostics import MAX_PARETO_K, cell_checks, known_arviz_warnings
from bayesbandit.wta.model.equations import CURVE
from bayesbandit.wta.posterior.covariate_effects import Effect, effect_table, estimate_effects
from bayesbandit.wta.posterior.curves import ResponseCurves
from bayesbandit.wta.posterior.queries import Settings, choose_groups, with_setting
from bayesbandit.wta.posterior.tables import observed_table, pooling_table, willingness_table

CHECKS = ("predictive", "rank", "energy", "khat")
KINDS = ("curves", "overall", "willingness", "effects", "pooling", *CHECKS)
_MOST_PANELS = 60
MOST_CELLS = 150  # more could not be told apart in one figure
_BAR_EDGE = {"edgecolor": "#999999", "linewidth": 0.4}
_LINE_COLOURS = (BLUE, ORANGE, "#3f8f5b", "#7b4fa0", GREY)


def draw_figure(
    curves: ResponseCurves, kind: str, at: Settings, names: Sequence[str] | None
) -> Figure:
    """One of the `KINDS` of figure, for the groups with these `names` or for all."""
    kind = KINDS[position(kind, KINDS, "kind of figure")]
    groups = list(map(label, choose_groups(curves.cells, names)))
    if kind in ("curves", "willingness") and len(groups) > _MOST_PANELS:
        raise InputError(
            f"One figure holds {_MOST_PANELS} groups. Choose some with {argument('groups')}."
        )
    with drawing.style():
        if kind == "curves":
            return curve_panels(curves, at, [groups])[0]
        if kind == "willingness":
            return willingness(curves, at, groups)
        if kind == "pooling":
            return pooling(curves, groups)
        if kind in CHECKS:
            return check(curves.trace, kind)
        found = estimate_effects(curves, at)
        return overall(curves, at, found) if kind == "overall" else effects(curves, found)


def _grid(cells: Cells) -> list[float]:
    low, high = cells.tested
    least = min((amount for amount in cells.table.amount if amount > 0), default=high)
    # Nothing is known between no payment and the smallest one, so no points are drawn there.
    between = least + (high - least) * np.linspace(0, 1, 14)[:-1] ** 2
    return [float(amount) for amount in np.unique([low, *between, *cells.menu(), high])]


def _band(rates: xr.DataArray) -> xr.DataArray:
    return rates.quantile([0.05, 0.5, 0.95], ("chain", "draw"))


def curve_panels(
    curves: ResponseCurves, at: Settings, pages: Sequence[Sequence[str]]
) -> list[Figure]:
    """For each page of groups: response by amount, with what was observed."""
    grid, seen, groups = (
        _grid(curves.cells),
        observed_table(curves, at),
        [name for page in pages for name in page],
    )
    fitted, ahead = (
        _band(curves.by_group(grid, at, groups=groups, forecast=new)) for new in (False, True)
    )

    def draw(axes: Axes, group: str) -> None:
        (lower, middle, upper), wide = fitted.sel(group=group).values, ahead.sel(group=group).values
        axes.fill_between(grid, wide[0], wide[2], color=PALE, linewidth=0, label="A new wave (90%)")
        axes.fill_between(
            grid, lower, upper, color=BLUE, alpha=0.35, linewidth=0, label="Past waves (90%)"
        )
        axes.plot(grid, middle, color=BLUE)
        observed = seen[seen.group == group]
        area = 6 + 50 * observed.trials / seen.trials.max()
        dots: dict[str, Any] = {"linewidths": 0, "zorder": 3, "clip_on": False}
        axes.scatter(
            observed.amount, observed.adjusted, area, ORANGE, label="Observed, adjusted", **dots
        )

    top = min(1.0, 1.1 * max([float(ahead.max()), *seen.adjusted]))
    return [drawing.panels(page, draw, curves.cells.amount_name, "Response", top) for page in pages]


def all_curves(curves: ResponseCurves, at: Settings) -> Figure:
    """A thin line for every group, where they are too many for a panel each."""
    figure, axes = drawing.new_axes(3.0)
    grid = _grid(curves.cells)
    lines = [np.column_stack([grid, means]) for means in curves.group_means(grid, at).values]
    faint = {"linewidth": 0.6, "alpha": min(3 / len(lines) ** 0.5, 0.6)}
    axes.add_collection(LineCollection(lines, color=BLUE, label="One group", **faint))
    everyone = curves.overall(grid, at, extrapolate=True).mean(["chain", "draw"])
    axes.plot(grid, everyone, color=ORANGE, linewidth=2, label="Everyone")
    _label_curves(figure, curves)
    return figure


def _label_curves(figure: Figure, curves: ResponseCurves) -> None:
    (axes,) = figure.axes
    axes.set(xlabel=drawing.short(curves.cells.amount_name), ylabel="Response", ylim=(0, None))
    drawing.as_percent(axes.yaxis)
    drawing.legend_above(figure)


def overall(curves: ResponseCurves, at: Settings, found: list[Effect]) -> Figure:
    """Everyone's curve: one for each value of a setting, if it changes what money does."""
    figure, axes = drawing.new_axes(2.5)
    grid, lines = _grid(curves.cells), {"Everyone, with a 90% interval": dict(at or {})}
    if found and (effect := found[0]).changes_what_money_does:
        few = len(effect.values) <= len(_LINE_COLOURS)
        lines = {}
        for index in range(len(effect.values)) if few else effect.extremes:
            name = drawing.short(effect.condition(index), 45)
            lines[name] = with_setting(at, effect.setting, effect.values[index])
    for (name, settings), colour in zip(lines.items(), _LINE_COLOURS, strict=False):
        lower, middle, upper = _band(curves.overall(grid, settings, extrapolate=True)).values
        axes.fill_between(grid, lower, upper, color=colour, alpha=0.2, linewidth=0)
        axes.plot(grid, middle, color=colour, label=f" {name}")
    _label_curves(figure, curves)
    return figure


def willingness(curves: ResponseCurves, at: Settings, groups: Sequence[str]) -> Figure:
    """Each group's people, split by the least amount for which they would take part."""
    table = willingness_table(curves, curves.cells.menu(6), at, groups=groups)
    shares = table.pivot(index="group", columns="up_to", values="share").loc[list(groups)]
    *amounts, _ = map(amount_text, shares.columns)
    names = [f"up to {amount}" for amount in amounts]
    names[0] = f"{amounts[0]} or less: not seen how much less" if shares.columns[0] else "nothing"
    names.append(f"more than {amounts[-1]}, or would never take part: not seen")
    colours = [*mpl.colormaps["Blues"](np.linspace(0.95, 0.25, len(amounts))), "white"]

    figure, axes = drawing.new_axes(1.5 + 0.3 * len(groups))
    rows, left = np.arange(len(groups)), shares.cumsum(axis=1) - shares
    for index, (up_to, name, colour) in enumerate(zip(shares, names, colours, strict=True)):
        unseen = np.isinf(up_to) or (index == 0 and up_to > 0)
        marks: dict[str, Any] = {"hatch": "///" if unseen else "", **_BAR_EDGE}
        axes.barh(rows, shares[up_to], 0.7, left[up_to], color=colour, label=name, **marks)
    axes.set_yticks(rows, [drawing.short(name, 45) for name in groups])
    axes.set(xlim=(0, 1), ylim=(len(groups) - 0.5, -0.5))
    axes.set_xlabel("Share of people, by the least amount that they would accept")
    drawing.as_percent(axes.xaxis)
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def effects(curves: ResponseCurves, found: list[Effect]) -> Figure:
    """What each setting does to response, and what money does under it."""
    if not found:
        raise InputError(
            "This fit has no covariates, and one timing at most, so it has no effects."
        )
    table, (low, high) = effect_table(found), map(amount_text, curves.cells.ends)
    names = [effect.condition(index) for effect in found for index in range(len(effect.values))]
    figure, rows = drawing.Picture(1.0 + 0.26 * len(table)), np.arange(len(table))
    titles = {
        "change": "Response, against the first value",
        "lift": f"Effect of {high} against {low}",
    }
    for axes, (name, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.hlines(rows, 100 * table[f"{name}_low"], 100 * table[f"{name}_high"], color=BLUE)
        colours = np.where(table[name].isna(), GREY, BLUE)
        axes.scatter(100 * table[name].fillna(0), rows, 18, colours)
        axes.set(title=title, xlabel="Percentage points", ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(rows, [drawing.short(text, 40) for text in names])
    return figure


def pooling(curves: ResponseCurves, groups: Sequence[str]) -> Figure:
    """The raw rate of each group and amount, beside the model's."""
    cells = pooling_table(curves)
    cells = cells[cells.group.isin(groups)]
    figure, axes = drawing.new_axes(3.4)
    # Cells of one size are nudged apart, so that their lines can be told from each other.
    tied = cells.groupby("trials").trials
    size = cells.trials * 1.1 ** (tied.cumcount() / tied.transform("size"))
    axes.vlines(size, cells.raw, cells.pooled, color=GREY, linewidth=0.6)
    unpooled = "Unpooled: the cell alone"
    axes.scatter(size, cells.raw, 18, "white", edgecolors=ORANGE, zorder=3, label=unpooled)
    axes.scatter(size, cells.pooled, 18, BLUE, zorder=3, label="Pooled: the model")
    axes.set(xscale="log", xlabel="People offered this amount in this group", ylabel="Response")
    axes.xaxis.set_major_formatter(ScalarFormatter())
    is_narrow = size.max() < 10 * size.min()
    axes.xaxis.set_minor_formatter(ScalarFormatter() if is_narrow else NullFormatter())
    drawing.as_percent(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def check(trace: xr.DataTree, kind: str) -> Figure:
    """The figure of one of the `CHECKS`."""
    return _pareto_k(trace) if kind == "khat" else _by_arviz(trace, kind)


def _pareto_k(trace: xr.DataTree) -> Figure:
    figure, axes = drawing.new_axes(2.8)
    axes.plot(cell_checks(trace).pareto_k, "+", color=BLUE, markersize=4)
    axes.axhline(MAX_PARETO_K, color=ORANGE, linewidth=1)
    axes.set(xlabel="Cell", ylabel="Pareto k")
    return figure


def _by_arviz(trace: xr.DataTree, kind: str) -> Figure:
    import arviz as az
    from matplotlib import pyplot

    size = {"figsize": (drawing.WIDTH, 2.8), "layout": "constrained"}
    options: dict[str, Any] = {"backend": "matplotlib", "figure_kwargs": size}
    with known_arviz_warnings():
        if kind == "predictive":
            some = drawing.evenly(range(trace["observed_data"].sizes["cell"]), MOST_CELLS)
            groups = ("posterior_predictive", "observed_data")
            counts = xr.DataTree.from_dict(
                {name: trace[name].dataset.isel(cell=some) for name in groups}
            )
            plot = az.plot_ppc_interval(counts, ci_probs=(0.5, 0.9), **options)
        elif kind == "rank":
            plot = az.plot_rank(trace, var_names=["baseline", *CURVE[:2]], **options)
        else:
            plot = az.plot_energy(trace, **options)
    figure: Figure = plot.viz["figure"].item()
    pyplot.close(figure)  # pyplot would otherwise keep it alive, and show it twice
    return figure
