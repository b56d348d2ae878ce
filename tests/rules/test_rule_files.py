import tomllib

import polars as pl
import pytest

from fixfirst.errors import RuleError
from fixfirst.patterns import Pattern
from fixfirst.rules import Rules
from fixfirst.rules.sql import MAX_DEPTH, identifier, literal


def refusal(text):
    with pytest.raises(RuleError) as caught:
        Rules.parse(text)
    assert "\n\n" not in str(caught.value)
    return str(caught.value)


def checking(expression):
    return f"[[rule]]\ncheck = '''{expression} '''"


def test_all_mistakes_are_reported_at_once():
    message = refusal("""
        [[rules]]
        check = "a > 0"
        [[rule]]
        name = "one"
        chek = "a > 0"
        [[rule]]
        name = "one"
        when = "a >"
        check = "uper(a) = 'X'"
        repair.a = ["regexp_replace(a, '(', '')"]
        [[dependency]]
        given = ["a"]
        column = "a"
        [[impute]]
        neighbours = 0
    """)
    assert "9 mistakes" in message
    for part in (
        "did you mean `rule`",
        "did you mean `check`",
        "`check` is missing",
        "not valid SQL near `>`",
        "upper?",
    ):
        assert part in message
    for part in ("unclosed group", "name a column twice", "`neighbours`", '2 entries are named "one"'):
        assert part in message


def test_all_that_does_not_fit_the_table_is_reported_at_once():
    rules = Rules.parse("""
        [[rule]]
        check = "agee > 0 AND hours-per-week > 0"
        [[rule]]
        check = "age > 0"
        repair.age = ["'unknown'"]
        [[vocabulary]]
        column = "citty"
    """)
    with pytest.raises(RuleError) as caught:
        rules.check(pl.DataFrame({"age": [1], "hours-per-week": [2], "city": ["Oslo"]}))
    for part in ('mean "age"', 'mean "hours-per-week"', 'mean "city"', "'unknown' where a number"):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    "expression",
    [
        "a IN (SELECT x FROM read_csv('other.csv'))",
        "a > (SELECT 1)",
        "EXISTS (SELECT 1)",
        "SELECT 1",
        "read_csv('other.csv') = 'x'",
        "a > avg(a)",
        "count(*) > 0",
        "abs(a) OVER () > 0",
        "a < current_date",
        "a < now()",
        "random() < 1",
        "other.a > 0",
        "a > 0; b > 0",
        "a > 0 garbage",
        "a = 'open",
        "a IN [1, 2]",
        "",
    ],
)
def test_a_rule_reads_one_row_and_nothing_else(expression):
    assert "in `check`" in refusal(checking(expression))


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 5000])
@pytest.mark.parametrize("opening", ["(", "abs(", "NOT (", "CASE WHEN ("])
def test_nesting_has_a_limit(depth, opening):
    closing = ") THEN TRUE END" if opening.startswith("CASE") else ")"
    message = refusal(checking(opening * depth + "a" + closing * depth))
    assert "levels deep" in message or "characters" in message


def test_an_expression_cannot_be_endless_or_double_its_way_past_the_limit():
    assert "terms" in refusal(checking("+".join("ab" * 8000) + " > 0"))
    assert "terms" in refusal(checking("nullif(" * 25 + "a" + ", 1)" * 25 + " > 0"))


def test_deep_and_long_expressions_within_the_limit_run():
    deep = "number(" * (MAX_DEPTH - 1) + "a" + ")" * (MAX_DEPTH - 1) + " > 1"
    long = " OR ".join(f"a = {number}" for number in range(2, 300))
    findings = Rules.parse(checking(deep) + "\n" + checking(long)).check(pl.DataFrame({"a": [1, 2, 400]}))
    assert list(findings.counts.values()) == [1, 2]


@pytest.mark.parametrize("name", ["comment", "group", "order", "show", "set", "values", "date", "left", "end", "Größe"])
def test_a_keyword_can_name_a_column(name):
    rules = Rules.parse(checking(f"{name} IS NULL OR 0 < {name} - 1"))
    assert rules.check(pl.DataFrame({name: [None, 1, 2]})).cells["row"].to_list() == [1]


def test_any_name_can_be_quoted():
    table = pl.DataFrame({"a b": [-1], 'say "x"': [1], "a.b": [-1]})
    rules = Rules.parse("\n".join(checking(f"{identifier(name)} > 0") for name in table.columns))
    assert list(rules.check(table).counts.values()) == [1, 0, 1]


def test_files_as_people_save_them(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_bytes('[[rule]]\r\nname = "Größe"\r\ncheck = "a > 0"\r\n'.encode("utf-8-sig"))
    assert Rules.load(path).names == ["Größe"]
    path.write_bytes('[[rule]]\nname = "Größe"\n'.encode("cp1252"))
    with pytest.raises(RuleError, match="UTF-8"):
        Rules.load(path)
    with pytest.raises(RuleError, match="Cannot read"):
        Rules.load(tmp_path / "absent.toml")
    assert "line 2" in refusal("[[rule]]\ncheck = a > 0")
    assert "three single quotes" in refusal("[[rule]]\ncheck = \"regexp_like(a, '\\d')\"")
    assert "is empty" in refusal(" \n")
    assert "version 2" in refusal("version = 2")


def test_saving_keeps_comments(tmp_path):
    rules = Rules.parse('# why\n[[rule]]\ncheck = "a > 0"\n')
    rules.save(tmp_path / "rules.toml")
    assert Rules.load(tmp_path / "rules.toml").to_toml() == '# why\n[[rule]]\ncheck = "a > 0"\n'


def pattern(key, rule, decision=None):
    return Pattern(key, "kind", (), f"about\n{key}", 1, decision=decision, rule=rule)


def test_patterns_become_rules_that_clean_a_new_table():
    scale = {"check": "carat < 10", "repair": {"carat": ["carat / 100"]}, "otherwise": "keep"}
    rules = Rules.from_patterns(
        [
            pattern("scale", {"rule": [scale]}),
            pattern("words", {"map": [{"column": "cut", "values": {"Gud": "Good"}, "missing": ["x"], "when": None}]}),
            pattern("unsayable", None),
            pattern("wrong", {"rule": [{"check": "carat < 0"}]}, "rejected"),
        ]
    )
    table = pl.DataFrame({"carat": [29.0, 0.3, 5000.0], "cut": ["Gud", "x", "Fair"]})
    assert Rules.parse(rules.to_toml()).repair(table).rows() == [(0.29, "Good"), (0.3, None), (5000.0, "Fair")]
    assert rules.names == ["words", "scale"]
    assert "# Left out, since no rule can say it: about unsayable" in rules.to_toml()


@pytest.mark.parametrize("text", ["it's", 'a "b"', "a\\1", "'''", "two\nlines", "x\x7f\x00y", "é😀", "end'", "$1"])
def test_any_text_survives_being_written_as_a_rule(text):
    rule = {"check": f"raw({identifier(text)}) <> 'old'", "repair": {text: [literal(text)]}}
    rules = Rules.from_patterns([pattern(text, {"rule": [rule]})])
    assert tomllib.loads(rules.to_toml())["rule"] == [{"name": text, **rule}]
    assert rules.repair(pl.DataFrame({text: ["old"]})).item() == text
