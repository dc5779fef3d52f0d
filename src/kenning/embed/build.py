"""Download the built-in embedder and convert it, once.

The server runs this module as a subprocess, so the conversion's memory and imports never enter it. Progress goes to
standard output as lines of `stage done total`, and a failure as one line on standard error.
"""

import json
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16, the type of the published weights)
import numpy as np
from filelock import FileLock
from huggingface_hub import hf_hub_download
from huggingface_hub.utils.tqdm import tqdm
from numpy.typing import NDArray
from safetensors import safe_open

from kenning.embed import granite, graph

_FIRST_POSITION = 2  # XLM-RoBERTa's positions start after its padding index.


class _Progress(tqdm):
    def __init__(self, *args: Any, **options: Any) -> None:
        self._done, self._size = options.get("initial", 0), options.get("total") or 0
        super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

    def update(self, n: float | None = 1) -> None:
        self._done += n or 0
        print("downloading", int(self._done), int(self._size), flush=True)


def build(target: Path) -> None:
    config, tokenizer, checkpoint = (
        Path(hf_hub_download(granite.REPOSITORY, name, revision=granite.REVISION, tqdm_class=_Progress))
        for name in ("config.json", "sentencepiece.bpe.model", "model.safetensors")
    )
    print("building 0 0", flush=True)
    draft = target.with_name(f"{target.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    with safe_open(checkpoint, "numpy") as tensors:

        def weights(name: str) -> NDArray[np.float32]:
            return np.asarray(tensors.get_tensor(name), np.float32)

        table = tensors.get_tensor("embeddings.word_embeddings.weight")
        slices = [graph.quantise(rows.astype(np.float32), 127) for rows in np.array_split(table, 32)]
        np.save(draft / "words.npy", np.concatenate([words for words, _ in slices]))
        np.save(draft / "word_scales.npy", np.concatenate([scales for _, scales in slices]))
        positions = weights("embeddings.position_embeddings.weight")[_FIRST_POSITION:]
        np.save(draft / "positions.npy", positions + weights("embeddings.token_type_embeddings.weight")[0])
        (draft / "encoder.onnx").write_bytes(
            graph.encoder(weights, json.loads(config.read_bytes())).SerializeToString()
        )
    shutil.copyfile(tokenizer, draft / "tokenizer.model")
    draft.rename(target)


def _exit_with_parent() -> None:
    """The parent holds the other end of standard input, which closes however it dies."""
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    target = granite.folder()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f"{target.name}.lock")):
            if not target.exists():
                build(target)
    except Exception as error:  # noqa: BLE001  (the process boundary: the server shows this line in `status`)
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split())[:300])


if __name__ == "__main__":
    main()
