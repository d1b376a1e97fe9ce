"""Typeset a formula of TeX as MathML that can hide, load and run nothing."""

from __future__ import annotations

import re
from html import escape, unescape
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

_KEPT_ATTRIBUTES = {"stretchy", "fence", "form", "accent", "movablelimits", "linethickness", "mathvariant"}
_NAMES = re.compile(r"\\(?:text\w*|math\w+|operatorname|begin|end)\{[^{}]*\}|\\[a-zA-Z]+|\\.")
# What a shell, a regular expression or a sentence has, and a formula does not. A % would hide its line.
_NOT_MATHS = re.compile(r"[a-zA-Z]{4}|[\"`#%$@;]|\.\*|\s-[a-z]{2}|[A-Z]{2}_|\A[/~]")
_HIDES = re.compile(
    r"phantom|\\(?:[lr]lap|smash|label|href|url|def|newcommand|[a-z]*color|kern|hspace|.?cancel|not\b)"
)


def typeset(tex: str, *, is_block: bool) -> str:
    """Return a formula's MathML, or nothing if it may be something else or cannot be shown in full."""
    if not tex.strip() or _HIDES.search(tex) or _NOT_MATHS.search(_NAMES.sub(" ", tex)):
        return ""
    try:
        [row] = convert_to_element(re.sub(r"\{aligned\}", "{align*}", tex))
        inner = _write(row)
    except Exception:  # the converter has a class of its own for each way that TeX can be wrong
        return ""
    return f'<math display="{"block" if is_block else "inline"}">{inner}</math>'


def _write(element: Element) -> str:
    text = unescape(element.text or "")
    if not re.fullmatch(r"m[a-z]+", element.tag) or re.match(r"\\[a-zA-Z]", text):
        raise ValueError("an unknown command")
    if element.tag == "mspace":  # a line break too, which browsers do not draw
        width = "2em" if element.get("linebreak") else element.get("width", "")
        return f'<mspace width="{width}"></mspace>' if re.fullmatch(r"[\d.]+em", width) else ""
    kept = "".join(
        f' {name}="{escape(value)}"' for name, value in element.items() if name in _KEPT_ATTRIBUTES
    )
    return f"<{element.tag}{kept}>{escape(text)}{''.join(map(_write, element))}</{element.tag}>"
