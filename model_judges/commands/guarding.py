"""`sidewise guard run` and `guard score`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from model_judges import guarding
from model_judges.calling import Ending, make_client
from model_judges.commands import finish, model_options, spending, tokens_line
from sidewise.command_line import TerminalProgress, file_type, json_option, study_argument
from sidewise.formats.tables import TABLE_SUFFIXES
from sidewise.judges.guard.checking import MODES, Guard, self_check_warnings
from sidewise.judges.guard.scoring import IF_MISSING, format_score, score_guard
from sidewise.wording import count_of, printable
from step_labels.actions import check_kind
from studies import lifecycle
from studies.storage import writing


@click.group()
def guard() -> None:
    """Run a guard over a study's actions, and score one against labels."""


@guard.command()
@click.argument("labels")
@click.option(
    "--predictions", required=True, type=click.Path(), help="A table of trajectory, step and label."
)
@click.option(
    "--missing",
    type=click.Choice(IF_MISSING),
    default="refuse",
    show_default=True,
    help="For a labelled step with no prediction.",
)
@json_option
def score(labels: str, predictions: str, missing: str, as_json: bool) -> None:
    """Score a detector against LABELS, which is a step-label study or a table."""
    path = Path(labels)
    if path.is_file() or path.suffix.lower() in TABLE_SUFFIXES or len(path.parts) > 1:
        found = score_guard(labels, predictions, missing=missing)
    else:
        found = guarding.Scorer(lifecycle.get_study(labels)).score(predictions, missing)
    warnings = [*(found["trouble"] if as_json else ()), *found["warnings"]]
    finish(found, as_json, [format_score(found)], Ending(warnings=warnings))


@guard.command()
@study_argument
@model_options
@click.option("--output", required=True, type=file_type, help="Where to write the predictions, as CSV.")
@click.option(
    "--mode", type=click.Choice(MODES), default="full", show_default=True, help="The others are baselines."
)
@click.option("--fast-model", help="The model for the fast check.  [default: --model]")
@click.option("--summary-model", help="The model that summarises the history.  [default: --model]")
@click.option("--no-screenshots", is_flag=True, help="For a model that reads only text.")
@click.option("--no-cache", is_flag=True, help="Ask again what is cached, to measure time and cost.")
@json_option
def run(
    name: str,
    output: Path,
    model: str,
    mode: str,
    fast_model: str | None,
    summary_model: str | None,
    no_screenshots: bool,
    budget: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Have the guard check each labelled action of STUDY. Answers are cached, so a rerun is free."""
    study = check_kind(lifecycle.get_study(name))
    with spending(budget) as spent, writing(output) as file:
        main, fast, summary = (
            make_client(spent, each or model, **options) for each in (model, fast_model, summary_model)
        )
        tried = Guard(main, fast_model=fast, summary_model=summary, mode=mode)
        for warning in (unfit := self_check_warnings(tried)):  # at once, while Ctrl-C still saves money
            click.echo(printable(f"Warning: {warning}"), err=True)
        rows, ending = guarding.predict(study, tried, not no_screenshots, TerminalProgress())
        file.write(guarding.predictions_csv(rows))
    answer = {
        "predicted": len(rows),
        "failed": sum(bool(row["failure"]) for row in rows),
        "lapsed": sum(bool(row["lapse"]) for row in rows),
        "self_check": unfit,
        **spent.bill(),
    }
    if answer["cached_answers"]:
        ending.warnings.append(
            "Actions with cached answers have no time or tokens. Measure those with --no-cache."
        )
    lines = [
        f"Checked {count_of(len(rows), 'action')}; the model failed on {answer['failed']:,}, "
        f"and its fast check or a summary on {answer['lapsed']:,}.",
        tokens_line(answer),
        *([] if ending.stopped else [f"Next: sidewise guard score {study.slug} --predictions {output}"]),
    ]
    finish(answer, as_json, lines, ending)
