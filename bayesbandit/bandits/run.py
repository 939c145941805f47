"""Play runs of a policy against known rates."""

from typing import Any, NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Ints
from bayesbandit._util.jit import kernel
from bayesbandit.bandits.kernel import NO_ARM, choose, update
from bayesbandit.bandits.state import State
from bayesbandit.bandits.streams import Stream, uniform


class Game(NamedTuple):
    """What a run is played against."""

    rates: Floats  # per arm
    gaps: Floats  # what a pull loses against the best arm
    steps: Ints  # where to record; the last is the horizon
    batch: int
    delay: int


class Record(NamedTuple):
    """Results, with runs along the first axis."""

    regret: Floats  # (run, step)
    spend: Floats
    completes: Floats  # (run, step, group)
    pulls: Floats  # (run, arm)


def play_runs(start_state: State, game: Game, streams: Stream, start: int, stop: int) -> Record:
    """Play some runs. Each has a stream for the policy and another for the respondents."""
    runs, points = stop - start, len(game.steps)
    record = Record(
        np.zeros((runs, points)),
        np.zeros((runs, points)),
        np.zeros((runs, points, len(start_state.targets))),
        np.zeros((runs, len(game.rates))),
    )
    waiting = np.zeros(min(game.batch + game.delay, game.steps[-1]), dtype=np.int64)
    for run, (policy_stream, world) in enumerate(streams[start:stop].copy()):
        copies: list[Any] = [array.copy() for array in start_state[:-1]] + [policy_stream]
        state = State(*copies)
        _play(state, game, world, waiting, record, run)
        record.pulls[run] = state.arms["offered"]
    return record


@kernel
def _play(state: State, game: Game, world: Stream, waiting: Ints, out: Record, run: int) -> None:
    """`waiting` is a ring of outcomes that the policy has yet to hear: 2 × arm + success."""
    step = heard = head = tail = 0
    next_batch, regret, spend, ended = game.batch, 0.0, 0.0, False
    for point in range(len(game.steps)):
        if point:
            for group in range(len(state.targets)):
                out.completes[run, point, group] = out.completes[run, point - 1, group]
        while step < game.steps[point] and not ended:
            arm = choose(state, 0, len(game.rates))
            due = heard
            if arm == NO_ARM:
                # Open offers may yet release money, so wait for them before giving up.
                ended, due = heard == step, step
            else:
                success = uniform(world) < game.rates[arm]
                regret += game.gaps[arm]
                if success:
                    out.completes[run, point, state.arms[arm].group] += 1
                if success or not state.rules[0].on_completion:
                    spend += state.arms[arm].cost
                waiting[head] = 2 * arm + success
                head = head + 1 if head + 1 < len(waiting) else 0
                step += 1
                if step == next_batch:
                    due, next_batch = step - game.delay, step + game.batch
            while heard < due:
                update(state, waiting[tail] // 2, waiting[tail] % 2 == 1)
                tail = tail + 1 if tail + 1 < len(waiting) else 0
                heard += 1
        out.regret[run, point], out.spend[run, point] = regret, spend
