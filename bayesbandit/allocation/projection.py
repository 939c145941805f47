"""Where a study will end, if the batches still to come turn out as expected."""

import numpy as np

from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.delays import share_arrived
from bayesbandit.allocation.outlook import outlook_of
from bayesbandit.allocation.setting import History, Setting
from bayesbandit.numerics.jit import Floats
from bayesbandit.numerics.streams import new_streams

_BY_BATCH = ("offers", "ineligible", "timely", "late", "age", "lags")


def projection(setting: Setting, history: History, days_between_batches: int) -> Floats:
    """Each group's final completes. Deciding each batch in turn keeps the reserves in view."""
    rates, stream = outlook_of(setting, history).beliefs.mean, new_streams(0)
    ineligible = history.ineligible.sum(axis=(0, 2)) / (history.offers.sum(axis=(0, 2)) + 1)
    for done in range(len(history.age), setting.batches):
        due = np.minimum(days_between_batches * np.arange(done, 0, -1), setting.window)
        expected = (history.offers - history.ineligible) * rates
        shares = np.zeros((done, 1, 1))
        for batch_at in np.flatnonzero(due > history.age):
            then, now = (
                share_arrived(setting, history, age[batch_at])[0] for age in (due, history.age)
            )
            shares[batch_at] = then - now
        arriving = expected * shares
        timely = np.minimum(history.timely + arriving, history.offers - history.ineligible)
        history = history._replace(timely=timely, age=np.maximum(history.age, due))
        batch = decide(setting, history, stream)
        grown = {name: _with_a_new_batch(getattr(history, name)) for name in _BY_BATCH}
        grown["offers"][-1] = batch.offers
        grown["ineligible"][-1] = batch.offers * ineligible[:, None]
        history = History(
            uninvited=history.uninvited - batch.offers.sum(axis=1),
            risk_taken=history.risk_taken + batch.risk,
            **grown,
        )
    return outlook_of(setting, history).completes


def _with_a_new_batch(array: np.ndarray) -> np.ndarray:
    return np.concatenate([array, np.zeros((1, *array.shape[1:]), array.dtype)])
