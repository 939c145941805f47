"""Lal's adjustment of costs, which steers a stepwise policy toward a representative sample."""

from typing import Any

GAMMA = 2.0  # its usual strength


def cost_adjustment(share_spent: Any, excess_share: Any, gamma: float) -> Any:
    """The multiplier of a group's costs: dearer when it has more than its share of completes."""
    return (1 + share_spent * excess_share) ** gamma
