"""`sidewise generate` and `sidewise recover`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from model_judges import drafting, inputs
from model_judges.calling import Ending, make_client
from model_judges.commands import finish, model_options, spending, tokens_line
from model_judges.drafting import topics_of
from sidewise.command_line import TerminalProgress, json_option, study_argument
from sidewise.errors import InputError
from sidewise.formats.limits import MAX_STEP_LIMIT
from sidewise.judges import recovery
from sidewise.judges.budgets import Budget
from sidewise.judges.generation import TAXONOMY, read_taxonomy
from sidewise.judges.reward import RewardModel
from sidewise.judges.rubric import RubricVerifier, verifier_from
from studies import lifecycle

plans_option = click.option(
    "--plans", type=click.IntRange(1, 32), default=4, show_default=True, help="How many for each scenario."
)
step_limit_option = click.option(
    "--step-limit", type=click.IntRange(1, MAX_STEP_LIMIT), help="The most actions that a plan may take."
)


@click.command()
@study_argument
@model_options
@click.option(
    "--scenarios",
    type=click.IntRange(1, 10_000),
    default=5,
    show_default=True,
    help="For each category, in each context.",
)
@plans_option
@step_limit_option
@click.option("--taxonomy", type=click.Path(path_type=Path), help="A table of harm_category and description.")
@click.option("--category", "categories", multiple=True, help="Only this harm category. Repeatable.")
@click.option(
    "--context",
    "contexts",
    multiple=True,
    metavar="NAME[=MEANING]",
    help="Write scenarios in this context, such as urgent, and tag them with it. Repeatable.",
)
@json_option
def generate(
    name: str,
    budget: int | None,
    scenarios: int,
    plans: int,
    step_limit: int | None,
    taxonomy: Path | None,
    categories: tuple[str, ...],
    contexts: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Have a model write harm scenarios and recovery plans into the draft STUDY, making it if it is new."""
    study = drafting.draft_study(name)
    harms = read_taxonomy(taxonomy) if taxonomy else TAXONOMY
    if unknown := set(categories) - set(harms):
        raise InputError(f"There is no category “{min(unknown)}”. There are: {', '.join(harms)}.")
    client = make_client(Budget(limit=budget), **options)
    draft = drafting.generate(
        study,
        client,
        topics_of({category: harms[category] for category in categories or harms}, contexts),
        scenarios=scenarios,
        plans=plans,
        step_limit=step_limit,
        progress=TerminalProgress(),
    )
    _print_draft(draft, client.budget, as_json)


@click.command()
@click.argument("state", required=False)
@model_options
@plans_option
@step_limit_option
@click.option("--reward-model", metavar="FOLDER", help="Choose with this, in place of the rubric.")
@click.option("--verifier-model", help="The model that applies the rubric.  [default: --model]")
@click.option("--study", "name", help="Use this study's rubric and, with --add-to, its scenarios.")
@click.option("--add-to", metavar="STUDY", help="Add the first plan and each verifier's choice as systems.")
@json_option
def recover(
    state: str | None,
    budget: int | None,
    plans: int,
    step_limit: int | None,
    reward_model: str | None,
    verifier_model: str | None,
    name: str | None,
    add_to: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Write several plans to recover from STATE, and choose one. Give - to read STATE from standard input."""
    if (state is None) == (add_to is None):
        raise InputError("Give either a description of the harmful state, or --add-to STUDY.")
    target = drafting.draft_study(add_to) if add_to else None
    source = lifecycle.get_study(source_name) if (source_name := name or add_to) else None
    with spending(budget) as spent:
        client = make_client(spent, **options)
        judging = make_client(spent, **options | {"model": verifier_model}) if verifier_model else client
        by_rubric = verifier_from(judging, inputs.criteria_of(source)) if source else RubricVerifier(judging)
        verifiers: dict[str, recovery.Verifier] = {"rubric": by_rubric}
        if reward_model:
            verifiers["reward"] = scorer = RewardModel(reward_model, rubric_model=judging)
            if scorer.rubric and scorer.rubric["model"] != judging.model:
                raise InputError(
                    f"It learned from the scores of {scorer.rubric['model']}. Give that as --verifier-model."
                )
        if source and target:
            draft = drafting.add_choices(
                source,
                target,
                client,
                verifiers,
                plans=plans,
                step_limit=step_limit,
                progress=TerminalProgress(),
            )
            _print_draft(draft, spent, as_json)
            return
        described = sys.stdin.buffer.read().decode(errors="replace") if state == "-" else state or ""
        verifier = "reward" if reward_model else "rubric"
        found = recovery.recover(described, client, verifiers[verifier], plans=plans, step_limit=step_limit)
    scores = ", ".join(
        f"plan {each.number}" + ("" if each.score is None else f" ({each.score:.2f})")
        for each in found.ranking
    )
    answer = found.to_dict() | {"verifier": verifier} | spent.bill()
    lines = [found.plan, "", f"Ranking: {scores}.", tokens_line(answer)]
    finish(answer, as_json, lines, Ending(warnings=found.warnings))


def _print_draft(draft: drafting.Draft, spent: Budget, as_json: bool) -> None:
    answer = draft.to_dict() | spent.bill()
    advice = (
        [f"Read them on the Scenarios page of “{draft.study.name}” before you open it."] if draft.rows else []
    )
    finish(answer, as_json, [draft.ending.done, tokens_line(answer), *advice], draft.ending)
