"""`rate`, `agreement` and `plan`, with their results. `sidewise` loads them from here when first asked."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from sidewise.errors import InputError
from sidewise.formats.cells import normalise_header, quote
from sidewise.formats.judgments.columns import RATED_COLUMNS
from sidewise.formats.judgments.loading import (
    Columns,
    WinnerValues,
    load_judgments,
    model_warnings,
    read_verdicts,
)
from sidewise.formats.records import JudgmentsFile
from sidewise.formats.tables import TableSource
from sidewise.reports.agreement import Agreement, measure_agreement
from sidewise.reports.analysis import (
    analysis_frames,
    analysis_html,
    format_analysis,
    importance_note,
    weighted_fits,
)
from sidewise.reports.anchoring import Anchor
from sidewise.reports.boards import fit_slices
from sidewise.reports.claims import Terms
from sidewise.reports.explanations import analyse
from sidewise.reports.flags import boards_without, flag_annotators
from sidewise.reports.leaderboard import Leaderboard
from sidewise.reports.planner import StudyPlan, plan
from sidewise.reports.text import format_boards
from sidewise.stats.boards.assisting import PAIR_COLUMNS
from sidewise.stats.boards.coverage import plainly_partial
from sidewise.stats.boards.pools import Method
from sidewise.stats.games import Games
from sidewise.stats.looks import FINISHED, Look
from sidewise.stats.slices import by_step_limit, split, standard_slices
from sidewise.stats.uncertainty import check_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Agreement", "Leaderboard", "Ratings", "StudyPlan", "agreement", "plan", "rate"]


@dataclass(frozen=True, slots=True, repr=False, kw_only=True)
class Ratings:
    """What `rate` returns: a sequence of `Leaderboard`s.

    It has `leaderboards`, `columns`, `warnings` and `analysis`, as in the JSON of `sidewise rate`.
    """

    leaderboards: list[Leaderboard]
    columns: dict[str, str]  # canonical name -> the file's own header
    warnings: list[str]  # about the file; each board has its own as well
    analysis: dict[str, Any] | None = None

    def __iter__(self) -> Iterator[Leaderboard]:
        return iter(self.leaderboards)

    def __len__(self) -> int:
        return len(self.leaderboards)

    def __getitem__(self, position: int) -> Leaderboard:
        return self.leaderboards[position]

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `sidewise rate`."""
        result = {
            "leaderboards": [board.to_dict() for board in self],
            "columns": self.columns,
            "warnings": self.warnings,
        }
        return result if self.analysis is None else {**result, "analysis": self.analysis}

    def to_frame(self) -> pd.DataFrame:
        """One row for each system on each board, after the columns of its slice."""
        return self._stack([board.to_frame() for board in self])

    def gaps_frame(self) -> pd.DataFrame:
        """One row for each gap on each board, after the columns of its slice."""
        return self._stack([board.gaps_frame() for board in self])

    def _stack(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        slices = pd.DataFrame(
            [board.slice for board, frame in zip(self, frames, strict=True) for _ in range(len(frame))]
        )
        rows = pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)
        return slices.rename(columns={name: f"{name}_slice" for name in rows}).join(rows)

    def analysis_frames(self) -> dict[str, pd.DataFrame]:
        """With `explain`: `profiles`, `importance`, `contrasts`, `biases` and `step_limit_gaps` as tables."""
        return analysis_frames(self._explained())

    def _explained(self) -> dict[str, Any]:
        if self.analysis is None:
            raise InputError("there is no analysis. Rate with explain=True")
        return self.analysis

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """An interval plot, as a Matplotlib figure. With a path, it is also written as SVG, PDF or PNG."""
        from sidewise.reports.figures import plot_boards  # Matplotlib is slow to import

        return plot_boards(self.leaderboards, path)

    def plot_importance(self, path: str | PathLike[str] | None = None) -> Figure:
        """With `explain`: each dimension's weight, overall and in each context. `path` is as for `plot`."""
        from sidewise.reports.figures import written
        from sidewise.reports.summary_figures import draw_importance

        part, *others = self._explained()["slices"]
        if others:
            raise InputError("there are weights for each step limit. Rate with pool_step_limits=True")
        if not (fits := weighted_fits(part)):
            raise InputError("there are too few judgments with scores to find any weights")
        marks = ["simulated"] if self[0].simulated else []
        return written(draw_importance(fits, {}, importance_note(pooled=part["pooled"], marks=marks)), path)

    def to_text(self, *, warnings: bool = True) -> str:
        """The tables that `sidewise rate` prints, with or without each board's warnings."""
        blocks = [format_boards(self, warnings=warnings)]
        return "\n\n".join(blocks if self.analysis is None else [*blocks, format_analysis(self.analysis)])

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        notes = "".join(f"<p><small>{escape(warning)}</small></p>" for warning in self.warnings)
        analysis = analysis_html(self.analysis) if self.analysis else ""
        return "".join(board._repr_html_() for board in self) + analysis + notes


def rate(
    source: TableSource,
    *,
    by: str | Sequence[str] = (),
    resample: str = "both",
    resamples: int = 1000,
    seed: int = 0,
    pool_step_limits: bool = False,
    every_slice: bool = False,
    explain: bool = False,
    looks: int | None = None,
    looks_settle: str = "gap",
    planned: int | None = None,
    progress: float | None = None,
    partial: str | Sequence[str] = (),
    assist: TableSource | Sequence[TableSource] = (),
    anchor: str | None = None,
    control: str | Sequence[str] = (),
    columns: Columns = None,
    winner_values: WinnerValues = None,
) -> Ratings:
    """Fit leaderboards from a judgments file or a DataFrame.

    There is one for each step limit, and within it for each value of the columns in `by`.
    `every_slice` fits what a study does: each step limit and all pooled, each with its harm categories.
    `explain` adds why one system wins. With `planned`, the source is a study of so many judgments, seen at
    any moment, or else it holds the share `progress` of its plan. With `looks` as well, `planned` is for each
    step limit. `looks_settle` is as for a study.
    `partial` names systems that were run on only some scenarios, and so get no rank.
    `assist` lists files or DataFrames of one model's verdicts each, and makes the boards assisted ones.
    `anchor` is a system, or "system=rating", to pin the scale to. `control` names columns, as `a_NAME` and
    `b_NAME`, and adds boards that are controlled for them all.
    `columns` maps our names to the source's, as {"system_a": "first"},
    and `winner_values` gives what the source writes for A, B and a tie, each as a label or a list of labels.
    Bad input raises `InputError`.
    """
    method = Method(resample, resamples, seed)
    if every_slice and (by or pool_step_limits):
        raise InputError(
            "--every-slice decides the slices itself, so it cannot go with --by or --pool-step-limits"
        )
    wanted = [normalise_header(column) for column in ([by] if isinstance(by, str) else by)]
    wanted = ["tags" if column == "tag" else column for column in wanted]
    needed: tuple[str, ...] = (*RATED_COLUMNS, "harm_category") if every_slice else RATED_COLUMNS
    sources = [assist] if isinstance(assist, str | PathLike | pd.DataFrame) else list(assist)
    controls = list(dict.fromkeys(map(normalise_header, [control] if isinstance(control, str) else control)))
    needed += tuple(f"{side}_{name}" for name in controls for side in "ab")
    if sources:
        needed = (*needed, *PAIR_COLUMNS, "turn")
    judgments, warnings = load_judgments(
        source, columns=columns, winner_values=winner_values, only=None if explain else needed, extra=wanted
    )
    frame = judgments.frame.reset_index(drop=True)
    if frame.empty:
        raise InputError("there are no judgments below the header", file=judgments.name)
    slicing = ([] if pool_step_limits else by_step_limit(frame)) + [
        _slice_column(judgments, name) for name in wanted
    ]
    slices = standard_slices(frame) if every_slice else split(frame, list(dict.fromkeys(slicing)))
    for name in controls:
        if not all(f"{side}_{name}" in frame and frame[f"{side}_{name}"].dtype.kind == "f" for side in "ab"):
            raise InputError(
                f"--control needs columns of numbers called a_{name} and b_{name}", file=judgments.name
            )
    systems = set(Games.of(frame).systems)
    named = {partial} if isinstance(partial, str) else set(partial)
    if unknown := named - systems:
        raise InputError(
            f"--partial names {quote(min(unknown))}, which is not a system here", file=judgments.name
        )
    look, looks_by_limit = _looks(frame, looks, planned, progress, pool_step_limits, looks_settle)
    pinned = Anchor.parse(anchor, systems) if anchor else None
    terms = Terms(method, look, frozenset(named | plainly_partial(frame)), pinned, looks_by_limit)
    judges, notes = read_verdicts(sources, judgments, columns, winner_values)
    boards = list(fit_slices(frame, slices, terms, judges=judges, controls=controls))
    warnings += notes + model_warnings(judgments)
    analysis = analyse(frame, terms, pool_step_limits=pool_step_limits) if explain else None
    return Ratings(leaderboards=boards, columns=judgments.columns, warnings=warnings, analysis=analysis)


def _looks(
    frame: pd.DataFrame,
    looks: int | None,
    planned: int | None,
    progress: float | None,
    is_pooled: bool,
    settle: str,
) -> tuple[Look, dict[int | None, Look]]:
    """The look at the whole file, and at each step limit where those are planned apart."""
    if settle not in ("gap", "leader"):
        raise InputError(f"looks_settle must be gap or leader, not {settle!r}")
    look_at = functools.partial(Look, looks=1 if looks is None else looks, for_leader=settle == "leader")
    if looks is None and planned is None and progress is None:
        return FINISHED, {}
    if (planned is None) == (progress is None):
        raise InputError("give either --planned or --progress. --looks needs one of them")
    if planned is None:
        return look_at(progress or 0), {}
    if planned < 1:
        raise InputError(f"--planned must be a number of judgments, not {planned}")

    def share(part: pd.DataFrame, judgments: int) -> float:
        earlier = int(part["plan_stage"].notna().sum()) if "plan_stage" in part else 0
        return max(judgments - earlier, 0) / (planned - earlier) if planned > earlier else 1.0

    if looks is None:
        return look_at(share(frame, len(frame))), {}
    shares = {
        slice.get("step_limit"): share(part, len(Games.of(part).between_systems()))
        for slice, part in split(frame, [] if is_pooled else by_step_limit(frame))
    }
    whole = sum(min(each, 1) for each in shares.values()) / len(shares)
    return look_at(whole), {limit: look_at(each) for limit, each in shares.items()}


def _slice_column(judgments: JudgmentsFile, name: str) -> str:
    """The canonical column that `name` means, by our name for it or by the file's."""
    for column, header in judgments.columns.items():
        if name in (column, normalise_header(header)):
            return column
    raise InputError(f"no column {quote(name)} to split by", file=judgments.name)


def agreement(
    source: TableSource, *, seed: int = 0, columns: Columns = None, winner_values: WinnerValues = None
) -> Agreement:
    """Measure how far the annotators of a judgments file or a DataFrame agree.

    The options are those of `rate`.
    """
    check_seed(seed)
    judgments, warnings = load_judgments(source, columns=columns, winner_values=winner_values)
    result = measure_agreement(judgments.frame, seed=seed)
    people = flag_annotators(judgments.frame)
    result.quality = [person.to_dict() for person in people]
    if flagged := {person.annotator for person in people if person.flags}:
        terms = Terms(Method(seed=seed), partial=frozenset(plainly_partial(judgments.frame)))
        result.without_flagged = boards_without(judgments.frame, flagged, terms)
    result.columns = judgments.columns
    result.warnings = warnings + result.warnings
    return result
