from datetime import timedelta

from django.utils import timezone

from annotate.models import Annotator, Channel
from annotate.recruiting import channels, prolific_study, prolific_submissions
from annotate.recruiting.pay import payroll
from studies import jobs
from studies.models import Job
from tests.support.fake_services import TOKEN
from tests.support.pages import Page
from tests.support.studies import signed_in
from tests.support.visitor import Visitor

QUIZ = "Is it so?\n[ ] No\n[x] Yes"  # a visitor's first choice fails it


class Clock:
    """It stands still until it is moved."""

    def __init__(self):
        self.moment = timezone.now() + timedelta(hours=1)  # ahead of what models' defaults stamp

    def now(self):
        return self.moment

    def move(self, **length):
        self.moment += timedelta(**length)


def make_channel(study, kind, **values):
    made = channels.create_channel(study, kind, kind)
    Channel.objects.filter(pk=made.pk).update(**values)
    return study.channels.get(pk=made.pk)


def drafted(study, reward_cents=150, **listing):
    """For ten minutes, so by default it pays 0.15 a minute."""
    made = make_channel(study, "prolific", secret=TOKEN, reward_cents=reward_cents, minutes=10)
    listing = {"title": "Compare", "description": "Two agents", "places": 20, **listing}
    prolific_study.draft(made, "https://lab.example.org", actor="owner", **listing)
    return made


def page_of(channel):
    return f"/studies/{channel.study.slug}/recruiting/{channel.pk}/"


def owners_page(channel):
    return Page(signed_in(channel.study), page_of(channel))


def from_prolific(channel, name, submission=None):
    submission = submission or f"sub-{name}"
    return Visitor(f"/j/{channel.token}/?PROLIFIC_PID={name}&STUDY_ID=study1&SESSION_ID={submission}")


def person(name):
    return Annotator.objects.get(identity__endswith=f":{name}")


def account(channel, name):
    accounts = payroll(Channel.objects.get(pk=channel.pk)).accounts
    return next(each for each in accounts if each.annotator.platform_id == name)


def pay_suggested(page):
    """As an owner does, through the confirmation."""
    page.press("button[name=bonus]")
    return page.press("button[name=bonus]") if page.has("[name=order]") else page


def retry_jobs():
    """Those that call a service, until each is done or has failed."""
    prolific_submissions.enqueue_following()
    for _ in range(jobs.MAX_ATTEMPTS):
        waiting = Job.objects.filter(queue="services", status=Job.Status.QUEUED)
        waiting.update(due_at=timezone.now())
        for job_id in list(waiting.values_list("pk", flat=True)):
            jobs.run(job_id)
