import datetime as dt

import polars as pl
import pytest

import fixfirst
from fixfirst.channels.text.rewrites.numbers import Number, Style
from fixfirst.channels.text.rewrites.synthesis import explanations


def day(n):
    return dt.datetime(2019, 1, 1) + dt.timedelta(days=n * 7 % 900, minutes=n * 37 % 1440)


def name(n):
    return ["Ann", "Björn", "Chloé", "Dev", "Eve"][n % 5], ["O'Hara", "Núñez", "Smith", "Okoye"][n % 4] + "n" * (n % 7)


def items(n):
    return [word for at, word in enumerate(["red", "green", "blue", "grey", "pink", "teal"]) if (n % 63 + 1) >> at & 1]


# For each row number: the right text, and the text in the wrong format.
FORMATS = {
    "unit": lambda n: (f"{n % 40 + 1}", f"{n % 40 + 1}.0 {['oz', 'OZ.', 'ounce'][n % 3]}"),
    "money": lambda n: (f"{n * 131}", f"${n * 131:,}.00"),
    "decimal comma": lambda n: (f"{n}.{n % 9 + 1}", f"{n},{n % 9 + 1}"),
    "percent": lambda n: (f"{(n % 89 + 1) / 100}", f"{n % 89 + 1}%"),
    "leading zeros": lambda n: (f"{n * 53:05d}", f"{n * 53}"),
    "hours": lambda n: (f"{61 + n % 50} min", f"1 hr. {1 + n % 50} min."),
    "feet": lambda n: (f"{56 + n % 23}", ["{}'{}\"", "{} ft {} in"][n % 2].format(*divmod(56 + n % 23, 12))),
    "feet for cm": lambda n: (f"{(56 + n % 23) * 2.54:.1f}", "{}'{}".format(*divmod(56 + n % 23, 12))),
    "pounds": lambda n: (f"{20 + n % 90}", "{} lb {} oz".format(*divmod(20 + n % 90, 16))),
    "metres": lambda n: (f"{140 + n % 70}", "{}m{:02d}".format(*divmod(140 + n % 70, 100))),
    "fraction": lambda n: (f"{n % 30 + 1}.{['25', '5', '75'][n % 3]}", f"{n % 30 + 1} {['1/4', '1/2', '3/4'][n % 3]}"),
    "1800s": lambda n: (f"{day(n):18%y-%m-%d}", f"{day(n):%d/%m/%y}"),
    "stone": lambda n: (f"{120 + n % 90}", "{}st {}".format(*divmod(120 + n % 90, 14))),
    "1h30": lambda n: (f"{(60 + 15 * (n % 21)) / 60:g}", "{}h{:02d}".format(*divmod(60 + 15 * (n % 21), 60))),
    "1:30": lambda n: (f"{70 + n}", "{}:{:02d}".format(*divmod(70 + n, 60))),
    "another unit": lambda n: (f"{(150 + n % 45) / 2.54:.2f}", f"{150 + n % 45}cm"),
    "words": lambda n: (f"{n % 6 + 1}", ["one", "two", "three", "four", "five", "six"][n % 6]),
    "day number": lambda n: (f"{day(n):%Y-%m-%d}", f"{(day(n) - dt.datetime(1899, 12, 30)).days}"),
    "day first": lambda n: (f"{day(n):%Y-%m-%d}", f"{day(n):%d/%m/%Y}"),
    "month name": lambda n: (f"{day(n):%Y-%m-%d}", f"{day(n):%B} {day(n).day}, {day(n).year}"),
    "clock": lambda n: (f"{day(n):%H:%M}", f"{day(n):%I:%M %p}"),
    "phone": lambda n: (f"(555) {100 + n}-{1000 + 7 * n}", f"555{100 + n}{1000 + 7 * n}"),
    "surname first": lambda n: (" ".join(name(n)), ", ".join(name(n)[::-1])),
    "encoding": lambda n: (" ".join(name(n)), " ".join(name(n)).encode().decode("latin-1")),
    "doubled quote": lambda n: (" ".join(name(n)), " ".join(name(n)).replace("'", "''")),
    "white space": lambda n: (" ".join(name(n)), f" {'  '.join(name(n))} "),
    "separator": lambda n: ("|".join(items(n)), ", ".join(items(n))),
    "marker": lambda n: (None, "n.a.") if n % 2 else (f"{n}", f"{n}"),
}


def pair(format, rows=range(300)):
    right, other = zip(*map(FORMATS[format], rows), strict=True)
    mixed = [other[at] if at % 11 < 4 else right[at] for at in range(len(right))]
    return (pl.DataFrame({"line": [f"L{n}" for n in rows], "cell": cells}) for cells in (mixed, list(right)))


@pytest.mark.parametrize("format", FORMATS)
def test_a_format_is_learned_from_ten_rows(format, review, wrong):
    dirty, truth = pair(format)
    assert wrong(dirty, truth) > 10
    assert wrong(review(dirty, truth, rows=10).cleaned(0.5), truth) == 0


@pytest.mark.parametrize("format", ["money", "day first", "phone", "white space", "separator", "marker"])
def test_accepted_patterns_clean_next_months_file(format, review, wrong):
    loop = review(*pair(format))
    for pattern in loop.patterns():
        loop.accept(pattern)
    dirty, truth = pair(format, range(400, 500))
    assert wrong(fixfirst.Rules.parse(loop.accepted_rules().to_toml()).repair(dirty), truth) == 0


def test_a_format_is_carried_to_a_column_that_bears_it_out(answer):
    right = [f"{day(n):%Y-%m-%d}" for n in range(200)]
    typed = [f"{day(n):%d.%m.%Y}" if n % 5 == 0 else right[n] for n in range(200)]
    others = [f"{day(n):%d.%m.%Y}" for n in range(200)]
    loop = fixfirst.Loop(pl.DataFrame({"start": typed, "end": typed[::-1], "printed": others}))
    truth = pl.DataFrame({"start": right, "end": right[::-1], "printed": others})
    answer(loop, truth, [15, 20, 25, 30])
    assert loop.cleaned(0.5).equals(truth)


def test_one_value_in_place_of_another_is_no_format(chance, spoil, review):
    kinds = ["Petrol (premium required)", "Petrol (premium advised)", "Petrol (regular advised)", "Diesel"]
    truth = pl.DataFrame({"fuel": chance.choices(kinds, k=500), "car": [f"C{n}" for n in range(500)]})
    dirty = spoil(truth, "fuel", 0.3, lambda _: chance.choice(kinds))
    assert set(review(dirty, truth).changes()["source"]) <= {"answer"}


def test_every_explanation_explains_and_no_step_fails_on_odd_text(chance):
    pieces = ["1", "05", "2020", "1e99", "9" * 30, *".,-:/ %\\()'", "May", "é", "pm", *"²\n$"]
    texts = ["".join(chance.choices(pieces, k=chance.randint(1, 7))) for _ in range(500)]
    explained = 0
    for seen in texts:
        at = chance.randrange(len(seen))
        truth = chance.choice(
            [seen[:at] + chance.choice(pieces) + seen[at + chance.randrange(3) :], chance.choice(texts)]
        )
        for chain in explanations(seen, truth) if seen != truth else ():
            text = seen
            for step in chain:
                text = step(text)
                assert step.claim and all(isinstance(step(other), str) for other in texts[:20])
            assert text == truth
            explained += 1
    assert explained > 200


def test_a_number_is_passed_over_only_if_its_step_would_leave_it(chance):
    texts = ["".join(chance.choices("0012579., ", k=chance.randint(1, 9))) for _ in range(1500)]
    texts += [f"${text}" for text in texts[:300]]
    for decimals, least in ((None, 0), (None, 1), (0, 0), (2, 0), (2, 2), (9, 9)):
        for rest in ((0, "", "."), (0, ",", "."), (0, ".", ","), (0, " ", ","), (5, "", "."), (0, ",", ".", "$")):
            step = Number(style := Style(decimals, least, *rest), style.point)
            assert step.changed(texts) == [text for text in texts if step(text) != text]
