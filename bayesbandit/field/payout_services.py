"""A payout in the shape that a service takes: lines without a header, recipient first."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bayesbandit.errors import InputError, argument
from bayesbandit.field.contact_columns import what_it_holds
from bayesbandit.field.contacts import Contacts
from bayesbandit.field.state import StudyState
from bayesbandit.files import check_output, has_content, replacing
from bayesbandit.names import listing, position

_REFERENCE_LENGTH = 30  # the most that PayPal takes
_WITHOUT_CENTS = ("HUF", "JPY", "TWD")
_FIRST_LINE = re.compile(rb"[^,\s]+,\d+(\.\d\d)?(,[A-Z]{3},bb\w+)?\r?\n")


@dataclass(frozen=True)
class Service:
    name: str
    columns: tuple[str, ...]
    held_in: tuple[str, ...]  # the kinds of contact column that can name a recipient, best first
    recipient: str  # a pattern. None that it allows needs quotes, or is a formula.
    recipient_is: str
    rows_a_file: int | None = None


_SERVICES = {
    "paypal": Service(
        name="PayPal",
        columns=("recipient", "amount", "currency", "reference"),
        held_in=("paypal", "email"),
        recipient=r"\w[\w.%+'-]*@[\w-]+(\.[\w-]+)+|[A-Z0-9]{13}",
        recipient_is="an e-mail address or a PayerID",
        rows_a_file=5000,
    ),
    "prolific": Service(
        name="Prolific",
        columns=("recipient", "amount"),
        held_in=("account",),
        recipient=r"[A-Za-z0-9]{24}",
        recipient_is="a Prolific id",
    ),
}


def service_named(name: str | None, out: object, dry_run: bool = False) -> Service | None:
    if name is None:
        return None
    service = list(_SERVICES.values())[position(name, list(_SERVICES), "service")]
    is_text = isinstance(out, str | os.PathLike) and Path(out).suffix.lower() == ".csv"
    if not (is_text or dry_run):
        raise InputError(f"{service.name} takes a file: name a .csv with {argument('out')}.")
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
    if "currency" in service.columns and not re.fullmatch("[A-Z]{3}", state.study.currency):
        raise InputError(f"{service.name} needs a currency code, not {state.study.currency!r}.")
    rows = rows.assign(recipient=_recipients(service, rows, contacts))
    if (bad := ~rows.recipient.str.fullmatch(service.recipient)).any():
        raise InputError(
            f"Nothing was paid: the frame lacks {service.recipient_is} for "
            f"{listing(rows.case_id[bad])}. Mend it, or leave out {argument('service')}."
        )
    if "reference" in service.columns:
        # A case is paid once, so its reference stays the same even if its payout is undone.
        study = hashlib.sha256(state.designs.study_file.iloc[0].encode()).hexdigest()
        digests = [hashlib.sha256(f"{study}{case}".encode()).hexdigest() for case in rows.case_id]
        rows["reference"] = [f"bb{digest}"[:_REFERENCE_LENGTH] for digest in digests]
    return rows


def _decimal_places(currency: str) -> int:
    return 0 if currency in _WITHOUT_CENTS else 2


def _recipients(service: Service, rows: pd.DataFrame, contacts: Contacts | None) -> pd.Series:
    if contacts is None:
        if rows.case_id.str.fullmatch(service.recipient).all() and "account" in service.held_in:
            return rows.case_id.astype(object)
        raise InputError(
            f"{service.name} needs the frame, with {service.recipient_is} for each case."
        )
    usual = (
        [name for name in contacts.copied if what_it_holds(name) == kind]
        for kind in service.held_in
    )
    columns = contacts.named or next(filter(None, usual), [])
    if len(columns) != 1:
        raise InputError(
            f"Name the one column of {contacts.table.source} that holds {service.recipient_is} "
            f"with {argument('columns')}: {listing(columns or contacts.table.cells.columns)}."
        )
    return contacts.details_of(rows, columns)[columns[0]].astype(object)


def files_of(
    service: Service, rows: pd.DataFrame, out: str | os.PathLike[str]
) -> dict[Path, bytes]:
    """The first is `out`, and any others are numbered after it."""
    places = _decimal_places(rows.currency.iloc[0])
    cells = rows.assign(amount=[f"{amount:.{places}f}" for amount in rows.amount])
    lines = [",".join(row) + "\n" for row in cells[list(service.columns)].to_numpy()]
    first, size = Path(out).expanduser(), service.rows_a_file or len(lines)
    files = {}
    for number, start in enumerate(range(0, len(lines), size), 1):
        file = first if number == 1 else first.with_stem(f"{first.stem}-part{number}")
        files[file] = "".join(lines[start : start + size]).encode()
    return files


def check_nothing_is_lost(files: dict[Path, bytes]) -> None:
    for file, content in files.items():
        if has_content(check_output(file)) and file.read_bytes() != content:
            raise InputError(f"{file} exists, and will not be replaced. Choose another name.")


def holds_a_payout(file: Path) -> bool:
    """Whether a file looks like one that was written for a service."""
    with file.open("rb") as stream:
        return bool(_FIRST_LINE.fullmatch(stream.readline(1000)))


@contextmanager
def writing(files: dict[Path, bytes]) -> Iterator[Path]:
    """Give the first file's scratch copy. It is named last, so if it is there then all are."""
    with ExitStack() as stack:
        scratches = [stack.enter_context(replacing(file, private=True)) for file in files]
        for scratch, content in zip(scratches, files.values(), strict=True):
            scratch.write_bytes(content)
        yield scratches[0]
