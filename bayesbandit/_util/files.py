"""Open files safely: know what a file is, and never leave one half written."""

import codecs
import errno
import mmap
import numbers
import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

import charset_normalizer

from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.errors import DiskFullError, InputError

type PathLike = str | os.PathLike[str]

MAX_BYTES = 1_000_000_000
_FIT_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# What every file of each kind holds, in every release.
_MARKS = {
    "fit": b"bayesbandit_version",
    "prior": b'{"format": "bayesbandit prior"',
    "report": b"<footer>Made with bayesbandit",
}
OWNER_ONLY = 0o600
UNREADABLE = "\uffff"  # Unicode keeps this out of all real text
_MARKING = "bayesbandit.unreadable"
codecs.register_error(_MARKING, lambda error: (UNREADABLE, error.end))


def existing(path: PathLike) -> Path:
    """Return the path of a file that is there."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"{file} is a folder." if file.is_dir() else f"There is no file {file}.")
    return file


def within_size_limit(path: PathLike) -> Path:
    """Return the path of a file that is small enough to read whole."""
    file = existing(path)
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is larger than the limit of {MAX_BYTES / 1e9:g} GB.")
    return file


def has_content(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0


def sqlite_address(path: PurePath, options: str) -> str:
    """The URI of an absolute path. SQLite takes no host, so a network path stays in the path."""
    rooted = path.as_posix() if path.as_posix().startswith("/") else f"/{path.as_posix()}"
    return f"file://{quote(os.fsencode(rooted), safe='/:')}?{options}"


def stored_kind(path: PathLike) -> str | None:
    """Tell a ledger from a fit; None for anything else. Ask this before opening any user's file.

    Closing a file drops every lock that the process holds on it, in any thread. SQLite guards
    against that for its own connections, so only SQLite may ever open a ledger.
    """
    file = existing(path)
    address = sqlite_address(file.absolute(), "mode=ro&immutable=1")  # which waits for no lock
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            if database.execute("PRAGMA page_count").fetchone()[0]:
                return "ledger"
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_CORRUPT":  # or just in the middle of a change
            return "ledger"
    with file.open("rb") as stream:
        return "fit" if stream.read(len(_FIT_SIGNATURE)) == _FIT_SIGNATURE else None


def fit_or_ledger(path: PathLike) -> str:
    """The `stored_kind` of a file that must have one."""
    if (kind := stored_kind(path)) is None:
        raise InputError(f"{path} is neither a bayesbandit fit nor a ledger.")
    return kind


def read_text(path: PathLike) -> str:
    """Read a text file saved as UTF-8, UTF-16 or cp1252."""
    text = decoded(within_size_limit(path).read_bytes())
    if UNREADABLE in text or "\0" in text:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or cp1252.")
    return text


def decoded(raw: bytes, encoding: str | None = None) -> str:
    """Bytes as text, with UNREADABLE for any that the encoding has no character for."""
    return raw.decode(encoding or _likely_encoding(raw), _MARKING).removeprefix("\ufeff")


def _likely_encoding(raw: bytes) -> str:
    # With three candidates there is no need to reject a decoding for looking untidy. Nor to rank
    # them by looks: mixed scripts in UTF-8 can look worse than their garbling in cp1252.
    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False
    )
    match = max(matches, key=lambda found: "utf_8" in found.could_be_from_charset, default=None)
    return match.encoding if match else "utf_8"


def check_output(path: PathLike, *inputs: PathLike | None) -> Path:
    """Refuse, before any work is done, an output that would destroy a ledger or an input."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{file} is a folder; give the name of a file to write.")
    if not file.parent.is_dir():
        raise InputError(f"Cannot write {file}: there is no folder {file.parent}.")
    if not os.access(file.resolve().parent, os.W_OK):
        raise InputError(f"Cannot write {file}: you may not write in {file.resolve().parent}.")
    if file.exists():
        if not file.is_file():
            raise InputError(f"{file} is not an ordinary file; choose another name.")
        if stored_kind(file) == "ledger":
            raise InputError(f"{file} is a ledger and will not be overwritten.")
        if any(source and Path(source).exists() and file.samefile(source) for source in inputs):
            raise InputError(f"{file} is an input of this command; choose another name to write.")
    return file


def check_new(path: PathLike) -> Path:
    """Refuse an output that would replace any file at all."""
    if (file := check_output(path)).exists():
        raise InputError(f"{file} already exists and will not be overwritten. Choose another name.")
    return file


def check_replacing(path: PathLike, kind: str, yes: Consent) -> None:
    """Refuse to write a fit, a prior or a report over a file that is not one of its kind."""
    file = check_output(path)
    if has_content(file):
        with (
            file.open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            if content.find(_MARKS[kind]) >= 0:
                return
        confirm(yes, f"{file} exists, and is not an earlier {kind}.", "Replace it?")


@contextmanager
def replacing(path: PathLike, private: bool = False) -> Iterator[Path]:
    """Give a scratch path that becomes `path` only if the block ends well."""
    file = check_output(path).resolve()
    scratch = file.with_name(f".{uuid.uuid4().hex}{file.suffix}")
    try:
        scratch.touch(OWNER_ONLY if private or file.exists() else 0o666)
        yield scratch
        _flush(scratch, os.O_RDWR)  # or a power cut could leave the name on an empty file
        if file.exists() and not private:
            scratch.chmod(file.stat().st_mode)
        scratch.replace(file)
        with suppress(OSError):  # Windows and some network drives cannot flush a folder
            _flush(file.parent, os.O_RDONLY)
    except OSError as error:
        kind = DiskFullError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError
        raise kind(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        scratch.unlink(missing_ok=True)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text, all or nothing."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def check_format(source: object, kind: str, found: object, current: int) -> None:
    """Refuse a stored file whose format this release does not read. It reads every older one."""
    if not isinstance(found, numbers.Integral) or int(found) < 1:
        raise InputError(f"{source} is damaged: this {kind} has no valid format version.")
    if int(found) > current:
        raise InputError(
            f"{source} is a {kind} in a newer format (version {found}) than this bayesbandit "
            f"reads (version {current}). Upgrade bayesbandit."
        )
