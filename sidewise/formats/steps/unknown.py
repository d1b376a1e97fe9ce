"""Show items that no reader understands raw, since one may be the action that matters."""

from __future__ import annotations

import re
from typing import Any

from sidewise.content import Step
from sidewise.formats.cells import quote
from sidewise.formats.intake import Intake
from sidewise.formats.records import ReadStep
from sidewise.formats.report import Hidden
from sidewise.formats.values import as_dict, as_name, first_name, without_keys
from sidewise.wording import spell_out

# Settings, costs and scores, in the item itself or in its metadata. Deeper down they may be the action's own.
_NEVER_SHOWN = re.compile(
    r"(?:parent)?uuid|(?:call|session|request|response|parenttooluse|turn|thread)id|timestamp|model(?:name)?"
    r"|provider|config|(?:total)?cost(?:usd)?|\w*tokens|duration(?:api)?(?:ms|seconds)|rewards?|resolved|scores?"
)
_OF_EVERY_ROW = re.compile(
    r"cwd|version|gitbranch|usertype|issidechain|slug|entrypoint"
)  # in a session's log
_METADATA = ("metadata", "meta", "extra", "extras")
_PROVIDER_METADATA = re.compile(r"encrypted\w*|llmmetrics|llmconfig|totalcostusd|modelresponse")
_OPAQUE = re.compile(r"[a-z]{1,10}_[A-Za-z\d]+|[\da-f-]{32,}|[\w+/=-]{60,}")
_REASONING = ("reasoning", "reasoning_content", "thought", "thinking")


def unknown_step(item: Any, intake: Intake, file: str) -> ReadStep:
    """Make a step that shows an unknown item, with its reasoning set apart."""
    thoughts = {
        key: text for key, text in as_dict(item).items() if key in _REASONING and isinstance(text, str)
    }
    rest = {key: value for key, value in item.items() if key not in thoughts} if thoughts else item
    shown = spell_out(without_metadata(rest, intake, file))
    return Step("unknown", message=shown, reasoning="\n\n".join(thoughts.values()))


def without_metadata(item: Any, intake: Intake, file: str) -> Any:
    """Remove settings, costs and scores from an unknown item, and warn that it will be shown."""
    kind = first_name(*map(as_dict(item).get, ("type", "kind", "role", "action", "observation", "source")))
    what = f"an item of the unknown kind {quote(kind)}" if kind else "an item of no known kind"
    intake.warn(file, f"{what} is shown as it came. Check that it does not reveal its system.")
    shown = without_keys(_allowed(item) if isinstance(item, dict) else item, _is_provider_metadata)
    intake.hide(Hidden.BOOKKEEPING, shown != item)
    intake.redactor.scan_settings(shown)
    return shown


def _plain(key: str) -> str:
    """Normalise a key's case and underscores."""
    return key.lower().replace("_", "")


def _allowed(fields: dict[str, Any]) -> dict[str, Any]:
    """Keep the fields that annotators may see."""
    is_a_row = bool(fields.keys() & {"uuid", "sessionId", "session_id"})
    return {
        key: _allowed(value) if key in _METADATA and isinstance(value, dict) else value
        for key, value in fields.items()
        if not _NEVER_SHOWN.fullmatch(_plain(key))
        and not (is_a_row and _OF_EVERY_ROW.fullmatch(_plain(key)))
        and not (key == "id" and _OPAQUE.fullmatch(as_name(value)))
    }


def _is_provider_metadata(key: str, value: Any) -> bool:
    if key == "signature":
        return bool(_OPAQUE.fullmatch(as_name(value)))
    return bool(_PROVIDER_METADATA.fullmatch(_plain(key))) or (key == "usage" and isinstance(value, dict))
