"""Take back the facts that an import gave to candidates which the study already had."""

from __future__ import annotations

from typing import Any

Facts = dict[str, Any]


def without_change(now: Facts, before: Facts, after: Facts) -> Facts:
    """What later imports have added or changed stays."""
    kept = dict(now)
    for key, value in after.items():
        if isinstance(value, dict):
            kept[key] = without_change(now.get(key, {}), before.get(key, {}), value)
        elif now.get(key) == value != before.get(key):
            kept[key] = before.get(key)
    return {key: value for key, value in kept.items() if value not in (None, {})}
