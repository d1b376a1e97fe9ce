"""Damage backups and study archives. Each must be read, or be refused by name and leave nothing behind.

It uses the database that Django is set up with, and empties it. A case's number is its seed, though the
sound zips differ from run to run in their tokens and times.
"""

import io
import json
import random
import shutil
import zipfile
from functools import partial
from pathlib import Path
from unittest import mock

from bs4 import BeautifulSoup
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command

from annotate.models import Payment
from annotate.recruiting.channels import join_path, open_link
from ratings.publishing import exports
from ratings.publishing.models import Version
from sidewise.errors import InputError
from sidewise_site.archives.backup import back_up
from sidewise_site.archives.restore import restore
from sidewise_site.archives.unpacking import unpack
from studies.blinding import displays
from studies.models import Study
from tests.formats import fuzzing, samples
from tests.publishing.test_publishing import judge, packed, publish
from tests.step_labels.test_step_labels import label, labelled_study
from tests.support.studies import import_paths, open_study, run_rows, signed_in

ODD_NAMES = [
    "../x",
    "/tmp-x/y",
    "media/../../x.full",
    "media/../x.full",
    "C:\\x",
    "a\x00b",
    "media/",
    "x" * 999,
]
BOMB_EVERY, BOMB_BYTES = 149, 60 * 2**20


def members_of(path):
    """Tables as lists of rows, so that their structure can be damaged."""

    def decoded(name, data):
        if name.endswith(".jsonl"):
            return [json.loads(line) for line in data.splitlines()]
        return json.loads(data) if name.endswith(".json") else data

    with zipfile.ZipFile(path) as opened:
        return {name: decoded(name, opened.read(name)) for name in opened.namelist()}


def zipped(members):
    return samples.zipped({name: fuzzing._encoded(name, content) for name, content in members.items()})


def seeds(folder):
    runs = open_study(run_rows(folder, steps=1), folder, name="Runs")
    judge(runs, "one", "a", reason="Words.")
    Payment.objects.create(channel=open_link(runs), annotator=runs.annotators.get(), cents=100)
    (folder / "votes.csv").write_text("system_a,system_b,winner,a_focus,b_focus\nx,y,a,1,5\n")
    import_paths(runs, folder / "votes.csv")
    assert publish(runs, with_reasons=True, with_runs=True).number
    steps = labelled_study(folder, judgments_per_pair=1)
    label(steps, "one")
    assert publish(steps).number
    found = {f"unpack {study.slug}": members_of(packed(study, folder / "a.zip")) for study in (runs, steps)}
    signed_in(runs)
    back_up(folder / "a.zip")
    empty()
    return found | {"restore": members_of(folder / "a.zip")}


def empty():
    call_command("flush", interactive=False, inhibit_post_migrate=True)
    shutil.rmtree(settings.MEDIA_ROOT, ignore_errors=True)
    (settings.SIDEWISE_HOME / "secret_key").write_text("as it was")


def case(sound, number):
    chance = random.Random(number)
    kind = sorted(sound)[number % len(sound)]
    members = dict(sound[kind])
    name = chance.choice([name for name in sorted(members) if members[name]] + ["manifest.json"] * 2)
    if number % BOMB_EVERY == BOMB_EVERY - 1:
        part = chance.choice([b"\0", b"\n", b" ", b"[", b"[],", b'"",', b'"\\', b"{}\n"])
        members[name] = b"[" + part * (BOMB_BYTES // len(part))
    elif (roll := chance.random()) < 0.12:
        data = zipped(members)
        at = chance.choice([0, data.index(b"PK\x01\x02"), len(data) - 22])  # all, the directory, its end
        return kind, (kind, data[:at] + fuzzing._damage_bytes(data[at:], chance))
    elif roll < 0.18:
        members[chance.choice(ODD_NAMES)] = members.pop(name) if chance.random() < 0.5 else members[name]
    elif roll < 0.26:
        members[name] = fuzzing.damage(fuzzing._encoded(name, members[name]), chance)
    elif roll < 0.45:
        members[name] = _reshape(members[name], chance)
    else:
        members[name] = fuzzing.damage(members[name], chance)
    return kind, (kind, zipped(members))


def _reshape(value, chance):
    """What `damage` never does: add a key, repeat a row, nest deeply, or name a row that is not there."""
    if not value or not isinstance(value, list | dict):
        nested = json.loads("[" * 400 + "]" * 400)
        return chance.choice([nested, 999, 2**31, "..", "javascript:alert(1)", "0001-01-01T00:00:00+23:00"])
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.15:
        extra = chance.choice(["extra", "pk", "secret", "study", "\ud800"])
        return value | {extra: value[key]} if isinstance(value, dict) else [*value, value[key]]
    changed = value.copy()
    changed[key] = _reshape(value[key], chance)
    return changed


def feed(folder, given, browse=False):
    (kind, data), path = given, folder / "given.zip"
    path.write_bytes(data)
    try:
        study = restore(path) if kind == "restore" else unpack(path)
    except InputError as error:
        _check_refusal(error)
        raise
    except BaseException:
        empty()
        raise
    try:
        if kind != "restore":
            _use(study, browse)
    finally:
        empty()


def _check_refusal(error):
    files = [each for each in Path(settings.MEDIA_ROOT).rglob("*") if each.is_file()]
    key = (settings.SIDEWISE_HOME / "secret_key").read_text()
    if files or key != "as it was" or Study.objects.exists() or User.objects.exists():
        empty()
        raise AssertionError(f"half-stored: {error}")
    assert "given.zip" in str(error) and len(str(error).encode()) < 2000, error


def _use(study, browse):
    """What is accepted has to work, too."""
    displays(study, "", list(study.contents.values_list("pk", flat=True)))
    for name in exports.formats_of(study):
        io.BytesIO().writelines(exports.export(study, name))
    if browse:
        owner, home = signed_in(study), f"/studies/{study.slug}/"
        links = {
            each["href"] for each in BeautifulSoup(owner.get(home).content, "html.parser")("a", href=True)
        }
        links = {each for each in links if each.startswith(home)}
        links |= {each.path for each in Version.objects.exclude(number=None)}
        for link in sorted(links | {join_path(study)}):
            owner.get(link)


def run(folder, sound, numbers, browse=False):
    with mock.patch.multiple(fuzzing, case=partial(case, sound), feed=partial(feed, folder, browse=browse)):
        return fuzzing.run(numbers)
