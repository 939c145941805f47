"""Steps that are more often a mistake than meant. They are refused until confirmed."""

from collections.abc import Container

from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError, argument

type Consent = bool | Container[str]  # to everything, to nothing, or to these very questions

WOULD_ASK = "The real command would ask: %s"


class NeedsConfirmation(InputError):
    """A step looks like a slip, and nothing was changed. If it is meant, give ``yes=True``.

    Passing a hard cap, or undoing a payout that was written, also needs the argument that the
    message names.

    Attributes
    ----------
    question : str
    """

    question: str


def confirm(yes: Consent, doubt: str, question: str = "Go ahead?") -> None:
    """Go on only with consent. The caller does any asking, so that no lock waits for an answer."""
    asked = f"{doubt} {question}"
    if not _agrees(yes, asked):
        raise _refusal(asked, [])


class PendingConfirmations:
    """Stands in for consent and gathers questions, so that one yes covers nothing unseen."""

    def __init__(self) -> None:
        self.questions: list[str] = []
        self._lacking: list[str] = []

    def __contains__(self, question: object) -> bool:
        self.questions.append(str(question))
        return True

    def insist(self, doubt: str, question: str, naming: str) -> None:
        """Add a question that no blanket yes answers. A script must add the argument `naming`."""
        confirm(self, doubt, question)
        self._lacking.append(naming)

    def settle(self, yes: Consent) -> None:
        """Put all the gathered questions to the user at once."""
        asked, is_blanket = "\n".join(self.questions), not isinstance(yes, Container)
        if asked and (not _agrees(yes, asked) or (is_blanket and self._lacking)):
            raise _refusal(asked, self._lacking)


class DryRunConsent:
    """Consents to everything in a dry run, and warns of what the real one would ask."""

    def __contains__(self, question: object) -> bool:
        log.warning(WOULD_ASK, question)
        return True


def _agrees(yes: Consent, asked: str) -> bool:
    return asked in yes if isinstance(yes, Container) else bool(yes)


def _refusal(asked: str, lacking: list[str]) -> NeedsConfirmation:
    needed = " and ".join([*lacking, argument("yes", True)])
    error = NeedsConfirmation(f"{asked} If so, repeat this with {needed}.")
    error.question = asked
    return error
