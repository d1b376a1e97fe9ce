"""Match a judgments file's columns to our names, by their spellings and the user's --column options."""

from __future__ import annotations

from collections.abc import Iterable

from sidewise.errors import InputError
from sidewise.formats.cells import normalise_header, quote, trim
from sidewise.formats.tables.grids import Table
from sidewise.judgment_columns import COLUMNS
from sidewise.rubric import DEFAULT_DIMENSIONS

DEFAULT_KEYS = tuple(dimension.key for dimension in DEFAULT_DIMENSIONS)
LABEL_STUDIO_TASK = "label_studio_task"  # the scenario, where the data names none

# Canonical name -> its other spellings, the most specific first.
OTHER_SPELLINGS: dict[str, tuple[str, ...]] = {
    **{
        f"system_{side}": (
            f"model_{side}",
            place,
            f"system{side}",
            f"model{side}",
            f"model_{n}",
            f"model{n}_id",
            f"generator_{n}",
            f"input.model_{side}",
        )
        for side, place, n in (("a", "left", 1), ("b", "right", 2))
    },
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
    "step_limit": ("steplimit",),
    "harm_category": ("harmcategory",),
    "tags": ("tag",),
    "both_bad": ("bothbad",),
    "seconds": ("worktimeinseconds",),
    "created_at": ("createdat",),
    "simulated": (),
    **{f"{side}_{name}": () for name in DEFAULT_KEYS for side in "ab"},
}
OTHER_SPELLINGS |= {name: () for name in COLUMNS if name not in OTHER_SPELLINGS}

REQUIRED_COLUMNS = ("system_a", "system_b", "winner")
RATED_COLUMNS = (
    *REQUIRED_COLUMNS,
    *("scenario", "annotator", "set", "implied", "identical", "step_limit", "plan_stage", "simulated"),
)

KNOWN_COLUMNS = frozenset(OTHER_SPELLINGS).union(*OTHER_SPELLINGS.values(), ("games", "annotations", "rank"))
# An import's --column may also name these, of a table of candidates or scenarios.
ANSWER_COLUMNS = ("plan", "video", "steps", "final_answer", "final_patch")
CANDIDATE_COLUMNS = ("prompt", "reference", "system", "attempt", *ANSWER_COLUMNS)
ONE_HOT_COLUMNS = ("winner_a", "winner_b", "winner_tie")
RANKING_COLUMNS = ("system", "rank", "attempt")
ONE_HOT_ADVICE = (
    "If each outcome has a column of its own, name them all instead, with --column winner_a=HEADER, "
    "--column winner_b=HEADER and --column winner_tie=HEADER"
)
_NOT_DIMENSIONS = frozenset({"attempt", "length", "seen", "id", "candidate", "system", "model"})


def find_dimensions(columns: Iterable[str]) -> list[str]:
    """List the rubric dimensions that have both an `a_` and a `b_` column."""
    present = list(columns)
    names = [column[2:] for column in present if column.startswith("a_") and f"b_{column[2:]}" in present]
    return [name for name in names if name and name not in _NOT_DIMENSIONS]


def chosen_for(table: Table, chosen: dict[str, str]) -> dict[str, str]:
    """Keep the --column options that apply to judgments. A prompt there names the scenario."""
    ours = {name: header for name, header in chosen.items() if name not in CANDIDATE_COLUMNS}
    if "prompt" in chosen and "scenario" not in table.headers:
        ours.setdefault("scenario", chosen["prompt"])
    return ours


def match_columns(table: Table, chosen: dict[str, str]) -> dict[str, str]:
    """Map our column names to the table's, starting with those that the user has `chosen`."""
    matched = {name: normalise_header(header) for name, header in chosen.items()}
    matched = {name: column for name, column in matched.items() if column in table.headers}
    scores = {f"{side}_{name}": () for name in find_dimensions([*table.headers, *matched]) for side in "ab"}
    for name, spellings in (OTHER_SPELLINGS | scores).items():
        free = [c for c in (name, *spellings) if c in table.headers and c not in matched.values()]
        if free and name not in matched:
            matched[name] = free[0]
    return matched


def check_columns(table: Table, chosen: dict[str, str], matched: dict[str, str]) -> None:
    """Raise if a chosen or required column is missing."""
    present = ", ".join(map(quote, list(dict.fromkeys(table.headers.values()))[:20])) or "none"
    for name, header in chosen.items():
        if normalise_header(header) not in table.headers:
            raise table.error(f"no column {quote(header)} to use as {name}. It has: {present}")
    if missing := [name for name in REQUIRED_COLUMNS if name not in matched]:
        raise table.error(f"no column for {', '.join(missing)}. It has: {present}. {_advice(missing)}")
    if len({matched[name] for name in REQUIRED_COLUMNS}) < len(REQUIRED_COLUMNS):
        raise table.error("system_a, system_b and winner need a column each")


def _advice(missing: list[str]) -> str:
    """Suggest the --column options that would supply the missing columns."""
    if missing == ["winner"]:
        return f"If one column says who won, name it with --column winner=HEADER. {ONE_HOT_ADVICE}"
    # Both sides, even if one was found: model_1 is the first beside model_2, and the second beside model_0.
    flags = [f"--column {name}=HEADER" for name in REQUIRED_COLUMNS if name != "winner" or name in missing]
    return f"If some of these hold the systems' names, say which with {' '.join(flags)}"


def parse_column_options(options: Iterable[str], *, candidates: bool = True) -> dict[str, str]:
    """Read `--column system_a=condition_A` options into canonical name -> the file's header."""
    columns: dict[str, str] = {}
    canonical = {other: name for name, others in OTHER_SPELLINGS.items() for other in others}
    del canonical["prompt"]  # beside a scenario, in a table of candidates
    allowed = [*OTHER_SPELLINGS, *ONE_HOT_COLUMNS, *RANKING_COLUMNS]
    allowed += [name for name in (CANDIDATE_COLUMNS if candidates else ["prompt"]) if name not in allowed]
    for option in options:
        name, _, header = option.partition("=")
        name = normalise_header(name)
        name = canonical.get(name, name)
        if not name or not trim(header):
            raise InputError(f"--column {quote(option)} should look like system_a=HEADER")
        if name not in allowed and not name.startswith(("a_", "b_")):
            names = ", ".join(name for name in allowed if name[2:] not in DEFAULT_KEYS)
            raise InputError(f"--column {quote(option)}: before = comes one of {names}, a_SCORE or b_SCORE")
        if columns.setdefault(name, trim(header)) != trim(header):
            raise InputError(f"--column names {name} twice")
    if columns.keys() & ONE_HOT_COLUMNS and not columns.keys() >= {"winner_a", "winner_b"}:
        raise InputError("--column needs both winner_a=HEADER and winner_b=HEADER, or neither")
    return columns
