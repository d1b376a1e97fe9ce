"""Content is known by a digest of the fields that have a value, and is shown in one way only."""

import hashlib
import json
from typing import Any

from django.db import migrations

MAY_BE_ZERO = ("screenshot", "first_screenshot", "video", "time")


def filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value or (value == 0 and name in MAY_BE_ZERO)}


def digest_again(apps: Any, schema_editor: Any) -> None:
    contents, parts, media, candidates = (
        apps.get_model("studies", name)._base_manager.using(schema_editor.connection.alias)
        for name in ("Content", "ContentPart", "Media", "Candidate")
    )
    files = {pk: [kind, digest] for pk, kind, digest in media.values_list("pk", "kind", "digest")}
    kept: dict[tuple[int, str], int] = {}
    # The same content could be stored once for each layout. The later layout's row stays.
    for pk in list(contents.order_by("-layout", "pk").values_list("pk", flat=True)):
        study, body, media_ids = contents.values_list("study", "body", "media_ids").get(pk=pk)
        for start, steps in parts.filter(content=pk).order_by("start").values_list("start", "steps"):
            body["steps"] = body["steps"][:start] + steps
        body = filled(body) | ({"steps": list(map(filled, body["steps"]))} if body.get("steps") else {})
        described = json.dumps([body, [files.get(each) for each in media_ids]], sort_keys=True)
        digest = hashlib.sha256(described.encode()).hexdigest()
        if (first := kept.setdefault((study, digest), pk)) == pk:
            contents.filter(pk=pk).update(digest=digest)
        else:
            candidates.filter(content=pk).update(content=first)
            contents.filter(pk=pk).delete()


class Migration(migrations.Migration):
    dependencies = [("studies", "0011_before_edits")]

    operations = [migrations.RunPython(digest_again)]
