"""Small pieces of plain English, and other people's text made fit to show."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

SCALE_NOTE = "A rating means something only beside the others in its pool."
CURRENCY_SIGNS = {"GBP": "£", "USD": "$"}
FINDINGS = {"decided": "decided", "go on": "go on", "unlikely": "this budget is unlikely to settle it"}


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def list_of(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def money(cents: float, currency: str) -> str:
    return f"{CURRENCY_SIGNS.get(currency, f'{currency} ')}{cents / 100:,.2f}"


def column_name(column: str) -> str:
    """A column in words. The categories of most studies are not of harm."""
    return "category" if column == "harm_category" else column.replace("_", " ")


def slice_title(
    slice: Mapping[str, Any],
    whole: str = "all judgments",
    *,
    pooled: bool = False,
    exploratory: bool = False,
    assisted: bool = False,
    interim: bool = False,
    simulated: bool = False,
) -> str:
    parts = [
        f"no {column_name(key)}" if value in (None, "") else f"{column_name(key)} {value}"
        for key, value in slice.items()
    ]
    title = ", ".join(parts) or whole
    marks = {
        "step limits pooled": pooled,
        "exploratory": exploratory,
        "model-assisted": assisted,
        "interim": interim,
        "simulated": simulated,
    }
    notes = [note for note, applies in marks.items() if applies]
    return title[0].upper() + title[1:] + (f" ({'; '.join(notes)})" if notes else "")


def method_note(method: Mapping[str, Any]) -> str:
    units = "scenarios and annotators" if method["resample"] == "both" else f"{method['resample']}s"
    note = f"95% intervals from a jackknife over {units}"
    if method["resamples"]:
        note = f"95% intervals from {method['resamples']:,} resamples of {units}, seed {method['seed']}"
    if at_hand := method.get("annotators_at_hand"):
        note += f". They speak only for {annotators_at_hand(at_hand)}"
    if assisted := method.get("assisted"):
        note += (
            f". Assisted by {list_of(assisted['by'])}, and so worth {assisted['worth_judgments']:,} judgments"
        )
    if (look := method.get("look")) and look.get("stretch") != 1:
        note += f". {_widened(look)}"
    if extended := method.get("extended"):
        note += (
            f". The study went on after its end, so gaps tested before are held to {extended['level']:.2%}"
        )
    if family := method.get("family"):
        note += (
            f". P-values are adjusted over {count_of(family['gaps'], 'gap')}, on this board and those like it"
        )
    return note


def _widened(look: Mapping[str, Any]) -> str:
    if "stretch" not in look:  # as release 0.2.0 published it
        return f"Widened for look {look['number']} of {look['looks']}"
    note = f"Widened to hold at any moment, with {share_done(look['progress'])} of the planned work done"
    return note + (f", except for {count_of(look['final_gaps'], 'final gap')}" if look["final_gaps"] else "")


def share_done(progress: float) -> str:
    """Rounded down, like a progress bar."""
    return f"{int(round(progress * 100, 6))}%"


def annotators_at_hand(count: int) -> str:
    return "" if not count else "this annotator" if count == 1 else f"these {count:,} annotators"


def interaction_note(method: Mapping[str, Any]) -> str:
    """Whether the ranking differs within this board's family. Empty where that was not tested."""
    family = method.get("family", {})
    if (p := family.get("interaction_p")) is None:
        return ""
    by = list_of([column_name(column) for column in family["by"]])
    verdict = (
        f"The gaps between systems differ by {by}"
        if p < 0.05
        else f"No difference in the ranking by {by} is clear"
    )
    whose = f" for {annotators_at_hand(count)}" if (count := family.get("annotators_at_hand")) else ""
    return (
        f"{verdict}{whose} (one test over all step limits, {'p < 0.001' if p < 0.001 else f'p = {p:.3f}'})."
    )


def scale_note(method: Mapping[str, Any]) -> str:
    if not (anchor := method.get("anchor")):
        return f"The scale is pinned to a mean of 1500. {SCALE_NOTE}"
    pinned = f"is pinned to {anchor['system']} at {anchor['rating']:g}, so each interval"
    if "pool" in anchor:
        return (
            f"Pool {anchor['pool']} {pinned} there is that of the gap to it. Other pools have a mean of 1500."
        )
    return f"The scale {pinned} is that of the gap to it."


def shorten(text: str, most: int) -> str:
    """Cut the middle out of a long text, and say how much is missing."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[… {len(text) - most:,} characters left out …]\n{text[-(most // 2) :]}"


def spell_out(value: Any, indent: str = "") -> str:
    """JSON as lines of `key: value`, in which every string stands as written, with no escape added."""
    if not (value and isinstance(value, dict | list)):
        return value if isinstance(value, str) and value else json.dumps(value, default=str)
    if isinstance(value, list) and all(type(item) in (int, float) for item in value):
        return json.dumps(value)
    entries = (
        [(f"{key}:", item) for key, item in value.items()]
        if isinstance(value, dict)
        else [("-", item) for item in value]
    )
    lines = []
    for label, item in entries:
        text = spell_out(item, f"{indent}  ")
        is_block = "\n" in text if isinstance(item, str) else text.startswith(" ")
        lines.append(f"{indent}{label}\n{text}" if is_block else f"{indent}{label} {text}")
    return "\n".join(lines)


def printable(text: str) -> str:
    """Replace control codes with spaces, since names come from files and go to a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def encodable(text: str) -> str:
    """Replace the half surrogate pairs that a file's name or a JSON escape can bring."""
    return text if text.isascii() else text.encode(errors="replace").decode()
