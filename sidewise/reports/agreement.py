"""How far annotators agree: the result, its sentences, and its text for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sidewise.reports.leaderboard import html_section
from sidewise.reports.text import interval, paragraph, table
from sidewise.stats.agreement.measuring import HEADLINE, details, overall
from sidewise.stats.agreement.reliability import MIN_PAIRS
from sidewise.stats.agreement.votes import Votes
from sidewise.stats.games import Labels
from sidewise.stats.rows import Row
from sidewise.stats.slices import pools_step_limits
from sidewise.wording import count_of, slice_title

_MOST_ROWS = 15
_MEANINGS = (
    (0.8, "annotators nearly always pick the same winner"),
    (0.5, "annotators usually pick the same winner"),
    (0.2, "annotators share a preference, but a single judgment is noisy, as is usual for crowds"),
    (0.05, "annotators agree only a little more than chance, so rankings need many judgments"),
    (-np.inf, "annotators agree no more than chance; the candidates may be too alike, or the task unclear"),
)


@dataclass(slots=True, kw_only=True)
class Agreement:
    """What `agreement` returns: Krippendorff's alpha with its interval, and the details behind it.

    Its attributes are the keys of the JSON of `sidewise agreement`.
    """

    pairs: int  # those with two votes or more
    annotators: int
    judgments: int  # the votes on those pairs
    summary: str = ""
    alpha: float | None = None
    low: float | None = None
    high: float | None = None
    raw_agreement: float | None = None
    fleiss_kappa: float | None = None
    resampled: str | None = None
    pooled: bool = False
    warnings: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    dimensions: list[Row] = field(default_factory=list, repr=False)
    slices: list[Row] = field(default_factory=list, repr=False)
    by_annotator: list[Row] = field(default_factory=list, repr=False)
    cohen_kappas: list[Row] = field(default_factory=list, repr=False)
    disputed: list[Row] = field(default_factory=list, repr=False)
    over_time: list[Row] = field(default_factory=list, repr=False)
    # `sidewise.agreement` fills these from the file. A study has its checks to add, and fills them itself.
    quality: list[Row] = field(default_factory=list, repr=False)
    without_flagged: list[Row] = field(default_factory=list, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `sidewise agreement`."""
        return asdict(self)

    def headline(self) -> Row:
        return {key: getattr(self, key) for key in HEADLINE}

    def to_frame(self) -> pd.DataFrame:
        """The headline figures, as one row."""
        return pd.DataFrame([self.headline() | {"fleiss_kappa": self.fleiss_kappa}])

    def _repr_html_(self) -> str:
        return html_section("Agreement", self.summary, self.to_frame(), self.warnings, digits=3)


def measure_agreement(frame: pd.DataFrame, *, seed: int = 0) -> Agreement:
    frame = frame[~frame["identical"].to_numpy(bool)] if "identical" in frame else frame
    votes = Votes.of(frame)
    found = overall(frame, votes, seed)
    if "raw_agreement" in found:
        found |= details(frame, votes, seed)
    warnings = list(_warnings(frame, votes))
    return Agreement(**found, summary=_summary(found), pooled=pools_step_limits(frame), warnings=warnings)


def _summary(found: Row) -> str:
    if "raw_agreement" not in found:
        return (
            f"There is not enough overlap yet: agreement needs {MIN_PAIRS} pairs that two annotators have "
            f"both judged, and has {found['pairs']}."
        )
    if "alpha" not in found:
        return "Every vote is a tie, so agreement cannot be told from chance."
    alpha, low, high = found["alpha"], found["low"], found["high"]
    meaning = next(text for least, text in _MEANINGS if alpha >= least)
    if high - low > 0.6:
        meaning = "too uncertain to say much yet"
    return (
        f"Krippendorff's alpha is {alpha:.2f}, 95% interval {low:.2f} to {high:.2f}, "
        f"over {count_of(found['pairs'], 'pair')}: {meaning}."
    )


def _warnings(frame: pd.DataFrame, votes: Votes) -> Iterator[str]:
    if votes.indistinct:
        yield (
            f"Left out: {count_of(votes.indistinct, 'judgment')} with one system on both sides, and no "
            "a_attempt and b_attempt to say which candidate stood where."
        )
    if votes.unmatchable:
        yield "The data names no scenarios, pairs or annotators, so no two votes can be matched."
    elif Labels.of(frame, "annotator").unnamed:
        yield "Judgments that name no annotator were each taken to be from a different one."
    if votes.repeats:
        repeats = count_of(votes.repeats, "judgment")
        yield f"Left out: {repeats} of a pair that the annotator had judged before."


def format_agreement(agreement: dict[str, Any]) -> str:
    blocks = [paragraph(agreement["summary"] + (" Step limits are pooled." if agreement["pooled"] else ""))]
    if agreement["alpha"] is None:
        return "\n\n".join([*blocks, *_flagged(agreement)])
    blocks.append(
        f"Raw agreement {agreement['raw_agreement']:.1%}, Fleiss' kappa {agreement['fleiss_kappa']:.2f}, "
        f"{agreement['annotators']:,} annotators."
    )
    annotators = sorted(agreement["by_annotator"], key=lambda row: row["high"])[:_MOST_ROWS]
    tables = {
        ("Slice", "Alpha", "95% interval", "Pairs"): [
            [slice_title(row["slice"]), _alpha(row), interval(row, 2), f"{row['pairs']:,}"]
            for row in agreement["slices"]
        ],
        ("Pairs last judged (UTC)", "Alpha", "95% interval", "Pairs"): [
            [_period(row), _alpha(row), interval(row, 2), f"{row['pairs']:,}"]
            for row in agreement["over_time"]
        ],
        ("Dimension", "Ordinal alpha", "Pairs"): [
            [row["dimension"], _alpha(row), f"{row['pairs']:,}"]
            for row in agreement["dimensions"]
            if row["pairs"]
        ],
        ("Annotators (most overlap first)", "Cohen's kappa", "Pairs"): [
            [f"{row['a']} and {row['b']}", f"{row['kappa']:z.2f}", f"{row['pairs']:,}"]
            for row in agreement["cohen_kappas"][:_MOST_ROWS]
        ],
        ("Annotator (lowest first)", "With the others", "95% interval", "Pairs"): [
            [row["annotator"], f"{row['agreement']:.2f}", interval(row, 2), f"{row['compared']:,}"]
            for row in annotators
        ],
        ("Most disputed pairs", "First", "Tie", "Second"): [
            [_pair_title(row), *(f"{row[key]:,}" for key in ("wins", "ties", "losses"))]
            for row in agreement["disputed"]
        ],
    }
    blocks += [table(header, rows) for header, rows in tables.items() if rows]
    return "\n\n".join([*blocks, *_flagged(agreement)])


def _period(row: Row) -> str:
    return " to ".join(row[end][:16].replace("T", " ") for end in ("start", "end"))


def _pair_title(row: Row) -> str:
    where = {key: row[key] for key in ("scenario", "step_limit") if row[key]}
    systems = f"{row['a']} or {row['b']}"
    return f"{slice_title(where)}: {systems}" if where else systems


def _flagged(agreement: dict[str, Any]) -> list[str]:
    people = [person for person in agreement["quality"] if person["flags"]]
    if not people:
        return []
    lines = [
        f"Flagged: {count_of(len(people), 'annotator')}. A flag is advice; look before you exclude anyone."
    ]
    lines += [
        f"{person['annotator']}: {' '.join(flag['text'] for flag in person['flags'])}"
        for person in people[:_MOST_ROWS]
    ]
    if len(people) > _MOST_ROWS:
        lines.append("--json lists the rest.")
    blocks = ["\n".join(map(paragraph, lines))]
    for board in agreement["without_flagged"]:
        rows = [
            [
                row["system"],
                f"{row['with']['rating']:.0f}",
                f"{row['without']['rating']:.0f}" if row["without"] else "",
                "" if row["change"] is None else f"{row['change']:+z.0f}",
            ]
            for row in board["ratings"][:_MOST_ROWS]
        ]
        title = f"{slice_title(board['slice'])}, without their {count_of(board['left_out'], 'judgment')}"
        header = ["System", "With them", "Without", "Change"]
        blocks.append(paragraph(f"{title}: {board['summary_without']}") + "\n" + table(header, rows))
    return blocks


def _alpha(row: Row) -> str:
    return "not measurable yet" if row["alpha"] is None else f"{row['alpha']:z.2f}"
