"""Past waves as binomial cells, and whether they can show what money does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument
from bayesbandit.study.groups import Group
from bayesbandit.tables.parse import values

FIRST_OFFER = -1.0  # the value of `earlier` in a row that is no follow-up


@dataclass(frozen=True)
class Cells:
    """Past waves as counts.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per cell: wave, batch, group, timing, a column per group column and covariate
        (named by `factor` and `covariate`), amount, trials and completes. Where offers had two
        parts, there is also `prepaid`, and `amount` is the promised part. Where there were
        follow-ups, `earlier` is the amount that was let pass, or `FIRST_OFFER`. There may be a
        `cluster`.
    factors, covariates : list of str
        The user's group columns and covariates.
    amount_name : str
        The user's name for the amount.
    tested, tested_prepaid : tuple of float
        The smallest and largest amount and prepaid part, before any banding.
    ranges : dict
        The same for each numeric covariate.
    cluster_name : str or None
        The user's name for the clusters.
    prices_of : str or None
        The entry of the price index whose money the amounts are in.
    """

    table: pd.DataFrame
    factors: list[str]
    covariates: list[str]
    amount_name: str
    tested: tuple[float, float]
    currency: str | None
    tested_prepaid: tuple[float, float] = (0.0, 0.0)
    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    cluster_name: str | None = None
    prices_of: str | None = None

    @property
    def has_two_parts(self) -> bool:
        """Whether both prepaid and promised parts were offered, and given as two columns."""
        return "prepaid" in self.table

    @property
    def has_follow_ups(self) -> bool:
        return "earlier" in self.table

    @property
    def first_offers(self) -> pd.DataFrame:
        """The cells that are not follow-ups."""
        return self.table[~is_follow_up(self.table)]

    @property
    def groups(self) -> dict[str, Group]:
        """The groups in the data, by label."""
        names = self.levels("group")
        first = self.table.drop_duplicates("group").set_index("group").loc[names]
        levels = first[[factor(name) for name in self.factors]].to_numpy()
        return dict(zip(names, map(tuple, levels), strict=True))

    @property
    def ends(self) -> tuple[float, float]:
        """The two amounts whose difference is "what money does": the least and the most tested.

        With one amount only, that can only be its difference from no payment, by the prior.
        """
        low, high = self.tested
        return (low, high) if low < high else (0.0, high or 1.0)

    @property
    def group_shares(self) -> pd.Series:
        """Each group's share of the first offers, by label."""
        people = self.first_offers.groupby("group").trials.sum()
        return people.reindex(self.levels("group"), fill_value=0) / people.sum()

    def levels(self, column: str) -> list[str]:
        return sorted(set(self.table[column].unique()) - {""}, key=values.natural_order)

    def is_numeric(self, column: str) -> bool:
        return bool(pd.api.types.is_float_dtype(self.table[column]))

    def menu(self, most: int = 8, part: str = "amount") -> list[float]:
        """The tested amounts or, if there are many, the most used one in each band of them."""
        people = self.table.groupby(part).trials.sum()
        low, high = self.tested if part == "amount" else self.tested_prepaid
        if len(people) <= most:
            return [float(amount) for amount in people.index]
        band = np.arange(len(people) - 2) * (most - 2) // (len(people) - 2)
        inner = people.iloc[1:-1].groupby(band).idxmax()
        return [low, *map(float, inner), high]

    def covariate_range(self, name: str) -> tuple[float, float]:
        """A numeric covariate's least and greatest value. Fits of format 1 know only its bands."""
        known = self.ranges.get(name, self.table[covariate(name)])
        return float(min(known)), float(max(known))

    @property
    def wave_totals(self) -> list[tuple[str, int, int]]:
        """Each wave's name, and the invitations and completes of its first offers."""
        sums = self.first_offers.groupby("wave")[["trials", "completes"]].sum()
        return [(str(name), int(trials), int(done)) for name, trials, done in sums.itertuples()]

    def as_understood(self) -> pd.DataFrame:
        """The counts under plain headers, without the columns that say nothing."""
        keys = [key for key in ("wave", "batch", "timing") if set(self.levels(key)) - {"all"}]
        extra = [covariate(name) for name in self.covariates] + ["prepaid"] * self.has_two_parts
        extra += [key for key in ("cluster", "earlier") if key in self.table]
        shown = self.table[[*keys, "group", *extra, "amount", "trials", "completes"]]
        if self.has_follow_ups:
            shown = shown.assign(earlier=shown.earlier.where(is_follow_up(shown)))
        names = {covariate(name): name for name in self.covariates if name not in self.table}
        return shown.rename(columns=names).assign(rate=shown.completes / shown.trials)


def factor(name: str) -> str:
    """The name in `Cells.table` of one of the user's group columns."""
    return f"group: {name}"


def covariate(name: str) -> str:
    """The name in `Cells.table` of one of the user's covariates."""
    return f"covariate: {name}"


def is_follow_up(rows: pd.DataFrame) -> Mask:
    return np.asarray(rows.earlier >= 0) if "earlier" in rows else np.zeros(len(rows), bool)


def with_offers_let_pass(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, followed by a row for the first offer that each follow-up had let pass."""
    passed = rows[is_follow_up(rows)]
    if passed.empty:
        return rows
    timing = passed.timing.where(passed.earlier > 0, "")
    return pd.concat([rows, passed.assign(amount=passed.earlier, timing=timing)], ignore_index=True)


def check_informative(cells: Cells, allow_weak: bool) -> None:
    """Refuse data that cannot show what money does."""
    table = cells.table
    if (table.completes == table.trials).all():
        raise InputError(
            "Everyone in the data responded. The file must also hold the people who were "
            f"invited and did not, as rows or as a count of invitations ({argument('trials')})."
        )
    if not table.completes.any():
        raise InputError(
            f"Nobody in the data responded. Check {argument('response')} and {argument('success')}."
        )
    problem = _why_unidentified(table, "amount", f"column {cells.amount_name!r}")
    if cells.has_two_parts and not problem:
        problem = _why_unidentified(table, "prepaid", "the prepaid column")
    if not problem:
        return
    if not allow_weak:
        raise InputError(
            f"{problem}, so the data cannot show what money does. To fit the baseline anyway, "
            f"with the effect of money resting on the prior, use {argument('allow_weak', True)}."
        )
    log.warning("%s: the effect of money rests on the prior.", problem)


def _why_unidentified(table: pd.DataFrame, part: str, column: str) -> str:
    if table[part].nunique() == 1:
        return f"There is one amount only ({table[part].iloc[0]:g}) in {column}"
    if (table.groupby("wave")[part].nunique() == 1).all():
        return f"Each wave has a single amount in {column}, confounding the two"
    if (table.groupby(["wave", "batch", "group"])[part].nunique() == 1).all():
        return f"The amount in {column} never varies within a group and batch of a wave"
    if (table.groupby(["wave", "group", is_follow_up(table)])[part].nunique() == 1).all():
        return f"The amount in {column} changes only with the follow-up, confounding the two"
    return ""
