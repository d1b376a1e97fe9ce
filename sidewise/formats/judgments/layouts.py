"""Rewrite other tools' tables so that each row is one judgment with a `winner` column."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sidewise.errors import InputError
from sidewise.formats.cells import is_missing, normalise_header, quote, trim
from sidewise.formats.judgments.columns import ONE_HOT_COLUMNS, RANKING_COLUMNS
from sidewise.formats.judgments.winners import BOTH_BAD, SIDES, TIE, TIES, UNKNOWN, A, B, outcome_of
from sidewise.formats.records import ReadOptions
from sidewise.formats.tables.grids import Table, text_frame
from sidewise.formats.tables.typed_columns import Column
from sidewise.wording import count_of, list_of

_WINNERS = np.array(["a", "b", "tie", "both_bad"], dtype=object)  # by outcome

_ONE_HOT = dict(zip(ONE_HOT_COLUMNS, (A, B, TIE), strict=True))
_WORDS = {
    A: ("a", "model_a", "system_a", "left"),
    B: ("b", "model_b", "system_b", "right"),
    TIE: ("tie", "model_tie", "draw"),
    BOTH_BAD: ("both_bad", "bothbad", "tie_bothbad", "tie_(bothbad)"),
}
_ONE_HOT_HEADERS = {
    **{
        pattern.format(word): outcome
        for pattern in ("winner_{}", "win_{}", "{}_win", "{}_wins", "{}_won")
        for outcome, words in _WORDS.items()
        for word in words
    },
    **dict.fromkeys(("tie", "draw", "is_tie", "is_draw"), TIE),
    "both_bad": BOTH_BAD,
}
LAYOUT_COLUMNS = frozenset(_ONE_HOT_HEADERS).union(
    (
        "preference",
        "g1_winner",
        "g2_winner",
        "games",
        "model",
        "baseline",
        "uid",
        "id",
        "data",
        "annotations",
        "set",
    ),
    RANKING_COLUMNS,
)

_ALPACA_SIGNS = ({"generator_1", "generator_2"}, {"instruction", "output_1", "output_2"})
_ALPACA_OLD_TIE, _ALPACA_FAILED = 0, -1

_FASTCHAT_GAMES = frozenset({"g1_winner", "g2_winner"})
_FASTCHAT_OUTCOMES = {"model_1": A, "model_2": B, "tie": TIE, "error": UNKNOWN}

_UNNAMED = "baseline"


@dataclass(slots=True)
class Rewritten:
    """A table being rewritten, with the options that still apply and the warnings so far."""

    table: Table
    options: ReadOptions
    warnings: list[str] = field(default_factory=list)

    def set_column(self, name: str, cells: Any, header: str) -> None:
        """Add or replace a column. `header` is what reports call it."""
        self.set_columns({name: cells})
        self.table.headers[name] = header

    def set_columns(self, cells_by_header: Mapping[str, Any]) -> None:
        headers = {normalise_header(header): header for header in cells_by_header}
        columns = {str(name): cells.to_numpy() for name, cells in self.table.frame.items()}
        columns |= {name: cells_by_header[header] for name, header in headers.items()}
        frame = text_frame(columns, self.table.frame.index)
        self.table = replace(self.table, frame=frame, headers=self.table.headers | headers)

    def set_winners(self, outcomes: Any, header: str) -> None:
        """Set the winner column, and drop the user's options about winners, which no longer apply."""
        if self.options.winner_values:
            self.note(f"--winner-values was not used, since the winners were read from {header}.")
        self.set_column("winner", _WINNERS[outcomes], header)
        columns = {name: chosen for name, chosen in self.options.columns.items() if name != "winner"}
        self.options = replace(self.options, columns=columns, winner_values=("a", "b", "tie"))

    def drop_columns(self, names: Collection[str]) -> None:
        headers = {name: header for name, header in self.table.headers.items() if name not in names}
        frame = self.table.frame.drop(columns=list(names), errors="ignore")
        self.table = replace(self.table, frame=frame, headers=headers)

    def take_rows(self, positions: Any) -> None:
        """Keep or repeat the rows at these positions. Rows keep their numbers."""
        self.table = replace(self.table, frame=self.table.frame.iloc[positions])

    def leave_out(self, unwanted: Any, noun: str, why: str) -> None:
        """Drop the rows marked `unwanted`, with a warning."""
        unwanted = np.asarray(unwanted, dtype=bool)
        if unwanted.any():
            rows = [str(row) for row in self.table.frame.index[unwanted].unique()]
            place = f"{'rows' if len(rows) > 1 else 'row'} {list_of(rows, most=5)}"
            self.note(f"left out {count_of(int(unwanted.sum()), noun)} {why} ({place}).")
            self.take_rows(np.flatnonzero(~unwanted))

    def note(self, text: str) -> None:
        self.warnings.append(f"{self.table.name}: {text}")


def winner_is_among(columns: Collection[str], table: Table, chosen: Mapping[str, str]) -> bool:
    """Whether the winner may be read from `columns`, since no other column is named as the winner."""
    if "winner" in chosen:
        return normalise_header(chosen["winner"]) in columns
    return "winner" not in table.headers


def _outcome_columns(table: Table, options: ReadOptions) -> dict[str, int]:
    """Map each column that marks one outcome, such as `winner_tie`, to that outcome."""
    chosen = {
        normalise_header(header): _ONE_HOT[name] for name, header in _chosen_outcome_columns(options).items()
    }
    found = {
        column: outcome
        for column, outcome in _ONE_HOT_HEADERS.items()
        if column in table.headers and outcome not in chosen.values()
    }
    return found | {column: outcome for column, outcome in chosen.items() if column in table.headers}


def _chosen_outcome_columns(options: ReadOptions) -> dict[str, str]:
    return {name: header for name, header in options.columns.items() if name in _ONE_HOT}


def is_one_hot(table: Table, options: ReadOptions) -> bool:
    marks = _outcome_columns(table, options)
    is_meant = bool(_chosen_outcome_columns(options)) or winner_is_among(marks, table, options.columns)
    return is_meant and {A, B} <= set(marks.values())


def rewrite_one_hot(table: Table, options: ReadOptions) -> Rewritten:
    """Read the winner from one column for each outcome, of which each row marks one."""
    marks = _outcome_columns(table, options)
    names = list_of([table.headers[column] for column in marks], most=len(marks))
    marked = np.zeros((len(table.frame), len(_WORDS)), dtype=bool)
    for column, outcome in marks.items():
        try:
            marked[:, outcome] |= Column(table, column).as_flags()
        except InputError as error:
            cause = f"{error.cause}. Each row must mark one of {names}; counts and chances are not judgments"
            raise InputError(cause, file=error.file, row=error.row) from None
    marked[:, TIE] &= ~marked[:, BOTH_BAD]
    if (wrong := marked.sum(axis=1) != 1).any():
        position = int(wrong.argmax())
        cause = f"{'more than one' if marked[position].any() else 'none'} of {names} is marked"
        if not marked[position].any() and TIE not in marks.values():
            cause += ". If another column marks ties, name it with --column winner_tie=HEADER"
        raise InputError(cause, file=table.name, row=int(table.frame.index[position]))
    # A mapping to a header that the file lacks stays, to be refused with the other mappings.
    unused = {
        name: header for name, header in options.columns.items() if normalise_header(header) not in marks
    }
    result = Rewritten(table, replace(options, columns=unused))
    if "winner" in options.columns:
        result.note(f"{quote(options.columns['winner'])} marks one outcome only, so {names} were all read.")
    result.drop_columns(marks)
    result.set_winners(marked.argmax(axis=1), names)
    return result


def is_alpaca_eval(table: Table, options: ReadOptions) -> bool:
    has_signs = "preference" in table.headers and any(
        signs <= table.headers.keys() for signs in _ALPACA_SIGNS
    )
    return has_signs and winner_is_among({"preference"}, table, options.columns)


def rewrite_alpaca_eval(table: Table, options: ReadOptions) -> Rewritten:
    """Read AlpacaEval's `preference`, which runs from 1 (the first output) to 2 (the second)."""
    column = Column(table, "preference")
    result = Rewritten(table, replace(options, columns={**options.columns, "winner": column.header}))
    if options.winner_values or not column.is_mostly_numbers():
        return result
    preferences = column.as_numbers()
    failed = np.isnan(preferences) | (preferences == _ALPACA_FAILED)
    if (preferences == _ALPACA_OLD_TIE).any() and np.isin(preferences[~failed], (0, 0.5, 1)).all():
        return result  # perhaps a scale from 0 to 1, so it is refused like any other numbers
    if (wrong := ~failed & (preferences != _ALPACA_OLD_TIE) & ((preferences < 1) | (preferences > 2))).any():
        raise InputError(
            f"{column.header} is {preferences[wrong][0]:g}, outside AlpacaEval's scale of 1 to 2. For "
            "another scale, give the values that mean each outcome with --winner-values A,B[,TIE]",
            file=table.name,
            row=int(column.rows[int(wrong.argmax())]),
        )
    is_tie = np.isin(preferences, (_ALPACA_OLD_TIE, 1.5))
    result.set_winners(np.select([is_tie, preferences < 1.5], [TIE, A], B), column.header)
    result.leave_out(failed, "annotation", "without a preference")
    return result


def is_fastchat(table: Table, options: ReadOptions) -> bool:
    has_signs = {*_FASTCHAT_GAMES, "model_1", "model_2"} <= table.headers.keys()
    return has_signs and winner_is_among((), table, options.columns)


def rewrite_fastchat(table: Table, options: ReadOptions) -> Rewritten:
    """Combine MT-Bench's verdicts in both orders into one, which is a tie if they differ."""
    games = [Column(table, name) for name in sorted(_FASTCHAT_GAMES)]
    first, second = (np.array(game.parse(_fastchat_outcome), dtype=int)[game.codes] for game in games)
    failed = (first == UNKNOWN) | (second == UNKNOWN)
    differ = first != second
    result = Rewritten(table, options)
    result.set_winners(np.where(differ | failed, TIE, first), " and ".join(game.header for game in games))
    if count := int((differ & ~failed).sum()):
        result.note(f"{count:,} of the verdicts changed with the order of the answers, and count as ties.")
    result.leave_out(failed, "judgment", "on which the judge failed")
    return result


def _fastchat_outcome(cell: str) -> int:
    if (outcome := _FASTCHAT_OUTCOMES.get(trim(cell).lower())) is None:
        raise InputError(f"the winner {quote(cell)} is not model_1, model_2, tie or error")
    return outcome


def is_arena_hard(table: Table, options: ReadOptions) -> bool:
    has_signs = {"games", "model"} <= table.headers.keys() and winner_is_among((), table, options.columns)
    return has_signs and any(
        isinstance(game, dict) and "score" in game
        for games in table.frame["games"]
        if isinstance(games, list)
        for game in games
    )


def rewrite_arena_hard(table: Table, options: ReadOptions) -> Rewritten:
    """Make a row of each Arena-Hard game. The baseline is A in the first game and B in the second."""
    for row, games in zip(table.frame.index, table.frame["games"], strict=True):
        if not isinstance(games, list) or len(games) not in (1, 2):
            raise InputError("games must be a list of one or two games", file=table.name, row=row)
    scores = [_score(game) for games in table.frame["games"] for game in games]
    is_second = np.array([order == 1 for games in table.frame["games"] for order in range(len(games))])
    result = Rewritten(table, options)
    result.take_rows(np.cumsum(~is_second) - 1)
    if "baseline" not in table.headers:
        result.set_column("baseline", np.full(len(scores), _UNNAMED, dtype=object), "the baseline")
        result.note(
            f"it does not name the baseline, which is called {quote(_UNNAMED)} here. "
            "Combine it only with files that were judged against the same one."
        )
    model, baseline = (np.asarray(Column(result.table, name).as_text()) for name in ("model", "baseline"))
    result.set_column("system_a", np.where(is_second, model, baseline), "baseline, then model")
    result.set_column("system_b", np.where(is_second, baseline, model), "model, then baseline")
    result.drop_columns(("model", "baseline"))  # neither stays on one side, so neither may be mapped to one
    if "uid" in table.headers and "question_id" not in table.headers:
        result.set_column("question_id", result.table.frame["uid"].to_numpy(), table.headers["uid"])
    outcomes = np.array([outcome_of(score, SIDES | TIES) for score in scores])
    failed = outcomes == UNKNOWN
    result.set_winners(np.where(failed, TIE, outcomes), table.headers["games"])
    result.note("each game is one judgment. A>>B counts as one win, where Arena-Hard counts it three times.")
    # The judge's text is searched for anything of the form [[…]], so a score can be nonsense such as “AB”.
    nonsense = sorted(
        {score for score, bad in zip(scores, failed, strict=True) if bad and not is_missing(score)}
    )
    examples = f", or with one such as {quote(nonsense[0])}" if nonsense else ""
    result.leave_out(failed, "game", f"without a score{examples}")
    return result


def _score(game: Any) -> str:
    return str(game.get("score") if isinstance(game, dict) else game)
