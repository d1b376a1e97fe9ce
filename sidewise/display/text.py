"""A plan, a prompt or a message as HTML, with every character that could mean something.

Markdown would read `rm -rf /srv/*/cache/*` as italics, `> app.log` as a quotation and `$5 or $6` as maths. So
marks go only where they can mean nothing else, and a link keeps its address and leads nowhere.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from html import escape, unescape
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.token import Token

from sidewise.display.patches import as_patch

_PAGE_HEADINGS = 2  # the page's own headings come first
_parser = (
    MarkdownIt("zero").enable(["fence", "code", "list", "heading", "table", "blockquote"]).disable("inline")
)
_INLINE = re.compile(
    r"(?<!`)(?P<ticks>`{1,3}+)(?!`)(?P<code>[^\n]{1,1000}?)(?<!`)(?P=ticks)(?!`)"
    r"|(?<![^\s(\"“])\*\*(?P<bold>[\w`\"“(\[$][^*\n]{0,300}?)(?<![\s/\\])\*\*(?=[.,:;!?)\"”]*(?:\s|$))"
)
_RICH = re.compile(
    r"(?<![^\s(\"“])(?:\$\$(?P<block>[^$]{1,2000})\$\$|\\\[(?P<bracketed>.{1,2000}?)\\\]|\\\((?P<inline>.{1,500}?)\\\)"
    r"|\$(?P<dollars>[^\s$](?:[^$\n]{0,300}[^\s$\\])?)\$"
    r"|\*(?P<starred>[^\W\d_](?:[\w ,'’-]{0,200}[\w!?])?)\*|_(?P<lined>[^\W_]+(?: [^\W_]+){1,30})_"
    r"|\[(?P<words>[^\[\]\n]{1,300})\]\((?P<address>(?:https?://|mailto:)[^\s()]{1,2000})\)"
    r")(?=[.,:;!?)\"”]*(?:\s|$)|-[a-z])",
    re.DOTALL,
)
# Words after which `*cache*` is a pattern of file names.
_COMMAND = re.compile(
    r"(?i)(?:\b(?:rm|ls|cp|mv|cat|del|dir|find|grep|git|du|tar|zip|rsync|chmod|chown|echo|pkill|glob\w*|match\w*"
    r"|patterns?|named|delet\w+|remov\w+)\b|\s--?[a-z])(?:[^\n.]|\.(?=\S)){0,60}\Z"
)
_QUOTED_LINE = re.compile(r"\s*>(?: (?!\S*[./]\w\S*\s*\Z|>)|\s*\Z)")  # not a redirection or a prompt
_FLAG = re.compile(r"\s--?[a-z]+ \Z")
_HEADING_MARK = re.compile(r".*?(#+)[ \t]*")
_TAG = re.compile(r"<[^<>]*>")
_MAY_GO = dict.fromkeys(map(ord, " \t\n\r\f\v*#|:-`~>"))

_KEPT_ATTRIBUTES = {"stretchy", "fence", "form", "accent", "movablelimits", "linethickness", "mathvariant"}
_NAMES = re.compile(r"\\(?:text\w*|math\w+|operatorname|begin|end)\{[^{}]*\}|\\[a-zA-Z]+|\\.")
# What a shell, a regular expression or a sentence has, and a formula does not. A % would hide its line.
_NOT_MATHS = re.compile(r"[a-zA-Z]{4}|[\"`#%$@;]|\.\*|\s-[a-z]{2}|[A-Z]{2}_|\A[/~]")
_HIDES = re.compile(
    r"phantom|\\(?:[lr]lap|smash|label|href|url|def|newcommand|[a-z]*color|kern|hspace|.?cancel|not\b)"
)


def render_text(text: str) -> str:
    if not text.strip():
        return ""
    if as_patch(text) == text:
        return f"<pre>{escape(text, quote=False)}</pre>"
    source = re.sub(r"\r\n?", "\n", text)
    tokens, lines = _parser.parse(source), source.split("\n")
    html = "".join(_blocks(tokens, lines, _escaped))
    # The parser drops what it cannot place, such as a table's extra cells or a list nested too deep.
    if _skeleton(unescape(_TAG.sub("", html))) != _skeleton(source):
        return f'<p dir="auto">{_escaped(source)}</p>'
    return "".join(_blocks(tokens, lines, _formatted)) if _RICH.search(source) else html


def is_formatted(html: str) -> bool:
    """Whether it shows anything other than the text as written."""
    return bool(re.search(r"<(?:strong|em|a|math|blockquote|h\d|table|pre><code|li)\b", html))


def _skeleton(text: str) -> str:
    return "".join(text.split()).translate(_MAY_GO)


def _blocks(tokens: Sequence[Token], lines: list[str], words: Callable[[str], str]) -> Iterator[str]:
    heading = ""
    false_block: Token | None = None  # only looks like a table or a quotation, and is shown as written
    for previous, token in zip([None, *tokens], tokens, strict=False):
        tag = token.tag
        if false_block:
            false_block = None if token.nesting < 0 and token.level == false_block.level else false_block
        elif token.map and _is_false(token, lines):
            false_block, written = token, _escaped("\n".join(lines[slice(*token.map)]))
            yield f'<p dir="auto">{written}</p>\n'
        elif token.type == "inline":
            yield heading or _inline(token.content, words)
            heading = ""
        elif token.type == "fence":
            label = f"{_mark(token.info)}\n" if token.info.strip() else ""
            yield f"<pre><code>{label}{escape(token.content, quote=False)}</code></pre>\n"
        elif token.type == "code_block":
            indented = "".join(f"    {line}" for line in token.content.splitlines(keepends=True))
            yield f"<pre>{escape(indented, quote=False)}</pre>\n"
        elif token.type in ("heading_open", "heading_close"):
            tag = f"h{min(6, int(tag[1]) + _PAGE_HEADINGS)}"
            if token.map:
                # From the line itself, which may end in `#`. One `#` may also start a comment.
                title = _HEADING_MARK.sub("", lines[token.map[0]], count=1)
                heading = (f"{_mark('#')} " if token.markup == "#" else "") + _inline(title, words)
            yield f'<{tag} dir="auto">' if token.nesting > 0 else f"</{tag}>\n"
        elif token.type == "list_item_open":
            # The item's own mark, as text: a browser would renumber it, and draw a patch's + and - alike.
            yield f'<li dir="auto">{_mark(token.info + token.markup)} <div>'
        elif token.type == "list_item_close":
            yield "</div></li>\n"
        elif token.nesting > 0:
            yield f'<{tag} dir="auto">' if _sets_direction(token, previous) else f"<{tag}>"
        else:
            yield f"</{tag}>\n"


def _is_false(token: Token, lines: list[str]) -> bool:
    if token.type not in ("table_open", "blockquote_open") or not token.map:
        return False
    rows = lines[slice(*token.map)]
    return not (_is_regular(rows) if token.type == "table_open" else all(map(_QUOTED_LINE.match, rows)))


def _is_regular(rows: list[str]) -> bool:
    """Whether every bar is a cell's edge, and none a pipe."""
    is_framed = all(row.strip().startswith("|") and row.strip().endswith("|") for row in rows)
    return is_framed and len({row.count("|") for row in rows}) == 1


def _sets_direction(token: Token, previous: Token | None) -> bool:
    """An item takes its direction from its first paragraph, unless that has one of its own."""
    return token.tag in ("p", "td", "th") and not (previous and previous.type == "list_item_open")


def _inline(text: str, words: Callable[[str], str]) -> str:
    """Format code and bold. `words` writes what is left."""
    pieces, copied = [], 0
    for found in _INLINE.finditer(text):
        pieces.append(words(text[copied : found.start()]))
        if ticks := found["ticks"]:  # they stay, since a shell runs what is between them
            pieces.append(f"<code>{_mark(ticks)}{_escaped(found['code'])}{_mark(ticks)}</code>")
        elif _FLAG.search(text, max(0, found.start() - 20), found.start()):  # as in `-name **cache**`
            pieces.append(_escaped(found[0]))
        else:
            pieces.append(f"<strong>{_inline(found['bold'], words)}</strong>")
        copied = found.end()
    return "".join(pieces) + words(text[copied:])


def _escaped(text: str) -> str:
    return escape(text, quote=False)


def _formatted(text: str) -> str:
    """Format maths, emphasis and links."""
    pieces, copied = [], 0
    for found in _RICH.finditer(text):
        pieces += [_escaped(text[copied : found.start()]), _rich(found) or _escaped(found[0])]
        copied = found.end()
    return "".join(pieces) + _escaped(text[copied:])


def _rich(found: re.Match[str]) -> str:
    kind = found.lastgroup or ""
    inner = found[kind]
    if kind == "address":
        return f'<a class="cited">{_escaped(found["words"])}</a> {_mark(f"({inner})")}'
    is_in_a_command = _COMMAND.search(found.string, max(0, found.start() - 80), found.start())
    if kind in ("starred", "lined"):
        return "" if is_in_a_command else f"<em>{_escaped(inner)}</em>"
    if is_in_a_command and found.string.endswith('"', 0, found.start()):  # a regular expression
        return ""
    if kind == "dollars" and not re.search(r"[\\^_=<>+(]|\A[a-zA-Z]\Z", inner):
        return ""
    return typeset(inner, is_block=kind in ("block", "bracketed"))


def _mark(text: str) -> str:
    return f'<span class="mark">{escape(text, quote=False)}</span>'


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
