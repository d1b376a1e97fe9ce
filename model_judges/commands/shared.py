"""What the commands that call a model have in common."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import click

from sidewise.judges import client
from sidewise.judges.budgets import money
from sidewise.wording import printable

Command = TypeVar("Command", bound=Callable[..., Any])


def model_options(command: Command) -> Command:
    """Gives `model`, `endpoint`, `budget`, and the client's `max_tokens`, `effort` and so on."""
    options = [
        click.option("--model", required=True, help="The model's name at its endpoint."),
        click.option("--endpoint", help="A configured endpoint.  [default: OPENAI_BASE_URL]"),
        click.option(
            "--token-budget",
            "budget",
            type=click.IntRange(1, 10**15),
            help="The most tokens that this run may spend.",
        ),
        click.option(
            "--max-tokens",
            type=click.IntRange(1, 10**6),
            help=f"The longest answer.  [default: {client.MAX_TOKENS}, {client.THINKING_TOKENS} if it thinks]",
        ),
        click.option(
            "--effort", type=click.Choice(client.EFFORTS), help="How hard a reasoning model thinks."
        ),
        click.option(
            "--timeout",
            type=click.FloatRange(0.01, 86_400),
            default=client.TIMEOUT,
            show_default=True,
            help="Seconds to wait for an answer.",
        ),
        click.option(
            "--concurrency",
            type=click.IntRange(1, 64),
            default=client.CONCURRENCY,
            show_default=True,
            help="How many calls are out at once.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def tokens_line(spent: Mapping[str, Any]) -> str:
    line = f"Tokens: {spent['input_tokens']:,} in, {spent['output_tokens']:,} out"
    if spent["unconfirmed_tokens"]:
        line += f", and up to {spent['unconfirmed_tokens']:,} that the server did not confirm"
    line += f" ({sum_paid})." if (sum_paid := money(spent)) else "."
    return line + (f" Answers from the cache: {cached:,}." if (cached := spent.get("cached_answers")) else "")


def finish(
    answer: Mapping[str, Any],
    as_json: bool,
    lines: Iterable[str],
    warnings: Iterable[str] = (),
    error: str = "",
) -> None:
    """An `error` comes before all else, and makes the exit status 1."""
    if error:
        click.echo(printable(f"Error: {error}"), err=True)
    for warning in warnings:
        click.echo(printable(f"Warning: {warning}"), err=True)
    if as_json:
        click.echo(json.dumps(answer, allow_nan=False))
    else:
        click.echo("\n".join(printable(line) for text in lines for line in text.split("\n")))
    if error:
        raise SystemExit(1)
