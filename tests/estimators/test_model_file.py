"""A model file is handed to other people: it holds no id, no ignored column and no value that few rows share."""

import pickle
import struct

import numpy as np
import polars as pl
import pytest

import fixfirst

N = 800
RANDOM = np.random.default_rng(0)
RULES = """
[[map]]
column = "email"
values = { "kept-out@example.org" = "other@example.org" }

[[vocabulary]]
column = "town"

[[vocabulary]]
column = "name"

[[dependency]]
given = ["zip"]
column = "town"

[[dependency]]
given = ["member"]
column = "town"

[[impute]]
columns = ["income", "town"]
"""


def words(count):
    return ["".join(RANDOM.choice(list("bcdfghklmnprstvz"), 9)) for _ in range(count)]


PLACE = RANDOM.integers(0, 3, N - 30)
TRUTH = pl.DataFrame(
    {
        "member": [f"M-{word}" for word in words(N)],
        "email": [f"{word}@example.org" for word in words(N)],
        "name": [f"{first.title()} {last.title()}" for first, last in zip(words(N), words(N), strict=True)],
        "town": [*np.array(["Alder Bay", "Millbrook", "Stonefield"])[PLACE], *words(10) * 3],
        "zip": [*np.array(["01000100", "01000200", "01000300"])[PLACE], *(f"0777{at % 10}123" for at in range(30))],
        "income": RANDOM.normal(40_000, 9000, N).round(2),
        "renews": RANDOM.choice(["yes", "no"], N),
    }
)
DIRTY = TRUTH.with_columns(
    pl.when(pl.Series(RANDOM.random(N) < 0.15)).then(pl.col(name).str.to_uppercase()).otherwise(name).alias(name)
    for name in ("town", "email", "name")
)


def leaks(estimator):
    saved = pickle.dumps(estimator)
    texts = [*TRUTH["member"], *TRUTH["email"], *TRUTH["name"], *TRUTH["town"][-30:], *TRUTH["zip"][-30:], "kept-out"]
    lowered = saved.lower()
    found = [text for text in texts if text.lower().split()[0].split("@")[0].encode() in lowered]
    return found, sum(any(struct.pack(f"{order}d", x) in saved for order in "<>") for x in TRUTH["income"])


def reviewed(table=DIRTY, **settings):
    loop = fixfirst.Loop(table, "renews", id="member", ignore=["email"], **settings)
    loop.submit(TRUTH.head(100).with_row_index("_row"))
    return loop


def test_rules_keep_nothing_rare_and_still_repair():
    repairer = reviewed(rules=fixfirst.Rules.parse(RULES), strategy="activeclean").repairer
    assert leaks(repairer) == ([], 0)
    repaired = repairer.transform(
        TRUTH.head(3).with_columns(town=pl.lit("Milbrook"), zip=pl.lit("01000200"), income=None)
    )
    assert repaired["town"].to_list() == ["Millbrook"] * 3 and repaired["income"].is_between(10_000, 70_000).all()


@pytest.mark.parametrize("as_pandas", [False, True])
def test_the_pipeline_keeps_nothing_rare(as_pandas):
    loop = reviewed(DIRTY.to_pandas().astype({"town": "category", "member": "category"}) if as_pandas else DIRTY)
    for pattern in loop.patterns():
        loop.accept(pattern)
    for estimator in (loop.pipeline, loop.model):
        texts, numbers = leaks(estimator)
        assert texts == [] and numbers <= 10  # a few, such as a median, may be one row's
    assert loop.repairer.transform(TRUTH.head(1).with_columns(town=pl.lit("MILLBROOK")))["town"][0] == "Millbrook"


def test_a_veto_does_not_bring_its_rare_text_into_the_pipeline():
    loop = reviewed()
    spared = loop.changes().filter(column="name").row(-1, named=True)
    loop.reject(spared["source"].removeprefix("learned: "), value=spared["old"])
    assert leaks(loop.pipeline)[0] == []
