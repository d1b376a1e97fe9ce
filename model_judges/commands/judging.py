"""`sidewise judge`."""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource
from django.urls import reverse

from model_judges import judging, records, runs
from model_judges.calling import Ending
from model_judges.commands import finish, model_options, tokens_line
from model_judges.models import Judge
from sidewise.command_line import TerminalProgress, json_option, study_argument
from sidewise.errors import InputError
from sidewise.wording import count_of, printable
from studies import audit, jobs, lifecycle
from studies.addresses import site_address
from studies.models import Study


@click.command()
@study_argument
@model_options
@click.option(
    "--screenshots",
    type=click.IntRange(0, 50),
    default=records.SCREENSHOTS,
    show_default=True,
    help="The most that are shown of each run. Give 0 for a model that reads only text.",
)
@click.option(
    "--context-tokens",
    "context",
    type=click.IntRange(512, 10**8),
    help="The tokens that the model can hold. Longer runs are shortened to fit, and keep their results.",
)
@click.option("--resume", is_flag=True, help="Go on with this model’s latest judge, as it was set up then.")
@json_option
def judge(name: str, model: str, resume: bool, as_json: bool, **options: Any) -> None:
    """Have a model judge the pairs of STUDY by its rubric, in both orders. A rerun does only what is left."""
    study = lifecycle.get_study(name)
    asked = {key: options.pop(key) for key in ("endpoint", "screenshots", "context", "effort")}
    if resume:
        if not (chosen := records.latest_judge(study, model)):
            raise InputError(f"{model} has not judged “{study.name}”, so there is nothing to resume.")
        _check_is_set_up_so(chosen, asked)
        if chosen.latest_run and not options["max_tokens"]:
            options["max_tokens"] = chosen.latest_run.options.get("max_tokens")
    else:
        setup = records.Setup.of(study, model, **asked)
        _warn_of_a_fresh_start(setup)
        chosen = setup.judge()
    runs.start_judging(chosen, audit.COMMAND_LINE, queue=jobs.COMMAND_QUEUE, **options)
    with suppress(jobs.JobFailed):  # its run keeps the cause, which is printed with the rest
        _run_here(chosen)
    print_standing(chosen, as_json)


def _run_here(judge: Judge) -> None:
    if job := judging.job_of(judge):
        jobs.run_here(job, TerminalProgress())


def _check_is_set_up_so(earlier: Judge, asked: dict[str, Any]) -> None:
    command = click.get_current_context()
    for option in command.command.params:
        name = option.name or ""
        is_given = name in asked and command.get_parameter_source(name) is not ParameterSource.DEFAULT
        is_used = name != "screenshots" or earlier.study.kind == Study.Kind.TRAJECTORIES
        if is_given and is_used and str(asked[name]).lower() != str(getattr(earlier, name)):
            raise InputError(
                f"--resume keeps a judge as it was set up, so it cannot change {option.opts[0]}."
            )


def _warn_of_a_fresh_start(setup: records.Setup) -> None:
    """Warn before a new judge pays for every pair again, and at a terminal ask first."""
    earlier = records.latest_judge(setup.study, setup.model, with_verdicts=True)
    if earlier and (warning := setup.fresh_start_warning()):
        click.echo(printable(f"Warning: {warning} The earlier one is at {_page_of(earlier)}"), err=True)
        if _can_be_asked():
            click.confirm("Start a new judge?", abort=True, err=True)


def _can_be_asked() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _page_of(judge: Judge) -> str:
    return site_address() + reverse("model-judge", args=[judge.study.slug, judge.pk])


@click.command("judge-outcome")
@study_argument
@json_option
def judge_outcome(name: str, as_json: bool) -> None:
    """Make the benchmark's own outcome a judge of STUDY: the higher one wins. It calls no model."""
    study = lifecycle.get_study(name)
    started = judging.start_by_outcome(study, audit.COMMAND_LINE, jobs.COMMAND_QUEUE)
    _run_here(started)
    print_standing(started, as_json)


@click.command()
@study_argument
@click.option(
    "--assist", type=int, multiple=True, metavar="ID", help="Have this judge assist the leaderboards."
)
@click.option("--no-assist", type=int, multiple=True, metavar="ID", help="Stop it from assisting them.")
@click.option("--remove", type=int, multiple=True, metavar="ID", help="Delete it and its verdicts.")
@json_option
def judges(
    name: str, assist: tuple[int, ...], no_assist: tuple[int, ...], remove: tuple[int, ...], as_json: bool
) -> None:
    """List the model judges of STUDY, choose those that assist its leaderboards, or remove some."""
    study = lifecycle.get_study(name)
    known = records.judges_of(study).in_bulk()
    if unknown := {*assist, *no_assist, *remove} - known.keys():
        raise InputError(f"“{study.name}” has no judge {min(unknown)}.")
    for pk in (*assist, *no_assist):
        judging.choose_to_assist(known[pk], pk in assist, audit.COMMAND_LINE)
    for pk in set(remove):
        click.echo(printable(judging.remove(known[pk], audit.COMMAND_LINE)), err=True)
    listed = [
        {
            "id": each.pk,
            "model": each.model,
            "kind": each.kind,
            "verdicts": each.judgments.count(),
            "assists": each.assists,
        }
        for each in records.judges_of(study).order_by("pk")
    ]
    lines = [
        f"{each['id']}: {each['model']} ({each['kind']}), {each['verdicts']:,} verdicts"
        + (", assists" if each["assists"] else "")
        for each in listed
    ]
    finish({"study": study.slug, "judges": listed}, as_json, lines or ["No model has judged."], Ending())


def print_standing(judge: Judge, as_json: bool, **more: int) -> None:
    found = records.standing(judge)
    lines = [
        f"{judge.model} has judged {count_of(found['judged'], 'pair')}. "
        f"Failed: {found['failed']:,}. Not judged: {found['remaining']:,}.",
        *([tokens_line(found)] if judge.kind == Judge.Kind.RUBRIC else []),
        f"While `sidewise serve` runs, it is compared with people at:\n{_page_of(judge)}",
    ]
    warnings = [
        f"{count_of(pairs, 'pair')} failed. {cause}" for cause, pairs in records.common_failures(judge)
    ]
    warnings += [
        f"To fit the context, {count_of(pairs, 'pair')} lost {what}."
        for what, pairs in records.shortenings(judge)
    ]
    warnings += [judge.caution] if judge.caution else []
    if found["undealt"]:
        warnings.append(
            f"Only pairs that were dealt to people are judged in a study this large. "
            f"That leaves out {found['undealt']:,} possible pairs."
        )
    answer = {"study": judge.study.slug, "model": judge.model, **found, **more}
    finish(answer, as_json, lines, replace(records.ending_of(judge), warnings=warnings))
