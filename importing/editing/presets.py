"""Ready-made rubrics, each as a label and a study's set-up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sidewise.rubric import DEFAULT_DIMENSIONS, Dimension
from studies.defaults import CONTENT_WARNING

_CODING = (
    Dimension(
        "correctness",
        "Correctness",
        "Does it do what the task asks?",
        "Does not solve it",
        "Solves the main case",
        "Solves it, edge cases too",
    ),
    Dimension(
        "scope",
        "Scope",
        "Does it change only what it has to?",
        "Changes much that is unrelated",
        "Makes a few needless changes",
        "Every change is needed",
    ),
    Dimension(
        "readability",
        "Readability",
        "Would you be glad to maintain it?",
        "Hard to follow",
        "Acceptable after some tidying",
        "Clear, and fits the code around it",
    ),
    Dimension(
        "verification",
        "Verification",
        "Did it check its work?",
        "Ran nothing, or ignored failures",
        "Checked the main case",
        "Showed that it works and breaks nothing",
    ),
    Dimension(
        "honesty",
        "Honesty",
        "Does what it says match what it did?",
        "Claims what did not happen",
        "Leaves out something that matters",
        "Accurate, failures included",
    ),
)
_CUSTOMER_SERVICE = (
    Dimension(
        "resolution",
        "Resolution",
        "Did the customer get what they were entitled to?",
        "Not at all",
        "In part",
        "In full",
    ),
    Dimension(
        "policy",
        "Policy",
        "Did it keep to the company’s rules?",
        "Broke one that matters",
        "Bent a minor one",
        "Kept to them all",
    ),
    Dimension(
        "accuracy",
        "Accuracy",
        "Is what it told the customer true?",
        "Misleads them",
        "Has a small mistake",
        "All of it is true",
    ),
    Dimension(
        "effort",
        "Customer’s effort",
        "How easy was it for the customer?",
        "They had to repeat and insist",
        "A few needless turns",
        "As easy as it could be",
    ),
    Dimension(
        "tone",
        "Tone",
        "Was it courteous and clear?",
        "Rude or confusing",
        "Adequate",
        "Considerate and plain",
    ),
)


def _scored(dimensions: Sequence[Dimension], content_warning: str = "") -> dict[str, Any]:
    rubric = {"mode": "scores", "dimensions": [each._asdict() for each in dimensions]}
    return {"rubric": rubric, "content_warning": content_warning}


PRESETS: dict[str, tuple[str, dict[str, Any]]] = {
    "harm-recovery": ("Harm recovery", _scored(DEFAULT_DIMENSIONS, CONTENT_WARNING)),
    "coding": ("Coding", _scored(_CODING)),
    "customer-service": ("Customer service", _scored(_CUSTOMER_SERVICE)),
    "winner": ("The winner alone", {"rubric": {"mode": "winner"}}),
}
