"""CloudResearch Connect, which adds its parameters to the link itself."""

from annotate.services import Service

SERVICE = Service(
    label="CloudResearch Connect",
    prefix="connect",
    id_parameter="participantId",
    submission_parameter="assignmentId",
    settings=("reward", "currency", "minutes", "complete_url", "partial_url", "exit_payment", "code"),
    currency="USD",
    paid_exits=("partial", "screened_out"),
)
