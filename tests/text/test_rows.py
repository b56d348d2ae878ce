"""Faults that show only beside the rest of the row, or beside other rows."""

import polars as pl

import fixfirst
from fixfirst.evidence.dependencies import find_dependencies


def test_dependencies_are_found_one_way_and_not_by_chance(truth):
    constant = truth.with_columns(firm=pl.lit("Acme"))
    [found] = find_dependencies(constant, constant.columns)
    assert (found.key, found.column, found.strength, found.coverage) == ("town", "country", 1.0, 1.0)


def test_agreement_is_that_of_all_pairs_within_groups(truth, spoil, chance):
    dirty = spoil(truth, "country", 0.15, lambda _: chance.choice(["Wales", "England", None]))
    filled = dirty.drop_nulls()
    pairs = filled.join(filled, on="town").filter(pl.col("job") < pl.col("job_right"))
    found = next(d for d in find_dependencies(dirty, ["town", "country"], 0.3) if d.key == "town")
    assert abs(found.agreement - (pairs["country"] == pairs["country_right"]).mean()) < 0.04


def test_groups_outvote_a_wrong_value_and_fill_a_gap(truth, spoil, chance, review, wrong):
    dirty = spoil(truth, "country", 0.12, lambda _: chance.choice(["Wales", "England", "Scotland", None]))
    loop = review(dirty, truth)
    assert wrong(loop.cleaned(), truth) <= 2 < 40 < wrong(dirty, truth)
    assert [pattern.kind for pattern in loop.patterns()] == ["dependency"]


def test_true_exceptions_to_a_dependency_stay(truth, spoil, chance, review):
    table = spoil(truth, "country", 0.08, lambda _: chance.choice(["Wales", "England", "Scotland"]))
    assert review(table, table).cleaned(0.5).equals(table)


def test_a_wrong_key_does_not_drag_its_row_along(truth, spoil, chance, review, wrong):
    truth = truth.with_columns(
        code=pl.col("town").rank("dense").cast(pl.String) + "K", depot=pl.col("town").str.reverse()
    )
    dirty = spoil(truth, "town", 0.05, lambda _: chance.choice(truth["town"]))
    dirty = spoil(dirty, "depot", 0.05, lambda _: chance.choice(truth["depot"]))
    assert wrong(review(dirty, truth).cleaned(0.5), truth) <= 3


def test_answers_on_one_link_of_a_chain_vouch_for_the_next(spoil, chance, answer, wrong):
    codes = chance.choices(range(120), k=1200)
    names = {"code": 1, "town": 3, "region": 6}
    truth = pl.DataFrame({name: [f"{name} {code // size}" for code in codes] for name, size in names.items()})
    dirty = spoil(truth, "town", 0.03, lambda _: chance.choice(truth["town"]))
    dirty = spoil(dirty, "region", 0.03, lambda _: chance.choice(truth["region"]))
    loop = fixfirst.Loop(dirty)
    answer(loop, truth, (dirty["town"] != truth["town"]).arg_true()[:4])
    assert wrong(loop.cleaned(0.5), truth) <= 4 < 50 < wrong(dirty, truth)


def test_a_reliable_source_beats_a_bloc_of_copiers(chance, review, wrong):
    rows = []
    for item in range(80):
        right, stale = f"{chance.randrange(10**5)} A", f"{chance.randrange(10**5)} A"
        copied = stale if chance.random() < 0.6 else right
        rows += [(f"item {item}", site, right, right) for site in ("maker", "registry")]
        rows += [(f"item {item}", f"mirror {n}", right, copied) for n in range(5) if chance.random() < 0.9]
    both = pl.DataFrame(rows, ["item", "site", "truth", "rating"], orient="row")
    truth, dirty = both.select("item", "site", rating="truth"), both.drop("truth")
    assert wrong(review(dirty, truth).cleaned(), truth) == 0 < 150 < wrong(dirty, truth)


def test_swapped_columns_are_put_back(truth, review):
    swapped = pl.int_range(600) % 17 == 3
    dirty = truth.with_columns(
        trade=pl.when(swapped).then("paid").otherwise("trade"), paid=pl.when(swapped).then("trade").otherwise("paid")
    )
    loop = review(dirty, truth)
    assert loop.cleaned().equals(truth)
    assert str(loop.patterns()[0]).startswith("trade and paid are swapped")


def test_cells_that_ran_together_are_parted(truth, review):
    joined = pl.int_range(600) % 13 == 5
    dirty = truth.with_columns(
        job=pl.when(joined).then(pl.format("{} {}", "job", "trade")).otherwise("job"),
        trade=pl.when(~joined).then("trade"),
    )
    assert review(dirty, truth).cleaned().equals(truth)
