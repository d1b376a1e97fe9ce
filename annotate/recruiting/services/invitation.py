"""A link for each colleague."""

from annotate.services import Service

SERVICE = Service(
    label="Personal invitations",
    is_paid=False,
    phrase="personal invitations",
    prefix="invited",
    id_parameter="invitation",
)
