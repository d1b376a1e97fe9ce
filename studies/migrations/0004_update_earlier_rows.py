"""Add what the rows of release 0.1.0 lack.

Apart from the new columns, since PostgreSQL cannot alter a table whose rows have just changed.
"""

import json
import re
from typing import Any

from django.db import migrations
from django.db.models import QuerySet


_FIRST_LAYOUT, _SECOND_LAYOUT = 1, 2
_EVENT_KINDS = {"Excluded": "exclusion", "Erased": "erasure"}  # by that release's first word


def count_calls(action: str) -> int:
    """Tool calls were stored as `name({…})`, one a line. Any other action is one call."""
    found = [re.fullmatch(r"[^(]+\((\{.*\})\)", line) for line in action.split("\n")]
    try:
        return len([json.loads(each[1], strict=False) for each in found])  # type: ignore[index]
    except (TypeError, ValueError, RecursionError):
        return int(bool(action.strip()))


def update_candidates(candidates: QuerySet[Any], pairs: QuerySet[Any], contents: QuerySet[Any]) -> None:
    """What somebody has seen stays as it was shown. The rest gets the layout that keeps every character."""
    unseen = contents.filter(layout=_FIRST_LAYOUT)
    unseen = unseen.exclude(digest__in=contents.filter(layout=_SECOND_LAYOUT).values("digest"))
    for side in ("first", "second"):
        unseen = unseen.exclude(pk__in=pairs.filter(served=True).values(f"{side}__content"))
    unseen.update(layout=_SECOND_LAYOUT)
    for pk, content, outcome in list(
        candidates.filter(reader_version=1, facts={}).values_list("pk", "content", "outcome")
    ):
        steps = contents.values_list("body", flat=True).get(pk=content).get("steps", ())
        calls = sum(count_calls(step.get("action", "")) for step in steps)
        candidates.filter(pk=pk).update(calls=calls, facts={} if outcome is None else {"outcome": outcome})


def update_events(events: QuerySet[Any]) -> None:
    for pk, text in list(events.filter(kind="other").values_list("pk", "text")):
        if found := re.fullmatch(r"(Excluded|Erased) ([^\s:]+)(?::.*)?", text, re.DOTALL):
            events.filter(pk=pk).update(kind=_EVENT_KINDS[found[1]], pseudonym=found[2])


def update_rows(apps: Any, schema_editor: Any) -> None:
    candidates, pairs, contents, events = (
        apps.get_model("studies", name).objects.all() for name in ("Candidate", "Pair", "Content", "Event")
    )
    update_candidates(candidates, pairs, contents)
    update_events(events)


class Migration(migrations.Migration):
    dependencies = [("studies", "0003_facts_and_layouts")]

    operations = [migrations.RunPython(update_rows, migrations.RunPython.noop)]
