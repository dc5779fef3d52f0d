"""A scripted OpenAI-compatible endpoint, and a clock that tests can move."""

import json
import re
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def item(text, *quotes, kind="decision", **more):
    return {"kind": kind, "text": text, "quotes": list(quotes or [text]), **more}


def answer(*items):
    return json.dumps({"memories": items}, ensure_ascii=False)


def id_of(prompt, text):
    """Of the stored memory that the prompt shows with this text."""
    return int(re.search(rf'"id": (\d+), "date": "[^"]*", "text": "[^"]*{re.escape(text)}', prompt)[1])


class Endpoint:
    """A reply is a text, a function from the prompt to one, or a status with its headers."""

    def __init__(self):
        self.prompts, self.keys, self.replies = [], [], deque()
        self.otherwise = answer()
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
                endpoint.prompts.append(prompt)
                endpoint.keys.append(self.headers["Authorization"])
                reply = endpoint.replies.popleft() if endpoint.replies else endpoint.otherwise
                reply = reply(prompt) if callable(reply) else reply
                status, headers = reply if isinstance(reply, tuple) else (200, {})
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in headers.items():
                        self.send_header(name, value)
                    self.end_headers()
                    body = {"choices": [{"message": {"content": reply}}], "usage": {"total_tokens": 1000}}
                    self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.settings = f'llm_url = "http://127.0.0.1:{self._server.server_port}/v1"\nllm_model = "m"\nllm_key = "k"\n'
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Clock:
    def __init__(self, monkeypatch):
        self._ahead, real = 0, time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: real() + self._ahead)

    def advance(self, seconds):
        self._ahead += seconds * 10**9
