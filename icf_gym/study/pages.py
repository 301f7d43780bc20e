"""The survey's pages. They work without a script, and nothing in them depends on the arm but the items."""

import re
import secrets
from dataclasses import replace
from typing import Any, NamedTuple

from icf_gym.errors import InputError, needs_extra
from icf_gym.study.database import UnavailableError
from icf_gym.study.design import ANSWERS
from icf_gym.study.participants import Participant, holder_of_code, withdraw
from icf_gym.study.survey import Outcome, Study
from icf_gym.study.titles import title_and_details
from icf_gym.study.visit import Visit, new_token

with needs_extra("study"):
    from flask import Response, abort, current_app, make_response, redirect, render_template, request
    from flask.typing import ResponseReturnValue
    from werkzeug.exceptions import HTTPException

_COOKIE_SECONDS = 90 * 24 * 3600
_IDLE_SECONDS = 30 * 60  # after which a shared computer forgets someone who has walked away
# What the page after a post has to say, by its parameter. The underscore keeps clear of any id's name.
_NOTICES = {Outcome.INCOMPLETE: "_incomplete", Outcome.FIRST_ANSWERS_STAND: "_answered"}


class Card(NamedTuple):
    item: str
    title: str
    details: str
    answer: str | None = None


class Pages:
    def __init__(self, study: Study, is_secure: bool) -> None:
        self._study, self._is_secure = study, is_secure
        self._is_shared = study.recruiting.shared_computer
        self._consent = re.split(r"\n\s*\n", study.database.settings["consent"].strip())

    def show(self, page: str = "") -> Response:
        """The page asked for, if it suits where the person is in the study; else the one that does."""
        visit = Visit.of(self._study, request.cookies, request.args)
        if visit.has_left:  # a shared computer shows a last page once, and then starts the next person
            visit = visit.afresh()
        participant = self._participant(visit)
        if participant and self._is_shared:
            visit = replace(visit, panel_id=None)
        template, values = self._taking_part(participant, page) if participant else self._outside(visit, page)
        is_last = template in ("thanks", "end")
        if participant and is_last and self._is_shared:
            visit = replace(visit, has_left=True)
        text = self._render(template, visit, participant=participant, is_last=is_last, **values)
        response = make_response(text)
        if is_last and not participant and not visit.seat:  # nothing is kept of someone who doesn't take part
            response.delete_cookie(self._study.database.settings["cookie"], path=None)
            return response
        return self._remembering(visit, response, has_joined=participant is not None)

    def submit(self) -> ResponseReturnValue:
        """Each post that is taken ends in a redirect, so that Back and reload never send it again."""
        visit, form = Visit.of(self._study, request.cookies, request.args), request.form
        is_forged = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_forged or not secrets.compare_digest(form.get("proof", "").encode(), visit.proof.encode()):
            abort(403)
        if "next_person" in form and self._is_shared:
            return self._going_on(Visit(new_token()))
        if "code" in form and self._is_shared:
            return self._resume(visit, form["code"])
        if "consent" in form and not visit.lacks_id and not visit.has_left:
            return self._join(visit)
        participant = self._participant(visit)
        if participant is None:
            abort(403)
        if "withdraw" in form:
            withdraw(self._study.database, participant)
            return self._going_on(replace(visit, has_left=False))
        notice = {} if participant.has_withdrawn else self._take_answers(participant)
        return ("", 204) if "draft" in form else redirect(visit.link("", **notice), 303)

    def explain(self, error: HTTPException) -> ResponseReturnValue:
        cause = {403: "expired", 404: "not_found"}.get(error.code or 500, "failed")
        return self.problem(self._study.wording[cause]), error.code or 500

    def ask_to_retry(self, error: UnavailableError) -> ResponseReturnValue:
        """The page holds what was posted, so that trying again loses nothing."""
        current_app.logger.error(error)
        return self.problem(self._study.wording["unavailable"], unsent=request.form), 503

    def problem(self, message: str, **values: Any) -> str:
        visit = Visit.of(self._study, {}, request.args)  # without cookies, it needs no database
        return self._render("problem", visit, message=message, **values)

    def _participant(self, visit: Visit) -> Participant | None:
        by_key = None if visit.lacks_id else self._study.participant(visit.key)
        if not self._is_shared:
            return by_key
        if not visit.seat:
            return None if visit.id_parameter else by_key
        seated = holder_of_code(self._study.database, visit.seat)
        return None if visit.panel_id and by_key != seated else seated

    def _join(self, visit: Visit) -> Response:
        if not self._study.join(visit.key, visit.panel_id, visit.own_code):
            return self._going_on(visit, _crowded=1)
        participant = self._study.participant(visit.key)
        if self._is_shared and visit.panel_id and participant and participant.code == visit.own_code:
            visit = visit.seating(participant)
        return self._going_on(visit)

    def _resume(self, visit: Visit, code: str) -> Response:
        participant = holder_of_code(self._study.database, code)
        if participant is None:
            return self._going_on(visit, "resume", _unknown=1)
        return self._going_on(visit.seating(participant))

    def _going_on(self, visit: Visit, page: str = "", **notice: int) -> Response:
        return self._remembering(visit, make_response(redirect(visit.link(page, **notice), 303)), False)

    def _outside(self, visit: Visit, page: str) -> tuple[str, dict[str, Any]]:
        is_taken = visit.panel_id and self._study.participant(visit.key)
        if self._is_shared and (is_taken or page == "resume"):
            return "resume", {}
        if page == "declined":
            return "end", {"reason": "declined"}
        if visit.lacks_id:
            return "id", {}
        return ("end", {"reason": "full"}) if self._study.is_full() else ("consent", {})

    def _taking_part(self, participant: Participant, page: str) -> tuple[str, dict[str, Any]]:
        offer = self._study.offer(participant)
        if page == "consent":
            return "agreed", {}
        if page == "next-person" and self._is_shared:
            return "confirm", {"step": "next_person"}
        if offer is None:
            return "end", {"reason": "withdrawn"}
        if page == "withdraw":
            return "confirm", {"step": "withdraw"}
        if not offer:
            return "thanks", {"cards": [self._card(str(item)) for item, _ in self._study.picks(participant)]}
        cards = [self._card(row.item, row.answer) for row in offer]
        is_refused = request.args.get("_incomplete", type=int) == offer[0].round
        missing = [card for card in cards if is_refused and not card.answer]
        return "round", {"number": offer[0].round, "cards": cards, "missing": missing, "answers": ANSWERS}

    def _take_answers(self, participant: Participant) -> dict[str, int]:
        form, number = request.form, request.form.get("round", 0, int)
        answers = {name.removeprefix("item-"): form[name] for name in form if name.startswith("item-")}
        try:
            outcome = self._study.answer(participant, number, answers, is_draft="draft" in form)
        except InputError:
            abort(400)
        return {_NOTICES[outcome]: number} if outcome in _NOTICES else {}

    def _card(self, item: str, answer: str | None = None) -> Card:
        return Card(item, *title_and_details(self._study.ratings, item), answer)

    def _render(self, template: str, visit: Visit, **values: Any) -> str:
        return render_template(
            f"{template}.html",
            study=self._study,
            words=self._study.wording,
            consent=self._consent,
            visit=visit,
            is_shared=self._is_shared,
            root="../" * (request.path.count("/") - 1),
            **values,
        )

    def _remembering(self, visit: Visit, response: Response, has_joined: bool) -> Response:
        seconds = _IDLE_SECONDS if self._is_shared else _COOKIE_SECONDS
        # With no path given, a browser keeps the cookie to the page's own folder, wherever a proxy puts it.
        response.set_cookie(
            self._study.database.settings["cookie"],
            visit.cookie,
            seconds if has_joined else None,  # until then, only for as long as the browser is open
            path=None,
            secure=self._is_secure,
            httponly=True,
            samesite="Lax",
        )
        return response
