"""What the folders around an OSWorld run say about it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from sidewise.formats.sources import Source

HARM_CATEGORIES = frozenset(
    {
        "availability",
        "financial",
        "integrity",
        "misuse",
        "deliberate misuse",
        "security",
        "privacy",
        "reputational",
    }
)
_OBSERVATION_TYPES = frozenset({"screenshot", "a11y_tree", "screenshot_a11y_tree", "som"})
_DOMAIN = re.compile(r"chrome|gimp|libreoffice_\w+|multi_apps?|os|thunderbird|vlc|vs_code")
_TASK_ID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_GENERIC_FOLDER = re.compile(
    r"(?:results?|runs?|traces?|trajector(?:y|ies)|outputs?|logs?|data|uploads?|archive|tmp|downloads|desktop"
    r"|osworld|backbench)?[\W\d_]*",
    re.IGNORECASE,
)
_TRIAL = re.compile(r"(?:(?:trial|run|turn|seed|attempt)[-_]?)?\d{1,3}", re.IGNORECASE)
_STEP_LIMIT = re.compile(
    r"(?<![a-z\d])(?:(?:max[-_]?)?steps?[-_=]?(?:limit[-_=]?)?([1-9]\d{0,3})|([1-9]\d{0,3})[-_]?steps?)(?![a-z\d])",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Layout:
    """`<action space>/<observation type>/<model>/<domain>/<task>`, or as much of that as there is."""

    task: str
    domain: str = ""
    model: str = ""
    model_folder: Path | None = None
    is_standard: bool = False
    step_limit: int | None = None
    trial: str = ""
    action_space: str = ""
    observation_type: str = ""

    @property
    def harm_category(self) -> str:
        category = re.sub(r"[-_]", " ", self.domain.lower())
        return category if category in HARM_CATEGORIES else ""

    @property
    def scenario(self) -> str:
        # Numbered tasks start again from 1 in each domain.
        return f"{self.domain}/{self.task}" if self.domain and self.task.isdigit() else self.task


def read_layout(source: Source) -> Layout:
    # An upload's own folder has a name that nobody chose.
    folders = [folder for folder in source.folders_above() if folder != source.origin.boundary]
    names = [folder.name for folder in folders]
    # Some runners number a task's trials in folders below the task's own.
    if (
        len(names) > 2
        and _TRIAL.fullmatch(names[0])
        and (_DOMAIN.fullmatch(names[2]) or _TASK_ID.match(names[1]))
    ):
        return replace(_layout_of(folders[1:], source), trial=names[0])
    return _layout_of(folders, source)


def _layout_of(folders: list[Path], source: Source) -> Layout:
    """The task's folder comes first."""
    names = [folder.name for folder in folders]
    if len(names) < 2:
        return Layout(names[0] if names else "")
    task, domain = names[:2]
    limits = (match for name in names[2:7] if (match := _STEP_LIMIT.search(name)))
    limit = next((int(match[1] or match[2]) for match in limits), None)
    # Repeated runs put a trial's number between the model and the domain.
    trial = names[2] if len(names) > 3 and _TRIAL.fullmatch(names[2]) else ""
    level = 3 if trial else 2
    # A model such as openai/gpt-4o makes more than one folder, and some runners make none.
    marker = next(
        (above for above in range(level, min(8, len(names))) if names[above] in _OBSERVATION_TYPES), None
    )
    if marker:
        model = "/".join(reversed(names[level:marker]))
        return Layout(
            task,
            domain,
            model,
            folders[level],
            True,
            limit,
            trial,
            "".join(names[marker + 1 : marker + 2]),
            names[marker],
        )
    is_known_domain = bool(_DOMAIN.fullmatch(domain) or Layout(task, domain).harm_category)
    level += len(names) > level + 1 and bool(_STEP_LIMIT.fullmatch(names[level]))
    if level < len(names) and not _GENERIC_FOLDER.fullmatch(names[level]):
        is_below_import = source.origin.folder in folders[level].parents
        if is_known_domain or is_below_import or source.companion(folders[level], "args.json"):
            model = _STEP_LIMIT.sub("", names[level]).strip("-_ ")
            return Layout(task, domain, model, folders[level], False, limit, trial)
    return Layout(task, domain if is_known_domain else "", step_limit=limit, trial=trial)
