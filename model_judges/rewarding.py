"""A study and reward models: its human preferences to train one, and its pairs for one to judge."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from model_judges import inputs, records
from model_judges.comparing import human_votes
from model_judges.models import Judge
from sidewise.errors import InputError
from sidewise.judges.reward import evaluation, selection
from sidewise.judges.reward.features import Text, mean_scores
from sidewise.judges.reward.model import FILE, RewardModel, save, score_given
from sidewise.judges.reward.preferences import (
    Preference,
    Settings,
    check_enough,
    marks_of,
    scenario_mark,
    text_mark,
    texts_of,
)
from sidewise.judges.rubric import Verdict
from studies.jobs import Progress
from studies.models import Study


def human_preferences(study: Study) -> list[Preference]:
    votes = human_votes(study)
    counts = votes.groupby(["pair", "choice"]).size().to_dict()
    preferences = []
    pairs = study.pairs.select_related("scenario", "first", "second").in_bulk(votes["pair"].unique().tolist())
    for pk, pair in sorted(pairs.items()):
        first, second = inputs.texts_of(study, pair.scenario, [pair.first, pair.second])
        if first is not None and second is not None:
            situation = inputs.situation_of(study, pair.scenario)
            for_first, ties, for_second = (int(counts.get((pk, choice), 0)) for choice in (1, 0, -1))
            preferences.append(
                Preference(
                    pair.scenario.name,
                    situation,
                    first,
                    second,
                    for_first,
                    ties,
                    for_second,
                    pair.first.step_limit,
                )
            )
    return preferences


def train_on_study(
    study: Study, settings: Settings, folder: Path, progress: Progress, rubric_judge: str | None = None
) -> dict[str, Any]:
    preferences = human_preferences(study)
    if not preferences:
        raise InputError(
            f"“{study.name}” has no human judgments of candidates whose text it holds. Imported judgments "
            "need their candidates imported too, under the same scenario, system and step limit."
        )
    check_enough(preferences)
    scores = rubric = None
    if rubric_judge:
        judge = _scoring_judge(study, rubric_judge)
        scores, rubric = _rubric_scores(judge), {"model": judge.model, "criteria": judge.criteria}
        if lacking := sum(text not in scores for text in texts_of(preferences)):
            raise InputError(
                f"{judge.model} has not scored {lacking:,} of the candidates that people judged."
            )
    _make_empty(folder)
    trained = selection.train(preferences, settings, scores, progress)
    unused = study.judgments.counted().count() - sum(each.votes for each in preferences)
    report: dict[str, Any] = trained.report | {"judgments_unused": unused, "simulated": study.simulated}
    report["caution"] = evaluation.caution(report)
    seen = {mark for each in preferences for mark in marks_of(each)}
    save(trained, folder, seen=seen, caution=report["caution"], rubric=rubric)
    evaluation.write_card(folder, report, study.name)
    return report


def _scoring_judge(study: Study, model: str) -> Judge:
    judge = records.latest_judge(study, model, with_verdicts=True)
    if judge is None or not judge.judgments.exclude(scores={}).exists():
        raise InputError(
            f"This needs rubric scores from {model}. Run: sidewise judge {study.slug} --model {model}"
        )
    return judge


def _rubric_scores(judge: Judge) -> dict[Text, list[float]]:
    study = judge.study
    found = mean_scores(judge.judgments.values_list("candidate_a", "candidate_b", "scores"), judge.criteria)
    return {
        (inputs.situation_of(study, each.scenario), text): found[each.pk]
        for each in study.candidates.select_related("scenario")
        if each.pk in found and (text := inputs.texts_of(study, each.scenario, [each])[0]) is not None
    }


def judge_with_reward_model(study: Study, source: str, progress: Progress) -> tuple[Judge, int]:
    """Also how many pairs were left out, since the model learned from their scenarios.

    The candidates that it was trained on are judged all the same, by their scores from cross-validation.
    """
    model = RewardModel(source)
    rubric = None
    if model.rubric:
        scoring = _scoring_judge(study, model.rubric["model"])
        if scoring.criteria["dimensions"] != model.rubric["criteria"]["dimensions"]:
            raise InputError("This reward model learned from the scores of another rubric.")
        rubric = _rubric_scores(scoring)
    name = Path(source).resolve().name if Path(source).is_dir() else source
    judge = records.judge_for(study, name[-120:], _weights_mark(source), kind=Judge.Kind.REWARD)
    judge.caution = model.caution
    judge.save(update_fields=["caution"])

    @cache
    def score(situation: str, text: str) -> float:
        return score_given(model, situation, [text], np.array([rubric[situation, text]]) if rubric else None)[
            0
        ]

    waiting = list(records.unjudged_pairs(judge).select_related("scenario", "first", "second"))
    left_out = 0
    for done, listed in enumerate(waiting):
        progress("Scoring", done, len(waiting))
        situation = inputs.situation_of(study, listed.scenario)
        shown = inputs.texts_of(study, listed.scenario, [listed.first, listed.second])
        marks = [text_mark(listed.scenario.name, text or "") for text in shown]
        seen = not model.seen_scenarios.isdisjoint([scenario_mark(listed.scenario.name, situation), *marks])
        if seen and not all(text_mark(situation, text or "") in model.held_out_scores for text in shown):
            left_out += 1
        elif pair := records.freeze_pair(study, listed.pk):
            texts = [
                each
                for each in inputs.texts_of(study, pair.scenario, [pair.first, pair.second])
                if each is not None
            ]
            if len(texts) < 2:
                records.store_failure(judge, pair, "One of the runs is a video with no steps.")
            elif not seen and rubric is not None and any((situation, text) not in rubric for text in texts):
                records.store_failure(judge, pair, "The rubric verifier has not scored both candidates.")
            elif texts == shown:  # or an import has just changed them, and the next run takes the pair
                a, b = (
                    model.held_out_scores[text_mark(situation, text)] if seen else score(situation, text)
                    for text in texts
                )
                records.store_verdicts(judge, pair, [_verdict(a, b), _verdict(b, a)])
    return judge, left_out


def _verdict(a: float, b: float) -> Verdict:
    return Verdict("a" if a > b else "b" if b > a else "tie", reason=f"A scores {a:.3f}, and B {b:.3f}.")


def _weights_mark(source: str) -> list[str]:
    """So that a model trained anew in the same folder is a new judge."""
    marks = []
    for path in sorted([*Path(source).glob("*.safetensors"), *Path(source).glob(FILE)]):
        with path.open("rb") as file:
            marks.append(hashlib.file_digest(file, "sha256").hexdigest())
    return marks


def _make_empty(folder: Path) -> None:
    """Before training, so that a bad path costs no time."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError("this folder is not empty. Choose another with --output", file=folder)
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", file=folder) from error
