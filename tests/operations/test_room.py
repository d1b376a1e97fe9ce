"""Nothing that we write takes the disk's reserve, and the doctor notices media that is not there."""

import os
import shutil
from types import SimpleNamespace

import pytest

from sidewise.errors import InputError
from sidewise_site import doctor
from sidewise_site.archives import backup
from studies import responses, storage
from studies.models import Media, Study
from studies.storage import writing
from tests.formats import samples
from tests.support.studies import import_paths, open_study, plan_rows, run_rows, signed_in

pytestmark = pytest.mark.django_db

MB = 2**20


@pytest.fixture
def home(settings, tmp_path, monkeypatch):
    """On a disk that has 3 MB beyond the reserve. `home.least` is the least of that ever seen."""
    home = SimpleNamespace(path=tmp_path / "home", least=3 * MB)
    settings.SIDEWISE_HOME, settings.MEDIA_ROOT = home.path, tmp_path / "media"
    home.path.mkdir()

    def usage(_):
        room = 3 * MB - sum(each.stat().st_size for each in home.path.rglob("*") if each.is_file())
        home.least = min(home.least, room)
        return SimpleNamespace(free=storage.RESERVED_BYTES + room)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    return home


def test_a_backup_stops_short_of_the_reserve_and_keeps_the_last_one(home):
    study, path = open_study(plan_rows(1)), home.path / "backup.zip"
    backup.back_up(path)
    before = path.read_bytes()
    study.batches.create(file_name="large", row_hashes=os.urandom(4 * MB))
    with pytest.raises(InputError, match=r"backup\.zip: .*kept for judgments"):
        backup.back_up(path)
    assert list(home.path.iterdir()) == [path] and path.read_bytes() == before and home.least >= 0


LARGE = {"plans.json": plan_rows(1), "filler.bin": bytes(4 * MB)}
CHAT = samples.chat({"role": "assistant", "content": "Words. " * 70_000})


@pytest.mark.parametrize(
    "files",
    [
        {"runs.zip": samples.zipped(LARGE)},
        {"runs.zip": samples.zipped({"inner.zip": samples.zipped(LARGE)})},
        {f"chat-{number}.json": CHAT | {"task_id": number} for number in range(8)},
    ],
    ids=["zip", "nested zip", "spooled steps"],
)
def test_an_import_stops_short_of_the_reserve_and_clears_up(home, tmp_path, files):
    with pytest.raises(InputError, match="kept for judgments"):
        import_paths(Study(name="Large"), samples.write(tmp_path / "given", files))
    assert not list(home.path.iterdir()) and not Study.objects.exists() and home.least >= 0


def test_a_download_is_not_spooled_into_the_reserve(home):
    with pytest.raises(OSError, match="kept for judgments"):
        list(responses.spooled(lambda file: file.write(bytes(4 * MB))))


def test_a_device_takes_an_export_but_not_a_backup(tmp_path):
    (device := tmp_path / "device").symlink_to(os.devnull)
    with writing(device) as file:
        file.write(b"rows")
    with pytest.raises(InputError, match="not an ordinary file"):
        backup.back_up(device)
    assert device.is_symlink()


def test_the_doctor_opens_stored_media(settings, tmp_path):
    def verdict():
        return next(each for each in doctor.examine() if each.check == "media files")

    settings.MEDIA_ROOT = tmp_path / "media"
    open_study(run_rows(tmp_path, steps=3), tmp_path)
    assert verdict().level == "ok" and "5 of 6" in verdict().message
    (settings.MEDIA_ROOT / Media.objects.last().storage_name("full")).write_bytes(b"")
    assert verdict().level == "problem" and "1 of the 5" in verdict().message
    settings.MEDIA_ROOT = tmp_path / "another volume"
    assert "5 of the 5" in verdict().message


def test_an_upload_whose_copies_would_take_the_reserve_is_refused_unread(home, monkeypatch):
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: SimpleNamespace(free=storage.RESERVED_BYTES + 20 * MB)
    )
    study = open_study(plan_rows(1))
    address, editor = f"/studies/{study.slug}/imports/", signed_in(study)
    statuses = [editor.generic("POST", address, CONTENT_LENGTH=size * MB).status_code for size in (11, 12)]
    assert statuses == [200, 413]
