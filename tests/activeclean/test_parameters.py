import json

import polars as pl
import pytest

import fixfirst
from fixfirst import strategies


@pytest.mark.parametrize("known", strategies.NAMES)
def test_every_strategy_survives_json(known):
    strategy = strategies.named(known)
    assert strategy.name == known
    assert strategies.from_json(json.loads(json.dumps(strategies.to_json(strategy)))) == strategy


def test_parameters_come_from_command_text():
    strategy = strategies.from_text("dirtiness", ["alphas=0.5, 0.0025,0.04", "step = 1e-3", "batch-size=500"])
    assert strategy == strategies.Dirtiness(alphas=(0.5, 0.0025, 0.04), step=0.001, batch_size=500)
    assert strategies.from_json(strategies.to_json(strategy)) == strategy
    assert strategies.from_text("dirtiness", ["alphas=[1, 0, 2]", "step=auto"]).alphas == (1, 0, 2)


@pytest.mark.parametrize(
    ("known", "setting", "message"),
    [
        ("dirtyness", "step=1", "no strategy called 'dirtyness'.*dirtiness"),
        ("dirtiness", "steps=1", "no parameter 'steps'.*alphas"),
        ("dirtiness", "step", "NAME=VALUE"),
        ("dirtiness", "step=fast", "step='fast'.*number"),
        ("dirtiness", "step=-1", "positive"),
        ("dirtiness", "step=nan", "positive"),
        ("dirtiness", "alphas=1,2", "alphas"),
        ("dirtiness", "alphas=0,0,0", "not all 0"),
        ("dirtiness", "rise=2", "falls faster"),
        ("activeclean", "batch_size=2.5", "batch_size"),
        ("activeclean-detector", "threshold=1", "between 0 and 1"),
        ("activeclean-gradient", "uniform=0", "above 0"),
    ],
)
def test_a_bad_parameter_is_named(known, setting, message):
    with pytest.raises(fixfirst.WorkError, match=message):
        strategies.from_text(known, [setting])


@pytest.mark.parametrize("parameters", [{"step": "fast"}, {"alphas": 3}, {"batch_size": 2.5}, {"decay": None}])
def test_a_wrong_type_from_python_is_named(parameters):
    with pytest.raises(fixfirst.WorkError, match=next(iter(parameters))):
        strategies.Dirtiness(**parameters)


def test_the_papers_strategies_need_a_target(name):
    with pytest.raises(fixfirst.WorkError, match="target"):
        fixfirst.Loop(pl.DataFrame({"a": [1, 2, 3], "b": list("xyx")}), strategy=name).next_batch(1)
