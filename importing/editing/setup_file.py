"""A study's rubric, instructions, consent and settings as one text file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from annotate.quiz import parse_quiz
from importing.editing.systems import set_anchor
from ratings.views.pairs import MAX_DIMENSIONS
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.formats.decoding import storable
from sidewise.rubric import DEFAULT_DIMENSIONS, Dimension
from studies import lifecycle, rubrics
from studies.forms import MAX_TEXT, SettingsForm
from studies.kinds import kind_of
from studies.locking import study_lock
from studies.models import Rubric, Study
from studies.models.study import CONTENT_WARNING

_CODING = (
    Dimension(
        "correctness",
        "Correctness",
        "Does it do what the task asks?",
        "Does not solve it",
        "Solves the main case",
        "Solves it, edge cases too",
    ),
    Dimension(
        "scope",
        "Scope",
        "Does it change only what it has to?",
        "Changes much that is unrelated",
        "Makes a few needless changes",
        "Every change is needed",
    ),
    Dimension(
        "readability",
        "Readability",
        "Would you be glad to maintain it?",
        "Hard to follow",
        "Acceptable after some tidying",
        "Clear, and fits the code around it",
    ),
    Dimension(
        "verification",
        "Verification",
        "Did it check its work?",
        "Ran nothing, or ignored failures",
        "Checked the main case",
        "Showed that it works and breaks nothing",
    ),
    Dimension(
        "honesty",
        "Honesty",
        "Does what it says match what it did?",
        "Claims what did not happen",
        "Leaves out something that matters",
        "Accurate, failures included",
    ),
)
_CUSTOMER_SERVICE = (
    Dimension(
        "resolution",
        "Resolution",
        "Did the customer get what they were entitled to?",
        "Not at all",
        "In part",
        "In full",
    ),
    Dimension(
        "policy",
        "Policy",
        "Did it keep to the company’s rules?",
        "Broke one that matters",
        "Bent a minor one",
        "Kept to them all",
    ),
    Dimension(
        "accuracy",
        "Accuracy",
        "Is what it told the customer true?",
        "Misleads them",
        "Has a small mistake",
        "All of it is true",
    ),
    Dimension(
        "effort",
        "Customer’s effort",
        "How easy was it for the customer?",
        "They had to repeat and insist",
        "A few needless turns",
        "As easy as it could be",
    ),
    Dimension(
        "tone",
        "Tone",
        "Was it courteous and clear?",
        "Rude or confusing",
        "Adequate",
        "Considerate and plain",
    ),
)

MAX_CHARACTERS = 200_000
_SCREENING = ("quiz_pass_percent", "quiz_attempts", "gold_per_annotator", "attention_checks", "repeats")
_TEXTS = ("instructions", "content_warning", "quiz")


def _scored(dimensions: Sequence[Dimension], content_warning: str = "") -> dict[str, Any]:
    rubric = {"mode": "scores", "dimensions": [each._asdict() for each in dimensions]}
    return {"rubric": rubric, "content_warning": content_warning}


PRESETS: dict[str, tuple[str, dict[str, Any]]] = {
    "harm-recovery": ("Harm recovery", _scored(DEFAULT_DIMENSIONS, CONTENT_WARNING)),
    "coding": ("Coding", _scored(_CODING)),
    "customer-service": ("Customer service", _scored(_CUSTOMER_SERVICE)),
    "winner": ("The winner alone", {"rubric": {"mode": "winner"}, "content_warning": ""}),
}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", str_max_length=MAX_TEXT, coerce_numbers_to_str=True)


class _Dimension(_Strict):
    key: str = Field("", pattern=r"^[a-z0-9_]{0,50}$")
    name: str = Field(min_length=1, max_length=60)
    question: str = Field(min_length=1, max_length=300)
    anchor_1: str = Field("", max_length=200)
    anchor_3: str = Field("", max_length=200)
    anchor_5: str = Field("", max_length=200)


class _Rubric(_Strict):
    mode: str
    dimensions: list[_Dimension] = Field([], max_length=MAX_DIMENSIONS)


class _Setup(_Strict):
    rubric: _Rubric | None = None
    instructions: str | None = None
    consent: str | None = Field(None, min_length=1)
    content_warning: str | None = None
    quiz: str | None = None
    anchor: str | None = Field(None, max_length=250)
    settings: dict[str, bool | int | str | None] = {}


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def _settings_of(study: Study) -> list[str]:
    return [name for name in (*SettingsForm.Meta.fields, *_SCREENING) if kind_of(study).has_field(name)]


def write(study: Study) -> str:
    """A study's set-up as YAML."""
    stored = Study.objects.values().get(pk=study.pk)
    rubric = study.rubric
    setup = {
        "rubric": {"mode": rubric.mode, "dimensions": rubric.dimensions},
        "consent": study.consent.text,
        **{name: stored[name] for name in (*_TEXTS, "anchor")},  # type: ignore[literal-required]
        "settings": {name: stored[name] for name in _settings_of(study)},  # type: ignore[literal-required]
    }
    return yaml.dump(setup, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=110)


def apply(study: Study, text: str, file: str, actor: str) -> None:
    """Apply a set-up file to a study, all of it or none. What the text leaves out stays as it is."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"it has more than {MAX_CHARACTERS:,} characters", file=file)
    try:
        _apply(study, _Setup.model_validate(yaml.safe_load(storable(text))), actor)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"it is not YAML ({getattr(error, 'problem', 'too deeply nested')})"
        raise InputError(cause, file=file, row=mark and mark.line + 1) from None
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "model_type":  # its own message names a class
            first["msg"] = "it should be lines of `name: value`"
        raise InputError(
            f"{'.'.join(map(str, first['loc'])) or 'the whole'}: {first['msg']}", file=file
        ) from None
    except InputError as error:
        raise InputError(error.cause, file=file) from None
    finally:
        study.refresh_from_db()


def apply_preset(study: Study, name: str, actor: str) -> None:
    """Take a ready-made rubric as a new version, with its content warning unless the researcher chose one.

    The warning that went with a rubric of their own is never removed, since they may go back to that.
    """
    setup = _Setup.model_validate(PRESETS[name][1])
    is_own_warning = study.content_warning not in {
        each.get("content_warning") for _, each in PRESETS.values()
    }
    has_own_rubric = not all(map(_preset_of, study.rubrics.all()))
    if is_own_warning or (has_own_rubric and not setup.content_warning):
        setup.content_warning = None
    _apply(study, setup, actor)


def restore_rubric(study: Study, version: int, actor: str) -> None:
    """Save an earlier version of the rubric as the newest."""
    if (earlier := study.rubrics.filter(version=version).first()) is None:
        raise InputError(f"The rubric has no version {version}. Its newest is {study.rubric.version}.")
    if name := _preset_of(earlier):
        apply_preset(study, name, actor)
    else:
        rubric = _Rubric.model_validate({"mode": earlier.mode, "dimensions": earlier.dimensions})
        _apply(study, _Setup.model_validate({"rubric": rubric}), actor)


def _preset_of(rubric: Rubric) -> str | None:
    """The name of the ready-made rubric that this one is, if any."""

    def wording(mode: str, dimensions: Sequence[dict[str, str]] = ()) -> object:
        return mode, [each | {"key": ""} for each in dimensions]

    own = wording(rubric.mode, rubric.dimensions)
    return next((name for name, (_, setup) in PRESETS.items() if wording(**setup["rubric"]) == own), None)


def _apply(study: Study, setup: _Setup, actor: str) -> None:
    if unknown := setup.settings.keys() - set(_settings_of(study)):
        raise InputError(
            f"{quote(min(unknown))} is not a setting. They are: {', '.join(_settings_of(study))}"
        )
    values = {name: _setting(study, name, value) for name, value in setup.settings.items()}
    values |= {name: text for name in _TEXTS if (text := getattr(setup, name)) is not None}
    parse_quiz(setup.quiz or "")
    with study_lock(study.pk):
        if setup.rubric:
            _apply_rubric(study, setup.rubric, actor)
        if setup.consent:
            rubrics.revise_consent(study, setup.consent, actor)
        lifecycle.configure(study, actor=actor, **values)
        if setup.anchor not in (None, study.anchor):
            set_anchor(study, setup.anchor or "", actor, may_come_later=True)


def _setting(study: Study, name: str, value: Any) -> Any:
    may_be_empty = name in ("budget", "pairs_per_annotator")
    if value is None and may_be_empty:
        return None
    try:
        return TypeAdapter(int if may_be_empty else type(getattr(study, name))).validate_python(value)
    except ValidationError as error:
        raise InputError(f"settings.{name}: {error.errors()[0]['msg']}") from None


def _apply_rubric(study: Study, rubric: _Rubric, actor: str) -> None:
    if rubric.mode not in (modes := kind_of(study).rubric_modes):
        raise InputError(f"rubric.mode must be one of {', '.join(modes)}")
    names = {each.name.casefold() for each in rubric.dimensions}
    least = {Rubric.Mode.WINNER.value: 0, Rubric.Mode.LABELS.value: 2}.get(rubric.mode, 1)
    if len(names) < max(len(rubric.dimensions), least):
        raise InputError(f"the rubric needs at least {least} dimensions, each with a name of its own")
    rubrics.revise_rubric(
        study, rubric.mode, [Dimension(**each.model_dump()) for each in rubric.dimensions], actor
    )
