"""What each design reaches on the simulated panel, as a share of the bound with known rates."""

import tempfile
from dataclasses import replace

import pandas as pd
from common import panel_study, show

import bayesbandit as bb

with tempfile.TemporaryDirectory() as folder:
    study = panel_study(folder, reminders=[])
    variants = {
        "default": study,
        "floor of 0.02": replace(study, probability_floor=0.02),
        "late completes": replace(study, pay_late=True, median_days_to_complete=3),
        "hard cap": replace(study, overspend_risk=0),
    }
    tables = {name: bb.plan(each).table.set_index("design") for name, each in variants.items()}
shares = pd.DataFrame(
    {name: table.effective_n / table.effective_n["oracle"] for name, table in tables.items()}
)
shares.loc["thompson-warm overspends"] = [
    table.overspend_chance["thompson-warm"] for table in tables.values()
]
show(shares.reset_index())
