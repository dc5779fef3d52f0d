"""The built-in embedder: granite-embedding-107m-multilingual, int8, on one thread of onnxruntime."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

REPOSITORY = "ibm-granite/granite-embedding-107m-multilingual"
REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
_BUILD = 1  # Raise it when `build.py` would write something else.

PASSAGE_TOKENS = 128
QUERY_HEAD, QUERY_TAIL = 24, 56
_START, _END, _UNKNOWN = 0, 2, 3


def folder() -> Path:
    """Where the built model lives: in the Hugging Face cache, so that homes share it."""
    cache = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "huggingface"
    return Path(cache).expanduser() / "assets" / "kenning" / f"granite-107m-{REVISION[:8]}-{_BUILD}"


class Granite:
    name = f"{REPOSITORY}@{REVISION[:8]}"
    batch = 1  # Activations are quantised per call, so in a batch one text would change another's vector.

    def __init__(self) -> None:
        import onnxruntime
        import sentencepiece

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        built = folder()
        self._session = onnxruntime.InferenceSession(built / "encoder.onnx", options, ["CPUExecutionProvider"])
        self._tokenizer = sentencepiece.SentencePieceProcessor(model_proto=(built / "tokenizer.model").read_bytes())
        # Most of the model is this table, and most of its rows are never read.
        self._words = np.load(built / "words.npy", mmap_mode="r").view(np.ndarray)
        self._word_scales = np.load(built / "word_scales.npy")
        self._positions = np.load(built / "positions.npy")

    def embed_passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.stack([self._encode(self._tokenizer.encode(text)[:PASSAGE_TOKENS]) for text in texts])

    def embed_query(self, text: str) -> NDArray[np.float32]:
        """A long prompt is read at both ends: what was pasted sits in the middle."""
        pieces = self._tokenizer.encode(text)
        if len(pieces) > QUERY_HEAD + QUERY_TAIL:
            pieces = pieces[:QUERY_HEAD] + pieces[-QUERY_TAIL:]
        return self._encode(pieces)

    def _encode(self, pieces: list[int]) -> NDArray[np.float32]:
        # XLM-RoBERTa numbers sentencepiece's pieces from one higher, and has its own id for the unknown piece.
        ids = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]
        tokens = self._words[ids] * self._word_scales[ids] + self._positions[: len(ids)]
        vector: NDArray[np.float32] = self._session.run(None, {"tokens": tokens})[0][0]
        return vector / np.float32(np.linalg.norm(vector))
