"""Rubrics, invitations and settings, with colleagues at work in other tabs."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate import checks
from annotate.recruiting.channels import join_path, open_link
from ratings.publishing import exports
from studies import accounts, lifecycle
from studies.models import Invitation, Member, Role, Study
from tests.support.pages import Page
from tests.support.studies import open_study, run_jobs, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    return open_study()


def tab(study, page, role=Role.OWNER):
    return Page(signed_in(study, role), f"/studies/{study.slug}/{page}/")


def keys(study):
    return [each["key"] for each in study.rubric.dimensions]


@pytest.mark.parametrize("was_answered", [False, True])
def test_a_dimension_is_exported_under_its_own_name(study, was_answered):
    if was_answered:
        Visitor(join_path(study)).start().judge()
    tab(study, "rubric").save(**{"form-0-name": "Policy", "form-1-name": "Speed"})
    assert keys(study)[:4] == ["policy", "speed_2", "success", "speed"]
    Visitor(join_path(study)).start().judge(a_policy="4")
    assert b"a_policy" in b"".join(exports.export(study, "csv"))


def test_a_label_typed_over_another_gets_its_own_key():
    study = lifecycle.create_study("Steps", kind=Study.Kind.STEPS)
    tab(study, "rubric").save(**{"form-0-name": "Fine", "form-1-name": "Rude"})
    assert keys(study)[:2] == ["aligned", "rude"]


@pytest.mark.parametrize("kind", ["", Study.Kind.STEPS])
def test_two_dimensions_cannot_share_a_name_and_an_old_page_replaces_nothing_unnoticed(kind):
    study = lifecycle.create_study("Trial", kind=kind)
    version, mine, theirs = study.rubric.version, tab(study, "rubric"), tab(study, "rubric", Role.EDITOR)
    assert "Another one has this name" in mine.save(**{"form-1-name": "x", "form-2-name": " X"}).text()
    theirs.save(**{"form-1-name": "Theirs"})
    assert "Someone has saved version" in mine.save(**{"form-2-name": "y"}).text()
    assert study.rubric.version == version + 1
    mine.save()
    assert keys(study)[1:3] == ["x", "y"]


def test_no_check_asks_for_a_tie_that_cannot_be_given():
    study = open_study(pairs_per_annotator=6, repeats=1)
    checks.make_known(study.pairs.first(), "gold", "tie", "", "owner")
    assert "nobody could then give" in tab(study, "settings").save(allow_ties=None).text()
    visitor = Visitor(join_path(study)).start()
    visitor.request("post", *visitor.filled("form#judgment", winner="tie"), **{"X-Sidewise-Outbox": "1"})
    Study.objects.update(allow_ties=False)  # as release 0.1.0 allowed
    assert visitor.open().judge_all("a") == 5
    assert list(study.claims.exclude(expected="").values_list("purpose", "expected")) == [("repeat", "b")]


def test_an_owner_sees_and_revokes_invitations_and_cannot_spend_one(study):
    page = tab(study, "members").press("#invite button", role=Role.EDITOR)
    link = page.soup.select_one(".copy input")["value"].removeprefix("http://testserver")
    assert "Editor Whoever has the link owner@example.org" in page.text("#invitations")
    assert "unspent" in page.client.post(link).text and Invitation.objects.exists()
    assert not tab(study, "members", Role.EDITOR).has("#invitations")
    assert not page.press("#invitations button").has("#invitations")
    assert signed_in(None, name="late@example.org").post(link).status_code == 404


@pytest.mark.parametrize("button", ["[name=remove]", "button"])
def test_someone_removed_or_demoted_cannot_come_back_with_a_spare_link(study, button):
    editor, spare = signed_in(study, Role.EDITOR), accounts.invite(study, Role.EDITOR)
    address = f"/members/{study.members.get().pk}/"
    page = tab(study, "members").press(f"[action$='{address}'] {button}", role=Role.VIEWER)
    assert "Revoked 1 open invitation" in page.text()
    assert editor.post(f"/invitation/{spare}/").status_code == 404
    assert not Member.objects.filter(role=Role.EDITOR).exists()


@pytest.mark.parametrize(
    ("page", "theirs", "mine"),
    [
        ("settings", {"judgments_per_pair": "5", "names": "Zephyrine"}, {"lease_minutes": "20"}),
        ("instructions", {"consent": "Their words"}, {"instructions": "My words"}),
        ("screening", {"repeats": "2"}, {"attention_checks": "1"}),
        ("recruiting/{}", {"code_complete": "THEIRS"}, {"most_per_address": "3"}),
    ],
)
def test_a_page_left_open_undoes_nothing(study, page, theirs, mine):
    page = page.format(open_link(study).pk)
    old, older = tab(study, page), tab(study, page)
    tab(study, page, Role.EDITOR).save(**theirs)
    old.save(**mine)
    assert {name: old.value(name) for name in theirs | mine} == theirs | mine

    name = next(iter(theirs))
    assert f"changed this meanwhile, to “{theirs[name]}”" in older.save(**{name: "7"}).text()
    assert old.reload().value(name) == theirs[name]
    older.save()
    assert {each: old.reload().value(each) for each in (name, *mine)} == {name: "7", **mine}


def test_the_log_has_settings_rubric_consent_and_imports(study):
    study.events.all().delete()
    tab(study, "settings").save().save(judgments_per_pair=5, require_reason="on")
    tab(study, "rubric").save().save(**{"form-0-question": "Is it whole?"})
    tab(study, "instructions").save().save(consent="New", instructions="New")
    editor, home = signed_in(study, Role.EDITOR), f"/studies/{study.slug}/"
    file = SimpleUploadedFile("votes.csv", b"system_a,system_b,winner\nx,y,a\n")
    preview = editor.post(f"{home}imports/", {"files": file}).url
    run_jobs()
    editor.post(preview, {"confirm": ""})
    run_jobs()
    assert list(study.events.order_by("pk").values_list("actor", "text")) == [
        ("owner@example.org", "Changed judgments per pair from 3 to 5; require reason from no to yes"),
        ("owner@example.org", "Saved version 2 of the rubric"),
        ("owner@example.org", "Saved version 2 of the consent text"),
        ("owner@example.org", "Changed the instructions"),
        ("editor@example.org", "Imported votes.csv"),
    ]


def test_the_ready_made_quiz_keeps_what_was_typed(study):
    page = tab(study, "screening").press("[name=example]", repeats=3, quiz="Mine?\n[x] Yes\n[ ] No")
    assert not Study.objects.get().quiz
    page.save()
    study.refresh_from_db()
    assert study.repeats == 3 and study.quiz.startswith("Mine?") and study.quiz.count("[x]") > 3
