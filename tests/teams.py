"""A team server in a process of its own, the network in front of it, and machines that are linked to it."""

import http.client
import json
import os
import subprocess
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import ROOT_KEY, kenning

from kenning import client, folders
from kenning.cli import linking
from kenning.home import LAUNCHER, Home

SEEN, UNSEEN = b"/disks/", b"/nodsk/"


class Network(ThreadingHTTPServer):
    """It records what passes, and renames the machines' disks, so that no path leads the server to a real file."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.url = port, f"http://127.0.0.1:{self.server_port}"
        self.requests, self.is_down = [], False
        self.interfere = lambda path, body: None
        """May return a status, headers and a body, in place of the server's."""
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def carried(self, text):
        return any(text.encode() in path.encode() + body for path, body in self.requests)


class _Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.is_down:
            return
        self.server.requests.append((self.path, body))
        status, headers, content = self.server.interfere(self.path, body) or self._passed_on(body)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_DELETE = do_POST

    def _passed_on(self, body):
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as server:
            server.request(self.command, self.path, body.replace(SEEN, UNSEEN), dict(self.headers))
            answer = server.getresponse()
            headers = {name: value for name, value in answer.getheaders() if name in ("content-type", "retry-after")}
            return answer.status, headers, answer.read().replace(UNSEEN, SEEN)

    def log_message(self, *_):
        pass


class Team:
    def __init__(self, folder, monkeypatch, repository, database=""):
        self._folder, self._monkeypatch, self._repository = folder, monkeypatch, repository
        self.home, self.machines = Home(folder / "server"), []
        self.home.create()
        self.home.settings.write_text('embedder = "none"\n')
        database = database or os.environ.get("KENNING_DATABASE", "")
        monkeypatch.delenv("KENNING_DATABASE", raising=False)
        variables = {"KENNING_HOME": str(self.home.path), "KENNING_ROOT_KEY": ROOT_KEY, "KENNING_DATABASE": database}
        command = [*LAUNCHER, "serve", "--auth", "keys"]
        self._process = subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)
        self.network = Network(int(self._process.stdout.readline().rpartition(":")[2]))
        self.keys = {"ada": self.admin("POST", "", account_id="acme", admin_user_id="ada")["user_key"]}
        self.keys["bob"] = self.admin("POST", "/acme/users", user_id="bob")["user_key"]

    def admin(self, method, path, **body):
        with closing(client.running(self.home)) as server:
            return server.send(method, f"admin/accounts{path}", **body)

    def machine(self, name, user=None):
        """It is the one that commands run on, until another's `use`."""
        self.machines.append(machine := Machine(self._folder / "disks" / name, self._monkeypatch))
        machine.shop = self._repository(f"disks/{name}/shop", "git@git.example:team/shop.git")
        machine.use()
        if user:
            self.link(user)
        return machine

    def link(self, user):
        """The machine that is in use, as `kenning setup --url` does."""
        linking.link(Home(), self.network.url, self.keys[user], allow_http=False)
        client.stop(Home())

    def said(self, user):
        """Every message that the server holds for a user, asked of it directly."""
        server = client.Client(http.client.HTTPConnection("127.0.0.1", self.network.target), self.keys[user], "")
        with closing(server):
            return said(server)

    def close(self):
        for machine in self.machines:
            client.stop(machine.home)
        self._process.terminate()
        self._process.communicate()
        self.network.shutdown()
        self.network.server_close()


class Machine:
    def __init__(self, disk, monkeypatch):
        self.disk, self._monkeypatch, self.home = disk, monkeypatch, Home(disk / "kenning")
        self.home.create()
        self.home.settings.write_text('embedder = "none"\n')

    def use(self):
        for name, path in {"HOME": self.disk, "USERPROFILE": self.disk, "KENNING_HOME": self.home.path}.items():
            self._monkeypatch.setenv(name, str(path))
        return self

    def run(self, *words, **options):
        return kenning(*words, **{"cwd": self.use().shop} | options)

    def json(self, *words):
        return json.loads(self.run(*words, "--json"))

    @contextmanager
    def server(self):
        with closing(client.connect(self.use().home)) as server:
            yield server

    def call(self, route, **body):
        with self.server() as server:
            return server.call(route, **{"folder": vars(folders.inspect(self.shop))} | body)


def said(server):
    listed = server.call("sessions", all_projects=True, limit=1000)["sessions"]
    return sorted(
        one["text"] for session in listed for one in server.call("sessions/show", id=session["id"])["transcript"]
    )
