"""What the commands that call a model have in common."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from model_judges.calling import Ending
from sidewise.judges.budgets import Budget
from sidewise.judges.client import CONCURRENCY, EFFORTS, MAX_TOKENS, THINKING_TOKENS, TIMEOUT
from sidewise.judges.messages import ModelError
from sidewise.wording import printable

Command = TypeVar("Command", bound=Callable[..., Any])


def model_options(command: Command) -> Command:
    """Add the options `model`, `endpoint`, `budget`, and the client's `max_tokens`, `effort` and so on."""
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
            help=f"The longest answer.  [default: {MAX_TOKENS}, {THINKING_TOKENS} if it thinks]",
        ),
        click.option("--effort", type=click.Choice(EFFORTS), help="How hard a reasoning model thinks."),
        click.option(
            "--timeout",
            type=click.FloatRange(0.01, 86_400),
            default=TIMEOUT,
            show_default=True,
            help="Seconds to wait for an answer.",
        ),
        click.option(
            "--concurrency",
            type=click.IntRange(1, 64),
            default=CONCURRENCY,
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
    line += f" ({sum_paid})." if (sum_paid := spent["money"]) else "."
    return line + (f" Answers from the cache: {cached:,}." if (cached := spent.get("cached_answers")) else "")


@contextmanager
def spending(limit: int | None) -> Iterator[Budget]:
    """Give a command its budget. If a model fails in the block, the command ends and says what it spent."""
    budget = Budget(limit=limit)
    try:
        yield budget
    except ModelError as error:
        raise click.ClickException(f"{error}\nIt stopped early. {tokens_line(budget.bill())}") from error


def finish(answer: Mapping[str, Any], as_json: bool, lines: Iterable[str], ending: Ending) -> None:
    """Print a command's result. Having stopped for anything but its budget comes first, and exits with 1."""
    if error := ending.stopped and not ending.ran_out:
        click.echo(printable(f"Error: {ending.stopped}"), err=True)
    for warning in ending.warnings + [f"Stopped early. {ending.stopped}"] * ending.ran_out:
        click.echo(printable(f"Warning: {warning}"), err=True)
    if as_json:
        click.echo(json.dumps(answer, allow_nan=False))
    else:
        click.echo("\n".join(printable(line) for text in lines for line in text.split("\n")))
    if error:
        raise SystemExit(1)
