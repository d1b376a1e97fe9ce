"""Running commands and sending forms as a researcher does."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from bs4 import BeautifulSoup
from click.testing import CliRunner
from django.apps import apps
from django.conf import settings

from sidewise_site import cli
from studies.models import Study
from tests.formats.samples import write

_RECORDS = ("Import", "Event", "Job", "Revision", "Tally", "LastForm")  # which no change takes back


def invoke(*arguments, typed=None):
    return CliRunner().invoke(cli.main, list(map(str, arguments)), input=typed, catch_exceptions=False)


def run(*arguments, typed=None):
    done = invoke(*arguments, "--json", typed=typed)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout[done.stdout.index("{") :])  # the test runner echoes what is typed


def refusal(*arguments, typed=None):
    """The message of a command that must change nothing."""
    before = stored()
    done = invoke(*arguments, typed=typed)
    assert done.exit_code == 2, done.output
    assert stored() == before
    return done.stderr


def bring(files, *options, command=run):
    """Import into the study “trial”. A list stands for a table of candidates."""
    with TemporaryDirectory() as scratch:
        folder = write(Path(scratch, "given"), {"plans.json": files} if isinstance(files, list) else files)
        return command("import", "trial", folder, *options)


def trial():
    return Study.objects.get(slug="trial")


def stored():
    models = [model for app in ("studies", "annotate") for model in apps.get_app_config(app).get_models()]
    rows = {
        model.__name__: list(model.objects.order_by("pk").values())
        for model in models
        if model.__name__ not in _RECORDS
    }
    for pair in rows["Pair"]:  # the queue is planned afresh
        del pair["rank"], pair["due"]
    return rows | {"files": media_files()}


def media_files():
    return sorted(path.name for path in Path(settings.MEDIA_ROOT).rglob("*") if path.is_file())


def log(study):
    return list(study.events.order_by("pk").values_list("text", flat=True))


def text_of(response):
    assert response.status_code == 200
    return " ".join(BeautifulSoup(response.content, "html.parser").select_one("main").get_text().split())


def form_at(client, address):
    """The values that a browser would send for the page's form."""
    form = BeautifulSoup(client.get(address).content, "html.parser").select_one("main form")
    values = {each["name"]: each.get("value", "") for each in form.select("input:not([type=checkbox])")}
    texts = {
        each["name"]: each.text.removeprefix("\n").replace("\n", "\r\n") for each in form.select("textarea")
    }
    return values | texts
