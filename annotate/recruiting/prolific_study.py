"""A channel's study on Prolific: drafting it, its terms, and publishing, pausing and stopping it."""

from __future__ import annotations

from typing import Any, NamedTuple

from django.utils.html import linebreaks

from annotate.models import Channel, Completion
from annotate.recruiting import channels
from annotate.recruiting.prolific_client import Json, Prolific, ProlificError, Refused
from sidewise.errors import InputError
from sidewise.wording import money
from studies import audit, jobs, lifecycle
from studies.locking import study_lock
from studies.models import Study

PAUSE_JOB = "pause on Prolific"
DRAFT = "UNPUBLISHED"
ACTIONS = {"PUBLISH": "Published", "PAUSE": "Paused", "START": "Resumed", "STOP": "Stopped"}
TERMS = {"reward_cents": "reward", "minutes": "estimated_completion_time"}  # our name, and Prolific's

_SCREEN_OUT = "FIXED_SCREEN_OUT_PAYMENT"
_REVIEW: Json = {"action": "MANUALLY_REVIEW"}
# No code rejects anyone, and those who worked are never asked to return their submission.
_CODES: dict[str, tuple[str, Json]] = {
    Completion.COMPLETE: ("COMPLETED", _REVIEW),
    Completion.PARTIAL: ("OTHER", _REVIEW),
    Completion.SCREENED_OUT: ("OTHER", _REVIEW),
    Completion.DECLINED: (
        "NO_CONSENT",
        {"action": "REQUEST_RETURN", "return_reason": "You did not give consent."},
    ),
    Completion.NO_WORK: (
        "OTHER",
        {"action": "REQUEST_RETURN", "return_reason": "The study had no work for you."},
    ),
}


class ScreenOut(NamedTuple):
    cents: int
    slots: int  # Prolific pauses the study when this many have been screened out


def draft(
    channel: Channel,
    site: str,
    *,
    title: str,
    description: str,
    places: int,
    screen_out: ScreenOut | None = None,
    actor: str,
) -> None:
    """Make a draft study on Prolific. It pays for a screen-out only where the workspace allows that."""
    study = channel.study
    if channel.remote_id:
        raise InputError(
            "This channel already has a study on Prolific. Make another channel for another study."
        )
    if not (channel.reward_cents and channel.minutes and study.pairs_per_annotator):
        raise InputError(
            "First set the reward and the minutes here, and the pairs per annotator in the settings."
        )
    if screen_out and screen_out.cents >= channel.reward_cents:
        raise InputError("The payment for a screen-out must be less than the reward.")
    listing = {
        "name": title,
        "internal_name": f"{study.name}: {channel.name}",
        "description": linebreaks(description, autoescape=True).replace("<br>", "</p><p>"),  # it is HTML
        "external_study_url": site + channels.link_path(channel),
        "prolific_id_option": "url_parameters",
        "total_available_places": places,
        "estimated_completion_time": channel.minutes,
        "reward": channel.reward_cents,
        "device_compatibility": ["desktop"],
    }
    if study.content_warning:
        listing |= {"content_warnings": ["sensitive"], "content_warning_details": study.content_warning}
    client = Prolific(channel.secret)
    try:
        channel.remote_id = client.create_study(listing | _completion_codes(channel, screen_out))
    except Refused as refusal:
        if not screen_out or refusal.status not in (400, 403):
            raise
        channel.remote_id = client.create_study(listing | _completion_codes(channel, None))
    channel.save(update_fields=["remote_id"])
    audit.record(study, actor, f"Drafted a Prolific study for {channel.name}, with {places:,} places")
    read_study(channel)


def _completion_codes(channel: Channel, screen_out: ScreenOut | None) -> Json:
    codes = dict(_CODES)
    if screen_out:
        paid = {"action": _SCREEN_OUT, "fixed_screen_out_reward": screen_out.cents, "slots": screen_out.slots}
        codes[Completion.SCREENED_OUT] = ("FIXED_SCREENOUT", paid)
    return {
        "completion_codes": [
            {"code": channel.codes[outcome], "code_type": code_type, "actions": [action]}
            for outcome, (code_type, action) in codes.items()
            if channel.codes.get(outcome)
        ]
    }


def change_terms(channel: Channel, changes: dict[str, Any]) -> None:
    """Change a draft's reward or time on Prolific, and read them back."""
    Prolific(channel.secret).update_study(channel.remote_id, {TERMS[name]: changes[name] for name in changes})
    read_study(channel)


def read_study(channel: Channel) -> None:
    """Read a study's status and terms from Prolific, where they can also be edited."""
    client = Prolific(channel.secret)
    found = client.study(channel.remote_id)
    for ours, theirs in TERMS.items():
        setattr(channel, ours, round(found.get(theirs) or 0) or getattr(channel, ours))
    currency = found.get("currency_code") or client.currency(channel.remote_id) or channel.currency
    channel.currency = currency[:3]
    actions = {each.get("code"): each.get("actions") or [] for each in found.get("completion_codes") or []}
    on_screen_out = actions.get(channel.codes.get(Completion.SCREENED_OUT), [])
    screen_out: Json = next((each for each in on_screen_out if each.get("action") == _SCREEN_OUT), {})
    channel.exit_cents = screen_out.get("fixed_screen_out_reward")
    facts = {
        "status": found.get("status", ""),
        "places": found.get("total_available_places") or 0,
        "screen_out_slots": screen_out.get("slots"),
        "unknown_codes": ", ".join(code for code in channel.codes.values() if code and code not in actions),
        "error": "",
    }
    if facts["status"] == DRAFT:
        facts["cost_cents"] = client.cost_cents(channel.reward_cents or 0, facts["places"])
    with study_lock(channel.study_id):
        channel.save(update_fields=[*TERMS, "currency", "exit_cents"])
        note(channel, **facts)


def note(channel: Channel, **facts: Any) -> None:
    """Store what Prolific last said of a channel's study."""
    with study_lock(channel.study_id):
        channel.refresh_from_db(fields=["remote"])
        channel.remote |= facts
        channel.save(update_fields=["remote"])


def transition(channel: Channel, action: str, actor: str, *, confirmed_cents: int | None = None) -> None:
    """Publish, pause, start or stop a channel's study on Prolific."""
    if action in ("PUBLISH", "START") and not _admits(channel):
        raise InputError(
            "First open the study here, and have this channel admit new annotators. "
            "Otherwise those who arrive will be turned away."
        )
    cost = ""
    if action == "PUBLISH":
        read_study(channel)
        if channel.remote["status"] != DRAFT:
            raise InputError("The study is already published.")
        cost = f", at a cost of {money(channel.remote['cost_cents'], channel.currency)}"
        if channel.remote["cost_cents"] != confirmed_cents:
            raise InputError(
                f"Nothing was published: it now stands{cost.removeprefix(',')}. Confirm it again."
            )
    note(channel, status="UNKNOWN")  # if the answer is lost, following it finds out
    try:
        Prolific(channel.secret).transition(channel.remote_id, action)
    except Refused:
        read_study(channel)
        raise
    except ProlificError:
        audit.record(
            channel.study, actor, f"Sent {action} for {channel.name}{cost}; Prolific did not confirm it"
        )
        raise
    audit.record(channel.study, actor, f"{ACTIONS[action]} the Prolific study of {channel.name}{cost}")
    read_study(channel)


def set_status(study: Study, status: str, *, actor: str, **values: Any) -> list[str]:
    """Open, pause or close a study, and pause its recruiting with it. Returns what is left to do."""
    lifecycle.set_status(study, status, actor=actor, **values)
    return [warning for channel in study.channels.order_by("pk") if (warning := match_status(channel, actor))]


def match_status(channel: Channel, actor: str) -> str:
    """Pause a channel on Prolific if people would be turned away here. Returns a warning, or nothing."""
    if _admits(channel):  # resuming spends money, so that is left to an owner
        is_paused = channel.is_linked and channel.remote.get("status") == "PAUSED"
        return f"“{channel.name}” is still paused on Prolific. Resume it on its page." if is_paused else ""
    if not channel.is_linked:
        is_in_use = channel.is_paid and channel.annotators.exists()
        return (
            f"Stop “{channel.name}” on {channel.service.label} too, if it is recruiting." if is_in_use else ""
        )
    try:
        pause_if_unwanted(channel, actor)
    except ProlificError as error:
        jobs.enqueue(channel.study, PAUSE_JOB, channel_id=channel.pk, actor=actor)
        return f"“{channel.name}” may still be recruiting on Prolific. {error} The server will try again."
    return ""


def pause_recruiting(study: Study, actor: str) -> None:
    """Have jobs pause a study's channels on Prolific, for a caller that cannot wait."""
    for channel in study.channels.all():
        if channel.is_linked:
            jobs.enqueue(study, PAUSE_JOB, channel_id=channel.pk, actor=actor)


def pause_job(study: Study, progress: jobs.Progress, channel_id: int, actor: str) -> None:
    pause_if_unwanted(study.channels.get(pk=channel_id), actor)


def pause_if_unwanted(channel: Channel, actor: str) -> None:
    """Read a channel's study from Prolific, and pause it if it sends people who are turned away."""
    read_study(channel)
    if channel.remote["status"] == "ACTIVE" and not _admits(channel):
        transition(channel, "PAUSE", actor)


def _admits(channel: Channel) -> bool:
    return Channel.objects.filter(pk=channel.pk, admitting=True, study__status=Study.Status.OPEN).exists()


jobs.register(PAUSE_JOB, pause_job, queue="services")
