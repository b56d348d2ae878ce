"""Faults in single words of names and addresses, and cells that their row spells out."""

import re

import polars as pl
import pytest

import fixfirst

SHORT = {"Street": "St", "Avenue": "Ave", "Road": "Rd", "Drive": "Dr", "Lane": "Ln", "Court": "Ct", "Terrace": "Ter"}
FIRST = "Andrés Béatrice Chloé Dörte Émile Jürgen Inés Marta Noah Oscar Paula Renée Simon Tomás Ursula Víctor".split()  # noqa: SIM905
LAST = "Adams Baker Castaño Dubois Evans Fischer García Hughes Ibáñez Jones Köhler López Müller Novak Owens".split()  # noqa: SIM905


@pytest.fixture
def people(chance):
    rows = [(chance.choice(FIRST), chance.choice(LAST), chance.choice(LAST)) for _ in range(600)]
    return pl.DataFrame(
        {
            "first": [first for first, _, _ in rows],
            "last": [f"{one}-{other}" for _, one, other in rows],
            "name": [f"{first} {one}-{other}" for first, one, other in rows],
            "street": [f"{chance.randint(1, 999)} {chance.choice(LAST)} {chance.choice(list(SHORT))}" for _ in rows],
        }
    )


def shortened(text):
    return re.sub(r"\w+$", lambda word: SHORT[word[0]] + ".", text)


def test_abbreviations_that_no_answer_showed_are_written_out_and_exported(people, spoil, answer, wrong):
    truth = people.select("street")
    dirty = spoil(truth, "street", 0.25, shortened)
    loop = fixfirst.Loop(dirty)
    answer(loop, truth, [0, *dirty["street"].str.contains(r" (St|Rd|Ave)\.").arg_true()[:8]])
    assert wrong(loop.cleaned(), truth) == 0
    [pattern] = loop.patterns()
    loop.accept(pattern)
    new = pl.DataFrame({"street": ["1 Mill Ln.", "2 Stanley Dr."]})
    assert loop.accepted_rules().repair(new)["street"].to_list() == ["1 Mill Lane", "2 Stanley Drive"]


@pytest.mark.parametrize("lost", ["?", "\ufffd"])
def test_lost_letters_come_back_from_the_words_that_have_them(lost, people, spoil, review, wrong):
    truth = people.select("name")
    dirty = spoil(truth, "name", 0.2, lambda text: re.sub(r"[^\0-\x7f]", lost, text))
    assert wrong(review(dirty, truth).cleaned(0.5), truth) == 0 < 50 < wrong(dirty, truth)


def test_a_stray_letter_is_taken_out_of_a_code_that_occurs_once(chance, spoil, review, wrong):
    truth = pl.DataFrame({"code": [f"{chance.randrange(10**6):06d}" for _ in range(500)]})
    dirty = spoil(truth, "code", 0.1, lambda t: t[: (at := chance.randrange(7))] + chance.choice("abcdfghk") + t[at:])
    assert wrong(review(dirty, truth).cleaned(), truth) <= 2 < 30 < wrong(dirty, truth)


@pytest.mark.parametrize("space", [r"\2", r"x\2", r"\2 "], ids=["dropped", "replaced", "swapped"])
def test_a_slip_at_a_space_is_undone(space, people, spoil, review, wrong):
    truth = people.select("street")
    dirty = spoil(truth, "street", 0.05, lambda text: re.sub(r"(\D) (\w)", rf"\1{space}", text))
    assert wrong(review(dirty, truth).cleaned(0.5), truth) <= wrong(dirty, truth) / 4


def test_a_gap_is_filled_from_the_cells_that_spell_it_out(people, spoil, review, wrong):
    dirty = spoil(people, "name", 0.1, lambda _: None)
    assert wrong(review(dirty, people).cleaned(), people) == 0


def test_a_term_of_a_sum_is_worked_out(chance, spoil, review, wrong):
    parts = [(chance.randrange(9000), chance.randrange(9000)) for _ in range(400)]
    truth = pl.DataFrame([(a, b, a + b) for a, b in parts], ["men", "women", "all"], orient="row").cast(pl.String)
    dirty = spoil(truth, "women", 0.1, lambda _: "n/a")
    assert wrong(review(dirty, truth).cleaned(), truth) == 0


def test_a_key_of_two_columns(truth, spoil, chance, review, wrong):
    truth = truth.with_columns(rate=pl.format("{}{}", pl.col("town").str.head(2), pl.col("paid").str.head(1)))
    dirty = spoil(truth, "rate", 0.06, lambda _: chance.choice(truth["rate"]))
    assert wrong(review(dirty, truth, rows=30).cleaned(0.5), truth) <= 2 < 20 < wrong(dirty, truth)


def test_a_level_is_known_by_its_last_words(chance, spoil, review, wrong):
    towns = "Leeds Derby Luton Stoke Ipswich Wigan Bolton Exeter Oxford Crewe Bury York Hull Bath Ely".split()  # noqa: SIM905
    clubs = [f"{town} {name}" for town, name in zip(towns, LAST, strict=True)]
    truth = pl.DataFrame({"club": chance.choices(clubs, k=900)})
    dirty = spoil(truth, "club", 0.06, lambda text: text.split()[1])
    assert wrong(review(dirty, truth, rows=10).cleaned(0.5), truth) == 0 < 40 < wrong(dirty, truth)


@pytest.mark.parametrize("zeros_only", [True, False])
def test_blanks_become_zero_only_if_all_that_were_answered_are(zeros_only, chance, spoil, answer, wrong):
    truth = pl.DataFrame({"children": chance.choices("0123", [5, 2, 2, 1], k=600)})
    dirty = spoil(truth, "children", 0.3, lambda text: text if zeros_only and text != "0" else None)
    loop = fixfirst.Loop(dirty)
    answer(loop, truth, [*dirty["children"].is_null().arg_true()[:8], *dirty["children"].is_not_null().arg_true()[:5]])
    if zeros_only:
        assert wrong(loop.cleaned(0.5), truth) == 0
    else:
        assert loop.cleaned()["children"].null_count() == dirty["children"].null_count() - 8
