"""Backtest any file, and say whether the forecasts are calibrated and beat the baselines.

Usage: python analyses/backtest_file.py FILE amount=COLUMN response=COLUMN [wave=COLUMN ...]
Any parameter of `read_waves` can be given; lists are separated by commas.
"""

import sys

import bayesbandit as bb

path, *pairs = sys.argv[1:]
columns = dict(pair.split("=", 1) for pair in pairs)
columns |= {name: columns[name].split(",") for name in ("groups", "covariates") if name in columns}
result = bb.backtest(path, **columns, seed=1)
print(result)
table = result.table.set_index("model")
print("Coverage within 82-97%:", 0.82 <= table.coverage["hierarchical"] <= 0.97)
print("Best log score:", table.log_score.idxmax())
