import polars as pl

import fixfirst
from fixfirst.channels.text.edits import EditModel, edits_between, tally_edits


def test_slips_are_repaired_in_every_column(truth, spoil, slip, review, wrong):
    dirty = spoil(spoil(truth, "town", 0.06, slip), "trade", 0.06, slip)
    assert wrong(dirty, truth) > 50
    assert wrong(review(dirty, truth).cleaned(), truth) <= 2


def test_slips_shown_in_some_columns_are_expected_in_another(truth, spoil, slip, answer, wrong):
    dirty = truth
    for name in ("town", "country", "trade"):
        dirty = spoil(dirty, name, 0.06, slip)
    shown = [
        ((dirty[name] != truth[name]) & (dirty["trade"] == truth["trade"])).arg_true()[:5]
        for name in ("town", "country")
    ]
    loop = fixfirst.Loop(dirty)
    answer(loop, truth, sorted({*shown[0], *shown[1]}))
    assert wrong(loop.cleaned(0.5), truth.select("trade")) <= 2 < 20 < wrong(dirty, truth.select("trade"))


def test_rare_but_right_values_survive(truth, spoil, slip, review):
    dirty = spoil(truth, "town", 0.06, slip)
    rare = pl.DataFrame({"town": ["Newry", "Dunbar", "Weymouth", "Winchester"]})
    dirty, truth = (pl.concat([table, table.head(4).with_columns(rare["town"])]) for table in (dirty, truth))
    assert review(dirty, truth).cleaned()["town"].tail(4).to_list() == rare["town"].to_list()


def test_a_word_is_repaired_in_a_text_that_occurs_once(chance, slip, review, wrong):
    words = ["kitchen", "bathroom", "garden", "replace", "inspect", "ceiling", "window", "urgent", "leaking", "broken"]
    phrases = [chance.sample(words, 5) for _ in range(500)]
    typed = [[slip(first) if chance.random() < 0.1 else first, *rest] for first, *rest in phrases]
    truth, dirty = (pl.DataFrame({"note": [" ".join(phrase) for phrase in each]}) for each in (phrases, typed))
    assert wrong(review(dirty, truth).cleaned(), truth) <= 0.15 * wrong(dirty, truth)


def test_a_swarm_of_slips_is_not_taken_for_a_set_of_rare_values(chance, spoil, review, wrong):
    keys = "qwertyuiop asdfghjkl zxcvbnm"

    def fumbled(text):
        beside = (keys[max(keys.index(c) - 1, 0) : keys.index(c) + 2].strip() for c in text)
        return "".join(
            chance.choice(near) if chance.random() < 0.25 else c for c, near in zip(text, beside, strict=True)
        )

    truth = pl.DataFrame({"trade": chance.choices(["electrician", "plumber", "roofer"], [20, 3, 1], k=3000)})
    dirty = spoil(truth, "trade", 0.1, fumbled)
    assert wrong(review(dirty, truth).cleaned(0.5), truth) <= 0.1 * wrong(dirty, truth)


def test_a_text_in_capitals_gets_each_word_back_as_the_column_writes_it(chance, spoil, review, wrong):
    names = ["River", "McCoy", "Tower", "NASA", "Winter", "Garden", "DeWitt", "Harbour", "Stone", "Crown", "Moon"]
    truth = pl.DataFrame({"title": ["{} {} of the {} {}".format(*chance.sample(names, 4)) for _ in range(600)]})
    dirty = spoil(truth, "title", 0.15, str.upper)
    assert wrong(review(dirty, truth).cleaned(), truth) == 0


def test_accepted_misspellings_make_rules_that_mend_new_slips_too(truth, spoil, slip, review, wrong):
    loop = review(spoil(truth, "trade", 0.1, slip), truth)
    for pattern in loop.patterns():
        loop.accept(pattern)
    assert wrong(loop.accepted_rules().repair(spoil(truth, "trade", 0.1, slip)), truth) == 0


def test_a_clean_table_comes_out_unchanged(truth, review):
    loop = review(truth, truth)
    assert loop.cleaned(0.5).equals(truth)
    assert loop.patterns() == []


def test_one_mistyped_answer_makes_no_pattern(truth, slip, answer):
    for row, column in enumerate(["town", "country", "trade", "paid", "job"]):
        for mistake in (slip, str.upper, lambda text: text + ".", lambda text: text[1:]):
            said = truth.with_columns(truth[column].clone().scatter(row, mistake(truth[column][row])))
            loop = fixfirst.Loop(truth)
            answer(loop, said, [row])
            assert loop.cleaned(0.5).equals(said), (column, said[column][row])


def test_the_channel_is_a_distribution_over_single_slips():
    word, letters = "carpenter", "abcdefghijklmnopqrstuvwxyz"
    places = range(len(word) + 1)
    slips = {word[:at] + new + word[at + gone :] for at in places for new in ("", *letters) for gone in (0, 1)}
    slips |= {word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1)}
    assert 0.7 < sum(EditModel({}).probability(edits_between(word, slip), len(word)) for slip in slips - {word}) < 1.1


def test_the_channel_learns_which_character_intrudes():
    seen = [("roofer", "r#ofer"), ("plumber", "plum#er"), ("Omagh", "Omag#"), ("Exeter", "E#eter")]
    taught = EditModel(tally_edits((edits_between(*pair), 1.0) for pair in seen))
    like, unlike = edits_between("Cardiff", "Car#iff"), edits_between("Cardiff", "Carmiff")
    assert taught.probability(like, 7) > 20 * EditModel({}).probability(like, 7)
    assert taught.probability(like, 7) > 10 * taught.probability(unlike, 7)
