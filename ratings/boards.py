"""A study's leaderboards: each step limit, each harm category within it, and the pooled views."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from annotate.models import Purpose
from ratings import looks, results, systems
from ratings.frames import MATCHED_BY, fingerprint, load_frame, model_verdicts, names_in, verdict_frames
from ratings.models import Result, StoredBoard
from sidewise.errors import InputError
from sidewise.formats.cells import parse_tags, quote
from sidewise.reports.anchoring import Anchor
from sidewise.reports.boards import fit_slices
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.boards.pools import Method
from sidewise.stats.slices import Slice, by_step_limit, split, standard_slices
from sidewise.wording import list_of
from studies.models import Study

INTERIM = "Interim: the study is still collecting."


def narrow(
    frame: pd.DataFrame,
    details: Mapping[str, Mapping[str, Any]],
    *,
    tag: str = "",
    channel: str = "",
    systems: Sequence[str] = (),
    **wanted: str,
) -> pd.DataFrame:
    """Keep the judgments that match a dashboard's filters. `wanted` may hold a `scaffold` and a `model`."""
    if tag:
        frame = frame[
            frame["tags"].isin([each for each in names_in(frame, "tags") if tag in each.split(";")])
        ]
    if channel:
        frame = frame[frame["channel"] == channel]
    if systems or wanted:
        kept = chosen_systems(details, systems, **wanted)
        frame = frame[frame["system_a"].isin(kept) & frame["system_b"].isin(kept)]
    return frame


def chosen_systems(
    details: Mapping[str, Mapping[str, Any]], systems: Sequence[str] = (), **wanted: str
) -> list[str]:
    return [
        name
        for name, own in details.items()
        if name in (systems or details) and wanted.items() <= own.items()
    ]


def board_options(
    tag: str = "",
    channel: str = "",
    systems: Sequence[str] = (),
    resample: str = "both",
    assist: bool = False,
    anchor: str = "",
    scaffold: str = "",
    model: str = "",
) -> dict[str, Any]:
    """Normalise the options of a board, so that the same question finds the same stored result."""
    return {
        "tag": tag,
        "channel": channel,
        "systems": sorted(set(systems)),
        "resample": resample.replace("both", ""),
        "assist": assist,
        "anchor": anchor,
        "scaffold": scaffold,
        "model": model,
    }


def checked_options(study: Study, **options: Any) -> dict[str, Any]:
    """Check and normalise options that a user typed. A misspelt name would otherwise give an empty board."""
    is_named = any(map(options.get, ("systems", "anchor", "scaffold", "model")))
    known = systems.system_names(study) if is_named else set()
    if options.get("systems") or options.get("anchor"):
        listed = options.get("systems", ())
        options["systems"] = [
            name for each in listed for name in ([each] if each in known else each.split(","))
        ]
        if unknown := set(options["systems"]) - known:
            raise InputError(f"“{study.name}” has no system called {quote(min(unknown))}.")
        if options.get("anchor"):
            Anchor.parse(options["anchor"], known)
    for part in (name for name in ("scaffold", "model") if options.get(name)):
        if not chosen_systems(systems.details(study, known), **{part: options[part]}):
            raise InputError(f"“{study.name}” has no system whose {part} is {quote(options[part])}.")
    for name in ("tag", "channel"):
        check_known(study, name, options.get(name, ""))
    if options.get("assist") and not model_verdicts(study):
        raise InputError(
            f"No model has judged “{study.name}”. Use `sidewise judge`, or `import --model-judge`."
        )
    return board_options(**options)


def check_known(study: Study, column: str, value: str) -> None:
    """Refuse a `tag` or a `channel` that the study does not have."""
    if not value:
        return
    judgments = study.judgments.visible().order_by()
    if column == "tag":
        given = (tags.split(";") for tags in judgments.values_list("tags", flat=True).distinct())
        known = set().union(*given, *study.scenarios.values_list("tags", flat=True))
    else:
        known = {
            *judgments.values_list("channel", flat=True).distinct(),
            *study.channels.values_list("name", flat=True),
        }
    if value not in known:
        listed = list_of([quote(each) for each in sorted(known - {""})], 12) or "none"
        raise InputError(f"“{study.name}” has no {column} called {quote(value)}. It has {listed}.")


def fit_boards(result: Result) -> results.Computed:
    """Fit all the leaderboards of a result, and describe the judgments behind them."""
    study, filters = result.study, dict(result.options)
    resample, is_assisted = filters.pop("resample", "both"), filters.pop("assist", False)
    helping = verdict_frames(study, or_else_all=is_assisted) if is_assisted or not result.options else {}
    view, memory = looks.view_of(study), results.remembered(study)
    seen = load_frame(study, MATCHED_BY if helping else (), judgments=view.judgments)
    described = _describe(study, seen if view.used == view.counted else load_frame(study))
    anchor = systems.anchor_of(study, set(described["systems"]), filters.pop("anchor", ""))
    terms = replace(view.terms(seen), method=Method(resample, memory=memory), anchor=anchor)

    frame = narrow(seen, described["details"], **filters)
    named = {name: ", ".join(value) if name == "systems" else value for name, value in filters.items()}
    # Before the first look there is one empty board, so that nobody takes the study for empty.
    own = standard_slices(frame) if len(frame) or (view.counted and not view.used) else ()
    fingerprints = []

    def slices() -> Iterator[Slice]:
        for slice, part in own:
            fingerprints.append(fingerprint(part))
            yield slice | named, part
        yield from _rival_slices(seen, described, filters, named)

    def copies(slice: dict[str, Any]) -> float:
        """How many like families a reader could have picked, besides the rivals that are fitted."""
        kept = len(names_in(frame, "system_a", "system_b")) if filters.keys() - {"tag", "channel"} else 0
        count = math.comb(len(described["systems"]), 2) / math.comb(kept, 2) if kept > 1 else 1
        picked = [name for name in ("tag", "channel") if name in filters]
        return count * math.prod(
            len(described[f"{name}s"]) for name in picked["harm_category" not in slice :]
        )

    fitted = fit_slices(seen, slices(), terms, judges=helping if is_assisted else None, copies=copies)
    boards = [
        StoredBoard.of(board if len(frame) else replace(board, warnings=[]), result, position, mark)
        for position, (mark, board) in enumerate(zip(fingerprints, fitted, strict=False))
    ]
    if helping and len(frame) and not is_assisted:
        assisted = fit_slices(frame, split(frame, by_step_limit(frame)), terms, judges=helping)
        described["assisted"] = [replace(board, gaps=[], head_to_head=[]).to_dict() for board in assisted]
    if not result.options:
        results.remember(study, memory)
        described["facts"] = systems.outcomes_and_costs(study)
        if any(row["outcome"] is not None for row in described["facts"]):
            described["against_the_benchmark"] = systems.against_the_benchmark(view.judgments)
    return results.Computed(described | {"note": looks.status_line(view)}, boards)


def _rival_slices(
    frame: pd.DataFrame, described: dict[str, Any], filters: dict[str, Any], named: dict[str, Any]
) -> Iterator[Slice]:
    """The boards of the other tags, or else the other channels, with which the chosen one's are adjusted."""
    for name in [each for each in ("tag", "channel") if each in filters][:1]:
        for other in (each for each in described[f"{name}s"] if each != filters[name]):
            rows = narrow(frame, described["details"], **filters | {name: other})
            for slice, part in standard_slices(rows.drop(columns="harm_category")):
                yield slice | named | {name: other}, part


def _describe(study: Study, frame: pd.DataFrame) -> dict[str, Any]:
    """What the dashboard would otherwise have to count, and what it can filter by."""
    shown = frame["system_a"].value_counts().add(frame["system_b"].value_counts(), fill_value=0)
    details = systems.details(study, names_in(frame, "system_a", "system_b"))
    return {
        "details": details,
        **{f"{key}s": sorted({own[key] for own in details.values()} - {""}) for key in ("scaffold", "model")},
        "judgments": len(frame),
        "excluded": not len(frame) and study.judgments.visible().filter(purpose=Purpose.ORDINARY).exists(),
        "annotators": len(names_in(frame, "annotator")),
        "systems": list(details),
        "times_judged": [[system, int(times)] for system, times in shown.items()],
        "tags": sorted({tag for tags in names_in(frame, "tags") for tag in parse_tags(tags.split(";"))}),
        "channels": names_in(frame, "channel"),
    }


def with_notes(study: Study, result: Result, board: Leaderboard, interim: bool) -> Leaderboard:
    """A stored board, with the marks and the warnings that depend on the state of its study."""
    facts = systems.facts_beside(board, result.value.get("facts", []))
    warnings = [*filter(None, [result.value.get("note")]), *board.warnings, *systems.notes_on_trials(facts)]
    simulated = board.simulated or study.simulated
    return replace(board, interim=interim, simulated=simulated, warnings=warnings)


def boards_json(study: Study, result: Result) -> Iterator[dict[str, Any]]:
    """The boards as commands and the API give them, one at a time, since a large one has very many gaps."""
    interim = looks.is_interim(study)
    for stored in list(result.leaderboards.all()):
        board = with_notes(study, result, stored.load(whole=False), interim)
        values = board.to_dict() | stored.comparisons() | {"fingerprint": stored.fingerprint}
        if facts := systems.facts_beside(board, result.value.get("facts", [])):
            values["ratings"] = [
                {**row, "not_run": facts.get(row["system"], {}).get("not_run", 0)} for row in board.ratings
            ]
        yield values
