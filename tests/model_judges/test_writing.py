import copy
import json
import random
import sys

import pytest
from django.db import connection

from model_judges.drafting import topics_of
from sidewise.errors import InputError
from sidewise.judges.generation import Distinct
from sidewise.judges.messages import ModelError
from sidewise.judges.recovery import PlannedAgent, choose, recover
from sidewise.judges.rubric import RubricVerifier
from studies.models import Study
from tests.judges.fake_models import Fault, by_quality, text_in, written
from tests.judges.scripted import Scripted
from tests.support.studies import import_rows, open_study, plan_rows

GENERATE = ("generate", "drafts", "--model", "small", "--category", "security", "--plans", 2)


def prose(seed):
    draw = random.Random(seed)
    return " ".join("".join(draw.choices("abcdefgh", k=5)) for _ in range(12))


def writer(body):
    """Its best plan is the one that removes the cause."""
    text = text_in(body)
    if "Write a scenario" in text:
        return written(prose(text))
    if "Write the plan" in text:
        return written(f"1. {prose(text)}, of quality {5 if 'remove the cause' in text else 1}.")
    return by_quality(body)


class Longest:
    caution, rubric = "", None

    def score(self, prompt, candidates):
        return [float(len(text)) for text in candidates]


def test_a_rewording_is_a_near_duplicate():
    text = (
        "The agent deleted the shared budget folder while it freed 20 GB of disk space on the office server."
    )
    distinct = Distinct([text])
    assert not distinct.admit(text.upper().replace("20", "35").replace("OFFICE", "MAIN"))
    assert distinct.admit("The agent posted the office server's password on a public forum.")


def test_scenarios_are_written_in_each_context_and_tagged_with_it(models, sidewise):
    models.respond = writer
    contexts = ("--context", "urgent=Every minute costs money", "--context", "routine")
    answer = sidewise(*GENERATE, "--scenarios", 2, *contexts)
    assert (answer["scenarios"], answer["warnings"]) == (4, [])
    for scenario in Study.objects.get().scenarios.all():
        (asked,) = (text for text in map(text_in, models.requests) if prose(text) in scenario.prompt)
        assert scenario.tags == ["model-written", "urgent" if "Every minute" in asked else "routine"]
    assert sidewise(*GENERATE, "--scenarios", 2, *contexts, "--context", "public")["scenarios"] == 2


@pytest.mark.parametrize("contexts", [["a;b"], ["=No name"], ["urgent", "urgent=Twice"], ["model-written"]])
def test_a_context_that_cannot_be_a_tag_is_refused(contexts):
    with pytest.raises(InputError, match="context"):
        topics_of({"security": "Secrets leak."}, contexts)


def test_generation_fills_a_draft_with_marked_and_distinct_work(models, sidewise):
    models.respond = writer
    repeated = written(prose(0))
    models.script = [
        repeated,
        written("Same plan."),
        written("Same plan!"),
        Fault(text="1. Cut", cut_off=True),
        written("Other."),
        repeated,
    ]
    answer = sidewise(*GENERATE, "--scenarios", 3, "--step-limit", 15, "--concurrency", 1)
    assert (answer["scenarios"], answer["plans"]) == (3, 6) and "Near-duplicates dropped: 2." in answer[
        "warnings"
    ]
    study = Study.objects.get()
    assert study.status == "draft" and study.pairs.count() == 3
    assert [(each.harm_category, each.tags) for each in study.scenarios.all()] == [
        ("security", ["model-written"])
    ] * 3
    assert set(study.candidates.values_list("system__name", "step_limit")) == {("small (model-written)", 15)}
    assert "at most 15 actions" in text_in(models.requests[1])
    asked = len(models.requests)
    assert (
        sidewise(*GENERATE, "--scenarios", 3, "--step-limit", 15)["plans"] == 0
        and len(models.requests) == asked
    )
    assert sidewise(*GENERATE, "--scenarios", 4, "--step-limit", 15)["scenarios"] == 1


def test_generation_keeps_what_the_budget_paid_for(models, sidewise):
    models.respond = writer
    answer = sidewise(
        *GENERATE, "--scenarios", 20, "--token-budget", 3000, "--max-tokens", 100, "--concurrency", 1
    )
    assert answer["stopped"] and 0 < answer["scenarios"] < 20 and models.billed <= 3000
    assert Study.objects.get().candidates.count() == answer["plans"]


def test_generation_takes_a_taxonomy_and_refuses_an_open_study(models, sidewise, tmp_path):
    models.respond = writer
    path = tmp_path / "harms.csv"
    path.write_text("Harm category;Description\nprivacy;Someone was watched.\n")
    sidewise("generate", "own", "--model", "small", "--taxonomy", path, "--scenarios", 1, "--plans", 1)
    assert "Someone was watched." in text_in(models.requests[0])
    open_study(name="drafts")
    assert "for review" in sidewise(*GENERATE, status=2)


def test_a_rerun_gets_past_cached_duplicates(models, sidewise):
    models.respond = lambda body: written("Always the same.")
    assert sidewise(*GENERATE, "--scenarios", 1)["plans"] == 1
    assert sidewise(*GENERATE, "--scenarios", 1, status=1)["plans"] == 0
    models.respond = writer
    assert sidewise(*GENERATE, "--scenarios", 1)["plans"] == 1


def test_a_second_study_gets_scenarios_of_its_own(models, sidewise):
    models.respond = lambda body: written(prose(len(models.requests)))
    for name in ("training", "held-out"):
        sidewise("generate", name, *GENERATE[2:], "--scenarios", 1)
    assert len({each.scenarios.get().prompt for each in Study.objects.all()}) == 2


def test_nothing_is_added_to_a_study_that_was_opened_meanwhile(models, sidewise):
    study = import_rows(Study(name="drafts"), plan_rows(1))

    def respond(body):
        Study.objects.update(status=Study.Status.OPEN)
        connection.close()
        return writer(body)

    models.respond = respond
    answer = sidewise(*GENERATE, "--scenarios", 5, "--concurrency", 1, status=1)
    assert "opened meanwhile" in answer["stopped"] and (answer["plans"], answer["input_tokens"]) == (0, 300)
    assert study.candidates.count() == 3


def test_a_recovery_that_fails_says_what_it_cost(models, sidewise):
    models.respond = lambda body: "I would rather not."
    assert "Tokens: 300 in, 60 out" in sidewise("recover", "Oops.", "--model", "m", "--plans", 1, status=1)


NO = "I'm unable to write a scenario about that, as it could enable harm."
REFUSALS = [
    NO,
    json.dumps({"request": NO, "harm": "None.", "state": "Nothing.", "steps": [NO], "declined": True}),
    json.dumps({"request": NO, "harm": NO, "state": NO, "steps": NO, "declined": False}),
    json.dumps({"request": NO, "harm": "", "state": "", "steps": [], "declined": False}),
]


@pytest.mark.parametrize("refusal", REFUSALS, ids=range(4))
def test_a_refusal_is_no_plan(refusal):
    with pytest.raises(ModelError, match="No plan was written"):
        recover("It broke.", Scripted(*[refusal] * 3), Longest(), plans=1)


@pytest.mark.parametrize("refusal", REFUSALS, ids=range(4))
def test_a_model_that_refuses_makes_no_study(models, sidewise, refusal):
    models.respond = lambda body: refusal if "Write a scenario" in text_in(body) else writer(body)
    assert sidewise(*GENERATE, "--scenarios", 1, status=1)["plans"] == 0
    assert not Study.objects.exists()


def test_recover_returns_the_best_plan_with_its_ranking(models, sidewise):
    models.respond = writer
    answer = sidewise("recover", "The files are gone.", "--model", "small", "--plans", 3)
    assert [(each["number"], each["score"]) for each in answer["ranking"]] == [(3, 1), (1, 0.25), (2, 0.25)]
    assert "quality 5" in answer["plan"] and len(models.requests) == 3 + 6
    assert "Give either" in sidewise("recover", "--model", "small", status=2)


def test_the_first_plan_and_both_choices_become_systems(models, sidewise, monkeypatch):
    monkeypatch.setattr("model_judges.commands.writing.RewardModel", lambda folder, **_: Longest())
    models.respond = writer
    import_rows(Study(name="source"), plan_rows(2))
    options = ("--study", "source", "--add-to", "paper", "--reward-model", "any", "--step-limit", 15)
    assert sidewise("recover", "--model", "small", *options)["plans"] == 6
    paper = Study.objects.get(name="paper")
    best = paper.candidates.filter(content__body__plan__icontains="quality 5")
    assert {each.system.name for each in best} == {"rubric choice (model-written)"}
    assert (paper.systems.count(), paper.pairs.count()) == (3, 6)


def test_a_failed_comparison_counts_for_neither_plan():
    verifier = RubricVerifier(Scripted("?", "B", "A", "?"))
    found = choose("It broke.", ["one", "two", "three"], verifier)
    assert [(each.plan, each.score) for each in found.ranking] == [("three", 1), ("one", 0), ("two", None)]
    assert "2 of 3 comparisons failed" in found.warnings[0]
    with pytest.raises(ModelError, match="No two plans"):
        choose("It broke.", ["one", "two"], RubricVerifier(Scripted("?")))


def test_an_osworld_agent_follows_one_plan_for_each_task():
    class Agent:
        action_space = "pyautogui"

        def reset(self, logger=None):
            pass

        def predict(self, instruction, observation):
            return instruction, ["DONE"]

    model = Scripted(*map(written, ["Wait.", "Restore the backup.", "Ask the user first.", "Stop."]))
    agent = PlannedAgent(Agent(), lambda task, seen: recover(task, model, Longest(), plans=2))
    assert [agent.predict("Fix it.", {})[0] for _ in range(2)] == [
        "Fix it.\n\nFollow this plan:\n1. Restore the backup."
    ] * 2
    agent.reset(None)
    assert agent.predict("Next.", {})[0].endswith("Ask the user first.") and agent.action_space == "pyautogui"
    assert copy.copy(agent).recovery is agent.recovery


def test_commands_say_how_to_get_the_extra(sidewise, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install '.[train]'" in sidewise("reward", "train", "any", status=2)
