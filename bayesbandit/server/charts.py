"""The coordinates of the owner's charts, which a template draws as SVG in a box of 100 by 100."""

from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.reports.many_groups import in_detail


def over_time(timeline: pd.DataFrame) -> dict[str, Any] | None:
    if timeline.empty:
        return None
    top, across = max(timeline.cases.max(), 1), np.linspace(0, 100, len(timeline))
    lines = {name: _points(across, timeline[name] / top) for name in ("cases", "completes")}
    ends = timeline.time.iloc[[0, -1]]
    pattern = "%Y-%m-%d" if (ends == ends.dt.normalize()).all() else "%Y-%m-%d %H:%M"
    return lines | {"ends": ends.dt.strftime(pattern).tolist(), "last": timeline.iloc[-1]}


def by_offer(curves: pd.DataFrame, sizes: pd.Series) -> list[dict[str, Any]]:
    """A curve with its band for each of the largest groups, all on one scale."""
    curves = curves[curves.group.isin(in_detail(sizes))]
    top, charts = np.ceil(curves.high.max() * 10) / 10, []
    for group, rows in curves.groupby("group", sort=False):
        across = (np.arange(len(rows)) + 0.5) / len(rows) * 100
        low, mean, high = (rows[name].to_numpy() / top for name in ("low", "mean", "high"))
        marks = zip(across, 100 - 100 * low, 100 - 100 * high, strict=True)
        chart = {"line": _points(across, mean), "marks": list(marks), "top": top}
        charts.append(chart | {"group": group, "rows": rows.to_dict("records")})
    return charts


def _points(across: Any, heights: Any) -> str:
    return " ".join(f"{x:.1f},{100 - 100 * y:.1f}" for x, y in zip(across, heights, strict=True))
