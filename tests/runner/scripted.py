"""A scripted Anthropic API on loopback, and a small project with real tests."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from conductor_md.project.trust import trust

CHECK = f'"{sys.executable}" -S -m unittest -q'
ADD = "def add(a, b):\n    return a + b\n"
DOUBLE = ADD + "\n\ndef double(a):\n    return a * 2\n"
WRONG = ADD + "\n\ndef double(a):\n    return a * 3\n"
PASS = "Verdict: pass"


def case(expression):
    return (
        "import unittest\n\nimport calc\n\n\nclass Test(unittest.TestCase):\n"
        f"    def test_it(self):\n        self.assertTrue({expression})\n"
    )


def set_up(repo):
    repo.write("calc.py", ADD)
    repo.write("tests/__init__.py", "")
    repo.write("tests/test_add.py", case("calc.add(1, 2) == 3"))
    repo.write(".conductor/governance/checks.md", f"| Check | Command |\n|---|---|\n| tests | `{CHECK}` |\n")
    trust(repo.project, CHECK)
    repo.commit()
    return repo


def call(name, **arguments):
    return {"content": [{"type": "tool_use", "name": name, "input": arguments}], "stop_reason": "tool_use"}


def write(path, content):
    return call("write", path=path, content=content)


def text(said, stop_reason="end_turn", **more):
    return {"content": [{"type": "text", "text": said}], "stop_reason": stop_reason, **more}


class Server(ThreadingHTTPServer):
    """`script` has, for each step's title, the replies of each go at it. A go is used up by its last reply.

    A reply is text, a message or an HTTP status. `before(title, turn)` may hold a request up, or drop it.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests, self.errors = {}, [], []
        self.before = lambda title, turn: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def sent(self, title):
        return [body for name, body in self.requests if name == title]

    def prompts(self, title):
        """The first message of each go at a step."""
        return [b["messages"][0]["content"][0]["text"] for b in self.sent(title) if len(b["messages"]) == 1]

    def results(self, title):
        """The tool results in the last request of a step."""
        messages = self.sent(title)[-1]["messages"]
        return [
            block for message in messages for block in message["content"] if block["type"] == "tool_result"
        ]

    def reply(self, body):
        found = re.search(r"^## Step: (.*)", body["messages"][0]["content"][0]["text"], re.M)
        title, turn = found[1] if found else "", len(body["messages"]) // 2
        self.requests.append((title, body))
        if self.before(title, turn) == "drop":
            return 400, {}
        if self.errors:
            return self.errors.pop(0), {"type": "error", "error": {"type": "api_error", "message": "busy"}}
        if not self.script.get(title):
            return 400, {"type": "error", "error": {"type": "api_error", "message": f"no script for {title}"}}
        go = self.script[title][0]
        if turn == len(go) - 1:
            self.script[title].pop(0)
        reply = text(go[turn]) if isinstance(go[turn], str) else go[turn]
        blocks = [
            {"id": f"call_{turn}_{n}", **b} if "name" in b else b for n, b in enumerate(reply["content"])
        ]
        message = {"id": f"msg_{len(self.requests)}", "type": "message", "role": "assistant"}
        message |= {"model": body["model"], "usage": {"input_tokens": 1000, "output_tokens": 100}}
        return 200, message | reply | {"content": blocks}

    def handle_error(self, *_):
        if not isinstance(sys.exception(), ConnectionError):  # a client that was killed
            raise


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, reply = self.server.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
