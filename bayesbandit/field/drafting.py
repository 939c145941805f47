"""A first study file, from whatever the user already has."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from bayesbandit.beliefs.prior import Prior
from bayesbandit.checks import settled_seed
from bayesbandit.errors import argument
from bayesbandit.field.frame import read_cases
from bayesbandit.money import money
from bayesbandit.study.group_keys import GroupKeys
from bayesbandit.study.study import Study
from bayesbandit.tables.table import ReadOptions
from bayesbandit.tables.values import natural_order


def draft_study(
    budget: str,
    median_days: float | None,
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
        ).groups.value_counts()
        cases = {name: int(counts[name]) for name in sorted(counts.index, key=natural_order)}
    total = sum(cases.values())
    menu: dict[str, Any] = {"amounts": belief.amounts, "payment": belief.timing or "promised"}
    if belief.offers:
        menu = {"offers": {offer.name: offer for offer in belief.offers}}
    return Study(
        **menu,
        currency=belief.currency or "USD",
        budget=money(budget, argument("budget")),
        contact_cost=Decimal(1),
        overspend_risk=0.01,
        batches=6,
        days_between_batches=7,
        response_window_days=7,
        median_days_to_complete=median_days,
        seed=settled_seed(None),
        groups={
            name: GroupKeys(target_share=float(f"{n / total:.4g}"), cases=n)
            for name, n in cases.items()
        },
    )
