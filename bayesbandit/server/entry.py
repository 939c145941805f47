"""The entry page, for surveys that cannot call out. Only its button's POST makes an offer.

A random cookie stands for the person, and the case id is a hash of it. So nobody can choose an id,
and the id in the survey's address does not give the cookie away.
"""

import hashlib
import math
import secrets
import time
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold
from bayesbandit.field.ledger.book import CLOSED, NO_OFFER, OPEN, PAUSED, Arrival
from bayesbandit.field.ledger.dispositions import is_final
from bayesbandit.field.live.session import Session
from bayesbandit.server.committer import Committer, Unavailable
from bayesbandit.server.guards import SMALL_BODY, Throttle, address_of, is_from_here
from bayesbandit.server.keys import matches
from bayesbandit.server.pages import page, set_cookie
from bayesbandit.study.entry_page import EntryPage
from bayesbandit.study.study import Study

# A person makes three requests. So one address, such as a campus, may bring 200 people at once and
# 200 a minute; and all together 2,000 at once and 4,000 a minute.
_FOR_ONE_ADDRESS, _FOR_ALL = (600, 10), (6000, 200)
_A_YEAR = 365 * 86_400

type View = dict[str, Any]


class Entrance:
    """Shows the questions, or what came of them."""

    def __init__(self, committer: Committer, study: Study) -> None:
        self._committer, self._words = committer, study.entry_page
        self._each, self._all = Throttle(*_FOR_ONE_ADDRESS), Throttle(*_FOR_ALL)
        self._cookie = f"arrival_{_hashed(study.seed)[:8]}"  # other studies may share the host
        self.route = Route("/", self.answer, methods=["GET", "POST"], max_body_size=SMALL_BODY)

    async def answer(self, request: Request) -> Response:
        if not (self._each.allows(address_of(request)) and self._all.allows()):
            return self._busy(429)
        cookie = request.cookies.get(self._cookie) or secrets.token_urlsafe()
        case_id, check = "e" + _hashed(cookie)[:20], _hashed(f"form {cookie}")
        form = None
        if request.method == "POST":
            async with request.form(max_files=0) as sent:
                form = dict(sent)
        is_sound = form is None or (matches(form.get("check"), check) and is_from_here(request))
        try:
            view = await self._committer.call(
                lambda session: self._view(session, request, case_id, form, is_sound)
            )
        except Unavailable:
            return self._busy(503)
        if view is None:
            raise HTTPException(404, "This study has no entry page. Its owner signs in at /owner.")
        if form is not None and view.pop("is_stored", False):
            return RedirectResponse(f"/?{request.url.query}".removesuffix("?"), 303)
        response = page("entry.html", check=check, **view)
        set_cookie(request, response, self._cookie, cookie, max_age=_A_YEAR, samesite="lax")
        return response

    def _busy(self, status_code: int) -> Response:
        if self._words is None:
            raise HTTPException(status_code)
        response = page("entry.html", status_code, words=self._words, said=self._words.busy)
        response.headers["Retry-After"] = "60"
        return response

    def _view(
        self, session: Session, request: Request, case_id: str, form: View | None, is_sound: bool
    ) -> View | None:
        self._words = words = session.state.study.entry_page
        if words is None:
            return None
        status, view = session.status_now, dict[str, Any](words=words)
        if form is not None and not is_sound:
            return view | _questions(session, words, form, words.no_cookie) | {"status_code": 403}
        if form is not None:
            columns = session.find_group.columns
            answers = {name: form.get(f"answer_{index}") for index, name in enumerate(columns)}
            try:
                session.find_group(answers)
            except InputError:
                return (
                    view | _questions(session, words, form, words.unanswered) | {"status_code": 400}
                )
            status = session.offer(case_id, answers, None, False).status
        if arrival := session.book.by_id.get(case_id):
            return view | _stored(session, words, request, case_id, arrival) | {"is_stored": True}
        if status == OPEN:
            return view | _questions(session, words, {}, None)
        return view | {"said": {PAUSED: words.paused, CLOSED: words.closed}[status]}


def _hashed(value: object) -> str:
    return hashlib.sha256(str(value).encode(errors="replace")).hexdigest()


def _questions(session: Session, words: EntryPage, form: View, problem: str | None) -> View:
    asked, shown = (
        {fold(k): v for k, v in table.items()} for table in (words.questions, words.answers)
    )
    groups = session.find_group
    questions = [
        (asked.get(fold(name), name), {level: shown.get(fold(level), level) for level in levels})
        for name, levels in zip(groups.columns, groups.levels, strict=True)
    ]
    return {"questions": questions, "form": form, "problem": problem}


def _stored(
    session: Session, words: EntryPage, request: Request, case_id: str, arrival: Arrival
) -> View:
    study, book = session.state.study, session.book
    if arrival.offer == NO_OFFER:
        return {"said": words.full}
    if is_final(arrival.outcome):
        return {"said": words.done}
    if (seconds := arrival.time + book.hold - time.time()) <= 0:
        return {"said": words.expired}
    offer, address = study.menu[arrival.offer], urlsplit(words.survey_url)
    said = words.offered.replace("{amount}", f"{amount_text(offer.promised)} {study.currency}")
    added = {
        name: request.query_params[name] for name in words.forward if name in request.query_params
    }
    added |= {"offer": offer.name} if study.offers else {}
    added[words.id_parameter] = case_id
    kept = [
        pair for pair in parse_qsl(address.query, keep_blank_values=True) if pair[0] not in added
    ]
    return {
        "said": said.replace("{minutes}", str(math.ceil(seconds / 60)))
        if offer.promised
        else words.unpaid,
        "survey": address._replace(query=urlencode([*kept, *added.items()])).geturl(),
    }
