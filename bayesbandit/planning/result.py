"""What a plan found."""

from dataclasses import dataclass

import pandas as pd

from bayesbandit.display import notebook_html
from bayesbandit.study import Study


@dataclass(frozen=True, repr=False)
class Plan:
    """Designs compared on the same possible waves. Made by `plan`.

    A figure is a mean over waves. Its ``_low`` and ``_high`` hold 90% of them, and its
    ``_error`` is the mean's Monte Carlo error.

    Attributes
    ----------
    recommendation : str
    recommended, own : str
        The design recommended, and the one that the study file describes.
    table : pandas.DataFrame
        A row per `design`: `effective_n`, `completes`, `spend`, `overspend_chance` and
        `cost_per_effective`.
    groups : pandas.DataFrame
        Completes by design and group.
    chances : pandas.DataFrame
        By design, group and amount: the `offers` expected, and an invited case's `chance` of it.
    safeguards : pandas.DataFrame
        What the floor and the overspend limit `cost` the study's design, in effective sample.
    budgets : pandas.DataFrame
        Effective sample size by budget and design, if budgets or a target were given.
    target_budget : float or None
        The budget that reaches `target_n`, if one does.
    target : str or None
        The same as a sentence.
    """

    study: Study
    recommendation: str
    recommended: str
    own: str
    descriptions: dict[str, str]
    table: pd.DataFrame
    groups: pd.DataFrame
    chances: pd.DataFrame
    safeguards: pd.DataFrame
    budgets: pd.DataFrame
    target_budget: float | None
    target: str | None
    waves: int
    from_truth: bool
    late_share: float
    seed: int

    @property
    def overview(self) -> pd.DataFrame:
        """The main columns of `table`."""
        sizes = ["effective_n", "effective_n_low", "effective_n_high", "effective_n_error"]
        return self.table[
            ["design", *sizes, "completes", "spend", "overspend_chance", "cost_per_effective"]
        ]

    def __repr__(self) -> str:
        return f"{self.overview.round(2).to_string(index=False)}\n{self.recommendation}"

    def _repr_html_(self) -> str:
        return notebook_html(self.recommendation, self.overview)
