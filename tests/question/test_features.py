"""Vectors, a user's transformers, and sentence embeddings."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import SplineTransformer

from fixfirst import Loop, WorkError


@pytest.mark.parametrize("model", [None, "trees", LogisticRegression()], ids=str)
def test_a_column_of_vectors_is_a_feature(model, review, tmp_path):
    x = np.random.default_rng(0).normal(size=(900, 12))
    rows = pd.DataFrame({"v": list(x), "y": np.where(x.sum(axis=1) > 0, "yes", "no")})
    table, new = rows[:500], rows[500:]
    loop = Loop(table.assign(y=table.y.where(table.index % 8 > 0, "no")), "y", model=model)
    assert review(loop, table).score > 0.8
    new.to_csv(tmp_path / "new.csv", index=False)
    assert (loop.predict(new) == new.y).mean() > 0.85
    assert (loop.model.predict(tmp_path / "new.csv") == loop.model.predict(new)).mean() > 0.99


def lengths(texts):
    return np.array([[len(text) % 2] for text in texts])


@pytest.mark.parametrize("model", [None, "trees", LogisticRegression()], ids=str)
def test_a_transformer_encodes_its_column(model, review, tmp_path):
    rng = np.random.default_rng(0)
    codes = ["".join(rng.choice(list("abcdefgh"), rng.integers(8, 20))) for _ in range(500)]
    rows = pd.DataFrame({"code": codes, "x": rng.normal(size=500), "y": [len(code) % 2 for code in codes]})
    loop = Loop(rows[:300], "y", model=model, features={"code": lengths}, dir=tmp_path)
    assert review(loop, rows).score > 0.95
    assert pickle.loads(pickle.dumps(loop.pipeline)).score(rows[300:], rows.y[300:]) == 1
    assert "features={...}" in Loop.open(tmp_path, model=model).status().reason
    with pytest.raises(WorkError, match="transformer for 'code'"):
        Loop.open(tmp_path, model=model).predict(rows)


def test_transformers_take_a_series_or_a_frame():
    rng = np.random.default_rng(0)
    words, x = rng.choice(["good", "bad", "plain", "dull"], (300, 4)), rng.normal(size=300)
    table = pd.DataFrame({"note": map(" ".join, words), "x": x, "y": (words == "good").sum(axis=1) + x**2})
    features = {"note": TfidfVectorizer(norm=None), "x": SplineTransformer()}
    assert Loop(table, "y", features=features).model.score(table, table.y) > 0.95
    with pytest.raises(WorkError, match="transformer of 'note' failed"):
        Loop(table, "y", features={"note": SplineTransformer()})


def test_embeddings_know_words_that_the_table_lacks(tmp_path):
    def notes(animals, tools):
        kinds = {name: kind for kind, names in (("animal", animals), ("tool", tools)) for name in names.split()}
        return pd.DataFrame({"note": [f"I saw the {name} today" for name in kinds], "y": kinds.values()})

    table = notes(
        "dog cat horse cow sheep fox deer rabbit bear lion mouse otter",
        "hammer drill wrench knife chisel spade axe rake clamp crowbar trowel hacksaw",
    )
    new = notes("goat wolf pig donkey", "screwdriver pliers shovel mallet")
    try:
        loop = Loop(table, "y", roles={"note": "text"}, embeddings=True, dir=tmp_path)
    except WorkError as error:
        pytest.skip(str(error))
    assert loop.model.score(new, new.y) > 0.85 > Loop(table, "y", roles={"note": "text"}).model.score(new, new.y)
    with closing(sqlite3.connect(tmp_path / "embeddings.sqlite")) as cache:
        assert cache.execute("SELECT count(*) FROM vectors_1").fetchone()[0] >= len(table)
    assert (Loop.open(tmp_path).model.predict_proba(new) == loop.model.predict_proba(new)).all()


def test_a_folder_that_holds_no_model_is_refused(tmp_path):
    pytest.importorskip("onnxruntime")
    table = pd.DataFrame({"note": ["a b", "c d"] * 10, "y": [0, 1] * 10})
    with pytest.raises(WorkError, match=r"tokenizer\.json"):
        Loop(table, "y", roles={"note": "text"}, embeddings=tmp_path)
