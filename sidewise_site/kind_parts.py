"""Never imported. It has mypy check that each kind's parts are what the shared code asks for."""

import pairwise.publication
import pairwise.results

import step_labels.publication
import step_labels.results
from ratings.publishing.kinds import Publishable
from ratings.results import Results

RESULTS: list[Results] = [pairwise.results, step_labels.results]
PUBLICATIONS: list[Publishable] = [pairwise.publication, step_labels.publication]
