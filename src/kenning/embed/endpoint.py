"""An OpenAI-compatible embedding endpoint."""

import json
import urllib.request
from collections.abc import Sequence
from http.client import HTTPException

import numpy as np
from numpy.typing import NDArray

from kenning.errors import Unavailable

_QUERY_SECONDS, _BATCH_SECONDS = 0.6, 60


class Endpoint:
    batch = 32

    def __init__(self, url: str, model: str, key: str) -> None:
        self.name = model
        self._url, self._key = f"{url.rstrip('/')}/embeddings", key

    def embed_passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embed(texts, _BATCH_SECONDS)

    def embed_query(self, text: str) -> NDArray[np.float32]:
        vector: NDArray[np.float32] = self._embed([text], _QUERY_SECONDS)[0]
        return vector

    def _embed(self, texts: Sequence[str], seconds: float) -> NDArray[np.float32]:
        body = json.dumps({"model": self.name, "input": [text.strip() or "." for text in texts]}).encode()
        request = urllib.request.Request(self._url, body, {"Content-Type": "application/json"})
        if self._key:
            request.add_unredirected_header("Authorization", f"Bearer {self._key}")
        try:
            with urllib.request.urlopen(request, timeout=seconds) as response:
                items = sorted(json.load(response)["data"], key=lambda item: item.get("index", 0))
            vectors = np.array([item["embedding"] for item in items], np.float32).reshape(len(texts), -1)
        except (OSError, HTTPException) as error:
            raise Unavailable(f"the embedding endpoint failed: {error}") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Unavailable("the embedding endpoint did not answer with one vector for each text") from None
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise Unavailable("the embedding endpoint answered with an empty or undefined vector")
        normalised: NDArray[np.float32] = vectors / lengths
        return normalised
