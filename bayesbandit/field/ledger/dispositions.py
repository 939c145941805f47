"""What can become of an offer, and the words and AAPOR codes that name it."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Mask
from bayesbandit._util.names import fold
from bayesbandit.tables.parse.values import MISSING, YES_NO, answer_key

type Disposition = tuple[int, str]  # an index into OUTCOMES, and a code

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
RETURNED, SCREENED_OUT = "returned", "screened out"
REVOKING = (REJECTED, RETURNED, SCREENED_OUT)  # what a submission can become after it was finished
# Why an arrival's complete does not count.
LATE, UNFUNDED = "after its hold", "no money free"

# Statuses as platforms word them, without spaces, and without a word such as "survey" or "e-mail".
_WORDINGS = {
    (COMPLETE, ""): "finished submitted approved awaitingreview pendingreview",
    (INELIGIBLE, ""): "noteligible overquota quotafull quotamet",
    (INELIGIBLE, SCREENED_OUT): "screenedout screenout disqualified",
    (PARTIAL, ""): "started inprogress active unfinished partiallycompleted partiallyfinished",
    (REFUSAL, ""): "refused refuse declined optedout optout unsubscribed",
    (REFUSAL, BREAK_OFF): "breakoff timedout abandoned sessionexpired",
    (REFUSAL, RETURNED): "returned",
    (OTHER, REJECTED): "rejected notapproved",
    (NON_CONTACT, ""): "nocontact",
    (UNDELIVERABLE, ""): "undelivered bounced bounce hardbounce emailfailed",
    (SILENT, ""): "sent delivered opened notstarted notresponded softbounce skippedasduplicate",
}
_WORDS = {name.replace("-", ""): (index, "") for index, name in enumerate(OUTCOMES)}
_WORDS |= {word: meaning for meaning, words in _WORDINGS.items() for word in words.split()}
_OF_A_REVIEW = {"approved", "awaitingreview", "rejected", "timedout"}
_ONLY_IN_A_REVIEW = {"returned", "active"}
_CODES = {
    "1.1": COMPLETE,
    "1.2": PARTIAL,
    "2.0": OTHER,
    "2.1": REFUSAL,
    "2.2": NON_CONTACT,
    "2.3": OTHER,
    "2.9": OTHER,
    "3.3": UNDELIVERABLE,
    "3.": UNKNOWN,
    "4.": INELIGIBLE,
}


def disposition(text: str) -> Disposition | None:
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
    word = _word(text)
    return _WORDS.get(word) or _WORDS.get(re.sub("survey|session|email", "", word))


def dispositions_among(texts: Sequence[str]) -> list[Disposition | None]:
    """What each of a column's distinct values names, judged beside the others.

    "Returned" is a reviewer's word only beside others of theirs: in a mail survey it may well mean
    a complete.
    """
    words = list(map(_word, texts))
    is_reviewed = not _OF_A_REVIEW.isdisjoint(words)
    return [
        disposition(text) if is_reviewed or word not in _ONLY_IN_A_REVIEW else None
        for text, word in zip(texts, words, strict=True)
    ]


def _word(text: str) -> str:
    return re.sub(r"[\s_\-–.]", "", fold(text))


def is_final(outcome: int) -> bool:
    """Whether an outcome ends an offer. Someone who is under way may yet complete."""
    return outcome not in (SILENT, UNKNOWN, NON_CONTACT, PARTIAL)


def still_open(outcomes: Any, codes: Any) -> Mask:
    """Which cases may get a follow-up. The others answered, said no, or cannot be reached."""
    return np.asarray(
        np.isin(outcomes, [SILENT, UNKNOWN, NON_CONTACT, PARTIAL]) | _broke_off(codes)
    )


def never_again(outcomes: Any, codes: Any) -> Mask:
    """Which cases are barred from a follow-up for good, even if a partial outranks that."""
    return np.asarray(np.isin(outcomes, [UNDELIVERABLE, OTHER, REFUSAL]) & ~_broke_off(codes))


def _broke_off(codes: Any) -> Mask:
    """Which codes mean a break-off, by that word or by AAPOR's number for it."""
    index, distinct = pd.factorize(np.asarray(codes, dtype=object))
    broke_off = [code.startswith((BREAK_OFF, "2.12")) for code in distinct]
    return np.asarray(np.array(broke_off, bool)[index])
