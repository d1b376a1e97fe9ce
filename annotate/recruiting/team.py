"""A study's team: colleagues who judge under their own names, through a personal link or as members."""

from __future__ import annotations

from typing import NamedTuple

from django.urls import reverse
from django.utils import timezone

from annotate import leasing, quiz, services
from annotate.models import Annotator, Channel, Claim
from annotate.recruiting import channels
from sidewise.wording import count_of
from studies import audit, mail, throttling
from studies.kinds import kind_of
from studies.locking import study_lock
from studies.models import Member, Study


class Colleague(NamedTuple):
    annotator: Annotator
    left: int  # how many answers the study could still take from them


def channel_of(study: Study) -> Channel:
    with study_lock(study.pk):
        if channel := study.channels.filter(kind=services.TEAM).first():
            return channel
        name = "Team (by address)" if study.channels.filter(name="Team").exists() else "Team"
        return channels.create_channel(study, services.TEAM, name)


def add(study: Study, address: str) -> Annotator:
    """Get or create the annotator of an email address, whether they come by link or as a member."""
    annotator = channels.invite(channel_of(study), address.lower())
    note_membership(annotator)
    return annotator


def note_membership(annotator: Annotator) -> None:
    """Mark a colleague as not blind if they are a member, since members see the systems' names."""
    members = Member.objects.filter(study=annotator.study_id, user__username=annotator.label)
    if not annotator.could_see_systems and members.exists():
        annotator.could_see_systems = True
        annotator.save(update_fields=["could_see_systems"])


def remove(study: Study, address: str, actor: str) -> None:
    """Stop a former member from judging. Their answers still count."""
    for annotator in study.annotators.in_team().filter(label=address):
        channels.revoke(annotator, actor)


def progress(study: Study) -> list[Colleague]:
    """Each colleague with their work left, those with most first."""
    team = study.annotators.in_team().select_related("channel").order_by("label")
    return sorted((Colleague(each, _work_left(study, each)) for each in team), key=lambda each: -each.left)


def _work_left(study: Study, annotator: Annotator) -> int:
    if annotator.is_revoked or annotator.excluded_at or quiz.is_screened_out(study, annotator):
        return 0
    if study.status == Study.Status.CLOSED:
        return 0
    held = annotator.claims.filter(status=Claim.Status.LEASED).count()
    met = annotator.claims.exclude(status=Claim.Status.EXPIRED).values("pair")
    wanted = study.pairs.filter(due__isnull=False).exclude(pk__in=met).exclude(pk__in=annotator.pairs_read())
    left = held + wanted.count() + study.unplanned_pairs
    return (
        min(left, max(0, study.pairs_per_annotator - annotator.answers))
        if study.pairs_per_annotator
        else left
    )


def link_of(annotator: Annotator, site: str) -> str:
    assert annotator.channel
    return site + channels.invitation_path(annotator.channel, annotator)


def may_mail(sender: Member) -> bool:
    limit = throttling.Limit(("invite", sender.user_id), throttling.MAX_INVITATION_MAILS)
    return mail.is_set_up() and throttling.count_try(limit)


def mail_link(annotator: Annotator, sender: Member, site: str) -> bool:
    """Mail a colleague their link. It leaves out the study's name, which may give the systems away."""
    study = sender.study
    text = f"{sender.name} asks for your help with a study: {kind_of(study).title(study)}.\n\n"
    text += f"{link_of(annotator, site)}\n\nThe link is yours alone, and works whenever the study is open."
    return may_mail(sender) and mail.send(annotator.label, "Please judge in a study on Sidewise", text)


def remind(sender: Member, site: str) -> tuple[list[str], list[str]]:
    """Mail everyone who has work left. Returns the addresses that were mailed, and those that were not."""
    study, mailed, failed = sender.study, list[str](), list[str]()
    with study_lock(study.pk):
        leasing.release_expired(study.pk)
    members = set(study.members.values_list("user__username", flat=True))
    for annotator, left in progress(study):
        if not left or annotator.label == sender.name:
            continue
        is_member = annotator.label in members
        link = site + reverse("judge-as-member", args=[study.slug]) if is_member else link_of(annotator, site)
        text = f"{sender.name} reminds you of a study, in which you have up to {left:,} left to do."
        is_sent = may_mail(sender) and mail.send(
            annotator.label, "A reminder from Sidewise", f"{text}\n\n{link}"
        )
        (mailed if is_sent else failed).append(annotator.label)
        if is_sent:
            Annotator.objects.filter(pk=annotator.pk).update(reminded_at=timezone.now())
    if mailed:
        audit.record(study, sender.name, f"Reminded {count_of(len(mailed), 'annotator')}")
    return mailed, failed
