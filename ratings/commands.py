"""`sidewise leaderboard`, `compare`, `annotators`, `exclude` and `confirm-distinct`."""

from __future__ import annotations

from typing import Any

import click

from annotate import crowding, exclusions
from ratings import comparing, looks, results
from ratings.boards import checked_options
from ratings.kinds import results_of
from sidewise.command_line import (
    anchor_option,
    echo_json,
    explain_option,
    json_option,
    resample_option,
    study_argument,
)
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.formats.decoding import storable
from sidewise.reports.comparing import GATE_STATUSES, as_markdown, as_text
from sidewise.reports.text import printable, table
from studies import audit, lifecycle
from studies.addresses import site_address
from studies.models import Study


@click.command()
@study_argument
@click.option("--tag", help="Only the scenarios with this tag.")
@click.option("--channel", help="Only the annotators who came through this channel.")
@click.option("--system", "systems", multiple=True, help="Only the pairs among these systems. Repeatable.")
@click.option("--scaffold", help="Only the pairs among the systems of this scaffold.")
@click.option("--model", help="Only the pairs among the systems of this model.")
@anchor_option
@resample_option
@click.option(
    "--assist", is_flag=True, help="Print the boards assisted by the chosen model judges, or else by all."
)
@explain_option
@json_option
def leaderboard(name: str, explain: bool, as_json: bool, **options: Any) -> None:
    """Fit what is stale, and print every leaderboard of STUDY."""
    study = lifecycle.get_study(name)
    result = results.fresh(study, results.BOARDS, **checked_options(study, **options))
    answer, text = results_of(study).report(result, explain)
    _warn_of_shared_addresses(study)
    if as_json:
        echo_json(answer)
    else:
        click.echo(text())


@click.command()
@study_argument
@click.argument("new")
@click.option(
    "--against", metavar="OLD", default="", help="The system to beat.  [default: the study's baseline]"
)
@click.option(
    "--margin",
    type=float,
    default=0,
    metavar="POINTS",
    help="How many rating points NEW may be behind and still be no worse. 35 is a win rate of 45%.",
)
@click.option("--step-limit", type=click.IntRange(1, 10**6), help="Only this one.  [default: all, pooled]")
@click.option(
    "--gate", is_flag=True, help="Exit with 0 for better or no worse, 1 for worse, 3 for undecided."
)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@json_option
def compare(name: str, new: str, gate: bool, markdown: bool, as_json: bool, **options: Any) -> None:
    """Say whether the system NEW is better or worse than another, and in which scenarios."""
    if markdown and as_json:
        raise InputError("Choose one of --markdown and --json.")
    study = lifecycle.get_study(name)
    looks.take_due(study)
    found = comparing.compare(study, new, address=site_address(), **options)
    _warn_of_shared_addresses(study)
    if as_json:
        echo_json(found)
    else:
        click.echo(as_markdown(found) if markdown else as_text(found))
    if gate:
        click.get_current_context().exit(GATE_STATUSES[found["verdict"]])


@click.command()
@study_argument
@json_option
def annotators(name: str, as_json: bool) -> None:
    """List the annotators of STUDY, with the flagged first."""
    study = lifecycle.get_study(name)
    records = sorted(
        results.fresh(study, results.KIND).value["quality"], key=lambda each: -len(each["flags"])
    )
    _warn_of_shared_addresses(study)
    excluded = list(study.annotators.exclude(excluded_at=None).values_list("pseudonym", "exclusion_reason"))
    if as_json:
        left_out = [{"annotator": each, "reason": reason} for each, reason in excluded]
        echo_json({"annotators": records, "excluded": left_out, "simulated": study.simulated})
        return
    if records:
        _print_records(study, records)
    else:
        click.echo("Nobody’s answers count yet.")
    if excluded:
        click.echo("\n  ".join(["\nExcluded:", *(printable(f"{each}: {why}") for each, why in excluded)]))


def _print_records(study: Study, records: list[dict[str, Any]]) -> None:
    rows = [
        [
            each["annotator"] + (" (flagged)" if each["flags"] else ""),
            f"{each['judgments']:,}",
            "-" if each["median_seconds"] is None else f"{each['median_seconds']:.0f}",
            "-" if each["agreement"] is None else f"{each['agreement']:.0%}",
        ]
        for each in records
    ]
    click.echo(table(["Annotator", "Answers", "Median seconds", "Agrees with others"], rows))
    for each in records:
        if each["flags"]:
            click.echo("\n  ".join([f"\n{each['annotator']}:", *(flag["text"] for flag in each["flags"])]))
    if records[0]["flags"]:
        click.echo(f"\nA flag is advice. To act on one: sidewise exclude {study.slug} ANNOTATOR --reason …")


@click.command()
@study_argument
@click.argument("pseudonym", metavar="ANNOTATOR")
@click.option("--reason", default="", help="Why, for the study’s log. Needed, except with --undo.")
@click.option("--undo", is_flag=True, help="Count their answers again.")
def exclude(name: str, pseudonym: str, reason: str, undo: bool) -> None:
    """Leave out the answers of ANNOTATOR, and put their pairs back in the pool. Pay is not affected."""
    study = lifecycle.get_study(name)
    annotator = study.annotators.filter(pseudonym=storable(pseudonym), is_model=False).first()
    if annotator is None:
        raise InputError(f"There is no annotator {quote(pseudonym)}. See `sidewise annotators {study.slug}`.")
    if undo == (annotator.excluded_at is None):
        state = "are not left out" if undo else f"are left out already ({annotator.exclusion_reason})"
        click.echo(printable(f"The answers of {pseudonym} {state}, so nothing was changed."))
    elif undo:
        exclusions.include(annotator, audit.COMMAND_LINE)
        click.echo(f"The answers of {pseudonym} count again.")
    else:
        exclusions.exclude(annotator, reason, audit.COMMAND_LINE)
        click.echo(f"The answers of {pseudonym} are left out, and their pairs are back in the pool.")


@click.command("confirm-distinct")
@study_argument
def confirm_distinct(name: str) -> None:
    """Confirm that the annotators of STUDY who share a network address are distinct people."""
    confirmed = crowding.confirm_distinct(lifecycle.get_study(name), audit.COMMAND_LINE)
    click.echo(
        f"Confirmed {confirmed:,} annotators as distinct." if confirmed else "Nobody needs confirming."
    )


def _warn_of_shared_addresses(study: Study) -> None:
    if warning := crowding.warning(study):
        click.echo(f"Warning: {warning}", err=True)
