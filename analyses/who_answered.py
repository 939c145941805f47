"""The size and power of the test of who answered, and the R-indicator of small groups."""

import sys
from pathlib import Path

import numpy as np
from common import show

from bayesbandit.estimators.representativeness import representativeness

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.inference.test_composition import rare_answers, survey

STUDIES = 4000
EVEN = np.tile([-1, 1], 6)
POPULATIONS = {  # response rates, cases and shares
    "12 groups of 50, all at 30%": (np.full(12, 0.3), np.full(12, 50), np.ones(12)),
    "12 groups of 50, at 18% and 42%": (0.3 + 0.12 * EVEN, np.full(12, 50), np.ones(12)),
    "12 groups of 50, one at 30% and the rest at 3%": (
        np.array([0.3] + [0.03] * 11),
        np.full(12, 50),
        np.ones(12),
    ),
    "4 groups of 40 to 1,000, at 25% to 2%": (
        np.array([0.25, 0.1, 0.04, 0.02]),
        np.array([40, 100, 400, 1000]),
        np.ones(4),
    ),
    "2 groups of 200, at 5% and 10%": (np.array([0.05, 0.1]), np.full(2, 200), np.array([4, 1])),
    "100 groups of 10, at 5% to 35%": (
        np.linspace(0.05, 0.35, 100),
        np.full(100, 10),
        np.ones(100),
    ),
}
rng = np.random.default_rng(2)


def found_a_difference(shifts):
    return np.mean([abs(own.difference) > 1.96 * own.error for own in shifts])


rows = []
for differ_by in (0, 0.5, 1):
    shifts = [survey(rng, differ_by) for _ in range(STUDIES)]
    held = [own.brought_in_low <= 1 + differ_by <= own.brought_in_high for own in shifts]
    rows.append({"case": differ_by, "found": found_a_difference(shifts), "held": np.mean(held)})
for share in (0.05, 0.1, 0.5):
    shifts = [rare_answers(rng, share) for _ in range(STUDIES)]
    rows.append({"case": f"{share:.0%} say yes", "found": found_a_difference(shifts)})
show(rows)

rows = []
for name, (rates, cases, sizes) in POPULATIONS.items():
    shares = sizes / sizes.sum()
    truth = 1 - 2 * np.sqrt(shares @ (rates - shares @ rates) ** 2)
    groups = list(map(str, range(len(rates))))
    found = [
        representativeness(groups, rng.binomial(cases, rates), cases, shares)
        for _ in range(STUDIES)
    ]
    rows.append(
        {
            "population": name,
            "truth": truth,
            "mean": np.mean([own.r_indicator for own in found]),
            "held": np.mean([own.low <= truth + 1e-9 and truth <= own.high for own in found]),
        }
    )
show(rows)
