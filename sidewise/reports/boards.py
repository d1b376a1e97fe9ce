"""Leaderboards from frames of judgments. `rate`, a study and a publication all fit them here.

A board is first fitted as a draft, and `claims.settle` then decides what it may say.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sidewise.reports.claims import Draft, Terms, settle
from sidewise.reports.leaderboard import Leaderboard
from sidewise.reports.warnings import assistance_warnings
from sidewise.stats.boards.assisting import assist, match_verdicts
from sidewise.stats.boards.coverage import short_coverage, with_shared_gaps
from sidewise.stats.boards.fitting import split_pools
from sidewise.stats.boards.pools import Method, bootstrap_pool
from sidewise.stats.boards.solver import Refitter, fit_strengths
from sidewise.stats.games import Games
from sidewise.stats.looks import FINISHED, Look
from sidewise.stats.regression import MIN_JUDGMENTS, pools_with_term
from sidewise.stats.slices import Slice, pools_step_limits, within
from sidewise.stats.uncertainty import Scheme
from sidewise.wording import count_of, list_of

Judges = Mapping[str, pd.DataFrame]  # the verdicts of each model that assists, by its name


def fit_board(
    frame: pd.DataFrame,
    *,
    slice: dict[str, Any] | None = None,
    look: Look = FINISHED,
    judges: Judges | None = None,
    **method: Any,
) -> Leaderboard:
    """Fit one board that stands alone. `slice` only labels it, and `method` is as for `Method`."""
    return next(settle([draft_board(frame, slice or {}, Terms(Method(**method), look), judges)]))


def fit_slices(
    frame: pd.DataFrame,
    slices: Iterable[Slice],
    terms: Terms,
    *,
    judges: Judges | None = None,
    controls: Sequence[str] = (),
    copies: Callable[[dict[str, Any]], float] = lambda slice: 1,
) -> Iterator[Leaderboard]:
    """A board for each slice of `frame`, which needs a unique index. `copies` is as for `claims.settle`."""
    drafts = []
    for slice, part in slices:
        drafts.append(draft_board(part, slice, terms, judges))
        drafts[-1].rows = part.index
        if controls:
            drafts.append(draft_controlled(part, controls, slice, terms))
    return settle(drafts, frame=frame, copies=copies)


def draft_board(
    frame: pd.DataFrame, slice: dict[str, Any], terms: Terms, judges: Judges | None = None
) -> Draft:
    """Fit and bootstrap one slice. `claims.settle` then turns the draft into a board."""
    games, method = Games.of(frame).between_systems(), terms.method
    draft = _empty_draft(frame, games, slice, terms)
    if not len(games):
        return draft
    for part, results in split_pools(games):
        draft.pools.append(
            bootstrap_pool(part, results, Refitter(fit_strengths(results)), method, draft.look)
        )
    draft.is_plain = not judges
    if judges:
        _assist(draft, frame, games, judges)
    draft.pools = [with_shared_gaps(pool, draft.coverage, method) for pool in draft.pools]
    return draft


def _empty_draft(frame: pd.DataFrame, games: Games, slice: dict[str, Any], terms: Terms) -> Draft:
    """Start a draft with its counts, for the `games` between different systems in `frame`."""
    method = terms.method
    board = Leaderboard(
        slice=dict(slice),
        judgments=len(games),
        method={
            "resample": Scheme(method.resample, games.units).name,
            "resamples": method.resamples,
            "seed": method.seed,
        },
        scenarios=len(games.units["scenario"].names),
        annotators=len(games.units["annotator"].names),
        pooled=pools_step_limits(frame),
        exploratory=bool(set(slice) - {"step_limit"}),
        simulated="simulated" in frame and bool(frame["simulated"].any()),
    )
    if same := len(frame) - len(games):
        board.warnings.append(f"Left out: {count_of(same, 'judgment')} between candidates of one system.")
    if not len(games):
        board.warnings.append("There are no judgments between different systems yet.")
    return Draft(board, terms, terms.look_at(slice), short_coverage(games, terms.partial))


def _assist(draft: Draft, frame: pd.DataFrame, games: Games, judges: Judges) -> None:
    board = draft.board
    between = frame[frame["system_a"].astype(object) != frame["system_b"].astype(object)]
    verdicts = match_verdicts(between, [within(each, board.slice, frame) for each in judges.values()])
    assisted = [
        assist(pool, fit_strengths(pool.results, pool.strengths), verdicts.of_pool(games, pool.games))
        for pool in draft.pools
    ]
    draft.pools, helps = [pool for pool, _ in assisted], [each for _, each in assisted]
    board.worth = sum(each.plain_variance for each in helps) / sum(each.assisted_variance for each in helps)
    board.method["assisted"] = {
        "by": list(judges),
        "matched": sum(each.matched for each in helps),
        "worth_judgments": round(board.worth * board.judgments),
    }
    draft.warnings += assistance_warnings(helps)


def draft_controlled(frame: pd.DataFrame, names: Sequence[str], slice: dict[str, Any], terms: Terms) -> Draft:
    """The ratings between candidates that are equal in each `a_NAME` and `b_NAME`, or a warning why not."""
    differences = np.transpose([(frame[f"a_{name}"] - frame[f"b_{name}"]).to_numpy(float) for name in names])
    complete = ~np.isnan(differences).any(axis=1)
    everything = Games.of(frame[complete])
    games = everything.between_systems()
    draft = _empty_draft(frame[complete], games, slice | {"controlled_for": ", ".join(names)}, terms)
    draft.board.method |= {"resamples": 0, "seed": 0}
    warnings = draft.board.warnings
    if missing := int((~complete).sum()):
        warnings.append(
            f"Left out: {count_of(missing, 'judgment')} without {list_of(names, 8)} for both sides."
        )
    if len(games) < MIN_JUDGMENTS:
        warnings.append(f"A controlled board needs at least {MIN_JUDGMENTS} judgments.")
        return draft
    columns = _independent(differences[complete][everything.left != everything.right])
    draft.pools = pools_with_term(games, columns, terms.method.resample, draft.look) if columns.size else []
    if not draft.pools:
        warnings.append(f"The effect of {list_of(names, 8)} cannot be told from the systems'.")
    return draft


def _independent(terms: np.ndarray) -> np.ndarray:
    """Each scaled to a typical difference. One that the others add up to is controlled for by them."""
    kept = terms[:, :0]
    for column in terms.T[terms.any(axis=0)]:
        wider = np.column_stack([kept, column / np.sqrt(np.mean(column**2))])
        if np.linalg.matrix_rank(wider) > kept.shape[1]:
            kept = wider
    return kept
