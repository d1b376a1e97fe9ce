"""Put an agent's action into words, and find where on the screen it pointed. Nothing is ever run."""

from __future__ import annotations

import ast
import json
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sidewise.formats.steps.calls import read_calls
from sidewise.wording import encodable, spell_out

Point = tuple[float, float]

_LONGEST_WORDS = 240
_LONGEST_CODE = 20_000
_SIGNALS = {"DONE": "Declare the task done", "FAIL": "Declare the task impossible", "WAIT": "Wait"}
_PIXELS = 0
_GRIDS = {"pixels": _PIXELS, "fractions": 1, "1000": 1000}  # units across the screen, by a run's `clicks`
_CLICK_IN_WORDS = re.compile(
    r"\w{0,12}[ _]?(?:click|tap)\D{0,30}?(\d{1,5}(?:\.\d+)?), ?(?:y=)?(\d{1,5}(?:\.\d+)?)\W*\Z", re.I
)
_GESTURE_IN_WORDS = re.compile(
    r"time\.sleep|<.*> -> [A-Z]{3}|(?:click|tap|scroll|hover|fill|type|drag|goto)\("
    r"|(?:Click|Tap|Type|Scroll|Hover|Press|Select|Navigate|GoBack|Wait|ANSWER)\b"
)
_TOOL_CALL = re.compile(r"([\w.-]+)\((\{.*\})\)", re.DOTALL)
_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
# Each gesture, by its names in pyautogui and in the computer-use tools, without case or underscores.
_GESTURES = {
    name: gesture
    for gesture, names in {
        "click": "click leftclick clickat",
        "right-click": "rightclick",
        "middle-click": "middleclick",
        "double-click": "doubleclick",
        "triple-click": "tripleclick",
        "move": "moveto mousemove move hover hoverat",
        "drag": "dragto drag leftclickdrag",
        "hold the mouse button": "mousedown leftmousedown",
        "release the mouse button": "mouseup leftmouseup",
        "scroll": "scroll vscroll",
        "hscroll": "hscroll",
        "type": "write typewrite type typing",
        "press": "press",
        "hotkey": "hotkey key keypress",
        "hold": "keydown holdkey",
        "release": "keyup",
        "wait": "sleep wait",
        "screenshot": "screenshot",
    }.items()
    for name in names.split()
}
_POSITIONAL = {
    "click": ("x", "y", "clicks", "interval", "button"),
    "scroll": ("clicks", "x", "y"),
    "hscroll": ("clicks", "x", "y"),
    "type": ("text",),
    "press": ("keys", "presses"),
    "hold": ("key",),
    "release": ("key",),
    "wait": ("duration",),
}
_GESTURE_ARGUMENTS = frozenset(
    {"x", "y", "coordinate", "button", "clicks", "num_clicks", "text", "key", "keys", "duration", "direction"}
    | {"dx", "dy", "scroll_x", "scroll_y"}
)
_KEY_NAMES = {"return": "Enter", "\n": "Enter", "control": "Ctrl", "escape": "Esc", " ": "Space", "\t": "Tab"}


@dataclass(frozen=True, slots=True)
class Description:
    words: str
    points: list[Point] = field(default_factory=list)  # clicks and drags: in pixels or, up to 1, in fractions


class _Unknown(Exception):
    """Code or arguments whose meaning cannot be told without running them."""


def describe_action(action: str, clicks: str = "") -> Description:
    """Describe code, tool calls (one a line) or a signal. Anything else comes back shortened.

    `clicks` is the scale of the run's coordinates, as in `Trajectory`.
    """
    action = action.strip()
    try:
        output = _Phrases(clicks)
        lines = action.split("\n")
        if all(line in _SIGNALS or _TOOL_CALL.fullmatch(line) for line in lines):
            for line in lines:
                _describe_tool_call(output, line)
        elif len(action) <= _LONGEST_CODE and ("pyautogui." in action or "time.sleep" in action):
            _Script(output).describe(ast.parse(action).body)
        elif clicks in _GRIDS and (click := _CLICK_IN_WORDS.match(action)):
            output.mark((float(click[1]), float(click[2])))
            return Description(_shorten(action, _LONGEST_WORDS), output.points)
        if words := output.words():
            return Description(_shorten(words, _LONGEST_WORDS), output.points)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    return Description(_shorten(action, _LONGEST_WORDS))


def spell_out_action(action: str) -> str:
    """Write out the whole action, with its arguments as plain text and not as escaped JSON."""
    calls = read_calls(action)
    if calls is None:
        return action
    written = []
    for call in calls:
        arguments = dict(call.arguments)
        is_command = call.name == "bash" and isinstance(arguments.get("command"), str)
        first_line = f"$ {arguments.pop('command')}" if is_command else call.name
        written += [first_line, spell_out(arguments, "  ")] if arguments else [first_line]
    return "\n".join(written)


class _Phrases:
    """Collects the phrases and click positions of one action, in order."""

    def __init__(self, clicks: str) -> None:
        self.clicks = clicks
        self.grid: int | None = _GRIDS.get(clicks, _PIXELS)  # of the current gesture; None if unknown
        self.phrases: list[str] = []
        self.points: list[Point] = []
        self._pointer: Point | None = None
        self._waited = 0.0
        self._typed = ""

    def words(self) -> str:
        # Pauses between other gestures are noise, so they are described only when there is nothing else.
        text = ", then ".join(self.phrases) or (f"wait {self._waited:g} s" if self._waited else "")
        return text[:1].upper() + text[1:]

    def add(self, phrase: str) -> None:
        self.phrases.append(phrase)
        self._typed = ""

    def gesture(self, gesture: str, given: dict[str, Any]) -> None:
        if gesture == "wait" and isinstance(given.get("duration"), int | float):
            self._waited += _number(given["duration"])
        elif gesture in ("wait", "screenshot"):
            self.add("wait" if gesture == "wait" else "take a screenshot")
        elif gesture == "type" and isinstance(text := given.get("text", given.get("message")), str):
            self._type(text)
        elif gesture in ("type", "press", "hotkey", "hold", "release"):
            self._press(gesture, given)
        elif gesture in ("scroll", "hscroll"):
            self.add(f"scroll {_direction(gesture, given)}")
        elif gesture == "drag":
            self._drag(given)
        else:
            self._point(gesture, given)

    def _type(self, text: str) -> None:
        line = text.removesuffix("\n")
        if line:
            typed = self._typed + line
            if self._typed:
                self.phrases.pop()
            self.add(f"type {_quoted(typed)}")
            self._typed = typed[:200]
        if line != text:
            self.add("press Enter")

    def _press(self, gesture: str, given: dict[str, Any]) -> None:
        keys = next((given[name] for name in ("keys", "key", "text") if name in given), None)
        if isinstance(keys, str):
            keys = re.split(r"(?<=.)\+(?=.)", keys)
        if not isinstance(keys, list | tuple) or not keys or not all(isinstance(key, str) for key in keys):
            raise _Unknown
        presses = _number(given.get("presses", 1))
        if (
            gesture == "press"
            and presses == 1
            and len(keys) == 1
            and len(keys[0]) == 1
            and not self._holding()
        ):
            self._type(keys[0])  # some runners type one key at a time
            return
        names = [_KEY_NAMES.get(key.lower()) or key.replace("_", " ").title() for key in keys]
        verb = gesture if gesture in ("hold", "release") else "press"
        times = f" {presses:g} times" if presses != 1 else ""
        self.add(f"{verb} {('+' if gesture == 'hotkey' else ', ').join(names)}{times}")

    def _holding(self) -> bool:
        return bool(self.phrases) and self.phrases[-1].startswith("hold ")

    def _pointer_position(self) -> Point | None:
        """Return where the pointer is, and drop a "move to" phrase that only led there."""
        if self._pointer and self.phrases[-1:] == [f"move to {_place(self._pointer)}"]:
            self.phrases.pop()
        return self._pointer

    def _point(self, gesture: str, given: dict[str, Any]) -> None:
        point = _position(given)
        if point is None and given.keys() - {"button", "clicks", "interval", "duration", "action", "type"}:
            raise _Unknown  # a click on an element, not at a place
        if gesture == "move":
            if point is None:
                raise _Unknown
            self.add(f"move to {_place(point)}")
        else:
            point = self._pointer_position() if point in (None, self._pointer) else point
            if gesture == "click" and given.get("button") in ("right", "middle"):
                gesture = f"{given['button']}-click"
            elif gesture == "click" and (clicks := given.get("clicks", given.get("num_clicks"))) in (2, 3):
                gesture = "double-click" if clicks == 2 else "triple-click"
            self.add(f"{gesture} at {_place(point)}" if point else gesture)
            self.mark(point)
        self._pointer = point

    def _drag(self, given: dict[str, Any]) -> None:
        path = given.get("path")
        if isinstance(path, list) and path:
            start, end = _as_point(path[0]), _as_point(path[-1])
        else:
            start, end = _as_point(given.get("start_coordinate")), _position(given)
        if end is None:
            raise _Unknown
        start = start or self._pointer_position()
        self.add(f"drag from {_place(start)} to {_place(end)}" if start else f"drag to {_place(end)}")
        self.mark(start)
        self.mark(end)
        self._pointer = end

    def mark(self, point: Point | None) -> None:
        """Add a place to mark on the screen, unless its scale is unknown."""
        if point is None or min(point) < 0:
            return
        grid = 1 if 0 < point[0] < 1 and 0 < point[1] < 1 else self.grid
        if grid:
            point = point[0] / grid, point[1] / grid
        is_in_range = max(point) <= 1 if grid else max(point) > 1
        if grid is not None and is_in_range and self.points[-1:] != [point]:
            self.points.append(point)


class _Script:
    """Describes pyautogui code, following simple variables."""

    def __init__(self, output: _Phrases) -> None:
        self._output = output
        self._variables: dict[str, Any] = {}

    def describe(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            try:
                self._describe_statement(statement)
            except (_Unknown, ArithmeticError):
                # Shown as code, never left out: it may be the part that matters.
                self._output.add(f"run {_quoted(ast.unparse(statement))}")
                for node in ast.walk(statement):
                    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        self._variables.pop(node.id, None)

    def _describe_statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(value=ast.Constant()):
                pass
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(id="pyautogui"))], value=ast.Constant()):
                pass
            case ast.Assign(targets=[target], value=value):
                self._assign(target, self._value(value))
            case ast.Expr(
                value=ast.Call(func=ast.Attribute(value=ast.Name(id="pyautogui" | "time"))) as call
            ):
                self._call(call)
            case ast.For(target=ast.Name(id=name), iter=ast.Call(func=ast.Name(id="range"), args=[count])):
                times = _number(self._value(count))
                self._variables.pop(name, None)
                once = _Script(_Phrases(self._output.clicks))
                once._variables = self._variables
                once.describe(statement.body)
                if once._output.phrases:
                    self._output.add(f"{' and '.join(once._output.phrases)} ({times:g} times)")
                    self._output.points += once._output.points
            case _:
                raise _Unknown

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._variables[target.id] = value
        elif isinstance(target, ast.Tuple) and isinstance(value, list) and len(value) == len(target.elts):
            for inner, item in zip(target.elts, value, strict=True):
                self._assign(inner, item)
        else:
            raise _Unknown

    def _call(self, call: ast.Call) -> None:
        assert isinstance(call.func, ast.Attribute)
        gesture = _gesture_called(call.func.attr)
        if gesture is None or call.func.attr in ("move", "drag"):  # in pyautogui these two are relative
            raise _Unknown
        values = [self._value(argument) for argument in call.args]
        if gesture == "hotkey":
            given = {"keys": values[0] if len(values) == 1 else values}
        else:
            given = dict(zip(_POSITIONAL.get(gesture, ("x", "y")), values, strict=False))
        given |= {keyword.arg or "": self._value(keyword.value) for keyword in call.keywords}
        self._output.gesture(gesture, given)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name) if name in self._variables:
                return self._variables[name]
            case ast.Tuple(elts=items) | ast.List(elts=items):
                values = [self._value(item) for item in items]
                if not any(isinstance(value, list) for value in values):
                    return values
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -_number(self._value(operand))
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _ARITHMETIC:
                return _ARITHMETIC[type(sign)](_number(self._value(left)), _number(self._value(right)))
            case ast.Call(func=ast.Name(id="int"), args=[argument]):
                return int(_number(self._value(argument)))
            case ast.Subscript(value=holder, slice=ast.Constant(value=int(index))):
                if isinstance(sequence := self._value(holder), list) and index < len(sequence):
                    return sequence[index]
        raise _Unknown


def _describe_tool_call(output: _Phrases, line: str) -> None:
    call = _TOOL_CALL.fullmatch(line)
    if call is None:
        output.add(_SIGNALS[line].lower())
        return
    name, given = call[1], json.loads(call[2])
    is_computer = name.lower().startswith(("computer", "mobile_use"))
    output.grid = _grid_of(name, output.clicks)
    gesture = _gesture_called(str(given.get("action", given.get("type"))) if is_computer else name)
    # A general tool may share a gesture's name, as `write` does, but not its arguments.
    is_general = not is_computer and given.keys() - _GESTURE_ARGUMENTS
    if gesture and not is_general:
        try:
            output.gesture(gesture, given)
            return
        except _Unknown:
            pass
    if name == "bash" and isinstance(given.get("command"), str):
        output.add(f"run {_quoted(given['command'], 160)}")
        return
    details = ", ".join(f"{_spaced(key)} {_shown(value)}" for key, value in given.items())
    output.add(f"{_spaced(name)}: {details}" if details else _spaced(name))


def _grid_of(tool: str, clicks: str) -> int | None:
    """Return how many units a tool's coordinates have across the screen, or None if that is unknown."""
    if clicks in _GRIDS:
        return _GRIDS[clicks]
    if tool.endswith("_at"):  # Gemini's click_at and hover_at
        return 1000
    # Qwen's tools count in pixels or on a grid, depending on the model.
    return None if clicks == "unknown" or tool in ("computer_use", "mobile_use") else _PIXELS


def is_on_screen(action: str) -> bool:
    """Whether text that is no tool call is a gesture or a signal, and not a shell's command."""
    return "pyautogui." in action or action in _SIGNALS or bool(_GESTURE_IN_WORDS.match(action))


def _gesture_called(name: str) -> str | None:
    return _GESTURES.get(name.lower().replace("_", ""))


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e9:
        raise _Unknown
    return float(value)


def _as_point(value: Any) -> Point | None:
    if isinstance(value, dict):
        value = [value.get("x"), value.get("y")]
    if value is None or value == [None, None]:
        return None
    if not isinstance(value, list) or len(value) != 2:
        raise _Unknown
    return _number(value[0]), _number(value[1])


def _position(given: dict[str, Any]) -> Point | None:
    return _as_point(given["x"] if isinstance(given.get("x"), list) else given.get("coordinate", given))


def _direction(gesture: str, given: dict[str, Any]) -> str:
    if (named := given.get("scroll_direction", given.get("direction"))) in ("up", "down", "left", "right"):
        return named
    # pyautogui counts upwards, and browsers downwards.
    clicks = _number(given.get("clicks", 0))
    across = clicks if gesture == "hscroll" else _number(given.get("scroll_x", given.get("dx", 0)))
    up = (
        0
        if gesture == "hscroll"
        else clicks + _number(given.get("dy", 0)) - _number(given.get("scroll_y", 0))
    )
    if not (up or across):
        raise _Unknown
    return ("up" if up > 0 else "down") if up else ("right" if across > 0 else "left")


def _place(point: Point) -> str:
    """Format a point as "(x, y)"."""
    digits = 3 if max(map(abs, point)) <= 1 else 0
    return f"({round(point[0], digits):g}, {round(point[1], digits):g})"


def _spaced(name: str) -> str:
    """Turn an identifier into lower-case words."""
    return re.sub(r"[_\s]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def _shown(value: Any) -> str:
    return _shorten(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 80)


def _quoted(text: str, length: int = 100) -> str:
    return f"“{_shorten(text.replace(chr(10), ' ⏎ '), length)}”"


def _shorten(text: str, length: int) -> str:
    is_cut = len(text) > 4 * length
    text = encodable(" ".join(text[: 4 * length].split())).replace("\0", "")
    return f"{text[: length - 1].rstrip()}…" if is_cut or len(text) > length else text
