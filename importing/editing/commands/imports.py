"""`sidewise imports` and `undo`."""

from __future__ import annotations

import click

from importing.editing.commands.shared import ask, row_id, tell, yes_option
from importing.editing.notice import Notice
from importing.editing.undoing import undo as undoing
from importing.editing.undoing.obstacles import find_import, obstacle, title_of
from importing.editing.undoing.plan import UndoPlan
from sidewise.command_line import echo_json, json_option, study_argument
from sidewise.errors import InputError
from sidewise.wording import count_of, list_of, printable
from studies import audit, lifecycle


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
    tell(study, Notice(news, not dry_run, plan.notes), as_json, **more)
