"""What is public, read from the code."""

import dataclasses
import inspect
import re
from importlib import import_module

import click
from django.urls import URLResolver, get_resolver
from drf_spectacular.generators import SchemaGenerator

from sidewise_site import cli

MODULES = ("sidewise", "sidewise.judges", "sidewise.judges.guard", "sidewise.judges.reward")
# The classes that users make. The others come as results, so how they are made is internal.
CONSTRUCTED = {
    *("Budget", "Client", "Dimension", "FolderCache", "PlannedAgent", "RubricVerifier"),
    *("Guard", "Observation", "RecordedStep", "RewardModel"),
}
INTERNAL_MEMBERS = {
    *("Client.ask", "Budget.add", "Budget.reserving", "Budget.is_stopped", "Budget.bill"),
    *("Leaderboard.step_limit", "Leaderboard.category", "Leaderboard.marks", "Leaderboard.summarise"),
    *("Leaderboard.anchor", "Leaderboard.anchor_of", "Leaderboard.centre"),
}
# By name. The rest are the targets of forms and scripts on these pages, and are internal.
ROUTES = {
    "For anyone": {
        "health": "200 when a judgment could be stored, and 503 otherwise",
        "join": "A channel's join link",
        "published": "Leads to a publication's latest version",
        "published-results": "Leads to the latest version's numbers, as JSON",
        "published-version": "One version",
        "published-file": "A file of that version, such as `judgments.csv` or `board-1.pdf`",
        "sign-in": "Signing in",
        "invitation": "A one-time link to make an account or join a study",
        "api-schema": "The OpenAPI schema",
        "api-docs": "The same, to read and try",
    },
    "For researchers": {
        "studies": "Your studies",
        "tokens": "Your API tokens",
        "dashboard": "The next step, progress and results",
        "compare": "Two systems compared, chosen by `?new=` and `?against=`",
        "grid": "The grid of scenarios by systems",
        "why": "Why one system wins",
        "agreement": "Agreement",
        "judges": "Model judges",
        "runs": "A step-label study's runs and splits",
        "publishing": "Publishing and exports",
        "export": "An export, chosen by `?format=`",
        "archive": "The whole study as an archive",
        "recruiting": "Channels",
        "annotators": "Annotators",
        "annotator": "One annotator",
        "imports": "Imports",
        "scenarios": "Scenarios",
        "preview": "The annotator's page, as a preview",
        "planner": "The planner",
        "rubric": "The rubric, or the labels",
        "instructions": "Instructions and consent",
        "screening": "The quiz and checks",
        "settings": "Settings",
        "members": "Members",
        "activity": "The log and jobs",
    },
}


def python_names():
    """Each module's public names, with what they stand for."""
    modules = map(import_module, MODULES)
    return {module.__name__: {name: getattr(module, name) for name in module.__all__} for module in modules}


def members(thing):
    """A class's fields, and the methods and properties that have a docstring or are named in its own."""
    if not inspect.isclass(thing) or issubclass(thing, Exception):
        return [], {}
    fields = getattr(thing, "_fields", ())
    if dataclasses.is_dataclass(thing):
        fields = [field.name for field in dataclasses.fields(thing)]
    described = {
        name: member
        for name, member in vars(thing).items()
        if (inspect.isfunction(member) or isinstance(member, property))
        and (member.__doc__ or f"`{name}`" in thing.__doc__)
        and not name.startswith("_")
        and f"{thing.__name__}.{name}" not in INTERNAL_MEMBERS
    }
    return [name for name in fields if not name.startswith("_")], described


def parameters(thing):
    """None for what users do not call: a property, an error, or a class that only comes as a result."""
    if isinstance(thing, property):
        return None
    if inspect.isclass(thing) and (issubclass(thing, Exception) or thing.__name__ not in CONSTRUCTED):
        return None
    return [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]


def commands(group=cli.main, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = cli.load(name) if group is cli.main else group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def route_paths(patterns=None, prefix="/"):
    found = {}
    for each in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", str(each.pattern))
        found |= route_paths(each.url_patterns, path) if isinstance(each, URLResolver) else {each.name: path}
    return found


def api_schema():
    return SchemaGenerator().get_schema(public=True)
