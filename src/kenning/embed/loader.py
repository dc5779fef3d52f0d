"""Get the embedder that the settings ask for, building the built-in one on first use."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kenning.embed import granite
from kenning.errors import Unavailable
from kenning.home import PYTHON

Progress = Callable[[str, int, int], bool]
"""Told the stage and how much of it is done. Returns whether to go on."""


class Embedder(Protocol):
    """Vectors come back with length 1."""

    @property
    def name(self) -> str: ...
    @property
    def batch(self) -> int: ...
    def embed_passages(self, texts: Sequence[str]) -> NDArray[np.float32]: ...
    def embed_query(self, text: str) -> NDArray[np.float32]: ...


class Choice(NamedTuple):
    kind: str
    url: str
    model: str
    key: str


def load(choice: Choice, progress: Progress) -> Embedder:
    if choice.kind == "endpoint":
        from kenning.embed.endpoint import Endpoint

        return Endpoint(choice.url, choice.model, choice.key)
    if not granite.folder().exists():
        _build(progress)
    progress("loading", 0, 0)
    try:
        return granite.Granite()
    except ImportError as error:
        raise Unavailable(f"the embedder's runtime cannot be loaded: {error}") from None
    except MemoryError:
        raise Unavailable("there is not enough memory for the embedder") from None
    except Exception as error:  # onnxruntime's errors share no base class.
        shutil.rmtree(granite.folder(), ignore_errors=True)
        raise Unavailable(f"the built model was damaged, and will be built again ({type(error).__name__})") from error


def _build(progress: Progress) -> None:
    progress("downloading", 0, 0)
    command = [*PYTHON, "kenning.embed.build"]
    with tempfile.TemporaryFile() as complaints:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=complaints) as builder:
            for line in builder.stdout or ():
                stage, done, total = line.decode().split()
                if not progress(stage, int(done), int(total)):
                    builder.kill()
            builder.wait()  # Before its input closes, which tells it to give up.
        if builder.returncode:
            complaints.seek(0)
            reason = complaints.read().decode(errors="replace").strip().rpartition("\n")[2] or "it was interrupted"
            raise Unavailable(f"the model could not be downloaded and built ({reason})")
