"""An offer: what a case is told that it will get."""

from collections.abc import Mapping
from dataclasses import field
from decimal import Decimal
from typing import Annotated, Self

from pydantic import PlainValidator

from bayesbandit._util.checks import number, whole_number
from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold
from bayesbandit._util.validation import AS_MONEY, Name, validated

PAYMENTS = ("prepaid", "promised")  # the parts of an offer, and so the timings of a lone amount


def _conditions(given: object) -> dict[str, str | float]:
    if not isinstance(given, Mapping):
        raise InputError('at must be a table, such as { mode = "mail", minutes = 10 }.')
    return {
        str(name): str(value) if isinstance(value, str | bool) else number(value, f"{name} in at")
        for name, value in given.items()
    }


def _reminder_count(given: object) -> int:
    if isinstance(given, list | tuple):
        raise InputError(
            "reminders is here a number: how many of the study's this offer gets. The study's own "
            "reminders = [] belongs above the first [...] line."
        )
    return whole_number(given, "reminders", 0)


@validated
class Offer:
    """One entry of a study's menu.

    Parameters
    ----------
    name : str
    prepaid : Decimal
        Sent with the invitation.
    promised : Decimal
        Paid on completion.
    contact_cost : Decimal, optional
        The cost of one invitation, if not the study's.
    reminders : int, optional
        It gets only the first so many of the study's reminders.
    at : dict
        The offer's conditions, such as its mode or length, named as the fit's covariates are.

    Examples
    --------
    >>> Offer(name="by mail", prepaid=2, promised=10, at={"mode": "mail"}).amount
    Decimal('12')
    """

    name: Name
    prepaid: Annotated[Decimal, AS_MONEY] = Decimal(0)
    promised: Annotated[Decimal, AS_MONEY] = Decimal(0)
    contact_cost: Annotated[Decimal, AS_MONEY] | None = None
    reminders: Annotated[int, PlainValidator(_reminder_count)] | None = None
    at: Annotated[Mapping[str, str | float], PlainValidator(_conditions)] = field(
        default_factory=dict
    )

    @classmethod
    def from_amount(cls, amount: Decimal, payment: str) -> Self:
        """The short form: one amount, which is also the offer's name."""
        return cls(name=amount_text(amount), **{payment: amount})  # type: ignore[arg-type]

    @property
    def amount(self) -> Decimal:
        """All that someone who completes will get."""
        return self.prepaid + self.promised

    @property
    def sent(self) -> Decimal:
        """The money that goes out with this offer."""
        return self.prepaid

    @property
    def let_pass(self) -> Decimal | None:
        """The promise that the case has already let pass. None for a first offer."""
        return None

    @property
    def parts(self) -> dict[str, Decimal]:
        """The parts that are above zero, by their names in `PAYMENTS`."""
        return {part: amount for part in PAYMENTS if (amount := getattr(self, part))}

    def looks_like(self, other: "Offer") -> bool:
        """Whether an invitation would say the same. Its name, costs and reminders do not show."""
        same_money = (self.parts, self.let_pass) == (other.parts, other.let_pass)
        return same_money and self.conditions == other.conditions

    @property
    def conditions(self) -> dict[str, str]:
        """`at`, without regard to letter case or spacing."""
        return {fold(name): fold(value) for name, value in self.at.items()}


@validated
class SecondOffer(Offer):
    """A follow-up to a case that stayed silent. `prepaid` and `reminders` are the first offer's.

    Parameters
    ----------
    earlier : Decimal
        The first offer's promise. `promised` replaces it.
    """

    earlier: Annotated[Decimal, AS_MONEY]

    @classmethod
    def after(cls, first: Offer, promised: Decimal, contact_cost: Decimal, reminders: int) -> Self:
        return cls(
            name=f"{first.name}, then {amount_text(promised)}",
            prepaid=first.prepaid,
            promised=promised,
            contact_cost=contact_cost,
            reminders=reminders or None,
            at=first.at,
            earlier=first.promised,
        )

    @property
    def sent(self) -> Decimal:
        return Decimal(0)

    @property
    def let_pass(self) -> Decimal:
        return self.earlier
