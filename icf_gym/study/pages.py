"""The survey's pages. They work without a script, and nothing in them depends on the arm but the items."""

import re
import secrets
from typing import Any, NamedTuple

from icf_gym.errors import InputError, needs_extra
from icf_gym.study.database import UnavailableError
from icf_gym.study.design import ANSWERS
from icf_gym.study.participants import Participant, withdraw
from icf_gym.study.survey import Outcome, Study
from icf_gym.study.titles import title_and_details
from icf_gym.study.visit import Visit, new_token

with needs_extra("study"):
    from flask import Response, abort, current_app, make_response, redirect, render_template, request
    from flask.typing import ResponseReturnValue
    from werkzeug.exceptions import HTTPException

_COOKIE_SECONDS = 90 * 24 * 3600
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
        self._consent = re.split(r"\n\s*\n", study.database.settings["consent"].strip())

    def show(self, page: str = "") -> Response:
        """The page asked for, if it suits where the person is in the study; else the one that does."""
        visit = Visit.of(self._study, request.cookies, request.args)
        participant = None if visit.lacks_id else self._study.participant(visit.key)
        template, values = self._taking_part(participant, page) if participant else self._outside(visit, page)
        html = self._render(template, visit, participant=participant, **values)
        return self._remembering(visit, make_response(html))

    def submit(self) -> ResponseReturnValue:
        """Each post that is taken ends in a redirect, so that Back and reload never send it again."""
        visit, form = Visit.of(self._study, request.cookies, request.args), request.form
        is_forged = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_forged or not secrets.compare_digest(form.get("proof", "").encode(), visit.proof.encode()):
            abort(403)
        if "next_person" in form and self._study.recruiting.shared_computer:
            return self._remembering(Visit(new_token()), make_response(redirect("./", 303)))
        if visit.lacks_id:
            abort(403)
        notice: dict[str, Any] = {}
        if "consent" in form:
            notice = {} if self._study.join(visit.key, visit.panel_id) else {"_crowded": 1}
        elif not (participant := self._study.participant(visit.key)):
            abort(403)
        elif "withdraw" in form:
            withdraw(self._study.database, participant)
        elif not participant.has_withdrawn:
            notice = self._take_answers(participant)
        return ("", 204) if "draft" in form else redirect(visit.link(**notice), 303)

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

    def _outside(self, visit: Visit, page: str) -> tuple[str, dict[str, Any]]:
        if visit.lacks_id:
            return "id", {}
        if page == "declined":
            return "end", {"reason": "declined"}
        return ("end", {"reason": "full"}) if self._study.is_full() else ("consent", {})

    def _taking_part(self, participant: Participant, page: str) -> tuple[str, dict[str, Any]]:
        offer = self._study.offer(participant)
        if page == "consent":
            return "agreed", {}
        if page == "next-person" and self._study.recruiting.shared_computer:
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
            root="../" * (request.path.count("/") - 1),
            **values,
        )

    def _remembering(self, visit: Visit, response: Response) -> Response:
        # With no path given, a browser keeps the cookie to the page's own folder, wherever a proxy puts it.
        response.set_cookie(
            self._study.database.settings["cookie"],
            visit.token,
            _COOKIE_SECONDS,
            path=None,
            secure=self._is_secure,
            httponly=True,
            samesite="Lax",
        )
        return response
