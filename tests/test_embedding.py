import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from support import Api, kenning, until

from kenning.embed import granite
from kenning.memory import memories


class Embeddings(BaseHTTPRequestHandler):
    """An endpoint whose model is a bag of words, in which "airship" means "zeppelin"."""

    def do_POST(self):
        stage = self.server
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        stage.heard += texts
        stage.open.wait()
        data = [{"index": at, "embedding": self.embed(text).tolist()} for at, text in enumerate(texts)]
        self.send_response(stage.status)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def do_HEAD(self):
        self.send_error(404)

    do_GET = do_HEAD

    def embed(self, text):
        words = text.lower().replace("airship", "zeppelin").split()
        return sum(
            np.random.default_rng([self.server.seed, zlib.crc32(w.encode())]).normal(size=self.server.width)
            for w in words
        )

    def log_message(self, *args):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.heard, server.status, server.seed, server.width, server.open = [], 200, 1, 128, threading.Event()
        server.open.set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.open.set()
        server.shutdown()


def use(home, endpoint, model):
    home.settings.write_text(
        f'embedder = "endpoint"\nembedding_url = "{endpoint.url}/v1"\nembedding_model = "{model}"\n'
    )


def fill(api):
    for number, text in enumerate(["zeppelin", *(f"filler{n}" for n in range(20))]):
        api.say(f"s{number}", text)


def test_the_built_model_agrees_with_the_published_one(built_model):
    # Similarities of the float32 model under the transformers library, at the pinned revision.
    texts = [
        "Which package manager do we use?",
        "我们用 pnpm 管理依赖",
        "We install dependencies with pnpm",
        "The cat sat",
    ]
    found = granite.Granite().embed_passages(texts)
    assert found[1:] @ found[0] == pytest.approx([0.737, 0.692, 0.404], abs=0.015)


def test_switching_models_embeds_everything_again_while_keywords_answer(api, home, endpoint):
    fill(api)
    for model, endpoint.seed, endpoint.width in [("first", 1, 128), ("same size", 2, 128), ("another size", 3, 96)]:
        endpoint.open.clear()
        use(home, endpoint, model)
        assert api.call("POST", "/search/find", {"query": "zeppelin"})["memories"][0]["abstract"] == "zeppelin"
        assert api.refusal("POST", "/system/wait", {"timeout": 0.05})[0] == 504
        endpoint.open.set()
        assert api.find("airship")[0] == "zeppelin"
        status = api.own("status")
        assert (status["embedder"]["detail"], status["unembedded"]) == (model, 0)
    assert endpoint.heard.count("filler7") == 3


def test_another_model_behind_the_same_name_is_noticed_and_the_same_model_costs_nothing(home, endpoint):
    use(home, endpoint, "alias")
    for start, endpoint.seed in enumerate([1, 1, 2]):
        with Api(home) as api:
            if start == 0:
                fill(api)
            assert api.find("airship")[0] == "zeppelin"
    assert endpoint.heard.count("filler7") == 2


def test_a_failing_endpoint_leaves_keywords_and_recovers(api, home, endpoint):
    use(home, endpoint, "model")
    api.settle()
    endpoint.status = 500
    fill(api)
    assert api.find("zeppelin") == ["zeppelin"]
    assert "500" in api.settle()["Embedding"]["errors"][0]["message"]
    endpoint.status = 200
    assert api.find("airship")[0] == "zeppelin"


def test_an_endpoint_is_sent_no_secret(api, home, endpoint):
    use(home, endpoint, "model")
    api.say("s", "my password is hunter22")
    api.find("is the password hunter22 right")
    assert {"my password is [redacted]", "is the password [redacted] right"} <= set(endpoint.heard)


def test_when_the_model_cannot_be_downloaded_keywords_answer_and_status_says_so(home, endpoint, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_ENDPOINT", endpoint.url)
    home.settings.write_text("")
    kenning("remember", "Staging listens on 7443.")
    assert "7443" in kenning("recall", "staging")
    until(lambda: "keywords only, because the model could not be downloaded" in kenning("status"))
    assert "Check the network" in kenning("doctor", ok=False)


def test_a_recall_waits_for_its_own_users_new_vectors_and_nobody_elses(vectors, api):
    ada, bob, embedding = api.memory, api.service.memory("default", "bob"), api.service.embedding
    api.settle()
    with embedding._changed:  # Keeps the embedder from beginning.
        with bob.space.write() as rows:
            memories.remember(rows, "The heron is blue.", None, general=True)
        assert [embedding.is_ready(one.indexer, one.shared) for one in (ada, bob)] == [True, False]
