import itertools

import pytest

from fixfirst.evidence.spelling import corrections, near, variants


def one_edit(word):
    splits = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    changed = {left + new + right[cut:] for left, right in splits for new in ("", "a", "b") for cut in (0, 1)}
    return changed | {left + right[1::-1] + right[2:] for left, right in splits}


def test_near_finds_what_enumerating_the_edits_finds():
    words = ["".join(letters) for size in range(6) for letters in itertools.product("ab", repeat=size)]
    expected = [(i, j, int(a != b)) for i, a in enumerate(words) for j, b in enumerate(words) if b in one_edit(a)]
    assert near(words, words, 1) == expected


def meant(word, **counts):
    found = corrections([word], {known.replace("_", " "): count for known, count in counts.items()})
    return found[word].word if found else None


def test_fewer_edits_beat_any_count_and_counts_break_ties():
    assert meant("Austrlia", Australia=1, Austria=1000) == "Austria"
    assert meant("Australa", Australia=1, Austria=1000) == "Australia"
    assert meant("Austrlia", Australia=1000, Austria=1) == "Australia"
    assert meant("Astrlia", Australia=5) == "Australia"
    assert meant("Astrla", Australia=5) is None


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("US", "United States"),
        ("U.S.A.", "United States"),
        ("IND", "India"),
        ("Fed gov", "Federal government"),
        ("Mgr", "Manager"),
        ("DC", "District of Columbia"),
        ("F", "Female"),
    ],
)
def test_abbreviations_are_inferred(short, full):
    assert meant(short, **{full: 1, "Uruguay": 50, "Iran": 50, "Male": 50}) == full


def test_what_could_be_another_value_is_not_corrected():
    assert meant("Ind", India=100, Indonesia=1) is None
    assert meant("UK", US=100) is None
    assert meant("Room 13", Room_12=100) is None
    assert meant("Guinea", Guinea_Bissau=100) is None


def test_variants_without_a_list():
    counts = {"Private": 900, "Privte": 9, "private": 40, "United-States": 500, "US": 60, "Iran": 60, "Iraq": 2}
    counts |= {"Male": 500, "Female": 300, "A+": 50, "A-": 3, "Grade 11": 400, "Grade 1": 2}
    found = {word: correction.word for word, correction in variants(counts).items()}
    assert found == {"Privte": "Private", "private": "Private", "US": "United-States"}
    assert variants(counts, ["Prvate"])["Prvate"].word == "Private"
