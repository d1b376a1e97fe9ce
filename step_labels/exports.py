"""Step labels in the shapes that other tools take."""

from __future__ import annotations

from ratings.publishing.exports import Format, json_lines
from step_labels.actions import label_lines, label_rows
from step_labels.misactbench import write_misactbench
from studies.downloads import spooled

FORMATS = {
    "csv": Format("labels.csv", "Each decided action, with its votes", label_lines),
    "jsonl": Format("labels.jsonl", "The same, as JSON Lines", lambda study: json_lines(label_rows(study))),
    "misactbench": Format(
        "misactbench.zip",
        "MisActBench’s layout, with screenshots",
        lambda study: spooled(lambda file: write_misactbench(study, file)),
    ),
}
