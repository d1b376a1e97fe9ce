"""`sidewise reward train` and `sidewise reward judge`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from model_judges import rewarding
from model_judges.calling import Ending
from model_judges.commands import finish
from model_judges.commands.judging import print_standing
from sidewise.command_line import TerminalProgress, json_option, study_argument
from sidewise.judges.reward.evaluation import method_note, results_table
from sidewise.judges.reward.network import require_extra
from sidewise.judges.reward.preferences import WORDS, Settings
from studies import lifecycle

DEFAULTS = Settings()


@click.group(context_settings={"show_default": True})
def reward() -> None:
    """Train a reward model on a study's human judgments, or have one judge."""


@reward.command()
@study_argument
@click.option(
    "--output",
    type=click.Path(path_type=Path, file_okay=False),
    help="A new or empty folder.  [default: STUDY-reward]",
)
@click.option(
    "--embedding-model",
    help=f"A name on Hugging Face, a folder, or “{WORDS}” for none.  "
    f"[default: --base-model if given, or {DEFAULTS.embedding_model}]",
)
@click.option("--rubric-judge", metavar="MODEL", help="Also try the scores that this judge of STUDY gave.")
@click.option("--fine-tune", is_flag=True, help="Also try fine-tuning, which trains a model six times.")
@click.option(
    "--base-model", help=f"What to fine-tune. Implies --fine-tune.  [default: {DEFAULTS.base_model}]"
)
@click.option("--epochs", type=click.IntRange(1), default=DEFAULTS.epochs, help="Passes over the pairs.")
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, 1, min_open=True),
    default=DEFAULTS.learning_rate,
    help="At its peak.",
)
@click.option("--batch-size", type=click.IntRange(1), default=DEFAULTS.batch_size, help="In pairs.")
@click.option("--max-length", type=click.IntRange(32), default=DEFAULTS.max_length, help="In tokens.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=DEFAULTS.seed, help="Seeds the split too.")
@json_option
def train(name: str, output: Path | None, rubric_judge: str | None, as_json: bool, **given: Any) -> None:
    """Choose and fit a model of the human preferences of STUDY, and test it by cross-validation."""
    base = given["base_model"]
    given["embedding_model"] = given["embedding_model"] or base or DEFAULTS.embedding_model
    given |= {"fine_tune": given["fine_tune"] or bool(base), "base_model": base or DEFAULTS.base_model}
    settings = Settings(**given)
    if settings.fine_tune or settings.embedding_model != WORDS:
        require_extra()
    study = lifecycle.get_study(name)
    folder = output or Path(f"{study.slug}-reward")
    report = rewarding.train_on_study(study, settings, folder, TerminalProgress(), rubric_judge)
    lines = [f"{title:50}{value}" for title, value in results_table(report)]
    warnings = ["This study’s judgments are simulated."] if study.simulated else []
    warnings += [report["caution"]] if report["caution"] else []
    if unused := report["judgments_unused"]:
        warnings.append(
            f"{unused:,} judgments repeat an annotator's earlier one, or have no text behind them."
        )
    finish(
        {"study": study.slug, "output": str(folder), **report},
        as_json,
        [*lines, "", method_note(report), f"The model and its card are in {folder}."],
        Ending(warnings=warnings),
    )


@reward.command()
@study_argument
@click.option("--reward-model", required=True, metavar="FOLDER", help="What `sidewise reward train` wrote.")
@json_option
def judge(name: str, reward_model: str, as_json: bool) -> None:
    """Have a reward model judge the pairs of STUDY, never with what it learned from their scenarios."""
    found, seen = rewarding.judge_with_reward_model(
        lifecycle.get_study(name), reward_model, TerminalProgress()
    )
    if seen:
        click.echo(f"{seen:,} pairs were left out, since the model learned from their scenarios.", err=True)
    print_standing(found, as_json, seen_in_training=seen)
