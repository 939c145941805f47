"""A belief about every cell's response rate: a mixture of tables of Betas."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesbandit._util.arrays import Floats
from bayesbandit._util.checks import as_menu
from bayesbandit._util.display import amount_text, notebook_html
from bayesbandit._util.errors import InputError, command
from bayesbandit._util.files import PathLike, check_format, read_text, stored_kind, write_text
from bayesbandit._util.money import MONEY_PLACES
from bayesbandit._util.names import fold, listing, position
from bayesbandit.study.offers import Offer, SecondOffer

FORMAT = "bayesbandit prior"
FORMAT_VERSION = 3

# Where a prior can come from, in words that fit into a sentence.
PAST_WAVES, PUBLISHED, BELIEF = "past waves", "published evidence", "a stated belief"

FOLLOW_UPS_ASSUMED = "Response to a follow-up is assumed, not learned."
NEVER_TOGETHER = (
    "No past offer had both a prepaid and a promised part. How much the two overlap is assumed, "
    "not learned."
)
TIMING_UNKNOWN = (
    "The past waves did not record whether their amounts were prepaid or promised. Money is taken "
    "to work alike either way, so an offer is forecast by its total."
)


@dataclass(frozen=True, eq=False, repr=False)
class Prior:
    """A mixture of group by amount tables of Beta distributions.

    Within a component the cells are independent. Across components they move together, so
    evidence in one cell informs the others, and updating is still exactly conjugate.

    Attributes
    ----------
    groups : list of str
    amounts : list of float
        What each column offers in all.
    weights : ndarray (component,)
    alpha, beta : ndarray (component, group, amount)
    has_vague : bool
        Whether the last component is the vague one, kept for a wave unlike any before.
    timing, currency : str or None
        What the rates are about, where known.
    tested : (float, float) or None
        The range of amounts in the fitted data.
    fit_hash : str or None
        Identifies the fit it came from.
    forecast : ndarray (draw, group, amount) or None
        Some of the forecast's own draws, for plans. The mixture's draws are more ragged from
        one amount to the next, which would flatter designs that hunt for the best amount.
    offers : list of Offer, or None
        The columns, if they are named offers or follow-ups rather than plain amounts.
    assumptions : list of str
        What had to be assumed because the past waves could not show it. Plans and reports say so.
    columns : list of str, or None
        The columns whose levels make the groups' labels, where known.
    source : str or None
        "past waves", "published evidence" or "a stated belief", where known.
    conditions : str or None
        A sentence on the covariates' values that it was made for.
    waves : list of (str, int, int), or None
        The name, invitations and completes of each wave that it was learned from, where known.
    """

    groups: list[str]
    amounts: list[float]
    weights: Floats
    alpha: Floats
    beta: Floats
    has_vague: bool = False
    timing: str | None = None
    currency: str | None = None
    tested: tuple[float, float] | None = None
    fit_hash: str | None = None
    forecast: Floats | None = None
    offers: list[Offer] | None = None
    assumptions: list[str] = field(default_factory=list)
    columns: list[str] | None = None
    source: str | None = None
    conditions: str | None = None
    waves: list[Any] | None = None

    def __post_init__(self) -> None:
        # Named offers may come to the same amount, and plain amounts may not.
        totals = [float(offer.amount) for offer in self.offers or []]
        object.__setattr__(self, "amounts", totals or as_menu(self.amounts))
        object.__setattr__(self, "groups", [str(group) for group in self.groups])
        for name in ("weights", "alpha", "beta"):
            object.__setattr__(self, name, np.array(getattr(self, name), dtype=float, order="C"))
        shape = (len(self.weights), len(self.groups), len(self.amounts))
        if not self.groups or len(set(map(fold, self.groups))) < len(self.groups):
            raise InputError("A prior needs at least one group, and each only once.")
        for table in (self.alpha, self.beta):
            if table.shape != shape or not (np.isfinite(table) & (table > 0)).all():
                raise InputError(f"A prior's alpha and beta must be positive, of shape {shape}.")
        if (self.weights < 0).any() or not abs(self.weights.sum() - 1) < 1e-6:
            raise InputError("A prior's weights must be chances that sum to 1.")
        if self.forecast is not None:
            draws = np.array(self.forecast, dtype=float, order="C")
            if draws.shape[1:] != shape[1:] or not ((draws >= 0) & (draws <= 1)).all():
                raise InputError(
                    f"A prior's forecast must be tables of rates of shape {shape[1:]}."
                )
            object.__setattr__(self, "forecast", draws)

    @classmethod
    def flat(cls, amounts: Sequence[float], groups: Sequence[str] = ("all",)) -> Self:
        """Beta(1, 1) in every cell."""
        ones = np.ones((1, len(groups), len(amounts)))
        return cls(list(groups), list(amounts), np.ones(1), ones, ones)

    @property
    def menu(self) -> list[Offer]:
        """The columns as offers. Plain amounts of unknown timing are written as promises."""
        payment = self.timing or "promised"
        amounts = (round(Decimal(str(amount)), MONEY_PLACES) for amount in self.amounts)
        return self.offers or [Offer.from_amount(amount, payment) for amount in amounts]

    @property
    def names(self) -> list[str]:
        """The names of the columns' offers. A plain amount is its own name."""
        return [offer.name for offer in self.offers or []] or list(map(amount_text, self.amounts))

    @property
    def mean(self) -> Floats:
        """The expected rate, (group, amount)."""
        return np.tensordot(self.weights, self.alpha / (self.alpha + self.beta), 1)

    @property
    def worth(self) -> Floats:
        """How many observations each cell's belief is worth, (group, amount). Flat is worth 0."""
        if (self.alpha == 1).all() and (self.beta == 1).all():
            return np.zeros(self.alpha.shape[1:])
        return self._concentration()

    @property
    def assumes_follow_ups(self) -> bool:
        """Whether it has follow-ups that no past wave had."""
        # Priors of format 2 say so in other words, or by their source alone.
        said = (FOLLOW_UPS_ASSUMED, "The past waves had no follow-ups.")
        is_guess = self.source in (PUBLISHED, BELIEF)
        has_any = any(offer.let_pass is not None for offer in self.offers or [])
        return has_any and (is_guess or any(text.startswith(said) for text in self.assumptions))

    def _concentration(self) -> Floats:
        total = self.alpha + self.beta
        means, mean = self.alpha / total, self.mean
        spread = means * (1 - means) / (total + 1) + (means - mean) ** 2
        return mean * (1 - mean) / np.tensordot(self.weights, spread, 1) - 1

    def cdf(self, rate: ArrayLike) -> Floats:
        """The chance that each cell's rate is at most `rate`, (group, amount)."""
        from scipy.special import betainc

        return np.tensordot(self.weights, betainc(self.alpha, self.beta, rate), 1)

    def quantile(self, probability: float) -> Floats:
        """A quantile of each cell's rate, (group, amount)."""
        rate = np.full(self.alpha.shape[1:], 0.5)
        for halving in range(2, 42):
            rate += np.where(self.cdf(rate) < probability, 1, -1) * 0.5**halving
        return rate

    def update(self, completes: ArrayLike, trials: ArrayLike) -> Self:
        """The posterior after counts, each a (group, amount) table. This prior is unchanged."""
        from scipy.special import betaln, softmax

        wins, tries = np.asarray(completes, dtype=float), np.asarray(trials, dtype=float)
        shape = self.alpha.shape[1:]
        if {np.atleast_2d(wins).shape, np.atleast_2d(tries).shape} != {shape}:
            raise InputError(f"Counts must be tables of shape {shape}: group by amount.")
        if not ((wins >= 0) & (wins <= tries)).all():
            raise InputError("Completes must lie between 0 and the number of trials.")
        alpha, beta = self.alpha + wins, self.beta + tries - wins
        evidence = (betaln(alpha, beta) - betaln(self.alpha, self.beta)).sum(axis=(1, 2))
        with np.errstate(divide="ignore"):  # a weight may be zero
            weights = softmax(np.log(self.weights) + evidence)
        return replace(self, weights=weights, alpha=alpha, beta=beta, forecast=None)

    def select(self, groups: Sequence[str], amounts: Sequence[float]) -> Self:
        """The same belief about some of the groups and amounts, in the order given."""
        columns = [self.amount_index(amount) for amount in amounts]
        offers = self.offers and [self.offers[column] for column in columns]
        tables = self.tables(groups, columns)
        return replace(self, groups=list(groups), amounts=list(amounts), offers=offers, **tables)

    def tables(self, groups: Sequence[str], columns: Sequence[int]) -> dict[str, Any]:
        """`alpha`, `beta` and any `forecast`, cut down to some groups and columns."""
        rows = [position(group, self.groups, "group for this prior") for group in groups]
        return {
            name: table[:, rows][:, :, columns]
            for name in ("alpha", "beta", "forecast")
            if (table := getattr(self, name)) is not None
        }

    def amount_index(self, amount: float) -> int:
        """Where an amount stands on the menu."""
        try:
            return self.amounts.index(float(amount))
        except (TypeError, ValueError):
            menu = listing(map(amount_text, self.amounts))
            raise InputError(f"The amount {amount} is not among the prior's: {menu}.") from None

    def without_vague(self) -> Self:
        """The forecast alone."""
        if not self.has_vague:
            return self
        weights, alpha, beta = self.weights[:-1], self.alpha[:-1], self.beta[:-1]
        return replace(
            self, weights=weights / weights.sum(), alpha=alpha, beta=beta, has_vague=False
        )

    def draw(self, size: int, seed: int | Sequence[int] | None = None) -> Floats:
        """Possible tables of rates, (size, group, amount)."""
        rng = np.random.default_rng(seed)
        component = rng.choice(len(self.weights), size, p=self.weights / self.weights.sum())
        return rng.beta(self.alpha[component], self.beta[component])

    def possible_waves(self, size: int, seed: int | Sequence[int]) -> Floats:
        """What the next wave's rates may be, going by past waves: (size, group, amount)."""
        if self.forecast is None:
            return self.without_vague().draw(size, seed)
        order = np.random.default_rng(seed).permutation(len(self.forecast))
        return self.forecast[np.resize(order, size)]

    def summary(self) -> pd.DataFrame:
        """A row per cell: mean, 90% interval, worth in observations, and one plain Beta.

        `alpha` and `beta` have the cell's mean and variance, for tools that take no mixture.
        """
        mean, concentration = self.mean, self._concentration()
        columns = {
            "mean": mean,
            "low": self.quantile(0.05),
            "high": self.quantile(0.95),
            "worth": self.worth,
            "alpha": mean * concentration,
            "beta": (1 - mean) * concentration,
        }
        menu = pd.DataFrame({"amount": self.amounts})
        if self.offers:
            menu.insert(0, "offer", self.names)
        cells = pd.DataFrame({"group": self.groups}).merge(menu, how="cross")
        return cells.assign(**{name: table.ravel() for name, table in columns.items()})

    def to_json(self) -> str:
        """The text of a prior file."""
        content = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}
        content["offers"] = self.offers and [vars(offer) for offer in self.offers]
        header = {"format": FORMAT, "format_version": FORMAT_VERSION}
        return json.dumps(header | content, default=str)  # money is written as exact text

    @classmethod
    def from_json(cls, text: str, source: object = "The text") -> Self:
        """Read what `to_json` wrote."""
        try:
            content: Any = json.loads(text)
        except (json.JSONDecodeError, RecursionError) as error:
            if FORMAT in text[:200]:
                raise InputError(
                    f"{source} is a prior, but truncated or damaged: {error}"
                ) from None
            content = None
        if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
            raise InputError(f"{source} is not a bayesbandit prior. {_maker()} makes one.")
        version = content.pop("format_version", None)
        check_format(source, "prior", version, FORMAT_VERSION)
        try:
            if version == 1:
                untimed = content["fit_hash"] and not content["timing"]
                content |= {"offers": None, "assumptions": [TIMING_UNKNOWN] if untimed else []}
                content["source"] = PAST_WAVES if content["fit_hash"] else None
            tested, offers = content.pop("tested"), content.pop("offers")
            offers = offers and [
                (SecondOffer if "earlier" in keys else Offer)(**keys) for keys in offers
            ]
            return cls(**content, tested=tested and tuple(tested), offers=offers)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{source} is a damaged prior: {error}") from None

    def save(self, path: PathLike) -> None:
        """Write the prior as JSON."""
        write_text(path, self.to_json() + "\n")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a prior that `save` wrote."""
        if kind := stored_kind(path):
            raise InputError(f"{path} is a {kind}, not a prior. {_maker()} makes one.")
        return cls.from_json(read_text(path), path)

    def __repr__(self) -> str:
        return (
            f"<Prior: groups {listing(self.groups, 4)}; "
            f"{'offers' if self.offers else 'amounts'} {listing(self.names)}; {len(self.weights)} "
            f"component(s), worth about {np.median(self.worth):.0f} observations a cell>"
        )

    def _repr_html_(self) -> str:
        return notebook_html(repr(self)[1:-1], self.summary())


def _maker() -> str:
    return command("Fit.warm_start", "prior")
