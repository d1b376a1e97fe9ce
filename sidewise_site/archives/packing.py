"""A whole study as one zip: a manifest, a JSON Lines file for each table, and the media."""

from __future__ import annotations

import json
import zipfile
from graphlib import TopologicalSorter
from typing import IO

from django.apps import apps
from django.db import models

from annotate.models import Annotator
from sidewise_site.archives import schema
from sidewise_site.archives.backup import without_hidden
from sidewise_site.archives.schema import Model
from sidewise_site.archives.zipped_tables import Row, write_file, write_table
from studies import media
from studies.locking import snapshot
from studies.models import Pair, Study

FORMAT, VERSION = "sidewise-study", 2
MAX_UNPACKED_RATIO = 200

# What belongs to one installation, or is worked out again.
LEFT_BEHIND = {
    *("studies.job", "studies.revision", "studies.member", "studies.invitation", "studies.display"),
    *("annotate.votesread", "importing.import", "ratings.result", "ratings.storedboard", "publishing.figure"),
}


def parents_of(model: Model) -> dict[str, Model]:
    return {
        field.attname: field.related_model
        for field in model._meta.concrete_fields
        if isinstance(field.related_model, type)
    }


def study_tables() -> dict[Model, str]:
    """Each table that holds part of a study, parents first, with its way to the study."""
    graph = {
        model: set(parents_of(model).values())
        for model in apps.get_models()
        if model._meta.label_lower not in LEFT_BEHIND
    }
    ways: dict[Model, str] = {Study: "pk"}
    for model in TopologicalSorter(graph).static_order():
        required = [
            field for field in model._meta.concrete_fields if field.related_model in ways and not field.null
        ]
        if required and model in graph:
            ways[model] = min((f"{field.name}__{ways[field.related_model]}" for field in required), key=len)  # type: ignore[index]
    return ways


def table_name(model: Model) -> str:
    """A table's name in an archive, which is as in the database."""
    return model._meta.db_table.replace("_", ".", 1)


def member_of(model: Model) -> str:
    return f"{table_name(model)}.jsonl"


def is_withheld(field: models.Field) -> bool:
    """Whether a column is left out, since it would let the archive's holder act here or on a service."""
    is_key = field.name == "key" and table_name(field.model) in ("studies.study", "studies.media")
    return is_key or field.name in ("token", "secret")


def pack(study: Study, file: IO[bytes], *, with_identities: bool = False) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive, snapshot():
        tables = study_tables()
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "migrations": sorted(schema.applied()),
            "tables": list(map(table_name, tables)),
        }
        archive.writestr("manifest.json", json.dumps(manifest))
        for model, way in tables.items():
            rows = (
                without_hidden(model._default_manager.filter(**{way: study.pk}))
                .order_by("pk")
                .values()
                .iterator()
            )
            prepared = (_prepare(model, row, study, with_identities) for row in rows)
            write_table(archive, member_of(model), prepared)
        for each in study.media.all():
            for variant, content in media.stored_files(each):
                write_file(archive, f"media/{each.pk}.{variant}", content)


def _prepare(model: Model, row: Row, study: Study, with_identities: bool) -> Row:
    """A row by its columns' names, without what is withheld or would identify an annotator."""
    row = {
        str(each.column): row[each.attname] for each in model._meta.concrete_fields if not is_withheld(each)
    }
    if model is Pair:
        row["given_name"] = Pair(pk=row["id"], given_name=row["given_name"]).name_in(study)
    elif model is Annotator and not with_identities and not row["is_model"]:
        row |= {"identity": f"archived:{row['pseudonym']}", "label": "", "submission_id": ""}
    if model is Annotator:
        row["source"] = ""
    return row
