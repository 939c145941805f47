"""The design of a study, with its money as exact decimals."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, StrictBool

from bayesbandit.checks import number
from bayesbandit.display import amount_text
from bayesbandit.errors import InputError, worded
from bayesbandit.files import PathLike, read_text, stored_kind
from bayesbandit.money import money
from bayesbandit.names import fold, listing, suggestion
from bayesbandit.offers import PAYMENTS, Offer
from bayesbandit.study import toml
from bayesbandit.study.group_keys import MAX_OFFERS, Amounts, GroupKeys
from bayesbandit.targets import Targets
from bayesbandit.validation import AS_MONEY, Name, between, one_of, validated, whole

MAX_GROUPS = 500
MAX_BATCHES = 400
MAX_DAYS = 730


def _check_tables(given: Any, kind: str, most: int) -> Any:
    if not isinstance(given, Mapping) or not 1 <= len(given) <= most:
        raise InputError(f'Give 1 to {most} {kind}s, each under [{kind}s."its name"].')
    if len(set(map(fold, given))) < len(given):
        raise InputError(f"Each {kind} needs a name of its own, beyond letter case and spacing.")
    return given


def _group_tables(given: Any) -> Any:
    return _check_tables(given, "group", MAX_GROUPS)


def _offer_tables(given: Any) -> Any:
    """An offer takes its name from its table's heading."""
    tables = {}
    for name, keys in _check_tables(given, "offer", MAX_OFFERS).items():
        keys = vars(keys) if isinstance(keys, Offer) else keys
        tables[name] = {**keys, "name": name} if isinstance(keys, Mapping) else keys
    return tables


def _currency(text: str) -> str:
    if not text.strip():
        raise InputError('currency must be text such as "USD".')
    return text.strip().upper()


@validated
class Study:
    """The design of a field study. The attributes are the keys of the study file.

    `Study.load` reads one; ``dataclasses.replace`` makes a variant, checked afresh. However the
    offers were written, `menu` has them as `Offer` objects.
    """

    TABLES: ClassVar = {"groups": GroupKeys, "offers": Offer}

    currency: Annotated[str, AfterValidator(_currency)]
    budget: Annotated[Decimal, AS_MONEY]
    amounts: Amounts | None = None
    payment: Annotated[str, one_of(*PAYMENTS)] | None = None
    offers: Annotated[Mapping[Name, Offer], BeforeValidator(_offer_tables)] | None = None
    reference: Name | None = None
    contact_cost: Annotated[Decimal, AS_MONEY]
    completion_fee: Annotated[Decimal, AS_MONEY] = Decimal(0)
    overspend_risk: Annotated[float, between(0, 0.5)] | None = None
    batches: Annotated[int, whole(1, MAX_BATCHES)]
    days_between_batches: Annotated[int, whole(1, MAX_DAYS)]
    response_window_days: Annotated[int, whole(1, MAX_DAYS)]
    pay_late: StrictBool = True
    median_days_to_complete: Annotated[float, between(0, 365)] | None = None
    policy: Annotated[str, one_of("thompson", "bayes-ucb", "uniform")] = "thompson"
    probability_floor: Annotated[float, between(0, 1)] | None = None
    prior: Path | None = None
    seed: Annotated[int, whole(0)] | None = None
    groups: Annotated[Mapping[Name, GroupKeys], BeforeValidator(_group_tables)] = field(
        default_factory=lambda: {"all": GroupKeys(target_share=1.0)}
    )
    # Where `prior` was found and how the file spelled it, so that it is written back the same.
    prior_as_written: tuple[Path, str] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        self._check_menu()
        self._check_groups()
        self._check_money()

    @cached_property
    def menu(self) -> tuple[Offer, ...]:
        """The offers, each with its contact cost: amounts in rising order, others as listed."""
        if self.offers:
            offers = list(self.offers.values())
        else:
            offers = [Offer.of_amount(amount, str(self.payment)) for amount in self.amounts or ()]
        return tuple(
            replace(offer, contact_cost=self.contact_cost) if offer.contact_cost is None else offer
            for offer in offers
        )

    def offer_index(self, name: object) -> int:
        """Where an offer stands on the menu, given its name or, in the short form, its amount."""
        names = [offer.name for offer in self.menu]
        if self.amounts:
            with suppress(InputError):
                name = amount_text(money(name, "An amount"))  # 2.5 is called "2.50"
        if fold(name) not in map(fold, names):
            raise InputError(f"{name} is not among the study's offers. {suggestion(name, names)}")
        return list(map(fold, names)).index(fold(name))

    @property
    def reference_index(self) -> int:
        """The offer that the others are compared with."""
        return 0 if self.reference is None else self.offer_index(self.reference)

    @property
    def contrasts(self) -> list[tuple[int, int]]:
        """The pairs of offers that a report compares, by their places on the menu.

        Each is set against the reference. Plain amounts have an order, so each of them is also
        set against the next smaller one.
        """
        places, reference = range(len(self.menu)), self.reference_index
        pairs = [(place, reference) for place in places if place != reference]
        if self.amounts:
            pairs += [
                (place, place - 1) for place in places[1:] if reference not in (place, place - 1)
            ]
        return pairs

    @cached_property
    def offered(self) -> NDArray[np.bool_]:
        """Whether each offer is on each group's menu, (group, offer)."""
        table = np.zeros((len(self.groups), len(self.menu)), dtype=bool)
        for row, group in zip(table, self.groups.values(), strict=True):
            row[[self.offer_index(name) for name in group.own_menu] or slice(None)] = True
        return table

    @property
    def fixed_chances(self) -> NDArray[np.float64]:
        """The chances (group, offer) that never adapt. A group that adapts has a row of zeros."""
        table = self.offered * float(self.policy == "uniform")
        for row, group in zip(table, self.groups.values(), strict=True):
            for name, chance in (group.chances or {}).items():
                row[self.offer_index(name)] = chance
        totals = table.sum(axis=1, keepdims=True)
        return np.asarray(table / np.where(totals > 0, totals, 1))

    @property
    def shares(self) -> list[float]:
        """The groups' target shares, with any rounding taken out."""
        total = sum(group.target_share for group in self.groups.values())
        return [group.target_share / total for group in self.groups.values()]

    @property
    def targets(self) -> Targets:
        """What the sample is weighted to."""
        return Targets(np.array(self.shares))

    @property
    def bill_is_uncertain(self) -> bool:
        """Whether anything is paid per complete."""
        return any(map(self.cost_per_complete, self.menu))

    def cost_per_invitation(self, offer: Offer) -> Decimal:
        """What an offer on the menu costs whatever its result."""
        return (offer.contact_cost or Decimal(0)) + offer.prepaid

    def cost_per_complete(self, offer: Offer) -> Decimal:
        """What it costs on top of that if it is completed."""
        return self.completion_fee + offer.promised

    def without(self, names: Sequence[object]) -> Self:
        """The same study with some offers taken off every group's menu."""
        offered = self.offered.copy()
        offered[:, [self.offer_index(name) for name in names]] = False
        groups = {}
        for (name, group), row, chances in zip(
            self.groups.items(), offered, self.fixed_chances, strict=True
        ):
            if not row.any():
                raise InputError(f"That would leave group {name!r} with nothing to offer.")
            left = tuple(self.menu[place].name for place in np.flatnonzero(row))
            if group.chances:
                mix = dict(zip(left, chances[row] / chances[row].sum(), strict=True))
                groups[name] = replace(group, chances=mix)
            elif self.amounts:
                groups[name] = replace(group, amounts=tuple(map(Decimal, left)), offers=None)
            else:
                groups[name] = replace(group, offers=left)
        return replace(self, groups=groups)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a study file."""
        if kind := stored_kind(path):
            remedy = worded("", " `bayesbandit init` makes one.")
            raise InputError(f"{path} is a {kind}, not a study file.{remedy}")
        return cls.from_toml(read_text(path), Path(path).expanduser())

    @classmethod
    def from_toml(cls, text: str, source: Path) -> Self:
        """Read the text of a study file that lies at `source`."""
        keys = toml.keys_from(text, source)
        if isinstance(written := keys.get("prior"), str):
            keys["prior"] = source.parent / Path(written).expanduser()
            keys["prior_as_written"] = (keys["prior"], written)
        try:
            return cls(**keys)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def to_toml(self) -> str:
        """The text of a study file, with every key spelled out and explained."""
        found, written = self.prior_as_written or (None, None)
        return toml.text_from(
            vars(self) | {"prior": written if found == self.prior else self.prior}
        )

    def _check_menu(self) -> None:
        if self.offers and (self.amounts or self.payment):
            raise InputError("Give either [offers] tables, or amounts and payment, but not both.")
        absent = [key for key in ("amounts", "payment") if getattr(self, key) is None]
        if absent and not self.offers:
            raise InputError(f"{listing(absent)} must be set, unless there are [offers] tables.")
        if self.probability_floor is not None:
            name = f"probability_floor, with {len(self.menu)} offers,"
            number(self.probability_floor, name, 0, 1 / len(self.menu))
        if self.reference is not None:
            self._check_on_menu([self.reference], "reference")

    def _check_groups(self) -> None:
        total = sum(group.target_share for group in self.groups.values())
        if abs(total - 1) > 0.0101:
            raise InputError(f"The groups' target_share values sum to {total:g}, not 1.")
        for name, group in self.groups.items():
            if group.amounts and self.offers:
                raise InputError(f'Group {name!r} must list its menu by name: offers = ["..."].')
            self._check_on_menu(group.own_menu, f"group {name!r}")

    def _check_on_menu(self, names: Sequence[object], where: str) -> None:
        try:
            places = [self.offer_index(name) for name in names]
        except InputError as error:
            raise InputError(f"In {where}: {error}") from None
        if len(set(places)) < len(places):
            raise InputError(f"In {where}: an offer is listed twice.")

    def _check_money(self) -> None:
        if self.budget == 0:
            raise InputError("budget must be above zero.")
        if not self.bill_is_uncertain:
            return
        if self.overspend_risk is None:
            raise InputError(
                "The bill depends on who completes, so set overspend_risk: the accepted chance "
                "of passing the budget, such as 0.01, or 0 for a hard cap."
            )
        if self.overspend_risk == 0 and self.pay_late:
            raise InputError(
                "A hard cap (overspend_risk = 0) needs pay_late = false; otherwise any silent "
                "case could still claim its offer."
            )


def as_study(study: PathLike | Study) -> Study:
    """Take a study or the path of its file."""
    return study if isinstance(study, Study) else Study.load(study)
