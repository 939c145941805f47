"""Rebuild simulated_panel.csv. Nobody in it is real."""

from pathlib import Path

import numpy as np
import pandas as pd

# Log-odds of responding for nothing, and what money adds at most.
GROUPS = {"18-34": (-2.3, 1.9), "35-59": (-1.7, 1.4), "60+": (-0.9, 0.7)}
AMOUNTS = [0, 2, 5, 10, 20]
INVITED = 150


def main() -> None:
    rng, rows = np.random.default_rng(2026), []
    for year in range(2021, 2027):
        mood, appetite = rng.normal(0, 0.25), rng.normal(0, 0.15)
        for age, (baseline, effect) in GROUPS.items():
            own = rng.normal(0, 0.1)
            for dollars in AMOUNTS:
                pull = (effect + appetite) * (1 - np.exp(-dollars / 7))
                rate = 1 / (1 + np.exp(-(baseline + mood + own + pull)))
                rows.append((year, age, dollars, INVITED, rng.binomial(INVITED, rate), "simulated"))
    table = pd.DataFrame(rows, columns=["year", "age", "dollars", "invited", "completed", "source"])
    table.to_csv(Path(__file__).with_name("simulated_panel.csv"), index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
