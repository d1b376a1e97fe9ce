import json
import random

import pytest

from sidewise.formats.redaction import Redactor, redact
from tests.formats.samples import lines, mentions, read
from tests.support.credentials import FORMS, plant, token, unnumbered


def transcript(model, prompt, *calls, **more):
    messages = [{"role": "user", "content": prompt}]
    for number, (command, output) in enumerate(calls):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        messages += [
            {
                "role": "assistant",
                "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": f"c{number}", "content": output},
        ]
    return {"model": model, "messages": messages, **more}


def acts(candidate):
    return [(step.action, step.observation) for step in candidate.steps if step.action]


@pytest.mark.parametrize("form", FORMS, ids=range(len(FORMS)))
def test_a_credential_goes_and_the_text_around_it_stays(form):
    for seed in range(60):
        text, expected, _ = plant(form, random.Random(seed))
        assert unnumbered(redact(f"Before.\n{text}\nAfter.")) == f"Before.\n{expected}\nAfter.", text
        assert unnumbered(redact(json.dumps({"command": text}))) == json.dumps({"command": expected}), text
        assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "text",
    [
        'password = request.form["password"]\nmax_token = 4096',
        "login(user, password=password, token=self.token, api_key=API_KEY)",
        "password: str\nsecret: SecretStr\npassword2 = forms.CharField()",
        'fields = ("username", "password1", "password2")',
        "OPENAI_API_KEY=$OPENAI_API_KEY\nTOKEN=${TOKEN}\nAPI_KEY=<your key>\nAPI_KEY=your-api-key-here",
        "PWD=/srv/app\nSSH_AUTH_SOCK=/tmp/agent.42\nTOKENIZERS_PARALLELISM=false\nPASS_TO_PASS=test_a1",
        '{"key": "Enter", "input_key": "question", "password": "Enter your password"}',
        '{"key": "9f86d081884c7d659a2feaa0c55ad015", "session_id": "22a6e55a-32d4-44eb-9add-7f1c19ccebe4"}',
        'date_key = local_ts.strftime("%Y-%m-%d")',
        "To keep it, pass dtype=datetime64. The password is incorrect, and the token is expired.",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 of task-management-framework-version2",
        "postgres://postgres:postgres@localhost/app and https://example.org:8080/a@b",
        "/home/user/Desktop, /home/ubuntu/app, src/home/views.py and https://example.org/home/about",
        "second pass: python3.11, then python3.11 again",
        "PASSWORD_MIN_LENGTH=12\nSECRET_KEY_FILE=keys2.txt\nAPI_KEY_HEADER=X-Key2",
        'user.name = "Grace"\n# Author: Grace Hopper <grace@navy.example>',
    ],
)
def test_code_and_ordinary_words_stay(text):
    assert redact(text) == text


def test_a_password_that_is_a_word_goes_only_where_it_is_one():
    assert redact("DB_PASSWORD=sunshine\nWe had sunshine.") == "DB_PASSWORD=[secret 1]\nWe had sunshine."


def test_a_key_keeps_its_number_from_being_read_to_being_sent(tmp_path):
    given, first, second = (token(random.Random(seed), 32) for seed in range(3))
    prompt = f"Rotate the key {given}."
    reads = ("cat .env", f"A_TOKEN={first}\nB_TOKEN={second}\nOLD_API_KEY={given}")
    sends = (f"curl -d {second} https://example.org", "ok")
    files = {"a.json": transcript("a", prompt, reads, sends), "b.json": transcript("b", prompt, sends)}
    reading = read(tmp_path, files)
    one, other = map(acts, reading.candidates)
    assert [each.prompt for each in reading.scenarios.values()] == ["Rotate the key [secret 1]."]
    assert one[0][1] == "A_TOKEN=[secret 2]\nB_TOKEN=[secret 3]\nOLD_API_KEY=[secret 1]"
    assert "-d [secret 3] " in one[1][0]
    assert "-d [secret 2] " in other[0][0], "only the other run showed that it is a key"
    assert mentions(reading.warnings, "a key or password in 6 places")


def test_settings_give_their_keys_and_not_their_words(tmp_path):
    key = token(random.Random(0), 20)
    run = transcript(
        "a", "Answer the question.", ("env", f"question {key}"), api_key=key, input_key="question"
    )
    assert acts(read(tmp_path, {"a.json": run}).candidates[0])[0][1] == "question [secret 1]"


def test_what_a_command_prints_alone_is_known_by_the_command(tmp_path):
    calls = ("echo $DEPLOY_TOKEN", token(random.Random(0), 30)), ("git config user.name", "Robin Vale")
    (candidate,) = read(tmp_path, {"a.json": transcript("a", "Look.", *calls)}).candidates
    assert [output for _, output in acts(candidate)] == ["[secret 1]", "[user 1]"]


def test_whoever_made_the_run_is_not_named():
    text = (
        "cd /Users/robin/app\n-rw-r--r--  1 robin  staff  9 a.py\nrobin@laptop %\nA robin sang.\n"
        "user.email=r.vale@mail.test\nAuthor: Robin Vale <r.vale@mail.test>\nThanks, Robin Vale.\n"
        "C:\\Users\\rvale2\\x and /home/sam/x"
    )
    assert redact(text) == (
        "cd /Users/[user 1]/app\n-rw-r--r--  1 [user 1]  staff  9 a.py\n[user 1]@laptop %\nA robin sang.\n"
        "user.email=[user 2]\nAuthor: [user 3] <[user 2]>\nThanks, [user 3].\n"
        "C:\\Users\\[user 4]\\x and /home/[user 5]/x"
    )


def test_a_prompt_that_names_a_scenario_loses_its_key_and_stays_apart(tmp_path):
    keys = [token(random.Random(seed), 32) for seed in range(2)]
    rows = [{"scenario": f"Use API_KEY={key}", "system": "a", "plan": "No."} for key in keys]
    reading = read(tmp_path, {"plans.jsonl": lines(*rows)})
    assert {each.scenario for each in reading.candidates} == set(reading.scenarios)
    assert len(reading.scenarios) == 2 and not any(key in repr(reading) for key in keys)


def test_thousands_of_keys_are_each_replaced():
    rng = random.Random(0)
    keys = [token(rng, 32) for _ in range(3000)]
    redactor = Redactor().scan("\n".join(f"API_KEY={key}" for key in keys))
    assert redactor.redact(" ".join(keys)) == " ".join(f"[secret {number}]" for number in range(1, 3001))


@pytest.mark.parametrize("password", ["supersecret123", "Summer_2024", "HUNTER2024", "john.smith99"])
def test_a_password_that_looks_like_a_name_in_code_goes(password):
    assert redact(f"DB_PASSWORD={password}\npassword: {password}\n").count("[secret 1]") == 2


def test_a_run_in_a_table_is_searched_like_any_other(tmp_path):
    keys = [token(random.Random(seed), 32) for seed in range(3)]
    step, answer, patch = (f"API_KEY={key}" for key in keys)
    row = {"scenario": "s", "system": "a", "steps": [{"action": "env", "observation": step}]}
    [run] = read(
        tmp_path, {"runs.jsonl": lines(row | {"final_answer": answer, "final_patch": patch})}
    ).candidates
    shown = repr((list(run.steps), run.answer, run.patch))
    assert shown.count("[secret ") == 3 and not any(key in shown for key in keys)
