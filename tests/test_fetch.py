"""URLs are fetched within limits, and an untrusted one reaches no private address.

Two servers share a port. The guard is told that 127.0.0.2 is public and 127.0.0.1 private. This process can
connect to nothing else, and git is only given those addresses, so a broken guard reaches only these servers.
"""

import gzip
import os
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import mkdtemp

import pytest
from samples import docx, pdf, zipped

from kenning.documents import clone, fetch, network
from kenning.documents.formats import read
from kenning.documents.listing import listed
from kenning.documents.network import is_public
from kenning.documents.urls import is_url, name_of, shown
from kenning.documents.urls import repository as repository_of
from kenning.errors import Denied, Invalid, KenningError, NotFound, TooLarge, Unavailable

PUBLIC, PRIVATE = "127.0.0.2", "127.0.0.1"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.headers)
        path, _, query = self.path.partition("?")
        status, headers, body = self.server.pages.get(path) or self.git(path, query)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body or b"")
            while body is None and not self.server.closing.wait(0.02):
                self.wfile.write(b"0")

    do_POST = do_GET

    def git(self, path, query):
        if not path.startswith("/repo.git/"):
            return 404, {}, b""
        request = {"REQUEST_METHOD": self.command, "PATH_INFO": path.replace(".git", "/.git"), "QUERY_STRING": query}
        request |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "PATH": os.environ["PATH"]}
        request |= {"GIT_PROJECT_ROOT": str(self.server.root), "GIT_HTTP_EXPORT_ALL": "1"}
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(["git", "http-backend"], env=request, input=sent, capture_output=True).stdout
        head, _, body = answer.partition(b"\r\n\r\n")
        return 200, dict(line.split(": ", 1) for line in head.decode().split("\r\n")), body

    def log_message(self, *_):
        pass


class Web:
    def __init__(self, root, stack):
        self.root, self.port, self.pages, self.lookups = root, 0, {}, []
        self.names = {"site.test": [PUBLIC], "inner.test": [PRIVATE], "both.test": [PUBLIC, PRIVATE]}
        self.private, self.public = self.serve(PRIVATE, stack), self.serve(PUBLIC, stack)

    def serve(self, address, stack):
        try:
            server = stack.enter_context(ThreadingHTTPServer((address, self.port), Handler))
        except OSError:
            pytest.skip(f"needs the loopback address {address}")
        server.seen, server.pages, server.root, server.closing = [], self.pages, self.root, threading.Event()
        self.port = server.server_port
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        stack.callback(server.closing.set)
        return server.seen

    def resolve(self, host):
        self.lookups.append(host)
        return self.names.get(host, [host])

    def url(self, host, path):
        return f"http://{host}:{self.port}{path}"

    def fetch(self, host, path, public_only=True):
        return fetch.fetched(self.url(host, path), Path(mkdtemp(dir=self.root)), public_only)


@pytest.fixture(autouse=True)
def web(tmp_path, monkeypatch):
    connect, look_up = socket.socket.connect, socket.getaddrinfo

    def fenced(sock, address):
        assert address in [(PUBLIC, web.port), (PRIVATE, web.port)]
        return connect(sock, address)

    def literal(host, *arguments, **options):
        assert host in (PUBLIC, PRIVATE)
        return look_up(host, *arguments, **options)

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_SSH_COMMAND", "false")
    monkeypatch.setattr(socket.socket, "connect", fenced)
    monkeypatch.setattr(socket, "getaddrinfo", literal)
    monkeypatch.setattr(socket, "getfqdn", str)
    with ExitStack() as stack:
        web = Web(tmp_path, stack)
        web.pages["/page"] = 200, {"Content-Type": "text/html"}, b"<p>Hello"
        monkeypatch.setattr(network, "resolve", web.resolve)
        monkeypatch.setattr(network, "is_public", PUBLIC.__eq__)
        yield web


@pytest.fixture
def served(repository, git):
    (root := repository("repo")).joinpath("README.md").write_text("Hello")
    git(root, "add", ".")
    git(root, "commit", "-m", "Greet")


@pytest.mark.parametrize(
    ("path", "headers", "body", "name"),
    [
        ("/", {"Content-Type": "text/html"}, b"<p>Hello", "index.html"),
        ("/a.md", {"Content-Type": "text/html"}, b"<p>Hello", "a.md.html"),
        ("/a.py", {"Content-Type": "text/plain"}, b"Hello", "a.py"),
        ("/1706.03762", {"Content-Type": "application/octet-stream"}, pdf(["Hello"]), "1706.03762.pdf"),
        ("/get", {"Content-Disposition": 'attachment; filename="../Plan.docx"'}, docx("Hello"), "Plan.docx"),
        ("/a", {"Content-Type": "text/plain", "Content-Encoding": "gzip"}, gzip.compress(b"Hello"), "a.txt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_download_is_named_for_its_content(web, path, headers, body, name):
    web.pages[path] = 200, headers, body
    file, found = web.fetch("site.test", path)
    assert (found, read(found, file.read_bytes()).text) == (name, "Hello")


def test_a_declared_charset_applies_to_text_alone(web):
    web.pages["/a"] = 200, {"Content-Type": "text/html; charset=big5"}, "<meta charset=gbk>你好".encode("big5")
    web.pages["/b"] = 200, {"Content-Type": "application/zip; charset=latin1"}, zipped({"a": "1"})
    file, name = web.fetch(PRIVATE, "/a", public_only=False)
    assert read(name, file.read_bytes()).text == "你好"
    assert web.fetch("site.test", "/b")[0].read_bytes() == zipped({"a": "1"})


def test_size_time_and_redirects_are_limited(web, monkeypatch):
    web.pages["/bomb"] = 200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(3_000_000))
    web.pages["/loop"] = 302, {"Location": "/loop"}, b""
    web.pages["/drip"] = 200, {}, None
    monkeypatch.setattr(fetch, "MAX_DOWNLOAD", 2**20)
    with pytest.raises(TooLarge, match="larger than 1 MB"):
        web.fetch("site.test", "/bomb")
    with pytest.raises(Invalid, match="redirects more than 10 times"):
        web.fetch("site.test", "/loop")
    monkeypatch.setattr(fetch, "FETCH_SECONDS", 0.3)
    with pytest.raises(Unavailable, match=r"within 0\.3 seconds"):
        web.fetch("site.test", "/drip")


@pytest.mark.parametrize(
    "host", [PRIVATE, "inner.test", "both.test", "2130706433", "0x7f.1", "127.1", "[::ffff:7f00:1]"]
)
def test_a_private_address_is_denied_directly_and_after_a_redirect(web, host):
    web.pages["/away"] = 302, {"Location": web.url(host, "/page")}, b""
    for start in [(host, "/page"), ("site.test", "/away")]:
        with pytest.raises(Denied):
            web.fetch(*start)
    assert web.private == []


def test_a_redirect_stays_on_the_web(web, tmp_path):
    web.pages["/away"] = 302, {"Location": (tmp_path / "a").as_uri()}, b""
    with pytest.raises(Invalid, match="redirects to one that is not"):
        web.fetch("site.test", "/away")
    with pytest.raises(Invalid, match="Only http"):
        fetch.fetched(tmp_path.as_uri(), tmp_path, public_only=False)


def test_the_checked_address_is_used_with_nothing_of_the_users(web, monkeypatch):
    monkeypatch.setenv("http_proxy", web.url(PRIVATE, ""))
    (Path.home() / ".netrc").write_text("default login me password hunter2")
    web.fetch("site.test", "/page")
    assert (web.lookups, web.private) == (["site.test"], [])
    assert [(one["Host"], one["Authorization"]) for one in web.public] == [(f"site.test:{web.port}", None)]


def test_credentials_do_not_follow_a_redirect_to_another_host(web):
    web.pages["/away"] = 302, {"Location": web.url(PUBLIC, "/page")}, b""
    web.fetch("me:pw@site.test", "/away")
    assert [one["Authorization"] for one in web.public] == ["Basic bWU6cHc=", None]


def test_which_addresses_are_public():
    public = ["8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"]
    private = ["0.0.0.0", "10.0.0.1", "100.64.0.1", "127.0.0.1", "169.254.0.1", "172.16.0.1", "192.0.0.192"]
    private += ["224.0.0.1", "::", "::1", "::7f00:1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1"]
    private += ["2002:a00:1::", "2001::1", "fd00::1", "fe80::1", "fec0::1", "ff02::1"]
    assert list(filter(is_public, public + private)) == public


@pytest.mark.parametrize("public_only", [True, False])
@pytest.mark.parametrize(("path", "kind"), [("/gone?api_key=hunter2", NotFound), ("/gone.git", Unavailable)])
def test_no_error_holds_a_credential(web, needs, public_only, path, kind):
    needs("git")
    with pytest.raises(kind, match="/gone") as raised:
        web.fetch(f"me:hunter2@{PUBLIC}", path, public_only)
    assert "hunter2" not in str(raised.value)
    with pytest.raises(KenningError) as raised:
        web.fetch(f"me:hunter2/x@{PUBLIC}", path, public_only)
    assert "hunter2" not in str(raised.value)


def test_a_repository_is_cloned_shallowly(web, served):
    folder, name = web.fetch(PRIVATE, "/repo.git", public_only=False)
    assert (list(listed(folder)), name) == (["README.md"], name_of(web.url(PRIVATE, "/repo.git")))
    assert (folder / ".git/shallow").exists()


def test_a_guarded_clone_is_pinned_and_ignores_the_users_settings(web, served, monkeypatch):
    web.names[PRIVATE] = [PUBLIC]  # Left to itself, git would reach the private server.
    monkeypatch.setenv("http_proxy", web.url(PRIVATE, ""))
    (Path.home() / ".gitconfig").write_text("[http]\nextraHeader = Authorization: mine\n")
    (Path.home() / ".netrc").write_text("default login me password hunter2")
    assert list(listed(web.fetch(PRIVATE, "/repo.git")[0])) == ["README.md"]
    web.pages["/locked.git/info/refs"] = 401, {"WWW-Authenticate": "Basic"}, b""
    with pytest.raises(Unavailable, match="could not read Username"):
        web.fetch(PRIVATE, "/locked.git")
    assert (web.private, {one["Authorization"] for one in web.public}) == ([], {None})


def test_a_guarded_clone_reaches_nothing_private(web, served, tmp_path):
    with pytest.raises(Denied, match="private"):
        web.fetch(PRIVATE, "/repo.git")
    with pytest.raises(Denied, match="ssh"):
        fetch.fetched(f"ssh://git@{PRIVATE}:{web.port}/repo", tmp_path, public_only=True)
    target = web.url(PRIVATE, "/repo.git/info/refs?service=git-upload-pack")
    web.pages["/away.git/info/refs"] = 302, {"Location": target}, b""
    with pytest.raises(Unavailable, match="302"):
        web.fetch(PUBLIC, "/away.git")
    assert web.private == []


def test_a_clone_is_limited_in_size_and_time(web, served, monkeypatch):
    monkeypatch.setattr(clone, "MAX_DOWNLOAD", 300)
    with pytest.raises(TooLarge):
        web.fetch(PUBLIC, "/repo.git")
    monkeypatch.setattr(clone, "MAX_DOWNLOAD", 2**20)
    monkeypatch.setattr(clone, "CLONE_SECONDS", 0.3)
    web.pages["/drip.git/info/refs"] = 200, {}, None
    with pytest.raises(Unavailable, match=r"within 0\.3 seconds"):
        web.fetch(PUBLIC, "/drip.git")


def test_urls_and_repositories_are_recognised():
    assert all(map(is_url, ["HTTPS://a.test", "git@a.test:o/r", "ssh://a.test/r"]))
    assert not any(map(is_url, ["docs/http.md", "C:\\a", "viking://resources", "a.git"]))
    assert repository_of("https://gitlab.com/o/r/?tab=readme") == "https://gitlab.com/o/r.git"
    assert not any(map(repository_of, ["https://github.com/o/r/issues", "https://github.com/topics/a", "http://a.git"]))


def test_each_page_has_its_own_name():
    clones = ["https://me:pw@github.com/o/r", "git@github.com:o/r.git", "ssh://git@github.com/o/r.git"]
    assert set(map(name_of, clones)) == {"github.com_o_r"}
    assert name_of("https://www.a.test/docs/安装/#top") == "a.test_docs_安装"
    pages = ["", "a/b", "a_b", "a-b", "a b", "a/b?p=1", "a/b?p=2", "c/b", "x" * 300, "x" * 301, "../.."]
    names = {name_of(f"https://a.test/{page}") for page in pages}
    assert len(names) == len(pages) and all(len(name) < 140 and "/" not in name for name in names)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:p@ss@a.test:8/x?page=2&X-Sig=abc#id_token=1", "https://a.test:8/x?page=2&X-Sig=[redacted]"),
        ("https://me:p/s#s@a.test/x", "https://a.test/x"),
        ("https://a.test:8/@me/x", "https://a.test:8/@me/x"),
        ("git@a.test:o/r.git", "git@a.test:o/r.git"),
    ],
)
def test_a_url_is_shown_without_secrets(url, expected):
    assert shown(url) == expected
