"""What a stranger can and cannot do: guess passwords, flood a study, or send too much."""

import re
import socket

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client, RequestFactory
from django.utils import timezone

from annotate.recruiting import channels
from sidewise_site.body_limits import SMALL_BODY_BYTES
from studies import accounts, lifecycle, throttling
from studies.models import Role, Tally
from tests.support.installation import wait_for
from tests.support.studies import open_study, signed_in

pytestmark = pytest.mark.django_db

EMAIL, PASSWORD = "lab@example.org", "a long phrase"


@pytest.fixture
def account():
    return User.objects.create_user(EMAIL, EMAIL, PASSWORD)


def sign_in(password, name=EMAIL, address="192.0.2.1"):
    return Client(REMOTE_ADDR=address).post("/sign-in/", {"username": name, "password": password}).status_code


def test_guessing_stops_after_ten_tries_and_shuts_out_nobody_else(account):
    User.objects.create_user("neighbour@example.org", password=PASSWORD)
    assert {sign_in(PASSWORD) for _ in range(12)} == {302}
    spellings = [EMAIL, EMAIL.upper(), f" {EMAIL}", "ｌab@example.org", f"{EMAIL} "] * 2
    assert {sign_in("wrong", name) for name in spellings} == {200}
    assert sign_in(PASSWORD) == 429
    assert sign_in(PASSWORD, "neighbour@example.org") == sign_in(PASSWORD, address="192.0.2.2") == 302
    Tally.objects.update(expires_at=timezone.now())
    assert sign_in(PASSWORD) == 302


@pytest.mark.parametrize(("most", "varied"), [(100, "address"), (300, "name")])
def test_guessing_is_also_limited_by_account_and_by_address(account, most, varied):
    def values(number):
        return {varied: f"2001:db8:{number}::1" if varied == "address" else f"{number}@example.org"}

    for number in range(most - 1):
        given = {"address": "192.0.2.1", "name": EMAIL} | values(number)
        request = RequestFactory().get("/", REMOTE_ADDR=given["address"])
        assert throttling.count_try(*throttling.sign_in_limits(request, given["name"]))
    assert [sign_in("wrong", **values(number)) for number in (most, most + 1)] == [200, 429]


@pytest.mark.parametrize(
    ("proxies", "forwarded", "address"),
    [
        (0, "198.51.100.1", "192.0.2.1"),
        (1, "", "192.0.2.1"),
        (1, "203.0.113.9, 198.51.100.1", "198.51.100.1"),
        (2, "203.0.113.9, 198.51.100.1", "203.0.113.9"),
        (1, "2001:db8::7", "2001:db8::/64"),
        (1, "nonsense", "192.0.2.1"),
    ],
)
def test_a_caller_cannot_choose_their_address(settings, proxies, forwarded, address):
    settings.SIDEWISE_PROXIES = proxies
    request = RequestFactory().get("/", REMOTE_ADDR="192.0.2.1", HTTP_X_FORWARDED_FOR=forwarded)
    assert throttling.client_address(request) == address


def test_five_hundred_join_from_one_address_and_a_flood_stops_only_newcomers_there(settings):
    study = open_study()
    link, people = channels.join_path(study), Client()
    assert {people.post(f"{link}?PROLIFIC_PID=p{number}").status_code for number in range(500)} == {302}
    Tally.objects.update(count=settings.SIDEWISE_JOINS_PER_ADDRESS - 1)
    assert Client().post(link).status_code == 302
    refused = Client().post(link)
    assert (refused.status_code, refused["Retry-After"], study.annotators.count()) == (429, "900", 501)
    assert b'id="judgment"' in people.get(link).content
    assert Client(REMOTE_ADDR="192.0.2.2").post(link).status_code == 302


def test_a_large_body_is_for_an_editor_s_upload_alone():
    study = lifecycle.create_study("Trial")

    def status(client, address, size):
        return client.post(address, bytes(size), content_type="text/plain").status_code

    assert [status(Client(), "/sign-in/", SMALL_BODY_BYTES + more) for more in (0, 1)] == [200, 413]
    clients = [Client(), signed_in(study, Role.VIEWER), signed_in(study, Role.EDITOR)]
    assert [status(each, "/studies/trial/imports/", SMALL_BODY_BYTES + 1) for each in clients] == [
        413,
        413,
        200,
    ]
    assert status(clients[-1], "/studies/trial/settings/", SMALL_BODY_BYTES + 1) == 413


@pytest.mark.parametrize("address", ["/studies/trial/imports/", "/api/v1/studies/trial/imports/"])
def test_an_upload_one_byte_too_large_is_refused(settings, tmp_path, address):
    settings.SIDEWISE_MAX_UPLOAD_MB, settings.SIDEWISE_HOME = 3, tmp_path
    study = lifecycle.create_study("Trial")
    editor = signed_in(study, Role.EDITOR)
    refused = editor.post(address, {"files": SimpleUploadedFile("a.csv", bytes(3 * 2**20 + 1))})
    assert b"3 MB" in refused.content and not study.imports.exists()
    editor.post(address, {"files": SimpleUploadedFile("a.csv", bytes(3 * 2**20))})
    assert study.imports.exists()


def test_an_upload_never_takes_the_database_s_last_space(settings, tmp_path, monkeypatch):
    settings.SIDEWISE_HOME = tmp_path
    monkeypatch.setattr("studies.storage.RESERVED_BYTES", 2**62)
    study = lifecycle.create_study("Trial")
    page = signed_in(study).post("/studies/trial/imports/", {"files": SimpleUploadedFile("a.csv", b"a")})
    assert b"The disk is nearly full" in page.content
    assert not study.imports.exists() and not list(tmp_path.glob("uploads/*"))


def choose_password(link, password):
    client = Client()
    form = client.get(link)
    if form.status_code != 302:
        return False
    client.post(form["Location"], {"new_password1": password, "new_password2": password})
    return client.get("/studies/").status_code == 200


def test_a_reset_link_works_once_and_signs_other_browsers_out(account):
    assert b"sidewise reset-password" in Client().post("/password/", {"email": EMAIL}).content
    elsewhere = signed_in(None, name=EMAIL)
    link = accounts.reset_link(accounts.find_account(EMAIL.upper()))
    assert not choose_password(link, "short")
    assert choose_password(link, "another long phrase")
    assert not choose_password(link, "a third long phrase")
    assert elsewhere.get("/studies/").status_code == 302
    assert (sign_in(PASSWORD), sign_in("another long phrase")) == (200, 302)


def test_a_reset_by_mail_tells_a_stranger_nothing(account, settings, mailoutbox):
    settings.EMAIL_HOST = "127.0.0.1"
    for email in ("nobody@example.org", EMAIL):
        assert b"If that address has an account" in Client().post("/password/", {"email": email}).content
    (sent,) = wait_for(lambda: mailoutbox, "the mail")
    assert sent.to == [EMAIL] and choose_password(re.search(r"http\S+", sent.body)[0], "another long phrase")
    assert [Client().post("/password/", {"email": "nobody@example.org"}).status_code for _ in range(3)] == [
        200,
        200,
        429,
    ]


def test_an_invitation_is_mailed_and_its_link_is_shown_even_if_that_fails(settings, mailoutbox):
    settings.EMAIL_HOST = "127.0.0.1"
    owner, form = signed_in(lifecycle.create_study("Trial")), {"role": Role.VIEWER, "email": EMAIL}
    assert "was mailed" in owner.post("/studies/trial/members/", form, follow=True).text
    assert "/invitation/" in mailoutbox[0].body
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_PORT = deaf.getsockname()[1]
        page = owner.post("/studies/trial/members/", form, follow=True).text
    assert "could not be sent" in page and "/invitation/" in page
