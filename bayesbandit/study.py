"""The study file: a design, with its money as exact decimals."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, Self

from bayesbandit.display import amount_text
from bayesbandit.errors import InputError, fold, listing, number, position, suggestion, whole_number
from bayesbandit.files import PathLike, kind_of, read_text

MONEY_PLACES = 4
MAX_MONEY = 10**11
MAX_AMOUNTS = 50
MAX_GROUPS = 500
MAX_BATCHES = 400
MAX_CASES = 10_000_000
FIELD_POLICIES = ["thompson", "bayes-ucb", "uniform"]

_COMMENTS = {
    "currency": "The currency of all money below.",
    "budget": "All that may be spent: incentives, contact costs and fees.",
    "amounts": "The menu of incentives.",
    "payment": '"promised" is paid on completion, "prepaid" with the invitation.',
    "contact_cost": "The cost of one invitation, whatever its result.",
    "completion_fee": "Added for each complete, such as a platform's fee.",
    "overspend_risk": "The accepted chance that the final bill passes the budget. 0 is a hard cap.",
    "batches": "How many releases of offers there are.",
    "days_between_batches": "How far apart they are.",
    "response_window_days": "An offer made on day d takes completes through day d + window - 1.",
    "pay_late": "Whether completes after the window count and are owed. A hard cap needs false.",
    "policy": '"thompson", "bayes-ucb", or "uniform" for equal randomisation.',
    "probability_floor": "The least chance of each amount. It keeps the final comparison valid.",
    "prior": "From `bayesbandit prior`, relative to this file. Without one, priors are flat.",
    "seed": "The same seed and history give the same offers.",
}


def money(value: object, name: str) -> Decimal:
    """Return `value` as an exact sum of money, or say why it is not one."""
    try:
        exact = Decimal(str(value))
    except InvalidOperation:
        raise InputError(f"{name} must be a plain number such as 12.50, not {value!r}.") from None
    number(exact, name, 0, MAX_MONEY)
    if exact != round(exact, MONEY_PLACES):
        raise InputError(f"{name} is {value}; money has at most {MONEY_PLACES} decimal places.")
    return Decimal(amount_text(abs(exact)))


@dataclass(frozen=True)
class Group:
    """A group's share of the population, its cases in the frame, and its own menu, if any."""

    target_share: float
    cases: int | None = None
    amounts: tuple[Decimal, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Study:
    """The design of a field study. The attributes are the keys of the study file.

    `Study.load` reads one; ``dataclasses.replace`` makes a variant, checked afresh.
    """

    currency: str
    budget: Decimal
    amounts: tuple[Decimal, ...]
    payment: str
    contact_cost: Decimal
    completion_fee: Decimal = Decimal(0)
    overspend_risk: float | None = None
    batches: int
    days_between_batches: int
    response_window_days: int
    pay_late: bool = True
    policy: str = "thompson"
    probability_floor: float = 0.02
    prior: Path | None = None
    seed: int | None = None
    groups: Mapping[str, Group] = field(default_factory=lambda: {"all": Group(1.0)})

    def __post_init__(self) -> None:
        if not isinstance(self.currency, str) or not self.currency.strip():
            raise InputError('currency must be text such as "USD".')
        if not isinstance(self.pay_late, bool):
            raise InputError(f"pay_late must be true or false, unquoted, not {self.pay_late!r}.")
        menu, payments = _menu(self.amounts, "amounts"), ["prepaid", "promised"]
        checked: dict[str, Any] = {
            "currency": self.currency.strip().upper(),
            "amounts": menu,
            "payment": payments[position(self.payment, payments, "payment")],
            "policy": FIELD_POLICIES[position(self.policy, FIELD_POLICIES, "policy")],
            "probability_floor": number(
                self.probability_floor,
                f"probability_floor, with {len(menu)} amounts,",
                0,
                1 / len(menu),
            ),
            "batches": whole_number(self.batches, "batches", 1, MAX_BATCHES),
            "groups": _groups(self.groups, menu),
        }
        for name in ("budget", "contact_cost", "completion_fee"):
            checked[name] = money(getattr(self, name), name)
        for name in ("days_between_batches", "response_window_days"):
            checked[name] = whole_number(getattr(self, name), name, 1, 730)
        if self.overspend_risk is not None:
            checked["overspend_risk"] = number(self.overspend_risk, "overspend_risk", 0, 0.5)
        if self.seed is not None:
            checked["seed"] = whole_number(self.seed, "seed")
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._check_money()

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

    @property
    def bill_is_uncertain(self) -> bool:
        """Whether anything is paid per complete."""
        return self.payment == "promised" or self.completion_fee > 0

    @property
    def shares(self) -> list[float]:
        """The groups' target shares, with any rounding taken out."""
        total = sum(group.target_share for group in self.groups.values())
        return [group.target_share / total for group in self.groups.values()]

    @property
    def offered(self) -> list[list[bool]]:
        """For each group, whether each amount is on its menu."""
        menus = [group.amounts or self.amounts for group in self.groups.values()]
        return [[amount in menu for amount in self.amounts] for menu in menus]

    def cost_per_invitation(self, amount: Decimal) -> Decimal:
        """What an offer costs whatever its result."""
        return self.contact_cost + amount * (self.payment == "prepaid")

    def cost_per_complete(self, amount: Decimal) -> Decimal:
        """What an offer costs on top of that if it is completed."""
        return self.completion_fee + amount * (self.payment == "promised")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a study file."""
        if kind := kind_of(path):
            raise InputError(f"{path} is a {kind}, not a study file. `bayesbandit init` makes one.")
        return cls.from_toml(read_text(path), Path(path).expanduser())

    @classmethod
    def from_toml(cls, text: str, source: Path) -> Self:
        """Read the text of a study file that lies at `source`."""
        try:
            keys = tomllib.loads(text, parse_float=Decimal)
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f'{source} is not a valid study file: {error}. Text needs straight "quotes", '
                "paths need / between folders, and numbers are written like 12000.50."
            ) from None
        try:
            needed = ["currency", "budget", "amounts", "payment", "contact_cost", "batches"]
            _check_keys(keys, cls, [*needed, "days_between_batches", "response_window_days"], "")
            if "prior" in keys:
                keys["prior"] = source.parent / Path(str(keys["prior"])).expanduser()
            return cls(**keys)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def to_toml(self) -> str:
        """The text of a study file, with every key spelled out and explained."""
        lines = []
        for key, comment in _COMMENTS.items():
            value = getattr(self, key)
            lines += [f"# {comment}", f"# {key} =" if value is None else f"{key} = {_toml(value)}"]
        lines += ["", "# Each group: its share of the population, and its cases in the frame."]
        lines += ["# A group may have its own, shorter list of amounts."]
        for name, group in self.groups.items():
            lines.append(f"[groups.{_toml(name)}]")
            lines += [f"{k} = {_toml(v)}" for k, v in vars(group).items() if v is not None] + [""]
        return "\n".join(lines)


def _toml(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, Decimal):
        return amount_text(value)
    return json.dumps(value.as_posix() if isinstance(value, Path) else value, ensure_ascii=False)


def _check_keys(keys: Mapping[str, Any], kind: type, needed: list[str], where: str) -> None:
    known = [each.name for each in fields(kind)]
    for key in keys:
        if key not in known and where and key in _COMMENTS:
            raise InputError(f"{key} stands{where}; move it above the first [groups...] line.")
        if key not in known:
            raise InputError(f"Unknown key {key!r}{where}. {suggestion(key, known)}")
    if absent := [key for key in needed if key not in keys]:
        raise InputError(f"{listing(absent)} must be set{where}.")


def _menu(amounts: object, name: str) -> tuple[Decimal, ...]:
    if not isinstance(amounts, list | tuple) or not 1 <= len(amounts) <= MAX_AMOUNTS:
        raise InputError(f"{name} must be a list of 1 to {MAX_AMOUNTS} amounts, like [0, 5, 10].")
    menu = sorted(money(amount, f"Each of {name}") for amount in amounts)
    if len(set(menu)) < len(menu):
        raise InputError(f"{name} holds an amount twice: {listing(menu)}.")
    return tuple(menu)


def _groups(given: object, menu: tuple[Decimal, ...]) -> dict[str, Group]:
    if not isinstance(given, Mapping) or not 1 <= len(given) <= MAX_GROUPS:
        raise InputError(f'Give 1 to {MAX_GROUPS} groups, each under [groups."its name"].')
    if len(set(filter(None, map(fold, given)))) < len(given):
        raise InputError("Each group needs a name of its own, beyond letter case and spacing.")
    groups = {" ".join(name.split()): _group(name, keys, menu) for name, keys in given.items()}
    total = sum(group.target_share for group in groups.values())
    if abs(total - 1) > 0.0101:
        raise InputError(f"The groups' target_share values sum to {total:g}, not 1.")
    return groups


def _group(name: str, given: object, menu: tuple[Decimal, ...]) -> Group:
    where = f" in group {name!r}"
    keys = vars(given) if isinstance(given, Group) else given
    if not isinstance(keys, Mapping) or re.search(r"[\x00-\x08\x7f]", name):
        raise InputError(f'Write group {name!r} as [groups."its name"] with a target_share.')
    _check_keys(keys, Group, ["target_share"], where)
    cases, own = keys.get("cases"), keys.get("amounts")
    if own is not None:
        own = _menu(own, f"amounts{where}")
        if extra := [amount for amount in own if amount not in menu]:
            raise InputError(
                f"The amount {listing(extra)}{where} is not among the study's amounts."
            )
    return Group(
        number(keys["target_share"], f"target_share{where}", 1e-6, 1),
        None if cases is None else whole_number(cases, f"cases{where}", 1, MAX_CASES),
        own,
    )
