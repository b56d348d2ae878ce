import pickle

import polars as pl
import pytest

import fixfirst
from fixfirst.inference.text import TextEvidence


def test_the_counts_of_a_pattern_are_those_of_the_export(truth, spoil, slip, review):
    dirty = spoil(spoil(truth, "trade", 0.1, slip), "town", 0.2, str.upper)
    loop = review(dirty, truth)
    changes, answered = loop.changes(), list(loop.verdicts())
    assert {pattern.key for pattern in loop.patterns()} == {"misspelling:trade", "case:town"}
    for pattern in loop.patterns():
        [name] = pattern.columns
        assert pattern.changed == (changes["source"] == f"learned: {pattern.key}").sum() > 0
        assert pattern.support == (dirty[name] != truth[name])[answered].sum()
        assert abs(pattern.left - (loop.cleaned()[name] != truth[name]).sum()) <= 3
        loop.accept(pattern)
        assert pattern.changed_if_accepted == (loop.changes()["source"] == f"learned: {pattern.key}").sum()


def test_the_synonyms_of_a_column_are_one_pattern(truth, spoil, review):
    names = {"Wales": "Cymru", "Scotland": "Alba", "England": "Albion", "Ulster": "Ulaidh"}
    truth = truth.drop("town")
    loop = review(spoil(truth, "country", 0.3, names.get), truth, rows=60)
    assert loop.cleaned().equals(truth)
    assert [pattern.key for pattern in loop.patterns()] == ["synonym:country"]


def test_a_rejection_holds_when_another_pattern_claims_the_cells(truth, spoil, answer):
    dirty = spoil(truth, "country", 0.15, lambda text: text[:2] + text[3:] + "x")
    rows = (dirty["country"] != truth["country"]).arg_true()
    loop = fixfirst.Loop(dirty)
    answer(loop, truth, [*rows[:3], 599])
    loop.reject(loop.patterns()[0])
    answer(loop, truth, rows[3:25])
    assert set(loop.changes()["source"]) == {"answer"}


def test_stray_white_space_exports_as_a_trim(truth, spoil, chance, review):
    def padded(text):
        return chance.choice([f" {text}", f"{text}  ", f"{text}\t"])

    loop = review(spoil(truth, "town", 0.2, padded), truth)
    for pattern in loop.patterns():
        loop.accept(pattern)
    new = truth.head(2).with_columns(town=pl.Series([" Bath", "St  Albans "]))
    assert loop.accepted_rules().repair(new)["town"].to_list() == ["Bath", "St Albans"]


@pytest.fixture
def repairs(monkeypatch, truth, spoil, slip, chance, review):
    """Of a table whose people have names of their own, and faults of every kind."""
    people = [" ".join("".join(chance.choices("bcdfghklmnprst", k=8)).title() for _ in "12") for _ in range(600)]
    truth = truth.with_columns(
        person=pl.Series(people), mail=pl.Series([p.replace(" ", ".") + "@x.org" for p in people])
    )
    truth = truth.with_columns(town=pl.when(pl.int_range(600) < 3).then(pl.lit("Zennor")).otherwise("town"))
    dirty = spoil(spoil(truth, "town", 0.08, slip), "country", 0.1, lambda _: None)
    for change in (str.upper, lambda name: ", ".join(name.split()[::-1]), lambda name: f"{name} aka {name[::-1]}"):
        dirty = spoil(dirty, "person", 0.1, change)
    made, learn = [], TextEvidence.learn
    monkeypatch.setattr(TextEvidence, "learn", lambda *arguments: made.append(learn(*arguments)) or made[-1])
    review(spoil(dirty, "mail", 0.1, str.upper), truth, rows=60).cleaned()
    return made[-1], truth


def test_shared_repairs_hold_no_rare_text_and_no_other_column(repairs):
    repairs, truth = repairs
    saved = pickle.dumps(repairs.shareable(["town", "country", "person"])).lower()
    secrets = [
        "zennor",
        "x.org",
        "plumber",
        *truth["job"],
        *(word for name in truth["person"] for word in name.split()),
    ]
    assert [text for text in secrets if text.lower().encode() in saved or text[::-1].lower().encode() in saved] == []
    assert b"zennor" in pickle.dumps(repairs).lower()


def test_shared_repairs_still_repair(repairs):
    repairs, _ = repairs
    shared = pickle.loads(pickle.dumps(repairs.shareable(["town", "country", "person"])))
    new = pl.DataFrame(
        {"_row": [0], "town": ["Manchzster"], "country": [None], "person": ["Doe, Jane"], "mail": ["A@X.ORG"]}
    )
    sure = shared.propose(new.cast({"country": pl.String})).filter(pl.col("confidence") >= 0.9)
    assert dict(sure.select("column", "value").rows()) == {
        "town": "Manchester",
        "country": "England",
        "person": "Jane Doe",
    }
