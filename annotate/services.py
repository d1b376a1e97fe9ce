"""What a channel needs to know of the service that its annotators come from."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

OPEN, INVITATION, TEAM, PROLIFIC = "open", "invitation", "team", "prolific"
CREDIT_GRANTED = "Credit granted"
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
    # From the secret and an annotator's id to CREDIT_GRANTED or a refusal. It may be called twice.
    grant_credit: Callable[[str, str], str] | None = None

    @property
    def pays_money(self) -> bool:
        return "reward" in self.settings


@cache
def all_services() -> dict[str, Service]:
    package = importlib.import_module("annotate.recruiting.services")
    names = [module.name for module in pkgutil.iter_modules(package.__path__)]
    found = {name: importlib.import_module(f"{package.__name__}.{name}").SERVICE for name in names}
    return dict(sorted(found.items(), key=lambda item: item[1].is_paid))


def kinds() -> list[tuple[str, str]]:
    return [(kind, service.label) for kind, service in all_services().items()]
