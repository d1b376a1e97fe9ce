"""Everyone is who they say, and agrees to the researcher's own words."""

import pytest
from django.core import mail
from django.test import Client

from annotate import crowding, exclusions
from annotate.recruiting import channels
from ratings.publishing import versions
from ratings.publishing.models import Version
from studies.models import Role
from tests.annotate.test_sets import Ranker
from tests.recruiting.helpers import QUIZ, from_prolific, make_channel, page_of, person
from tests.support.installation import wait_for
from tests.support.pages import Page
from tests.support.studies import open_study, plan_rows, run_jobs, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


def in_the_browser_of(visitor, other):
    other.client = visitor.client
    return other


def from_address(link, address):
    visitor = Visitor(link)
    visitor.client.defaults["REMOTE_ADDR"] = address
    return visitor


def is_shut_out(stranger, owner):
    """Of every page and form of the annotator whom `owner` is."""
    finish = owner.filled("form[action$=finish]")[0]
    stranger.client.handler.enforce_csrf_checks = False
    tries = [("post", finish), ("post", f"{owner.address}skip"), ("get", finish.removesuffix("finish"))]
    statuses = {stranger.request(method, address, {"withdraw": 1}).status_code for method, address in tries}
    return statuses <= {403, 404} and not stranger.open().has("form#judgment")


@pytest.mark.parametrize("has_token", [True, False])
def test_an_id_alone_does_not_open_someone_s_work(study, fake, request, has_token):
    channel = request.getfixturevalue("channel") if has_token else make_channel(study, "prolific")
    for name in ("p1", "thief"):
        fake.add_submission(name)
    early = from_prolific(channel, "p1", "guess").open()  # before they have joined
    real = from_prolific(channel, "p1").start().judge()
    strangers = [
        from_prolific(channel, "p1", "guess"),
        from_prolific(channel, "p1", "sub-thief"),
        Visitor(f"/j/{channel.token}/?PROLIFIC_PID=p1"),
        Visitor(f"{channels.join_path(study)}?PROLIFIC_PID=p1&SESSION_ID=sub-p1"),
    ]
    assert all(is_shut_out(each, real) for each in [early, *(each.start() for each in strangers)])
    assert from_prolific(channel, "p1").open().address == real.address
    assert in_the_browser_of(real, Visitor(channels.join_path(study))).open().address == real.address


def test_a_second_submission_opens_their_work_but_an_outage_does_not(channel, fake):
    fake.add_submission("p1")
    real = from_prolific(channel, "p1").start()
    fake.add_submission("p1", name="second")
    fake.faults.append(("submissions", 503))
    assert from_prolific(channel, "p1", "second").open().has("#unknown")
    assert from_prolific(channel, "p1", "second").open().address == real.address


def test_claiming_an_id_first_gives_no_right_to_whoever_has_it_later(study, channel, fake):
    squatter = Visitor(f"{channels.join_path(study)}?PROLIFIC_PID=p1").start()
    exclusions.erase(person("p1"), "owner")
    fake.add_submission("p1")
    assert is_shut_out(squatter, from_prolific(channel, "p1").start())


def test_connect_needs_the_assignment_too(study):
    link = f"/j/{make_channel(study, 'connect').token}/?participantId=c1&assignmentId="
    real = Visitor(f"{link}a1").start()
    assert is_shut_out(Visitor(f"{link}a2").open(), real)
    assert Visitor(f"{link}a1").open().address == real.address


def test_two_ids_in_one_browser_keep_their_own_tabs():
    channel = make_channel(open_study(quiz=QUIZ, pairs_per_annotator=2), "prolific")
    first = from_prolific(channel, "p1").start()
    second = in_the_browser_of(first, from_prolific(channel, "p2")).start()
    second.send("#quiz", q0=1).judge_all()
    assert first.send("#quiz", q0=1).judge().stop().text("#code") == channel.codes["partial"]
    assert person("p1").pseudonym in first.text()
    assert second.open().text("#code") == channel.codes["complete"]
    first.send("form:has([name=withdraw])", withdraw=1)
    assert (person("p1").withdrew, person("p2").withdrew) == (True, False)


def test_the_researcher_s_words_are_shown_as_written_with_a_warning_and_a_preview(study):
    owner, home = signed_in(study), f"/studies/{study.slug}/"
    texts = {
        "consent": "Funded by Zephyrine. Write to <ethics@zephyrine.example>. [More](https://x.example)",
        "instructions": "Do not use Quokkatron. [No](javascript:alert(1)) <script>x</script> ![a](/b.png)",
        "content_warning": "Marmadillo swears.",
    }
    saved = Page(owner, f"{home}instructions/").save(**texts)
    assert "Marmadillo, Quokkatron, Zephyrine" in saved.text("#naming")
    quiz = Page(owner, f"{home}screening/").save(quiz="Who made Zephyrine?\n[x] Quokkatron\n[ ] Nobody")
    assert "Quokkatron, Zephyrine" in quiz.text("#naming")

    visitor, preview = Visitor(channels.join_path(study)).open(), Page(owner, f"{home}preview/way-in/")
    assert "Funded by Zephyrine" in visitor.text() and "[hidden]" not in visitor.text()
    links = [each["href"] for each in visitor.page.select("main a")]
    assert links == ["mailto:ethics@zephyrine.example", "https://x.example", "/b.png"]
    assert not visitor.has("main script, main img") and preview.text() == visitor.text("main")
    assert "Who made Zephyrine? Quokkatron" in visitor.start().text("#quiz")
    assert Page(owner, f"{home}preview/way-in/?quiz").text() == visitor.text("main")
    assert study.annotators.count() == 1


def test_a_change_of_line_breaks_is_a_new_consent_text_and_a_browser_s_own_are_not(study):
    page = Page(signed_in(study), f"/studies/{study.slug}/instructions/")
    page.save()
    assert study.consent.version == 1
    page.save(consent="One. Two.").save(consent="One.\r\n\r\nTwo.")
    assert (study.consent.version, study.consent.text) == (3, "One.\n\nTwo.")


def test_withdrawing_takes_reasons_down_and_tells_the_owner(study, settings):
    owner, link = signed_in(study), channels.join_path(study)
    leaver = Visitor(link).start()
    leaver.judge_all("a", reason="my own words")
    Visitor(link).start().judge_all("b", reason="words that stay")
    content = {"title": "Results", "description": "See [the paper](https://x.example).", "with_reasons": True}
    versions.start(study, publisher="owner", accept_unblinding=True, **content)
    run_jobs()
    public = Version.objects.get().path
    assert 'href="https://x.example"' in Client().get(public).text
    before = Client().get(f"{public}judgments.csv").text
    settings.EMAIL_HOST = "mail.example"
    form = leaver.filled("form:has([name=withdraw])", withdraw=1)
    for _ in range(2):
        leaver.go("post", *form)
    assert "my own words" in before
    assert Client().get(f"{public}judgments.csv").text == before.replace("my own words", "")
    assert Page(owner, f"/studies/{study.slug}/publishing/").has("#withdrawals")
    assert study.events.filter(text__contains="written reasons").count() == 1
    assert [each.to for each in wait_for(lambda: mail.outbox, "the mail")] == [["owner@example.org"]]


def test_one_address_holds_a_whole_study_only_while_nobody_else_wants_it():
    study = open_study(plan_rows(3), judgments_per_pair=1)
    link = channels.join_path(study)
    lab = [from_address(link, "192.0.2.1").start() for _ in range(10)]
    assert [each.has("form#judgment") for each in lab] == [True] * 9 + [False]
    others = [from_address(link, f"198.51.100.{number}").start() for number in range(8)]
    assert sum(each.has("form#judgment") for each in others) == 9 - crowding.HOLDS_KEPT
    assert lab[0].open().has("#waiting") and sum(study.pairs.values_list("taken", flat=True)) == 9


def test_a_burst_is_flagged_can_be_excluded_at_once_and_can_be_capped(study):
    link, editor = channels.join_path(study), signed_in(study, Role.EDITOR)
    from_address(link, "198.51.100.1").start().judge_all()
    for _ in range(crowding.FLAGGED_FROM):
        from_address(link, "192.0.2.1").start().judge_all()
    listing = Page(editor, f"/studies/{study.slug}/annotators/")
    assert "5 annotators joined from one network address" in listing.text("[data-burst]")
    assert "192.0.2.1" not in repr(list(study.annotators.values()))
    form = Page(editor, listing.soup.select_one("[data-burst] a")["href"])
    names = form.value("names")
    assert "Nobody here is called x" in form.press("main button", names=f"{names}\nx").text()
    assert "Excluded 5 annotators" in form.press("main button", names=names).text()
    assert study.judgments.counted().count() == 2 and not form.has("[data-burst]")

    Page(editor, page_of(channels.open_link(study))).save(most_per_address=5)
    assert "enough people from your network" in from_address(link, "192.0.2.1").open().text()
    assert from_address(link, "192.0.2.2").start().has("form#judgment")


def test_a_few_cookies_that_fill_a_study_are_flagged():
    study = open_study(plan_rows(1), judgments_per_pair=3)
    link = channels.join_path(study)
    for joined in range(3):
        assert bool(crowding.bursts(study)) == (joined > 1)
        from_address(link, "192.0.2.1").start().judge_all()
    assert [(each["people"], each["answered"]) for each in crowding.bursts(study)] == [(3, 9)]


def test_a_set_is_not_taken_from_someone_who_is_correcting_its_ranking():
    study = open_study(plan_rows(4), judgments_per_pair=1, set_size=3)
    link = channels.join_path(study)
    for _ in range(4):
        Ranker(link).start().until_ranking()
    assert from_address(link, "198.51.100.1").start().has("#waiting")
    assert study.assignments.filter(status="leased").count() == 4 and not study.judgments.exists()
