"""A small made-up table of counts, and how to read it."""

import pandas as pd

import bayesbandit as bb

COLUMNS = {
    "amount": "dollars",
    "response": "done",
    "trials": "n",
    "groups": ["age"],
    "wave": "year",
}
COUNTS = pd.DataFrame(
    {
        "year": 2025,
        "age": ["young", "old"] * 2,
        "dollars": [0, 0, 10, 10],
        "n": 50,
        "done": [5, 9, 15, 21],
    }
)


def understood(data, **changes):
    return bb.read_waves(data, **COLUMNS | changes).as_understood()
