"""Money: exact decimals in files and accounts, whole numbers of a tiny unit in compiled code."""

from decimal import Decimal, InvalidOperation

from bayesbandit._util.checks import number
from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError

MONEY_PLACES = 4
MAX_MONEY = 10**11
MONEY_UNIT = 10**6  # compiled code counts millionths, so that its float sums are exact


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


def in_units(amount: Decimal | float) -> float:
    """A sum of money as compiled code takes it."""
    return float(round(amount * MONEY_UNIT))


def from_units(units: float) -> Decimal:
    """A forecast from compiled code, to the cent."""
    return Decimal(f"{units / MONEY_UNIT:.2f}")
