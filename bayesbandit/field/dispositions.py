"""What can become of an offer, and the words and AAPOR codes that name it."""

import re
from typing import Any

import numpy as np

from bayesbandit.arrays import Mask
from bayesbandit.names import fold
from bayesbandit.tables.values import MISSING, YES_NO, answer_key

# In rising order of what they tell. A case keeps the highest it has had, so imports can come in
# any order and any number of times.
OUTCOMES = [
    "silent",
    "unknown",
    "undeliverable",
    "non-contact",
    "other",
    "refusal",
    "partial",
    "ineligible",
    "complete",
]
SILENT, UNKNOWN, UNDELIVERABLE, NON_CONTACT, OTHER = range(5)
REFUSAL, PARTIAL, INELIGIBLE, COMPLETE = range(5, 9)

# In place of an AAPOR code.
REJECTED = "rejected"  # by a reviewer
BREAK_OFF = "break-off"  # AAPOR counts it as a refusal, but nobody has said no

_WORDS = {
    **{name.replace("-", ""): place for place, name in enumerate(OUTCOMES)},
    **dict.fromkeys(["refused", "refuse", "declined", "optedout", "optout"], REFUSAL),
    "nocontact": NON_CONTACT,
    **dict.fromkeys(["undelivered", "bounced"], UNDELIVERABLE),
    **dict.fromkeys(["noteligible", "screenedout"], INELIGIBLE),
}
_CODES = {
    "1.1": COMPLETE,
    "1.2": PARTIAL,
    "2.0": OTHER,
    "2.1": REFUSAL,
    "2.2": NON_CONTACT,
    "2.3": OTHER,
    "2.9": OTHER,
    "3.": UNKNOWN,
    "4.": INELIGIBLE,
}


def disposition(text: str) -> tuple[int, str] | None:
    """The outcome that a word or code names, and the code as written; None if it names none."""
    if fold(text) in MISSING:
        return SILENT, ""
    if (answer := YES_NO.get(answer_key(text))) is not None:
        return COMPLETE if answer else SILENT, ""
    if re.fullmatch(r"[1-4][.,]\d+", text):
        code = text.replace(",", ".")
        return next(
            ((outcome, code) for start, outcome in _CODES.items() if code.startswith(start)), None
        )
    word = re.sub(r"[\s_\-–]", "", fold(text))
    if word == "breakoff":
        return REFUSAL, BREAK_OFF
    return (_WORDS[word], "") if word in _WORDS else None


def still_open(outcomes: Any, codes: Any) -> Mask:
    """Who may get a follow-up. The others have answered, said no, or cannot be reached."""
    return np.asarray(
        np.isin(outcomes, [SILENT, UNKNOWN, NON_CONTACT, PARTIAL]) | (codes == BREAK_OFF)
    )


def never_again(outcomes: Any, codes: Any) -> Mask:
    """Who is barred from a follow-up for good, even where a partial outranks that."""
    return np.asarray(np.isin(outcomes, [UNDELIVERABLE, OTHER, REFUSAL]) & (codes != BREAK_OFF))
