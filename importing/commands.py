"""`sidewise import`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from importing.report import ImportReport, report_sections
from importing.run import ImportFiles, run_import
from sidewise.command_line import (
    TerminalProgress,
    column_option,
    echo_json,
    json_option,
    study_argument,
    winner_values_option,
)
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.formats.decoding import read_text
from sidewise.formats.judgments.columns import parse_column_options
from sidewise.formats.judgments.winners import parse_winner_values
from sidewise.formats.limits import MAX_STEP_LIMIT
from sidewise.formats.records import ReadOptions
from sidewise.rubric import DEFAULT_DIMENSIONS
from sidewise.wording import count_of, list_of
from studies import jobs, lifecycle, media
from studies.kinds import kind_of
from studies.models import Media, Study


@click.command("import")
@study_argument
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--system", help="The name to rate these candidates under.")
@click.option(
    "--step-limit", type=click.IntRange(1, MAX_STEP_LIMIT), help="The step limit that they ran with."
)
@click.option(
    "--mapping",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Read the files as this YAML mapping says.",
)
@column_option
@winner_values_option
@click.option(
    "--model-judge", metavar="NAME", help="The files’ verdicts are this model’s, and never a person’s."
)
@click.option("--step-labels", is_flag=True, help="Make the study one in which each action is labelled.")
@click.option(
    "--skip-bad-files", is_flag=True, help="Go on without the files that cannot be read, and list them."
)
@click.option("--dry-run", is_flag=True, help="Report what would be imported, and store nothing.")
@click.option("--yes", is_flag=True, help="Do not ask before --system gives one name to several systems.")
@json_option
def import_files(
    name: str,
    paths: tuple[Path, ...],
    mapping: Path | None,
    columns: tuple[str, ...],
    winner_values: str | None,
    step_labels: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **plain_options: Any,
) -> None:
    """Import files, folders or zips into STUDY, making it if it is new."""
    options = ReadOptions(
        columns=parse_column_options(list(columns)),
        winner_values=parse_winner_values(winner_values) if winner_values else None,
        mapping=read_text(mapping, str(mapping)) if mapping else "",
        **plain_options,
    )
    progress = TerminalProgress()
    study = lifecycle.find_study(name) or Study(name=lifecycle.check_name(name))
    if step_labels and study.kind != Study.Kind.STEPS:
        if study.kind or (study.pk and study.judgments.exists()):
            raise InputError(f"“{study.name}” compares pairs. Step labels need a study of their own.")
        study.kind = Study.Kind.STEPS
    files = ImportFiles(paths, options) if yes else ImportFiles(paths, options, confirm_merge=_confirm_merge)
    study, report = run_import(study, files, dry_run=dry_run, progress=progress)
    broken = [] if dry_run else _convert_media(study, report, progress)
    report.warnings += [
        f"{file.source_name}: {file.error}. Its pairs are held back until you import a sound copy, "
        "or choose on the dashboard to go on without it."
        for file in broken
    ]
    for warning in report.warnings:
        click.echo(f"Warning: {warning}", err=True)
    if as_json:
        echo_json({"study": study.slug or study.name, "dry_run": dry_run, **report.to_dict()})
    else:
        _print_report(study, report, dry_run, broken)


def _confirm_merge(systems: list[str]) -> None:
    found = f"These files hold {len(systems)} systems: {list_of([quote(each) for each in systems], 5)}."
    with suppress(click.Abort):
        if click.confirm(f"{found} Rate them all as one?", err=True):
            return
    raise InputError(
        f"Nothing was imported. {found} "
        "Leave out --system to keep them apart, or add --yes to rate them as one."
    )


def _convert_media(study: Study, report: ImportReport, progress: TerminalProgress) -> list[Media]:
    """Convert the study's new videos and screenshots. Returns the files that are damaged."""
    try:
        media.prepare_now(study, progress)
    except (jobs.JobFailed, KeyboardInterrupt) as error:
        for warning in report.warnings:
            click.echo(f"Warning: {warning}", err=True)
        waiting = count_of(study.media.filter(status=Media.Status.PENDING).count(), "media file")
        raise click.ClickException(
            f"{str(error) or jobs.INTERRUPTED}\nThe import is stored, but {waiting} could not be converted, "
            "and no pair that needs one is handed out. Run the same command again to convert them."
        ) from error
    return list(media.broken_media(study))


def _print_report(study: Study, report: ImportReport, dry_run: bool, broken: list[Media]) -> None:
    for heading, lines in report_sections(report.to_dict()):
        click.echo("\n  ".join([f"{heading}:", *lines]))
    counts = ["scenarios", "systems", "candidates", "steps", "actions"]
    new = [f"candidates {report.new_candidates:,}"]
    if kind_of(study).takes_judgments:
        counts += ["pairs", "judgments"]
        new.append(f"judgments {report.new_judgments:,}")
    if report.new_verdicts:
        new.append(f"a model’s verdicts {report.new_verdicts:,}")
    held = ", ".join(f"{what} {getattr(report, what):,}" for what in counts)
    click.echo(f"\nNew: {', '.join(new)}.")
    click.echo(f"“{study.name}” {'would hold' if dry_run else 'now holds'}: {held}.")
    if dry_run:
        click.echo("This was a dry run, and nothing was stored.")
    elif broken:
        click.echo(f"Next: replace {count_of(len(broken), 'damaged media file')}. See the warnings.")
    elif report.new_verdicts:
        click.echo("Next: compare the model with people, under Model judges in `sidewise serve`.")
    elif report.pairs and not study.is_collecting and not report.new_judgments:
        if _asks_about_harm_without_any(study):
            click.echo(
                "Its rubric and content warning are about recovering from harm. For another question:\n"
                f"  sidewise setup {study.slug} --rubric coding   (or customer-service, or winner)"
            )
        click.echo(f"Next: sidewise open {study.slug}")
    elif report.new_judgments:
        click.echo(f"Next: sidewise leaderboard {study.slug}")


def _asks_about_harm_without_any(study: Study) -> bool:
    is_default = study.rubric.asked == [each._asdict() for each in DEFAULT_DIMENSIONS]
    return is_default and not study.scenarios.exclude(harm_category="").exists()
