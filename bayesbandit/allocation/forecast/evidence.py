"""The evidence that counts give for a Beta distribution."""

from typing import Any

from scipy.special import gammaln


def log_evidence(alpha: Any, beta: Any, wins: Any, losses: Any) -> Any:
    """The log chance, under Beta(alpha, beta), of some wins and losses in a given order."""
    size = alpha + beta
    after = gammaln(alpha + wins) + gammaln(beta + losses) - gammaln(size + (wins + losses))
    return after - (gammaln(alpha) + gammaln(beta) - gammaln(size))
