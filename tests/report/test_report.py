import re
from dataclasses import replace
from datetime import date
from html import unescape
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from fixfirst.account import Account, Cell, Fault, Instance
from fixfirst.patterns import Pattern
from fixfirst.report import Facts, render
from fixfirst.report.chart import quality_chart
from fixfirst.status import Status
from fixfirst.tables.schema import Column, Schema

CHANGES = {"row": pl.Int64} | dict.fromkeys(["column", "old", "new", "source"], pl.String) | {"confidence": pl.Float64}
STATUS = Status(
    "Little is left to gain.",
    should_stop=True,
    metric="accuracy",
    score=0.912,
    score_interval=(0.87, 0.95),
    score_gain=0.004,
    next_gain=0.001,
    wrong_cells=821,
    rows=2000,
    reviewed=80,
    audited=60,
    corrected=11,
    dropped=1,
)


def facts(word="town", status=None, **changed):
    """`word` stands wherever a user's text can."""
    changes = [
        (0, word, "Leds", "Leeds", "answer", 1.0),
        (1, word, word, "York", "learned: typos: 1", 0.53),
        (2, word, "Yrok", word, "learned: typos: 1", 0.99),
        (2, "age", "-4", "4", f"rule: {word} is plausible", 1.0),
        (3, None, None, None, "answer", 1.0),
    ]
    pattern = Pattern(
        "typos: 1",
        "spelling",
        (word,),
        f"{word} has typos",
        40,
        (),
        "accepted",
        (word,),
        support=5,
        changed=2,
        left=316,
    )
    shown = (
        Instance(1, (Cell(word, word, "York"),), "learned", word),
        Instance(4, (Cell(word, "Bth", "Bth"),), "left", "Bth", word),
    )
    status = status or replace(STATUS, unaudited=(word,), reason=f"{word}. {STATUS.reason}")
    usual = Facts(
        f"{word}.csv",
        Schema((Column(word, "category"), Column("age", "number")), word, "classification"),
        "learned",
        Account(status, (Fault(pattern, 2, True, shown),)),
        [replace(STATUS, reviewed=40, score=0.8, score_interval=(0.7, 0.9))],
        pl.DataFrame(changes, CHANGES, orient="row"),
        coefficients_before={"age": 0.1, word: 0.5, "still": 2.0},
        coefficients_after={"age": -0.9, "still": 2.0},
        favoured_class=word,
        written=date(2031, 5, 6),
    )
    return replace(usual, **changed)


def words(report):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", report.html.partition("<body>")[2])).split())


def tags(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


def test_it_says_what_changed_where_and_on_whose_authority():
    text = words(render(facts()))
    assert "4 cells , in 3 rows" in text  # the dropped row is no cell
    assert "11 corrected, 1 dropped" in text
    assert "2031-05-06" in text
    assert "town has typos A learned pattern · at least 53% sure ✓ Accepted by the reviewer" in text
    assert "at least 90% sure or, once the reviewer has accepted it, where the repair is likelier than not" in text
    assert "5 fixed in review 2 repaired in the export about 320 left wrong" in text
    assert "row 1 town town → York repaired row 4 town Bth not changed; suggested: town" in text
    assert "town 1 0 2 0.1% age 0 1 0 0.1%" in text
    assert "town is plausible A rule · 1 cell row 2 age -4 → 4 repaired by a rule" in text
    assert "Which rows were dropped The reviewer 1 row Row 3" in text


def test_it_says_how_the_model_moved_and_whether_to_go_on():
    report = render(facts())
    assert "You can stop here" in words(report)
    assert "Accuracy 91.2% 87.0% to 95.0%" in words(report)
    assert "Wrong cells left 821" in words(report)
    assert "Gain left 0.4 points How much better the accuracy would be" in words(report)
    assert "Accuracy against rows reviewed" in words(report)
    assert "makes it likelier that town is town" in words(report)
    assert "Accuracy: 80.0% after 40 rows, 91.2% after 80 rows" in report.html
    assert "● Now age +0.100 -0.900 Also, 1 feature lost all weight: town." in words(report)


@pytest.mark.parametrize(
    ("fields", "lead"),
    [
        ({"metric": "R2", "score": -0.25, "score_interval": (-1.5, 0.5)}, "R2 -0.250 -1.500 to 0.500"),
        ({"metric": "RMSE", "score": 12345.6, "score_interval": (0.0123, 99.96)}, "RMSE 12,346 0.0123 to 100"),
        ({"metric": "balanced accuracy", "score": 0.5}, "Balanced accuracy 50.0%"),
        ({"metric": "ROC AUC", "score": 0.75, "rare_class": "fraud", "average_precision": 0.4}, "ROC AUC 0.750"),
        ({"wrong_cells": 1234.4, "wrong_cells_interval": (900, 2000)}, "Wrong cells left 1,234 900 to 2,000"),
        (
            {"metric": "accuracy", "score": 0.98, "rare_class": "fraud", "average_precision": 0.4, "recall": 0.3},
            "Average precision 0.400",
        ),
    ],
)
def test_the_figure_that_suits_the_job_leads(fields, lead):
    assert f"Keep going Why. {lead}" in words(render(facts(status=Status("Why.", rows=9, **fields))))


def test_with_nothing_done_it_claims_nothing():
    status, changes = Status("No answers yet.", rows=9), pl.DataFrame(schema=CHANGES)
    text = words(render(Facts("t", Schema((Column("a", "text"),)), "tidying", Account(status, ()), [], changes)))
    assert "No row has been reviewed yet. No cell has been changed." in text
    assert "Too early to tell" in text
    assert "%" not in text


def test_it_stands_alone_and_text_stays_text():
    hostile = "</title></style><script>1</script><img src=//x>\"'{{ 7 * 7 }}"
    report = render(facts(hostile))
    assert tags(report.html) == tags(render(facts()).html)
    assert hostile in words(report)
    assert not re.search(r"\b(src|href)=|url\(|@import", render(facts()).html)
    ((tag, attributes),) = tags(report._repr_html_())
    assert (tag, attributes["srcdoc"], "sandbox" in attributes) == ("iframe", report.html, True)


@pytest.mark.parametrize("seed", range(30))
def test_any_history_stays_inside_the_chart(seed):
    random = np.random.default_rng(seed)
    history = []
    for reviewed in np.cumsum(random.choice([0, 1, 50, 5000], random.integers(1, 6))).tolist():
        score, width = random.choice([0.0, 1.0, 0.5, -1e6 * random.random()]), random.choice([0, 1e-9, 0.1, 1e4])
        history.append(Status("", metric="R2", score=score, score_interval=(score - width, score), reviewed=reviewed))
    chart = ElementTree.fromstring(quality_chart(history, 300, 100))
    points = [point.split(",") for mark in chart for point in mark.get("points", "").split()]
    assert points
    assert all(0 <= float(x) <= 300 and 0 <= float(y) <= 100 for x, y in points)
