"""Simulate a policy many times over, and label the results."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.checks import as_menu, number, whole_number
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit._util.parallel import map_chunks
from bayesbandit.bandits.run import Game, Record, play_runs
from bayesbandit.bandits.setup import payoffs, starting_state
from bayesbandit.bandits.state import State
from bayesbandit.bandits.streams import new_streams
from bayesbandit.priors.prior import Prior

type Rates = Sequence[float] | Floats | Mapping[str, Sequence[float]]

MAX_STEPS = 10**9
MAX_RUNS = 10**6


def simulate(
    policy: str,
    rates: Rates,
    *,
    horizon: int | None = None,
    runs: int = 500,
    seed: int | None = None,
    prior: Prior | None = None,
    amounts: Sequence[float] | None = None,
    batch_size: int = 1,
    delay: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    **settings: Any,
) -> xr.Dataset:
    """Run a policy against known response rates.

    Parameters
    ----------
    policy : str
        One of `bayesbandit.POLICIES`.
    rates : list of float, or dict of them by group
        The true rate of each arm. With groups, the policy chooses among (group, arm) pairs.
    horizon : int, optional
        The most steps in a run. May be left out under a budget, if no arm is free.
    runs : int
    seed : int, optional
        Results depend on the seed alone, not on `workers` or `executor`.
    prior : Prior, optional
        A warm start, for the Bayesian policies.
    amounts : list of float, optional
        What each arm offers. By default the prior's amounts.
    batch_size : int
        Outcomes reach the policy only after every so many steps.
    delay : int
        And only once they are this many steps old.
    workers : int, optional
        Threads to use. By default one per core.
    executor : concurrent.futures.Executor, optional
        Runs the work instead, for example on a Dask cluster.
    progress : bool
    **settings
        `value`, `budget`, `costs`, `payment`, `targets`, `gamma`, `epsilon` and `explore`, as
        for `Policy`. By default "explore-then-commit" explores for half the horizon.

    Returns
    -------
    xarray.Dataset
        Cumulative ``regret``, ``completes`` and ``spend`` (run, step), ``share`` of completes
        (run, step, group), ``pulls`` (run, arm) and ``steps`` (run). `step` is a thinned grid
        that ends at the last step; a run that ended sooner keeps its final values. Regret is
        the expected loss against always pulling the best arm, in completes or, with a finite
        `value`, in money.
    """
    by_group = rates if isinstance(rates, Mapping) else {"all": rates}
    table = _rate_table(list(by_group.values()))
    has_amounts = amounts is not None or prior is not None
    menu = as_menu(
        amounts if amounts is not None else prior.amounts if prior else range(table.shape[1])
    )
    if len(menu) != table.shape[1]:
        raise InputError(f"There are {table.shape[1]} rates for {len(menu)} amounts.")
    groups = list(by_group)
    if prior is not None and not isinstance(rates, Mapping):
        if len(prior.groups) > 1:
            raise InputError(f"Give rates by group, as in {{{prior.groups[0]!r}: [...]}}.")
        groups = prior.groups
    start = prior.select(groups, menu) if prior else Prior.flat(menu, groups)

    runs = whole_number(runs, argument("runs"), 1, MAX_RUNS)
    horizon = None if horizon is None else whole_number(horizon, argument("horizon"), 1, MAX_STEPS)
    streams = new_streams(None if seed is None else whole_number(seed, argument("seed")), runs, 2)
    state = starting_state(
        policy, start, streams[0, 0], has_amounts=has_amounts, horizon=horizon, **settings
    )
    is_prepaid = not state.rules[0]["on_completion"]
    payoff, saving = payoffs(policy, start, settings.get("value"), has_amounts, is_prepaid)
    reward = (table * payoff + saving).ravel()
    game = Game(
        rates=table.ravel(),
        gaps=reward.max() - reward,
        steps=_grid(horizon, state, table.ravel()),
        batch=whole_number(batch_size, argument("batch_size"), 1, 10**7),
        delay=whole_number(delay, argument("delay"), 0, 10**7),
    )
    work = partial(play_runs, state, game, streams)
    parts = map_chunks(work, runs, f"Simulating {policy}", workers, executor, progress)
    record = Record(*map(np.concatenate, zip(*parts, strict=True)))
    results = _labelled(record, game, start).assign_attrs(policy=policy)
    return results if has_amounts else results.drop_vars("amount")


def lai_robbins_bound(rates: Sequence[float], steps: ArrayLike) -> Floats:
    """The regret that no consistent policy stays below in the long run (Lai and Robbins 1985).

    Parameters
    ----------
    rates : list of float
    steps : int or array of int

    Returns
    -------
    ndarray
        log(steps) × Σ (best − rate) / KL(rate, best), over the arms worse than the best.
    """
    from scipy.special import rel_entr

    table = _rate_table([rates])
    best, worse = table.max(), table[table < table.max()]
    if not (np.asarray(steps) >= 1).all():
        raise InputError("steps must be at least 1.")
    divergence = rel_entr(worse, best) + rel_entr(1 - worse, 1 - best)
    return np.asarray(np.log(steps) * ((best - worse) / divergence).sum())


def _rate_table(rows: list[Any]) -> Floats:
    if {np.ndim(row) for row in rows} != {1} or len({len(r) for r in rows}) > 1 or not len(rows[0]):
        raise InputError("Give a list of rates, or a dict of equally long lists by group.")
    return np.array([[number(rate, "A rate", 0, 1) for rate in row] for row in rows])


def _grid(horizon: int | None, state: State, rates: Floats) -> Ints:
    """Steps at which to record: a few hundred at most, however long the run."""
    rules = state.rules[0]
    cheapest = (state.arms["cost"] * (rates if rules["on_completion"] else 1)).min()
    if horizon is not None:
        steps = np.append(np.geomspace(1, horizon, 60), np.linspace(0, horizon, 101)[1:])
    elif np.isinf(rules["budget"]):
        raise InputError("Give a horizon, a budget, or both.")
    elif cheapest == 0:
        raise InputError(
            "An arm that never costs anything could be pulled for ever. Give a horizon."
        )
    elif rules["budget"] / cheapest > MAX_STEPS:
        raise InputError(f"This budget could last over {MAX_STEPS:,} steps. Give a horizon.")
    else:
        steps = np.geomspace(1, 100 * MAX_STEPS, 400)
    return np.unique(np.maximum(steps.round(), 1).astype(np.int64))


def _labelled(record: Record, game: Game, prior: Prior) -> xr.Dataset:
    lengths = record.pulls.sum(axis=1).astype(np.int64)
    kept = slice(int(np.searchsorted(game.steps, lengths.max())) + 1)
    by_group = record.completes[:, kept]
    completes = by_group.sum(axis=2)
    share = by_group / np.where(completes > 0, completes, np.nan)[..., None]
    return xr.Dataset(
        {
            "regret": (("run", "step"), record.regret[:, kept]),
            "completes": (("run", "step"), completes.astype(np.int64)),
            "spend": (("run", "step"), record.spend[:, kept] / MONEY_UNIT),
            "share": (("run", "step", "group"), share),
            "pulls": (("run", "arm"), record.pulls.astype(np.int64)),
            "steps": ("run", lengths),
        },
        coords={
            "run": np.arange(len(lengths)),
            "step": np.minimum(game.steps[kept], lengths.max()),
            "group": prior.groups,
            "arm": np.arange(len(game.rates)),
            "rate": ("arm", game.rates),
            "amount": ("arm", np.tile(prior.amounts, len(prior.groups))),
            "arm_group": ("arm", np.repeat(prior.groups, len(prior.amounts))),
        },
    )
