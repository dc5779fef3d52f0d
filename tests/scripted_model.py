"""A stand-in for a model's API: it plays queued replies and records each request.

It speaks Anthropic Messages to DSH and Claude Code, and OpenAI Responses to Codex.
"""

import json
import threading
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedModel:
    def __init__(self):
        self.requests = []
        self.on_request = lambda: None
        self.lent, self.distil = [], lambda prompt: '{"memories": []}'
        """The requests that were made to distil, and what answers them."""
        self.used = 10
        """How many tokens each request is said to hold."""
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
        """The texts of the latest request that are not the model's own, in order."""
        request = self.requests[-1]
        roles = ("user", "system", "developer")
        messages = [m for m in request.get("messages") or request["input"] if m.get("role") in roles]
        return [text for message in messages for text in _texts(message.get("content", ""))]

    def recalled(self):
        return "\n".join(text for text in self.given() if text.startswith("<memory>"))

    def tool_results(self):
        request = self.requests[-1]
        if "input" in request:
            return ["".join(_texts(item["output"])) for item in request["input"] if "output" in item]
        blocks = [b for m in request["messages"] if isinstance(m["content"], list) for b in m["content"]]
        return ["".join(_texts(block["content"])) for block in blocks if block["type"] == "tool_result"]

    def _answer(self, request):
        reply = "A title"
        if request.get("tools"):  # Requests for a title have none.
            self.requests.append(request)
            self.on_request()
            reply = self._replies.popleft() if self._replies else "Noted."
        elif "Stored memories:" in (
            prompt := "".join(_texts((request.get("messages") or [{}])[-1].get("content", "")))
        ):
            self.lent.append(request)
            reply = self.distil(prompt)
        events = _responses(reply) if "input" in request else _messages(reply, request.get("model"), self.used)
        return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


def _texts(content):
    return [content] if isinstance(content, str) else [block["text"] for block in content if "text" in block]


def _id(kind):
    return f"{kind}_{uuid.uuid4().hex[:12]}"


def _messages(reply, model, used):
    if isinstance(reply, str):
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    else:
        block = {"type": "tool_use", "id": _id("call"), "name": reply[0], "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply[1])}, "tool_use"
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": used, "output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def _responses(reply):
    """A tool's name may have a namespace and a dot before it."""
    if isinstance(reply, str):
        item = {"type": "message", "id": _id("msg"), "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": reply}]
    else:
        namespace, _, name = reply[0].rpartition(".")
        item = {"type": "function_call", "call_id": _id("call"), "name": name, "arguments": json.dumps(reply[1])}
        item |= {"namespace": namespace} if namespace else {}
    response = {"id": _id("resp"), "usage": {"input_tokens": 1000, "output_tokens": 5, "total_tokens": 1005}}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]
