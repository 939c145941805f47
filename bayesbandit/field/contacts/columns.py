"""Which of a frame's columns say how to reach someone, going by their headers and cells."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.names import fold
from bayesbandit.tables.table import Table, header_key

# What each column holds, by its header without spaces, punctuation or a trailing number.
_HEADERS = {
    "first name": "firstname givenname forename fname vorname prénom prenom nombre",
    "last name": "lastname surname familyname lname nachname nom apellido apellidos",
    "name": "name fullname contactname respondentname recipientname",
    "email": "email emailaddress contactemail recipientemail courriel correo "
    "emailadresse adresseemail correoelectrónico",
    "paypal": "paypal paypalemail paypaladdress paypalaccount",
    "phone": "phone phonenumber telephone telephonenumber tel mobile mobilenumber mobilephone "
    "cell cellphone homephone telefon téléphone teléfono",
    "street": "address addressline streetaddress mailingaddress postaladdress street "
    "housenumber apartment adresse anschrift strasse hausnummer dirección",
    "account": "prolificid prolificpid workerid",
    "place": "city town state province zip zipcode postcode postalcode country plz ort ville",
    "greeting": "salutation middlename anrede",
}
_HOLDS = {header: kind for kind, headers in _HEADERS.items() for header in headers.split()}

# The details that tell one person from another: those spread over columns, and those in one each.
_IN_SEVERAL_COLUMNS = {"name": ("first name", "last name", "name"), "address": ("street",)}
_IN_ONE_COLUMN = {
    "email": "e-mail address",
    "phone": "phone number",
    "paypal": "PayPal address",
    "account": "account",
}
_FEW_VALUES = 10


def what_it_holds(header: str) -> str | None:
    """The kind of contact detail that a header names; None for any other, maybe private, column."""
    return _HOLDS.get(re.sub(r"[\W_]+|\d$", "", fold(header)))


def detail_texts(table: Table, headers: Sequence[str]) -> NDArray[Any]:
    """For each row, the cells under some headers joined, without letter case or spaces."""
    texts = np.full(len(table), "", dtype=object)
    for column in map(table.glance, headers):
        texts += column.map(lambda text: fold(text).replace(" ", ""))
    return texts


def details_in(table: Table, named: Sequence[str]) -> dict[str, list[str]]:
    """The columns of each detail that tells people apart, by the detail's name.

    A column whose header names no detail counts if it holds e-mail addresses, or is `named` and has
    mostly distinct values. One of few values, such as a diagnosis, could be read back from its
    checksums.
    """
    headers = sorted(table.unique_headers, key=fold)
    details = {
        detail: [header for header in headers if what_it_holds(header) in kinds]
        for detail, kinds in _IN_SEVERAL_COLUMNS.items()
    }
    for kind, detail in _IN_ONE_COLUMN.items():
        for number, header in enumerate([h for h in headers if what_it_holds(h) == kind], 1):
            details[detail if number == 1 else f"{detail} {number}"] = [header]
    for header in [header for header in headers if not what_it_holds(header)]:
        cells = table.cells[header]
        is_distinct = header in named and cells.nunique() > max(len(cells) / 2, _FEW_VALUES)
        if is_distinct or _holds_emails(cells):
            details[header_key(header)] = [header]
    return {detail: columns for detail, columns in details.items() if columns}


def _holds_emails(cells: pd.Series) -> bool:
    return bool(cells.head(200).astype(str).str.fullmatch(r"\s*\S+@\S+\.\w+\s*").mean() > 0.5)


def payable_columns(frame: Table, headers: Iterable[str]) -> list[str]:
    """The columns among some that hold an e-mail address or an account to send a payment to."""
    return [
        name
        for name in headers
        if what_it_holds(name) in ("email", "paypal", "account") or _holds_emails(frame.cells[name])
    ]


def destinations(frame: Table, headers: Sequence[str]) -> list[str]:
    """The columns that could say where a payment goes, by e-mail, account or post."""
    return [*payable_columns(frame, headers), *(n for n in headers if what_it_holds(n) == "street")]
