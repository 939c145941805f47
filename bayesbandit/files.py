"""Open files safely: know what a file is, and never leave one half written."""

import numbers
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer

from bayesbandit.errors import InputError, argument

type PathLike = str | os.PathLike[str]

MAX_BYTES = 1_000_000_000
_SIGNATURES = {b"SQLite format 3\0": "ledger", b"\x89HDF\r\n\x1a\n": "fit"}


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


def stored_kind(path: PathLike) -> str | None:
    """Tell a ledger from a fit by its first bytes; None for anything else."""
    with existing(path).open("rb") as file:
        start = file.read(16)
    return next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), None)


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """Read a text file saved as UTF-8, UTF-16 or cp1252, or in the encoding given."""
    raw = within_size_limit(path).read_bytes()
    if encoding:
        try:
            return raw.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"Cannot read {path} as {encoding}: {error}.") from None
    # With three candidates there is no need to reject a decoding for looking untidy. Nor to rank
    # them by looks: mixed scripts in UTF-8 can look worse than their garbling in cp1252.
    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False
    )
    match = max(matches, key=lambda each: "utf_8" in each.could_be_from_charset, default=None)
    if match is None or "\0" in str(match):
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or cp1252. If it is a table in another "
            f"encoding, name that with {argument('encoding')}."
        )
    return str(match)


def check_output(path: PathLike, *inputs: PathLike | None) -> Path:
    """Refuse, before any work is done, an output that would destroy a ledger or an input."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{file} is a folder; give the name of a file to write.")
    if not file.parent.is_dir():
        raise InputError(f"Cannot write {file}: there is no folder {file.parent}.")
    if file.exists():
        if not file.is_file():
            raise InputError(f"{file} is not an ordinary file; choose another name.")
        if stored_kind(file) == "ledger":
            raise InputError(f"{file} is a ledger and will not be overwritten.")
        if any(source and Path(source).exists() and file.samefile(source) for source in inputs):
            raise InputError(f"{file} is an input of this command; choose another name to write.")
    return file


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path that becomes `path` only if the block ends well."""
    file = check_output(path).resolve()
    scratch = file.with_name(f".{uuid.uuid4().hex}{file.suffix}")
    try:
        yield scratch
        if file.exists():
            scratch.chmod(file.stat().st_mode)  # a private file stays private
        scratch.replace(file)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        scratch.unlink(missing_ok=True)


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
