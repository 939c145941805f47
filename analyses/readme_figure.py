"""The README's picture: curves fitted to Thornton's (2008) experiment."""

import pandas as pd
from common import THORNTON, save
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

import bayesbandit as bb

counts = pd.read_csv(bb.example_data("thornton"))
fit = bb.fit_wta(counts, **THORNTON, seed=1)
amounts = [0, 10, 20, 50, 100, 150, 200, 250, 300]
past, ahead, seen = fit.summary(amounts), fit.summary(amounts, forecast=True), fit.pooling()

figure = Figure((9, 2.8), layout="constrained")
for axes, group in zip(figure.subplots(1, 4, sharey=True), fit.groups, strict=True):
    own, new, dots = (table[table.group == group] for table in (past, ahead, seen))
    axes.fill_between(
        amounts, new.rate_low, new.rate_high, color="#cfe0ec", label="A new wave (90%)"
    )
    axes.fill_between(
        amounts, own.rate_low, own.rate_high, color="#8fb3cd", label="This wave (90%)"
    )
    axes.plot(amounts, own.rate, color="#1f5f8b")
    axes.scatter(
        dots.amount, dots.raw, dots.trials / 3, "#c8551b", zorder=3, clip_on=False, label="Observed"
    )
    axes.set(xlabel="Kwacha offered", ylim=(0, 1))
    axes.set_title(group, fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
figure.axes[0].set_ylabel("Response")
save(figure, "curves")
