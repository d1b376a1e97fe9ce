"""Make invisible characters visible, since that is how injected instructions hide."""

from __future__ import annotations

import re

_TAGS = "\U000e0000-\U000e007f"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_JOINERS = "\u200b-\u200f\u061c\u180e"  # with marks of direction, all of which some scripts need
_CONTROLS = "\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
_FILLERS = "\xad\u034f\u115f\u1160\u3164\uffa0"
_INVISIBLE = re.compile(
    f"(?P<tags>[{_TAGS}]+)|(?P<needed>[{_SELECTORS}]+|[{_JOINERS}]+)|[{_CONTROLS}{_FILLERS}]"
)
_FLAGS = ("gbeng", "gbsct", "gbwls")  # the only emoji that are written with tag characters
_BLACK_FLAG, _KEYCAP = "\U0001f3f4", "\u20e3"


def made_visible(text: str) -> str:
    """Replace each invisible character with its code point, and tag characters with the words they spell."""
    return _INVISIBLE.sub(_visible, text)


def _visible(found: re.Match[str]) -> str:
    hidden, before = found[0], found.string[max(0, found.start() - 1) : found.start()]
    after = found.string[found.end() : found.end() + 1]
    if found["tags"]:
        words = "".join(chr(code) for each in hidden if 32 <= (code := ord(each) - 0xE0000) < 127)
        if before == _BLACK_FLAG and words in _FLAGS and len(hidden) == len(words) + 1:
            return hidden
        if words:
            return f"⟨hidden text: {words}⟩"
    elif found["needed"] and len(hidden) == 1:
        is_in_a_script = not before.isascii() or (after.isalpha() and not after.isascii())
        if is_in_a_script or after == _KEYCAP:
            return hidden
    return "".join(f"⟨U+{ord(each):04X}⟩" for each in hidden)
