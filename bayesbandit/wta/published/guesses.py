"""Turn a guess at response without pay into draws of each group's log-odds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import logit

from bayesbandit._util.checks import number
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import fold, listing
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.groups import JOIN

type Guess = float | Sequence[float]

_NINETY = 1.6448536269514722  # half of a 90% range, in standard deviations
# These are standard deviations in log-odds. The first makes a guess of 20% mean 10% to 36%.
_WRONG_BY = 0.5
_UNGUESSED_GROUPS = 0.45  # how groups differ where they share one guess
_SHARED = 0.75  # the part of a guess's variance that all of a user's guesses have in common


def normal_between(low: Any, high: Any, standard: Any) -> Any:
    """Standard normal draws, moved so that 90% of them lie between two values."""
    return (low + high) / 2 + standard * (high - low) / (2 * _NINETY)


def baselines(
    response: Guess | Mapping[str, Guess],
    groups: list[str],
    frame: Frame,
    rng: np.random.Generator,
    draws: int,
) -> Any:
    """Draws (draw, group) of the log-odds of response without pay."""
    known = frame.levels if None not in frame.levels else [(name,) for name in groups]
    levels = np.array(known, dtype=object)
    columns = [list(map(fold, column)) for column in levels.reshape(len(groups), -1).T]
    guesses, which_guess = [response], np.zeros(len(groups), int)
    if isinstance(response, Mapping):
        guesses, which_guess = list(response.values()), _match_guesses(response, groups, columns)
    low, high = np.array([logit_range(guess) for guess in guesses]).T
    error = rng.standard_normal((draws, 1))
    if len(guesses) > 1:
        separate = rng.standard_normal((draws, len(guesses)))
        error = _SHARED**0.5 * error + (1 - _SHARED) ** 0.5 * separate
    guessed = normal_between(low, high, error)[:, which_guess]

    # Groups that share a level lie alike. Around each guess, their differences average zero.
    apart = np.zeros((draws, len(groups)))
    for column in columns:
        names, level = np.unique(column, return_inverse=True)
        sd = _UNGUESSED_GROUPS / len(columns) ** 0.5
        apart += rng.normal(0, sd, (draws, len(names)))[:, level]
    together = which_guess[:, None] == which_guess
    return guessed + apart - apart @ (together / together.sum(axis=0))


def _match_guesses(
    response: Mapping[str, Guess], groups: list[str], columns: list[list[str]]
) -> Any:
    """For each group, the index of the guess that names it or one of its levels."""
    names = list(map(fold, response))
    typed = zip(*(fold(group).split(JOIN) for group in groups), strict=False)  # of listed groups
    for labels in [list(map(fold, groups)), *columns, *typed]:
        if set(labels) == set(names):
            return np.array([names.index(level) for level in labels])
    raise InputError(
        f"{argument('response')} names {listing(response)}. Give one guess for each group "
        f"({listing(groups)}), or for each level of one of their columns."
    )


def logit_range(guess: Any) -> tuple[float, float]:
    """The 90% range of log-odds that a guess stands for."""
    ends = list(guess) if isinstance(guess, list | tuple) else [guess]
    rates = [number(end, "A guess at the response rate, such as 0.2,", 0.001, 0.99) for end in ends]
    if len(rates) == 1:
        return logit(rates[0]) - _NINETY * _WRONG_BY, logit(rates[0]) + _NINETY * _WRONG_BY
    if len(rates) != 2 or rates[0] >= rates[1]:
        raise InputError(
            f"A range of response rates is a low and a high one, not {listing(rates)}."
        )
    return logit(rates[0]), logit(rates[1])


def guess_text(response: Any) -> str:
    if isinstance(response, Mapping):
        return listing(f"{guess_text(guess)} of {name}" for name, guess in response.items())
    ends = response if isinstance(response, list | tuple) else [response]
    return " to ".join(f"{100 * float(end):g}%" for end in ends)
