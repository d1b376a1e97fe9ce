from studies.models.candidates import Candidate, Content, ContentPart, Display, Media, Pair, Scenario, System
from studies.models.jobs import Job, LastForm, Tally
from studies.models.study import Consent, Event, Invitation, Member, Revision, Role, Rubric, Study, new_token

__all__ = [
    "Candidate",
    "Consent",
    "Content",
    "ContentPart",
    "Display",
    "Event",
    "Invitation",
    "Job",
    "LastForm",
    "Media",
    "Member",
    "Pair",
    "Revision",
    "Role",
    "Rubric",
    "Scenario",
    "Study",
    "System",
    "Tally",
    "new_token",
]
