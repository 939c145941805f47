"""Everything a policy knows, laid out for the kernels that `choose` and `simulate` share."""

from typing import Any, NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.bandits.streams import Stream

# Compiled code knows an algorithm by its number.
UNIFORM, GREEDY, EPSILON_GREEDY, COMMIT, UCB1, KUBE, KL_UCB = range(7)
BAYES_UCB, THOMPSON, BUDGETED_THOMPSON = range(7, 10)  # the Bayesian ones come last

ARM = np.dtype(
    [
        ("group", "i8"),
        ("payoff", "f8"),  # what the index is multiplied by: the worth of a complete, or 1 / cost
        ("saving", "f8"),  # and what is added to that: what it prepays less than the dearest arm
        ("cost", "f8"),  # in `MONEY_UNIT`s
        ("worth", "f8"),  # of the prior, in observations
        ("weight", "f8"),  # the payoff now, after cost adjustment; 0 if not to be chosen
        ("offered", "f8"),
        ("seen", "f8"),
        ("wins", "f8"),
        ("frozen", "f8"),  # the mean at the moment of commitment; NaN before
        ("bound_start", "f8"),  # the index is at most bound_start + bound_slope × log t
        ("bound_slope", "f8"),
    ],
    align=True,
)

RULES = np.dtype(
    [
        ("policy", "i8"),
        ("epsilon", "f8"),
        ("explore_steps", "f8"),
        ("explore_spend", "f8"),
        ("budget", "f8"),
        ("on_completion", "?"),
        ("gamma", "f8"),
        ("concave", "?"),  # whether indices are concave in log t, so that tangents bound them
        ("committed", "f8"),  # spent, or held for offers that are still open
    ],
    align=True,
)


class State(NamedTuple):
    """Arms are (group, amount) pairs, in group order."""

    rules: Any  # one RULES record, in an array
    arms: Any  # ARM records
    weights: Floats  # (component,)
    log_weights: Floats
    alpha: Floats  # (arm, component)
    beta: Floats
    constants: Floats  # (arm, component, 2): for drawing gammas
    targets: Floats  # (group,)
    group_wins: Floats
    stream: Stream
