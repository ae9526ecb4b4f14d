"""A stand-in for an OpenAI-compatible endpoint, on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from qe_core.estimators.llm_judge.prompt import CONTROL_ITEMS

INPUT_TOKENS, OUTPUT_TOKENS = 400, 30


def make_error(span, category="mistranslation", severity="major", explanation="The meaning differs."):
    return {"span": span, "category": category, "severity": severity, "explanation": explanation}


def make_completion(content, finish_reason="stop", refusal=None):
    choice = {"message": {"content": content, "refusal": refusal}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}}


def is_control(item):
    return any(item["translation"] == translation for _, _, translation in CONTROL_ITEMS)


class JudgeServer(ThreadingHTTPServer):
    """By default it finds the control item's error, and none in the post.

    Attributes:
        find_errors: From the post's item to its errors.
        responses: (status, headers, body) for the next requests, before normal answers resume.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.find_errors, self.responses, self.delay = lambda item: [], [], 0
        self.requests, self.headers, self.items, self.times = [], [], [], []
        self.lock, self.in_flight, self.max_in_flight = threading.Lock(), 0, 0

    def make_response(self, request, headers):
        items = json.loads(request["messages"][-1]["content"])
        with self.lock:
            self.requests.append(request)
            self.headers.append(headers)
            self.times.append(time.monotonic())
            self.items += [item for item in items.values() if not is_control(item)]
            if self.responses:
                return self.responses.pop(0)
            self.in_flight += 1
            self.max_in_flight = max(self.max_in_flight, self.in_flight)
        time.sleep(self.delay)
        answer = {
            key: [make_error("")] if is_control(item) else self.find_errors(item)
            for key, item in items.items()
        }
        with self.lock:
            self.in_flight -= 1
        return 200, {}, make_completion(json.dumps({"has_instructions": False, **answer}))

    def handle_error(self, request, client_address):
        """A client that timed out has closed its connection."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/v1/chat/completions"
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, body = self.server.make_response(request, self.headers)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


@contextmanager
def start_judge_server():
    with JudgeServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
