"""Faults in values as rules, for those that a cell's value and segment give away."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fixfirst.arrays import Floats, Mask
from fixfirst.faults.kinds.base import Reversible
from fixfirst.faults.kinds.default import Default
from fixfirst.faults.kinds.swap import Swap
from fixfirst.faults.repairs import Weighed
from fixfirst.faults.segments import groups
from fixfirst.rules.sql import identifier, literal

PURITY = 0.97  # a rule repairs every row that it matches, so at least this share of them must be struck
SURE = 0.9
MARGIN = 0.25  # of a range's width, by which it is widened for next month's values, where no sound value is nearer

Rule = Mapping[str, Any]


def _range(numbers: Floats, chances: Floats, among: Mask) -> tuple[float, float] | None:
    """The range that holds the struck numbers, if little else lies in it."""
    sure = numbers[among & (chances > SURE) & ~np.isnan(numbers)]
    if not len(sure):
        return None
    low, high = float(sure.min()), float(sure.max())
    if chances[among & (numbers >= low) & (numbers <= high)].mean() < PURITY:
        return None
    below, above = (
        np.abs(numbers[side] - end).min(initial=np.inf) for side, end in ((numbers < low, low), (numbers > high, high))
    )
    reach = MARGIN * (high - low)
    return float(f"{low - min(reach, below / 2):.12g}"), float(f"{high + min(reach, above / 2):.12g}")


def column_rule(weighed: Weighed, name: str, k: int) -> Rule | None:
    verdicts = weighed.verdicts[name]
    weigher, of_row, cell = verdicts.weigher, verdicts.cases.of_row, identifier(name)
    fault, segments, chances = weigher.faults[k], weigher.segments[k], verdicts.chances[1 + k, of_row]
    if weigher.column.role != "number" or not isinstance(fault, Reversible | Default):
        return None
    inside = groups(segments, weighed.values) > 0
    sayable = all(s.column.name != weighed.repairs.schema.target and s.column.role != "date" for s in segments)
    confined = sayable and chances[inside].sum() > PURITY * chances.sum()
    if not (found := _range(verdicts.seen[of_row], chances, inside | (not confined))):
        return None
    repair = [fault.sql(cell)] if isinstance(fault, Reversible) else []
    if None in repair:
        return None
    rule = {
        "name": f"{name} {fault.phrase}",
        **({"when": " OR ".join(f"({segment.sql()})" for segment in segments)} if confined else {}),
        "check": f"{cell} NOT BETWEEN {literal(found[0])} AND {literal(found[1])}",
        "repair": {name: repair},
    }
    return {"rule": [rule | ({"otherwise": "keep"} if repair else {})]}


def swap_rule(weighed: Weighed, swap: Swap, chances: Floats) -> Rule | None:
    """Where the order of the two values tells."""
    for first, second in (swap.columns, swap.columns[::-1]):
        out_of_order = weighed.as_seen[first.name] > weighed.as_seen[second.name]
        if first.role == "number" and out_of_order.any() and chances[out_of_order].mean() >= PURITY:
            a, b = identifier(first.name), identifier(second.name)
            repair = {first.name: [b], second.name: [a]}
            name = f"{first.name} and {second.name} are swapped"
            return {"rule": [{"name": name, "check": f"{a} <= {b}", "repair": repair, "otherwise": "keep"}]}
    return None
