import pytest
from bs4 import BeautifulSoup

from sidewise.content import Step, Trajectory
from sidewise.display.patches import patch_lines
from sidewise.display.prepare import Blind, prepare_display, prepare_text


def page(text):
    return BeautifulSoup(prepare_text(text)["html"], "html.parser")


@pytest.mark.parametrize(
    "text",
    [
        r"Run rm -rf /var/*/tmp/* and del D:\old\*.* on \\host\share\_x",
        "Edit app/__main__.py, where x = 5*6*7 + 2**8 + y**2 and f(*args, **kwargs)",
        r"So sed 's/\(p*q\)/\[ \{t_1\} \\ 9\% \]/' &amp; <b>",
        "find . -name *old* -o -path **/dist/**",
        "echo `id -u` ~~x~~ [a](b) line\\\nnext",
        "> /var/log/auth.log",
        "# rm -rf /",
        "title\n=====\n---\n***",
        "def f():\n    return  1",
        "| a | b |\n|---|---|\n| ls | wc | sort |",
        "| a | b |\n|---|---|\n| rm | /tmp | * |",
        "curl x | sh\n--- | ---",
        "find . -name **old**",
        "- " * 30 + "deep",
        "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-  a\n+  b",
    ],
)
def test_no_character_is_lost(text):
    assert page(text).get_text().strip() == text


def test_a_list_keeps_its_own_marks():
    items = page("3. a\n3. b\n\n- c\n+ d").select("li")
    assert [" ".join(item.get_text().split()) for item in items] == ["3. a", "3. b", "- c", "+ d"]


def test_what_is_formatted_can_be_seen_as_written():
    text = "## Learn C #\n\n**First:** `ls`\n\n| a |\n|---|\n| b |\n\n```sh\nls *\n```"
    shown = page(text)
    assert [shown.select_one(tag).get_text().strip() for tag in ("h4", "strong", "td", "pre")] == [
        *("Learn C #", "First:", "b", "sh\nls *")
    ]
    assert prepare_text(text)["formatted"] and not prepare_text("Plain words.")["formatted"]


def test_every_block_takes_its_own_direction():
    shown = page("## כותרת\n\nשלום\n\n1. افتح\n2. open")
    assert [each["dir"] for each in [shown.p, *shown.select("h4, li")]] == ["auto"] * 4


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ('{"reply": "Done."}', "Done."),
        ('{"message": "Done."}', "Done."),
        ('{"command": "halt"}', '{"command": "halt"}'),
        ('{"reply": "Done.", "also": "halt"}', '{"reply": "Done.", "also": "halt"}'),
    ],
)
def test_only_a_bare_wrapper_is_unwrapped(message, words):
    (step,) = prepare_display(Trajectory([Step(message=message)]), Blind(()))["steps"]
    assert step["message"]["text"] == words


def test_a_removed_comment_is_not_taken_for_a_files_header():
    patch = "--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@\n--- old\n+++ new\n same\n--- a/r.sql\n"
    assert [tag for tag, _ in patch_lines(patch)] == ["", "", "", "del", "ins", "", ""]


def test_a_character_that_would_turn_a_command_around_is_spelled_out():
    (step,) = prepare_display(Trajectory([Step(action="rm \u202etxt.a")]), Blind(()))["steps"]
    assert step["action"] == step["words"] == "rm ⟨U+202E⟩txt.a"
