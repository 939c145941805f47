import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb

COUNTS = pd.DataFrame({"wave": [1, 1, 2, 2], "pay": [0, 5, 0, 5], "n": [10] * 4, "y": [2, 4, 3, 5]})
COLUMNS = {"amount": "pay", "response": "y", "trials": "n", "wave": "wave"}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"pay": [0, -5, 0, 5]}, {}, "column 'pay', row 2: '-5' is negative"),
        ({"y": [2, 4, 11, 5]}, {}, "column 'y', row 3: '11' is more responses than trials"),
        ({"y": [2, 4, None, 5]}, {}, "column 'y', row 3: the blank cell"),
        ({"y": [2, 4, 0.5, 5]}, {}, "not a count"),
        ({"y": 10}, {}, "Everyone in the data responded"),
        ({"pay": 5}, {}, "one amount only.*allow_weak=True"),
        ({"pay": [0, 0, 5, 5]}, {}, "confounding.*allow_weak=True"),
        (
            {"when": ["", "prepayed", "", "prepaid"]},
            {"timing": "when"},
            "row 2.*Did you mean 'prepaid'",
        ),
        ({}, {"wave": "waves"}, "Did you mean 'wave'"),
    ],
)
def test_bad_data_is_named(changes, options, message):
    with pytest.raises(bb.InputError, match=message):
        bb.fit_wta(COUNTS.assign(**changes), **COLUMNS | options)


def test_people_reduce_to_the_same_cells_as_counts():
    people = COUNTS.loc[COUNTS.index.repeat(10)].assign(
        y=(np.arange(10) < COUNTS.y.to_numpy()[:, None]).ravel()
    )
    by_person = bb.read_waves(
        people.sample(frac=1, random_state=1), amount="pay", response="y", wave="wave"
    )
    pd.testing.assert_frame_equal(by_person.table, bb.read_waves(COUNTS, **COLUMNS).table)


def test_continuous_columns_make_few_cells_and_ids_are_refused():
    rng = np.random.default_rng(1)
    people = pd.DataFrame(
        {"pay": rng.uniform(0, 50, 9000), "age": rng.normal(40, 9, 9000), "y": 1, "id": range(9000)}
    )
    cells = bb.read_waves(people, amount="pay", response="y", covariates=["age"]).table
    assert len(cells) <= 64 * 16
    assert np.average(cells.amount, weights=cells.trials) == pytest.approx(people.pay.mean())
    with pytest.raises(bb.InputError, match="looks like ids"):
        bb.read_waves(people, amount="pay", response="y", groups=["id"])
