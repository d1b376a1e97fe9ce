"""Replies that look like answers, and are not."""

import pytest

from sidewise.judges import FolderCache
from sidewise.judges.client import MOST_ALIKE_FAILURES, THINKING_TOKENS, Client
from sidewise.judges.displays import fitted_parts
from sidewise.judges.messages import Halt, ModelError, Request
from sidewise.stats.shares import difference
from tests.judges import provider_replies as replies
from tests.judges.fake_models import KEY, Fault, text_in

QUESTION = Request("Be brief.", ("Who?",))


def is_a_check(body):
    return "pad pad" in text_in(body)


@pytest.fixture
def both(models, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", models.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    return models


@pytest.mark.parametrize(("context", "kept"), [(4096, 4096), (3000, 3000), (4096, 2160)])
@pytest.mark.parametrize("excess", [1, 5000])
def test_a_prompt_that_was_cut_gives_no_answer_whatever_the_limit(models, context, kept, excess):
    def respond(body):
        return replies.completion(read=kept if replies.tokens_in(body) > context else replies.tokens_in(body))

    models.respond, client = respond, Client("small")
    assert "winner" in client.ask(Request("Judge.", ("word " * (context - 200),)), str)
    with pytest.raises(ModelError, match=rf"counted {kept:,} tokens in.*OLLAMA_CONTEXT_LENGTH"):
        client.ask(Request("Judge.", ("word " * (context + excess),)), str)


def test_a_whole_prompt_whose_count_looks_like_a_limit_is_answered(models):
    models.respond = replies.ollama(8192)
    assert "winner" in Client("small").ask(Request("Judge.", ("word " * 4094,)), str)


@pytest.mark.parametrize(
    ("endpoint", "reply", "error", "said"),
    [
        ("openai", replies.NO_QUOTA, Halt, "no credit"),
        ("anthropic", replies.LOW_BALANCE, Halt, "no credit"),
        ("openai", replies.LLAMA_CPP_TOO_LONG, ModelError, "--ctx-size"),
        ("openai", replies.completion(None, refusal="I cannot help."), ModelError, "refused: “I cannot"),
        ("openai", replies.completion(finish="content_filter"), ModelError, "content filter"),
        ("openai", replies.completion("1. Stop the", "error"), ModelError, "broke off"),
        (
            "openai",
            replies.completion("1. Stop the", "insufficient_system_resource"),
            ModelError,
            "broke off",
        ),
        ("openai", replies.completion("1. Stop the", "model_length"), ModelError, "cut off"),
        ("anthropic", replies.anthropic_message(replies.VERDICT, "refusal"), ModelError, "refused"),
    ],
)
def test_it_fails_at_once_and_names_the_cause(both, endpoint, reply, error, said):
    both.respond = lambda body: reply
    with pytest.raises(error, match=said):
        Client("small", endpoint=endpoint).ask(Request("Be brief.", ("Who?",), {"type": "object"}), str)
    assert len(both.requests) == 1


def test_one_failure_many_times_in_a_row_halts(models):
    failures = [Fault(400, "Images are not supported.")] * (MOST_ALIKE_FAILURES - 1)
    models.script = [*failures, "Fine.", *failures, failures[0]]
    client, outcomes = Client("small"), []
    while models.script:
        try:
            outcomes.append(client.ask(QUESTION, str))
        except ModelError as error:
            outcomes.append(type(error))
    assert outcomes.count(Halt) == 1 and outcomes[-1] is Halt


def test_a_model_that_thinks_gets_room_after_one_wasted_call(models):
    def respond(body):
        if is_a_check(body):
            return replies.completion(read=100 + replies.tokens_in(body))
        if body["max_tokens"] < 5000:
            return replies.completion("", "length", written=body["max_tokens"], thinking=body["max_tokens"])
        return replies.completion("Me.", written=5000, thinking=4990)

    models.respond = respond
    client = Client("small")
    assert [client.ask(QUESTION, str) for _ in range(2)] == ["Me.", "Me."]
    assert [body["max_tokens"] for body in models.requests if not is_a_check(body)] == [
        2048,
        THINKING_TOKENS,
        THINKING_TOKENS,
    ]
    with pytest.raises(ModelError, match="lower the effort"):
        Client("small", max_tokens=100).ask(QUESTION, str)


def test_effort_is_sent_in_each_providers_words(both):
    for endpoint in ("openai", "anthropic"):
        Client("small", endpoint=endpoint, effort="low").ask(QUESTION, str)
    first, second = both.requests
    assert (first["reasoning_effort"], second["output_config"]) == ("low", {"effort": "low"})
    assert first["max_tokens"] == second["max_tokens"] == THINKING_TOKENS


@pytest.mark.parametrize(("total", "written"), [(220, 120), (120, 20), (None, 20)])
def test_thinking_that_only_the_total_counts_is_paid_for(models, monkeypatch, total, written):
    monkeypatch.setenv("SIDEWISE_MODEL_PRICES", "small=1000/2000")
    models.respond = lambda body: replies.completion(read=100, written=20, total=total)
    client = Client("small")
    client.ask(QUESTION, str)
    assert client.budget.bill()["dollars"] == pytest.approx(0.1 + written * 0.002)


@pytest.mark.parametrize("usage", [{"read": None}, {"written": None}])
def test_calls_with_no_usage_are_not_free(models, monkeypatch, usage):
    monkeypatch.setenv("SIDEWISE_MODEL_PRICES", "small=100/200")
    monkeypatch.setenv("SIDEWISE_ENDPOINT_OPENAI_CUTS_PROMPTS", "no")
    models.respond = lambda body: replies.completion(**usage)
    client = Client("small")
    client.ask(QUESTION, str)
    assert client.budget.bill()["dollars"] is None and client.budget.bill()["money"] == "at most $0.43"


def test_a_few_groups_that_happen_to_agree_prove_no_difference():
    found = difference([1 / 3, 1 / 3], [1, 1], ["one", "two"])
    assert found["low"] < 0 < found["high"]


@pytest.mark.parametrize("room", [300, 1500, 6000, 40_000])
def test_a_fitted_run_stays_in_its_room_and_keeps_its_result_before_all_else(room):
    step = {"role": "agent", "depth": 0, "failed": False, "reasoning": "", "message": {}, "after": None}
    steps = [step | {"number": n, "action": f"ls {n}", "observation": "é" * 3000} for n in range(1, 31)]
    patch = "+ a line\n" * 100
    fitted = fitted_parts({"steps": steps, "answer": {}, "patch": patch, "crashed": False}, {}, 0, room)
    text = "\n".join(fitted.parts)
    assert len(text.encode()) <= room and fitted.left_out
    assert (patch in text, "ls 30" in text, "ls 15" in text) == (room > 300, room > 300, room > 1500)


@pytest.mark.parametrize("too_long", [None, replies.LLAMA_CPP_TOO_LONG])
def test_an_answer_that_pushed_the_prompt_out_of_the_context_is_refused(models, too_long):
    def respond(body):
        read = replies.tokens_in(body)
        return (read > 3000 and too_long) or replies.completion(read=min(read, 3000), written=300)

    models.respond, client = respond, Client("small")
    assert "winner" in client.ask(Request("Judge.", ("word " * 2600,)), str)
    with pytest.raises(ModelError, match="dropped part of the prompt"):
        client.ask(Request("Judge.", ("word " * 2800,)), str)


@pytest.mark.parametrize("check", [None, Fault(400, "Could not finish the message.")])
def test_a_roomy_server_is_checked_only_for_a_call_larger_than_those_before(models, check):
    models.respond = lambda body: replies.completion(read=replies.tokens_in(body), written=300)
    models.script = [None, check]
    client = Client("small")
    for words in (3990, 3900, 3950):
        assert "winner" in client.ask(Request("Judge.", ("word " * words,)), str)
    assert len(models.requests) == (5 if check else 4)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([replies.completion(read=None)], "no count of tokens"),
        ([replies.completion(read=500, written=None)], "no count of tokens"),
        ([replies.completion(read=500), *[replies.completion(read=None)] * 2], "no second count"),
        (
            [replies.completion(read=500), *[Fault(400, "Busy.")] * 2],
            "second count of its tokens failed.*Busy",
        ),
    ],
)
def test_an_answer_is_not_used_or_cached_unless_the_server_proves_that_it_read_the_prompt(
    models, monkeypatch, tmp_path, script, cause
):
    models.script = list(script)
    with pytest.raises(ModelError, match=f"may have cut the prompt: .*{cause}.*OPENAI_CUTS_PROMPTS=no"):
        Client("small", cache=FolderCache(tmp_path)).ask(QUESTION, str)
    monkeypatch.setenv("SIDEWISE_ENDPOINT_OPENAI_CUTS_PROMPTS", "no")
    models.script = script[:1]
    assert "winner" in Client("small", cache=FolderCache(tmp_path)).ask(QUESTION, str)
    assert len(models.requests) == len(script) + 1


def test_the_check_keeps_the_schema_at_a_server_that_refuses_json_which_it_had_to_cut_off(models):
    def respond(body):  # as Groq does
        has_schema = "response_format" in body
        if has_schema and body["max_tokens"] < 100:
            return Fault(400, "Failed to generate JSON.")
        return replies.completion(read=replies.tokens_in(body) + 200 * has_schema)

    models.respond, client = respond, Client("small")
    for words in (500, 600):
        assert "winner" in client.ask(Request("Judge.", ("word " * words,), {"type": "object"}), str)
    assert all("response_format" in body for body in models.requests)
