"""Find the stretches of a video in which the picture changes."""

from __future__ import annotations

import numpy as np
from av import VideoFrame

MAX_STRETCHES = 200
_THUMBNAIL = (320, 200)
_CHANGED_LEVEL = 20
_CHANGED_PIXELS = 12  # more than a blinking caret or a clock, fewer than a typed word
_MARGIN = 0.5
_SHORTEST_PAUSE = 1.0
_INTERVAL = 0.2


class ActivityMeter:
    def __init__(self) -> None:
        self._reference: np.ndarray | None = None
        self._looked_at = -_INTERVAL
        self._changes: list[float] = []

    def watch(self, frame: VideoFrame, seconds: float) -> None:
        """Note the time if the frame differs from the last one that changed."""
        if seconds - self._looked_at < _INTERVAL:
            return
        self._looked_at = seconds
        thumbnail = frame.reformat(*_THUMBNAIL, format="gray", interpolation="AREA")
        pixels = thumbnail.to_ndarray().astype(np.int16)
        # Comparing with the last change, not the last frame, lets slow changes add up.
        if self._reference is None:
            self._reference = pixels
        elif np.count_nonzero(np.abs(pixels - self._reference) > _CHANGED_LEVEL) >= _CHANGED_PIXELS:
            self._reference = pixels
            self._changes.append(seconds)

    def stretches(self, duration: float) -> list[tuple[float, float]]:
        """Return the start and end of each active stretch, merging across pauses until they are few."""
        pause = _SHORTEST_PAUSE
        while True:
            joined: list[tuple[float, float]] = []
            for seconds in self._changes:
                start, end = max(0.0, seconds - _MARGIN), min(duration, seconds + _MARGIN)
                if joined and start - joined[-1][1] < pause:
                    start = joined.pop()[0]
                joined.append((round(start, 2), round(end, 2)))
            if len(joined) <= MAX_STRETCHES:
                return joined
            pause *= 1.5
