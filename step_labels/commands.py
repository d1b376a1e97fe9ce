"""`sidewise pick`."""

from __future__ import annotations

from collections import defaultdict

import click

from sidewise.command_line import study_argument
from sidewise.errors import InputError
from sidewise.formats.cells import quote, trim, unescape_cell
from sidewise.formats.tables import read_table
from sidewise.wording import count_of, printable
from step_labels import rulings
from step_labels.actions import check_kind
from studies import lifecycle
from studies.models import Candidate


@click.command()
@study_argument
@click.argument("file", type=click.Path())
def pick(name: str, file: str) -> None:
    """Have only the actions in FILE labelled: a table of trajectory and step. Other runs stay as they are."""
    study = check_kind(lifecycle.get_study(name))
    table = read_table(file, known={"trajectory", "step"})
    if not {"trajectory", "step"} <= set(table.frame):
        raise InputError("it needs the columns trajectory and step", file=file)
    runs = {
        each.trajectory: each
        for each in study.candidates.filter(current=True).select_related("scenario", "system")
    }
    picks: dict[Candidate, list[int]] = defaultdict(list)
    for row, named, step in zip(
        table.frame.index, table.frame["trajectory"], table.frame["step"], strict=True
    ):
        found, number = runs.get(unescape_cell(trim(str(named)))), trim(str(step)).removesuffix(".0")
        if found is None:
            example = next(iter(runs), "scenario/system/1")
            cause = f"there is no run {quote(named)}. A name looks like {quote(example)}"
            raise InputError(cause, file=file, row=row)
        if not (number.isdecimal() and 1 <= int(number[:9]) <= found.actions):
            raise InputError(f"the step {quote(step)} is not from 1 to {found.actions}", file=file, row=row)
        picks[found].append(int(number))
    rulings.pick(study, picks)
    for warning in table.warnings:
        click.echo(printable(f"Warning: {warning}"), err=True)
    click.echo(f"Picked actions in {count_of(len(picks), 'run')}.")
