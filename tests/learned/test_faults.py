"""Each kind of fault is named and repaired, or else does no harm."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import fixfirst

from .generator import MODELLED, TASKS, UNMODELLED, Case, fitted, generate, struck

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

WORDS = {
    "unit": "price is 100 times too large",
    "sign": "weight has the wrong sign",
    "offset": "age is 1900 too high",
    "swap": "weight and depth are swapped",
    "default": "age holds 999",
    "missing": "weight is missing",
    "confusion": "grade says bronze when it should say gold",
    "noise": "weight ",
}
LABEL_WORDS = {
    "binary": "y says no when it should say yes",
    "multiclass": "y says low when it should say high",
    "numeric": "y is 10 times too large",
}
TASK_OF = {kind: TASKS[at % 3] for at, kind in enumerate(MODELLED)}
CASES = [*((kind, TASK_OF[kind]) for kind in WORDS), *(("label", task) for task in TASKS)]
REVERSIBLE = ["unit", "sign", "offset", "swap"]


def missed(*values, reason):
    """A goal that the method does not reach on this table. The check stays as it is, so that it shows when it does."""
    return pytest.param(*values, marks=pytest.mark.xfail(reason=reason, raises=AssertionError))


@cache
def taught(kind, task):
    case = generate(len(kind), task, [kind])
    return case, case.reviewed(150)


def differing(table, other):
    """Rows by columns: the cells that differ, a number by more than 1%."""
    columns = [
        ((a - b).abs() > 0.01 * b.abs()).fill_null(True) if a.dtype.is_numeric() else a.ne_missing(b)
        for a, b in zip(table.iter_columns(), other.iter_columns(), strict=True)
    ]
    return np.column_stack(columns)


def excesses(case, model):
    """How far the model's loss is above that of one trained on the truth, and how far an uncleaned model's is."""
    best = case.loss(fitted(case.truth))
    return case.loss(model) / best - 1, case.loss(fitted(case.dirty)) / best - 1


@pytest.mark.parametrize(("kind", "task"), CASES)
def test_a_fault_is_named_and_counted_and_no_other_is_invented(kind, task):
    case, loop = taught(kind, task)
    [pattern] = loop.patterns()
    assert pattern.sentence.startswith(WORDS.get(kind, LABEL_WORDS[task]))
    assert pattern.kind == ("unit" if (kind, task) == ("label", "numeric") else kind)
    assert pattern.rows == pytest.approx(differing(case.dirty, case.truth).any(axis=1).sum(), rel=0.3)


@pytest.mark.parametrize(("kind", "task"), CASES)
def test_the_model_loses_most_of_a_faults_harm(kind, task):
    case, loop = taught(kind, task)
    ours, uncleaned = excesses(case, loop.model)
    assert ours < max(uncleaned / 4, 0.01)


@pytest.mark.parametrize(("kind", "task"), CASES)
def test_applied_repairs_are_right(kind, task):
    case, loop = taught(kind, task)
    cleaned = loop.cleaned()
    changed = differing(case.dirty, cleaned) & cleaned.select(pl.all().is_not_null()).to_numpy()
    assert differing(cleaned, case.truth)[changed].mean() <= 0.05


@pytest.mark.parametrize(("kind", "task"), [*((kind, TASK_OF[kind]) for kind in REVERSIBLE), ("label", "numeric")])
def test_a_reversible_fault_is_undone(kind, task):
    case, loop = taught(kind, task)
    assert differing(loop.cleaned(), case.truth).sum() <= 0.02 * differing(case.dirty, case.truth).sum()


@pytest.mark.parametrize("kind", REVERSIBLE)
def test_the_repairer_undoes_it_in_new_rows_without_the_target(kind):
    case, loop = taught(kind, TASK_OF[kind])
    arrivals, new = case.arrivals.drop("y"), case.new.drop("y")
    assert differing(loop.repairer.transform(arrivals), new).sum() <= 0.02 * differing(arrivals, new).sum()


def test_a_segment_is_named_and_gives_away_a_fault_that_the_values_hide():
    case = generate(
        0, "numeric", [lambda t, _: {"weight": (t["weight"] + 8).round(1)}], 1.0, where=pl.col("region") == "east"
    )
    loop = case.reviewed(150)
    [pattern] = loop.patterns()
    assert pattern.sentence.startswith("weight is 8 too high")
    assert pattern.sentence.endswith("where region is east")
    assert differing(loop.cleaned(), case.truth).sum() <= 0.05 * differing(case.dirty, case.truth).sum()


def test_label_flips_in_a_segment_are_named_with_it():
    case = generate(1, "binary", ["label"], 0.8, where=pl.col("region") == "west")
    loop = case.reviewed(150)
    assert "where region is west" in loop.patterns()[0].sentence
    ours, uncleaned = excesses(case, loop.model)
    assert ours < uncleaned / 4


@pytest.mark.slow
def test_a_site_that_labels_at_random_is_named():
    at_random = [lambda t, rng: {"y": t["y"].shuffle(int(rng.integers(99)))}]
    case = generate(1, "multiclass", at_random, 0.9, 6000, pl.col("region") == "west")
    loop = case.reviewed(100)
    assert "where region is west" in loop.patterns()[0].sentence
    ours, uncleaned = excesses(case, loop.model)
    assert ours < uncleaned / 10


def test_one_class_that_stands_in_for_all_others_is_one_pattern():
    case = generate(1, "multiclass", [lambda t, _: t.select(y=pl.repeat("mid", len(t))).to_dict()])
    loop = case.reviewed(100)
    [pattern] = loop.patterns()
    assert pattern.sentence.startswith("y says mid in place of its true class")
    assert pattern.rows == pytest.approx(differing(case.dirty, case.truth).sum(), rel=0.2)


@pytest.mark.parametrize("estimator", ["model", "pipeline"])
def test_a_number_far_beyond_any_trained_on_has_a_bounded_effect(estimator):
    case, loop = taught("label", "numeric")
    row, width = case.new.drop("y")[0], case.truth["depth"].max() - case.truth["depth"].min()
    plain, beyond, wild, wilder = (
        getattr(loop, estimator).predict(row.with_columns(depth=pl.lit(depth)))[0]
        for depth in (case.truth["depth"].max(), case.truth["depth"].max() + width / 2, 1e4, 1e9)
    )
    assert plain < beyond < wild == wilder <= plain + 2 * (beyond - plain)


@pytest.mark.slow
def test_a_class_that_a_segment_has_all_but_lost_is_found():
    case = generate(1, "binary", ["label"], 0.97, 8000, (pl.col("region") == "west") & (pl.col("grade") == "bronze"))
    case = replace(case, **{part: _with_site(getattr(case, part)) for part in ("dirty", "truth", "new")})
    ours, uncleaned = excesses(case, case.reviewed(100).model)
    assert ours < uncleaned / 4


def _with_site(table):
    return table.with_columns(site=pl.col("region") + " " + pl.col("grade"))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "both_ways", [missed(True, reason="100 answers tell the true model's scale only roughly"), False]
)
@pytest.mark.slow
def test_flips_among_close_calls_are_not_taken_for_flips_everywhere(seed, both_ways):
    case = generate(seed, "binary", rows=8000)
    close = np.abs(fitted(case.truth).predict_proba(case.truth.drop("y"))[:, 0] - 0.5) < 0.35
    other = pl.col("y").replace({"yes": "no", "no": "yes" if both_ways else "no"})
    flipped = pl.Series(close & (np.random.default_rng(seed).random(len(close)) < 0.55))
    case = replace(case, dirty=case.truth.with_columns(y=pl.when(flipped).then(other).otherwise("y")))
    ours, uncleaned = excesses(case, case.reviewed(100).model)
    assert ours < uncleaned / 4


@pytest.mark.parametrize("side", ["upper_bound", "lower_bound"])
def test_a_target_that_is_cut_off_gets_its_tail_back(side):
    case = generate(0, "numeric", [lambda t, _: {"y": t["y"].clip(**{side: 205.0})}], 1.0)
    loop = case.reviewed(100)
    assert loop.patterns()[0].sentence.startswith("y is cut off at 205")
    ours, uncleaned = excesses(case, loop.model)
    assert ours < uncleaned / 20


@pytest.mark.parametrize("side", ["upper_bound", missed("lower_bound", reason="leaves a quarter of the harm")])
@pytest.mark.slow
def test_a_cap_on_part_of_a_column_is_placed_counted_and_filled_from_the_rest(side):
    capped = [lambda t, _: {"weight": t["weight"].clip(**{side: 70.0})}]
    case = generate(0, "numeric", capped, 1.0, where=pl.col("region") == "east")
    loop = case.reviewed(100)
    [pattern] = loop.patterns()
    assert pattern.sentence.startswith("weight is cut off at 70")
    assert pattern.sentence.endswith("where region is east")
    assert pattern.rows == pytest.approx((case.dirty["weight"] != case.truth["weight"]).sum(), rel=0.05)
    ours, uncleaned = excesses(case, loop.model)
    assert ours < uncleaned / 20


@pytest.mark.parametrize(
    ("sign", "words"),
    [(1, "y is too high by about"), missed(-1, "y is too low by about", reason="leaves 9% of the harm")],
)
@pytest.mark.slow
def test_an_error_that_goes_one_way_is_named_so_and_taken_out(sign, words):
    case = generate(1, "numeric", [lambda t, rng: {"y": (t["y"] + sign * np.abs(rng.normal(0, 40, len(t)))).round(1)}])
    loop = case.reviewed(50)
    assert loop.patterns()[0].sentence.startswith(words)
    ours, uncleaned = excesses(case, loop.model)
    assert ours < uncleaned / 20


@pytest.mark.parametrize(
    ("column", "typed"),
    [
        ("age", pl.col("age").cast(int).cast(str).str.reverse().cast(float)),
        ("price", pl.col("price").cast(str).str.replace(r"^(\d)(\d)", "${2}${1}").cast(float)),
    ],
)
@pytest.mark.slow
def test_digits_in_the_wrong_order_are_named_and_put_back(column, typed):
    case = generate(0, "numeric", [lambda t, _: t.select(typed).to_dict()])
    loop = case.reviewed(100)
    [pattern] = loop.patterns()
    assert pattern.sentence.startswith(f"{column} has two digits in the wrong order")
    changed = differing(loop.cleaned(), case.dirty)
    assert changed.sum() > differing(case.dirty, case.truth).sum() / 2
    assert differing(loop.cleaned(), case.truth)[changed].mean() <= 0.05
    assert pattern.to_rule() is None


@pytest.mark.parametrize(
    ("column", "along", "words"),
    [
        ("weight", pl.int_range(pl.len()) / pl.len() * 30, "the row's position"),
        ("y", pl.col("depth") * 2, "depth"),
    ],
)
@pytest.mark.slow
def test_a_drift_is_named_and_taken_out(column, along, words):
    case = generate(0, "numeric", [lambda t, _: t.select((pl.col(column) + along).round(1)).to_dict()], 1.0)
    loop = case.reviewed(100)
    [pattern] = loop.patterns()
    assert f"(it varies with {words})" in pattern.sentence
    assert excesses(case, loop.model)[0] < 0.01
    assert differing(loop.cleaned(), case.truth).sum() <= 0.05 * differing(case.dirty, case.truth).sum()
    loop.reject(pattern)
    assert set(loop.changes()["source"]) == {"answer"}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.slow
def test_noise_in_every_cell_of_a_column_is_allowed_for_and_never_passed_off_as_repaired(task):
    case = generate(0, task, [lambda t, rng: {"weight": (t["weight"] + rng.normal(0, 7, len(t))).round(1)}], 1.0)
    loop = case.reviewed(100)
    ours, uncleaned = excesses(case, loop.model)
    assert ours < uncleaned / 4
    assert set(loop.changes()["source"]) == {"answer"}
    assert case.loss(loop.pipeline, case.arrivals) <= 1.01 * case.loss(fitted(case.dirty), case.arrivals)


@pytest.mark.slow
def test_one_raters_whole_number_for_a_mean_rating_is_learned_from_without_harm():
    case, rng = generate(0, "numeric"), np.random.default_rng(0)
    truth, new = (table.with_columns(((pl.col("y") - 200) / 15).round() / 4) for table in (case.truth, case.new))
    case = Case(truth.with_columns((pl.col("y") + rng.normal(0, 0.5, len(truth))).round()), truth, new)
    assert case.loss(case.reviewed(100).model) <= 1.02 * case.loss(fitted(case.dirty))


def test_whole_numbers_that_are_off_by_one_or_two_are_not_taken_for_rounding():
    case = generate(0, "numeric", [lambda t, rng: {"age": t["age"] - rng.choice([1, 1, 2], len(t))}], 0.5)
    assert "rounding" not in [pattern.kind for pattern in case.reviewed(100).patterns()]


@pytest.mark.slow
def test_a_fault_in_nearly_every_cell_is_not_mistaken_for_the_norm():
    case = generate(0, "numeric", [lambda t, _: {"age": t["age"] + 9}], 0.95, rows=10_000)
    loop = case.reviewed(50)
    assert loop.patterns()[0].rows == pytest.approx(9500, rel=0.05)
    assert excesses(case, loop.model)[0] < 0.02


@pytest.mark.xfail(reason="leaves 10.5% of the harm", raises=AssertionError)
@pytest.mark.slow
def test_rows_joined_to_the_wrong_record_do_not_flatten_the_model():
    """Their cells agree with each other, so none of them looks wrong."""
    case, rng = generate(2, "binary", rows=6000), np.random.default_rng(0)
    truth, new = (
        table.with_columns(
            depth=(table["weight"] / 5 + rng.normal(0, 0.2, len(table))).round(2),
            y=np.where(table["weight"] + rng.logistic(0, 0.7, len(table)) > 70, "yes", "no"),
        )
        for table in (case.truth, case.new)
    )
    case = Case(struck(truth, lambda t, _: t.drop("y").reverse().to_dict(), rng, 0.1), truth, new)
    loop = case.reviewed(100)
    ours, uncleaned = excesses(case, loop.model)
    assert ours < uncleaned / 10
    X, y, weights = loop.training_set()
    assert case.loss(fitted(case.truth).fit(X, y, sample_weight=weights)) == pytest.approx(case.loss(loop.model), 0.01)


@pytest.mark.parametrize(
    ("curve", "words"),
    [(np.log, "its logarithm"), (np.sqrt, "its square root"), (lambda x: 2350 / x, "2350 divided by itself")],
)
@pytest.mark.slow
def test_a_curved_scale_is_named_undone_and_exported(curve, words):
    case = generate(0, "numeric", [lambda t, _: {"price": pl.Series(curve(t["price"].to_numpy())).round(4)}])
    loop = case.reviewed(100)
    [pattern] = loop.patterns()
    assert pattern.sentence.startswith(f"price is given as {words} in")
    loop.accept(pattern)
    for repaired in (loop.cleaned(), loop.accepted_rules().repair(case.dirty)):
        assert differing(repaired, case.truth).sum() <= 0.02 * differing(case.dirty, case.truth).sum()


def test_a_level_that_is_always_recorded_as_another_is_counted():
    case = generate(0, "binary", ["confusion"], 1.0)
    [pattern] = case.reviewed(150).patterns()
    assert pattern.rows == pytest.approx(differing(case.dirty, case.truth).sum(), rel=0.3)


@pytest.mark.parametrize(("kind", "task"), list(zip(UNMODELLED, (*TASKS, "numeric"), strict=True)))
@pytest.mark.slow
def test_a_fault_outside_the_model_does_no_harm_and_is_mostly_corrected(kind, task):
    case = generate(2, task, [kind], 0.5)
    loop = case.reviewed(300, batch_size=100)
    ours, uncleaned = excesses(case, loop.model)
    assert ours < uncleaned / 2
    cleaned = loop.cleaned()
    assert differing(cleaned, case.truth)[differing(case.dirty, cleaned)].mean() <= 0.05


@pytest.mark.slow
def test_the_audit_corrects_a_bias_that_no_repair_can_know():
    """Rows that should not exist have no wrong cell."""
    case = generate(3, "numeric")
    bogus = np.random.default_rng(0).random(len(case.truth)) < 0.3
    dirty = case.truth.with_columns(pl.col("y") + pl.Series(15.0 * bogus))
    loop = fixfirst.Loop(dirty, "y")
    loop.run(lambda b: b.with_columns(_answer=np.where(bogus[b["_row"]], "drop", "ok")), 300, stop=False)
    best = case.loss(fitted(case.truth))
    assert case.loss(loop.model) - best < (case.loss(fitted(dirty)) - best) / 4


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.slow
def test_a_sound_table_has_no_pattern_no_change_and_an_early_stop(task):
    case = generate(4, task)
    loop = fixfirst.Loop(case.dirty, "y")
    status = loop.run(case.reviewer, 1000)
    assert status.should_stop
    assert status.reviewed <= 400
    assert loop.patterns() == []
    assert loop.cleaned().equals(case.truth)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("slip", ["left in", "mistyped"])
@pytest.mark.slow
def test_a_reviewers_slips_do_not_wreck_the_model(task, slip):
    case = generate(5, task, ["unit", "default"])
    slips = pl.Series(np.random.default_rng(0).random(len(case.truth)) < 0.05)
    wrong = case.dirty if slip == "left in" else case.truth.with_columns(pl.col("weight") * 10)
    said = pl.DataFrame([wrong[column.name].zip_with(slips, column) for column in case.truth])
    loop = case.reviewed(200, lambda batch: said[batch["_row"]].with_columns(batch["_row"]), 100)
    ours, uncleaned = excesses(case, loop.model)
    assert ours < uncleaned / 4


@pytest.mark.parametrize(("kind", "task"), CASES)
@pytest.mark.slow
def test_the_pipeline_is_no_worse_on_dirty_arrivals_than_an_uncleaned_model(kind, task):
    case, loop = taught(kind, task)
    assert case.loss(loop.pipeline, case.arrivals) <= 1.01 * case.loss(fitted(case.dirty), case.arrivals)


@pytest.mark.parametrize("coarse", [(pl.col("weight") / 10).round() * 10, pl.col("weight").clip(upper_bound=70)])
@pytest.mark.slow
def test_the_pipeline_keeps_what_a_coarse_value_still_says(coarse):
    case = generate(0, "numeric", [lambda t, _: t.select(coarse).to_dict()], 0.8)
    assert case.loss(case.reviewed(150).pipeline, case.arrivals) <= 1.01 * case.loss(fitted(case.dirty), case.arrivals)


@pytest.mark.parametrize("kind", ["unit", "swap", "label"])
@pytest.mark.slow
def test_a_pattern_can_be_vetoed_rejected_and_accepted(kind):
    loop = generate(6, "binary", [kind], 0.4, rows=1000).reviewed(100, batch_size=100)
    pattern = loop.patterns()[0]

    def repairs():
        return loop.changes().filter(source=f"learned: {pattern.key}")

    before = repairs()
    loop.reject(pattern, value=before["old"][0])
    assert before["old"][0] not in repairs()["old"]
    loop.reconsider(pattern, value=before["old"][0])
    loop.reject(pattern)
    assert repairs().is_empty()
    assert {p.key: p.decision for p in loop.patterns()}[pattern.key] == "rejected"
    loop.accept(pattern)
    assert set(before["row"]) <= set(repairs()["row"])


@pytest.mark.parametrize("seed", [1, 2, 9])
@pytest.mark.slow
def test_a_confusion_that_strikes_evenly_gets_no_segment(seed):
    [pattern] = generate(seed, "binary", ["confusion"]).reviewed(150).patterns()
    assert "where" not in pattern.sentence


def test_a_swap_is_not_vouched_for_where_the_moved_value_is_itself_faulty():
    case = generate(0, "numeric", ["wave", "swap"])
    cleaned = case.reviewed(150).cleaned()
    assert differing(cleaned, case.truth)[differing(case.dirty, cleaned)].mean() <= 0.05
