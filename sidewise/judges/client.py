"""Ask a model: from the cache if possible, within the budget, and again after a passing fault."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from threading import BoundedSemaphore, Lock, Thread
from typing import Any, Protocol, TypeVar
from uuid import uuid4

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from sidewise.errors import InputError
from sidewise.judges.budgets import Budget, prices
from sidewise.judges.endpoints import find_endpoint
from sidewise.judges.messages import Halt, ModelError, Reply, Request, kind_of_failure
from sidewise.judges.transports import Refused, transport_for

T = TypeVar("T")
Item = TypeVar("Item")

MAX_TOKENS, TIMEOUT, ATTEMPTS, CONCURRENCY = 2048, 120, 4, 4
THINKING_TOKENS = 16_384
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
MOST_ALIKE_FAILURES = 10
STOPPED = "A member stopped it."
STOP_CHECK_SECONDS = 5.0  # a call that is out has at least this long to finish after Stop
FIRST_WAIT, LONGEST_WAIT = 0.5, 60
_FATAL, _PASSING, _BAD_REQUEST = {401, 402, 403, 404}, {408, 409, 429}, {400, 422}
_RECOUNT_ANSWER, _PADDING_WORDS = 16, 32
_SMALLEST_CONTEXT = 250  # tokens; no server holds fewer
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|prompt is too long|maximum model length", re.I)


class TooLong(ModelError):
    """The server's context does not hold the question."""

    def __init__(self, evidence: str) -> None:
        super().__init__(
            f"The prompt is too long for the server: {evidence}. Raise the server’s limit "
            "(OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, --max-model-len for vLLM), or give "
            "a judge a context below it, to shorten long runs on purpose."
        )


class Model(Protocol):
    """What the verifiers and the guard need of a client."""

    concurrency: int

    def ask(self, request: Request, read: Callable[[str], T], spent: Budget | None = None) -> T: ...


class FolderCache:
    """Keeps a client's answers in a folder, so that asking again is free.

    Each answer is a file, so processes can share it without locks. It holds no prompts.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def get(self, key: str) -> str | None:
        try:
            return str(json.loads(self._path(key).read_bytes()))
        except (OSError, ValueError):
            return None

    def put(self, key: str, text: str) -> None:
        path = self._path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid4().hex}")
        partial.write_text(json.dumps(text))
        partial.replace(path)

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.json"


class Client:
    """One model at one of the endpoints that the environment configures.

    `max_tokens` bounds each answer. Left out, it is 2,048, or 16,384 for a model that turns out to think.
    `effort` is how hard such a model should, in its provider's words. `timeout` is in seconds. Threads may
    share a client: at most `concurrency` calls are out at once.
    """

    def __init__(
        self,
        model: str,
        *,
        endpoint: str | None = None,
        budget: Budget | None = None,
        cache: FolderCache | None = None,
        max_tokens: int | None = None,
        timeout: float = TIMEOUT,
        concurrency: int = CONCURRENCY,
        effort: str | None = None,
    ) -> None:
        if not ((max_tokens is None or max_tokens >= 1) and concurrency >= 1 and timeout > 0):
            raise InputError("A client's max_tokens, timeout and concurrency must be above zero.")
        if effort not in (None, *EFFORTS):
            raise InputError(f"The effort is one of: {', '.join(EFFORTS)}.")
        prices()  # a mistyped one is found before anything is paid for
        self.endpoint = find_endpoint(endpoint)
        self.endpoint.check_model(model)
        self.model, self.budget, self.cache = model, budget or Budget(), cache
        self._room_to_think = max_tokens or THINKING_TOKENS
        self.max_tokens = max_tokens or (MAX_TOKENS if effort in (None, "none") else THINKING_TOKENS)
        self.concurrency, self.effort = concurrency, effort
        self._last_failure, self._alike_failures = "", 0
        self._transport = transport_for(self.endpoint, timeout, effort)
        self._options = self._transport.options
        self._proved_tokens = self._proved_size = 0  # the largest call that the server is known to hold
        self._slots, self._lock = BoundedSemaphore(concurrency), Lock()

    def ask(self, request: Request, read: Callable[[str], T], spent: Budget | None = None) -> T:
        """Ask one question, and return what `read` makes of the answer's text.

        `read` raises `ModelError` for a text that it cannot use, and such a text is not cached.
        `spent` is also told the tokens of this one question.
        """
        spent = spent or Budget()
        key = request.fingerprint(self.endpoint.name, self.endpoint.url, self.model, self.effort or "")
        if self.cache and (cached := self.cache.get(key)) is not None:
            with suppress(ModelError):
                answer = read(cached)
                self._add(spent, cached_answers=1)
                return answer
        try:
            text = self._whole_answer(request, spent)
            answer = read(text)
        except ModelError as error:
            raise self._counted(error) from None
        self._alike_failures = 0
        if self.cache:
            self.cache.put(key, text)
        return answer

    def _add(self, spent: Budget, **counts: int) -> None:
        for budget in (self.budget, spent):
            budget.add(self.model, **counts)

    def _whole_answer(self, request: Request, spent: Budget) -> str:
        """Get the text of an answer that was neither withheld nor cut off, to a prompt that was not cut."""
        with self._slots:
            reply, limit = self._with_retries(request, spent)
            if reply.cut_off and reply.thought and limit < self._room_to_think:
                self.max_tokens = self._room_to_think
                reply, limit = self._with_retries(request, spent)
            if self.endpoint.may_cut_prompts and not (reply.cut_off or reply.withheld):
                self._require_whole_prompt(request, reply, spent)
        if reply.withheld:
            raise ModelError(self.endpoint.scrub(reply.withheld))
        if reply.cut_off and 0 < reply.output_tokens < limit / 2:
            raise TooLong(f"the answer was cut off early, at {reply.tokens:,} tokens in all")
        if reply.cut_off:
            remedy = "Allow a longer answer" + (", or lower the effort" if reply.thought else "")
            raise ModelError(f"The answer was cut off, with a limit of {limit:,} tokens. {remedy}.")
        return reply.text.replace(self.endpoint.key, "[key]") if len(self.endpoint.key) >= 16 else reply.text

    def _require_whole_prompt(self, request: Request, reply: Reply, spent: Budget) -> None:
        """Raise `ModelError` unless the server proves that it held both the prompt and its answer.

        Ollama drops part of a long prompt, and answers all the same. So the server counts the prompt again,
        padded by the length of its answer. Only one that holds both counts the padding too, whatever its
        limit and whichever part it drops.
        """
        if not reply.is_counted:
            raise self._unproved("it gave no count of tokens")
        size = request.most_input_tokens()
        if reply.tokens < _SMALLEST_CONTEXT or (
            reply.tokens <= self._proved_tokens and size <= self._proved_size
        ):
            return
        padding = "pad " * (reply.output_tokens + _PADDING_WORDS)  # each word is a token, at least
        recount = self._recount(replace(request, parts=(*request.parts, padding)), spent)
        if recount < reply.tokens + _PADDING_WORDS // 2:
            raise TooLong(
                f"it counted {reply.input_tokens:,} tokens in and {reply.output_tokens:,} out, and dropped "
                "part of the prompt"
            )
        self._proved_tokens = max(self._proved_tokens, reply.tokens)
        self._proved_size = max(self._proved_size, size)

    def _recount(self, request: Request, spent: Budget) -> int:
        """How many tokens the server reads of a request. It is 0 if the server refuses it as too long."""
        cause = "it gave no second count of tokens"
        for limit in (_RECOUNT_ANSWER, self.max_tokens):  # some servers refuse so short an answer
            try:
                if count := self._with_retries(request, spent, limit)[0].input_tokens:
                    return count
            except TooLong:
                return 0
            except Halt:
                raise
            except ModelError as error:
                cause = f"a second count of its tokens failed. {str(error).rstrip('.')}"
        raise self._unproved(cause)

    def _unproved(self, cause: str) -> ModelError:
        return ModelError(
            f"The answer was not used, since the server may have cut the prompt: {cause}. If this server "
            f"always refuses a prompt that is too long, set {self.endpoint.setting('CUTS_PROMPTS')}=no."
        )

    def _counted(self, error: ModelError) -> ModelError:
        """The error, or a `Halt` once the same one has come many times in a row."""
        if isinstance(error, Halt):
            return error
        kind = kind_of_failure(str(error))
        with self._lock:
            self._alike_failures = self._alike_failures + 1 if kind == self._last_failure else 1
            self._last_failure = kind
            if self._alike_failures < MOST_ALIKE_FAILURES:
                return error
        return Halt(f"{error} This happened {MOST_ALIKE_FAILURES} times in a row.")

    def _with_retries(self, request: Request, spent: Budget, limit: int = 0) -> tuple[Reply, int]:
        """Call until the server replies or the attempts run out. Returns the reply and its token limit.

        Only a recount has a `limit` of its own. It leaves out no option, since a schema counts as prompt.
        """
        options = self._options

        def attempt() -> tuple[Reply, int]:
            """An option that the server refuses is left out at once, and that counts as no fault."""
            nonlocal options
            while True:
                most = limit or self.max_tokens
                try:
                    return self._metered(request, options, most, spent), most
                except Refused as refusal:
                    fewer = self._transport.without_refused(options, request, str(refusal))
                    if limit or fewer == options or not _may_be_about(options, refusal):
                        raise
                    if "max_tokens" in options - fewer:  # as OpenAI's reasoning models do
                        self.max_tokens = self._room_to_think
                    options = fewer

        retrying = Retrying(
            retry=retry_if_exception(_is_passing),
            stop=stop_after_attempt(ATTEMPTS),
            wait=_wait,
            sleep=self._pause,
            reraise=True,
        )
        try:
            answered = retrying(attempt)
        except Refused as refusal:
            raise self._failure(refusal) from None
        self._options &= options  # only now, since the fault may have lain elsewhere
        return answered

    def _metered(self, request: Request, options: frozenset[str], limit: int, spent: Budget) -> Reply:
        """Make one call within the budget, and charge what it cost."""
        if self.budget.is_stopped():
            raise Halt(STOPPED)
        most = request.most_input_tokens() + limit
        with self.budget.reserving(self.model, most):
            spent.add(self.model, unconfirmed_tokens=most)
            try:
                reply = self._send(request, limit, options)
            except Refused as refusal:
                if refusal.status is not None or not refusal.delivered:  # so it was surely not billed
                    self._add(spent, unconfirmed_tokens=-most)
                raise
            if reply.is_counted:
                counts = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
                self._add(spent, unconfirmed_tokens=-most, **counts)
            return reply

    def _send(self, request: Request, limit: int, options: frozenset[str]) -> Reply:
        """Make one call. It has a thread of its own, so that one that hangs can be left behind after Stop."""
        call: Future[Reply] = Future()

        def send() -> None:
            try:
                call.set_result(self._transport.send(self.model, request, limit, options))
            except BaseException as error:
                call.set_exception(error)

        Thread(target=send, daemon=True).start()
        was_stopped = False
        while not wait([call], STOP_CHECK_SECONDS).done:
            if was_stopped:
                raise Halt(STOPPED)
            was_stopped = self.budget.is_stopped()
        return call.result()

    def _pause(self, seconds: float) -> None:
        """Wait before another attempt, but no longer once the run is stopped."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and not self.budget.is_stopped():
            time.sleep(min(left, STOP_CHECK_SECONDS))

    def _failure(self, refusal: Refused) -> ModelError:
        said = " ".join(self.endpoint.scrub(str(refusal)).split())[:300]
        if refusal.is_for_money:
            return Halt(f"The account at “{self.endpoint.name}” has no credit: {said.rstrip('.')}.")
        if refusal.status in _BAD_REQUEST and _TOO_LONG.search(said):
            return TooLong(said.rstrip("."))
        if refusal.status == 401:
            said = "it does not accept the key"
        status = f" with status {refusal.status}" if refusal.status else ""
        fatal = refusal.status in _FATAL or not refusal.delivered
        message = f"The endpoint “{self.endpoint.name}” failed{status}: {said.rstrip('.')}."
        return Halt(message) if fatal else ModelError(message)


def answers_to(
    items: Iterable[Item], ask: Callable[[Item], T], workers: int
) -> Iterator[tuple[Item, T | ModelError]]:
    """Ask about several items at once, and yield each with its answer or its failure as it finishes.

    A `Halt` is raised only once the calls that are out have come in, so no paid answer is lost.
    """
    waiting = iter(items)
    running: dict[Future[T], Item] = {}
    halt: Halt | None = None
    with ThreadPoolExecutor(workers) as pool:
        while True:
            if halt is None:
                running |= {pool.submit(ask, item): item for item in islice(waiting, workers - len(running))}
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                item, error = running.pop(future), future.exception()
                if isinstance(error, Halt):
                    halt = error
                else:
                    yield item, error if isinstance(error, ModelError) else future.result()
    if halt:
        raise halt


def _may_be_about(options: frozenset[str], refusal: Refused) -> bool:
    if refusal.is_for_money or _TOO_LONG.search(str(refusal)):
        return False
    about_schema = any(word in str(refusal) for word in ("response_format", "json_schema"))
    return refusal.status in _BAD_REQUEST or (about_schema and "schema" in options)


def _is_passing(error: BaseException) -> bool:
    if not isinstance(error, Refused) or error.is_for_money:
        return False
    return error.status is None or error.status in _PASSING or error.status >= 500


def _wait(state: Any) -> float:
    """As long as the server asks, or else twice as long each time."""
    with suppress(ValueError):
        if (asked := float(state.outcome.exception().wait)) >= 0:
            return min(asked, LONGEST_WAIT)
    return (wait_exponential(FIRST_WAIT, LONGEST_WAIT) + wait_random(0, FIRST_WAIT / 2))(state)
