"""A context is a tag or a harm category, and the two may have the same name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from sidewise.stats.rows import Row
from sidewise.wording import column_name

Context = tuple[str, str]  # its kind and its name
OVERALL = ("", "overall")


def context_of(contrast: Row) -> Context:
    return contrast["kind"], contrast["context"]


def context_labels(contexts: Iterable[Context]) -> dict[Context, str]:
    """The name alone, wherever that is enough."""
    distinct = {OVERALL, *contexts}
    uses = Counter(name for _, name in distinct)
    return {
        (kind, name): f"{name} ({column_name(kind)})" if kind and uses[name] > 1 else name
        for kind, name in distinct
    }
