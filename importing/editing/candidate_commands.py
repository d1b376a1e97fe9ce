"""`sidewise candidates`, `edit`, `withdraw` and `reinstate`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
from django.db.models import QuerySet

from importing.editing import withdrawing
from importing.editing.candidates import edit_candidate, find_candidate
from importing.editing.common import clean_name, print_notice, row_id, with_plain_line_ends
from importing.editing.scenarios import edit_scenario, find_scenario, tag_scenarios
from importing.editing.systems import edit_system, set_anchor
from importing.undoing import find_import
from sidewise.command_line import echo_json, json_option, study_argument
from sidewise.errors import InputError
from sidewise.formats.cells import parse_tags, quote
from sidewise.formats.decoding import read_text
from sidewise.formats.limits import MAX_STEP_LIMIT
from sidewise.wording import printable
from studies import audit, dealing, lifecycle
from studies.models import Candidate, Study

text_file = click.Path(path_type=Path, readable=False)


@click.command()
@study_argument
@click.option("--scenario", help="Only those for this scenario.")
@click.option("--system", help="Only those of this system.")
@json_option
def candidates(name: str, scenario: str | None, system: str | None, as_json: bool) -> None:
    """List the candidates of STUDY, with the numbers that `edit` and `withdraw` take."""
    study = lifecycle.get_study(name)
    found = study.candidates.all() if system is None else _of_system(study, system)
    if scenario is not None:
        found = found.filter(scenario=find_scenario(study, scenario))
    rows = [_row(each) for each in found.select_related("scenario", "system").order_by("scenario", "pk")]
    if as_json:
        echo_json({"study": study.slug, "candidates": rows})
        return
    table = [[key.replace("_", " ") for key in rows[0]]] if rows else [["There are no candidates."]]
    table += [[printable(str(value or "-")) for value in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _row(candidate: Candidate) -> dict[str, Any]:
    withdrawn = candidate.withdrawn or candidate.scenario.withdrawn
    return {
        "id": candidate.pk,
        "scenario": candidate.scenario.name,
        "system": candidate.system.name,
        "step_limit": candidate.step_limit,
        "attempt": candidate.attempt,
        "version": candidate.version,
        "status": "replaced" if not candidate.current else "withdrawn" if withdrawn else "current",
    }


def _of_system(study: Study, name: str) -> QuerySet[Candidate]:
    if system := study.systems.filter(name=clean_name(name, "A system's name")).first():
        return study.candidates.filter(system=system)
    raise InputError(f"“{study.name}” has no candidate of a system called {quote(name)}.")


@click.group()
def edit() -> None:
    """Edit a scenario, a candidate or a system. What was judged does not change."""


@edit.command("system")
@study_argument
@click.argument("system")
@click.option("--scaffold", help="Its scaffold, for filters.  [default: its name up to a /]")
@click.option("--model", help="Its model, for filters.  [default: its name after a /]")
@click.option("--link", help="A web address, for its public page.")
@click.option("--description", help="A few sentences, for its public page.")
@click.option(
    "--retire/--bring-back", "retired", default=None, help="Stop dealing it, and keep its judgments."
)
@json_option
def system_command(name: str, system: str, as_json: bool, **values: Any) -> None:
    """Describe or retire SYSTEM of STUDY."""
    _require_an_option()
    study = lifecycle.get_study(name)
    print_notice(study, edit_system(study, system, audit.COMMAND_LINE, **values), as_json)


@edit.command("anchor")
@study_argument
@click.argument("anchor", metavar="SYSTEM[=RATING]")
@json_option
def anchor_command(name: str, anchor: str, as_json: bool) -> None:
    """Pin the boards and publications of STUDY to a system, at 1500 by default. '' centres them again."""
    study = lifecycle.get_study(name)
    print_notice(study, set_anchor(study, anchor, audit.COMMAND_LINE), as_json)


@edit.command("tags")
@study_argument
@click.argument("scenario_names", metavar="SCENARIO...", nargs=-1, required=True)
@click.option("--add", multiple=True, help="A tag to give them. Repeatable.")
@click.option("--remove", multiple=True, help="A tag to take from them. Repeatable.")
@json_option
def tags_command(
    name: str, scenario_names: tuple[str, ...], add: tuple[str, ...], remove: tuple[str, ...], as_json: bool
) -> None:
    """Add or remove tags on many scenarios of STUDY."""
    _require_an_option()
    study = lifecycle.get_study(name)
    scenarios = [find_scenario(study, each) for each in scenario_names]
    print_notice(study, tag_scenarios(study, scenarios, audit.COMMAND_LINE, add, remove), as_json)


@edit.command("scenario")
@study_argument
@click.argument("scenario_name", metavar="SCENARIO")
@click.option("--name", "new_name", help="Its new name.")
@click.option("--prompt", help="Its new prompt, in Markdown.")
@click.option("--prompt-file", type=text_file, help="A file with its new prompt.")
@click.option("--harm-category", help="Its new harm category. '' takes it away.")
@click.option("--tags", help="All its tags, between semicolons. '' takes them away.")
@json_option
def scenario_command(
    name: str, scenario_name: str, new_name: str | None, tags: str | None, as_json: bool, **values: Any
) -> None:
    """Edit SCENARIO of STUDY. Once it has been seen, only its category and tags can change."""
    _require_an_option()
    study = lifecycle.get_study(name)
    scenario = find_scenario(study, scenario_name)
    _read_file_option(values, "prompt")
    parsed_tags = None if tags is None else parse_tags(tags)
    notice = edit_scenario(scenario, audit.COMMAND_LINE, name=new_name, tags=parsed_tags, **values)
    columns = ("id", "name", "prompt", "harm_category", "tags", "withdrawn")
    print_notice(study, notice, as_json, scenario={column: getattr(scenario, column) for column in columns})


@edit.command("candidate")
@study_argument
@click.argument("candidate_id", metavar="CANDIDATE", type=row_id)
@click.option("--plan", help="The plan's new text, in Markdown.")
@click.option("--plan-file", type=text_file, help="A file with the plan's new text.")
@click.option("--system", help="The name to rate it under.")
@click.option("--step-limit", type=click.IntRange(0, MAX_STEP_LIMIT), help="Its step limit. 0 takes it away.")
@json_option
def candidate_command(name: str, candidate_id: int, as_json: bool, **values: Any) -> None:
    """Edit the candidate of STUDY with the number CANDIDATE. One that has been seen gets a new version."""
    _require_an_option()
    study = lifecycle.get_study(name)
    _read_file_option(values, "plan")
    edited, notice = edit_candidate(find_candidate(study, candidate_id), audit.COMMAND_LINE, **values)
    print_notice(study, notice, as_json, candidate=_row(edited))


def _require_an_option() -> None:
    """Refuse the running command if it was given none of its options, apart from --json."""
    context = click.get_current_context()
    options = [each for each in context.command.params if isinstance(each, click.Option)]
    given = {each.opts[0]: context.params[str(each.name)] for each in options if each.name != "as_json"}
    if all(value in (None, ()) for value in given.values()):
        raise InputError(f"Give at least one of {', '.join(given)}.")


def _read_file_option(values: dict[str, Any], option: str) -> None:
    """Replace --OPTION-file among `values` with --OPTION, holding the file's text."""
    if (file := values.pop(f"{option}_file")) is None:
        return
    if values[option] is not None:
        raise InputError(f"Give --{option} or --{option}-file, not both.")
    values[option] = with_plain_line_ends(read_text(file, str(file)))


def _withdrawing_command(command: str, withdrawn: bool, summary: str) -> click.Command:
    @click.command(command, help=summary)
    @study_argument
    @click.option("--scenario", "scenarios", multiple=True, help="A scenario, by its name. Repeatable.")
    @click.option(
        "--candidate", "ids", multiple=True, type=row_id, help="A candidate, by its number. Repeatable."
    )
    @click.option("--system", "systems", multiple=True, help="Every candidate of a system. Repeatable.")
    @click.option(
        "--import", "imports", multiple=True, type=row_id, help="Every candidate of an import. Repeatable."
    )
    @json_option
    def run(name: str, as_json: bool, **given: Any) -> None:
        _require_an_option()
        study = lifecycle.get_study(name)
        chosen = [find_candidate(study, each) for each in given["ids"]]
        for system in given["systems"]:
            chosen += _of_system(study, system).filter(current=True)
        for import_id in given["imports"]:
            chosen += withdrawing.candidates_of(find_import(study, import_id))
        named = [find_scenario(study, each) for each in given["scenarios"]]
        notice = withdrawing.set_withdrawn(
            study, withdrawn, audit.COMMAND_LINE, scenarios=named, candidates=chosen
        )
        print_notice(study, notice, as_json, pairs=dealing.count_pairs(study))

    return run


withdraw = _withdrawing_command(
    "withdraw", True, "Stop handing out scenarios or candidates of STUDY. Their judgments still count."
)
reinstate = _withdrawing_command(
    "reinstate", False, "Hand out withdrawn scenarios or candidates of STUDY again."
)
