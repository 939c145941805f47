"""The experiments of Lal's 2021 talk on bandits for data collection. All simulated."""

import numpy as np
import pandas as pd
from common import save, show
from matplotlib.figure import Figure

import bayesbandit as bb

BUDGETS = [1_000, 10_000, 50_000]
COSTS = [2, 5, 10, 20]
BLIND = ["uniform", "epsilon-greedy", "ucb1", "thompson"]
AWARE = ["kube", "budgeted-thompson"]
INSTANCES = 100
HORIZON = 100_000  # paid on completion, an arm that nobody takes costs nothing for ever


def rates_for(costs, rng):
    return rng.beta(np.maximum(costs / 5, 1), 10 / costs)


def under_budgets():
    curves, pulls = Figure((10, 5.6), layout="constrained"), Figure((10, 5.6), layout="constrained")
    grids, rows = (curves.subplots(2, 3), pulls.subplots(2, 3, sharey=True)), []
    for (row, payment), (column, budget) in (
        (p, b) for p in enumerate(["prepaid", "promised"]) for b in enumerate(BUDGETS)
    ):
        steps, totals, shares = (
            np.linspace(0, budget / 2 if payment == "prepaid" else 2 * budget, 200),
            {},
            {},
        )
        for policy in BLIND + AWARE:
            paths, by_cost = [], []
            for instance in range(INSTANCES):
                rng = np.random.default_rng(instance)
                costs = rng.choice(COSTS, 10)
                settings = {
                    "costs": costs,
                    "budget": budget,
                    "payment": payment,
                    "horizon": HORIZON,
                }
                runs = bb.simulate(
                    policy, rates_for(costs, rng), **settings, runs=4, seed=instance, progress=False
                )
                completes = runs.completes.mean("run")
                paths.append([*np.interp(steps, runs.step, completes), completes[-1].item()])
                own = runs.pulls.sum("run").values
                by_cost.append([own[costs == cost].sum() / own.sum() for cost in COSTS])
            *path, totals[policy] = np.mean(paths, axis=0)
            shares[policy] = np.mean(by_cost, axis=0)
            grids[0][row, column].plot(steps, path, label=policy)
        pd.DataFrame(shares, COSTS).plot.bar(ax=grids[1][row, column], legend=False, rot=0)
        grids[0][row, column].set(
            title=f"{payment}, budget {budget:,}", xlabel="Step", ylabel="Completes"
        )
        grids[1][row, column].set(
            title=f"{payment}, budget {budget:,}", xlabel="Arm's cost", ylabel="Share of pulls"
        )
        rows.append(
            {
                "payment": payment,
                "budget": budget,
                **totals,
                "ratio": totals["budgeted-thompson"] / totals["thompson"],
            }
        )
    show(rows)
    for figure, name in [(curves, "budget_completes"), (pulls, "budget_pulls")]:
        figure.legend(
            *figure.axes[0].get_legend_handles_labels(),
            loc="outside upper center",
            ncols=6,
            frameon=False,
        )
        save(figure, name)


def representativeness():
    pay, harder = np.array([2, 5, 7, 10, 20]), np.array([0.4, 0.5, 0.6, 0.7, 0.8])
    figure, rows = Figure((7, 3.6), layout="constrained"), []
    axes = figure.add_subplot()
    for gamma in range(0, 11, 2):
        paths, finals = [], []
        for instance in range(INSTANCES):
            easy = rates_for(pay, np.random.default_rng(instance))
            runs = bb.simulate(
                "budgeted-thompson",
                {"E": easy, "F": harder * easy},
                amounts=pay,
                budget=10_000,
                targets={"E": 0.5, "F": 0.5},
                gamma=gamma,
                runs=4,
                seed=instance,
                progress=False,
            ).mean("run")
            share = runs.share.sel(group="E").fillna(0.5)
            paths.append(np.interp(np.linspace(200, 10_000, 50), runs.spend, share))
            finals.append((share[-1].item(), runs.completes[-1].item()))
        axes.plot(np.linspace(200, 10_000, 50), np.mean(paths, axis=0), label=f"γ = {gamma}")
        rows.append(
            dict(
                zip(
                    ["gamma", "share_of_E", "completes"],
                    [gamma, *np.mean(finals, axis=0)],
                    strict=True,
                )
            )
        )
    axes.axhline(0.5, color="black", linestyle="--")
    axes.set(xlabel="Money spent", ylabel="The easier group's share of completes", ylim=(0.45, 1))
    figure.legend(loc="outside right center", frameon=False)
    show(rows)
    save(figure, "gamma")


if __name__ == "__main__":
    under_budgets()
    representativeness()
