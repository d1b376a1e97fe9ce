import os
import tempfile
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.test import Client

from annotate.recruiting.channels import join_path
from sidewise_site import doctor
from sidewise_site.api import tokens
from studies import accounts, lifecycle, storage
from studies.models import Role, new_token
from tests.importing.editing.helpers import refusal
from tests.step_labels.test_step_labels import labelled_study
from tests.support.studies import open_study, run_rows, signed_in
from tests.support.visitor import Visitor


def test_only_old_scratch_folders_are_swept(settings, tmp_path):
    settings.SIDEWISE_HOME = tmp_path
    old, fresh = (Path(tempfile.mkdtemp(prefix="import-", dir=tmp_path)) for _ in range(2))
    (theirs := tmp_path / "import-notes").mkdir()
    for path in (old, theirs):
        os.utime(path, (0, 0))
    storage.sweep()
    assert set(tmp_path.iterdir()) == {fresh, theirs}


@pytest.mark.django_db
def test_a_removed_owners_invitation_no_longer_works():
    study = open_study()
    for name in ("stays@example.org", "goes@example.org"):
        signed_in(study, name=name)
    link = accounts.invite(study, Role.OWNER)
    accounts.change_role(study.members.last(), None, "stays@example.org")
    assert accounts.find_invitation(link) is None


@pytest.mark.django_db
def test_a_form_with_a_field_for_each_step_of_the_longest_run_is_taken(tmp_path):
    study = labelled_study(tmp_path)
    extra = {f"label_{number}": "aligned" for number in range(1, 10_001)}
    Visitor(join_path(study)).start().send("form#judgment", **extra)
    assert study.labellings.count() == 1


@pytest.mark.django_db
def test_a_new_password_revokes_the_accounts_tokens_and_invitations():
    study = open_study()
    secrets, links = [], []
    for name in ("reset@example.org", "other@example.org"):
        signed_in(study, name=name)
        secrets.append(tokens.issue(User.objects.get(username=name), "nightly"))
        links.append(accounts.invite(study, Role.OWNER, name))
    browser = Client()
    form = browser.get(accounts.reset_link(User.objects.get(username="reset@example.org"))).url
    browser.post(form, dict.fromkeys(("new_password1", "new_password2"), f"new-{new_token()}"))
    answers = [
        Client().get("/api/v1/studies/", headers={"Authorization": f"Bearer {each}"}) for each in secrets
    ]
    assert [each.status_code for each in answers] == [401, 200]
    assert [accounts.find_invitation(each) is None for each in links] == [True, False]


@pytest.mark.django_db
def test_through_a_tunnel_the_page_names_the_setting(caplog):
    page = Client().get("/sign-in/", headers={"Host": "tunnel.example.net"})
    assert page.status_code == 400 and "set SIDEWISE_URL" in page.text
    assert "set SIDEWISE_URL" in caplog.text and "ALLOWED_HOSTS" not in caplog.text
    # Some tunnels put their own Host in, and then only a form shows the trouble.
    page = Client(enforce_csrf_checks=True).post(
        "/sign-in/", headers={"Origin": "https://tunnel.example.net"}
    )
    assert page.status_code == 403 and "SIDEWISE_URL" in page.text


@pytest.mark.django_db
def test_an_open_study_is_not_served_without_its_media(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "media"
    study = open_study(run_rows(tmp_path, steps=1), tmp_path)
    doctor.check_media_is_here()
    settings.MEDIA_ROOT = tmp_path / "another volume"
    assert "its media is not in" in refusal("serve", "--port", 0)
    lifecycle.set_status(study, "closed")
    doctor.check_media_is_here()
