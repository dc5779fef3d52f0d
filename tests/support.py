"""The product as tests drive it: its HTTP API in this process, and its command in another."""

import copy
import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg
from starlette.testclient import TestClient

from kenning import folders
from kenning.home import LAUNCHER
from kenning.memory.service import Service
from kenning.server.app import create_app
from kenning.server.guard import Access
from kenning.store import schema

ROOT = Path(__file__).parents[1]
ROOT_KEY = "the-root-key"
NO_CONTEXT = {"host": "dsh"}


class Api:
    def __init__(self, home, auth="local"):
        self.home, self.key = home, home.ensure_key()
        self.service = Service(home)
        self.memory = self.service.local
        app = create_app(self.service, Access(auth, self.key, ROOT_KEY))
        self.http = TestClient(app, base_url="http://127.0.0.1", headers={"X-API-Key": self.key})

    def __enter__(self):
        self.service.start()
        self.http.__enter__()
        return self

    def __exit__(self, *_):
        self.http.__exit__(None, None, None)
        self.service.close()

    def send(self, method, path, body=None, peer=None, **query):
        headers = {"X-OpenViking-Actor-Peer": peer} if peer else {}
        content = None if body is None else json.dumps(body)
        return self.http.request(method, f"/api/v1{path}", content=content, params=query, headers=headers)

    def call(self, method, path, body=None, peer=None, **query):
        response = self.send(method, path, body, peer, **query)
        assert response.status_code == 200, response.text
        return response.json()["result"]

    def refusal(self, method, path, body=None, **query):
        response = self.send(method, path, body, **query)
        return response.status_code, response.json()["error"]["code"], response.json()["error"]["message"]

    def own(self, route, folder=None, **body):
        return self.call("POST", f"/kenning/{route}", {"folder": folder and vars(folders.inspect(folder)), **body})

    def say(self, session, *texts, peer=None, at=None):
        """Turns alternate, the user's first."""
        fields = {name: value for name, value in (("peer_id", peer), ("created_at", at)) if value}
        messages = [{"role": ("user", "assistant")[n % 2], "content": text, **fields} for n, text in enumerate(texts)]
        return self.call("POST", f"/sessions/{session}/messages/batch", {"messages": messages})

    def settle(self):
        return self.call("POST", "/system/wait", {})

    def context(self, query, peer=None, **more):
        self.settle()
        body = {"query": query, "mode": "context", "purpose": "coding", "score_threshold": 0.35, "peer_scope": "actor"}
        return self.call("POST", "/search/search", body | more, peer)

    def block(self, query, peer=None, **more):
        return self.context(query, peer, **more)["rendered"]

    def find(self, query, peer=None, **more):
        self.settle()
        found = self.call("POST", "/search/find", {"query": query, **more}, peer)
        return [hit["abstract"] for hit in found["memories"] + found["resources"]]

    def upload(self, name, content):
        response = self.http.post("/api/v1/resources/temp_upload", files={"file": (name, content)})
        return response.json()["result"]["temp_file_id"]

    def add(self, name, content, **more):
        """As a client of the protocol adds a document."""
        return self.call("POST", "/resources", {"temp_file_id": self.upload(name, content), "wait": True, **more})

    def paths(self, uri):
        """Everything below a directory."""
        return [one["rel_path"] for one in self.call("GET", "/fs/tree", uri=uri, level_limit=64)]

    def read(self, uri):
        return self.call("GET", "/content/read", uri=uri)

    def with_key(self, key, **headers):
        """The same server, as somebody else."""
        other = copy.copy(self)
        other.http = TestClient(self.http.app, base_url="http://127.0.0.1", headers={"X-API-Key": key, **headers})
        return other

    def write(self, uri, content, **more):
        return self.call("POST", "/content/write", {"uri": uri, "content": content, **more})

    def step(self, folder, prompt, **context):
        self.settle()
        return self.own("step", folder, prompt=prompt, context=NO_CONTEXT | context)

    def tool(self, folder, name, **arguments):
        """What the model is told, whether the call worked or not."""
        self.settle()
        body = {"folder": vars(folders.inspect(folder)), "context": NO_CONTEXT, "arguments": arguments}
        answer = self.send("POST", f"/kenning/tools/{name}", body).json()
        return answer["result"] if "result" in answer else f"Error: {answer['error']['message']}"

    def converse(self, folder, session, *texts):
        """As the DSH bundle reports it."""
        events = [dsh_event(n, ("user", "assistant")[n % 2], text, f"{session}-{n}") for n, text in enumerate(texts)]
        return self.own("capture", folder, host="dsh", header={"id": session}, events=events)["added"]


def dsh_event(seq, role, text, id, kind="user", time_ms=None):
    message = {"id": id, "role": role, "content": [{"type": "text", "text": text}], "source": {"kind": kind}}
    data = message if role == "user" else {"message": message}
    when = time_ms or time.time_ns() // 1_000_000
    return {"type": f"{role}/message", "seq": seq, "time": when, "data": data, "surfaceOp": "append"}


def dsh_tool_events(seq, name, arguments, output, failed=False):
    call = {"callId": f"call-{seq}", "name": name, "arguments": json.dumps(arguments)}
    content = [{"type": "text", "text": output}]
    result = {"id": f"result-{seq}", "toolCallId": f"call-{seq}", "content": content, "isError": failed}
    return [
        {"type": "tool/call", "seq": seq, "data": call},
        {"type": "tool/result", "seq": seq + 1, "data": {"message": result}},
    ]


def kenning(*words, cwd=None, ok=True, **options):
    """Run the command. Returns what it printed: its output, or with `ok=False` its complaint too."""
    stdin = {} if "input" in options else {"stdin": subprocess.DEVNULL}
    done = subprocess.run(
        [*LAUNCHER, *words], cwd=cwd or Path.home(), capture_output=True, encoding="utf-8", **stdin, **options
    )
    assert "Traceback" not in done.stderr
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done.stdout if ok else done.stdout + done.stderr


@contextmanager
def web(pages):
    """A site on loopback. Yields its address, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(pages.get(self.path, "").encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def files_holding(folder, text):
    """With the tables that do, if the folder is a home on PostgreSQL."""
    found = [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
    if (folder / "database.txt").exists():
        with psycopg.connect(os.environ["KENNING_DATABASE"]) as database:
            for table in schema.metadata.tables:
                cells = (cell for row in database.execute(f"SELECT * FROM {table}") for cell in row)
                found += {table for one in cells if text.encode() in (one if type(one) is bytes else str(one).encode())}
    return found


def server_pid(home):
    return json.loads(home.server_record.read_text())["pid"]


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def history(name):
    return json.loads((ROOT / "benchmarks/histories" / f"{name}.json").read_bytes())


def load_history(api, name, peer):
    for session in history(name)["sessions"]:
        messages = [
            {"role": m["role"], "content": m["text"], "created_at": m["created_at"], "peer_id": peer}
            for m in session["messages"]
        ]
        api.call("POST", f"/sessions/{name}-{session['id']}/messages/batch", {"messages": messages})
