"""One attempt at a call, through the makers' SDKs. Their own retries are off, so that each is metered."""

from __future__ import annotations

import base64
import logging
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx

from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.judges.endpoints import Endpoint
from sidewise.judges.messages import Image, Reply, Request
from sidewise.wording import encodable

NO_KEY = "none"  # local servers want none; without one, an SDK would look for some other key to send
_NO_CREDIT = re.compile(r"credit balance is too low|reached your specified .{0,20}usage limits", re.I)
_FILTERED = "A content filter withheld the answer, or part of it."
# Beyond OpenAI's own, these are from Mistral, OpenRouter, vLLM and DeepSeek.
_CUT_OFF, _BROKEN_OFF = ("length", "model_length"), ("error", "abort", "insufficient_system_resource")

# They log each request's address, and with it any password in that.
for _name in ("httpx", "httpx2"):
    logging.getLogger(_name).setLevel(logging.WARNING)


class Refused(Exception):
    """A call failed. `status` is None if nothing came back, and `delivered` False if it never arrived."""

    def __init__(
        self, cause: str, status: int | None = None, wait: str = "", delivered: bool = True, code: str = ""
    ) -> None:
        super().__init__(cause)
        self.status, self.wait, self.delivered, self.code = status, wait, delivered, code

    @property
    def is_for_money(self) -> bool:
        """Whether there is no credit. OpenAI sends that as a rate limit, and Anthropic as a bad request."""
        return self.code in ("insufficient_quota", "billing_error") or bool(_NO_CREDIT.search(str(self)))


class Transport:
    """Sends requests in one API. Of the `options` that they may carry, one that is refused is left out."""

    options: frozenset[str]
    _sdk: Any
    effort: str | None = None  # never left out, since it was asked for

    def send(self, model: str, request: Request, max_tokens: int, options: frozenset[str]) -> Reply:
        try:
            answer = self._create(model, request, max_tokens, options)
        except self._sdk.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            message, code = _complaint(error)
            raise Refused(message, error.status_code, wait, code=code) from None
        except self._sdk.APIConnectionError as error:
            if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout"):
                raise Refused("the server cannot be reached", delivered=False) from None
            timed_out = isinstance(error, self._sdk.APITimeoutError)
            raise Refused("no answer came in time" if timed_out else "the connection broke") from None
        except InputError:
            raise
        except (self._sdk.APIError, ValueError) as error:
            raise Refused(f"the server's reply is not valid ({type(error).__name__})") from None
        try:
            return self._read(answer)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Refused("the server's reply holds no message") from None

    def without_refused(self, options: frozenset[str], request: Request, complaint: str) -> frozenset[str]:
        """What to try next after a bad request. A complaint about nothing we know may be about the schema."""
        for option, word in (("max_tokens", "max_completion_tokens"), ("temperature", "temperature")):
            if option in options and word in complaint:
                return options - {option}
        return options - {"schema"} if request.schema else options

    def _create(self, model: str, request: Request, max_tokens: int, options: frozenset[str]) -> Any:
        raise NotImplementedError

    def _read(self, answer: Any) -> Reply:
        raise NotImplementedError


class OpenAITransport(Transport):
    options = frozenset({"schema", "temperature", "max_tokens"})

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        import openai

        self._sdk = openai
        self._client: Any = openai.OpenAI(**_client_options(openai, endpoint, timeout))

    def _create(self, model: str, request: Request, max_tokens: int, options: frozenset[str]) -> Any:
        # Older servers ignore the newer name, and would then write without limit.
        more: dict[str, Any] = {
            "max_tokens" if "max_tokens" in options else "max_completion_tokens": max_tokens
        }
        if "temperature" in options:
            more["temperature"] = request.temperature
        if self.effort:
            more["reasoning_effort"] = self.effort
        if request.schema and "schema" in options:
            described = {"name": "answer", "strict": True, "schema": request.schema}
            more["response_format"] = {"type": "json_schema", "json_schema": described}
        content = _content(
            request,
            lambda jpeg: {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{jpeg}"}},
        )
        messages = [{"role": "system", "content": request.system}, {"role": "user", "content": content}]
        return self._client.chat.completions.create(model=model, messages=messages, **more)

    def _read(self, answer: Any) -> Reply:
        choice = answer.choices[0]
        text = choice.message.content or ""
        if isinstance(text, list):
            text = "".join(block.get("text", "") for block in text)
        read, written, total = _counts(answer.usage, "prompt_tokens", "completion_tokens", "total_tokens")
        # Some servers, such as xAI's, bill the thinking but count it only in the total.
        unlisted = max(total - read - written, 0) if read else 0
        details = getattr(answer.usage, "completion_tokens_details", None)
        # OpenAI counts the thinking, and local servers return it in one of these places.
        thinking = [getattr(choice.message, name, None) for name in ("reasoning", "reasoning_content")]
        thinking += [unlisted, getattr(details, "reasoning_tokens", 0), "<think" in str(text)[:20]]
        ending = str(choice.finish_reason)
        withheld = _FILTERED if ending.startswith("content_filter") else ""
        if ending in _BROKEN_OFF:
            withheld = f"The server broke off the answer ({ending})."
        if refusal := choice.message.refusal:
            withheld = f"The model refused: {quote(str(refusal))}"
        return Reply(str(text), read, written + unlisted, ending in _CUT_OFF, any(thinking), withheld)


class AnthropicTransport(Transport):
    options = frozenset({"schema"})  # the SDK takes no temperature

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        import anthropic

        self._sdk = anthropic
        self._client: Any = anthropic.Anthropic(**_client_options(anthropic, endpoint, timeout))

    def _create(self, model: str, request: Request, max_tokens: int, options: frozenset[str]) -> Any:
        content = _content(
            request,
            lambda jpeg: {
                "type": "image",
                "source": {"type": "base64", "media_type": "image/jpeg", "data": jpeg},
            },
        )
        config: dict[str, Any] = {"effort": self.effort} if self.effort else {}
        if request.schema and "schema" in options:
            config["format"] = {"type": "json_schema", "schema": request.schema}
        return self._client.messages.create(
            model=model,
            max_tokens=max_tokens,
            system=request.system,
            messages=[{"role": "user", "content": content}],
            extra_body={"output_config": config} if config else None,
        )

    def _read(self, answer: Any) -> Reply:
        text = "".join(block.text for block in answer.content if block.type == "text")
        cut_off = answer.stop_reason in ("max_tokens", "model_context_window_exceeded")
        thought = any(block.type in ("thinking", "redacted_thinking") for block in answer.content)
        withheld = "The model refused to answer." if answer.stop_reason == "refusal" else ""
        read, written = _counts(answer.usage, "input_tokens", "output_tokens")
        read += sum(_counts(answer.usage, "cache_read_input_tokens", "cache_creation_input_tokens"))
        return Reply(text, read, written, cut_off, thought, withheld)


def transport_for(endpoint: Endpoint, timeout: float, effort: str | None) -> Transport:
    transport = (AnthropicTransport if endpoint.api == "anthropic" else OpenAITransport)(endpoint, timeout)
    transport.effort = effort
    return transport


def _client_options(sdk: Any, endpoint: Endpoint, timeout: float) -> dict[str, Any]:
    options = {
        "base_url": endpoint.url,
        "api_key": endpoint.key or NO_KEY,
        "timeout": timeout,
        "max_retries": 0,
    }
    if endpoint.uses_sdk_variables:
        return options
    hooks = {"request": [partial(_replace_headers, endpoint)]}
    return options | {"http_client": sdk.DefaultHttpxClient(event_hooks=hooks)}


def _replace_headers(endpoint: Endpoint, request: Any) -> None:
    """Send only headers of our own.

    The SDKs add headers from the environment, such as a gateway's key, whatever address they are given.
    Which variables they read changes with their versions, so none of their headers is trusted.
    """
    address, key = httpx.URL(endpoint.url), endpoint.key or NO_KEY
    headers = {
        "Host": request.url.netloc.decode(),
        "User-Agent": "Sidewise",
        "Accept": "application/json",
        "Content-Type": "application/json",
        "Content-Length": str(len(request.read())),
    }
    if endpoint.api == "anthropic":
        headers["Anthropic-Version"] = "2023-06-01"
    # A redirect may lead to another server, which gets no key.
    if (request.url.scheme, request.url.netloc) == (address.scheme, address.netloc):
        headers["Authorization"] = f"Bearer {key}"
        if endpoint.api == "anthropic":  # servers that copy its API read one header or the other
            headers["X-Api-Key"] = key
        if address.userinfo:
            login = f"{address.username}:{address.password}".encode()
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
    request.headers.clear()
    request.headers.update(headers)


def _content(request: Request, image_block: Callable[[str], dict[str, Any]]) -> str | list[dict[str, Any]]:
    if not request.images:
        return encodable(request.text)
    return [
        image_block(part.as_jpeg()) if isinstance(part, Image) else {"type": "text", "text": encodable(part)}
        for part in request.parts
    ]


def _counts(usage: Any, *names: str) -> list[int]:
    return [max(int(getattr(usage, name, 0) or 0), 0) for name in names]


def _complaint(error: Any) -> tuple[str, str]:
    """The server's message, and its code."""
    body = error.body
    if isinstance(body, dict) and isinstance(body.get("error"), dict):
        body = body["error"]
    given = body if isinstance(body, dict) else {}
    return str(given.get("message", error.message)), str(given.get("code") or given.get("type") or "")
