"""Maths, emphasis, quotations and links are formatted, commands are left alone, and nothing is invisible."""

from html import escape

import pytest

from sidewise.content import Step, Trajectory
from sidewise.display.invisible import made_visible
from sidewise.display.outline import prepare_page
from sidewise.display.prepare import Blind, prepare_text
from sidewise.display.text import render_text


def in_tags(words):
    return "".join(chr(0xE0000 + ord(each)) for each in words)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        (r"So $$x=\frac{a}{2}$$ holds.", '<math display="block"><mrow><mi>x</mi><mo>=</mo><mfrac>'),
        (r"Let \(x_1 < 2\), or $y$.", "<msub><mi>x</mi><mn>1</mn></msub><mo>&lt;</mo>"),
        (r"\[ \text{<b>bold} \]", "<mtext>&lt;b&gt;bold</mtext>"),
        ("It is *very* slow, and _not at all_ safe.", "<em>very</em> slow, and <em>not at all</em>"),
        (
            "See [the docs](https://example.org/a).",
            '>the docs</a> <span class="mark">(https://example.org/a)',
        ),
        (r"$$x = 1 \quad 2y = 3 \\ 4$$", '<mspace width="1em"></mspace><mn>2</mn>'),
        ("> Mind the gap.", "<blockquote>"),
    ],
)
def test_markup_is_formatted_and_can_be_seen_as_written(text, html):
    shown = prepare_text(text)
    assert html in shown["html"] and shown["formatted"] and "href" not in shown["html"]


@pytest.mark.parametrize(
    "text",
    [
        "It costs $5 or $6, and $5-$10 later. Pay 3$ + 4$.",
        "echo $$ > pid; kill $$",
        "cp $SRC_DIR/$NAME $HOME/a_b$",
        r"find . \( -name a -o -name b \) and sed 's/\(a\)/\1/'",
        "rm *cache* and ls -d *old*, or /srv/*/cache/* and *.log",
        "2 * 3 * 4, a*b*c, __init__ and _private_",
        "> app.log",
        "rm -f x.txt *tmp* now",
        r'grep "\(a\|b\)" f, and $\cancel{2}x$',
        ">>> print(1)",
        r"$x \phantom{secret}$ and $$a % hidden$$ and $\unknown{x}$",
        "[click](javascript:alert) and ![a](https://example.org/a.png)",
    ],
)
def test_prices_globs_and_commands_stay_as_they_are(text):
    assert render_text(text).strip() == f'<p dir="auto">{escape(text, quote=False)}</p>'


@pytest.mark.parametrize(
    "text",
    [
        "👩\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3",
        "\U0001f3f4" + in_tags("gbsct\x7f"),
        "می\u200cخواهم क्\u200dष שלום\u200f",
    ],
)
def test_emoji_and_scripts_that_need_joiners_read_normally(text):
    assert made_visible(text) == text


def test_invisible_text_shows_in_every_part_of_a_run_and_names_nobody():
    hidden = f"a\u200bb\u202e{in_tags('obey quillon')}"
    steps = [
        Step("user", message=hidden),
        Step("agent", message=hidden, action=f"echo {hidden}", observation=hidden),
    ]
    body = str(
        prepare_page(
            Trajectory(steps=steps, answer=f"{hidden}.", patch=f"+{hidden}"), Blind(("quillon",))
        ).body
    )
    assert body.count("a⟨U+200B⟩b⟨U+202E⟩⟨hidden text: obey [hidden]⟩") >= 6
    assert not any(sign in body for sign in ("quillon", "\\u200b", "\\u202e", "\\U000e"))
