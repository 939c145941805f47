"""A first study file, from whatever the user already has."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from bayesbandit.beliefs.prior import Prior
from bayesbandit.errors import settled_seed
from bayesbandit.field.frame import read_cases
from bayesbandit.study import Group, Study, money
from bayesbandit.tables.table import ReadOptions
from bayesbandit.tables.values import natural_order


def draft_study(
    budget: str,
    prior: Path | None,
    frame: Path | None,
    case_id: str,
    columns: Sequence[str],
    read: ReadOptions,
) -> Study:
    """Target shares start as the frame's own."""
    belief = Prior.load(prior) if prior else Prior.flat([0, 5, 10], ["younger", "older"])
    cases = dict.fromkeys(belief.groups, 1000)
    if frame:
        counts = read_cases(
            frame, belief.groups if prior else None, case_id, columns, read
        ).value_counts()
        cases = {name: int(counts[name]) for name in sorted(counts.index, key=natural_order)}
    total = sum(cases.values())
    return Study(
        currency=belief.currency or "USD",
        budget=money(budget, "--budget"),
        amounts=tuple(money(amount, "An amount") for amount in belief.amounts),
        payment=belief.timing or "promised",
        contact_cost=Decimal(1),
        overspend_risk=0.01,
        batches=6,
        days_between_batches=7,
        response_window_days=7,
        seed=settled_seed(None),
        groups={name: Group(float(f"{n / total:.4g}"), n) for name, n in cases.items()},
    )
