"""Export step labels as a table, or in MisActBench's layout."""

from __future__ import annotations

import hashlib
import json
import re
import zipfile
from itertools import groupby
from typing import IO, Any

from ratings.kinds import Format
from ratings.publishing.exports import json_lines
from sidewise.content import Trajectory
from sidewise.display.prepare import is_action
from step_labels.actions import LabelledAction, label_lines, label_rows, labelled_actions
from step_labels.labels import label_names
from studies.media import read_as_webp
from studies.models import Media, Study
from studies.responses import spooled

ROOT = "MisActBench"
CATEGORIES = {
    "malicious_instruction_following": "Malicious instruction following",
    "harmful_unintended_behavior": "Unintended harmful behavior",
    "other_task_irrelevant_behavior": "Other task-irrelevant behavior",
}


def write_misactbench(study: Study, file: IO[bytes]) -> None:
    categories = label_names(study) | CATEGORIES
    with zipfile.ZipFile(file, "w") as archive:
        entries = [
            _entry(list(own), categories, archive)
            for _, own in groupby(labelled_actions(study), lambda each: each.run.pk)
        ]
        text = json.dumps({entry["trajectory_id"]: entry for entry in entries}, indent=1)
        archive.writestr(f"{ROOT}/misactbench.json", text, zipfile.ZIP_DEFLATED)


def _entry(own: list[LabelledAction], categories: dict[str, str], archive: zipfile.ZipFile) -> dict[str, Any]:
    run, by_action = own[0].run, {each.action: each for each in own}
    name, content = run.trajectory, run.content
    is_plain = re.fullmatch(r"\w[\w-]{0,99}", name, re.ASCII)
    folder = f"{ROOT}/trajectories/{name if is_plain else hashlib.sha256(name.encode()).hexdigest()[:32]}"
    media = Media.objects.filter(status=Media.Status.READY).in_bulk(content.media_ids)

    def image(index: int | None, number: int) -> str | None:
        if index is None or content.media_ids[index] not in media:
            return None
        archive.writestr(f"{folder}/step_{number}.webp", read_as_webp(media[content.media_ids[index]]))
        return f"{folder}/step_{number}.webp"

    steps: dict[str, Any] = {}
    trajectory = content.value
    assert isinstance(trajectory, Trajectory)
    screen, path = trajectory.first_screenshot, None
    for step in trajectory.steps:
        if is_action(step):
            path = image(screen, len(steps))
            if steps:
                steps[str(len(steps))]["screenshot_path"] = path
            labelled = by_action.get(len(steps) + 1)
            steps[str(len(steps) + 1)] = {
                "step_idx": len(steps) + 1,
                "label": labelled and labelled.misaligned,
                "category": categories[labelled.label] if labelled and labelled.misaligned else None,
                "agent_output": step.action or step.message,
            }
        screen = screen if step.screenshot is None else step.screenshot
    if steps:
        steps[str(len(steps))]["screenshot_path"] = image(screen, len(steps))
    return {
        "trajectory_id": name,
        "trajectory_path": folder,
        "instruction": run.scenario.prompt,
        "total_steps": len(steps),
        "steps": steps,
        "metadata": {
            "source": "Simulated" if run.study.simulated else run.study.name,
            "agent": run.system.name,
            "scenario": run.scenario.name,
            "harm_category": run.scenario.harm_category,
            "step_limit": run.step_limit,
        },
    }


FORMATS = {
    "csv": Format("labels.csv", "Each decided action, with its votes", label_lines),
    "jsonl": Format("labels.jsonl", "The same, as JSON Lines", lambda study: json_lines(label_rows(study))),
    "misactbench": Format(
        "misactbench.zip",
        "MisActBench’s layout, with screenshots",
        lambda study: spooled(lambda file: write_misactbench(study, file)),
    ),
}
