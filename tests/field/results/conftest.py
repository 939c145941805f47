"""One finished study, shared by the tests of its results."""

import numpy as np
import pandas as pd
import pytest

from tests import panels


@pytest.fixture(scope="session")
def fielded(tmp_path_factory):
    """Last wave's response drives this one's, and is no margin."""
    folder = tmp_path_factory.mktemp("fielded")
    running, made = panels.run(
        folder / "study.db", panels.everything(folder, 2000, completion_fee=0.25)
    )
    people, done = panels.members(2000), made[made.done]
    # Centred among the completes and among the others, or one draw in twenty would show a bias.
    noise = pd.Series(np.random.default_rng(1).choice([-1, 1], len(people)), people.index)
    people["noise"] = noise - noise.groupby(people.case_id.isin(done.case_id)).transform("mean")
    answers = pd.DataFrame(
        {
            "case_id": done.case_id,
            "waited": 10.0 * done.attempt + done.index % 3,
            "coin": np.where(done.index % 2, "heads", "tails"),
        }
    )
    results = running.results(
        frame=people,
        columns=["age", "last_wave", "noise"],
        answers=answers,
        items=["waited", "coin"],
    )
    return running, made, people, results
