"""Pretrained sentence embeddings, run with ONNX Runtime. They need the extra `fixfirst[text]`."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fixfirst.arrays import Floats
from fixfirst.errors import WorkError

GRAPHS = ("onnx/model.onnx", "model.onnx")
MOST_TOKENS = 256  # of a text; the rest is cut off
BATCH, SAVED_EVERY = 32, 512  # texts


class Network(NamedTuple):
    tokenizer: Any
    session: Any
    first_token: bool  # stands for the text; otherwise the mean of all does


def _file(model: str, *names: str) -> str | None:
    """The first of the files that the model has. One that was downloaded before needs no network."""
    if Path(model).is_absolute():
        return next((str(Path(model, name)) for name in names if Path(model, name).is_file()), None)
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    for local in (True, False):
        for name in names:
            with suppress(EntryNotFoundError):
                return hf_hub_download(model, name, local_files_only=local)
    return None


@lru_cache(maxsize=1)
def network(model: str) -> Network:
    """`model` is a name on the Hugging Face hub, or the absolute path of a folder."""
    try:
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation

        if (words := _file(model, "tokenizer.json")) is None or (graph := _file(model, *GRAPHS)) is None:
            raise FileNotFoundError(f"tokenizer.json and {GRAPHS[0]} could not both be found or downloaded")
        tokenizer, session = Tokenizer.from_file(words), onnxruntime.InferenceSession(graph)
        pad = tokenizer.padding or Padding()
        tokenizer.padding = Padding(pad_id=pad.pad_id, pad_token=pad.pad_token)  # to the longest of a batch
        tokenizer.truncation = Truncation(MOST_TOKENS)
        pooling = _file(model, "1_Pooling/config.json") if _file(model, "modules.json") else None
    except ImportError as error:
        raise WorkError("Sentence embeddings need an extra: pip install 'fixfirst[text]'.") from error
    except Exception as error:  # the three libraries share no narrower class
        raise WorkError(
            f"Cannot load the embedding model {model!r}: {' '.join(str(error).split())[:300].rstrip('.')}. Name a "
            "model on the Hugging Face hub that has an ONNX build, or a folder that holds one."
        ) from error
    first_token = pooling is not None and json.loads(Path(pooling).read_bytes()).get("pooling_mode_cls_token", False)
    return Network(tokenizer.compile(), session, first_token)


def _embedded(model: str, texts: Sequence[str]) -> Floats:
    """Unit vectors (Reimers and Gurevych, 2019)."""
    tokenizer, session, first_token = network(model)
    encodings = tokenizer.encode_batch(list(texts))
    ids, mask = (
        np.array([e.ids for e in encodings], np.int64),
        np.array([e.attention_mask for e in encodings], np.int64),
    )
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    states = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})[0]
    if states.ndim == 3:
        states = states[:, 0] if first_token else (states * mask[:, :, None]).sum(axis=1)
    units: Floats = (states / np.linalg.norm(states, axis=1, keepdims=True).clip(1e-12)).astype("<f4")
    return units


def _in_parts(texts: list[str], name: str) -> Iterator[list[str]]:
    """With a progress bar, on a terminal or in a notebook."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    shown = len(texts) > SAVED_EVERY and (console.is_terminal or console.is_jupyter)
    with Progress(console=console, transient=True, disable=not shown) as progress:
        for start in progress.track(range(0, len(texts), SAVED_EVERY), description=escape(f"Embedding {name!a}")):
            yield texts[start : start + SAVED_EVERY]


@dataclass(frozen=True, eq=False)
class Embedder:
    """From texts to their embeddings. The `cache` is an SQLite file of plain floats, under a hash of each text."""

    model: str
    cache: Path | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cache": None}  # a model file does not depend on the work folder

    def __call__(self, cells: pl.Series) -> Floats:
        keys = {text: blake2b(f"{self.model}\0{text}".encode(), digest_size=16).digest() for text in cells}
        found = dict(self._stored(keys.values()))
        new = sorted((text for text, key in keys.items() if key not in found), key=len)  # alike lengths pad least
        for part in _in_parts(new, cells.name):
            rows = np.vstack([_embedded(self.model, part[at : at + BATCH]) for at in range(0, len(part), BATCH)])
            found |= (made := {keys[text]: row.tobytes() for text, row in zip(part, rows, strict=True)})
            self._store(made.items())
        return np.array([np.frombuffer(found[keys[text]], "<f4") for text in cells], np.float64)

    def _stored(self, keys: Iterable[bytes]) -> list[tuple[bytes, bytes]]:
        if self.cache is not None and self.cache.is_file():
            with suppress(sqlite3.Error), closing(sqlite3.connect(self.cache)) as db:
                return [row for key in keys for row in db.execute("SELECT * FROM vectors_1 WHERE key = ?", (key,))]
        return []

    def _store(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        """A cache that is damaged or read-only costs only time."""
        if self.cache is not None:
            with suppress(sqlite3.Error), closing(sqlite3.connect(self.cache)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS vectors_1 (key BLOB PRIMARY KEY, vector BLOB)")
                db.executemany("INSERT OR IGNORE INTO vectors_1 VALUES (?, ?)", rows)
