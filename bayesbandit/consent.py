"""Steps that are more often a slip than meant. They are refused until the user confirms them."""

from collections.abc import Container

from bayesbandit.errors import InputError, argument

type Consent = bool | Container[str]  # to everything, to nothing, or to these very questions


class NeedsConfirmation(InputError):
    """A step looks like a slip, and nothing was changed. If it is meant, give ``yes=True``.

    Attributes
    ----------
    question : str
    """

    question: str


def confirm(yes: Consent, doubt: str, question: str = "Go ahead?") -> None:
    """Go on only with consent. The caller does any asking, so that no lock waits for an answer."""
    _ask(yes, f"{doubt} {question}")


def _ask(yes: Consent, asked: str) -> None:
    if not (asked in yes if isinstance(yes, Container) else yes):
        error = NeedsConfirmation(f"{asked} If so, repeat this with {argument('yes', True)}.")
        error.question = asked
        raise error


class Doubts:
    """Stands in for consent and gathers the questions, so that one yes covers nothing unseen."""

    def __init__(self) -> None:
        self.questions: list[str] = []

    def __contains__(self, question: object) -> bool:
        self.questions.append(str(question))
        return True

    def settle(self, yes: Consent) -> None:
        """Put them all to the user at once."""
        if self.questions:
            _ask(yes, "\n".join(self.questions))
