from __future__ import annotations

from typing import Any

import click

import sidewise
from sidewise.command_line import column_option, echo_json, json_option, winner_values_option
from sidewise.reports.text import format_plan
from sidewise_site.cli import options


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
@options.seed_option
@column_option
@winner_values_option
@json_option
def command(as_json: bool, **settings: Any) -> None:
    """Work out the judgments, annotators and money that a study needs."""
    options.skip_idle_work()
    result = sidewise.plan(**settings)
    if as_json:
        echo_json(result.to_dict())
    else:
        click.echo(format_plan(result.to_dict()))
    options.echo_notes(result.columns, result.warnings)
