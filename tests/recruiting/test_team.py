"""Colleagues are invited by address, judge under their names, and settle what they disagree on."""

import json
import re

import pytest
from django.core import mail
from django.test import Client

from annotate import settling
from annotate.models import Annotator
from annotate.recruiting import channels
from ratings.publishing import versions
from sidewise.errors import InputError
from sidewise_site.api.tokens import issue
from studies import lifecycle
from studies.models import Invitation, Role, Study
from tests.importing.editing.helpers import invoke
from tests.recruiting.helpers import make_channel, page_of
from tests.support.pages import Page
from tests.support.studies import SYSTEMS, open_study, plan_rows, settled_page, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

INVITE = "#invite button.primary"


@pytest.fixture
def study(settings):
    settings.EMAIL_HOST = "mail.example"
    return open_study(plan_rows(1, SYSTEMS[:2]), judgments_per_pair=3)


def team_page(study, role=Role.OWNER):
    return Page(signed_in(study, role), f"/studies/{study.slug}/members/")


def invited(study, address):
    team_page(study).press(INVITE, email=address)
    return Visitor(re.search(r"/j/\S+", mail.outbox[-1].body)[0])


def as_member(study, role):
    visitor = Visitor(f"/studies/{study.slug}/judge/")
    visitor.client = signed_in(study, role)
    return visitor


def pair_page(study, role=Role.OWNER):
    return Page(signed_in(study, role), f"/studies/{study.slug}/pairs/{study.pairs.get().pk}/")


def test_a_colleague_is_named_to_editors_and_a_pseudonym_to_everyone_else(study):
    ada = invited(study, "Ada <Ada@example.org>").open()
    assert study.name not in mail.outbox[0].body and "18 or older" not in ada.text()
    ada.start().judge()
    person = Annotator.objects.get()
    assert (person.label, person.consent, person.could_see_systems) == ("ada@example.org", None, False)
    for path in (
        "annotators/",
        f"annotators/{person.pseudonym}/",
        f"pairs/{study.pairs.get().pk}/",
        "members/",
    ):
        for role in (Role.VIEWER, Role.EDITOR):
            text = settled_page(signed_in(study, role), f"/studies/{study.slug}/{path}").text
            assert ("ada@" in text) == (role == Role.EDITOR), path
    assert "ada@" not in invoke("export", study.slug).stdout


def test_addresses_are_read_as_people_paste_them_and_a_bad_one_invites_nobody(study):
    page = team_page(study).press(
        INVITE, email="a@example.org, B@example.org;\n\nc@example.org,\na@example.org"
    )
    assert [each.to for each in mail.outbox] == [[f"{name}@example.org"] for name in "abc"]
    assert "is not an address" in page.press(INVITE, email="d@example.org\ne").text()
    assert Annotator.objects.count() == 3


def test_only_an_owner_invites_members(study):
    sent = {"email": "a@example.org", "role": Role.OWNER}
    assert signed_in(study, Role.EDITOR).post(f"/studies/{study.slug}/members/", sent).status_code == 403


def test_a_revoked_link_and_its_browsers_stop_working_and_a_new_one_is_the_same_person(study):
    ada = invited(study, "ada@example.org").start()
    team_page(study).press("#progress button.danger")
    assert ada.judge().response.status_code == 404 and ada.open().response.status_code == 403
    invited(study, "ada@example.org").open().judge()
    assert Annotator.objects.get().answers == 1


def test_a_member_judges_signed_in_is_not_blind_and_stops_when_removed(study):
    viewer = as_member(study, Role.VIEWER).start().judge()
    assert Annotator.objects.get().could_see_systems
    lifecycle.set_status(study, "closed")
    version = versions.publish_now(study, "owner", title="Results")
    assert "were not blind" in json.dumps(type(version).objects.get(pk=version.pk).findings)
    member = study.members.get(role=Role.VIEWER)
    team_page(study).press(f"[action$='/members/{member.pk}/'] [name=remove]")
    assert viewer.request("get", viewer.response.request["PATH_INFO"]).status_code == 403


def test_only_those_with_work_left_are_reminded(study):
    invited(study, "done@example.org").start().judge()
    invited(study, "behind@example.org")
    page = team_page(study).press("#progress .heading button")
    assert [each.to for each in mail.outbox[2:]] == [["behind@example.org"]] and "Reminded" in page.text()
    assert Visitor(re.search(r"/j/\S+", mail.outbox[-1].body)[0]).start().has("form#judgment")


def test_votes_are_turned_to_match_the_page(study):
    for name in "ab":
        visitor = invited(study, f"{name}@example.org").start()
        side = visitor.better_side()
        visitor.judge(reason=f"See [{side.upper()} step 6] <b>", **{f"{side}_focus": 5})
    votes = settling.votes_on(study.pairs.get())
    assert {vote.swapped for vote in votes} == {False, True}
    [(winner, reason, scores)] = {(vote.winner, vote.reason, tuple(vote.scores)) for vote in votes}
    assert f'data-cites="{winner}"' in reason and f"[{winner.upper()} step 6]</a> &lt;b&gt;" in reason
    assert ("Focus", *((5, 1) if winner == "a" else (1, 5))) in scores


def test_an_agreed_answer_changes_no_vote_and_becomes_a_gold_pair(study):
    invited(study, "ada@example.org").start().judge()
    exported = invoke("export", study.slug).stdout
    page = pair_page(study, Role.VIEWER).press("#comments button", text="See [B result]")
    assert page.has("#comments [data-cites=b]")
    assert not page.press("#agreed [value=b]", text="It checks first.").has("[value=gold]")
    pair_page(study).press("#agreed [value=gold]")
    assert list(study.known_pairs.values_list("purpose", "winner", "feedback")) == [
        ("gold", "b", "It checks first.")
    ]
    pair_page(study).press("#agreed [value=a]")
    assert study.known_pairs.get().winner == "a" and invoke("export", study.slug).stdout == exported


def test_nobody_reads_the_votes_on_a_pair_and_then_judges_it(study):
    for name, winner in (("a", "a"), ("b", "tie")):
        invited(study, f"{name}@example.org").start().judge(winner, reason="A telling reason")
    other = Annotator.objects.first().pseudonym
    assert "A telling reason" in pair_page(study, Role.VIEWER).text()
    assert not as_member(study, Role.VIEWER).start().has("form#judgment")

    editor = as_member(study, Role.EDITOR).start()
    paths = (f"pairs/{study.pairs.get().pk}/", "judgments/", f"annotators/{other}/", "judgments/?download=1")

    def shown():
        pages = (editor.client.get(f"/studies/{study.slug}/{path}") for path in paths)
        return {b"A telling reason" in page.getvalue() for page in pages}

    assert shown() == {False}
    editor.judge()
    assert shown() == {True}


@pytest.mark.parametrize("address", ["192.0.2.1", "127.0.0.1", "::1"])
def test_one_person_cannot_be_published_as_a_crowd(study, address):
    for _ in range(3):
        visitor = Visitor(channels.join_path(study))
        visitor.client.defaults["REMOTE_ADDR"] = address
        visitor.start().judge()
    lifecycle.set_status(study, "closed")
    is_flagged = address == "192.0.2.1"
    assert ("shared_address" in invoke("annotators", study.slug, "--json").stdout) == is_flagged
    token = issue(signed_in(study) and study.members.get().user, "tests")
    listed = Client(headers={"Authorization": f"Bearer {token}"}).get(
        f"/api/v1/studies/{study.slug}/annotators/"
    )
    assert {each["shares_address"] for each in listed.json()["results"]} == {is_flagged}
    if is_flagged:
        with pytest.raises(InputError, match="may not be distinct"):
            versions.publish_now(study, "owner", title="Results")
        assert "Confirmed 3" in invoke("confirm-distinct", study.slug).stdout
    assert versions.publish_now(study, "owner", title="Results").number == 1


def twice(page, selector, **typed):
    before = page.soup, page.location
    page.press(selector, **typed)
    page.soup, page.location = before
    return page.press(selector, **typed)


def test_a_form_that_is_sent_twice_is_handled_once(study):
    twice(Page(signed_in(study), "/studies/"), "main button.primary", name="New")
    assert Study.objects.filter(name="New").count() == 1
    twice(team_page(study), INVITE, email="a@example.org", role=Role.EDITOR)
    assert Invitation.objects.count() == len(mail.outbox) == 1
    links = make_channel(study, "invitation")
    twice(Page(signed_in(study), page_of(links)), "[action$='invite/'] button", names="Ada")
    assert links.annotators.count() == 1
    page = twice(
        Page(signed_in(study), f"/studies/{study.slug}/rubric/"), "main button.primary", mode="winner"
    )
    assert "Nothing was saved" not in page.text() and study.rubric.mode == "winner"


def test_a_script_that_sends_its_cookies_token_is_never_taken_for_a_double_click(study):
    client = signed_in(study)
    client.get("/studies/")
    for _ in range(2):
        client.post(
            "/studies/", {"name": "New", "csrfmiddlewaretoken": client.cookies["sidewise_csrf"].value}
        )
    assert Study.objects.filter(name="New").count() == 2


def test_a_member_who_has_read_a_reason_in_a_list_is_not_given_its_pair(study):
    invited(study, "ada@example.org").start().judge(reason="A telling reason")
    assert "A telling reason" in signed_in(study, Role.EDITOR).get(f"/studies/{study.slug}/judgments/").text
    assert not as_member(study, Role.EDITOR).start().has("form#judgment")
