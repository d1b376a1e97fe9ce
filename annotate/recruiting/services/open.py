"""Anyone with the link. A browser is known by its cookie, unless the link carries a Prolific id."""

from annotate.recruiting.services import prolific
from annotate.services import Service

SERVICE = Service(
    label="Open link",
    is_paid=False,
    phrase="an open link",
    prefix=prolific.SERVICE.prefix,
    id_parameter=prolific.SERVICE.id_parameter,
    submission_parameter=prolific.SERVICE.submission_parameter,
    settings=("most_per_address", "complete_url", "code"),
)
