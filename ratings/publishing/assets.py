"""The styles and scripts of a published site, which must also work from disk."""

from __future__ import annotations

import re
from pathlib import Path

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string

OF_EVERY_SITE = ("base.css", "site.css", "results.css", "icon.svg", "board.js")
OF_THE_VIEWER = ("viewer.css", "viewer.js")
_IMPORT = re.compile(r'^import (?:(\{[^}]*\}) from )?"\./([\w-]+\.js)";', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:class|function|const|let) (\w+))", re.MULTILINE)


def read_asset(name: str) -> bytes:
    if name == "viewer.js":
        return _as_one_script("places.js").encode()
    if name == "viewer.css":
        return "".join(
            map(_source, re.findall(r"css/[\w-]+\.css", render_to_string("viewer/head.html")))
        ).encode()
    return _source(name if name == "icon.svg" else f"{name.rpartition('.')[2]}/{name}").encode()


def _source(path: str) -> str:
    return Path(str(finders.find(path))).read_text(encoding="utf-8")


def _as_one_script(entry: str) -> str:
    """A module with all that it imports, as a classic script. Browsers refuse to load modules from disk."""
    bodies: dict[str, str] = {}

    def add(name: str) -> None:
        source = _source(f"js/{name}")
        for _, needed in _IMPORT.findall(source):
            if needed not in bodies:
                add(needed)
        exported = ", ".join(each for _, each in _EXPORT.findall(source))
        source = _IMPORT.sub(
            lambda found: f'const {found[1]} = modules["{found[2]}"];' if found[1] else "", source
        )
        source = _EXPORT.sub(r"\1", source)
        bodies[name] = f'modules["{name}"] = (() => {{\n{source}\nreturn {{ {exported} }};\n}})();\n'

    add(entry)
    return '"use strict";\nconst modules = {};\n' + "".join(bodies.values())
