from annotate.models.assignments import Assignment, Claim, KnownPair, Position, Purpose, Winner
from annotate.models.judgments import AgreedAnswer, Batch, Comment, Judgment, JudgmentQuerySet
from annotate.models.people import PSEUDONYM_PREFIX, Annotator, Channel, Completion, Payment, VotesRead

__all__ = [
    "PSEUDONYM_PREFIX",
    "AgreedAnswer",
    "Annotator",
    "Assignment",
    "Batch",
    "Channel",
    "Claim",
    "Comment",
    "Completion",
    "Judgment",
    "JudgmentQuerySet",
    "KnownPair",
    "Payment",
    "Position",
    "Purpose",
    "VotesRead",
    "Winner",
]
