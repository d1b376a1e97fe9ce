"""Convert any recording to a seekable MP4 that every browser plays, without sound or metadata."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.sidedata.sidedata import Type
from av.video.frame import PictureType, VideoFrame
from av.video.reformatter import VideoReformatter

from sidewise.errors import InputError

MAX_SECONDS = 4 * 60 * 60
MAX_PIXELS = 7680 * 4320
LONG_SIDE, SHORT_SIDE = 1920, 1200
FRAMES_PER_SECOND = 15
KEYFRAME_SECONDS = 2
# One thread, since files are converted side by side.
_X264 = {"preset": "superfast", "crf": "27", "bf": "0", "threads": "1"}
_STRIP = 100_000  # bytes compared at a time, which stay in the cache
_NOISE = 12  # of 255 levels
# Before version 19, PyAV refuses a file whose title is not UTF-8 unless it is told otherwise.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)

# For finding the stretches in which the picture changes.
MAX_STRETCHES = 200
_THUMBNAIL = (320, 200)
_CHANGED_LEVEL = 20
_CHANGED_PIXELS = 12  # more than a blinking caret or a clock, fewer than a typed word
_MARGIN = 0.5
_SHORTEST_PAUSE = 1.0
_INTERVAL = 0.2


@dataclass(frozen=True, slots=True)
class VideoInfo:
    width: int
    height: int
    duration: float
    activity: list[tuple[float, float]]  # the seconds in which the picture changes


def prepare_video(source: Path, target: Path) -> VideoInfo:
    """Write `source` to `target` as H.264, keeping its timing. On failure no target is left."""
    try:
        with (
            _open_video(source) as recording,
            av.open(
                str(target), "w", "mp4", options={"movflags": "+faststart", "fflags": "+bitexact"}
            ) as output,
        ):
            return _transcode(recording, output)
    except BaseException as error:
        target.unlink(missing_ok=True)
        # A full disk is our failure, and worth another try; it is not the file's.
        if isinstance(error, av.FFmpegError) and not isinstance(error, OSError):
            raise InputError(f"the video is damaged or cut short ({error.strerror})") from error
        raise


def video_duration(source: Path) -> float | None:
    """Return the length that a video's header states, or None if it cannot be read."""
    try:
        with _open_video(source) as recording:
            return _stated_duration(recording)
    except (InputError, av.FFmpegError):
        return None


@contextmanager
def _open_video(source: Path) -> Iterator[InputContainer]:
    try:
        file = source.open("rb")
    except OSError as error:
        raise InputError(f"the video cannot be opened ({error.strerror})") from error
    with file:
        # Left to guess, FFmpeg would follow a playlist to other files and addresses.
        container = _container_format(file.read(16))
        file.seek(0)
        options = {"protocol_whitelist": "none", "max_pixels": str(2 * MAX_PIXELS)}
        try:
            recording = av.open(file, "r", container, options=options, **_ANY_METADATA)
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"the video is damaged or cut short ({error.strerror})") from error
        with recording:
            if not recording.streams.video or recording.streams.video[0].codec_context is None:
                raise InputError("the file holds no picture that can be decoded")
            yield recording


def _container_format(head: bytes) -> str:
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip"):
        return "mov"
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return "matroska"
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        return "avi"
    if head.startswith(b"GIF8"):
        return "gif"
    raise InputError("not an MP4, MOV, WebM, MKV, AVI or GIF video" if head else "the video file is empty")


def _stated_duration(recording: InputContainer) -> float | None:
    stream = recording.streams.video[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # The container's length may be that of a longer sound track.
    if recording.duration and len(recording.streams) == 1:
        return recording.duration / av.time_base - max(0, recording.start_time or 0) / av.time_base
    return None


def _check_limits(width: int, height: int, seconds: float) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"the video is {width}×{height}, over the limit of {MAX_PIXELS:,} pixels")
    if seconds > MAX_SECONDS:
        raise InputError(f"the video is longer than the limit of {MAX_SECONDS // 3600} hours")


def _timed_frames(recording: InputContainer) -> Iterator[tuple[VideoFrame, float, float]]:
    """Yield each frame with its start and end, in seconds from the first."""
    stream = recording.streams.video[0]
    stated = _stated_duration(recording) or 0.0
    _check_limits(stream.codec_context.width, stream.codec_context.height, stated)
    stream.codec_context.thread_count = 1
    usual_length = 1 / float(stream.average_rate or stream.guessed_rate or 25)
    origin: float | None = None
    end = 0.0
    for packet in recording.demux(stream):
        if packet.is_corrupt:
            raise InputError(f"the video is damaged or cut short after {end:.1f} s")
        for frame in packet.decode():
            stamp = end if frame.pts is None else frame.time
            origin = stamp if origin is None else origin
            start = stamp - origin
            length = float(frame.duration * frame.time_base) if frame.duration and frame.time_base else 0
            end = max(end, start + (length or usual_length))
            _check_limits(frame.width, frame.height, end)
            yield frame, start, end
    if origin is None:
        raise InputError("the video has no frames")
    if end < stated - max(1.0, 0.02 * stated):
        raise InputError(f"the video is cut short: it ends after {end:.1f} of its {stated:.1f} s")


def _transcode(recording: InputContainer, output: OutputContainer) -> VideoInfo:
    encoder: _Encoder | None = None
    shown: VideoFrame | None = None
    shown_from, duration = 0, 0.0
    # Each tick shows the latest frame, so a recorder that writes only on change loses nothing.
    for tick, frames in groupby(
        _timed_frames(recording), lambda timed: math.ceil(timed[1] * FRAMES_PER_SECOND - 0.05)
    ):
        frame, _, duration = deque(frames, maxlen=1)[0]
        encoder = encoder or _Encoder(output, frame, recording.streams.video[0].sample_aspect_ratio)
        if shown is not None and _looks_the_same(shown, frame):
            continue  # a screen is still for most of a recording, and encoding is most of the cost
        if shown is not None and tick > shown_from:
            encoder.hold(shown, shown_from, tick)
            shown_from = tick
        shown = frame
    assert encoder is not None and shown is not None
    last_tick = max(shown_from + 1, round(duration * FRAMES_PER_SECOND))
    encoder.hold(shown, shown_from, last_tick)
    return encoder.finish(last_tick / FRAMES_PER_SECOND)


def _looks_the_same(first: VideoFrame, second: VideoFrame) -> bool:
    """Whether no pixel differs between two frames by more than the noise of compression."""
    if (first.width, first.height, first.format.name) != (second.width, second.height, second.format.name):
        return False
    noise = _NOISE if first.format.name in ("yuv420p", "yuv444p") else 0
    for planes in zip(first.planes, second.planes, strict=True):
        a, b = (np.frombuffer(cast(bytes, plane), np.uint8) for plane in planes)
        if a.size != b.size:
            return False
        for start in range(0, a.size, _STRIP):
            x, y = a[start : start + _STRIP], b[start : start + _STRIP]
            if (np.maximum(x, y) - np.minimum(x, y)).max() > noise:
                return False
    return True


class _Encoder:
    def __init__(self, output: OutputContainer, first: VideoFrame, pixel_aspect: Fraction | None) -> None:
        self._output = output
        self._geometry = Geometry.of(first, pixel_aspect)
        self._scaler = VideoReformatter()
        self._meter = ActivityMeter()
        self._last_keyframe = -math.inf
        width, height = self._geometry.shown_size(first)
        self._first_size = first.width, first.height
        scale = min(1.0, LONG_SIDE / max(width, height), SHORT_SIDE / min(width, height))
        self._stream = output.add_stream("libx264", rate=FRAMES_PER_SECOND, options=_X264)
        self._width, self._height = (max(2, round(side * scale) // 2 * 2) for side in (width, height))
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = self._width, self._height, "yuv420p"

    def hold(self, frame: VideoFrame, first_tick: int, end_tick: int) -> None:
        """Show one frame over these ticks, repeated each second so that a still stretch stays seekable."""
        picture = self._fit(frame)
        self._meter.watch(picture, first_tick / FRAMES_PER_SECOND)
        ticks = sorted({*range(first_tick, end_tick, FRAMES_PER_SECOND), end_tick - 1})
        for tick, following in pairwise([*ticks, end_tick]):
            picture.pts, picture.time_base = tick, Fraction(1, FRAMES_PER_SECOND)
            picture.pict_type = PictureType.NONE
            if following - self._last_keyframe > KEYFRAME_SECONDS * FRAMES_PER_SECOND:
                picture.pict_type, self._last_keyframe = PictureType.I, tick
            self._write(picture)

    def finish(self, duration: float) -> VideoInfo:
        self._write(None)
        return VideoInfo(self._width, self._height, duration, self._meter.stretches(duration))

    def _write(self, picture: VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = 1
            self._output.mux(packet)

    def _fit(self, frame: VideoFrame) -> VideoFrame:
        """Convert a frame to the output's size and pixel format."""
        resized = (frame.width, frame.height) != self._first_size
        frame = self._letterbox(frame) if resized else self._geometry.upright(frame)
        fitted = self._scaler.reformat(frame, self._width, self._height, "yuv420p", dst_color_range="MPEG")
        # A new frame, because the decoded one carries side data (captions, encoder notes) to the output.
        return VideoFrame.from_numpy_buffer(fitted.to_ndarray(), format="yuv420p")

    def _letterbox(self, frame: VideoFrame) -> VideoFrame:
        """Centre a frame of another size on black, as when a recorded window was resized."""
        canvas = np.zeros((self._height, self._width, 3), np.uint8)
        shown = self._geometry.shown_size(frame)
        scale = min(self._width / shown[0], self._height / shown[1])
        width, height = (max(1, round(side * scale)) for side in shown)
        left, top = (self._width - width) // 2, (self._height - height) // 2
        picture = self._geometry.upright(frame).reformat(width, height, "rgb24")
        canvas[top : top + height, left : left + width] = picture.to_ndarray()
        return VideoFrame.from_ndarray(canvas, format="rgb24")


@dataclass(frozen=True, slots=True)
class Geometry:
    """The shape and the way up that a player gives a video's stored pixels."""

    pixel_aspect: Fraction  # a stored pixel's width over its height
    transposed: bool = False
    mirrored: bool = False  # left to right, after transposing
    upended: bool = False  # top to bottom, after transposing

    @classmethod
    def of(cls, frame: VideoFrame, pixel_aspect: Fraction | None) -> Geometry:
        pixel_aspect = pixel_aspect or Fraction(1)
        matrix = frame.side_data.get(Type.DISPLAYMATRIX)
        if matrix is None:
            return cls(pixel_aspect)
        # It moves (x, y) to (ax + cy, bx + dy). `frame.rotation` alone would take a mirror for a half turn.
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            return cls(pixel_aspect, transposed=True, mirrored=c < 0, upended=b < 0)
        return cls(pixel_aspect, mirrored=a < 0, upended=d < 0)

    def shown_size(self, frame: VideoFrame) -> tuple[float, float]:
        """In square pixels. A side is stretched, never squeezed, so that no detail is lost."""
        width = frame.width * max(1.0, float(self.pixel_aspect))
        height = frame.height / min(1.0, float(self.pixel_aspect))
        return (height, width) if self.transposed else (width, height)

    def upright(self, frame: VideoFrame) -> VideoFrame:
        if not (self.transposed or self.mirrored or self.upended):
            return frame
        pixels = frame.to_ndarray(format="rgb24")
        pixels = pixels.swapaxes(0, 1) if self.transposed else pixels
        pixels = pixels[:: -1 if self.upended else 1, :: -1 if self.mirrored else 1]
        return VideoFrame.from_ndarray(np.ascontiguousarray(pixels, np.uint8), format="rgb24")


class ActivityMeter:
    """Finds the stretches of a video in which the picture changes."""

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
