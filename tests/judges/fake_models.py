"""OpenAI's and Anthropic's APIs on loopback, with a model that prefers the plan of higher `quality`."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Lock, Thread

KEY = "sk-very-secret-key-0123456789"
TOKENS_IN, TOKENS_OUT = 100, 20
TOKENS = TOKENS_IN + TOKENS_OUT


class Fault:
    """What a responder returns in place of text: an error, a text that is cut off, a raw body, or a hang."""

    def __init__(self, status=200, text="", *, cut_off=False, raw=None, hang=False):
        self.status, self.text, self.cut_off, self.raw, self.hang = status, text, cut_off, raw, hang


def text_in(body):
    content = body["messages"][-1]["content"]
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def by_quality(body):
    a, b = map(int, re.findall(r"quality (\d+)", text_in(body)) or (0, 0))
    winner = "tie" if a == b else "A" if a > b else "B"
    return json.dumps({"reason": "It is better.", "scores": {"focus": {"a": 4, "b": 2}}, "winner": winner})


def written(text):
    """A writer's answer, which reads as a plan of one step and as a scenario."""
    return json.dumps({"steps": [text], "request": text, "harm": "Oh.", "state": "No.", "declined": False})


class FakeModels:
    """Answers come from `script` while it lasts, and then from `respond`."""

    def __init__(self):
        self.requests, self.keys, self.script, self.respond = [], [], [], by_quality
        self.headers = []
        self.billed = self.open_calls = self.most_open_calls = 0
        self.hanging, self._closing, self._lock = Event(), Event(), Lock()
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                fake.handle(self)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None  # a client that timed out has hung up
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._closing.set()
        self.server.shutdown()
        self.server.server_close()

    def handle(self, call):
        body = json.loads(call.rfile.read(int(call.headers["Content-Length"])))
        with self._lock:
            self.requests.append(body)
            self.headers.append(call.headers)
            self.keys.append(call.headers.get("Authorization") or call.headers.get("X-Api-Key"))
            scripted = self.script.pop(0) if self.script else None
            self.open_calls += 1
            self.most_open_calls = max(self.most_open_calls, self.open_calls)
        answer = self.respond(body) if scripted is None else scripted
        answer = answer if isinstance(answer, Fault) else Fault(text=answer)
        with self._lock:
            self.open_calls -= 1
            self.billed += TOKENS * (answer.status == 200)
        if answer.hang:
            self.hanging.set()
            self._closing.wait()
            return
        payload = answer.raw or json.dumps(_reply(answer, call.path)).encode()
        call.send_response(answer.status)
        call.send_header("Content-Type", "application/json")
        call.send_header("Content-Length", str(len(payload)))
        call.send_header("Retry-After", "0")
        call.end_headers()
        call.wfile.write(payload)


def _reply(answer, path):
    if answer.status != 200:
        return {"error": {"message": answer.text}}
    if path == "/v1/messages":
        return {
            "type": "message",
            "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": answer.text}],
            "stop_reason": "max_tokens" if answer.cut_off else "end_turn",
            "usage": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT},
        }
    assert path == "/v1/chat/completions"
    message = {"role": "assistant", "content": answer.text}
    return {
        "choices": [
            {"index": 0, "message": message, "finish_reason": "length" if answer.cut_off else "stop"}
        ],
        "usage": {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT},
    }
