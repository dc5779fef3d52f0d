"""Servers to measure, and a keep-alive client for them."""

import http.client
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
import psutil

from kenning.home import LAUNCHER

RECALL = {"mode": "context", "purpose": "coding", "score_threshold": 0.35, "peer_scope": "actor"}


class Client:
    def __init__(self, port, peer="bench"):
        self.port, self.peer = port, peer
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=1800)
        self._used = 0

    def call(self, method, path, body=None, **query):
        if time.monotonic() - self._used > 3:  # The server may have closed an idle connection.
            self._connection.close()
        headers = {"Content-Type": "application/json", "X-OpenViking-Actor-Peer": self.peer}
        content = None if body is None else json.dumps(body).encode()
        self._connection.request(method, f"/api/v1{path}{'?' * bool(query)}{urlencode(query)}", content, headers)
        answer = json.load(self._connection.getresponse())
        self._used = time.monotonic()
        if answer["status"] != "ok":
            raise RuntimeError(f"{method} {path}: {answer['error']}")
        return answer.get("result")

    def say(self, session, messages):
        sent = [
            {"role": m["role"], "content": m["text"], "created_at": m.get("created_at"), "peer_id": self.peer}
            for m in messages
        ]
        for start in range(0, len(sent), 100):
            self.call("POST", f"/sessions/{session}/messages/batch", {"messages": sent[start : start + 100]})

    def recall(self, prompt, **more):
        return self.call("POST", "/search/search", {"query": prompt, **RECALL, **more})["rendered"]

    def settle(self):
        self.call("POST", "/system/wait", {})


class Server:
    def __init__(self, command, port, **environment):
        """Starts it, and returns once it has answered."""
        self.port, self.began = port, time.perf_counter()
        self.child = subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)
        self.process = psutil.Process(self.child.pid)
        while True:
            try:
                Client(port).call("GET", "/system/status")
                break
            except OSError:
                if self.child.poll() is not None:
                    raise SystemExit(f"{command} ended before it answered") from None
                time.sleep(0.005)
        self.launch_seconds = time.perf_counter() - self.began

    def megabytes(self):
        return self.process.memory_info().rss / 1e6

    def stop(self):
        self.child.terminate()
        self.child.wait()


@contextmanager
def kenning(home, **environment):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = Server(
        [*LAUNCHER, "serve", "--auth", "none", "--port", str(port)], port, KENNING_HOME=str(home), **environment
    )
    try:
        yield server
    finally:
        server.stop()


def timed(action, *arguments):
    """Milliseconds."""
    began = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - began)


def percentiles(times):
    return "{:.1f} / {:.1f}".format(*np.percentile(times, [50, 95]))


def table(title, header, rows):
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)
