import io
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from sidewise.errors import InputError
from sidewise.media import screenshot, video
from sidewise.media.screenshot import prepare_screenshot
from sidewise.media.video import prepare_video


def record(path, shades, container="mp4", codec="libx264", size=(65, 49), options=None, prepare=None):
    """Write a video from (second, shade) pairs. The top left corner is always white."""
    with av.open(str(path), "w", container, options=options or {}) as output:
        output.metadata["title"] = "zephyr9"
        stream = output.add_stream(codec, rate=30, options={"bf": "0"})
        stream.width, stream.height = size
        stream.pix_fmt = "yuv444p" if codec == "libx264" else "yuv420p"
        stream.metadata["handler_name"] = "zephyr9"
        if prepare:
            prepare(stream)
        for second, shade in shades:
            pixels = np.full((size[1], size[0], 3), shade, np.uint8)
            pixels[:16, :16] = 255
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = round(second * 30), Fraction(1, 30)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def frames_of(path):
    with av.open(str(path)) as played:
        return [(f.time, f.key_frame, f.to_ndarray(format="gray")) for f in played.decode(video=0)]


CHANGE_AT_THREE = [(n / 30, 0 if n < 90 else 200) for n in range(180)]


@pytest.mark.parametrize(
    ("container", "codec"),
    [("mp4", "libx264"), ("mov", "libx264"), ("matroska", "libx264"), ("webm", "libvpx"), ("avi", "mpeg4")],
)
def test_any_container_becomes_a_plain_seekable_mp4(tmp_path, container, codec):
    target = tmp_path / "out"
    info = prepare_video(record(tmp_path / "in", CHANGE_AT_THREE, container, codec), target)
    assert (info.width, info.height) == (64, 48)
    assert info.duration == pytest.approx(6, abs=0.07)
    assert info.activity == [pytest.approx((2.6, 3.6), abs=0.2)]
    content = target.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    assert b"zephyr9" not in content
    with av.open(str(target)) as played:
        assert [(s.codec_context.name, s.format.name) for s in played.streams] == [("h264", "yuv420p")]
        assert played.duration / av.time_base == pytest.approx(6, abs=0.07)
    frames = frames_of(target)
    assert max(np.diff([time for time, _, _ in frames])) <= 1.01  # a still screen has a frame each second
    assert max(np.diff([time for time, key, _ in frames if key])) <= 2.01
    assert next(time for time, _, pixels in frames if pixels[-1, -1] > 100) == pytest.approx(3, abs=0.07)


def test_a_recording_written_only_on_change_keeps_its_timing(tmp_path):
    shades = [(0, 0), (4.03, 100), (4.07, 200), (9, 0)]
    info = prepare_video(record(tmp_path / "in", shades, "matroska"), tmp_path / "out")
    bright = [time for time, _, pixels in frames_of(tmp_path / "out") if pixels[-1, -1] > 150]
    assert (bright[0], bright[-1]) == pytest.approx((4.1, 8.95), abs=0.07)
    assert [start for start, _ in info.activity] == pytest.approx([3.6, 8.5], abs=0.1)


def white_corner(pixels):
    corners = {"top left": (2, 2), "top right": (2, -3), "bottom left": (-3, 2), "bottom right": (-3, -3)}
    (name,) = (name for name, place in corners.items() if pixels[place] > 200)
    return name


@pytest.mark.parametrize(
    ("degrees", "flip", "corner"),
    [
        (0, {}, "top left"),
        (90, {}, "bottom left"),
        (180, {}, "bottom right"),
        (270, {}, "top right"),
        (0, {"hflip": True}, "top right"),
        (0, {"vflip": True}, "bottom left"),
        (90, {"hflip": True}, "bottom right"),
        (90, {"vflip": True}, "top left"),
    ],
)
def test_turns_and_flips_are_applied_to_the_pixels(tmp_path, degrees, flip, corner):
    source = record(tmp_path / "in", [(0, 0)], prepare=lambda s: s.set_display_rotation(degrees, **flip))
    info = prepare_video(source, tmp_path / "out")
    assert (info.width, info.height) == ((48, 64) if degrees % 180 else (64, 48))
    assert white_corner(frames_of(tmp_path / "out")[0][2]) == corner


@pytest.mark.parametrize(
    ("container", "aspect", "degrees", "shown"),
    [
        ("mp4", Fraction(2), 0, (128, 48)),
        ("matroska", Fraction(2), 0, (128, 48)),
        ("mp4", Fraction(1, 2), 0, (64, 96)),
        ("mp4", Fraction(2), 90, (48, 128)),
        ("mp4", Fraction(40), 0, (1920, 36)),
    ],
)
def test_oblong_pixels_become_square_ones(tmp_path, container, aspect, degrees, shown):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = aspect
        stream.set_display_rotation(degrees)

    source = record(tmp_path / "in", [(0, 0)], container, size=(64, 48), prepare=prepare)
    info = prepare_video(source, tmp_path / "out")
    with av.open(str(tmp_path / "out")) as played:
        stream = played.streams.video[0]
        assert (info.width, info.height) == (stream.width, stream.height) == shown
        assert (stream.sample_aspect_ratio or 1) == 1


def test_a_title_that_is_not_utf8_is_no_obstacle(tmp_path):
    source = record(tmp_path / "in", [(0, 0)])
    assert b"zephyr9" in source.read_bytes()
    source.write_bytes(source.read_bytes().replace(b"zephyr9", "zéphyr9".encode("latin-1")))
    assert prepare_video(source, tmp_path / "out").width == 64


def test_a_window_that_is_resized_is_not_stretched(tmp_path):
    with av.open(str(tmp_path / "in"), "w", "matroska") as output:
        stream = output.add_stream("mjpeg", rate=1, width=128, height=64, pix_fmt="yuvj420p")
        for second, size in enumerate([(128, 64), (64, 64)]):
            picture = io.BytesIO()
            Image.new("RGB", size, "white").save(picture, "JPEG")
            packet = av.Packet(picture.getvalue())
            packet.stream, packet.pts, packet.time_base = stream, second, Fraction(1)
            output.mux(packet)
    prepare_video(tmp_path / "in", tmp_path / "out")
    frames = frames_of(tmp_path / "out")
    assert [int((frames[at][2][32] > 128).sum()) for at in (0, -1)] == [128, 64]


def test_a_large_picture_is_scaled_down(tmp_path):
    info = prepare_video(record(tmp_path / "in", [(0, 0)], size=(2560, 1440)), tmp_path / "out")
    assert (info.width, info.height) == (1920, 1080)


@pytest.mark.parametrize(
    ("container", "options"), [("mp4", {}), ("mp4", {"movflags": "+faststart"}), ("matroska", {})]
)
def test_a_truncated_video_is_refused_and_leaves_nothing(tmp_path, container, options):
    source = record(tmp_path / "in", [(n / 30, n * 37 % 256) for n in range(300)], container, options=options)
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="cut short"):
        prepare_video(source, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("text", ["ffconcat version 1.0\nfile real.mp4\n", "#EXTM3U\n#EXTINF:1,\nreal.mp4\n"])
def test_a_playlist_is_not_followed(tmp_path, text):
    record(tmp_path / "real.mp4", [(0, 0)])
    (tmp_path / "in.m3u8").write_text(text)
    with pytest.raises(InputError, match="not an MP4"):
        prepare_video(tmp_path / "in.m3u8", tmp_path / "out")


def test_video_limits(tmp_path, monkeypatch):
    too_long = record(tmp_path / "long", [(0, 0), (video.MAX_SECONDS + 1, 0)], "matroska")
    with pytest.raises(InputError, match="limit of 4 hours"):
        prepare_video(too_long, tmp_path / "out")
    monkeypatch.setattr(video, "MAX_PIXELS", 65 * 49 - 1)
    with pytest.raises(InputError, match="65×49, over the limit"):
        prepare_video(record(tmp_path / "in", [(0, 0)]), tmp_path / "out")


@pytest.mark.real_data
def test_the_osworld_recording_keeps_its_length(shared_data, tmp_path):
    info = video.prepare_video(
        next((shared_data / "trajectories/osworld").rglob("recording.mp4")), tmp_path / "out"
    )
    assert (info.width, info.height, info.duration) == (1280, 800, pytest.approx(36.53, abs=0.1))
    assert sum(end - start for start, end in info.activity) < 12


def convert(tmp_path, image, kind="PNG", **options):
    image.save(tmp_path / "in", kind, **options)
    return prepare_screenshot(tmp_path / "in", tmp_path / "full", tmp_path / "light")


def test_a_screenshot_gets_a_light_copy_and_loses_its_metadata(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Author", "zephyr9")
    info = convert(tmp_path, Image.new("RGBA", (1920, 1080)), pnginfo=notes, icc_profile=b"zephyr9")
    assert (info.width, info.height) == (1920, 1080)
    for name, size in (("full", (1920, 1080)), ("light", (960, 540))):
        assert b"zephyr9" not in (tmp_path / name).read_bytes()
        with Image.open(tmp_path / name) as saved:
            assert (saved.format, saved.size, saved.getpixel((0, 0))) == ("JPEG", size, (255, 255, 255))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "corner"),
    list(enumerate(["top left", "top right", "bottom right", "bottom left"] * 2, 1)),
)
def test_exif_orientation_is_applied_and_dropped(tmp_path, kind, orientation, corner):
    exif, image = Image.Exif(), Image.new("RGB", (40, 20))
    exif[0x0112], exif[0x013B] = orientation, "zephyr9"
    image.paste("white", (0, 0, 8, 8))
    info = convert(tmp_path, image, kind, exif=exif, comment="zephyr9", xmp=b"zephyr9")
    assert (info.width, info.height) == ((20, 40) if orientation > 4 else (40, 20))
    with Image.open(tmp_path / "full") as saved:
        assert white_corner(np.asarray(saved.convert("L"))) == corner
    assert b"zephyr9" not in (tmp_path / "full").read_bytes()


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "I;16"])
def test_every_colour_mode_keeps_its_shade(tmp_path, mode):
    convert(tmp_path, Image.new("L", (8, 8), 0).convert(mode))
    with Image.open(tmp_path / "full") as saved:
        assert max(saved.getpixel((4, 4))) < 5


@pytest.mark.parametrize("size", [(8000, 5001), (screenshot.MAX_SIDE + 1, 1)])
def test_screenshot_limits(tmp_path, size):
    with pytest.raises(InputError, match="over the limit"):
        convert(tmp_path, Image.new("1", size))


def test_what_is_not_a_whole_raster_image_is_refused(tmp_path):
    whole = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(whole, "PNG")
    for content, cause in (
        (whole.getvalue()[:900], "damaged"),
        (b"<svg/>", "not a PNG"),
        (b"%!PS", "not a PNG"),
    ):
        (tmp_path / "in").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            prepare_screenshot(tmp_path / "in", tmp_path / "full", tmp_path / "light")
