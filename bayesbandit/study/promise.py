"""What the budget promise rests on, in the one sentence that status, plans and protocols give."""

from bayesbandit.study.study import Study


def risk_rests_on(study: Study) -> str:
    if not study.bill_is_uncertain:
        return "Everything is paid with the invitation, so the bill is known in advance."
    if study.overspend_risk == 0:
        return (
            "The hard cap holds the full amount for every open offer, and rests only on exports "
            "being whole and up to date."
        )
    if study.batches == 1 or (
        study.release and study.release_shares[0] == 1 and not study.follow_up
    ):
        return (
            "With one batch nothing is learned in time, so the risk rests wholly on the prior: "
            "if response is far higher than it allows, the budget will be passed."
        )
    sentences = []
    if study.release:
        sentences.append(
            "The cases in a release are invited even if response is far above the prior's."
        )
    sentences.append(
        "The risk rests on response not rising sharply from batch to batch, and on no large "
        "reminder going out once an offer's window has closed and its completes have died down."
    )
    if study.follow_up:
        sentences.append("The study's own follow-ups are allowed for.")
    return " ".join(sentences)
