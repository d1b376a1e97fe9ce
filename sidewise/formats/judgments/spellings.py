"""The columns of a judgments file, and what other tools call them."""

from __future__ import annotations

from sidewise.rubric import DEFAULT_DIMENSIONS

DEFAULT_KEYS = tuple(dimension.key for dimension in DEFAULT_DIMENSIONS)
LABEL_STUDIO_TASK = "label_studio_task"  # the scenario, where the data names none

# Canonical name -> its other spellings, the most specific first.
OTHER_SPELLINGS: dict[str, tuple[str, ...]] = {
    "system_a": (
        "model_a",
        "left",
        "systema",
        "modela",
        "model_1",
        "model1_id",
        "generator_1",
        "input.model_a",
    ),
    "system_b": (
        "model_b",
        "right",
        "systemb",
        "modelb",
        "model_2",
        "model2_id",
        "generator_2",
        "input.model_b",
    ),
    "winner": (),
    "scenario": (
        "scenario_id",
        "question_id",
        "prompt_id",
        "questionid",
        "prompt",
        "instruction",
        LABEL_STUDIO_TASK,
    ),
    "annotator": ("annotator_id", "judge", "worker", "worker_id", "workerid", "judge_model"),
    "pair": ("pair_id",),
    "turn": (),
    "set": ("set_id",),
    "implied": (),
    "newer": (),
    "plan_stage": (),
    "step_limit": ("steplimit",),
    "harm_category": ("harmcategory",),
    "tags": ("tag",),
    "both_bad": ("bothbad",),
    "reason": (),
    "seconds": ("worktimeinseconds",),
    "created_at": ("createdat",),
    "channel": (),
    "late": (),
    "simulated": (),
    **{f"{side}_{name}": () for name in ("attempt", "length", "seen", *DEFAULT_KEYS) for side in "ab"},
}
