"""The design of a study, with its money as exact decimals."""

import os
import zoneinfo
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import field, replace
from decimal import ROUND_UP, Decimal
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, StrictBool, model_validator
from pydantic_core import ArgsKwargs

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError, worded
from bayesbandit._util.files import PathLike, read_text, stored_kind
from bayesbandit._util.money import MONEY_PLACES, money
from bayesbandit._util.names import fold, position, suggestion
from bayesbandit._util.validation import (
    AS_MONEY,
    AS_PERCENT,
    Name,
    between,
    one_of,
    validated,
    whole,
)
from bayesbandit.study import toml
from bayesbandit.study.consistency import check_consistency
from bayesbandit.study.entry_page import EntryPage
from bayesbandit.study.offers import PAYMENTS, Offer, SecondOffer
from bayesbandit.study.reminders import Reminder, Reminders
from bayesbandit.study.sections import (
    MAX_DAYS,
    MAX_OFFERS,
    ROUNDING,
    Amounts,
    Arrivals,
    FollowUp,
    GroupKeys,
    Margins,
    Release,
)

MAX_GROUPS = 500
MAX_BATCHES = 400
POLICIES = ("thompson", "bayes-ucb", "uniform")  # the rules that a study file may name
_PATH_KEYS = ("prior", "frame")


def _check_tables(given: Any, kind: str, most: int) -> Any:
    if not isinstance(given, Mapping) or not 1 <= len(given) <= most:
        raise InputError(f'Give 1 to {most} {kind}s, each under [{kind}s."its name"].')
    if len(set(map(fold, given))) < len(given):
        raise InputError(f"Each {kind} needs a name of its own, beyond letter case and spacing.")
    return given


def _group_tables(given: Any) -> Any:
    return given if given == {} else _check_tables(given, "group", MAX_GROUPS)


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


@cache  # listing them reads hundreds of files, and each amendment of a study is checked afresh
def timezone_named(name: str) -> str:
    known = sorted(zoneinfo.available_timezones())
    return known[position(name.strip().replace(" ", "_"), known, "timezone")]


@validated
class Study:
    """The design of a field study. The attributes are the keys of the study file.

    `Study.load` reads one; ``dataclasses.replace`` makes a variant, checked afresh. However the
    offers were written, `menu` has them as `Offer` objects. A study with margins or a frame need
    not list its groups; they are then found in the frame. A study of `arrivals` has no frame, and
    no schedule: the three keys of one are all 1.
    """

    TABLES: ClassVar = {"groups": GroupKeys, "offers": Offer}
    SECTIONS: ClassVar = {"follow_up": FollowUp, "arrivals": Arrivals, "entry_page": EntryPage}

    currency: Annotated[str, AfterValidator(_currency)]
    budget: Annotated[Decimal, AS_MONEY]
    amounts: Amounts | None = None
    payment: Annotated[str, one_of(*PAYMENTS)] | None = None
    offers: Annotated[Mapping[Name, Offer], BeforeValidator(_offer_tables)] | None = None
    reference: Name | None = None
    contact_cost: Annotated[Decimal, AS_MONEY]
    completion_fee: Annotated[Decimal, AS_MONEY] = Decimal(0)
    fee_percent: Annotated[Decimal, AS_PERCENT] | None = None
    overspend_risk: Annotated[float, between(0, 0.5)] | None = None
    batches: Annotated[int, whole(1, MAX_BATCHES)]
    days_between_batches: Annotated[int, whole(1, MAX_DAYS)]
    response_window_days: Annotated[int, whole(1, MAX_DAYS)]
    release: Release | None = None
    pay_late: StrictBool = True
    timezone: Annotated[str, AfterValidator(timezone_named)] | None = None
    median_days_to_complete: Annotated[float, between(0, 365)] | None = None
    policy: Annotated[str, one_of(*POLICIES)] = "thompson"
    probability_floor: Annotated[float, between(0, 1)] | None = None
    prior: Path | None = None
    frame: Path | None = None
    group_columns: tuple[Name, ...] | None = None
    weight: Name | None = None
    household: Name | None = None
    seed: Annotated[int, whole(0)] | None = None
    arrivals: Arrivals | None = None
    entry_page: EntryPage | None = None
    reminders: Reminders | None = None
    follow_up: FollowUp | None = None
    margins: Margins | None = None
    groups: Annotated[Mapping[Name, GroupKeys], BeforeValidator(_group_tables)] = field(
        default_factory=dict
    )
    # How the file spelled each path that it names, so that it is written back the same.
    as_written: Mapping[Path, str] = field(default_factory=dict, compare=False, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_arrivals(cls, given: ArgsKwargs) -> ArgsKwargs:
        keys = given.kwargs or {}
        if keys.get("arrivals") is None:
            return given
        if keys.get("entry_page") and isinstance(keys["arrivals"], Mapping):
            # A survey behind that page usually cannot report, and its holds must not just lapse.
            keys = keys | {"arrivals": {"outcomes": "export", **keys["arrivals"]}}
        return ArgsKwargs((), dict.fromkeys(toml.SCHEDULE, 1) | keys)

    def __post_init__(self) -> None:
        if not (self.groups or self.margins or self.frame):
            object.__setattr__(self, "groups", {"all": GroupKeys(target_share=1.0)})
        check_consistency(self)

    @cached_property
    def menu(self) -> tuple[Offer, ...]:
        """The offers, each with its contact cost: amounts in rising order, others as listed."""
        if self.offers:
            offers = list(self.offers.values())
        else:
            offers = [Offer.from_amount(amount, str(self.payment)) for amount in self.amounts or ()]
        return tuple(
            replace(offer, contact_cost=self.contact_cost) if offer.contact_cost is None else offer
            for offer in offers
        )

    @cached_property
    def all_offers(self) -> tuple[Offer, ...]:
        """The menu, and then each follow-up to each offer on it."""
        if not self.follow_up:
            return self.menu
        cost = self.follow_up.contact_cost
        cost = self.contact_cost if cost is None else cost
        return self.menu + tuple(
            SecondOffer.after(
                self.menu[first], amount, cost, len(self.reminders_of(self.menu[first]))
            )
            for first, amount in self._raises
        )

    @property
    def follows(self) -> Ints:
        """For each of `all_offers`, the index of the offer that it follows; −1 on the menu."""
        return np.array([-1] * len(self.menu) + [first for first, _ in self._raises], np.int64)

    @property
    def attempts(self) -> Ints:
        """For each of `all_offers`, 1 on the menu and 2 for a follow-up."""
        return np.where(self.follows < 0, 1, 2)

    @property
    def _raises(self) -> list[tuple[int, Decimal]]:
        """Each follow-up: the index of its first offer on the menu, and the new promise."""
        amounts = self.follow_up.amounts if self.follow_up else ()
        return [
            (first, amount)
            for first, offer in enumerate(self.menu)
            for amount in amounts
            if amount >= offer.promised
        ]

    @property
    def batches_until_follow_up(self) -> int:
        """On schedule, how many batches after a first offer its window has closed."""
        return -(-self.response_window_days // self.days_between_batches)

    @property
    def release_shares(self) -> Floats:
        """The shares in `release`, with any rounding taken out of those that sum to 1."""
        shares = np.array(self.release or (), dtype=float)
        return shares / shares.sum() if shares.sum() >= 1 - ROUNDING else shares

    def offer_index(self, name: object) -> int:
        """Where an offer stands on the menu, given its name or, in the short form, its amount."""
        names = [offer.name for offer in self.menu]
        if self.amounts:
            with suppress(InputError):
                name = amount_text(money(name, "An amount"))  # 2.5 is called "2.50"
        if name in names:  # plans ask for thousands, spelled as they are here
            return names.index(str(name))
        if fold(name) not in map(fold, names):
            raise InputError(f"{name} is not among the study's offers. {suggestion(name, names)}")
        return list(map(fold, names)).index(fold(name))

    @property
    def reference_index(self) -> int:
        """The offer that the others are compared with."""
        return 0 if self.reference is None else self.offer_index(self.reference)

    @property
    def contrasts(self) -> list[tuple[int, int]]:
        """The pairs of offers that a report compares, by their indices on the menu.

        Each is set against the reference. Plain amounts have an order, so each of them is also
        set against the next smaller one.
        """
        indices, reference = range(len(self.menu)), self.reference_index
        pairs = [(index, reference) for index in indices if index != reference]
        if self.amounts:
            steps = zip(indices[1:], indices, strict=False)
            pairs += [step for step in steps if reference not in step]
        return pairs

    @cached_property
    def offered(self) -> Mask:
        """Whether each group may get each of `all_offers`, (group, offer)."""
        table = np.zeros((len(self.groups), len(self.all_offers)), dtype=bool)
        firsts, raised_to = len(self.menu), [amount for _, amount in self._raises]
        for row, group in zip(table, self.groups.values(), strict=True):
            row[[self.offer_index(name) for name in group.limited_to] or slice(firsts)] = True
            allowed = self.follow_up_amounts(group)
            row[firsts:] = [amount in allowed for amount in raised_to]
        return table

    @cached_property
    def in_use(self) -> tuple[Offer, ...]:
        """The offers and follow-ups that some group can get. A follow-up needs its first offer."""
        reachable = self.offered & (self.offered[:, self.follows] | (self.follows < 0))
        return tuple(self.all_offers[index] for index in np.flatnonzero(reachable.any(axis=0)))

    def follow_up_amounts(self, group: GroupKeys) -> tuple[Decimal, ...]:
        """The follow-up amounts that a group may get. A cap on its first offers caps these too."""
        amounts = self.follow_up.amounts if self.follow_up else ()
        if group.follow_up is not None:
            return group.follow_up
        menu = [self.menu[self.offer_index(name)] for name in group.limited_to] or self.menu
        cap, most = max(offer.promised for offer in menu), max(offer.amount for offer in menu)
        capped = any(offer.promised > cap or offer.amount > most for offer in self.menu)
        return tuple(amount for amount in amounts if amount <= cap or not capped)

    @property
    def fixed_chances(self) -> Floats:
        """The chances (group, offer) that never adapt. Those that adapt are zeros."""
        table = self.offered * float(self.policy == "uniform")
        for row, group in zip(table, self.groups.values(), strict=True):
            if group.chances:
                row[: len(self.menu)] = 0
            for name, chance in (group.chances or {}).items():
                row[self.offer_index(name)] = chance
        totals = table @ (self.follows[:, None] == self.follows)  # over the offers of one choice
        return np.asarray(table / np.where(totals > 0, totals, 1))

    @property
    def never_adapts(self) -> bool:
        """Whether the chances of the first offers are fixed, in every group that is listed."""
        return self.policy == "uniform" or all(group.chances for group in self.groups.values())

    @property
    def has_one_decision(self) -> bool:
        """Whether all its offers go out in one batch, so that none can learn from another."""
        if self.arrivals or self.follow_up:
            return False
        return self.batches == 1 or bool((self.release_shares > 1 - 1e-9).any())

    @property
    def adapts(self) -> bool:
        """Whether the chances of its offers follow the outcomes."""
        return not (self.never_adapts or self.has_one_decision)

    @property
    def pays_per_complete(self) -> bool:
        return any(map(self.cost_per_complete, self.all_offers))

    @property
    def bill_is_uncertain(self) -> bool:
        """Whether it depends on who completes."""
        return self.pays_per_complete or any(map(self.cost_of_reminders, self.menu))

    @property
    def holds_for_a_reminder(self) -> bool:
        """Whether a reminder that the study does not mention could add to its bill unforeseen."""
        unsaid = self.reminders is None and not self.arrivals
        return unsaid and self.pay_late and self.pays_per_complete

    @property
    def contacts_again(self) -> bool:
        """Whether a case that stays silent may hear from the study again."""
        return bool(self.follow_up or self.reminders)

    @property
    def has_hard_cap(self) -> bool:
        """Whether the budget is to hold for certain, and not only with some chance."""
        return bool(self.arrivals) or not (self.overspend_risk and self.bill_is_uncertain)

    def cost_per_invitation(self, offer: Offer) -> Decimal:
        """What one of `all_offers` costs whatever its result."""
        return (offer.contact_cost or Decimal(0)) + offer.sent

    def cost_per_complete(self, offer: Offer) -> Decimal:
        """What an offer costs, beyond its invitation, if it is completed."""
        return offer.promised + self.completion_fee + self.service_fee(offer)

    def service_fee(self, offer: Offer) -> Decimal:
        """`fee_percent` of an offer's promise."""
        fee = offer.promised * (self.fee_percent or 0) / 100
        return Decimal(amount_text(fee.quantize(Decimal(10) ** -MONEY_PLACES, ROUND_UP)))

    def reminders_of(self, offer: Offer) -> tuple[Reminder, ...]:
        """Those that one of `all_offers` is followed by. A follow-up has none."""
        return (self.reminders or ())[: offer.reminders if offer.let_pass is None else 0]

    def cost_of_reminders(self, offer: Offer) -> Decimal:
        """What they cost for a case that gets them all."""
        return sum((reminder.cost for reminder in self.reminders_of(offer)), Decimal(0))

    def most_cost(self, offer: Offer) -> Decimal:
        """What an offer costs if it is completed after its last reminder."""
        contacts = self.cost_per_invitation(offer) + self.cost_of_reminders(offer)
        return contacts + self.cost_per_complete(offer)

    @cached_property
    def gets_reminder(self) -> Mask:
        """Whether each of `all_offers` is followed by each reminder, (offer, reminder)."""
        counts = np.array([len(self.reminders_of(offer)) for offer in self.all_offers])
        return np.arange(len(self.reminders or ())) < counts[:, None]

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
        keys["as_written"] = {}
        for key in _PATH_KEYS:
            if isinstance(written := keys.get(key), str):
                keys[key] = source.parent / Path(written).expanduser()
                keys["as_written"][keys[key]] = written
        try:
            return cls(**keys)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def to_toml(self, folder: Path | None = None) -> str:
        """The text of a study file, with every key spelled out and explained.

        Paths are written as they were read or, for a file that goes into `folder`, from there.
        """
        keys = dict(vars(self))
        for key in filter(keys.get, _PATH_KEYS):
            path = keys[key]
            keys[key] = (
                Path(os.path.relpath(path, folder)) if folder else self.as_written.get(path, path)
            )
        return toml.text_from(keys)


def as_study(study: PathLike | Study) -> Study:
    """Take a study or the path of its file."""
    return study if isinstance(study, Study) else Study.load(study)
