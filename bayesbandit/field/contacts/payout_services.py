"""A payout in the shape that a service takes: lines without a header, recipient first."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.errors import InputError, argument, command
from bayesbandit._util.names import listing, position
from bayesbandit.field.contacts.columns import what_it_holds
from bayesbandit.field.contacts.contacts import Contacts
from bayesbandit.field.ledger.state import StudyState

_REFERENCE_LENGTH = 30  # the most that PayPal takes
_WITHOUT_CENTS = ("HUF", "JPY", "TWD")
# PayPal's currencies, by the decimal mark that is written with them.
_PAYPAL_MARKS = {
    **dict.fromkeys(["AUD", "CAD", "CHF", "CNY", "GBP", "HKD", "ILS", "JPY", "MXN"], "."),
    **dict.fromkeys(["MYR", "NZD", "PHP", "SGD", "THB", "TWD", "USD"], "."),
    **dict.fromkeys(["BRL", "CZK", "DKK", "EUR", "HUF", "NOK", "PLN", "RUB", "SEK"], ","),
}
_FIRST_LINE = re.compile(rb'[^,\s]+,(\d+(\.\d\d)?|"\d+,\d\d")(,[A-Z]{3},bb\w+(,,PAYPAL)?)?\r?\n')


@dataclass(frozen=True)
class Service:
    """The format of a payment service's files."""

    name: str
    line: str  # a template
    held_in: tuple[str, ...]  # the kinds of contact column that can name a recipient, best first
    recipient: str  # a pattern. None that it allows needs quotes, or is a formula.
    recipient_is: str
    rows_a_file: int | None = None
    # The currencies that it takes, and their decimal marks. Empty if a line names no currency.
    marks: Mapping[str, str] = field(default_factory=dict)


_SERVICES = {
    "paypal": Service(
        name="PayPal",
        line="{recipient},{amount},{currency},{reference},,PAYPAL\n",  # no note, and the wallet
        held_in=("paypal", "email"),
        recipient=r"\w[\w.%+'-]*@[\w-]+(\.[\w-]+)+|[A-Z0-9]{13}",
        recipient_is="an e-mail address or a PayerID",
        rows_a_file=5000,
        marks=_PAYPAL_MARKS,
    ),
    "prolific": Service(
        name="Prolific",
        line="{recipient},{amount}\n",
        held_in=("account",),
        recipient=r"[A-Za-z0-9]{24}",
        recipient_is="a Prolific id",
    ),
}


def service_named(
    name: str | None, out: object, contacts: Contacts | None, dry_run: bool
) -> Service | None:
    if name is None:
        return None
    service = list(_SERVICES.values())[position(name, list(_SERVICES), "service")]
    is_text = isinstance(out, str | os.PathLike) and Path(out).suffix.lower() == ".csv"
    if not (is_text or dry_run):
        raise InputError(f"{service.name} takes a file: name a .csv with {argument('out')}.")
    if contacts and contacts.table.options.decimal == ".":  # as an account in Ireland may want
        return replace(service, marks=dict.fromkeys(service.marks, "."))
    return service


def addressed(
    service: Service, rows: pd.DataFrame, contacts: Contacts | None, state: StudyState
) -> pd.DataFrame:
    """A payout with each case's `recipient` and, if the service has one, its `reference`."""
    if rows.empty:
        return rows
    places = _decimal_places(state.study.currency)
    if odd := sorted({amount for amount in rows.amount if amount != round(amount, places)}):
        raise InputError(
            f"{service.name} cannot pay {listing(odd)} {state.study.currency} exactly."
        )
    if service.marks and state.study.currency not in service.marks:
        raise InputError(
            f"{service.name} does not pay in {state.study.currency!r}, only in "
            f"{', '.join(sorted(service.marks))}. Leave out {argument('service')}."
        )
    rows = rows.assign(recipient=_recipients(service, rows, contacts))
    if (bad := ~rows.recipient.str.fullmatch(service.recipient)).any():
        raise InputError(
            f"Nothing was paid: the frame lacks {service.recipient_is} for "
            f"{listing(rows.case_id[bad])}. Mend it, give those cases to {argument('leave_out')}, "
            f"or do without {argument('service')}."
        )
    if "{reference}" in service.line:
        # A case has one payment and at most one top-up, so a reference outlasts an undone payout.
        study = hashlib.sha256(state.designs.study_file.iloc[0].encode()).hexdigest()
        payments = rows.case_id + np.where(rows.get("top_up", 0), " top-up", "")
        digests = [hashlib.sha256(f"{study}{name}".encode()).hexdigest() for name in payments]
        rows["reference"] = [f"bb{digest}"[:_REFERENCE_LENGTH] for digest in digests]
    return rows


def confirm_fee(service: Service, state: StudyState, yes: Consent) -> None:
    """Both services bill the sender on top of a payout, which the budget must allow for."""
    if state.study.fee_percent is None:
        amend = command("Campaign.amend(fee_percent=...)", "field amend --fee-percent")
        confirm(
            yes,
            f"{service.name} charges a fee on top of a payout, and this study names none, so its "
            f"budget leaves that out. To count it, or to set it to 0, use {amend}.",
            "Pay without counting it?",
        )


def _decimal_places(currency: str) -> int:
    return 0 if currency in _WITHOUT_CENTS else 2


def _recipients(service: Service, rows: pd.DataFrame, contacts: Contacts | None) -> pd.Series:
    if contacts is None:
        if rows.case_id.str.fullmatch(service.recipient).all() and "account" in service.held_in:
            return rows.case_id.astype(object)
        raise InputError(
            f"{service.name} needs the frame, with {service.recipient_is} for each case."
        )
    column = recipient_column(service, contacts)
    return contacts.details(rows, [column])[column].astype(object)


def recipient_column(service: Service, contacts: Contacts) -> str:
    """The frame's one column that names whom a service is to pay."""
    filled = [name for name in contacts.copied if not contacts.table.column(name).blank().all()]
    usual = ([name for name in filled if what_it_holds(name) == kind] for kind in service.held_in)
    columns = contacts.named or next(filter(None, usual), [])
    if len(columns) != 1:
        raise InputError(
            f"Name the one column of {contacts.table.source} that holds {service.recipient_is} "
            f"with {argument('columns')}: {listing(columns or contacts.table.cells.columns)}."
        )
    return str(columns[0])


def render_files(
    service: Service, rows: pd.DataFrame, out: str | os.PathLike[str]
) -> dict[Path, bytes]:
    """A payout's files and their content. The first is `out`, and others are numbered after it."""
    currency = rows.currency.iloc[0]
    amounts = [
        _amount_cell(amount, currency, service.marks.get(currency)) for amount in rows.amount
    ]
    lines = [service.line.format_map(row) for row in rows.assign(amount=amounts).to_dict("records")]
    first, size = Path(out).expanduser(), service.rows_a_file or len(lines)
    files = {}
    for number, start in enumerate(range(0, len(lines), size), 1):
        file = first if number == 1 else first.with_stem(f"{first.stem}-part{number}")
        files[file] = "".join(lines[start : start + size]).encode()
    return files


def _amount_cell(amount: Decimal, currency: str, mark: str | None) -> str:
    text = f"{amount:.{_decimal_places(currency)}f}"
    if mark != ",":
        return text
    # The mark may depend on the sender's country too, and a whole amount needs none.
    return f"{amount:.0f}" if amount % 1 == 0 else f'"{text.replace(".", ",")}"'


def holds_a_payout(file: Path) -> bool:
    """Whether a file looks like one that was written for a service."""
    with file.open("rb") as stream:
        return bool(_FIRST_LINE.fullmatch(stream.readline(1000)))
