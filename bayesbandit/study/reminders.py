"""Reminders: further contacts with the same offer, to cases that are still silent."""

from collections.abc import Mapping
from decimal import Decimal
from itertools import pairwise
from typing import Annotated, Any

from pydantic import PlainValidator

from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold
from bayesbandit._util.validation import AS_MONEY, Name, validated, whole

MAX_REMINDERS = 12
LAST_REMINDER_DAY = 120


@validated
class Reminder:
    """The keys under one ``[[reminders]]``.

    Parameters
    ----------
    day : int
        After the first offer.
    cost : Decimal
        For each case that it is sent to.
    name : str, optional
        Such as "postcard".

    Examples
    --------
    >>> Reminder(day=14, cost=1.10).label
    'day 14'
    """

    day: Annotated[int, whole(1, LAST_REMINDER_DAY)]
    cost: Annotated[Decimal, AS_MONEY]
    name: Name | None = None

    @property
    def label(self) -> str:
        """What lists and reports call it."""
        return self.name or f"day {self.day}"


def _sequence(given: object) -> tuple[Reminder, ...]:
    tables: list[Any] = list(given) if isinstance(given, list | tuple) else [None]
    if len(tables) > MAX_REMINDERS or not all(isinstance(t, Mapping | Reminder) for t in tables):
        raise InputError(
            f"Give up to {MAX_REMINDERS} reminders, each with a day and a cost under its own "
            "[[reminders]], in double brackets. For none, write reminders = []."
        )
    reminders = []
    for number, keys in enumerate(tables, 1):
        try:
            reminders.append(keys if isinstance(keys, Reminder) else Reminder(**keys))
        except InputError as error:
            raise InputError(f"In reminder {number}: {error}") from None
    reminders.sort(key=lambda reminder: reminder.day)
    for earlier, later in pairwise(reminders):
        if earlier.day == later.day:
            raise InputError(f"Two reminders are on day {later.day}. Make one of them.")
    if len({fold(reminder.label) for reminder in reminders}) < len(reminders):
        raise InputError("Each reminder needs a name of its own, or none.")
    return tuple(reminders)


Reminders = Annotated[tuple[Reminder, ...], PlainValidator(_sequence)]
