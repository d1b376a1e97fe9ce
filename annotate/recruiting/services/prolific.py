"""Prolific. What a token adds (drafting, following and paying) is in recruiting.prolific_*."""

from annotate.services import Secret, Service

SERVICE = Service(
    label="Prolific",
    help="On Prolific, choose to record IDs by URL parameters, and add the codes below. Set “finished”, "
    "“did part of it” and “screened out” to manual review, and the other two to request a return. "
    "With an API token, Sidewise does this for you.",
    prefix="prolific",
    id_parameter="PROLIFIC_PID",
    submission_parameter="SESSION_ID",
    placeholders="?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}",
    settings=("reward", "currency", "minutes", "exit_payment", "remote_id"),
    paid_exits=("screened_out",),
    secret=Secret("Prolific API token", "Optional. It is never shown again."),
    completion_url="https://app.prolific.com/submissions/complete?cc={code}",
)
