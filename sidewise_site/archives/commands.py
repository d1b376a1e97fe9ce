"""`sidewise pack`, `unpack`, `backup` and `restore`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import click
from django.conf import settings

from ratings.publishing.models import Version
from ratings.publishing.versions import versions_of
from sidewise.command_line import file_type, json_option, study_argument
from sidewise.errors import InputError
from sidewise_site.archives import packing, schema, unpacking
from sidewise_site.archives.backup import back_up
from sidewise_site.archives.restore import restore as restore_backup
from studies import lifecycle
from studies.addresses import site_address
from studies.storage import writing

file_argument = click.argument("path", metavar="FILE", type=file_type)


@click.command()
@study_argument
@click.argument("output", metavar="FILE", type=file_type)
@click.option(
    "--with-identities", is_flag=True, help="Keep who the annotators are, to go on with them elsewhere."
)
def pack(name: str, output: Path, with_identities: bool) -> None:
    """Write all of STUDY, with its media, as one zip."""
    study = lifecycle.get_study(name)
    with writing(output) as file:
        packing.pack(study, file, with_identities=with_identities)


@click.command()
@file_argument
@click.option("--name", help="The new study's name.  [default: the one that it had]")
@json_option
def unpack(path: Path, name: str | None, as_json: bool) -> None:
    """Make a study from an archive that `sidewise pack` wrote."""
    study = unpacking.unpack(path, name)
    news = f"“{study.name}” is here, {study.get_status_display().lower()}."
    for version in versions_of(study).filter(status=Version.Status.PUBLISHED).order_by("number"):
        click.echo(f"Version {version.number} is public here, at {site_address()}{version.path}", err=True)
    click.echo(json.dumps({"study": study.slug, "status": study.status}) if as_json else news)


@click.command()
@file_argument
@click.option("--media/--no-media", default=True, help="Leave media out if it is backed up another way.")
@json_option
def backup(path: Path, media: bool, as_json: bool) -> None:
    """Write the database, media and secret key as one zip. People can go on judging meanwhile."""
    with schema.lock():
        if not schema.applied():
            raise InputError("There is nothing to back up here. Check SIDEWISE_HOME and DATABASE_URL.")
        if schema.is_behind():
            click.echo("The database is of an older version, and is backed up as it is.", err=True)
    manifest = back_up(path, with_media=media)
    _report(f"Backed up to {path}", manifest, as_json)
    if manifest["missing_media"]:  # so that a scheduled backup is not taken for whole
        raise SystemExit(1)


@click.command()
@file_argument
@json_option
def restore(path: Path, as_json: bool) -> None:
    """Fill an empty installation from a backup. Stop its server and workers first."""
    manifest = restore_backup(path)
    if os.environ.get("SIDEWISE_SECRET_KEY") and not manifest["same_secret_key"]:
        click.echo(
            "Warning: SIDEWISE_SECRET_KEY is not the backup’s, so annotators’ browsers will not be known. "
            f"The backup’s is in {settings.SIDEWISE_HOME / 'secret_key'}.",
            err=True,
        )
    if not manifest["with_media"]:
        click.echo("Warning: this backup holds no media. The files must be in place already.", err=True)
    _report(f"Restored the backup of {manifest['created_at'][:16]} UTC", manifest, as_json)


def _report(news: str, manifest: dict[str, Any], as_json: bool) -> None:
    if missing := manifest["missing_media"]:
        click.echo(f"Warning: {missing:,} media files were missing when the backup was made.", err=True)
    tables = {"studies": "studies_study", "judgments": "annotate_judgment", "media": "studies_media"}
    counts = {name: manifest["rows"].get(table, 0) for name, table in tables.items()}
    listed = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
    click.echo(json.dumps(counts | {"missing_media": missing}) if as_json else f"{news} ({listed}).")
