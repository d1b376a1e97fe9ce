"""The `sidewise` command. Each subcommand is imported only when it runs, so `rate` never loads Django."""

from __future__ import annotations

import sys
from copy import copy
from importlib import import_module
from typing import Any, NamedTuple

import click

from sidewise.errors import InputError


class Entry(NamedTuple):
    target: str
    summary: str
    uses_database: bool = True
    migrates: bool = True


_OPERATE = "sidewise_site.cli.operate"
_PUBLISHING, _JUDGES = "ratings.publishing.commands", "model_judges.commands"
_EDITING = "importing.editing"

SECTIONS = {
    "Run a study": {
        "import": Entry("importing.commands:import_files", "Import runs, plans or judgments into a study."),
        "open": Entry(
            "annotate.recruiting.commands:open_study", "Open a study to annotators, and print its join link."
        ),
        "setup": Entry(f"{_EDITING}.study_commands:setup", "Print or apply a study's set-up as one file."),
        "serve": Entry(f"{_OPERATE}:serve", "Serve the site and run jobs."),
        "annotators": Entry("ratings.commands:annotators", "List a study's annotators, and their flags."),
        "confirm-distinct": Entry(
            "ratings.commands:confirm_distinct", "Confirm that annotators at one address are distinct."
        ),
        "exclude": Entry("ratings.commands:exclude", "Leave out an annotator's answers."),
        "close": Entry("annotate.recruiting.commands:close_study", "Close a study."),
        "leaderboard": Entry("ratings.commands:leaderboard", "Print a study's leaderboards."),
        "compare": Entry("ratings.commands:compare", "Say whether a version got worse, and where."),
        "publish": Entry(f"{_PUBLISHING}:publish", "Publish a study's leaderboards."),
        "export": Entry(f"{_PUBLISHING}:export", "Write a study's judgments as a file."),
    },
    "Edit and undo": {
        "imports": Entry(f"{_EDITING}.study_commands:imports", "List a study's imports."),
        "undo": Entry(f"{_EDITING}.study_commands:undo", "Undo an import."),
        "candidates": Entry(f"{_EDITING}.candidate_commands:candidates", "List a study's candidates."),
        "edit": Entry(f"{_EDITING}.candidate_commands:edit", "Edit a scenario, a candidate or a system."),
        "withdraw": Entry(
            f"{_EDITING}.candidate_commands:withdraw", "Stop handing out scenarios or candidates."
        ),
        "reinstate": Entry(f"{_EDITING}.candidate_commands:reinstate", "Hand out what was withdrawn again."),
        "rename": Entry(f"{_EDITING}.study_commands:rename", "Rename a study."),
        "delete": Entry(f"{_EDITING}.study_commands:delete", "Delete a study, with its media."),
    },
    "Try it out": {
        "demo": Entry(f"{_OPERATE}:demo", "Load the simulated demo studies and serve them."),
        "sample": Entry("sidewise_site.demo.rehearsal:sample", "Write simulated runs.", migrates=False),
        "simulate": Entry(
            "sidewise_site.demo.rehearsal:simulate", "Have simulated annotators finish a study."
        ),
    },
    "Without a database": {
        "rate": Entry("sidewise_site.cli.files:rate", "Leaderboards from a judgments file.", False),
        "agreement": Entry("sidewise_site.cli.files:agreement", "Agreement from a judgments file.", False),
        "plan": Entry("sidewise_site.cli.files:plan", "Work out a study's size and cost.", False),
    },
    "Model judges and step labels": {
        "judge": Entry(f"{_JUDGES}.judging:judge", "Have a model judge a study's pairs by its rubric."),
        "judges": Entry(f"{_JUDGES}.judging:judges", "List, choose or remove a study's model judges."),
        "judge-outcome": Entry(f"{_JUDGES}.judging:judge_outcome", "Make the benchmark's outcome a judge."),
        "generate": Entry(f"{_JUDGES}.writing:generate", "Have a model write scenarios and plans."),
        "reward": Entry(f"{_JUDGES}.rewarding:reward", "Train a reward model on a study's judgments."),
        "recover": Entry(f"{_JUDGES}.writing:recover", "Write several plans, and choose with a verifier."),
        "pick": Entry("step_labels.commands:pick", "Choose which actions of a study are labelled."),
        "guard": Entry(f"{_JUDGES}.guarding:guard", "Run a guard over a study's actions, and score one."),
    },
    "Look after an installation": {
        "pack": Entry(
            "sidewise_site.archives.commands:pack", "Write a whole study, with its media, as one archive."
        ),
        "unpack": Entry("sidewise_site.archives.commands:unpack", "Make a study from an archive."),
        "backup": Entry(
            "sidewise_site.archives.commands:backup", "Back up the whole installation.", migrates=False
        ),
        "restore": Entry(
            "sidewise_site.archives.commands:restore", "Fill an empty one from a backup.", migrates=False
        ),
        "doctor": Entry(f"{_OPERATE}:doctor", "Check the set-up.", migrates=False),
        "reset-password": Entry(f"{_OPERATE}:reset_password", "Print a link to reset a password."),
        "worker": Entry(f"{_OPERATE}:worker", "Run jobs in a Celery worker (needs REDIS_URL)."),
        "scheduler": Entry(f"{_OPERATE}:scheduler", "Find jobs and wake workers (needs REDIS_URL)."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


# These are only named in a command's --help. Its --help-all explains them too.
RARE_FLAGS = {
    "open": "--overlap-percent --looks --looks-settle",
    "leaderboard": "--channel --scaffold --model --anchor --resample --assist",
    "rate": "--resamples --seed --looks --looks-settle --progress --assist --partial --anchor --control",
    "plan": "--scenario-spread --annotator-spread --tie-share --looks --worth --overlap-percent --extensions",
}


class Folded(click.Command):
    """A command whose --help keeps to the usual flags."""

    def __init__(self, command: click.Command, rare: list[str]) -> None:
        def show_all(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
            if wanted:
                click.echo(command.get_help(click.Context(command, ctx.parent, ctx.info_name)))
                ctx.exit()

        params = [copy(each) for each in command.params]
        for each in params:
            if isinstance(each, click.Option) and each.opts[0] in rare:
                each.hidden = True
        everything = click.Option(
            ["--help-all"],
            is_flag=True,
            is_eager=True,
            expose_value=False,
            callback=show_all,
            help=f"Also explain {', '.join(rare)}.",
        )
        super().__init__(
            command.name, callback=command.callback, params=[*params, everything], help=command.help
        )


def load(name: str) -> click.Command:
    module, attribute = COMMANDS[name].target.split(":")
    command: click.Command = getattr(import_module(module), attribute)
    return command


class Refusal(click.ClickException):
    exit_code = 2


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), entry.summary) for name, entry in section.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        entry = COMMANDS.get(cmd_name)
        if entry is None:
            return None
        if entry.uses_database:
            _prepare_database(entry.migrates)
        return Folded(load(cmd_name), rare.split()) if (rare := RARE_FLAGS.get(cmd_name)) else load(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise Refusal(str(error)) from error
        except Exception as error:
            if failure := _outside_failure(error):
                raise click.ClickException(failure) from error
            raise


def _outside_failure(error: Exception) -> str:
    """A message for a failure that needs no traceback, such as a full disk or a server that is down."""
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        return str(error)
    database = sys.modules.get("django.db")  # `rate` must not load it
    if database and isinstance(error, database.OperationalError):
        return f"The database cannot be used: {error}"
    return ""


def _prepare_database(migrate: bool) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.db import DatabaseError

    from sidewise_site import startup

    try:
        startup.load_django()
        if migrate and not {"--help", "--help-all"} & set(sys.argv):
            startup.migrate()
    except (ImproperlyConfigured, OSError) as error:
        raise Refusal(str(error)) from error
    except DatabaseError as error:
        raise click.ClickException(f"The database cannot be opened: {error}") from error


@click.group(cls=LazyGroup)
@click.version_option(package_name="sidewise")
def main() -> None:
    """Compare AI agents side by side, and get leaderboards whose error bars hold."""
