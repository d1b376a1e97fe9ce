"""Rewrite other tools' tables so that each row is one judgment with a `winner` column."""

from __future__ import annotations

import re
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import is_missing, normalise_header, quote, trim
from sidewise.formats.judgments.columns import (
    DEFAULT_KEYS,
    LABEL_STUDIO_TASK,
    ONE_HOT_COLUMNS,
    OTHER_SPELLINGS,
    RANKING_COLUMNS,
)
from sidewise.formats.judgments.winners import BOTH_BAD, SIDES, TIE, TIES, UNKNOWN, A, B, outcome_of
from sidewise.formats.records import ReadOptions
from sidewise.formats.tables.grids import Column, Table, as_cell
from sidewise.formats.values import Fields, as_dict, as_list, objects_in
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
_FASTCHAT_GAMES = ("g1_winner", "g2_winner")
_FASTCHAT_OUTCOMES = {"model_1": A, "model_2": B, "tie": TIE, "error": UNKNOWN}
_ALPACA_OLD_TIE, _ALPACA_FAILED = 0, -1
_UNNAMED = "baseline"
_SPELLINGS = OTHER_SPELLINGS | {"system": ("model",)}
_OF_A_SET = ("set", "annotator", "scenario", "step_limit")
_OF_A_CANDIDATE = ("attempt", "length", "seen", *DEFAULT_KEYS)
_SELECTED = re.compile(r"""\[?\{["']selected["']: ?["'](left|right|none)["']\}\]?""")
LAYOUT_COLUMNS = frozenset(_ONE_HOT_HEADERS).union(
    _FASTCHAT_GAMES,
    RANKING_COLUMNS,
    ("preference", "games", "model", "baseline", "uid", "id", "data", "annotations", "set"),
)


class JudgmentTable(Table):
    """A table to be read as judgments, with the user's options that still apply as it is rewritten."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        super().__init__(table.name, frame=table.frame, headers=dict(table.headers), warnings=table.warnings)
        self.chosen = dict(options.columns)
        self.winner_values, self.step_limit = options.winner_values, options.step_limit

    def winner_is_among(self, *columns: str) -> bool:
        """Whether the winner may be read from these columns, since no other column is named as the winner."""
        if "winner" in self.chosen:
            return normalise_header(self.chosen["winner"]) in columns
        return not self.has("winner")

    def set_column(self, name: str, cells: Any, header: str) -> None:
        """Add or replace a column. `header` is what reports call it."""
        self.frame = self.frame.assign(**{name: pd.Series(np.asarray(cells), self.frame.index, dtype=object)})
        self.headers[name] = header

    def set_winners(self, outcomes: Any, header: str) -> None:
        """Set the winner column, and drop the user's options about winners, which no longer apply."""
        if self.winner_values:
            self.warn(f"--winner-values was not used, since the winners were read from {header}.")
        self.set_column("winner", _WINNERS[outcomes], header)
        self.chosen.pop("winner", None)
        self.winner_values = ("a", "b", "tie")

    def drop_columns(self, *names: str) -> None:
        self.headers = {name: header for name, header in self.headers.items() if name not in names}
        self.frame = self.frame.drop(columns=list(names), errors="ignore")

    def leave_out(self, unwanted: Any, noun: str, why: str) -> None:
        """Drop the rows marked `unwanted`, with a warning. The others keep their numbers."""
        unwanted = np.asarray(unwanted, dtype=bool)
        if unwanted.any():
            rows = [str(row) for row in self.frame.index[unwanted].unique()]
            place = f"{'rows' if len(rows) > 1 else 'row'} {list_of(rows, most=5)}"
            self.warn(f"left out {count_of(int(unwanted.sum()), noun)} {why} ({place}).")
            self.frame = self.frame[~unwanted]


def _outcome_columns(table: JudgmentTable) -> dict[str, int]:
    """Map each column that marks one outcome, such as `winner_tie`, to that outcome."""
    chosen = {
        normalise_header(header): _ONE_HOT[name] for name, header in table.chosen.items() if name in _ONE_HOT
    }
    usual = {
        column: outcome for column, outcome in _ONE_HOT_HEADERS.items() if outcome not in chosen.values()
    }
    return {column: outcome for column, outcome in (usual | chosen).items() if table.has(column)}


def is_one_hot(table: JudgmentTable) -> bool:
    marks = _outcome_columns(table)
    is_meant = bool(table.chosen.keys() & _ONE_HOT) or table.winner_is_among(*marks)
    return is_meant and {A, B} <= set(marks.values())


def rewrite_one_hot(table: JudgmentTable) -> None:
    """Read the winner from one column for each outcome, of which each row marks one."""
    marks = _outcome_columns(table)
    names = list_of([table.headers[column] for column in marks], most=len(marks))
    marked = np.zeros((len(table.frame), len(_WORDS)), dtype=bool)
    for column, outcome in marks.items():
        try:
            marked[:, outcome] |= Column(table, column).as_flags()
        except InputError as error:
            cause = f"{error.cause}. Each row must mark one of {names}; counts and chances are not judgments"
            raise table.error(cause, error.row) from None
    marked[:, TIE] &= ~marked[:, BOTH_BAD]
    if (wrong := marked.sum(axis=1) != 1).any():
        position = int(wrong.argmax())
        cause = f"{'more than one' if marked[position].any() else 'none'} of {names} is marked"
        if not marked[position].any() and TIE not in marks.values():
            cause += ". If another column marks ties, name it with --column winner_tie=HEADER"
        raise table.error_at(wrong, cause)
    if "winner" in table.chosen:
        table.warn(f"{quote(table.chosen['winner'])} marks one outcome only, so {names} were all read.")
    # A mapping to a header that the file lacks stays, to be refused with the other mappings.
    table.chosen = {
        name: header for name, header in table.chosen.items() if normalise_header(header) not in marks
    }
    table.drop_columns(*marks)
    table.set_winners(marked.argmax(axis=1), names)


def is_alpaca_eval(table: JudgmentTable) -> bool:
    has_signs = table.has("generator_1", "generator_2") or table.has("instruction", "output_1", "output_2")
    return has_signs and table.has("preference") and table.winner_is_among("preference")


def rewrite_alpaca_eval(table: JudgmentTable) -> None:
    """Read AlpacaEval's `preference`, which runs from 1 (the first output) to 2 (the second)."""
    column = Column(table, "preference")
    table.chosen["winner"] = column.header
    if table.winner_values or not column.is_mostly_numbers():
        return
    preferences = column.as_numbers()
    failed = np.isnan(preferences) | (preferences == _ALPACA_FAILED)
    if (preferences == _ALPACA_OLD_TIE).any() and np.isin(preferences[~failed], (0, 0.5, 1)).all():
        return  # perhaps a scale from 0 to 1, so it is refused like any other numbers
    if (wrong := ~failed & (preferences != _ALPACA_OLD_TIE) & ((preferences < 1) | (preferences > 2))).any():
        raise table.error_at(
            wrong,
            f"{column.header} is {preferences[wrong][0]:g}, outside AlpacaEval's scale of 1 to 2. For "
            "another scale, give the values that mean each outcome with --winner-values A,B[,TIE]",
        )
    is_tie = np.isin(preferences, (_ALPACA_OLD_TIE, 1.5))
    table.set_winners(np.select([is_tie, preferences < 1.5], [TIE, A], B), column.header)
    table.leave_out(failed, "annotation", "without a preference")


def is_fastchat(table: JudgmentTable) -> bool:
    return table.has(*_FASTCHAT_GAMES, "model_1", "model_2") and table.winner_is_among()


def rewrite_fastchat(table: JudgmentTable) -> None:
    """Combine MT-Bench's verdicts in both orders into one, which is a tie if they differ."""
    first, second = (Column(table, name).per_row(_fastchat_outcome, int) for name in _FASTCHAT_GAMES)
    failed, differ = (first == UNKNOWN) | (second == UNKNOWN), first != second
    header = " and ".join(table.headers[name] for name in _FASTCHAT_GAMES)
    table.set_winners(np.where(differ | failed, TIE, first), header)
    if count := int((differ & ~failed).sum()):
        table.warn(f"{count:,} of the verdicts changed with the order of the answers, and count as ties.")
    table.leave_out(failed, "judgment", "on which the judge failed")


def _fastchat_outcome(cell: str) -> int:
    if (outcome := _FASTCHAT_OUTCOMES.get(trim(cell).lower())) is None:
        raise InputError(f"the winner {quote(cell)} is not model_1, model_2, tie or error")
    return outcome


def is_arena_hard(table: JudgmentTable) -> bool:
    has_signs = table.has("games", "model") and table.winner_is_among()
    return has_signs and any("score" in game for games in table.frame["games"] for game in objects_in(games))


def rewrite_arena_hard(table: JudgmentTable) -> None:
    """Make a row of each Arena-Hard game. The baseline is A in the first game and B in the second."""
    counts = np.array([len(as_list(games)) for games in table.frame["games"]])
    if (wrong := ~np.isin(counts, (1, 2))).any():
        raise table.error_at(wrong, "games must be a list of one or two games")
    table.frame = table.frame.explode("games")
    scores = [str(game.get("score") if isinstance(game, dict) else game) for game in table.frame["games"]]
    is_second = table.frame.groupby(np.repeat(np.arange(len(counts)), counts)).cumcount().to_numpy() == 1
    if not table.has("baseline"):
        table.set_column("baseline", [_UNNAMED] * len(scores), "the baseline")
        table.warn(
            f"it does not name the baseline, which is called {quote(_UNNAMED)} here. "
            "Combine it only with files that were judged against the same one."
        )
    model, baseline = (np.asarray(Column(table, name).as_text()) for name in ("model", "baseline"))
    table.set_column("system_a", np.where(is_second, model, baseline), "baseline, then model")
    table.set_column("system_b", np.where(is_second, baseline, model), "model, then baseline")
    table.drop_columns("model", "baseline")  # neither stays on one side, so neither may be mapped to one
    if table.has("uid") and not table.has("question_id"):
        table.set_column("question_id", table.frame["uid"].to_numpy(), table.headers["uid"])
    outcomes = np.array([outcome_of(score, SIDES | TIES) for score in scores])
    failed = outcomes == UNKNOWN
    table.set_winners(np.where(failed, TIE, outcomes), table.headers["games"])
    table.warn("each game is one judgment. A>>B counts as one win, where Arena-Hard counts it three times.")
    # The judge's text is searched for anything of the form [[…]], so a score can be nonsense such as “AB”.
    nonsense = sorted(score for score in compress(scores, failed) if not is_missing(score))
    examples = f", or with one such as {quote(nonsense[0])}" if nonsense else ""
    table.leave_out(failed, "game", f"without a score{examples}")


def is_rankings(table: JudgmentTable) -> bool:
    has_signs = all(_find(table, name) for name in ("set", "system", "rank"))
    return has_signs and table.winner_is_among()


def rewrite_rankings(table: JudgmentTable) -> None:
    """Rewrite rankings, with a row for each candidate in a set, as all of each set's pairs."""
    rank = _find(table, "rank")
    _check_filled_in(table)
    table.leave_out(np.isnan(Column(table, rank).as_numbers(signed=False)), "candidate", "without a rank")
    sets = _number_sets(table)
    table.leave_out(np.bincount(sets)[sets] == 1, "candidate", "with no other in its set")
    (first, second), ranks, candidates = _pairs(table), Column(table, rank).as_numbers(), table.frame
    own = {name: column for name in ("system", *_OF_A_CANDIDATE) if (column := _find(table, name))}
    table.frame = candidates.iloc[first]
    for name, column in own.items():
        for side, rows in (("a", first), ("b", second)):
            sided = f"system_{side}" if name == "system" else f"{side}_{name}"
            table.set_column(sided, candidates[column].to_numpy()[rows], table.headers[column])
    lead = ranks[second] - ranks[first]
    table.set_winners(np.select([lead > 0, lead < 0], [A, B], TIE), table.headers[rank])
    table.set_column("implied", ["true"] * len(first), "implied")
    table.drop_columns(rank, *own.values())
    table.chosen = {name: header for name, header in table.chosen.items() if name not in RANKING_COLUMNS}


def _find(table: JudgmentTable, name: str) -> str:
    """Return the table's column for one of our names, or ""."""
    chosen = table.chosen.get(name)
    spellings = [normalise_header(chosen)] if chosen else [name, *_SPELLINGS.get(name, ())]
    return next((column for column in spellings if column in table.frame), "")


def _texts(table: JudgmentTable, names: tuple[str, ...]) -> pd.DataFrame:
    """Read these columns as text, and refuse an empty set or system."""
    found = {name: _find(table, name) for name in names}
    columns = {name: Column(table, column, str) for name, column in found.items() if column}
    texts = pd.DataFrame({name: np.asarray(column.as_text()) for name, column in columns.items()})
    for name in {"set", "system"} & columns.keys():
        if (empty := texts[name] == "").any():
            raise table.error_at(empty, f"{columns[name].header} is empty")
    return texts


def _check_filled_in(table: JudgmentTable) -> None:
    """Refuse a set whose cells were merged in a spreadsheet, which saves only the first row's value."""
    keys = _texts(table, _OF_A_SET)
    above, sets = keys.shift(fill_value=""), _number_sets(table)
    is_below_lone_row = np.append(False, (np.bincount(sets)[sets] == 1)[:-1]) & (keys["set"] == above["set"])
    for name in map(str, keys):
        if (lacking := is_below_lone_row & (keys[name] == "") & (above[name] != "")).any():
            cause = "is empty, though the row above has it. Fill it in on every row of a set"
            raise table.error_at(lacking, f"{table.headers[_find(table, name)]} {cause}")


def _number_sets(table: JudgmentTable) -> np.ndarray:
    """Number the sets. Sets of one name are different if their annotator or scenario is."""
    keys = _texts(table, _OF_A_SET)
    return keys.groupby(list(keys), sort=False).ngroup().to_numpy()


def _pairs(table: JudgmentTable) -> tuple[np.ndarray, np.ndarray]:
    """Return the row positions of each pair's two sides, ordered by name so that row order is moot."""
    rows = _texts(table, ("system", "attempt"))
    rows.insert(0, "set", _number_sets(table))
    sizes = np.bincount(rows["set"])
    if (again := rows.duplicated()).any():
        raise table.error_at(
            again,
            f"{quote(rows['system'][again.argmax()])} is in this set already. If several people ranked the "
            "set, add an annotator column; if the system made several attempts, an attempt column",
        )
    if (large := sizes[rows["set"]] > limits.MAX_RANKED).any():
        raise table.error_at(large, f"this set has more than {limits.MAX_RANKED} candidates")
    pairs = int((sizes * (sizes - 1) // 2).sum())
    Table(f"{table.name}, as pairs").check_size(pairs, len(table.frame.columns))
    order = rows.sort_values(list(rows.columns)).index.to_numpy()
    later = np.repeat(np.cumsum(sizes), sizes) - np.arange(len(order)) - 1  # rows after each in its set
    first = np.repeat(np.arange(len(order)), later)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
    return order[first], order[second]


def is_flat_label_studio(table: Table) -> bool:
    """Whether this is Label Studio's CSV or JSON-MIN export, with an annotation to a row."""
    return table.has("annotation_id", "lead_time")


def is_label_studio(table: JudgmentTable) -> bool:
    if is_flat_label_studio(table):
        return bool(_pairwise_columns(table))
    if not table.has("data", "annotations"):
        return False
    annotations = chain.from_iterable(map(_objects, table.frame["annotations"]))
    # A choice of a, b or tie is how projects allow ties, which the Pairwise control does not.
    asked = normalise_header(table.chosen.get("winner", "winner"))
    return any(
        result.get("type") == "pairwise" or normalise_header(result.name("from_name")) == asked
        for annotation in annotations
        for result in _objects(annotation.get("result"))
    )


def rewrite_label_studio(table: JudgmentTable) -> None:
    controls = [] if is_flat_label_studio(table) else _flatten_tasks(table)
    pairwise = _pairwise_columns(table)
    for name in pairwise:
        table.set_column(name, Column(table, name, str).as_text(_side), table.headers[name])
    default = "winner" if "winner" in controls + pairwise or not pairwise else pairwise[0]
    verdict = normalise_header(table.chosen.get("winner", default))
    if len(pairwise) > 1 and verdict != "winner" and "winner" not in table.chosen:
        names = " or ".join(quote(table.headers[name]) for name in pairwise[:10])
        raise table.error(f"it has several pairwise questions. Choose {names} with --column winner=NAME")
    if verdict in table.frame:
        table.chosen["winner"] = verdict
        unanswered = [cell == "" for cell in table.frame[verdict]]
        table.leave_out(unanswered, "annotation", f"with no answer to {quote(table.headers[verdict])}")
    if not table.has("seconds"):
        table.set_column("seconds", table.frame["lead_time"], "lead_time")
    if "id" in table.frame:
        table.set_column(LABEL_STUDIO_TASK, table.frame["id"], table.headers["id"])
    if verdict in pairwise:
        table.warn("an export does not record which system was on the left. Check that it was system_a.")


def _flatten_tasks(table: JudgmentTable) -> list[str]:
    """Give each annotation of a JSON export a row, with its task's data. Return the columns of answers."""
    table.leave_out([not _objects(cell) for cell in table.frame["annotations"]], "task", "with no annotation")
    found = [(at, each) for at, cell in enumerate(table.frame["annotations"]) for each in _objects(cell)]
    table.frame, annotations = table.frame.iloc[[at for at, _ in found]], [each for _, each in found]
    data = list(map(as_dict, table.frame["data"]))
    results = [_objects(each.get("result")) for each in annotations]
    answers = [{str(one.get("from_name")): _answer(one) for one in each} for each in results]
    table.drop_columns(*(table.headers.keys() - {"id"}))
    for records in (data, list(map(_facts, annotations)), answers):
        headers = {normalise_header(header): header for record in records for header in record}
        table.check_size(len(records), len(headers))
        columns = {str(name): cells.to_numpy() for name, cells in table.frame.items()}
        for name, header in headers.items():
            columns[name] = np.fromiter((as_cell(each.get(header)) for each in records), object)
        table.set_frame(columns, table.frame.index)
        table.headers |= headers
    table.leave_out([each.get("was_cancelled") for each in annotations], "annotation", "marked as skipped")
    return list(headers)


def _facts(annotation: Fields) -> dict[str, Any]:
    """Return an annotation's annotator, time and duration."""
    person = annotation.name("completed_by.id", "completed_by.email", "completed_by")
    facts = {"annotator": person, "created_at": annotation.get("created_at")}
    given = {name: value for name, value in facts.items() if value}
    return {**given, "lead_time": annotation.get("lead_time")}


def _answer(result: Fields) -> Any:
    """Convert one control's answer to the form that flat exports use."""
    value = result.child("value")
    if "selected" in value:
        return {"selected": value["selected"] or "none"}
    answer = value.at("choices", "rating", "number", "text")
    return "; ".join(map(str, answer)) if isinstance(answer, list) else answer


def _pairwise_columns(table: Table) -> list[str]:
    firsts = {name: next((cell for cell in cells if cell), "") for name, cells in table.frame.items()}
    return [str(name) for name, first in firsts.items() if _SELECTED.fullmatch(str(first).strip())]


def _side(cell: str) -> str:
    """Reduce `{"selected": "left"}` to `left`."""
    selected = _SELECTED.fullmatch(cell.strip())
    return selected[1].replace("none", "") if selected else cell


def _objects(value: Any) -> list[Fields]:
    return objects_in(list(value) if isinstance(value, np.ndarray) else value)


# Label Studio comes first: the tasks that it shows may carry the verdicts of another layout.
LAYOUTS = {
    is_label_studio: rewrite_label_studio,
    is_one_hot: rewrite_one_hot,
    is_alpaca_eval: rewrite_alpaca_eval,
    is_fastchat: rewrite_fastchat,
    is_arena_hard: rewrite_arena_hard,
    is_rankings: rewrite_rankings,
}
