"""Why one system wins, as text for a terminal."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

from sidewise.reports.leaderboard import Leaderboard, html_section
from sidewise.reports.text import format_board, interval, p_value, paragraph, table
from sidewise.stats.rows import Row
from sidewise.stats.scale import SIGNIFICANCE
from sidewise.wording import column_name, count_of, slice_title

Context = tuple[str, str]  # its kind and its name
OVERALL = ("", "overall")

_MOST_ROWS = 15
_MOST_IN_NOTEBOOK = 24
_TITLES = {
    "importance": "Attribute importance",
    "contrasts": "Whether a weight differs by context",
    "biases": "Biases",
}


def context_of(contrast: Row) -> Context:
    return contrast["kind"], contrast["context"]


def context_labels(contexts: Iterable[Context]) -> dict[Context, str]:
    """Label each context by its name, and by its kind too where two share a name."""
    distinct = {OVERALL, *contexts}
    uses = Counter(name for _, name in distinct)
    return {
        (kind, name): f"{name} ({column_name(kind)})" if kind and uses[name] > 1 else name
        for kind, name in distinct
    }


def sentences_of(part: dict[str, Any]) -> dict[str, str]:
    """What each statistic of one slice has to say: its summary, or the reason why it has none."""
    return {
        name: sentence
        for name, found in sorted(part.items())
        if isinstance(found, dict) and (sentence := found.get("summary") or found.get("reason"))
    }


def analysis_frames(analysis: dict[str, Any]) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[Row]] = {"profiles": [], "importance": [], "biases": []}
    for part in analysis["slices"]:
        rows["profiles"] += [
            part["slice"] | {"system": each["system"]} | score
            for each in part["profiles"]
            for score in each["scores"]
        ]
        rows["importance"] += [
            part["slice"] | {"context": context, "kind": kind} | row
            for (kind, context), fit in importance_fits(part).items()
            for row in fit["weights"]
        ]
        rows["biases"] += [
            part["slice"] | {"bias": name} | {key: found[key] for key in ("points", "low", "high", "p")}
            for name, found in part.items()
            if isinstance(found, dict) and "points" in found
        ]
    rows |= {name: analysis[name] for name in ("contrasts", "step_limit_gaps")}
    return {name: pd.DataFrame(own) for name, own in rows.items()}


def analysis_html(analysis: dict[str, Any]) -> str:
    frames = analysis_frames(analysis)
    return "".join(
        html_section(
            title,
            f"{min(len(frames[name]), _MOST_IN_NOTEBOOK)} of the {count_of(len(frames[name]), 'row')} "
            f"of analysis_frames()[{name!r}].",
            frames[name].head(_MOST_IN_NOTEBOOK),
            [],
            digits=3,
        )
        for name, title in _TITLES.items()
        if len(frames[name])
    )


def importance_fits(part: dict[str, Any]) -> dict[Context, Row]:
    """The fits of importance, overall and by context. A context that has every judgment is left out."""
    if not (found := part.get("importance")):
        return {}
    return {OVERALL: found["overall"]} | {
        (key, fit[key]): fit
        for key in ("tag", "harm_category")
        for fit in found[f"by_{key}"]
        if fit["judgments"] < found["overall"]["judgments"]
    }


def weighted_fits(part: dict[str, Any]) -> dict[Context, Row]:
    """The fits of importance that had enough judgments for weights."""
    return {context: fit for context, fit in importance_fits(part).items() if fit["weights"]}


def importance_note(*, pooled: bool, marks: Iterable[str]) -> str:
    """The note below a table or figure of the weights. `marks` are words such as "simulated"."""
    sentences = [
        "A weight is the change in the log-odds of winning for one point more than the other side.",
        "Intervals are 95%.",
        *(["Step limits are pooled."] if pooled else []),
        *(f"These results are {mark}." for mark in marks),
    ]
    return " ".join(sentences)


def format_analysis(analysis: dict[str, Any]) -> str:
    blocks = []
    for part in analysis["slices"]:
        blocks.append(paragraph(f"Why one wins. {slice_title(part['slice'], pooled=part['pooled'])}"))
        if part["profiles"]:
            blocks.append("Mean scores, with 95% intervals\n" + _profiles(part["profiles"]))
        if leads := [board["summary"] for board in part["dimension_boards"]]:
            blocks.append("\n".join(map(paragraph, ["On each dimension, adjusted together", *leads])))
        if part["importance"]:
            blocks += _importance(part["importance"])
        for name, sentence in sentences_of(part).items():
            blocks.append(paragraph(f"{name.replace('_', ' ').capitalize()}: {sentence}"))
            if board := part[name].get("board"):
                blocks.append(format_board(Leaderboard.from_dict(board), warnings=False))
    if contrasts := analysis.get("contrasts", []):
        labels = context_labels(map(context_of, contrasts))
        rows = [
            [
                labels[context_of(row)],
                row["dimension"],
                f"{row['difference']:+z.2f}",
                interval(row, 2),
                p_value(row["p_adjusted"]),
            ]
            for row in contrasts[:_MOST_ROWS]
        ]
        header = ["Context", "Dimension", "Weight there less elsewhere", "95% interval", "Adjusted p"]
        blocks.append(
            "Whether a weight differs by context, the clearest first\n" + table(header, rows, text_columns=2)
        )
    if changes := heapq.nsmallest(_MOST_ROWS, analysis["step_limit_gaps"], key=lambda row: row["p"]):
        rows = [
            [
                f"{row['a']} over {row['b']}",
                "{} to {}".format(*row["step_limits"]),
                "{:z.0f} to {:z.0f}".format(*row["gaps"]),
                f"{row['difference']:+z.0f}",
                interval(row),
                p_value(row["p_adjusted"]),
            ]
            for row in changes
        ]
        header = ["Gap", "Step limit", "Points", "Change", "95% interval", "Adjusted p"]
        blocks.append("How gaps change with the step limit, the clearest first\n" + table(header, rows))
    return "\n\n".join(blocks)


def _profiles(profiles: list[Row]) -> str:
    rows = [
        [profile["system"], score["dimension"], f"{score['mean']:.2f}", interval(score, 2)]
        for profile in profiles
        for score in profile["scores"]
    ]
    return table(["System", "Dimension", "Mean", "95% interval"], rows, text_columns=2)


def _importance(importance: dict[str, Any]) -> list[str]:
    overall = importance["overall"]
    if not overall["weights"]:
        return [paragraph(f"Attribute importance: {overall['reason']}")]
    rows = [
        [row["dimension"], f"{row['weight']:z.2f}", interval(row, 2), p_value(row["p_adjusted"])]
        for row in overall["weights"]
    ]
    title = "Attribute importance: the log-odds of winning for each point of score ahead\n"
    blocks = [title + table(["Dimension", "Weight", "95% interval", "Adjusted p"], rows)]
    lines = []
    for key in ("harm_category", "tag"):
        for part in importance[f"by_{key}"]:
            clear = [
                f"{w['dimension']} {w['weight']:+.2f}"
                for w in part["weights"]
                if w["p_adjusted"] < SIGNIFICANCE
            ]
            lines.append(
                f"{slice_title({key: part[key]})}: {part.get('reason') or ', '.join(clear) or 'none'}"
            )
    if lines:
        blocks.append("\n".join(map(paragraph, ["Significant weights by slice, adjusted together", *lines])))
    return blocks
