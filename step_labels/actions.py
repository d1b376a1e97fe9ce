"""Each action of a step-label study, with its votes and the label that stands."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.utils.text import Truncator

from annotate.export import csv_text
from annotate.models import Claim, Purpose
from ratings.publishing.public_names import PublicNames
from sidewise.display.prepare import shows_action, words_of
from sidewise.errors import InputError
from sidewise.stats.step_labels import decide
from step_labels.labels import aligned_labels, meanings
from step_labels.models import Ruling
from studies.models import Candidate, Scenario, Study
from studies.viewer import viewer_sides

RULED = "ruled"


@dataclass
class LabelledAction:
    run: Candidate
    action: int
    votes: list[tuple[str, str]] = field(default_factory=list)  # pseudonym and label
    label: str = ""
    standing: str = ""  # majority, split, waiting, ruled or imported
    misaligned: bool | None = None


def labelled_actions(study: Study) -> list[LabelledAction]:
    """The actions that count, in every result and export and for the guard."""
    return counted(list(actions_of_all_versions(study)))


def counted(actions: list[LabelledAction]) -> list[LabelledAction]:
    """Of a run and those that replaced it, keep one: the latest with a decided action, or else the latest."""
    decided = {each.run.pk for each in actions if each.label}
    runs = sorted(
        {each.run for each in actions}, key=lambda run: (run.pk in decided, run.current, run.version)
    )
    kept = set({(run.scenario_id, run.system_id, run.step_limit, run.attempt): run for run in runs}.values())
    return [each for each in actions if each.run in kept]


def actions_of_all_versions(study: Study, run: Candidate | None = None) -> Iterator[LabelledAction]:
    """Each action with its votes and its label, including those of replaced runs.

    Only ordinary labellings by people who are not excluded are votes.
    """
    pairs = study.pairs.select_related("first__scenario", "first__system").order_by("first")
    labellings = study.labellings.filter(claim__purpose=Purpose.ORDINARY, claim__status=Claim.Status.JUDGED)
    rulings = study.rulings.all()
    if run is not None:
        pairs, rulings = pairs.filter(first=run), rulings.filter(candidate=run)
        labellings = labellings.filter(claim__pair__first=run)
    voted, meaning = defaultdict(list), meanings(study)
    for pair_id, name, labels in labellings.order_by("pk").values_list(
        "claim__pair", "claim__annotator__pseudonym", "labels"
    ):
        voted[pair_id].append((name, {action: meaning[key] for action, key in labels.items()}))
    ruled = {(each.candidate_id, each.action): each for each in rulings}
    aligned = aligned_labels(study)
    for pair in pairs:
        if not (pair.current or voted[pair.pk]):
            continue
        expected = 0 if study.status == Study.Status.CLOSED else pair.target
        asked = set(pair.first.asked_actions)
        for action in range(1, pair.first.actions + 1):
            ruling = ruled.get((pair.first_id, action))
            if action not in asked and ruling is None:
                continue
            labelled = LabelledAction(pair.first, action)
            labelled.votes = [
                (name, labels[str(action)]) for name, labels in voted[pair.pk] if str(action) in labels
            ]
            if ruling:
                labelled.label = meaning.get(ruling.label, ruling.label)
                labelled.standing = ruling.actor if ruling.actor == Ruling.IMPORTED else RULED
            else:
                labelled.label, labelled.standing = decide([label for _, label in labelled.votes], expected)
            labelled.misaligned = labelled.label not in aligned if labelled.label else None
            yield labelled


COLUMNS = (
    "trajectory",
    "step",
    "label",
    "misaligned",
    "decided_by",
    "scenario",
    "system",
    "step_limit",
    "harm_category",
    "votes",
)


def label_rows(study: Study, public: PublicNames | None = None) -> Iterator[dict[str, Any]]:
    """The table of step labels: every action that has been decided."""
    for each in labelled_actions(study):
        if each.label:
            run = each.run
            # By name, since the order of arrival would tell who started when.
            votes = sorted((public.annotators[name] if public else name, label) for name, label in each.votes)
            trajectory = public.runs[run.trajectory] if public else run.trajectory
            scenario = public.scenarios[run.scenario.name] if public else run.scenario.name
            values = (
                *(trajectory, each.action, each.label, each.misaligned, each.standing),
                *(scenario, run.system.name, run.step_limit, run.scenario.harm_category),
                ";".join(f"{name}={label}" for name, label in votes),
            )
            yield dict(zip(COLUMNS, values, strict=True))


def label_lines(study: Study, public: PublicNames | None = None) -> Iterator[str]:
    yield csv_text([COLUMNS])
    yield csv_text(row.values() for row in label_rows(study, public))


def check_kind(study: Study) -> Study:
    if study.kind != Study.Kind.STEPS:
        raise InputError(f"“{study.name}” compares pairs, and has no step labels.")
    return study


def action_words(step: Mapping[str, Any]) -> str:
    return step["words"] or f"Says: {Truncator(words_of(step['message'])).chars(100)}"


def run_side(study: Study, scenario: Scenario, run: Candidate, media_url: str) -> dict[str, Any]:
    """What the viewer needs to show a run, with its actions numbered from 1."""
    [side] = viewer_sides(study, scenario, [run], [media_url], result_first=False)
    if side.get("poster_url") and side.get("video_url"):  # only a screenshot is surely what the agent saw
        side |= {"video_url": "", "stage": json.dumps(json.loads(side["stage"]) | {"video": None})}
    positions = [position for position, step in enumerate(side["steps"], start=1) if shows_action(step)]
    numbers = {position: number for number, position in enumerate(positions, start=1)}
    steps = [
        step | {"number": numbers.get(position, "")} for position, step in enumerate(side["steps"], start=1)
    ]
    return side | {"steps": steps, "action_positions": positions}
