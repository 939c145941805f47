"""The words of the page that asks arrivals their groups, and where it sends them."""

from collections.abc import Mapping
from dataclasses import field
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from bayesbandit._util.errors import InputError
from bayesbandit._util.validation import Name, validated


def _address(text: str) -> str:
    parts = urlsplit(text := text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError(f"survey_url must be an address that starts with https://, not {text!r}.")
    return text


def _with_amount(text: str) -> str:
    if "{amount}" not in text:
        raise InputError("offered must have {amount} in it, where the offer is to stand.")
    return text


@validated
class EntryPage:
    """The keys under ``[entry_page]``. Those not listed here are the page's sentences.

    Parameters
    ----------
    survey_url : str
    id_parameter : str
        The parameter of that address that gets the case id.
    forward : list of str
        Parameters of the entry link to pass on, such as a panel's own id.
    language : str
    questions, answers : dict
        The words for each group column, and for any level that should not be shown as it is.
    """

    survey_url: Annotated[str, AfterValidator(_address)]
    id_parameter: Name = "case_id"
    forward: tuple[Name, ...] = ()
    language: Name = "en"
    title: Name = "Take part in our survey"
    introduction: str = "First, a little about you."
    questions: Mapping[Name, Name] = field(default_factory=dict)
    answers: Mapping[Name, Name] = field(default_factory=dict)
    button: Name = "Continue"
    offered: Annotated[str, AfterValidator(_with_amount)] = (
        "We will pay you {amount} if you finish the survey within {minutes} minutes."
    )
    unpaid: str = "We would be glad of your answers. There is no payment for this survey."
    start: Name = "Start the survey"
    full: str = "Thank you for your interest. We have no place for you in this survey."
    paused: str = "Thank you for your interest. The survey is paused, so please come back later."
    closed: str = "Thank you for your interest. The survey has ended."
    expired: str = "Thank you for your interest. The time for this offer has passed."
    done: str = "Thank you for taking part."
    unanswered: str = "Please answer every question."
    no_cookie: str = (
        "This page needs a cookie to remember your offer. Please allow it and try again."
    )
    busy: str = "The survey is very busy just now. Please try again in a minute."
