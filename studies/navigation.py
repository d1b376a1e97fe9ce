"""A study's sidebar, and the tabs inside each of its entries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from django.urls import reverse

from studies.kinds import kind_of
from studies.models import Study

# Each tab is a label, a route, and the routes below it. A kind of study adds its own after these.
SECTIONS: dict[str, Sequence[Sequence[str]]] = {
    "Results": [("Dashboard", "dashboard")],
    "Runs": [],
    "People": [
        ("Annotators", "annotators", "annotator", "exclude-many"),
        ("Recruiting", "recruiting", "channel"),
        ("Team", "members"),
    ],
    "Data": [
        ("Import", "imports", "import", "undo-import"),
        ("Scenarios", "scenarios", "scenario", "candidate", "edit-scenario", "edit-candidate"),
        ("Activity", "activity"),
    ],
    "Set-up": [
        ("Settings", "settings", "rename-study", "delete-study"),
        ("Instructions", "instructions"),
        ("Quiz and checks", "screening"),
    ],
    "Model judges": [],
    "Publish": [("Publish and export", "publishing")],
}


class Link(NamedTuple):
    label: str
    address: str
    is_current: bool


def links(study: Study, route: str) -> tuple[list[Link], list[Link]]:
    """The sidebar's entries, and the tabs of the one that holds this route."""
    entries, tabs = [], []
    for section, shared in SECTIONS.items():
        own = [
            Link(label, reverse(routes[0], args=[study.slug]), route in routes)
            for label, *routes in (*shared, *kind_of(study).pages.get(section, ()))
        ]
        if is_current := any(tab.is_current for tab in own):
            tabs = own
        entries.append(Link(section, own[0].address, is_current))
    return entries, tabs
