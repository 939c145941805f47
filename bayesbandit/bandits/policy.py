"""Policies that make one offer at a time."""

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesbandit._util.checks import as_menu, whole_number
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit._util.names import as_names, position
from bayesbandit.bandits import kernel
from bayesbandit.bandits.setup import MAX_ARMS, starting_state
from bayesbandit.bandits.streams import new_streams
from bayesbandit.priors.prior import Prior


class _Held:
    """A chosen amount or arm that names its own hold."""

    hold: tuple[int, int]  # the arm, and which of its offers this is


class _HeldAmount(_Held, float):
    pass


class _HeldArm(_Held, int):
    pass


class Policy:
    """A bandit policy: ask with `choose`, tell with `update`.

    It keeps nothing on disk and knows no ids. To pay real people, use a `Campaign` of arrivals.

    Parameters
    ----------
    name : str
        One of `bayesbandit.POLICIES`.
    arms : Prior, list of float, or int
        A warm start; or amounts, with flat priors; or a number of arms, called 0, 1, 2, ...
    seed : int, optional
    value : float, optional
        What a complete is worth: the policy maximises rate × (value − amount) if that is promised,
        and rate × value − amount if it is prepaid. Required where the arms are amounts, except
        by "uniform" and the policies that divide by cost. ``math.inf`` means response alone.
    budget : float, optional
        Only affordable arms are chosen. An offer's cost is held from `choose` on. To free a
        promise, give `update` the very object that `choose` returned; each is freed only once.
    costs : list of float, optional
        Per arm, or a (group, arm) table. By default, the amounts.
    payment : {"prepaid", "promised"}
        Whether the cost is paid for every offer, or only on completion. By default as in the
        prior, or else prepaid.
    targets : dict, optional
        Each group's wanted share of completes. Turns on the cost adjustment of "kube" and
        "budgeted-thompson", which chooses among groups and so needs `choose_pair`.
    gamma : float, default 2
        The strength of that adjustment.
    epsilon : float, default 0.1
        How often "epsilon-greedy" explores.
    explore : int, optional
        Steps before "explore-then-commit" commits. By default, until half the budget is spent.
    """

    def __init__(
        self,
        name: str,
        arms: Prior | Sequence[float] | int,
        *,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        self.name, self._holds = name, set[tuple[int, int]]()
        self._has_amounts = not isinstance(arms, numbers.Integral)
        if isinstance(arms, Prior):
            self.prior = arms
        else:
            menu: Any = arms
            if not self._has_amounts:
                menu = range(whole_number(arms, "arms", 1, MAX_ARMS))
            self.prior = Prior.flat(as_menu(menu), as_names(settings.get("targets") or ["all"]))
        stream = new_streams(None if seed is None else whole_number(seed, "seed"))
        self._state = starting_state(
            name, self.prior, stream, has_amounts=self._has_amounts, **settings
        )

    def choose(self, group: str | None = None) -> float:
        """The amount (or arm) to offer next to someone in a group."""
        start = self._first_arm(group)
        if self._state.targets.any() and len(self.prior.groups) > 1:
            raise InputError(
                "Targets steer whom to invite, so they need `choose_pair`. If people come by "
                "themselves, use a `Campaign` with [arrivals], which aims at targets."
            )
        return self._choose(start, start + len(self.prior.amounts))[1]

    def choose_pair(self) -> tuple[str, float]:
        """Whom to invite next and with what: a group and an amount."""
        return self._choose(0, len(self._state.arms))

    def update(self, amount: float, completed: bool, group: str | None = None) -> None:
        """Learn whether an offer of `amount` was completed."""
        if not isinstance(completed, numbers.Real | np.bool_) or completed not in (0, 1):
            raise InputError(f"An outcome is True or False (1 or 0), not {completed!r}.")
        arm = self._first_arm(group) + self.prior.amount_index(amount)
        committed = self._state.rules["committed"]
        before = committed[0]
        kernel.update(self._state, arm, bool(completed))
        if isinstance(amount, _Held) and amount.hold in self._holds and amount.hold[0] == arm:
            self._holds.remove(amount.hold)
            committed[0] = before - self._state.arms["cost"][arm] * (not completed)
        elif self._holds_promises and committed[0] < before:
            committed[0] = before  # it may be a repeat, and the hold someone else's
            log.warning(
                "No money was freed for this drop-out: it was reported before, or is not the "
                "very object that `choose` returned."
            )

    @property
    def _holds_promises(self) -> bool:
        rules = self._state.rules[0]
        return bool(rules["on_completion"] and np.isfinite(rules["budget"]))

    @property
    def exhausted(self) -> bool:
        """Whether no arm is affordable."""
        return kernel.weigh(self._state, 0, len(self._state.arms))[0] == 0

    @property
    def spent(self) -> float:
        """Money paid, or held for offers whose outcome is not yet known."""
        return float(self._state.rules["committed"][0] / MONEY_UNIT)

    @property
    def posterior(self) -> Prior:
        """The prior, updated by every outcome so far."""
        arms = self._state.arms.reshape(len(self.prior.groups), -1)
        return replace(self.prior.update(arms["wins"], arms["seen"]), fit_hash=None)

    def _first_arm(self, group: str | None) -> int:
        groups = self.prior.groups
        if group is None and len(groups) > 1:
            raise InputError(f"Say which group, as in group={groups[0]!r}.")
        return 0 if group is None else position(group, groups, "group") * len(self.prior.amounts)

    def _choose(self, start: int, stop: int) -> tuple[str, float]:
        arm = kernel.choose(self._state, start, stop)
        if arm == kernel.NO_ARM:
            raise InputError("The budget is spent: no arm is affordable. Check `exhausted` first.")
        group, index = divmod(arm, len(self.prior.amounts))
        chosen = self.prior.amounts[index] if self._has_amounts else index
        if self._holds_promises:
            chosen = _HeldAmount(chosen) if self._has_amounts else _HeldArm(index)
            chosen.hold = arm, int(self._state.arms["offered"][arm])
            self._holds.add(chosen.hold)
        return self.prior.groups[group], chosen

    def __repr__(self) -> str:
        seen = self._state.arms["seen"]
        return f"<Policy {self.name}: {len(seen)} arms, {seen.sum():,.0f} outcomes>"


class Thompson(Policy):
    """Thompson sampling: draw rates from the posterior, and act as if they were true.

    Takes the parameters of `Policy`, without `name`.
    """

    def __init__(self, arms: Prior | Sequence[float] | int, **settings: Any) -> None:
        super().__init__("thompson", arms, **settings)


class BayesUCB(Policy):
    """Bayes-UCB: act on each rate's 1 − 1/t posterior quantile.

    t counts this round, the group's outcomes so far, and the prior's worth in observations.
    Takes the parameters of `Policy`, without `name`.
    """

    def __init__(self, arms: Prior | Sequence[float] | int, **settings: Any) -> None:
        super().__init__("bayes-ucb", arms, **settings)
