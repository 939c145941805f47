"""The tables that commands hand out: join their contacts, and guard the files they replace."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.errors import InputError
from bayesbandit._util.files import PathLike, has_content
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.contacts import payout_services
from bayesbandit.field.contacts.columns import what_it_holds
from bayesbandit.field.contacts.contacts import Contacts
from bayesbandit.field.contacts.payout_services import Service
from bayesbandit.field.ledger import connection
from bayesbandit.tables.parse import values
from bayesbandit.tables.read import read_table
from bayesbandit.tables.table import Table, cell_text, header_key
from bayesbandit.tables.write import check_table_output, writing_table

# The columns that each kind of output always has.
_KINDS = {
    "payout": ["payout", "case_id", "amount", "currency"],
    "export of cases": ["case_id", "group", "batch", "offered_on", "window_closed"],
    "list of offers": ["case_id", "group", "amount", "batch", "probability"],
    "list of reminders": ["case_id", "group", "reminder", "reminded_on"],
    "contact list": ["Email", "ExternalDataReference", "amount"],
    "exported wave": ["wave", "batch", "group", "invited", "completed"],
}
_OFFERS = ("list of offers", "contact list")
_TAKE_CONTACTS = ("payout", "list of reminders", *_OFFERS)


def addressed(
    change: Change,
    rows: pd.DataFrame,
    contacts: Contacts | None,
    service: Service | None = None,
    remember: bool = True,
) -> pd.DataFrame:
    """Offers or a payout with their contact details, once those are checked against the ledger."""
    if contacts is not None:
        paid_by = (
            payout_services.recipient_column(service, contacts) if service and len(rows) else None
        )
        contacts.check(change.database, change.before, rows, remember, change.pending, paid_by)
    if service is not None:
        return payout_services.addressed(service, rows, contacts, change.before)
    if contacts is None:
        rows.attrs["ledger"] = str(change.path)  # so that `with_contacts` can check its frame
        return rows
    return contacts.joined_to(rows, change.pending)


def handed_out(
    change: Change,
    rows: pd.DataFrame,
    contacts: Contacts | None,
    out: PathLike | None,
    dry_run: bool,
) -> pd.DataFrame:
    """Offers or reminders with their contact details, written to any file once they are stored."""
    rows = addressed(change, rows, contacts)
    check_replaceable(out, rows, change.pending)
    change.settle()
    if out and not dry_run:
        with writing_table(rows, out):
            connection.commit_and_go_on(change.database)
    return rows


def check_replaceable(path: object, new: pd.DataFrame, yes: Consent) -> None:
    """Refuse to write a table over anything but an earlier output of its own kind."""
    if not isinstance(path, str | os.PathLike):  # the table goes to no file
        return
    file = check_table_output(path)
    if not has_content(file):
        return
    if payout_services.holds_a_payout(file):
        raise InputError(f"{file} holds a payout, and will not be replaced. Choose another name.")
    old, kind = _table_in(file), _output_kind(list(new))
    if old is None or _output_kind(list(old.cells)) != kind:
        confirm(yes, f"{file} exists, and is not an earlier {kind}.", "Replace it?")
        return
    if kind == "payout" and not _is_same_payout(old, new):
        raise InputError(
            f"{file} holds another payout, and will not be replaced. Choose another name."
        )
    written_again = set(map(header_key, new))
    added = [name for name in old.cells if header_key(name) not in written_again]
    if kind in _TAKE_CONTACTS:  # these came from the frame, and can be joined again
        added = [name for name in added if not what_it_holds(name)]
    if file.suffix.lower() == ".xlsx" and _sheets_in(file) > 1:
        confirm(yes, f"{file} has more than one sheet.", "Replace it?")
    elif kind == "exported wave" and len(old.column("wave").values) > 1:
        confirm(yes, f"{file} holds several waves.", "Replace it?")
    elif _is_another_day(old, new):
        confirm(yes, f"{file} holds another day's list.", "Replace it?")
    elif kind in _OFFERS and _is_another_batch(old, new):
        confirm(yes, f"{file} holds the offers of another batch.", "Replace it?")
    elif added:
        confirm(yes, f"{file} has columns that would be lost: {', '.join(added)}.", "Replace it?")


def _table_in(file: Path) -> Table | None:
    try:
        return read_table(file, [name for names in _KINDS.values() for name in names])
    except InputError:
        return None


def _sheets_in(workbook: Path) -> int:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(workbook) as book:
        return len(book.sheet_names)


def _output_kind(headers: Sequence[str]) -> str | None:
    present = set(map(header_key, headers))
    return next((k for k, names in _KINDS.items() if present >= set(map(header_key, names))), None)


def _is_another_batch(old: Table, new: pd.DataFrame) -> bool:
    """Whether a file holds other offers. A contact list has no batch, so its cases must tell."""

    def within(name: str) -> bool:
        return set(map(cell_text, old.glance(name).values)) <= set(map(cell_text, new[name]))

    marks = (
        ["batch"] if "ExternalDataReference" not in new else ["ExternalDataReference", "attempt"]
    )
    return not all(within(name) for name in marks if name in new and old.has(name))


def _is_another_day(old: Table, new: pd.DataFrame) -> bool:
    """Whether one of the two is a list of reminders, and the other is not that day's."""
    was = set(old.column("reminded_on").texts()) if old.has("reminded_on") else set()
    return bool(len(old)) and was != set(new.get("reminded_on", ()))


def _is_same_payout(old: Table, new: pd.DataFrame) -> bool:
    """Whether a file holds this very payout, or only a header and so no payout at all."""
    ids, numbers = values.ids(old.column("case_id")), old.column("payout").texts()
    return not len(old) or (numbers, set(ids)) == ([str(new.payout.iloc[0])], set(new.case_id))
