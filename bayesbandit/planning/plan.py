"""What will this budget buy, and is adapting worth the trouble?"""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cache, partial

import numpy as np
import pandas as pd

from bayesbandit.allocation.setting import MONEY_UNIT, prior_for
from bayesbandit.display import amount_text
from bayesbandit.errors import InputError, listing, number, settled_seed, whole_number
from bayesbandit.files import PathLike
from bayesbandit.planning import advice
from bayesbandit.planning.designs import ORACLE, designs_of, own_design
from bayesbandit.planning.fielding import World
from bayesbandit.planning.result import Plan
from bayesbandit.planning.trials import Bench, Runs, spread, summary
from bayesbandit.planning.waves import read_truth
from bayesbandit.study import MAX_MONEY, Study
from bayesbandit.tables.read import Source
from bayesbandit.tables.table import ReadOptions

MAX_WAVES = 100_000
LATE_SHARE = 0.1


def plan(
    study: PathLike | Study,
    *,
    truth: Source | None = None,
    waves: int = 1000,
    budgets: Sequence[float] = (),
    target_n: float | None = None,
    probability: float = 0.8,
    late_share: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    read: ReadOptions | None = None,
) -> Plan:
    """Field each design on possible next waves, with the study's windows, floor and risk.

    Parameters
    ----------
    study : path or Study
        Every group needs its number of `cases`.
    truth : path or pandas.DataFrame, optional
        The waves to use, with columns world, group, amount and rate. By default they are drawn
        from the study's prior.
    waves : int
        How many to field. A truth with fewer worlds has each fielded equally often.
    budgets : list of float
        Other budgets to try.
    target_n : float, optional
        Find the budget that reaches this effective sample size,
    probability : float
        in at least this share of waves.
    late_share : float, optional
        The share of completes that come after the window: by default 0.1 with `pay_late`, else 0.
    seed : int, optional
        By default the study's. Results do not depend on `workers` or `executor`.
    workers, executor, progress
        As for `simulate`.
    read : ReadOptions, optional

    Returns
    -------
    Plan
    """
    study = study if isinstance(study, Study) else Study.load(study)
    prior, seed = prior_for(study), settled_seed(study.seed if seed is None else seed)
    count = whole_number(waves, "waves", 2, MAX_WAVES)
    tried = [number(budget, "A budget", 0.01, MAX_MONEY) for budget in budgets]
    target_n = None if target_n is None else number(target_n, "target_n", 1)
    probability = number(probability, "probability", 0.01, 0.99)
    late_share = number(
        LATE_SHARE * study.pay_late if late_share is None else late_share, "late_share", 0, 0.9
    )
    if uncounted := [name for name, group in study.groups.items() if group.cases is None]:
        raise InputError(
            f"A plan needs each group's cases in the study file; {listing(uncounted)} has none."
        )
    if truth is not None:
        worlds = read_truth(truth, study, read)
        rates = (
            worlds[:count]
            if count <= len(worlds)
            else np.tile(worlds, (-(-count // len(worlds)), 1, 1))
        )
    elif study.prior:
        rates = prior.possible_waves(count, [seed, 0])
    else:
        raise InputError(
            "A plan needs possible waves: set `prior` in the study file, or give --truth."
        )

    cases = np.array([group.cases for group in study.groups.values()], dtype=float)
    bench = Bench(
        World(cases, study.days_between_batches, late_share),
        rates,
        seed,
        workers,
        executor,
        progress,
    )
    designs, own = designs_of(study, prior, cases), own_design(study)

    @cache
    def run(name: str, budget: float) -> Runs:
        setting = designs[own if name == ORACLE else name].setting._replace(
            budget=float(round(budget * MONEY_UNIT))
        )
        return bench.oracle(setting) if name == ORACLE else bench.run(setting, name)

    runs = {name: run(name, float(study.budget)) for name in [*designs, ORACLE]}
    recommended, recommendation = advice.recommend(designs, runs, own)
    needed, target, shown = None, None, [recommended, own]
    if target_n is not None:
        goal = f"an effective sample of {target_n:,.0f} with probability {probability:.0%}"
        target = f"No budget gives {goal}: that takes more cases or larger amounts."
        # A simple design that suits this budget may be unable to use a larger one.
        for name in dict.fromkeys([recommended, own, f"flat-{study.amounts[-1]}"]):
            needed = advice.budget_for(
                partial(run, name), designs[own].setting, cases.sum(), target_n, probability
            )
            if needed is not None:
                target = f"A budget of {amount_text(needed)} {study.currency} gives {name} {goal}."
                tried.append(needed)
                shown.append(name)
                break
    by_budget = [
        {"budget": budget, "design": name, **summary(run(name, budget))}
        | (
            {"target_chance": np.mean(run(name, budget).effective_n >= target_n)}
            if target_n
            else {}
        )
        for budget in sorted(set(tried))
        for name in dict.fromkeys([*shown, ORACLE])
    ]
    return Plan(
        study=study,
        recommendation=recommendation,
        recommended=recommended,
        own=own,
        descriptions={name: design.description for name, design in designs.items()}
        | {ORACLE: "the bound with known rates and no floor, reserve or noise"},
        table=pd.DataFrame([{"design": name, **summary(each)} for name, each in runs.items()]),
        groups=pd.concat(
            [
                pd.DataFrame(
                    {"design": n, "group": list(study.groups), **spread("completes", r.completes)}
                )
                for n, r in runs.items()
            ],
            ignore_index=True,
        ),
        chances=pd.concat(
            [_chances(study, name, each.offers) for name, each in runs.items()], ignore_index=True
        ),
        safeguards=pd.DataFrame(advice.safeguard_costs(bench, designs[own].setting, runs[own])),
        budgets=pd.DataFrame(by_budget),
        target_budget=needed,
        target=target,
        waves=len(rates),
        from_truth=truth is not None,
        late_share=late_share,
        seed=seed,
    )


def _chances(study: Study, design: str, offers: np.ndarray) -> pd.DataFrame:
    chance = offers / np.maximum(offers.sum(axis=1, keepdims=True), 1e-300)
    cells = pd.MultiIndex.from_product(
        [[design], study.groups, map(float, study.amounts)], names=["design", "group", "amount"]
    )
    return pd.DataFrame({"offers": offers.ravel(), "chance": chance.ravel()}, cells).reset_index()
