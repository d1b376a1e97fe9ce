"""What these commands have in common."""

from __future__ import annotations

from typing import Any

import click

from importing.editing.notice import Notice
from sidewise.command_line import echo_json
from sidewise.errors import InputError
from studies.models import Study

row_id = click.IntRange(1, 2**63 - 1)
yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")


def ask(question: str) -> str:
    try:
        return str(click.prompt(question, default="", show_default=False, err=True)).strip()
    except click.Abort:
        raise InputError("Nothing was changed. To go on without being asked, add --yes.") from None


def tell(study: Study, notice: Notice, as_json: bool, **more: Any) -> None:
    if as_json:
        told = {"changed": notice.changed, "message": notice.news, "notes": notice.notes}
        echo_json({"study": study.slug, **told, **more})
    else:
        click.echo("\n".join([notice.news, *notice.notes]))
