"""The study's own team, who are invited by address and are not research participants."""

from annotate.services import Service

SERVICE = Service(
    label="Team",
    is_paid=False,
    is_personal=True,
    phrase="the researchers’ own team",
    prefix="team",
    id_parameter="invitation",
)
