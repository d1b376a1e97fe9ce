"""Whether a server read the whole prompt. Ollama drops part of a long one, and answers all the same."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from sidewise.judges.client.messages import Halt, ModelError, Reply, Request

BYTES_PER_TOKEN = 3  # code and logs come near this, and English prose has about 4.5
_PADDING_WORDS = 32
_SMALLEST_CONTEXT = 250  # tokens; no server holds fewer
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|prompt is too long|maximum model length", re.IGNORECASE
)
_REMEDY = (
    "Raise the server’s limit (OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, --max-model-len "
    "for vLLM), or give a judge a context below it, to shorten long runs on purpose."
)


class TooLong(ModelError):
    """The server's context does not hold the question."""


class ContextCheck:
    """Has the server count the prompt again, padded by the length of its answer.

    Only a server that holds both counts the padding too, whatever its limit and whichever part it drops.
    A call that is no larger than those already proved, in tokens and in bytes, needs no such proof.
    """

    def __init__(self) -> None:
        self._proved_tokens = self._proved_size = 0

    def __call__(self, request: Request, reply: Reply, count: Callable[[Request], int]) -> None:
        """Raises `TooLong`. `count` asks the server how many tokens it reads of a request."""
        size = request.most_input_tokens()
        if reply.cut_off or not reply.input_tokens or reply.tokens < _SMALLEST_CONTEXT:
            return
        if reply.tokens <= self._proved_tokens and size <= self._proved_size:
            return
        padding = "pad " * (reply.output_tokens + _PADDING_WORDS)  # each word is a token, at least
        try:
            fits = (
                count(replace(request, parts=(*request.parts, padding))) >= reply.tokens + _PADDING_WORDS // 2
            )
        except Halt:
            raise
        except ModelError as error:
            # A server that refuses a long prompt says so. Some reasoning models refuse so short an answer.
            fits = not isinstance(error, TooLong)
        if not fits:
            raise TooLong(
                f"The server does not hold the prompt and its answer, so it dropped part of the prompt. "
                f"It counted {reply.input_tokens:,} tokens in and {reply.output_tokens:,} out. {_REMEDY}"
            )
        self._proved_tokens = max(self._proved_tokens, reply.tokens)
        self._proved_size = max(self._proved_size, size)


def likely_tokens(request: Request) -> int:
    """For an estimate. It is high for prose, and low for text that is dense with numbers."""
    return len((request.system + request.text).encode(errors="replace")) // BYTES_PER_TOKEN


def says_too_long(complaint: str) -> bool:
    return bool(_TOO_LONG.search(complaint))


def too_long_error(said: str) -> TooLong:
    return TooLong(f"The prompt is too long for the server: {said}. {_REMEDY}")
