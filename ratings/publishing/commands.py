"""`sidewise export` and `publish`."""

from __future__ import annotations

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
from django.template.defaultfilters import filesizeformat

from ratings.publishing import exports, versions
from ratings.publishing.site import Site
from sidewise.command_line import TerminalProgress, file_type, json_option, study_argument
from sidewise.errors import InputError
from sidewise.wording import count_of
from studies import audit, lifecycle
from studies.addresses import site_address
from studies.storage import writing


@click.command()
@study_argument
@click.option(
    "--format",
    "file_format",
    type=click.Choice(exports.format_names()),
    default="csv",
    show_default=True,
    help="The file's layout.",
)
@click.option("--output", type=file_type, help="A file, in place of standard output.")
@click.option("--model-judge", metavar="NAME", help="That model’s verdicts, in place of people’s judgments.")
def export(name: str, file_format: str, output: Path | None, model_judge: str | None) -> None:
    """Write the judgments of STUDY that count, or its step labels."""
    parts = exports.export(lifecycle.get_study(name), file_format, model_judge)
    if output is None:
        sys.stdout.buffer.writelines(parts)
        return
    with writing(output) as file:
        file.writelines(parts)


@click.command()
@study_argument
@click.option("--title", help="The page's heading.  [default: the study's name]")
@click.option("--authors", default="", help="Names between semicolons, for the citation.")
@click.option("--description", default="", help="Markdown, shown under the title.")
@click.option(
    "--with-prompts", is_flag=True, help="Publish the scenarios' names and prompts, not just numbers."
)
@click.option("--with-reasons", is_flag=True, help="Publish the annotators' written reasons.")
@click.option(
    "--with-runs", is_flag=True, help="Publish every judged run, with its prompt, screens and video."
)
@click.option("--address", default="", metavar="NAME", help="Put it at /p/NAME/.  [default: a random name]")
@click.option("--accept-unblinding", is_flag=True, help="Publish although the study is still collecting.")
@click.option("--site", type=file_type, help="Also write the version as a zipped static site.")
@json_option
def publish(name: str, title: str | None, site: Path | None, as_json: bool, **options: Any) -> None:
    """Freeze the results of STUDY as a new version at its public address."""
    study = lifecycle.get_study(name)
    if len(title or "") > 200 or len(options["authors"]) > 500:
        raise InputError("A title may have 200 characters, and the authors 500.")
    # The file first, so that a path that cannot be written publishes nothing.
    with writing(site) if site else nullcontext() as file:
        version = versions.publish_now(study, audit.COMMAND_LINE, title=title or study.name, **options)
        if runs := version.findings.get("runs"):
            size = filesizeformat(runs["bytes"])
            click.echo(f"It makes {count_of(runs['runs'], runs['noun'])} public, about {size}.", err=True)
        if file:
            click.echo(f"Version {version.number} is published.", err=True)
            Site(version, site_address()).write_zip(file, TerminalProgress())
    url = site_address() + version.path
    click.echo(
        json.dumps({"version": version.number, "url": url})
        if as_json
        else f"Version {version.number} is at {url}"
    )
