"""Markdown as HTML that can load and run nothing, and links only where that is asked for."""

from __future__ import annotations

from markdown_it import MarkdownIt

# Entities stay as typed, or `Zeph&#121;r` would slip past the mask and then spell the name.
_UNTRUSTED = ["link", "image", "autolink", "reference", "entity"]
_PAGE_HEADINGS = 2  # the page's own headings come first

_parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table").disable(_UNTRUSTED)
_linking = MarkdownIt("commonmark", {"html": False, "breaks": True, "linkify": True})
_linking.enable(["table", "linkify"]).disable("image")
_linking.linkify.set({"fuzzy_link": False})  # type: ignore[union-attr]  # or main.py would be an address


def render_markdown(text: str, *, links: bool = False) -> str:
    tokens = (_linking if links else _parser).parse(text)
    for token in tokens:
        for child in token.children or ():
            if child.type == "link_open":  # the page stays open, and its address may hold an id
                child.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + _PAGE_HEADINGS)}"
        token.attrs.pop("style", None)  # a table's alignment, which the content security policy blocks
        if token.type == "fence":
            token.info = ""
    return str(_parser.renderer.render(tokens, _parser.options, {}))
