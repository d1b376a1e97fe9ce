"""`sidewise rename`, `delete`, `setup`, `imports` and `undo`."""

from __future__ import annotations

from pathlib import Path

import click

from importing import undoing
from importing.editing import setup_file, studies
from importing.editing.common import Notice, ask, print_notice, row_id, yes_option
from importing.editing.setup_file import PRESETS
from importing.undoing import UndoPlan, find_import, obstacle, title_of
from sidewise.command_line import echo_json, file_type, json_option, study_argument
from sidewise.errors import InputError
from sidewise.formats.decoding import read_text
from sidewise.wording import count_of, list_of, printable
from studies import audit, lifecycle, prose
from studies.locking import study_lock


@click.command()
@study_argument
@click.argument("new_name", metavar="NAME")
@json_option
def rename(name: str, new_name: str, as_json: bool) -> None:
    """Call STUDY by NAME. Its short name, join links and published addresses stay."""
    study = lifecycle.get_study(name)
    notice = studies.rename_study(study, new_name, audit.COMMAND_LINE)
    print_notice(study, notice, as_json, name=study.name)


@click.command()
@study_argument
@yes_option
@click.option(
    "--accept-losses",
    is_flag=True,
    help="With --yes: also if it holds people's answers, unpaid work or a public page.",
)
@json_option
def delete(name: str, yes: bool, accept_losses: bool, as_json: bool) -> None:
    """Delete STUDY for good, with its media, judgments and public pages."""
    study = lifecycle.get_study(name)
    studies.check_deletable(study)
    losses = studies.losses(study)
    warning = "\n  ".join([f"Deleting “{study.name}” would also destroy:", *losses]) + "\n" if losses else ""
    advice = f"`sidewise pack {study.slug} FILE --with-identities` keeps a copy."
    if not yes:
        answer = ask(f"{warning}This cannot be undone. {advice}\nTo delete it, type its name")
        if answer not in (study.name, study.slug):
            raise InputError("That is not its name, so nothing was deleted.")
    elif losses and not accept_losses:
        raise InputError(f"{warning}Nothing was deleted. {advice} To delete it anyway, add --accept-losses.")
    print_notice(
        study, studies.delete_study(study, audit.COMMAND_LINE, accepted=losses), as_json, lost=losses
    )


@click.command()
@study_argument
@click.option("--apply", "file", type=file_type, help="Apply this file first. What it leaves out stays.")
@click.option("--rubric", type=click.Choice(list(PRESETS)), help="Take a ready-made rubric first.")
@click.option("--restore-rubric", type=int, metavar="VERSION", help="Go back to an earlier rubric first.")
def setup(name: str, file: Path | None, rubric: str | None, restore_rubric: int | None) -> None:
    """Print the rubric, instructions, consent and settings of STUDY as YAML."""
    study = lifecycle.get_study(name)
    with study_lock(study.pk):
        before = study.rubric.version
        if restore_rubric is not None:
            setup_file.restore_rubric(study, restore_rubric, audit.COMMAND_LINE)
        if rubric:
            setup_file.apply_preset(study, rubric, audit.COMMAND_LINE)
        if file:
            text = read_text(file, str(file))
            setup_file.apply(study, text, str(file), audit.COMMAND_LINE)
    if study.rubric.version != before:
        way_back = f"sidewise setup {study.slug} --restore-rubric {before}"
        click.echo(f"The rubric is now version {study.rubric.version}. To go back: {way_back}", err=True)
    if warning := prose.naming_warning(study, study.instructions, study.quiz) or prose.rubric_warning(study):
        click.echo(f"Warning: {warning}", err=True)
    click.echo(setup_file.write(study), nl=False)


@click.command()
@study_argument
@json_option
def imports(name: str, as_json: bool) -> None:
    """List the imports of STUDY, and say which cannot be undone."""
    study = lifecycle.get_study(name)
    rows = [
        {
            "id": each.pk,
            "status": each.status,
            "names": each.names,
            "created_at": each.created_at.isoformat(),
            "new_candidates": each.report.get("new_candidates", 0),
            "new_judgments": each.report.get("new_judgments", 0),
            "obstacle": obstacle(each) or None,
        }
        for each in study.imports.order_by("pk")
    ]
    if as_json:
        echo_json({"study": study.slug, "imports": rows})
        return
    for row in rows:
        brought = (
            f"{count_of(row['new_candidates'], 'candidate')}, {count_of(row['new_judgments'], 'judgment')}"
        )
        when = row["created_at"][:16].replace("T", " ")
        click.echo(f"{row['id']}  {when}  {row['status']}  {printable(list_of(row['names']))}  ({brought})")
        if row["obstacle"] and row["status"] == "done":
            click.echo(f"    {row['obstacle']}")
    if not rows:
        click.echo(f"“{study.name}” has no imports on record.")


@click.command()
@study_argument
@click.argument("import_id", metavar="[IMPORT]", type=row_id, required=False)
@click.option("--dry-run", is_flag=True, help="Say what would be taken back, and change nothing.")
@yes_option
@json_option
def undo(name: str, import_id: int | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Undo an import of STUDY: the one with the number IMPORT, or else the latest that changed anything."""
    study = lifecycle.get_study(name)
    record = find_import(study, import_id)
    plan = UndoPlan(record)
    news = f"Undoing {title_of(record)} would take back {plan.summary}."
    if not dry_run:
        if not yes and ask("\n".join([news, *plan.notes, "Undo it? [y/N]"])).lower() not in ("y", "yes"):
            raise InputError("Nothing was undone.")
        plan, news = undoing.undo(record, audit.COMMAND_LINE)
    more = {"import": record.pk, "dry_run": dry_run, "taken_back": plan.counts}
    print_notice(study, Notice(news, not dry_run, plan.notes), as_json, **more)
