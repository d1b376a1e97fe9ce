"""What may be claimed. Every leaderboard gets its p-values, ranks and finding from `settle` alone.

A gap is claimed only after allowing for how far the study has come (`stats.looks`), for the other gaps of
its board or its family of boards, for whom the annotators can speak, and for scenarios that a system lacks.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy

from sidewise.reports.anchoring import Anchor, pin
from sidewise.reports.leaderboard import Leaderboard
from sidewise.reports.warnings import circle_warning, fragile_warning, pool_warnings
from sidewise.stats.boards.fitting import Gap, pool_rows
from sidewise.stats.boards.fragility import find_circle, fragile_gaps
from sidewise.stats.boards.pools import Method, Pool
from sidewise.stats.contrasts import ranking_interaction
from sidewise.stats.games import Games
from sidewise.stats.looks import FINISHED, WATCHING_FACTOR, Look
from sidewise.stats.rows import Row
from sidewise.stats.scale import POINTS_PER_LOGIT, SIGNIFICANCE
from sidewise.stats.uncertainty import Scheme, holm
from sidewise.wording import list_of

DECIDED, GO_ON, UNLIKELY = "decided", "go on", "unlikely"
BETTER, WORSE, NO_WORSE, UNDECIDED = "better", "worse", "no_worse", "undecided"
MOST_CONTEXTS = 30  # the largest are tested for a difference from the rest
_WORTH_GOING_ON = 0.1
_PLANNED = {"step_limit", "controlled_for"}  # a board that is sliced by nothing else keeps its own level


@dataclass(frozen=True, slots=True)
class Terms:
    """All that decides a result, besides the judgments."""

    method: Method = field(default_factory=Method)
    look: Look = FINISHED
    partial: frozenset[str] = frozenset()  # the systems that were run on only some scenarios
    anchor: Anchor | None = None
    looks_by_limit: Mapping[int | None, Look] = field(default_factory=dict)  # where each has its own plan

    def look_at(self, slice: Mapping[str, Any]) -> Look:
        return self.looks_by_limit.get(slice["step_limit"], self.look) if "step_limit" in slice else self.look

    def scheme(self, games: Games) -> Scheme:
        return Scheme.of(games, self.method.resample, self.look)


USUAL_TERMS = Terms()


@dataclass(slots=True)
class Draft:
    """A board that is fitted, and has no rows yet."""

    board: Leaderboard
    terms: Terms
    look: Look
    coverage: dict[str, int]  # the scenarios of each system that has too few for a rank
    pools: list[Pool] = field(default_factory=list)
    is_plain: bool = False  # neither assisted nor controlled, so it can be refitted without a group
    warnings: list[str] = field(default_factory=list)  # to follow the pools' own
    limited_by: Leaderboard | None = None  # a board whose claims this one may take away, but not add to
    rows: pd.Index | None = None  # of its judgments in the whole frame
    p: np.ndarray = field(default_factory=lambda: np.empty(0))
    p_adjusted: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def context(self) -> str:
        """Its slice, whatever the step limit."""
        return repr([each for each in self.board.slice.items() if each[0] != "step_limit"])


def settle(
    drafts: list[Draft],
    *,
    frame: pd.DataFrame | None = None,
    copies: Callable[[dict[str, Any]], float] = lambda slice: 1,
) -> Iterator[Leaderboard]:
    """Finish the boards, one at a time, since gaps grow with the square of the systems.

    Those that are sliced by the same columns are one family. `copies(slice)` says that a board's family is
    one of so many that a reader could have picked. With `frame`, a family is tested for differing at all.
    """
    families: dict[Any, list[Draft]] = defaultdict(list)
    for number, draft in enumerate(drafts):
        columns = frozenset(draft.board.slice)
        if draft.pools:
            families[columns - {"step_limit"} if columns - _PLANNED else number].append(draft)
    for family in families.values():
        slice = family[0].board.slice
        described = _adjust(family, copies(slice))
        if by := [column for column in slice if column not in _PLANNED]:
            described["by"] = by
            described |= {} if frame is None else _interaction(frame, family, copies(slice))
        if by or copies(slice) > 1:
            for draft in family:
                draft.board.method["family"] = described
    families.clear()
    while drafts:
        yield _finish(drafts.pop(0))


def settle_match(draft: Draft, new: str, margin: float, matchups: int) -> tuple[Leaderboard, Row]:
    """Finish a board of two systems, and give the verdict on `new`, with its lead in rating points.

    The verdict follows from the interval, which is the board's own, at the level of one among `matchups`.
    """
    pools = draft.pools
    (board,) = settle([draft])
    if not pools:
        return board, {"verdict": UNDECIDED, "gap": None, "gap_low": None, "gap_high": None}
    (pool,) = pools
    gap = POINTS_PER_LOGIT * float(pool.gaps[0]) * (1 if pool.systems[0] == new else -1)
    reach = POINTS_PER_LOGIT * float(pool.spread.margin(SIGNIFICANCE / matchups)[-1])
    low, high = gap - reach, gap + reach
    verdict = BETTER if low > 0 else NO_WORSE if low > -margin else WORSE if high < 0 else UNDECIDED
    return board, {"verdict": verdict, "gap": gap, "gap_low": low, "gap_high": high}


def _adjust(family: Sequence[Draft], copies: float) -> Row:
    """Adjust the p-values of a family of boards together, by Holm's method, and describe the family."""
    # With one step limit, the pooled board repeats that limit's, and is no further test.
    pooled = {draft.context for draft in family if draft.board.pooled}
    repeated = {draft.context for draft in family if "step_limit" not in draft.board.slice} - pooled
    alike: dict[str | int, list[Draft]] = defaultdict(list)
    for number, draft in enumerate(family):
        draft.p = np.concatenate([pool.p_values() for pool in draft.pools])
        alike[draft.context if draft.context in repeated else number].append(draft)
    tests = [own[0].p for own in alike.values()]
    adjusted = np.split(holm(np.concatenate(tests), copies), np.cumsum([len(p) for p in tests])[:-1])
    for own, p_adjusted in zip(alike.values(), adjusted, strict=True):
        for draft in own:
            draft.p_adjusted = p_adjusted
    return {"boards": len(tests), "gaps": round(sum(map(len, tests)) * copies)}


def _interaction(frame: pd.DataFrame, family: Sequence[Draft], copies: float) -> Row:
    """Test whether the ranking differs within a family of boards, over all step limits."""
    contexts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(frame), dtype=bool))
    sizes: dict[str, int] = defaultdict(int)
    for draft in family:
        sizes[draft.context] += draft.board.judgments
    largest = sorted(sizes, key=lambda context: -sizes[context])[:MOST_CONTEXTS]
    for draft in family:
        if draft.rows is not None and draft.context in largest:
            contexts[draft.context][frame.index.get_indexer(draft.rows)] = True
    if len(contexts) < 2:
        return {}
    games = Games.of(frame)
    used = games.left != games.right
    if len(sizes) <= MOST_CONTEXTS:
        used &= np.any(list(contexts.values()), axis=0)
    games = games.select(used)
    scheme = family[0].terms.scheme(games)
    if (p := ranking_interaction(games, (each[used] for each in contexts.values()), scheme)) is None:
        return {}
    return {"interaction_p": min(p * copies, 1.0), "annotators_at_hand": scheme.annotators_at_hand}


def _finish(draft: Draft) -> Leaderboard:
    """Give a draft's board its rows, warnings and summary."""
    board, pools = draft.board, draft.pools
    if not pools:
        return board
    board.method["resample"] = pools[0].scheme.name
    if at_hand := pools[0].scheme.annotators_at_hand:
        board.method["annotators_at_hand"] = at_hand
    board.warnings += pool_warnings(pools, board.method) + draft.warnings
    ends = np.cumsum([len(pool.gaps) for pool in pools])[:-1]
    stretches = []
    for number, (pool, p, p_adjusted) in enumerate(
        zip(pools, np.split(draft.p, ends), np.split(draft.p_adjusted, ends), strict=True)
    ):
        if draft.limited_by:
            limits = {frozenset((gap["a"], gap["b"])): gap["p_adjusted"] for gap in draft.limited_by.gaps}
            pairs = map(frozenset, combinations(pool.systems, 2))
            p_adjusted = np.maximum(p_adjusted, [limits.get(pair, 1.0) for pair in pairs])
        rows = pool_rows(pool, number + 1, p, p_adjusted, draft.coverage)
        board.ratings += rows.ratings
        board.gaps += rows.gaps
        board.head_to_head += rows.head_to_head
        stretches.append(rows.stretches)
        if draft.is_plain:
            fragile = fragile_gaps(pool, p_adjusted < SIGNIFICANCE)
            board.warnings += map(fragile_warning, fragile)
        if circle := find_circle(pool):
            board.warnings.append(circle_warning(pool, circle))
    if draft.coverage:
        board.warnings.append(
            f"Not ranked, for lacking many of the {board.scenarios:,} scenarios: "
            f"{list_of(list(draft.coverage), 8)}. The missing ones may be easier or harder."
        )
    if (penalty := max(np.max(pool.spread.allowance.penalty) for pool in pools)) > 1:
        board.method["extended"] = {"level": SIGNIFICANCE / float(penalty)}
    _note_look(board, draft.look, np.concatenate(stretches))
    pin(board, draft.terms.anchor)
    board.summary = board.summarise()
    return board


def _note_look(board: Leaderboard, look: Look, stretches: np.ndarray) -> None:
    if look.looks == 1 and stretches.max() == 1:
        return
    is_open = stretches > 1 if stretches.max() > 1 else stretches == 1
    open_gaps = [board.gaps[index] for index in np.flatnonzero(is_open)]
    stretch = float(stretches.max())
    board.method["look"] = {
        **({"number": look.number, "looks": look.looks} if look.looks > 1 else {}),
        "progress": look.progress,
        "stretch": stretch,
        "significance": float(2 * scipy.special.ndtr(stretch * scipy.special.ndtri(SIGNIFICANCE / 2))),
        "final_gaps": int((stretches == 1).sum()),
        "finding": _finding(board, open_gaps, look, stretch),
    }
    if stretch > 1 and any(gap["p_adjusted"] < SIGNIFICANCE for gap in open_gaps):
        board.warnings.append(
            "If the study stops here, its clear gaps are likely to look larger than they are, since a lucky "
            "run is what stops a study early. The intervals allow for that."
        )


def _finding(board: Leaderboard, open_gaps: list[Gap], look: Look, stretch: float) -> str:
    """Whether the gaps that the study waits for are clear and, if not, whether that is in reach."""
    leader = board.ratings[0]["system"]
    wanted = [gap for gap in board.gaps if leader in (gap["a"], gap["b"])] if look.for_leader else open_gaps
    clear = [gap["p_adjusted"] < SIGNIFICANCE for gap in wanted]
    if all(clear) if look.for_leader else any(clear):
        return DECIDED
    if stretch == 1:
        return UNLIKELY
    if look.looks == 1:  # giving up at any moment would cost power
        return GO_ON
    # The predictive chance under a flat prior, at Holm's level for the last gap to be clear or the first.
    level = board.method.get("extended", {}).get("level", SIGNIFICANCE)
    level /= len(board.gaps) - len(wanted) + 1 if look.for_leader else len(board.gaps)
    done = (WATCHING_FACTOR / stretch) ** 2
    scores = np.array([gap["gap"] / gap["se"] for gap in wanted])
    chances = scipy.special.ndtr(
        (scores + scipy.special.ndtri(level / 2) * math.sqrt(done)) / math.sqrt(1 - done)
    )
    return GO_ON if (chances.min() if look.for_leader else chances.sum()) >= _WORTH_GOING_ON else UNLIKELY


def overall_finding(boards: Iterable[Leaderboard]) -> str:
    """A study's finding, from its step limits' boards. It goes on while any of them may gain by that."""
    found = {board.method["look"]["finding"] for board in boards if "look" in board.method}
    return GO_ON if GO_ON in found or not found else UNLIKELY if UNLIKELY in found else DECIDED
