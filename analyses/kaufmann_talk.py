"""The experiments of Kaufmann's 2014 talk on sequential resource allocation. All simulated."""

import numpy as np
from common import save, show
from matplotlib.figure import Figure
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import beta

import bayesbandit as bb

TEN_ARMS = [0.1, 0.05, 0.05, 0.05, 0.02, 0.02, 0.02, 0.01, 0.01, 0.01]
FIVE_ARMS = [0.2, 0.35, 0.5, 0.6, 0.7]
POLICIES = [
    "uniform",
    "greedy",
    "epsilon-greedy",
    "explore-then-commit",
    "ucb1",
    "kl-ucb",
    "bayes-ucb",
    "thompson",
]
HORIZON = 10_000


def regret():
    figure = Figure((8, 4.2), layout="constrained")
    axes, rows = figure.add_subplot(), []
    for policy in POLICIES:
        runs = bb.simulate(policy, TEN_ARMS, horizon=HORIZON, runs=2000, seed=1).regret
        axes.plot(runs.step, runs.mean("run"), label=policy)
        final = runs.isel(step=-1).to_series()
        rows.append({"policy": policy, "regret": final.mean(), "error": final.sem()})
    bound = bb.lai_robbins_bound(TEN_ARMS, runs.step.values)
    axes.plot(runs.step, bound, "k--", label="Lai–Robbins bound")
    axes.set(xscale="log", xlim=(100, HORIZON), ylim=(0, 350), xlabel="Step", ylabel="Mean regret")
    axes.legend(frameon=False)
    show([*rows, {"policy": "bound", "regret": bound[-1]}])
    save(figure, "regret")


def upper_bound(policy, wins, pulls, t):
    mean = wins / pulls
    if policy == "ucb1":
        return mean + np.sqrt(2 * np.log(t) / pulls)
    if policy == "bayes-ucb":
        return beta.isf(1 / t, 1 + wins, 1 + pulls - wins)

    def excess(rate):
        return pulls * (rel_entr(mean, rate) + rel_entr(1 - mean, 1 - rate)) - np.log(t)

    return brentq(excess, mean, 1 - 1e-12) if mean < 1 else 1


def in_action():
    figure = Figure((9, 7.5), layout="constrained")
    grid, rate = figure.subplots(4, 3, sharey=True), np.linspace(0, 1, 400)
    for row, name in zip(grid, ["ucb1", "kl-ucb", "bayes-ucb", "thompson"], strict=True):
        policy, rng = bb.Policy(name, len(FIVE_ARMS), seed=1), np.random.default_rng(2)
        wins, pulls = np.zeros((2, len(FIVE_ARMS)))
        for axes, t in zip(row, [30, 200, 2000], strict=True):
            while pulls.sum() < t:
                arm = policy.choose()
                policy.update(arm, won := rng.random() < FIVE_ARMS[arm])
                wins[arm], pulls[arm] = wins[arm] + won, pulls[arm] + 1
            for arm, (y, n) in enumerate(zip(wins, pulls, strict=True)):
                if name in ("bayes-ucb", "thompson"):
                    density = beta.pdf(rate, 1 + y, 1 + n - y)
                    axes.fill_betweenx(
                        rate, arm, arm + 0.6 * density / density.max(), color="#cfe0ec"
                    )
                if name != "thompson":
                    axes.plot(
                        [arm, arm],
                        [y / max(n, 1), upper_bound(name, y, n, t)],
                        "_-",
                        color="#1f5f8b",
                    )
            axes.plot(FIVE_ARMS, "D", color="#c8551b", markersize=4)
            axes.set(title=f"{name}, step {t}", ylim=(0, 1.4))
            axes.set_xticks(range(len(pulls)), pulls.astype(int))
    figure.supxlabel(
        "Arms, labelled by their pulls. Diamonds: true rates. Bars: from mean to index.",
        fontsize=10,
    )
    save(figure, "in_action")


if __name__ == "__main__":
    regret()
    in_action()
