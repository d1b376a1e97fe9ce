"""A link for each participant whom the researchers know."""

from annotate.services import Service

SERVICE = Service(
    label="Personal invitations",
    is_paid=False,
    is_personal=True,
    phrase="personal invitations",
    prefix="invited",
    id_parameter="invitation",
)
