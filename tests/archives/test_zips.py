"""Backups and study archives that are damaged, too large or hostile."""

import base64
import gzip
import io
import json
import zipfile
from copy import deepcopy

import pytest
from bs4 import BeautifulSoup
from django.apps import apps
from django.contrib.auth.models import User

from annotate.recruiting.channels import join_path
from ratings.publishing.models import Version
from ratings.publishing.site import Site
from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise_site.archives import backup, checks, restore, zipped_tables
from sidewise_site.archives import packing as archive
from sidewise_site.archives.unpacking import unpack
from studies import lifecycle, storage
from studies.models import Study
from tests.archives import fuzzing
from tests.support.visitor import Visitor

RUNS, BACKUP = "unpack runs", "restore"
EVENTS = {RUNS: "studies.event.jsonl", BACKUP: "tables/studies_event.jsonl"}
SCENARIOS = {RUNS: "studies.scenario.jsonl", BACKUP: "tables/studies_scenario.jsonl"}
VERSIONS = "publishing.version.jsonl"
_seeds = {}


@pytest.fixture
def zips(transactional_db, settings, tmp_path):
    settings.SIDEWISE_HOME, settings.MEDIA_ROOT = tmp_path, tmp_path / "media"
    if not _seeds:
        _seeds.update(fuzzing.seeds(tmp_path))
    (tmp_path / "secret_key").write_text("as it was")
    return Zips(tmp_path)


class Zips:
    def __init__(self, folder):
        self.folder = folder

    def changed(self, kind, member, **values):
        """With these values in the member's first row."""
        first, *others = _seeds[kind][member]
        return _seeds[kind] | {member: [first | values, *others]}

    def take(self, kind, given):
        fuzzing.feed(self.folder, (kind, given if isinstance(given, bytes) else fuzzing.zipped(given)))

    def refuse(self, kind, given, cause):
        """`feed` also checks that nothing is left behind."""
        with pytest.raises(InputError, match=cause):
            self.take(kind, given)


def test_damaged_zips_give_a_result_or_our_own_error(zips):
    report = fuzzing.run(zips.folder, _seeds, range(36))
    # This process's memory is not the readers' alone, so the long run checks that.
    assert not {place: case for place, case in report["failures"].items() if not place.startswith("memory")}
    assert report["read"] and report["refused"]


@pytest.mark.parametrize("kind", [RUNS, BACKUP])
def test_each_limit_just_past_it(zips, monkeypatch, kind):
    def nested(depth):
        return json.loads("[" * depth + "]" * depth)

    members = zips.changed(kind, EVENTS[kind], text="," * 100_000)
    data = fuzzing.zipped(members)
    listed = zipfile.ZipFile(io.BytesIO(data)).infolist()
    bounds = [
        (zipped_tables, "MAX_ROW_BYTES", len(json.dumps(members[EVENTS[kind]][0])) + 1, "row 1: .*limit"),
        (zipped_tables, "MAX_SMALL_FILE_BYTES", len(json.dumps(members["manifest.json"])), "json: .*limit"),
        (limits, "RATIO_APPLIES_FROM_BYTES", sum(each.file_size for each in listed), "times its size"),
        (limits, "MAX_ARCHIVE_FILES", len(listed), "holds more than"),
    ]
    monkeypatch.setattr(zipped_tables, "MAX_ROW_VALUES", 50_000)  # commas in text are not values
    monkeypatch.setattr(archive if kind == RUNS else restore, "MAX_UNPACKED_RATIO", 1)
    for module, name, value, _ in bounds:
        monkeypatch.setattr(module, name, value)
    zips.take(kind, data)
    for module, name, value, cause in bounds:
        monkeypatch.setattr(module, name, value - 1)
        zips.refuse(kind, data, cause)
        monkeypatch.setattr(module, name, 2**30)
    others = len(members[SCENARIOS[kind]][0])
    zips.refuse(kind, zips.changed(kind, SCENARIOS[kind], tags=[""] * (50_001 - others)), "50,000 values")
    zips.refuse(kind, zips.changed(kind, SCENARIOS[kind], tags=nested(101)), "more than 100 deep")


@pytest.mark.parametrize("ratio", [archive.MAX_UNPACKED_RATIO, restore.MAX_UNPACKED_RATIO])
def test_the_ratio_is_of_the_zip_s_true_size(tmp_path, monkeypatch, ratio):
    def claiming(more):
        with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as opened:
            opened.writestr("a", b"")
            opened.filelist[0].compress_size, opened.filelist[0].file_size = 2**30, 100 * ratio + more
        assert path.stat().st_size == 100
        return zipped_tables.reading(path, "zip", ratio)

    monkeypatch.setattr(limits, "RATIO_APPLIES_FROM_BYTES", 0)
    with claiming(0), pytest.raises(InputError, match="times its size"), claiming(1):
        pass


def test_what_no_form_or_import_would_have_stored_is_refused(zips, monkeypatch):
    frozen = base64.b64encode(gzip.compress(bytes(2**21 + 1))).decode()
    monkeypatch.setattr(limits, "RATIO_APPLIES_FROM_BYTES", 2**21)
    monkeypatch.setattr(archive, "MAX_UNPACKED_RATIO", 1)
    for member, values, cause in [
        ("annotate.channel.jsonl", {"complete_url": "javascript:alert(1)"}, "complete_url"),
        ("annotate.channel.jsonl", {"secret": "https://sona.example/"}, "no column secret"),
        ("studies.content.jsonl", {"body": {"plan_html": "<script>"}}, "neither a plan nor a run"),
        ("studies.candidate.jsonl", {"actions": 10_001}, "actions"),
        (VERSIONS, {"data": frozen}, "data unpacks to more"),
        (VERSIONS, {"findings": {"leaderboards": [1]}}, "findings cannot be shown"),
    ]:
        zips.refuse(RUNS, zips.changed(RUNS, member, **values), cause)
    steps = "unpack steps"
    zips.refuse(
        steps, zips.changed(steps, "step.labels_labelling.jsonl", labels={"1": "x"}), "no rubric has: x"
    )
    picture = max(name for name in _seeds[RUNS] if name.startswith("media/"))
    zips.refuse(RUNS, _seeds[RUNS] | {picture: b"<script>"}, "not a converted screenshot")
    manifest = _seeds[RUNS]["manifest.json"]
    for stored_html in ("studies.display", "publishing.figure"):
        listing = manifest | {"tables": [*manifest["tables"], stored_html]}
        zips.refuse(RUNS, _seeds[RUNS] | {"manifest.json": listing}, "newer Sidewise")
    with zipfile.ZipFile(bzipped := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as opened:
        opened.writestr("manifest.json", "{}")
    zips.refuse(RUNS, bzipped.getvalue(), "not packed with deflate")


def test_a_restore_that_fails_late_leaves_nothing_and_no_name_leaves_its_folder(zips, monkeypatch):
    zips.refuse(BACKUP, zips.changed(BACKUP, EVENTS[BACKUP], study_id=999), "not a whole backup")
    zips.refuse(BACKUP, zips.changed(BACKUP, "tables/studies_media.jsonl", key="../x"), "key is not as")
    zips.refuse(
        BACKUP, zips.changed(BACKUP, "tables/importing_import.jsonl", upload_key=".."), "key is not as"
    )
    no_media = {name: content for name, content in _seeds[BACKUP].items() if not name.startswith("media/")}
    zips.refuse(BACKUP, no_media, "lacks media files")
    # The disk fills at the very last write, when the rows are committed and the media is in place.
    monkeypatch.setattr(
        storage, "check_room", lambda _: list(zips.folder.glob("secret_key.*.part")) and full()
    )

    def full():
        raise OSError(28, "No room")

    zips.refuse(BACKUP, _seeds[BACKUP], "No room")


@pytest.mark.django_db
def test_a_row_that_could_not_be_restored_is_not_backed_up(tmp_path, monkeypatch):
    User.objects.create(username="x" * 150)
    monkeypatch.setattr(zipped_tables, "MAX_ROW_BYTES", 150)
    with pytest.raises(InputError, match="could not be read back"):
        backup.back_up(tmp_path / "backup.zip")


HOSTILE = "\"'><evil onload=x>[a](javascript:x)"
TEXTS = {"prompt", "instructions", "content_warning", "text", "message", "action", "observation", "question"}


def tainted(value, keys):
    """With markup after each string under one of `keys` (any, for None), and keys that templates trust."""
    if isinstance(value, list):
        return [tainted(each, keys) for each in value]
    if not isinstance(value, dict):
        return value + HOSTILE if isinstance(value, str) and keys is None else value
    changed = {
        key: each if key in ("slice", "method") else tainted(each, None if keys and key in keys else keys)
        for key, each in value.items()
    }
    trusted = {"link": "javascript:x", "html": HOSTILE, "prompt_html": HOSTILE}
    return changed | trusted if keys is None and {"system", "prompt", "ratings"} & set(value) else changed


def test_html_in_an_archive_never_reaches_a_page(zips):
    members = deepcopy(_seeds[RUNS])
    members |= {name: tainted(members[name], TEXTS) for name in members if name.endswith(".jsonl")}
    members[VERSIONS] = tainted(members[VERSIONS], {"findings", "title", "authors", "description"})
    (path := zips.folder / "hostile.zip").write_bytes(fuzzing.zipped(members))
    study = unpack(path)
    lifecycle.set_status(study, Study.Status.OPEN)
    site = Site(Version.objects.get(), "")  # the static site has no security policy to fall back on
    pages = [site.read(name) for name in site.names if name.endswith(".html")]
    pages += [Visitor(join_path(study)).start().response.content]
    for page in pages:
        soup = BeautifulSoup(page, "html.parser")
        assert "<evil" in soup.text and not soup.select("evil, [onload], [href^=javascript]")


def test_the_checks_of_rows_name_models_that_exist():
    assert set(checks._TYPES) <= {model._meta.label_lower for model in apps.get_models()}
