"""`sidewise rate`, `agreement` and `plan`, which need no database."""

from __future__ import annotations

import atexit
import gc
import os
from collections.abc import Iterable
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
from sidewise.reports.text import format_plan

seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seeds the resamples."
)


def skip_idle_work() -> None:
    """Turn off threads and garbage collection that a short command does not need.

    Call it before NumPy loads.
    """
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle threads sleep, and do not spin
    atexit.register(gc.freeze)  # no last search of all of pandas for garbage


def echo_notes(columns: dict[str, str], warnings: Iterable[str]) -> None:
    """Say on standard error which column was taken for what, and what to look out for."""
    from sidewise.wording import printable

    if renamed := [f"{header} as {name}" for name, header in columns.items() if header != name]:
        click.echo(printable(f"Read {', '.join(renamed)}."), err=True)
    for warning in warnings:
        click.echo(printable(f"Warning: {warning}"), err=True)


@click.command("rate")
@click.argument("file", type=click.Path())
@click.option(
    "--by", multiple=True, metavar="COLUMN", help="Fit a board for each value of a column. Repeatable."
)
@resample_option
@click.option("--resamples", type=int, default=1000, show_default=True, help="How many bootstrap resamples.")
@seed_option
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
def rate(file: str, plot: str | None, as_json: bool, **settings: Any) -> None:
    """Fit leaderboards from a judgments file, with no database."""
    skip_idle_work()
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
    echo_notes(result.columns, result.warnings + warnings)


@click.command("agreement")
@click.argument("file", type=click.Path())
@seed_option
@column_option
@winner_values_option
@json_option
def agreement(file: str, as_json: bool, **settings: Any) -> None:
    """Measure how far the annotators in a judgments file agree."""
    skip_idle_work()
    from sidewise.reports.agreement import format_agreement  # keeps `sidewise --help` quick

    result = sidewise.agreement(file, **settings)
    if as_json:
        echo_json(result.to_dict())
    else:
        click.echo(format_agreement(result.to_dict()))
    echo_notes(result.columns, result.warnings)


@click.command("plan", context_settings={"show_default": True})
@click.option("--systems", type=int, required=True, help="How many systems are compared.")
@click.option("--scenarios", type=int, required=True, help="How many scenarios there are.")
@click.option("--gap", type=float, required=True, help="The smallest gap worth finding, in rating points.")
@click.option("--seconds-per-pair", type=float, default=120, help="The time that one judgment takes.")
@click.option("--hourly-pay", type=float, default=12, help="An annotator's pay, in any currency.")
@click.option("--fee", type=float, default=0, help="The recruiting service's fee, as a share of pay: 0.33.")
@click.option("--pairs-per-annotator", type=int, default=20, help="The most that one annotator judges.")
@click.option("--power", type=float, default=0.8, help="The wanted chance of finding the gap.")
@click.option("--pilot", type=click.Path(), help="A judgments file whose variance replaces the next three.")
@click.option(
    "--scenario-spread", type=float, default=0.7, help="How much a strength varies by scenario, in logits."
)
@click.option(
    "--annotator-spread", type=float, default=0.3, help="How much it varies by annotator, in logits."
)
@click.option("--tie-share", type=float, default=0, help="The share of close pairs that tie.")
@click.option("--set-size", type=int, default=2, help="How many candidates an annotator ranks at a time.")
@click.option("--looks", type=int, default=1, help="How often the results are looked at, at equal shares.")
@click.option("--overlap-percent", type=float, default=20, help="The share of pairs judged more than once.")
@click.option("--extensions", type=int, default=0, help="How often the study goes on after it has ended.")
@click.option("--worth", type=float, default=1, help="What an assisted board has shown a model to be worth.")
@seed_option
@column_option
@winner_values_option
@json_option
def plan(as_json: bool, **settings: Any) -> None:
    """Work out the judgments, annotators and money that a study needs."""
    skip_idle_work()
    result = sidewise.plan(**settings)
    if as_json:
        echo_json(result.to_dict())
    else:
        click.echo(format_plan(result.to_dict()))
    echo_notes(result.columns, result.warnings)
