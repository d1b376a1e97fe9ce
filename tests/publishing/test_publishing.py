"""Publications, exports and archives."""

import csv
import io
import json
import re
import shlex
import zipfile
from importlib import import_module
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from django.test import Client
from markdown_it import MarkdownIt

import sidewise
from annotate import exclusions
from annotate.models import Annotator
from annotate.recruiting.channels import join_path
from ratings import results
from ratings.publishing import exports, versions
from ratings.publishing.models import Version
from sidewise.errors import InputError
from sidewise_site.archives import packing as archive
from sidewise_site.archives.unpacking import unpack
from sidewise_site.cli import main
from studies import lifecycle, media
from studies.models import Study
from tests.support.studies import SYSTEMS, open_study, plan_rows, run_jobs, run_rows, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

AWKWARD = ("=1+1", "<b>x</b>", "a_b & 50%")


def judge(study, name, winner=None, **values):
    return Visitor(f"{join_path(study)}?PROLIFIC_PID={name}").start().judge_all(winner, **values)


def judged(rows=None, **settings):
    study = open_study(rows or plan_rows(4, step_limits=(15, 50)), **settings)
    judge(study, "PID-careful", reason="@words of the careful one", a_focus="5")
    judge(study, "PID-lazy", "a", reason="words of the lazy one")
    return study


def publish(study, **content):
    version = versions.start(study, publisher="owner", accept_unblinding=True, title="Results", **content)
    run_jobs()
    return Version.objects.get(pk=version.pk)


def public(version, name=""):
    return Client().get(version.path + name)


def exported(study, name):
    return b"".join(exports.export(study, name)).decode()


def numbers(boards):
    return [(board["slice"], board["ratings"], board["gaps"]) for board in boards]


def test_the_printed_command_gives_the_published_numbers_whatever_happens_later(tmp_path, monkeypatch):
    study = judged()
    on_dashboard = [each.load().to_dict() for each in results.fresh(study, results.BOARDS).leaderboards.all()]
    version = publish(study, with_reasons=True)
    page = public(version).content
    monkeypatch.chdir(tmp_path)

    def recomputed():
        (tmp_path / "judgments.csv").write_bytes(public(version, "judgments.csv").content)
        _, *arguments = shlex.split(BeautifulSoup(page, "html.parser").select_one("#command").text)
        return numbers(json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)["leaderboards"])

    published = numbers(public(version, "results.json").json()["leaderboards"])
    assert len(published) == 9 and recomputed() == published == numbers(on_dashboard)

    judge(study, "later", "b")
    exclusions.exclude(Annotator.objects.get(identity="prolific:PID-lazy"), "Always A", "owner")
    second = publish(study)
    assert recomputed() == published and public(version).content == page
    assert "24 answers from 1 annotator who was excluded" in second.findings["methods"]
    assert Client().get(f"/p/{version.publication.address}/").url == second.path


def test_a_draft_is_private_warns_of_unblinding_and_can_be_published_and_withdrawn():
    study = judged(plan_rows(2))
    owner, home = signed_in(study), f"/studies/{study.slug}/publishing/"
    owner.post(home, {"title": "Results", "authors": "The lab; A & B"})
    run_jobs()
    draft = Version.objects.get()
    assert Client().get(f"/p/{draft.publication.address}/").status_code == 404
    assert r"author = {The lab and A \&amp; B}" in owner.get(f"{home}{draft.pk}/preview/index.html").text
    assert "still collecting" in owner.post(f"{home}{draft.pk}/decide", follow=True).text
    assert Version.objects.get().number is None

    owner.post(f"{home}{draft.pk}/decide", {"accept_unblinding": "on"})
    version = Version.objects.get()
    assert "Interim" in public(version).text and public(version).text.count("<script") == 1
    assert "X-Frame-Options" not in public(version, "board-1.html").headers
    owner.post(f"{home}{draft.pk}/decide", {"withdraw": ""})
    assert {public(version, name).status_code for name in ("", "judgments.csv", "board-1.svg")} == {410}


@pytest.mark.parametrize("leave", [exclusions.withdraw, lambda person: exclusions.erase(person, "owner")])
def test_a_draft_cannot_go_out_with_the_votes_of_someone_who_has_left_since(leave):
    study = judged(plan_rows(1))
    draft = versions.start(study, title="Results")
    run_jobs()
    leave(Annotator.objects.get(identity="prolific:PID-lazy"))
    with pytest.raises(InputError, match="Make a new draft"):
        versions.publish(draft, "owner", accept_unblinding=True)
    assert publish(study).findings["annotators"] == 1


def test_the_events_of_the_first_release_get_their_kinds():
    study = open_study(plan_rows(1))
    for text in ("Excluded anon-1: said\nthis", "Erased anon-2", "Erased the instructions"):
        study.events.create(actor="owner", text=text)
    import_module("studies.migrations.0004_update_earlier_rows").update_events(study.events.all())
    assert list(study.events.filter(actor="owner").order_by("pk").values_list("kind", "pseudonym")) == [
        *(("exclusion", "anon-1"), ("erasure", "anon-2"), ("other", ""))
    ]


def test_the_order_of_published_rows_does_not_tell_who_came_first():
    study = judged(plan_rows(1))
    for name, pseudonym in (("PID-careful", "anon-2"), ("PID-lazy", "anon-1")):
        Annotator.objects.filter(identity=f"prolific:{name}").update(pseudonym=pseudonym)
    rows = csv.DictReader(io.StringIO(public(publish(study, with_reasons=True), "judgments.csv").text))
    assert [(row["annotator"], "lazy" in row["reason"]) for row in rows] == [
        *[("annotator-1", True)] * 3,
        *[("annotator-2", False)] * 3,
    ]


def test_there_is_nothing_to_publish_without_judgments():
    assert publish(open_study()).error == "There is nothing to publish yet."


def test_words_and_candidates_are_public_only_by_choice_and_identities_never():
    study = judged(plan_rows(2))
    plain, open_handed = publish(study), publish(study, with_reasons=True, with_runs=True)

    def everything(version):
        return "".join(
            public(version, name).text
            for name in ("", "system-1.html", "pair-1.html", "judgments.csv", "results.json")
        )

    assert "words of" not in everything(plain) and "A plan of quality" not in everything(plain)
    assert "'@words of the careful" in everything(open_handed) and "A plan of quality" in everything(
        open_handed
    )
    assert not re.search("PID-|anon-|created_at", everything(open_handed))

    exclusions.erase(Annotator.objects.get(identity="prolific:PID-careful"), "owner")
    assert "careful one" not in everything(open_handed) and "lazy one" in everything(open_handed)
    assert public(open_handed, "judgments.csv").text.count("annotator-") == 12


def test_awkward_names_stay_text_everywhere(tmp_path):
    study = judged(plan_rows(2, AWKWARD))
    version = publish(study)

    def names_in(html, selector):
        cells = BeautifulSoup(html, "html.parser").select(selector)
        return {each.text.strip().removesuffix(" (provisional)") for each in cells}  # the sides are random

    assert names_in(public(version).text, ".ratings tbody th a") == set(AWKWARD)
    markdown = MarkdownIt("commonmark").enable("table").render(public(version, "board-1.md").text)
    assert names_in(markdown, "td:nth-child(2)") == set(AWKWARD) and "<b>" not in markdown
    assert not ElementTree.fromstring(public(version, "board-1.svg").content).findall(".//{*}b")
    latex = public(version, "board-1.tex").text
    assert r"a\_b \& 50\%" in latex and r"\textless{}b\textgreater{}x" in latex and r"95\% interval" in latex
    for table in (
        public(version, "board-1.csv").text,
        public(version, "judgments.csv").text,
        exported(study, "csv"),
    ):
        cells = {cell for row in csv.reader(io.StringIO(table)) for cell in row}
        assert "'=1+1" in cells and not any(cell.startswith(("=", "@")) for cell in cells)

    for name, suffix in (("csv", "csv"), ("jsonl", "jsonl"), ("arena", "jsonl")):
        (path := tmp_path / f"back.{suffix}").write_text(exported(study, name), newline="")
        assert (
            sidewise.rate(path, **version.findings["look"])[0].ratings
            == version.findings["leaderboards"][0]["ratings"]
        )


def test_preferences_are_the_decided_judgments_in_trls_shape():
    study = open_study(plan_rows(1), offer_both_bad=True)
    judge(study, "one")
    judge(study, "two", "both_bad")
    rows = [json.loads(line) for line in exported(study, "preferences").splitlines()]
    assert len(rows) == 3 and rows[0]["prompt"].startswith("Situation number 0")
    for row in rows:
        assert re.search(r"quality (\d)", row["chosen"])[1] > re.search(r"quality (\d)", row["rejected"])[1]
    assert exported(study, "arena").count("tie (bothbad)") == 3
    with pytest.raises(InputError, match="can be exported as"):
        exported(study, "misactbench")


def test_a_preference_needs_two_texts_that_differ():
    study = open_study(
        [row | {"plan": "Both of quality 1."} for row in plan_rows(1, SYSTEMS[:2])], judge_identical=True
    )
    judge(study, "one", "a")
    assert study.judgments.exclude(winner="tie").exists() and exported(study, "preferences") == ""


def packed(study, path, **options):
    with path.open("wb") as file:
        archive.pack(study, file, **options)
    return path


def test_an_unpacked_study_has_the_same_judgments_media_and_boards_and_can_go_on(tmp_path):
    study = open_study(run_rows(tmp_path, steps=2, systems=SYSTEMS, scenarios=2), tmp_path)
    for name, winner in (("PID-1", "a"), ("PID-2", "b"), ("PID-3", "tie")):
        judge(study, name, winner)
    exclusions.exclude(Annotator.objects.get(identity="prolific:PID-3"), "Ties", "owner")
    study.channels.update(secret="PID-token")
    version = publish(study, with_reasons=True)
    path = packed(study, tmp_path / "study.zip")
    with zipfile.ZipFile(path) as opened:
        contents = b"".join(map(opened.read, opened.namelist()))
    assert b"PID-" not in contents and study.channels.get().token.encode() not in contents

    with pytest.raises(InputError, match="already a study called"):
        unpack(path)
    copy = unpack(path, "Copy")

    def held(each):
        boards = [board.load().to_dict() for board in results.fresh(each, results.BOARDS).leaderboards.all()]
        screens = [
            [media.open_media(each.media.get(pk=pk), "light").read() for pk in run.content.media_ids]
            for run in each.candidates.order_by("pk")
        ]
        return exported(each, "csv"), boards, screens, each.created_at

    assert held(copy) == held(study) and copy.status == Study.Status.PAUSED
    assert Version.objects.get(publication__study=copy).findings == version.findings
    lifecycle.set_status(copy, Study.Status.OPEN)
    assert judge(copy, "PID-4", "a") == 6
    assert copy.judgments.values("pair").distinct().count() == 6


@pytest.mark.parametrize(
    ("member", "change", "cause"),
    [
        ("manifest.json", lambda text: text.replace('"version": 2', '"version": 3'), "newer Sidewise"),
        ("manifest.json", lambda text: "[]", "not a study archive"),
        ("studies.pair.jsonl", lambda text: text + "{\n", r"pair\.jsonl, row 4"),
        (
            "manifest.json",
            lambda text: text.replace('"version": 2', '"version": 1e999'),
            "not a study archive",
        ),
        (
            "studies.pair.jsonl",
            lambda text: re.sub(r'"first_id": \d+', '"first_id": 0', text, count=1),
            "row 1",
        ),
        ("studies.system.jsonl", lambda text: "", r"candidate\.jsonl, row 1"),
        ("studies.system.jsonl", lambda text: text * 2, "cannot be stored"),
    ],
)
def test_a_damaged_archive_is_refused_and_nothing_is_stored(tmp_path, member, change, cause):
    whole, damaged = packed(open_study(plan_rows(1)), tmp_path / "whole.zip"), tmp_path / "damaged.zip"
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(damaged, "w") as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name).decode()) if name == member else source.read(name))
    with pytest.raises(InputError, match=cause):
        unpack(damaged, "Copy")
    assert Study.objects.count() == 1
