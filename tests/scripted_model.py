"""A stand-in for DeepSeek's API: it speaks Anthropic Messages, plays queued replies and records each request."""

import json
import threading
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedModel:
    def __init__(self):
        self.requests = []
        self.on_request = lambda: None
        self._replies = deque()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = model._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def will_say(self, text):
        self._replies.append(text)

    def will_call(self, tool, **arguments):
        self._replies.append((tool, arguments))

    def given(self):
        """The user-side texts of the latest request, in order."""
        messages = self.requests[-1]["messages"]
        return [b["text"] for m in messages if m["role"] == "user" for b in m["content"] if b["type"] == "text"]

    def recalled(self):
        return "\n".join(text for text in self.given() if text.startswith("<memory>"))

    def tool_results(self):
        blocks = [b for m in self.requests[-1]["messages"] for b in m["content"] if b["type"] == "tool_result"]
        return ["".join(part["text"] for part in block["content"]) for block in blocks]

    def _answer(self, request):
        reply = "A title"
        if request.get("tools"):  # Requests for a title have none.
            self.requests.append(request)
            self.on_request()
            reply = self._replies.popleft() if self._replies else "Noted."
        if isinstance(reply, str):
            block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
        else:
            block = {"type": "tool_use", "id": f"call_{uuid.uuid4().hex[:12]}", "name": reply[0], "input": {}}
            delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply[1])}, "tool_use"
        events = [
            {"type": "message_start", "message": {"usage": {"input_tokens": 10, "output_tokens": 0}}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}},
            {"type": "message_stop"},
        ]
        return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
