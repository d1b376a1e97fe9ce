"""Prolific's API. A request is repeated only where a repeat can do no harm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
from django.conf import settings
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from annotate.recruiting.pay import whole_units

Json = dict[str, Any]
TIMEOUT_SECONDS = 20.0
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 10
PAGE_SIZE = 200

_trust = cache(httpx.create_ssl_context)  # reading the certificates takes longer than a request


class ProlificError(Exception):
    """Prolific could not be reached, or failed. What was asked may or may not have happened."""

    retry_after: int | None = None  # seconds, where it said how long to wait


class Refused(ProlificError):
    """Prolific said no, so nothing happened."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Submission(NamedTuple):
    id: str
    identity: str  # as an annotator's
    status: str
    # These come only with a submission that is asked for by itself.
    study_id: str = ""
    parent_study_id: str = ""  # in a quota or representative sample
    bonuses: tuple[int, ...] = ()  # in cents


class Prolific:
    def __init__(self, token: str, *, tries: int = 4, timeout: float | None = None) -> None:
        self._token, self._tries, self._timeout = token, tries, timeout or TIMEOUT_SECONDS

    def create_study(self, study: Json) -> str:
        return str(_field(self._call("POST", "studies/", json=study, repeatable=False), "id"))

    def update_study(self, study_id: str, changes: Json) -> None:
        self._call("PATCH", f"studies/{quote(study_id, safe='')}/", json=changes)

    def currency(self, study_id: str) -> str:
        """A study's currency. Only its cost is sure to state it."""
        cost = self._call("GET", f"studies/{quote(study_id, safe='')}/cost/")
        return str(((cost.get("rewards") or {}).get("rewards") or {}).get("currency") or "")

    def study(self, study_id: str) -> Json:
        return self._call("GET", f"studies/{quote(study_id, safe='')}/")

    def transition(self, study_id: str, action: str) -> Json:
        """Publish, pause, start or stop a study."""
        path = f"studies/{quote(study_id, safe='')}/transition/"
        return self._call("POST", path, json={"action": action}, repeatable=False)

    def cost_cents(self, reward_cents: int, places: int) -> int:
        question = {"reward": reward_cents, "total_available_places": places}
        return round(_field(self._call("POST", "study-cost-calculator/", json=question), "total_cost"))

    def submission(self, submission_id: str) -> Submission:
        found = self._call("GET", f"submissions/{quote(submission_id, safe='')}/")
        return _submission(found, "participant")._replace(
            study_id=_field(found, "study_id"),
            parent_study_id=found.get("parent_study_id") or "",
            bonuses=tuple(map(round, found.get("bonus_payments") or ())),
        )

    def submissions(self, study_id: str) -> Iterator[Submission]:
        seen: set[str] = set()
        for page in count(1):
            try:
                answer = self._call(
                    "GET", "submissions/", params={"study": study_id, "page": page, "page_size": PAGE_SIZE}
                )
            except Refused as refusal:
                if refusal.status == 404 and page > 1:  # past the last page
                    return
                raise
            # Until a page brings nothing new, since the server may cap the size of a page.
            new = [each for each in _field(answer, "results") if each["id"] not in seen]
            if not new:
                return
            seen.update(each["id"] for each in new)
            yield from (_submission(each, "participant_id") for each in new)

    def approve(self, submission_ids: Sequence[str]) -> None:
        """Approve submissions. It is not retried, since a refused retry could hide a success."""
        chosen = {"submission_ids": list(submission_ids)}
        self._call("POST", "submissions/bulk-approve/", json=chosen, repeatable=False)

    def request_return(self, submission_id: str, reason: str) -> None:
        path = f"submissions/{quote(submission_id, safe='')}/request-return/"
        self._call("POST", path, json={"request_return_reasons": [reason]}, repeatable=False)

    def prepare_bonus(self, submission: Submission, cents: int) -> tuple[str, int]:
        """Set up a bonus without paying it.

        Return its id, and the amount in cents as Prolific understood it.
        """
        bonus = {"study_id": submission.study_id, "csv_bonuses": f"{submission.id},{whole_units(cents)}"}
        answer = self._call("POST", "submissions/bonus-payments/", json=bonus)
        return _field(answer, "id"), round(_field(answer, "amount"))

    def pay_bonus(self, bonus_id: str) -> None:
        """Pay a prepared bonus. Prolific pays again each time that this reaches it."""
        self._call("POST", f"bulk-bonus-payments/{quote(bonus_id, safe='')}/pay/", repeatable=False)

    def _call(self, method: str, path: str, *, repeatable: bool = True, **content: Any) -> Json:
        def may_repeat(error: BaseException) -> bool:
            if isinstance(error, Refused):  # a request that was turned away for its rate was not carried out
                return error.status == 429
            return repeatable and isinstance(error, ProlificError)

        retrying = Retrying(
            retry=retry_if_exception(may_repeat),
            stop=stop_after_attempt(self._tries),
            wait=_wait,
            reraise=True,
        )
        return retrying(self._call_once, method, path, content)

    def _call_once(self, method: str, path: str, content: Json) -> Json:
        address = settings.PROLIFIC_API_URL.rstrip("/") + "/" + path
        headers = {"Authorization": f"Token {self._token}"}
        try:
            response = httpx.request(
                method, address, headers=headers, timeout=self._timeout, verify=_trust(), **content
            )
        except httpx.HTTPError as error:
            raise ProlificError(f"Prolific did not answer ({type(error).__name__}).") from None
        if response.is_success:
            return _json(response)
        failure = self._failure(response)
        if (asked := response.headers.get("Retry-After", "")).isdecimal():
            failure.retry_after = int(asked)
        raise failure

    def _failure(self, response: httpx.Response) -> ProlificError:
        status = response.status_code
        if not response.is_client_error or status == 408:
            return ProlificError(f"Prolific failed with status {status}.")
        error = _json(response).get("error")
        detail = error.get("detail") or error.get("title") if isinstance(error, dict) else error
        cause = str(detail or response.reason_phrase).replace(self._token, "[token]")[:300]
        return Refused(f"Prolific refused ({status}): {cause}", status)


def _wait(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
    return min(wait_exponential(FIRST_WAIT_SECONDS)(state) if asked is None else asked, LONGEST_WAIT_SECONDS)


def _submission(found: Json, participant_key: str) -> Submission:
    status = str(_field(found, "status")).replace("_", " ").replace("TIMED OUT", "TIMED-OUT")
    return Submission(_field(found, "id"), f"prolific:{found.get(participant_key)}", status)


def _field(answer: Json, name: str) -> Any:
    if answer.get(name) is None:
        raise ProlificError(f"Prolific’s answer has no {name}.")
    return answer[name]


def _json(response: httpx.Response) -> Json:
    try:
        value = response.json()
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
