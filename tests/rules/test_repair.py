import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fixfirst.errors import RuleError
from fixfirst.rules import Rules
from fixfirst.tables.patches import patched
from fixfirst.tables.roles import infer_schema
from fixfirst.tables.source import Source

AGE = """
[[rule]]
name = "age is plausible"
check = "age BETWEEN 0 AND 120"
repair.age = ["-age", "age - 200"]
"""


def repaired(text, **columns):
    return Rules.parse(text).repair(pl.DataFrame(columns)).to_dict(as_series=False)


def test_the_first_repair_that_passes_wins_and_none_means_missing():
    assert repaired(AGE, age=[30, -40, 250, 999, None]) == {"age": [30, 40, 50, None, None]}
    assert repaired(AGE + 'otherwise = "keep"', age=[-40, 999]) == {"age": [40, 999]}


def test_other_cells_keep_their_exact_text():
    ages = [" 30.0", "?", "thirty", "-40", "031", "32"]
    assert repaired(AGE, age=ages) == {"age": [" 30.0", "?", "thirty", "40", "031", "32"]}


def test_a_pandas_frame_keeps_its_index_and_dtypes_and_is_not_changed():
    table = pd.DataFrame({"age": [-5, 7], "kind": pd.Categorical(["a", "b"])}, index=["x", "y"])
    pd.testing.assert_frame_equal(Rules.parse(AGE).repair(table), table.assign(age=[5, 7]))
    assert table["age"].tolist() == [-5, 7]


def test_a_rule_without_repair_only_flags():
    assert repaired('[[rule]]\ncheck = "age > 0"', age=[-1]) == {"age": [-1]}


def test_every_change_names_its_rule():
    changes = Rules.parse(AGE).changes(pl.DataFrame({"age": [1, -2, 999]}))
    source = "rule: age is plausible"
    assert changes.rows() == [(1, "age", "-2", "2", source), (2, "age", "999", None, source)]


def test_swaps_and_shifts_set_their_columns_together():
    swap = '[[rule]]\ncheck = "low <= high"\nrepair = { low = ["high"], high = ["low"] }'
    assert repaired(swap, low=[1, 9], high=[2, 3]) == {"low": [1, 3], "high": [2, 9]}
    shift = r"""
        [[rule]]
        check = "state IS NOT NULL"
        repair.state = ['''regexp_extract(city, ' ([A-Z]{2})$', 1)''']
        repair.city = ['''regexp_replace(city, ' [A-Z]{2}$', '')''']
        otherwise = "keep"
    """
    result = repaired(shift, city=["Bend OR", "Bend", "Reno"], state=[None, None, "NV"])
    assert result == {"city": ["Bend", "Bend", "Reno"], "state": ["OR", None, "NV"]}


def test_independent_repairs_change_as_few_cells_as_will_do():
    text = '[[rule]]\ncheck = "a BETWEEN 1 AND 9 AND b BETWEEN 1 AND 9"\nrepair = { a = ["-a"], b = ["-b"] }'
    result = repaired(text, a=[-1, 2, -3, 4, 50], b=[1, -2, -3, 50, -5])
    assert result == {"a": [1, 2, 3, 4, None], "b": [1, 2, 3, None, 5]}


def test_rules_run_until_nothing_changes():
    chain = "".join(
        f'[[rule]]\nwhen = "c{at} = 1"\ncheck = "c{at + 1} = 1"\nrepair.c{at + 1} = 1\n' for at in (2, 1, 0)
    )
    assert repaired(chain, c0=[1, 0], c1=[0, 0], c2=[0, 0], c3=[0, 0]) == {f"c{at}": [1, 0] for at in range(4)}


@pytest.mark.parametrize(("up", "down"), [(("a = 1", "1"), ("a = 2", "2")), (("a > b", "b + 1"), ("b > a", "a + 1"))])
def test_rules_that_undo_each_other_are_named(up, down):
    rules = Rules.parse(f"""
        [[rule]]
        name = "innocent"
        check = "c > 0"
        repair.c = ["-c"]
        [[rule]]
        name = "up"
        check = "{up[0]}"
        repair.a = ["{up[1]}"]
        [[rule]]
        name = "down"
        check = "{down[0]}"
        repair.{down[0][0]} = ["{down[1]}"]
    """)
    with pytest.raises(RuleError, match=r'row 0.*"up".*"down"') as caught:
        rules.repair(pl.DataFrame({"a": [0], "b": [0], "c": [-1]}))
    assert "innocent" not in str(caught.value)


def test_maps():
    text = '[[map]]\ncolumn = "a"\nwhen = "b = 1"\nvalues = { Holland = "NL", "N/A" = "none" }\nmissing = [-999]'
    result = repaired(text, a=[" Holland", "Holland", "N/A", "-999", "x ", None], b=[1, 2, 1, 1, 1, 1])
    assert result["a"] == ["NL", "Holland", "none", None, "x ", None]
    assert repaired('[[map]]\ncolumn = "a"\nvalues.1 = 2\nmissing = -999', a=[1, -999, 3]) == {"a": [2, None, 3]}


def test_a_vocabulary_corrects_style_spelling_and_abbreviations():
    text = """
        [[vocabulary]]
        column = "a"
        values = ["United-States", "India", "Netherlands"]
        abbreviations = { NL = "Netherlands" }
    """
    typed = ["united states", "Untied-Stats", "US", "Ind.", "NL", "Peru", " India", None]
    meant = ["United-States"] * 3 + ["India", "Netherlands", "Peru", "India", None]
    assert repaired(text, a=typed) == {"a": meant}
    assert repaired(text + 'otherwise = "blank"', a=["Peru", "Indai"]) == {"a": [None, "India"]}
    assert repaired(text + "repair = false", a=typed) == {"a": typed}


def test_an_inferred_vocabulary_keeps_rare_values():
    right = ["Private"] * 60 + ["Iran"] * 30 + ["Iraq", "Without-pay"]
    assert repaired('[[vocabulary]]\ncolumn = "a"', a=[*right, "Privte", "PRIVATE"])["a"] == [*right, *["Private"] * 2]


def test_spelling_is_settled_before_a_rule_can_blank_the_cell():
    text = (
        "[[rule]]\ncheck = \"a = 'Husband'\"\nrepair.a = []\n[[vocabulary]]\ncolumn = 'a'\nvalues = ['Husband', 'Son']"
    )
    assert repaired(text, a=["Husbnd", "Son"]) == {"a": ["Husband", None]}


def test_a_dependency_follows_its_values_and_then_the_majority():
    text = '[[dependency]]\ngiven = "zip"\ncolumn = "city"\nwhen = "land = \'US\'"\nvalues = { 3 = "Reno" }'
    zips, lands = [1, 1, 1, 1, 1, 2, 2, 3, None], ["US"] * 4 + ["CA"] + ["US"] * 4
    cities = ["Bend", "Bend", "Bent", None, "Banff", "Ames", "Ely", "Elko", "Troy"]
    expected = ["Bend"] * 4 + ["Banff", "Ames", "Ely", "Reno", "Troy"]
    assert repaired(text, zip=zips, city=cities, land=lands)["city"] == expected
    cells = Rules.parse(text).check(pl.DataFrame({"zip": zips, "city": cities, "land": lands})).cells
    assert cells["row"].to_list() == [2, 3, 5, 6, 7]


def test_majorities_that_disagree_leave_the_cell_alone():
    text = "".join(f'[[dependency]]\ngiven = ["{key}"]\ncolumn = "city"\n' for key in ("zip", "phone"))
    cities = ["Bend", "Bend", "Reno", "Reno", "Bend"]
    assert repaired(text, zip=[1, 1, 2, 2, 2], phone=[7, 7, 8, 8, 7], city=cities)["city"] == cities


def test_majorities_are_counted_after_other_repairs():
    text = AGE + '[[dependency]]\ngiven = ["who"]\ncolumn = "age"'
    assert repaired(text, who=["a"] * 4, age=[-30, 230, 30, 31])["age"] == [30] * 4


def test_imputation_never_breaks_another_rule():
    text = """
        [[rule]]
        name = "no widowed wife"
        when = "status = 'widowed'"
        check = "role <> 'wife'"
        repair.role = []
        [[impute]]
        name = "neighbours"
    """
    table = pl.DataFrame({"status": ["married"] * 30 + ["widowed", "single"], "role": ["wife"] * 31 + ["alone"]})
    assert Rules.parse(text).changes(table).rows() == [(30, "role", "wife", "alone", "rule: neighbours")]
    assert Rules.parse(text).repair(table.head(31))["role"][30] is None


def test_imputation_leaves_junk_and_the_target_alone():
    table = pl.DataFrame({"x": ["1"] * 20 + ["9"] * 20 + ["many", "?"], "y": ["a"] * 20 + ["b"] * 20 + [None, "b"]})
    rules = Rules.parse("[impute]")
    assert rules.repair(table, target="y").tail(2).rows() == [("many", None), ("5", "b")]
    assert rules.repair(table)["x"][-1] == "9"


EVERYTHING = f"""
{AGE}
[[vocabulary]]
column = "job"
[[dependency]]
given = ["job"]
column = "grade"
[[rule]]
when = "job = 'Engineer'"
check = "pay > 40"
repair.pay = []
[[impute]]
"""


def dirty_block(seed, rows=2400):
    random = np.random.default_rng(seed)
    job = random.integers(0, 3, rows)
    table = pl.DataFrame(
        {
            "age": random.integers(18, 70, rows) * random.choice([1, -1, 100], rows, p=[0.9, 0.05, 0.05]),
            "job": np.array(["Engineer", "Teacher", "Plumber", "Enginer"])[
                np.where(random.random(rows) < 0.01, 3, job)
            ],
            "grade": np.where(random.random(rows) < 0.1, 7, job),
            "pay": (50 - 10 * job + random.normal(0, 6, rows)).round(1),
        }
    )
    table = table.select(pl.when(pl.Series(random.random(rows) > 0.05)).then(name) for name in table.columns)
    return Source.open(table).parts[0].load()


@pytest.mark.parametrize("seed", [0, 1])
def test_a_cleaner_gives_the_same_in_any_block_and_reaches_a_fixed_point(seed):
    block = dirty_block(seed)
    cleaner = Rules.parse(EVERYTHING).cleaner(block.head(800), infer_schema(block))
    patches = cleaner.repair(block)
    copy = pickle.loads(pickle.dumps(cleaner))
    pieces = [block[:1], block[1:8], block[8:8], block[8:700], block[700:]]
    assert_frame_equal(pl.concat([copy.repair(piece) for piece in pieces]), patches, check_row_order=False)
    assert_frame_equal(pl.concat([copy.violations(piece) for piece in pieces]), cleaner.violations(block))
    assert set(patches["source"]) >= {"rule: impute", "rule: age is plausible", "rule: job is spelled right"}
    assert set(patches["_row"]) <= set(cleaner.violations(block)["_row"])
    assert cleaner.repair(patched(block, patches)).is_empty()
    assert_frame_equal(patched(block, cleaner.steps(block)), patched(block, patches))


def test_a_cleaner_runs_on_rows_without_the_target():
    block = dirty_block(0, 300)
    cleaner = Rules.parse(EVERYTHING).cleaner(block, infer_schema(block, target="pay")).without("pay")
    assert set(cleaner.repair(block.drop("pay"))["column"]) == {"age", "job", "grade"}


def test_a_vocabulary_gives_the_listed_value_exactly():
    text = '[[vocabulary]]\ncolumn = "a"\nwhen = "b = 1"\nvalues = ["Port Alder", "B\u00e9ziers", "1\u00a0km"]'
    typed = ["Port\u00a0Alder", " Port Alder", "Port  Alder", "Be\u0301ziers", "1 km", "1 KM", "?", "Port Alder "]
    meant = [*["Port Alder"] * 3, "B\u00e9ziers", "1\u00a0km", "1\u00a0km", "?", "Port Alder "]
    assert repaired(text, a=typed, b=[1] * 7 + [2])["a"] == meant


def test_a_dependency_tells_long_keys_apart():
    rules = Rules.parse('[[dependency]]\ngiven = "key"\ncolumn = "name"')
    table = pl.DataFrame({"key": [2**62, 2**62, 2**62 + 1], "name": ["Ann", "Ann", "Bo"]})
    assert rules.changes(table, roles={"key": "number"}).is_empty()
