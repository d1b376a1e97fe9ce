"""Who may do what, for every route there is."""

import re
from copy import deepcopy

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from annotate.models import Annotator, Payment
from annotate.recruiting import channels
from model_judges.models import Judge
from ratings.publishing import versions
from ratings.publishing.models import Version
from studies import accounts
from studies.models import Role, Study
from tests.support.studies import import_rows, open_study, run_jobs, run_rows, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

PEOPLE = ("anonymous", "annotator", "outsider", "viewer", "editor", "owner")
ANYONE, ACCOUNT, VIEWER, EDITOR, OWNER = PEOPLE, PEOPLE[2:], PEOPLE[3:], PEOPLE[4:], PEOPLE[5:]
HOLDER = ("annotator",)


def each(names, **allowed):
    return dict.fromkeys(names.split(), allowed)


ROUTES = {
    **each(
        "health published published-results published-version published-file api-schema api-docs", get=ANYONE
    ),
    **each("sign-in invitation join forgotten-password reset-password", get=ANYONE, post=ANYONE),
    **each("judge skip renew answer-quiz finish", post=HOLDER),
    **each("assignment-media assignment-text assignment-search own-page", get=HOLDER),
    **each("revise", post=HOLDER),
    **each("preview-way-in evidence", get=VIEWER),
    **each("compare grid run-beside api-compare", get=VIEWER),
    **each("systems", get=VIEWER, post=EDITOR),
    **each("tag-scenarios apply-preset restore-rubric", post=EDITOR),
    **each("api-setup", get=VIEWER, put=EDITOR),
    **each("exclude-many", get=EDITOR, post=EDITOR),
    **each("note-paid revoke-invitation prolific-export confirm-distinct api-confirm-distinct", post=OWNER),
    **each("home", get=ACCOUNT),
    **each("sign-out", post=ANYONE),
    **each("studies tokens api-studies", get=ACCOUNT, post=ACCOUNT),
    **each("demo-dashboard api-unknown", get=()),
    **each("dashboard why agreement disputed annotators activity preview export runs", get=VIEWER),
    **each(
        "scenarios scenario candidate candidate-media preview-version static-site model-judge", get=VIEWER
    ),
    **each("candidate-text candidate-search", get=VIEWER),
    **each("settings instructions rubric screening imports import recruiting", get=VIEWER, post=EDITOR),
    **each("pair annotator run judges planner", get=VIEWER, post=EDITOR),
    **each("status retry-jobs drop-broken-media invite-annotators stop-judge", post=EDITOR),
    **each("judge-by-outcome change-judge", post=EDITOR),
    **each("export-verdicts judge-differences guard-predictions", get=VIEWER),
    **each("resume-judge generate guard model-run", get=VIEWER, post=EDITOR),
    **each("channel", get=EDITOR, post=OWNER),  # one that pays
    **each("publishing", get=VIEWER, post=OWNER),
    **each("members", get=VIEWER, post=EDITOR),
    **each("judge-as-member", get=VIEWER),
    **each("settle-pair", post=VIEWER),
    **each("remind revoke-link", post=EDITOR),
    **each(
        "change-member decide-version prolific-draft prolific-transition prolific-review settle-bonus",
        post=OWNER,
    ),
    **each("archive", get=OWNER),
    **each("undo-import edit-scenario edit-candidate", get=EDITOR, post=EDITOR),
    **each("withdraw-import withdraw-scenario withdraw-candidate", post=EDITOR),
    **each("rename-study delete-study", get=OWNER, post=OWNER),
    **each("api-import api-scenarios api-candidates api-candidate api-judgments api-annotators", get=VIEWER),
    **each("api-leaderboards api-agreement api-analysis api-step-labels", get=VIEWER),
    **each("api-study", get=VIEWER, patch=EDITOR),
    **each("api-imports", get=VIEWER, post=EDITOR),
    **each("api-exclusion", put=EDITOR, delete=EDITOR),
    **each("api-publications", get=VIEWER, post=OWNER),
    **each("api-publication", get=VIEWER, delete=OWNER),
}


def all_routes(patterns=None, arguments=()):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        names = (*arguments, *pattern.pattern.regex.groupindex)
        if isinstance(pattern, URLResolver):
            yield from all_routes(pattern.url_patterns, names)
        else:
            yield pattern.name, names


def test_every_route_is_in_the_table():
    assert {name for name, _ in all_routes()} == set(ROUTES)


def test_each_route_admits_exactly_those_in_the_table(tmp_path):
    rows = run_rows(tmp_path, steps=1, scenarios=2)
    for row in rows:
        row["steps"][0]["observation"] = "Long enough to be fetched. " * 20
    study, steps = open_study(rows, tmp_path), import_rows(Study(name="Steps", kind="steps"), rows, tmp_path)
    annotator = Visitor(channels.join_path(study)).start().judge("a")
    annotator.client.handler.enforce_csrf_checks = False
    clients = {"anonymous": Client(), "annotator": annotator.client}
    clients["outsider"] = signed_in(open_study(rows, tmp_path, name="Another"), name="outsider@example.org")
    for role in Role:
        signed_in(steps, role)
        clients[role.label.lower()] = signed_in(study, role)

    paid, invited = (channels.create_channel(study, kind, kind) for kind in ("prolific", "invitation"))
    study.channels.filter(pk=paid.pk).update(secret="token")
    versions.start(study, publisher="owner", accept_unblinding=True, title="Results")
    run_jobs()
    version = Version.objects.get()
    model = Annotator.objects.create(study=study, identity="model:m", is_model=True)
    values = {
        **dict.fromkeys(("slug", "study"), study.slug),
        "token": channels.open_link(study).token,
        "assignment_token": annotator.address.split("/")[-2],
        "edition": annotator.page.select_one("[data-texts]")["data-texts"].split("/")[-2],
        **{"side": "a", "index": 0, "variant": "light", "name": "index.html", "number": 1, "version": 1},
        **{
            f"{name}_id": getattr(study, f"{name}s").first().pk
            for name in ("scenario", "candidate", "pair", "member", "import")
        },
        "channel_id": paid.pk,
        "run_id": study.model_runs.create(kind="guard", model="m").pk,
        "judge_id": Judge.objects.create(study=study, annotator=model, kind="rubric", model="m").pk,
        "pseudonym": study.annotators.first().pseudonym,
        **{"version_id": version.pk, "address": version.publication.address},
    }
    special = {
        "invitation": {"token": accounts.invite(study, Role.VIEWER)},
        "reset-password": {"uidb64": "MQ"},
        "revoke-invitation": {"invitation_id": 1},
        "revise": {"assignment_token": study.assignments.get(status="answered").token},
        "revoke-link": {"pseudonym": channels.invite(invited, "Ada").pseudonym},
        "invite-annotators": {"channel_id": invited.pk},
        **each("run runs", slug=steps.slug, candidate_id=steps.candidates.first().pk),
        "api-import": {"pk": values["import_id"]},
        "api-candidate": {"pk": values["candidate_id"]},
        "api-publication": {"pk": version.pk},
    }
    data = {"settle-bonus": {"bonus": Payment.objects.create(channel=paid, cents=1).pk}}

    def is_admitted(client, method, address, sent):
        cookies = deepcopy(client.cookies)
        with transaction.atomic():
            response = getattr(client, method)(address, sent)
            transaction.set_rollback(True)
        client.cookies = cookies
        assert response.status_code < 500 and response.status_code != 405, address
        location = response.headers.get("Location", "")
        if address == "/":
            return is_admitted(client, method, location, sent)
        return response.status_code not in (401, 403, 404) and not re.match(r"/sign-in/\?next=", location)

    wrong = []
    for name, arguments in all_routes():
        given = values | special.get(name, {}) | ({"number": 0} if "assignment_token" in arguments else {})
        address = reverse(name, kwargs={key: given[key] for key in arguments})
        for method, allowed in ROUTES[name].items():
            admitted = tuple(
                who for who in PEOPLE if is_admitted(clients[who], method, address, data.get(name))
            )
            if admitted != allowed:
                wrong.append((name, method, admitted))
    assert not wrong
