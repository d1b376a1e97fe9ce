"""The services that annotators come from, and what a channel needs to know of each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from annotate import sona

OPEN, INVITATION, TEAM, PROLIFIC = "open", "invitation", "team", "prolific"
TIMED_OUT = "TIMED-OUT"  # Prolific's status for a submission
NOT_FOUND = "NOT FOUND"  # ours, for a submission that Prolific does not have


@dataclass(frozen=True)
class Secret:
    """A channel's setting that is never shown again, logged or exported."""

    label: str
    help: str
    clean: Callable[[str], str] = str  # raises InputError


@dataclass(frozen=True, kw_only=True)
class Service:
    label: str
    is_paid: bool = True
    is_personal: bool = False  # each annotator has a link of their own
    phrase: str = ""  # completes "Annotators came through …" in a publication, where the label does not
    help: str = ""  # shown under the link

    prefix: str  # of an annotator's identity
    id_parameter: str
    submission_parameter: str = ""
    placeholders: str = ""  # what to add to the link that the service is given

    settings: tuple[str, ...] = ()  # the fields of ChannelForm that it uses, and "code" for a finishing code
    secret: Secret | None = None
    currency: str = "GBP"  # of a new channel
    # The outcomes for which the service itself can be set to pay a fixed sum, Channel.exit_cents.
    paid_exits: tuple[str, ...] = ()
    # With {code}. A service that has one gets a generated code for each way out.
    completion_url: str = ""
    # From the secret and an annotator's id to sona.CREDIT_GRANTED or a refusal. It may be called twice.
    grant_credit: Callable[[str, str], str] | None = None

    @property
    def pays_money(self) -> bool:
        return "reward" in self.settings


# Shared with the open link, so that a participant is one annotator by either way in.
_PROLIFIC_IDS: dict[str, Any] = {
    "prefix": "prolific",
    "id_parameter": "PROLIFIC_PID",
    "submission_parameter": "SESSION_ID",
}

# By the kind of channel, as it is stored. A new one needs no migration.
SERVICES = {
    INVITATION: Service(
        label="Personal invitations",
        is_paid=False,
        is_personal=True,
        phrase="personal invitations",
        prefix="invited",
        id_parameter="invitation",
    ),
    # A browser is known by its cookie, unless the link carries a Prolific id.
    OPEN: Service(
        label="Open link",
        is_paid=False,
        phrase="an open link",
        **_PROLIFIC_IDS,
        settings=("most_per_address", "complete_url", "code"),
    ),
    TEAM: Service(
        label="Team",
        is_paid=False,
        is_personal=True,
        phrase="the researchers’ own team",
        prefix="team",
        id_parameter="invitation",
    ),
    # It adds its parameters to the link itself.
    "connect": Service(
        label="CloudResearch Connect",
        prefix="connect",
        id_parameter="participantId",
        submission_parameter="assignmentId",
        settings=("reward", "currency", "minutes", "complete_url", "partial_url", "exit_payment", "code"),
        currency="USD",
        paid_exits=("partial", "screened_out"),
    ),
    # What a token adds (drafting, following and paying) is in annotate.recruiting.prolific_*.
    PROLIFIC: Service(
        label="Prolific",
        help="On Prolific, choose to record IDs by URL parameters, and add the codes below. Set “finished”, "
        "“did part of it” and “screened out” to manual review, and the other two to request a return. "
        "With an API token, Sidewise does this for you.",
        **_PROLIFIC_IDS,
        placeholders="?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}",
        settings=("reward", "currency", "minutes", "exit_payment", "remote_id"),
        paid_exits=("screened_out",),
        secret=Secret("Prolific API token", "Optional. It is never shown again."),
        completion_url="https://app.prolific.com/submissions/complete?cc={code}",
    ),
    "sona": Service(
        label="SONA",
        prefix="sona",
        id_parameter="survey_code",
        placeholders="?survey_code=%SURVEY_CODE%",
        secret=Secret("SONA’s completion URL", "Credit is granted from this server.", sona.credit_address),
        grant_credit=sona.grant_credit,
    ),
}


def kinds() -> list[tuple[str, str]]:
    """The choices for a channel's kind."""
    return [(kind, service.label) for kind, service in SERVICES.items()]
