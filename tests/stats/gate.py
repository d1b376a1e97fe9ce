"""A release gate that is run after every judgment of a simulated study."""

import numpy as np
import pandas as pd

from sidewise.reports.claims import Terms
from sidewise.reports.comparing import GATE_STATUSES, judge_match, win_rate_at
from sidewise.stats.boards.pools import Method
from sidewise.stats.looks import Look, stretch_at
from tests.stats.simulation import Population

NEW, OLD = "system 000", "system 001"
FAR_FROM_PASSING = 1.8  # a rough score below which nothing is fitted. Passing takes 1.96 or more.


def version_behind_by(points, annotator_spread, ties):
    if not points:
        return Population((0.0, 0.0), 0.7, annotator_spread, ties)
    return Population.with_true_gap(points, 2, 0.7, annotator_spread, ties)


def ever_passes(frame, margin):
    total = len(frame)
    as_a = frame["winner"].map({"a": 1.0, "tie": 0.5, "b": 0.0}).to_numpy(float)
    points = np.where(frame["system_a"] == NEW, as_a, 1 - as_a)
    in_scenario = pd.get_dummies(frame["scenario"]).to_numpy(float)
    won, played = np.cumsum(in_scenario * points[:, None], axis=0), np.cumsum(in_scenario, axis=0)
    seen = np.arange(1, total + 1)
    rate = won.sum(axis=1) / seen
    error = np.sqrt(((won - rate[:, None] * played) ** 2).sum(axis=1)) / seen
    stretches = np.array([stretch_at(count / total) for count in seen])
    # A board's error is never under a fifth of the likelihood's.
    is_near = (
        rate - win_rate_at(-margin) > FAR_FROM_PASSING * np.maximum(error, 0.1 / np.sqrt(seen)) * stretches
    )
    verdicts = (
        judge_match(frame[:count], NEW, OLD, Terms(Method(resamples=300), Look(count / total)), margin=margin)
        for count in seen[is_near][::-1]
    )
    return any(GATE_STATUSES[found["verdict"]] == 0 for found in verdicts)
