"""`sidewise open` and `close`."""

from __future__ import annotations

from typing import Any

import click

from annotate.recruiting import prolific_study
from annotate.recruiting.channels import join_path
from sidewise.command_line import (
    echo_json,
    json_option,
    study_argument,
)
from sidewise.wording import count_of
from studies import audit, dealing, lifecycle
from studies.addresses import is_local, site_address
from studies.models import Study


@click.command("open")
@study_argument
@click.option("--judgments-per-pair", type=int, help="How many people judge each pair.  [default: 3]")
@click.option("--pairs-per-annotator", type=int, help="The most that one person judges.  [default: no limit]")
@click.option(
    "--budget", type=int, help="Spend this many judgments on a balanced sample of the pairs. 0 lifts it."
)
@click.option("--baseline", metavar="SYSTEM", help="Judge the others against this one alone. '' lifts it.")
@click.option("--overlap-percent", type=int, help="Under a budget, the share of pairs judged more than once.")
@click.option("--set-size", type=int, help="Deal this many candidates at a time, to be ranked.  [default: 2]")
@click.option("--looks", type=int, help="Show results only this often, at equal shares of the study’s size.")
@click.option(
    "--looks-settle",
    type=click.Choice(Study.Settles.values),
    help="The study is decided when some gap is clear, or when the leader is clear of all.  [default: gap]",
)
@click.option(
    "--pause-at-looks/--no-pause-at-looks",
    default=None,
    help="Pause the study and its recruiting once it is decided, or a look finds the budget too small.",
)
@click.option(
    "--judge-identical/--no-judge-identical",
    default=None,
    help="Hand out pairs whose sides are the same. By default they are stored as ties.",
)
@json_option
def open_study(name: str, as_json: bool, **quotas: Any) -> None:
    """Open STUDY to annotators, and print its join link."""
    study = lifecycle.get_study(name)
    given = {field: value for field, value in quotas.items() if value is not None}
    if quotas["budget"] == 0:
        given["budget"] = None
    warnings = prolific_study.set_status(study, Study.Status.OPEN, actor=audit.COMMAND_LINE, **given)
    for warning in warnings + lifecycle.warnings_about_readers(study):
        click.echo(f"Warning: {warning}", err=True)
    join_url = site_address() + join_path(study)
    if as_json:
        echo_json({"study": study.slug, "join_url": join_url})
    else:
        wanted = dealing.workload(study).judgments
        limit = f", under its budget of {study.budget:,}" if study.budget else ""
        click.echo(f"“{study.name}” is open, and asks for {count_of(wanted, 'answer')} in all{limit}.")
        click.echo(f"While `sidewise serve` runs, annotators join at:\n{join_url}")
        if is_local(join_url):
            click.echo("That link works on this computer only. For a server, set SIDEWISE_URL.", err=True)


@click.command("close")
@study_argument
def close_study(name: str) -> None:
    """Close STUDY, so that nobody gets a new pair and its results are no longer interim."""
    study = lifecycle.get_study(name)
    for warning in prolific_study.set_status(study, Study.Status.CLOSED, actor=audit.COMMAND_LINE):
        click.echo(f"Warning: {warning}", err=True)
    click.echo(f"“{study.name}” is closed.")
    if study.judgments.exists() or study.labellings.exists():
        click.echo(f"Next: sidewise publish {study.slug}")
