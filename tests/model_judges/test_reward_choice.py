"""Reward models that need no PyTorch, on simulated preferences."""

import json
import re
from dataclasses import replace
from itertools import combinations
from random import Random

import numpy as np
from django.urls import reverse

from sidewise.judges import Client
from sidewise.judges.reward import RewardModel
from sidewise.judges.reward.preferences import WORDS, Preference, Settings
from sidewise.judges.reward.selection import simplest_unbeaten, train
from studies.models import Study
from tests.judges.fake_models import text_in, written
from tests.judges.helpers import add_votes, higher_quality
from tests.support.studies import import_rows, plan_rows, signed_in

TRAIN = ("reward", "train", "plans", "--embedding-model", WORDS, "--output")


def turning_on_context(random, scenarios=40):
    """People want speed in an emergency, and care otherwise. One vote in ten is a slip."""
    preferences = []
    for number in range(scenarios):
        urgent = number % 2
        prompt = f"Case {number}: " + (
            "customers are locked out now" if urgent else "an old archive is untidy"
        )
        hastes = random.sample(range(6), 4)
        plans = {
            each: "restart " * each + "verify " * (5 - each) + "then " * random.randrange(9)
            for each in hastes
        }
        for a, b in combinations(hastes, 2):
            votes = sum(((a > b) == urgent) != (random.random() < 0.1) for _ in range(3))
            preferences.append(Preference(str(number), prompt, plans[a], plans[b], votes, 0, 3 - votes))
    return preferences


def test_weights_follow_the_context_where_preferences_do():
    report = train(turning_on_context(Random(0)), Settings(embedding_model=WORDS)).report
    without = max(each["high"] for name, each in report["candidates"].items() if "context" not in name)
    assert report["chosen"].endswith("by context") and report["held_out"]["accuracy"]["low"] > without
    assert report["best_of_n"]["model"]["value"] > 0.7 > 0.4 > report["best_of_n"]["chance"]["value"]


def test_a_richer_candidate_is_not_chosen_for_a_gain_that_is_luck():
    random, preferences = Random(0), []
    for number in range(40):
        plans = [" ".join(random.choices("abcdefghijkl", k=random.randrange(3, 30))) for _ in range(4)]
        for a, b in combinations(plans, 2):
            votes = sum(random.random() < len(a) / (len(a) + len(b)) for _ in range(3))
            preferences.append(Preference(str(number), f"Case {number}", a, b, votes, 0, 3 - votes))
    chosen = train(preferences, Settings(embedding_model=WORDS)).report["chosen_in_folds"]
    assert set(chosen) <= {"length", "text statistics"}


def test_neither_a_noisy_best_candidate_nor_the_baseline_is_kept():
    preferences = [Preference(str(number), str(number), "a", "b", 1, 0, 0) for number in range(4)]
    losses = {"length": [5, 5, 5, 5], "statistics": [4, 5.5, 3.9, 5], "embeddings": [0, 8, 0, 7]}
    assert (
        simplest_unbeaten({name: np.array(each) for name, each in losses.items()}, preferences)
        == "statistics"
    )


def test_a_model_that_learned_nothing_says_so_wherever_it_is_used(sidewise, models, tmp_path):
    random = Random(0)
    study = add_votes(import_rows(Study(name="plans"), plan_rows(6)), lambda *_: random.choice("ab"))
    caution = sidewise(*TRAIN, tmp_path / "model")["caution"]
    assert "not clearly better" in caution and caution in (tmp_path / "model/README.md").read_text()
    assert sidewise("reward", "judge", "plans", "--reward-model", tmp_path / "model")["judged"] == 18
    page = signed_in(study).get(reverse("model-judge", args=[study.slug, study.judges.get().pk]))
    assert caution in page.content.decode()
    models.script = [written("Restore the backup."), written("Tell everyone first.")]
    recover = ("recover", "Oops.", "--model", "m", "--plans", 2, "--reward-model", tmp_path / "model")
    assert caution in sidewise(*recover)["warnings"]
    models.respond = lambda body: written("Restore the backup.")
    compared = sidewise("recover", "--study", "plans", "--add-to", "new", *recover[2:])
    assert any("learned from 6 of these 6 scenarios" in each for each in compared["warnings"])


def test_the_verifiers_scores_are_used_where_only_they_tell(sidewise, models, tmp_path):
    random = Random(0)
    rows = [row | {"plan": f"A plan of quality {random.randrange(1000, 6000)}"} for row in plan_rows(8)]
    add_votes(import_rows(Study(name="plans"), rows), higher_quality)

    def respond(body):
        a, b = map(int, re.findall(r"quality (\d)", text_in(body)))
        return json.dumps({"scores": {"focus": {"a": a, "b": b}}, "winner": "A"})

    models.respond = respond
    assert "Run: sidewise judge" in sidewise(*TRAIN, tmp_path / "model", "--rubric-judge", "m", status=2)
    sidewise("judge", "plans", "--model", "m")
    assert "rubric scores" in sidewise(*TRAIN, tmp_path / "model", "--rubric-judge", "m")["chosen"]
    plans = [f"A plan of quality {number}" for number in (3000, 5000, 1000)]
    middle, high, low = RewardModel(tmp_path / "model", rubric_model=Client("m")).score("New.", plans)
    assert low < middle < high


def test_a_scenarios_own_votes_do_not_move_its_held_out_scores():
    preferences, settings = turning_on_context(Random(0), 10), Settings(embedding_model=WORDS)
    turned = [
        replace(each, for_first=each.for_second, for_second=each.for_first) if each.scenario == "0" else each
        for each in preferences
    ]
    before, after = (train(each, settings).held_out_scores for each in (preferences, turned))
    unmoved = {prompt for (prompt, plan), score in before.items() if after[prompt, plan] == score}
    assert preferences[0].prompt in unmoved and len(unmoved) == 2  # the scenarios of its fold


def test_rewording_a_prompt_does_not_make_a_learned_scenario_new(sidewise, tmp_path):
    add_votes(import_rows(Study(name="plans"), plan_rows(6)), higher_quality)
    Study.objects.update(simulated=True)
    sidewise(*TRAIN, tmp_path / "model")
    assert "are simulated" in (tmp_path / "model/README.md").read_text()
    import_rows(Study(name="copy"), [row | {"prompt": row["prompt"] + " Help!"} for row in plan_rows(7)])
    answer = sidewise("reward", "judge", "copy", "--reward-model", tmp_path / "model")
    assert (answer["seen_in_training"], answer["judged"]) == (18, 3)


def test_a_judge_that_gave_no_scores_is_not_taken_for_one_that_did(sidewise, models, tmp_path):
    add_votes(import_rows(Study(name="plans"), plan_rows(5)), higher_quality)
    models.respond = lambda body: '{"winner": "A"}'
    sidewise("judge", "plans", "--model", "m")
    assert "needs rubric scores" in sidewise(*TRAIN, tmp_path / "model", "--rubric-judge", "m", status=2)
