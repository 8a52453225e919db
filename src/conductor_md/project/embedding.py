"""The local embedding model of the `semantic` extra."""

import os
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from conductor_md.project.errors import ConductorError
from conductor_md.project.root import Project

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

MODEL = "Xenova/all-MiniLM-L6-v2"
_FILES = ("tokenizer.json", "onnx/model.onnx")
_PACKAGES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")


class Embedder:
    def __init__(self, tokenizer: Path, model: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.name = str(model)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the same sums in the same order, whatever the machine's size
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])

    def embed_tokens(self, text: str) -> tuple[list[int], "Vectors"]:
        """The first 128 tokens of *text*, and a vector for each in its context."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text[:2000], padding=None).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return ids[0].tolist(), self._session.run(None, inputs)[0][0]

    def embed(self, texts: Sequence[str]) -> "Vectors":
        """A unit vector for each text."""
        import numpy as np

        return unit(np.array([self.embed_tokens(text)[1].mean(axis=0) for text in texts], dtype=np.float32))


def unit(vectors: "Vectors") -> "Vectors":
    scaled: Vectors = vectors / ((vectors * vectors).sum(axis=-1, keepdims=True) ** 0.5 + 1e-9)
    return scaled


def load_embedder(project: Project) -> Embedder:
    """The model in the folder $CONDUCTOR_MODEL_DIR, else in the Hugging Face cache. Downloads nothing."""
    _require_extra()
    if folder := os.environ.get("CONDUCTOR_MODEL_DIR"):
        files = [project.root / folder / name for name in _FILES]
        if not all(file.is_file() for file in files):
            raise ConductorError(
                f"CONDUCTOR_MODEL_DIR ({folder}) must hold {' and '.join(_FILES)} of {MODEL}"
            )
        return _embedder(*files)
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(MODEL, name) for name in _FILES]
    if not all(isinstance(file, str) for file in found):
        raise ConductorError(f"the embedding model {MODEL} is missing; get it (90 MB) with `conductor model`")
    return _embedder(*(Path(str(file)) for file in found))


def download_model() -> Path:
    """Fetch the model into the Hugging Face cache and return its folder."""
    _require_extra()
    from huggingface_hub import hf_hub_download

    try:
        files = [hf_hub_download(MODEL, name) for name in _FILES]
    except OSError as error:
        raise ConductorError(f"cannot download {MODEL}: {error}") from None
    return Path(str(files[0])).parent


@cache
def _embedder(tokenizer: Path, model: Path) -> Embedder:
    try:
        return Embedder(tokenizer, model)
    except Exception as error:  # noqa: BLE001 - these packages raise no narrower type
        cause = f"{type(error).__name__}: {str(error).strip()}".splitlines()[0]
        remedy = "install the `semantic` extra again, or delete that folder and run `conductor model`"
        raise ConductorError(f"cannot load the model in {tokenizer.parent} ({cause}); {remedy}") from None


def _require_extra() -> None:
    if not all(map(find_spec, _PACKAGES)):
        raise ConductorError(
            'the `semantic` extra is not installed; run `pip install ".[semantic]"` in the conductor-md '
            "checkout, then `conductor model`"
        )
