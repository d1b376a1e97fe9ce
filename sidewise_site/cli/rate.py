from __future__ import annotations

from typing import Any

import click

import sidewise
from sidewise.command_line import (
    anchor_option,
    column_option,
    echo_json,
    explain_option,
    json_option,
    resample_option,
    winner_values_option,
)
from sidewise_site.cli import options


@click.command("rate")
@click.argument("file", type=click.Path())
@click.option(
    "--by", multiple=True, metavar="COLUMN", help="Fit a board for each value of a column. Repeatable."
)
@resample_option
@click.option("--resamples", type=int, default=1000, show_default=True, help="How many bootstrap resamples.")
@options.seed_option
@click.option("--pool-step-limits", is_flag=True, help="Fit all step limits together, labelled as pooled.")
@click.option(
    "--every-slice", is_flag=True, help="Fit the boards that a study has: by limit, by category, pooled."
)
@click.option(
    "--planned", type=int, metavar="N", help="The file is a study of N judgments, seen at any moment before."
)
@click.option(
    "--looks", type=int, help="The file is one of this many planned looks. N is then for each step limit."
)
@click.option(
    "--looks-settle",
    type=click.Choice(["gap", "leader"]),
    default="gap",
    show_default=True,
    help="A board is decided when some gap is clear, or when the leader is clear of all.",
)
@click.option(
    "--progress", type=float, help="Instead of --planned: the share of the plan that is done, as 0.4."
)
@click.option(
    "--assist",
    multiple=True,
    type=click.Path(),
    metavar="VERDICTS",
    help="A judgments file of one model's verdicts, to narrow the people's intervals. Repeatable.",
)
@click.option(
    "--partial",
    multiple=True,
    metavar="SYSTEM",
    help="A system that was run on only some scenarios, and so gets no rank. Repeatable.",
)
@anchor_option
@click.option(
    "--control",
    multiple=True,
    metavar="NAME",
    help="Add boards that are controlled for a_NAME less b_NAME. Repeatable.",
)
@explain_option
@click.option("--plot", type=click.Path(dir_okay=False), help="Write an interval plot: .svg, .pdf or .png.")
@column_option
@winner_values_option
@json_option
def command(file: str, plot: str | None, as_json: bool, **settings: Any) -> None:
    """Fit leaderboards from a judgments file, with no database."""
    options.skip_idle_work()
    result = sidewise.rate(file, **settings)
    if plot:
        result.plot(plot)
    if as_json:
        echo_json(result.to_dict())
    else:
        click.echo(result.to_text(warnings=False))
    boards_with: dict[str, list[str]] = {}
    for board in result:
        for warning in board.warnings:
            boards_with.setdefault(warning, []).append(board.title)
    warnings = [
        warning if len(titles) == len(result) else f"{'; '.join(titles)}: {warning}"
        for warning, titles in boards_with.items()
    ]
    options.echo_notes(result.columns, result.warnings + warnings)
