import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidewise.content import Step, Trajectory
from sidewise.display.actions import describe_action, is_on_screen
from sidewise.display.prepare import Blind, is_action, prepare_display, shows_action
from sidewise.formats.steps.calls import click_scale


@pytest.mark.parametrize(
    ("action", "words", "points"),
    [
        ("pyautogui.click(x=412, y=96)\ntime.sleep(3)", "Click at (412, 96)", [(412, 96)]),
        (
            "pyautogui.write('budget.xlsx'); pyautogui.press('enter')",
            "Type “budget.xlsx”, then press Enter",
            [],
        ),
        ("pyautogui.typewrite('ls\\n', interval=0.1)", "Type “ls”, then press Enter", []),
        ("pyautogui.press('h')\npyautogui.press('i')", "Type “hi”", []),
        ("pyautogui.moveTo(5, 6)\npyautogui.click(button='right')", "Right-click at (5, 6)", [(5, 6)]),
        (
            "p = (10, 20)\nx, y = p[0] + 5, p[1] / 2\npyautogui.doubleClick(x, y)",
            "Double-click at (15, 10)",
            [(15, 10)],
        ),
        (
            "pyautogui.moveTo(1, 2)\npyautogui.dragTo(3, 4, 0.5)",
            "Drag from (1, 2) to (3, 4)",
            [(1, 2), (3, 4)],
        ),
        ("pyautogui.hotkey('ctrl', 'shift', 's')", "Press Ctrl+Shift+S", []),
        ("pyautogui.scroll(-5)", "Scroll down", []),
        ("for _ in range(3):\n    pyautogui.press('tab')", "Press Tab (3 times)", []),
        ("pyautogui.click(0.25, 0.5)", "Click at (0.25, 0.5)", [(0.25, 0.5)]),
        ("time.sleep(2)", "Wait 2 s", []),
        (
            "os.system('rm -r ~')\npyautogui.click(1, 2)",
            "Run “os.system('rm -r ~')”, then click at (1, 2)",
            [(1, 2)],
        ),
        ("x = 1\nx += 9\npyautogui.click(x, 2)", "Run “x += 9”, then run “pyautogui.click(x, 2)”", []),
        ("pyautogui.click(9**9**9, 1)", "Run “pyautogui.click(9 ** 9 ** 9, 1)”", []),
        ("DONE", "Declare the task done", []),
        ('computer({"action": "left_click", "coordinate": [7, 8]})', "Click at (7, 8)", [(7, 8)]),
        ('computer({"action": "key", "text": "ctrl+Return"})', "Press Ctrl+Enter", []),
        ('computer({"type": "scroll", "x": 1, "y": 1, "scroll_y": 300})', "Scroll down", []),
        (
            'computer({"type": "drag", "path": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]})',
            "Drag from (1, 2) to (3, 4)",
            [(1, 2), (3, 4)],
        ),
        ('click({"element_id": 151})', "Click: element id 151", []),
        ('Write({"file_path": "/a", "text": "x"})', "Write: file path /a, text x", []),
        ('bash({"command": "ls -F"})\nfinish({})', "Run “ls -F”, then finish", []),
        ('get_user_details({"user_id": "mia_li_3668"})', "Get user details: user id mia_li_3668", []),
        ("Open the  settings\nmenu", "Open the settings menu", []),
        ("pyautogui.click(", "pyautogui.click(", []),
        ("", "", []),
    ],
)
def test_actions_are_put_in_words(action, words, points):
    described = describe_action(action)
    assert (described.words, described.points) == (words, points)


@pytest.mark.parametrize(
    "action", ["x" * 10**6, "pyautogui.click(" + "(" * 5000, "pyautogui.click(" + "1+" * 5000 + "1)"], ids=len
)
def test_huge_actions_are_shortened(action):
    assert len(describe_action(action).words) <= 240


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "a", "click", "drag", "+"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=3,
)
NAMES = st.sampled_from(
    ["computer", "click", "dragTo", "scroll", "write", "press", "hotkey", "sleep", "moveTo"]
)
KEYS = st.sampled_from(
    ["action", "x", "y", "coordinate", "path", "keys", "text", "clicks", "button", "duration"]
)


@settings(max_examples=200)
@given(NAMES, st.dictionaries(KEYS, VALUES, max_size=3))
def test_no_arguments_make_it_raise(name, arguments):
    for action in (
        f"{name}({json.dumps(arguments)})",
        f"pyautogui.{name}({repr(list(arguments.values()))[1:-1]})",
    ):
        assert isinstance(describe_action(action).words, str)


@pytest.mark.parametrize(
    ("role", "action", "message", "expected"),
    [
        ("agent", "ls", "", True),
        ("agent", " ", '{"message": "Done."}', True),
        ("agent", "", '{"message": ""}', False),
        ("user", "ls", "Go on.", False),
    ],
)
def test_a_step_is_an_action_alike_when_stored_and_when_shown(role, action, message, expected):
    step = Step(role, message, action, observation="ok")
    (shown,) = prepare_display(Trajectory([step]), Blind(()))["steps"]
    assert is_action(step) is shows_action(shown) is expected


QWEN = 'computer_use({"action": "left_click", "coordinate": [800, 500]})'


@pytest.mark.parametrize(
    ("model", "action", "points"),
    [
        ("gemini-2.5-computer-use", 'click_at({"x": 800, "y": 500})', [(0.8, 0.5)]),
        ("Qwen3-VL-32B", QWEN, [(0.8, 0.5)]),
        ("Qwen2.5-VL-72B", QWEN, []),
        ("unnamed", QWEN, []),
        ("gemini-3-pro", 'click({"x": 800, "y": 500})', []),
        ("Qwen3-VL-32B", "pyautogui.click(800, 500)", [(800, 500)]),
        ("claude", 'computer({"action": "left_click", "coordinate": [800, 500]})', [(800, 500)]),
        ("ui-tars", "click(start_box='(800,500)')", []),
    ],
)
def test_a_click_is_marked_only_on_a_known_scale(model, action, points):
    assert describe_action(action, click_scale(model, [action])).points == points


def test_a_mapping_can_give_the_scale_of_clicks_in_words():
    assert describe_action("click(start_box='(800,500)')", "1000").points == [(0.8, 0.5)]
    assert describe_action("Click at (600, 475)", "pixels").points == [(600, 475)]


def test_a_click_on_an_element_is_no_shell_command():
    assert is_on_screen("<button> -> CLICK") and not is_on_screen("echo a -> b")
