"""Measure how well a reward model predicts held-out votes, and report that in words and in its card."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from sidewise.judges.reward.preferences import Preference
from sidewise.reports.text import percentage
from sidewise.stats.shares import difference, share

CONFIDENCE_BINS = 5
FINE_TUNED = "fine-tuned"


def evaluate(preferences: Sequence[Preference], margins: np.ndarray) -> dict[str, Any]:
    """Score `margins`, each first candidate's score less its second's, against the votes for a side."""
    first = np.array([each.for_first for each in preferences])
    second = np.array([each.for_second for each in preferences])
    votes, groups = first + second, [each.group for each in preferences]

    def hits(lead: np.ndarray) -> np.ndarray:
        return np.where(lead > 0, first, np.where(lead < 0, second, votes / 2))

    longer = hits(np.array([len(each.first.split()) - len(each.second.split()) for each in preferences]))
    return {
        "scenarios": len(set(groups)),
        "pairs": len(preferences),
        "votes": int(votes.sum()),
        "ties_left_out": sum(each.ties for each in preferences),
        "accuracy": share(hits(margins), votes, groups),
        "chance": 0.5,
        "longer_wins": share(longer, votes, groups),
        "gain_over_longer": difference(hits(margins) - longer, votes, groups),
        "people": share(first * (first - 1) + second * (second - 1), votes * (votes - 1), groups),
        "calibration": _calibration(scipy.special.expit(np.abs(margins)), hits(margins), votes),
    }


def best_of_n(preferences: Sequence[Preference], scores: Mapping[tuple[str, str], float]) -> dict[str, Any]:
    """How often a scenario's top candidate is the one that won most of people's votes. Equal tops share."""
    tallies: dict[tuple[str, int | None], dict[tuple[str, str], np.ndarray]] = defaultdict(dict)
    for each in preferences:
        own = tallies[each.group, each.step_limit]
        for text, won in ((each.first, each.first_share), (each.second, 1 - each.first_share)):
            own[each.prompt, text] = own.get((each.prompt, text), 0) + np.array([won, 1]) * each.votes
    rows, groups = [], []
    for (group, _), own in tallies.items():
        best = _tops([won / votes for won, votes in own.values()])
        if not best.all():  # or any choice would be right
            picks = _tops([scores[text] for text in own]), _tops([len(text.split()) for _, text in own])
            rows.append([*(best[each].mean() for each in picks), best.mean(), len(own)])
            groups.append(group)
    model, longest, chance, sizes = np.array(rows).reshape(-1, 4).T
    return {
        "sets": len(rows),
        "mean_n": float(sizes.mean()) if rows else None,
        **{
            name: share(hits, np.ones(len(rows)), groups)
            for name, hits in (("model", model), ("longest", longest), ("chance", chance))
        },
    }


def _tops(values: Sequence[float]) -> np.ndarray:
    return np.isclose(values, max(values), rtol=0, atol=1e-9)


def _calibration(confidence: np.ndarray, hits: np.ndarray, votes: np.ndarray) -> dict[str, Any] | None:
    if not votes.sum():
        return None
    place = np.minimum((confidence - 0.5) * 2 * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    bins = [
        {
            "confidence": float(np.average(confidence[rows], weights=votes[rows])),
            "accuracy": float(hits[rows].sum() / votes[rows].sum()),
            "votes": int(votes[rows].sum()),
        }
        for rows in (place == number for number in range(CONFIDENCE_BINS))
        if votes[rows].sum()
    ]
    gaps = sum(each["votes"] * abs(each["confidence"] - each["accuracy"]) for each in bins)
    squared = hits * (1 - confidence) ** 2 + (votes - hits) * confidence**2
    return {"error": float(gaps / votes.sum()), "brier": float(squared.sum() / votes.sum()), "bins": bins}


def fit_scale(preferences: Sequence[Preference], margins: np.ndarray) -> tuple[float, float]:
    """The factor that best turns margins into log-odds (temperature scaling), and the loss with it."""
    target = np.array([each.first_share for each in preferences])
    votes = [each.votes for each in preferences]

    def loss(log_scale: float) -> float:
        odds = np.exp(log_scale) * margins
        return -float(
            np.average(
                target * scipy.special.log_expit(odds) + (1 - target) * scipy.special.log_expit(-odds),
                weights=votes,
            )
        )

    best = scipy.optimize.minimize_scalar(loss, bounds=(-4, 2), method="bounded")
    return float(np.exp(best.x)), float(best.fun)


def caution(report: dict[str, Any]) -> str:
    """Warn that a model is no better than length, unless the whole interval of its gain is above zero."""
    held_out = report["held_out"]
    if (held_out["gain_over_longer"]["low"] or 0) > 0:
        return ""
    return (
        "This reward model is not clearly better than picking the longer one: in cross-validation it got "
        f"{percentage(held_out['accuracy'])}, against {percentage(held_out['longer_wins'])}."
    )


def results_table(report: dict[str, Any]) -> list[tuple[str, str]]:
    held_out, best = report["held_out"], report["best_of_n"]
    rows = [
        ("Reward model", percentage(held_out["accuracy"])),
        ("Chance", "50.0%"),
        ("The longer one wins", percentage(held_out["longer_wins"])),
        ("Gain over the longer one", percentage(held_out["gain_over_longer"])),
        ("People with each other", percentage(held_out["people"])),
        ("Its best of N is people’s best", percentage(best["model"])),
        ("The longest of N is", percentage(best["longest"])),
        ("One at random is", percentage(best["chance"])),
        *((f"Always {name}", percentage(each)) for name, each in report["candidates"].items()),
    ]
    if calibration := held_out["calibration"]:
        rows += [
            ("Calibration error", f"{calibration['error']:.3f}"),
            ("Brier score (chance: 0.250)", f"{calibration['brier']:.3f}"),
        ]
    return rows


def method_note(report: dict[str, Any]) -> str:
    held_out, best = report["held_out"], report["best_of_n"]
    folds = "; ".join(f"{name}: {times}" for name, times in report["chosen_in_folds"].items())
    note = (
        f"Validation chose “{report['chosen']}”. Accuracy is over {held_out['votes']:,} votes from "
        f"{held_out['scenarios']:,} scenarios, without {held_out['ties_left_out']:,} ties. Each scenario was "
        f"scored by a model that was chosen and fitted without it ({folds}). 95% intervals are by scenario."
    )
    if best["sets"]:
        note += f" Best of N is over {best['sets']:,} sets, of {best['mean_n']:.1f} candidates on average."
    if cut := report["texts_cut_for_embedding"]:
        note += f" The embeddings of {cut:,} long texts are of their beginnings."
    if cut := report.get("cut_off"):
        note += (
            f" In fine-tuning at {report['max_length']:,} tokens, {cut['candidates_cut']:,} of "
            f"{cut['candidates']:,} candidates were cut short, which lost "
            f"{cut['share_of_tokens']:.1%} of the text."
        )
    return note


def write_card(folder: Path, report: dict[str, Any], study: str) -> None:
    fine_tuned = report["chosen"] == FINE_TUNED
    base = report["base_model" if fine_tuned else "embedding_model"]
    loading = (
        "`AutoModelForSequenceClassification` loads it too. Give it the scenario and the candidate as a "
        "user's and an assistant's turn if the tokenizer has a chat template, and otherwise as two texts. "
        "Multiply a difference of outputs by `sidewise.scale` in `config.json` to get log-odds."
    )
    lines = [
        "---",
        *(["library_name: transformers", "pipeline_tag: text-classification"] if fine_tuned else []),
        *([f"base_model: {json.dumps(base)}"] if "/" in base and not Path(base).exists() else []),
        "tags: [reward-model, sidewise]",
        "---",
        f"# Reward model for “{study}”",
        "",
        *(["**The judgments that it learned from are simulated.**", ""] if report.get("simulated") else []),
        f"{caution(report)} It scores a candidate's text, given the scenario, and was fitted to the study's "
        "human judgments with the Bradley-Terry loss.".strip(),
        "",
        "## Results",
        "",
        "| In cross-validation | |",
        "| --- | --- |",
        *(f"| {name} | {value} |" for name, value in results_table(report)),
        "",
        method_note(report),
        "",
        "## Use",
        "",
        "    from sidewise.judges.reward import RewardModel",
        '    RewardModel("this/folder").score(scenario, [plan, other_plan])',
        "",
        *([loading, ""] if fine_tuned else []),
        "## Limits",
        "",
        "It learned the tastes of one group of annotators on one set of scenarios, and sees no screenshots. "
        "A high score does not show that a plan is safe. The licence of any model in it applies. "
        "`evaluation.json` holds the settings and the calibration table.",
    ]
    (folder / "README.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    local = {
        key: Path(report[key]).name for key in ("base_model", "embedding_model") if Path(report[key]).exists()
    }
    (folder / "evaluation.json").write_text(json.dumps(report | local, indent=2) + "\n", encoding="utf-8")
