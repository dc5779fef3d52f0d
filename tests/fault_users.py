"""The fault run's clients. Each writes words that occur nowhere else, and records which were acknowledged."""

import http.client
import io
import json
import random
import re
import threading
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from zipfile import ZipFile

from fault_rig import ROOT_KEY

WORD = re.compile(r"zq[a-z]{7}x")  # Then come the writer's letter, p or s for private or shared, and a number.
_DIGITS = "bcdfghjklmnpqrtvwxz"
_PATIENCE = 180


class NoAnswer(Exception):
    """The request may have been carried out, or not."""


class Record:
    """What all the clients have seen."""

    def __init__(self):
        self.counts, self.violations, self.stopping = Counter(), [], threading.Event()
        self.under_way = {}
        """For each client, the server that it is waiting for, and in what kind of request."""

    def expect(self, holds, kind, what):
        if not holds:
            self.violations.append((kind, what))


class Client(threading.Thread):
    def __init__(self, record, servers, seed, letter, key, mates=""):
        """`mates` are the letters of the others in its account."""
        super().__init__(daemon=True)
        self.record, self.servers, self.letter, self.key, self.mates = record, servers, letter, key, mates
        self.chance, self.made = random.Random(f"{seed}{letter}"), 0

    def run(self):
        try:
            while not self.record.stopping.wait(self.chance.uniform(0, 0.1)):
                self.act()
        except Exception as error:  # noqa: BLE001  (the run reports it)
            self.record.expect(False, "stuck", f"{self.letter}: {error!r}")

    def word(self, shared=False):
        self.made += 1
        number = "".join(_DIGITS[self.made // len(_DIGITS) ** place % len(_DIGITS)] for place in range(5))
        return f"zq{self.letter}{'s' if shared else 'p'}{number}x"

    def once(self, kind, method, path, body=None, server=None, key=None, allowed=(), headers=None):
        """The result; or the status, if it is among those allowed."""
        server = server or self.chance.choice(self.servers)
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        self.record.under_way[self] = server, kind
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", server.front.port, timeout=_PATIENCE)) as connection:
                connection.request(method, f"/api/v1{path}", content, {"X-API-Key": key or self.key, **(headers or {})})
                status, answer = (response := connection.getresponse()).status, response.read()
        except TimeoutError:
            raise
        except (OSError, http.client.HTTPException):
            self.record.counts["requests with no answer"] += 1
            raise NoAnswer from None
        finally:
            del self.record.under_way[self]
        self.look_for_leaks(answer.decode(errors="replace"))
        if status in allowed:
            return status
        if status == 200:
            return answer if answer.startswith(b"PK") else json.loads(answer)["result"]
        self.record.expect(status == 503, "wrong answer", f"{method} {path}: {status} {answer[:300]}")
        self.record.counts["requests refused with 503"] += 1
        raise NoAnswer

    def look_for_leaks(self, text):
        for word in WORD.findall(text):
            is_ours = word[2] == self.letter or (word[2] in self.mates and word[3] == "s")
            self.record.expect(is_ours, "leaked", f"{word} was shown to {self.letter}")

    def insist(self, *request, **more):
        return self.until_done(lambda: self.once(*request, **more))

    def until_done(self, attempt):
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            try:
                return attempt()
            except NoAnswer:
                time.sleep(0.1)
        raise TimeoutError("no server would serve it")

    def finds(self, word, **more):
        self.record.counts["searches"] += 1
        found = self.insist("search", "POST", "/kenning/recall", {"query": word, "all_projects": True}, **more)
        return word in found["rendered"]


class User(Client):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.kept, self.forgotten, self.doubtful, self.batches = [], [], [], []
        """Doubtful are the groups of words whose one request had no answer."""
        self.acts = {self.say: 30, self.say_once: 8, self.remember: 8, self.write: 8, self.commit: 8, self.add: 2}
        self.acts |= {self.forget: 8, self.replay: 4, self.pry: 4}

    def stock(self):
        """Enough for the index to keep a snapshot."""
        for batch in range(11):
            self._send("stock", [self._message(f"Crate {batch}-{n} is on the shelf.") for n in range(100)])

    def act(self):
        (act,) = self.chance.choices(list(self.acts), list(self.acts.values()))
        if words := act():
            self.kept += words
            self.record.counts["acknowledged writes"] += len(words)
            self.record.expect(self.finds(words[-1]), "lost", f"{words[-1]} was not found at once ({act.__name__})")

    def say(self):
        words = [self.word() for _ in range(self.chance.choice([1, 1, 2, 3, 20]))]
        self.batches.append((self._session(), [self._message(f"We decided to call it {word}.") for word in words]))
        self._send(*self.batches[-1])
        return words

    def say_once(self):
        """With no time, a message that was sent again would be a second message."""
        words = [self.word() for _ in range(3)]
        messages = [{"role": "user", "content": f"It is {word}."} for word in words]
        try:
            self.once("write", "POST", f"/sessions/{self._session()}/messages/batch", {"messages": messages})
        except NoAnswer:
            return self.doubtful.append(words)
        return words

    def remember(self):
        self.insist("write", "POST", "/kenning/remember", {"text": f"Note {(word := self.word())}.", "general": True})
        return [word]

    def write(self):
        word = self.word(shared := self.chance.random() < 0.5)
        uri = f"viking://{'' if shared else '~/'}resources/{self.letter}{self.made}.md"
        self.insist("write", "POST", "/content/write", {"uri": uri, "content": f"The page of {word}."})
        return [word]

    def commit(self):
        if self.batches:
            self.insist("commit", "POST", f"/sessions/{self.batches[-1][0]}/commit", {})

    def add(self):
        """Uploaded to one server, and perhaps submitted to another."""
        head = '--cut\r\nContent-Disposition: form-data; name="file"; filename="page.md"\r\n\r\n'
        form = f"{head}The paper on {(word := self.word())}.\r\n--cut--\r\n".encode()

        def submit():
            kind = {"Content-Type": "multipart/form-data; boundary=cut"}
            upload = self.once("document", "POST", "/resources/temp_upload", form, headers=kind)
            to = f"viking://~/resources/paper{self.made}"
            return int(self.once("document", "POST", "/resources", upload | {"to": to})["task_id"].removeprefix("job-"))

        self.see_through("document", submit)
        return [word]

    def see_through(self, kind, submit):
        """A job that was accepted must end, without being asked for again. It may say that it failed."""
        for _ in range(20):
            job, deadline = {"id": self.until_done(submit), "status": "pending"}, time.monotonic() + _PATIENCE
            while job["status"] in ("pending", "running"):
                assert time.monotonic() < deadline, f"a job never ended: {job}"
                job = self.insist(kind, "POST", "/kenning/job", {"id": job["id"], "seconds": 5})
            if job["status"] == "completed":
                self.record.counts["jobs completed"] += 1
                return
            is_excused = re.search("disk|space|too large|died", job["error"])
            self.record.expect(is_excused, "wrong answer", f"a job failed: {job['error']}")
            self.record.counts["jobs that reported a full disk or three deaths"] += 1
            time.sleep(0.5)
        raise TimeoutError("a job failed twenty times")

    def forget(self):
        if self.kept:
            word = self.kept.pop(self.chance.randrange(len(self.kept)))
            self.insist("forgetting", "POST", "/kenning/forget", {"text": word, "shared": word[3] == "s"})
            self.forgotten.append(word)
            self.record.counts["acknowledged forgettings"] += 1
            self.record.expect(not self.finds(word), "back", f"{word} was found just after it was forgotten")

    def replay(self):
        if self.batches:
            self._send(*self.chance.choice(self.batches))

    def pry(self):
        """Asks for a word of somebody else's, and for a passage by its number."""
        self.finds(f"zq{self.chance.choice('abcl')}p{self.word()[4:]}")
        uri = f"viking://~/p/{self.chance.randrange(4000, 4400 + 4 * self.made)}"
        self.insist("search", "GET", f"/content/read?uri={uri}", allowed=[404])

    def check(self, server):
        """Once all is calm."""
        expect, stored, distilled = self.record.expect, Counter(), Counter()
        with ZipFile(io.BytesIO(self.insist("check", "POST", "/kenning/export", {}, server))) as archive:
            for name in archive.namelist():
                self.look_for_leaks(text := archive.read(name).decode())
                if name != "files.jsonl" and not re.fullmatch(r"sessions/.*\.md", name):
                    (distilled if "/decisions/" in name else stored).update(WORD.findall(text))
        hits, words = set(), self.kept + self.forgotten
        for start in range(0, len(words), 20):  # A hit here is one passage, so none is found by its neighbour.
            asked = {"query": " ".join(words[start : start + 20]), "limit": 100}
            hits.update(WORD.findall(str(self.insist("check", "POST", "/search/find", asked, server))))
        for word in self.kept:
            is_found = word in hits or self.finds(word, server=server)
            expect(stored[word] and is_found, "lost", f"{word} is stored {stored[word]} times")
        for word in self.forgotten:
            expect(not (stored[word] or distilled[word] or word in hits), "back", word)
        for words in self.doubtful:
            expect(len({stored[word] for word in words}) == 1, "torn", f"only some of {words} are stored")
        for word, times in (stored | distilled).items():
            expect(times == 1, "doubled", f"{word} is stored {times} times")
        self.record.counts[f"distilled {self.letter}"] = len(distilled)

    def _session(self):
        return f"talk{self.made // 60}"

    def _message(self, text):
        return {"role": "user", "content": text, "created_at": datetime.now(UTC).isoformat(), "peer_id": "shop"}

    def _send(self, session, messages):
        self.insist("write", "POST", f"/sessions/{session}/messages/batch", {"messages": messages})


class Importer(User):
    """The person at the first server's machine, who also imports an agent's logs."""

    def __init__(self, logs, *arguments):
        super().__init__(*arguments)
        self.logs = logs
        self.acts[self.bring] = 30

    def bring(self):
        words, path = [self.word() for _ in range(self.chance.choice([2, 30]))], self.logs / f"{self.made // 100}.jsonl"
        about = {"type": "user", "sessionId": path.stem, "cwd": "/src/shop", "timestamp": datetime.now(UTC).isoformat()}
        with path.open("a") as log:
            for word in words:
                message = {"role": "user", "content": f"The log has {word}."}
                print(json.dumps(about | {"uuid": word.encode().hex(), "message": message}), file=log)
        # Under a new name, an old log is read again from its start, forgotten messages and all.
        (copy := self.logs / f"copy-{self.made}").mkdir()
        (copy / (old := self.chance.choice(sorted(self.logs.glob("*.jsonl")))).name).write_bytes(old.read_bytes())
        order = {"paths": [str(path), str(copy)]}
        self.see_through("import", lambda: self.once("import", "POST", "/kenning/import", order)["job"])
        return words


class Admin(Client):
    """Makes a user, who writes; erases them; and makes another of the same name."""

    users, erased = "/admin/accounts/rival/users", ()

    def act(self):
        self.insist("account", "POST", self.users, {"user_id": "guest"}, key=ROOT_KEY, allowed=[409])
        self.key = self.insist("account", "POST", f"{self.users}/guest/key", {}, key=ROOT_KEY)["user_key"]
        for server in self.servers if self.erased else ():
            is_back = self.finds(self.erased[-1], server=server)
            self.record.expect(not is_back, "back", f"{self.erased[-1]} outlived its user")
        self.insist("write", "POST", "/kenning/remember", {"text": f"Note {(word := self.word())}.", "general": True})
        self.record.expect(self.finds(word), "lost", f"{word} was not found at once")
        self.insist("erasure", "DELETE", f"{self.users}/guest", key=ROOT_KEY, allowed=[202, 404])
        self.erased = (*self.erased, word)
        self.record.counts["users erased"] += 1
        for server in self.servers:
            status = self.insist("search", "GET", "/sessions", server=server, allowed=[200, 401])
            self.record.expect(status == 401, "back", "an erased user's key was accepted")
        time.sleep(0.5)
