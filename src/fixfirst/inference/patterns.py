"""The faults in values as patterns: a sentence, counts, examples and, where one can say it, a rule."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fixfirst.answers import Answers
from fixfirst.arrays import Floats, Mask
from fixfirst.inference.fitting import Fit
from fixfirst.inference.posterior import Cause
from fixfirst.inference.repairs import Proposer
from fixfirst.inference.segments import Segment, where
from fixfirst.models.values import Values
from fixfirst.patterns import Decisions, Example, Pattern
from fixfirst.proposals import ACCEPTED_CONFIDENCE, DEFAULT_CONFIDENCE, Proposals
from fixfirst.rules.sql import identifier, literal
from fixfirst.tables.schema import ROW, Block, Schema

EXAMPLES = 5
PURITY = 0.97  # a rule repairs every row that it matches, so at least this share of them must be struck
MARGIN = 0.25  # of a range's width, by which it is widened for next month's values, where no right value is nearer


def value_patterns(fit: Fit, proposer: Proposer, answers: Answers, sample: Block, height: int) -> list[Pattern]:
    """Rejected ones are described as if they were not, but change nothing."""
    model, values = fit.model, fit.evidence.table
    causes = [(name, cause) for name, each in model.models.items() for cause in each.causes if cause.examples.any()]
    keys = frozenset(cause.key for _, cause in causes)

    def proposed(decisions: Decisions) -> tuple[Proposals, dict[str, Any]]:
        deciding = replace(model, decisions=decisions)
        posteriors = {name: each.posterior for name, each in deciding.judge(values).items()}
        proposals = replace(proposer, model=deciding).combined(fit.of_text, values, posteriors)
        return proposals.filter(~pl.col(ROW).is_in(answers.rows)), posteriors

    as_decided = proposed(model.decisions)[0]
    as_accepted, posteriors = proposed(Decisions(accepted=keys))
    if model.decisions.vetoes:
        as_accepted = proposed(Decisions(accepted=keys, vetoes=model.decisions.vetoes))[0]
    taken = proposer.opinions.repairs(as_decided, sample) if proposer.opinions else as_decided.clear()
    scale, found = height / len(values), []
    for name, key in dict.fromkeys(
        (name, cause.key) for name, cause in causes
    ):  # causes that share a key are told as one
        own = [k for k, cause in enumerate(model.models[name].causes) if cause.key == key and cause.examples.any()]
        cause, posterior = model.models[name].causes[own[0]], posteriors[name]
        shown = np.flatnonzero(np.any([model.models[name].causes[k].examples for k in own], axis=0))
        hits = (posterior.probabilities * np.isin(posterior.causes, own)).sum(axis=1)
        unanswered = float(hits[~np.isin(values.rows, answers.rows)].sum()) * scale
        if unanswered + len(shown) < 1.5:  # the answer that showed it, and no other row
            continue
        least = ACCEPTED_CONFIDENCE if key in model.decisions.accepted else DEFAULT_CONFIDENCE
        changed, possible = (
            each.filter(pl.col("pattern") == key, pl.col("confidence") >= sure)
            for each, sure in ((as_decided, least), (as_accepted, ACCEPTED_CONFIDENCE))
        )
        mended = hits[np.isin(values.rows, np.setdiff1d(taken.filter(column=name)[ROW], answers.rows))].sum()
        left = max(unanswered * len(cause.columns) - (float(changed["confidence"].sum()) + mended) * scale, 0)
        place, rows = _place(cause, hits, values, model.alone), unanswered + len(shown)
        sentence = f"{cause.description} in about {round(float(f'{rows:.2g}')):,} rows{_words(place, hits, values)}"
        examples = _examples(model.schema, name, answers, shown, possible, sample)
        counts = len(shown), round(changed.height * scale), round(possible.height * scale), round(left)
        rule = _rule(cause, place, hits, values, model.schema)
        found.append(Pattern(key, cause.kind, cause.columns, sentence, round(rows), examples, None, (), rule, *counts))
    return found


Place = tuple[list[tuple[Segment, bool]], bool]  # conditions, each inside or outside a segment; must all of them hold?


def _inside(place: Place, values: Values) -> Mask:
    each = [segment.holds(values) == inside for segment, inside in place[0]]
    inside: Mask = np.all(each, axis=0) if place[1] else np.any(each, axis=0)
    return inside


def _place(cause: Cause, hits: Floats, values: Values, faulty: Collection[str]) -> Place | None:
    """The narrower reading of the rate's segments, if it holds most of the fault, and otherwise the wider.

    A segment is told only if it gathers the fault by itself, and does not rest on another fault's numbers.
    """
    conditions: dict[tuple[str, str | None], tuple[Segment, bool]] = {}
    for segment, effect in cause.segments:
        inside = segment.holds(values) == (effect > 0)
        gathers = inside.any() and not inside.all() and hits[inside].mean() > 2.5 * hits[~inside].mean()
        if gathers and (segment.level is not None or segment.column.name not in faulty):
            conditions.setdefault((segment.column.name, segment.level or str(effect > 0)), (segment, effect > 0))
    if not (told := list(conditions.values())):
        return None
    return told, bool(hits[_inside((told, True), values)].sum() > 0.7 * hits.sum())


def _words(place: Place | None, hits: Floats, values: Values) -> str:
    if place is None:
        return ""
    return f", {'most often ' * bool(hits[_inside(place, values)].sum() < 0.9 * hits.sum())}{where(*place)}"


def _examples(
    schema: Schema, name: str, answers: Answers, shown: Any, repairs: Proposals, sample: Block
) -> tuple[Example, ...]:
    """Answers first, and then repairs to different values."""
    text = schema[name].text()
    before, after = (part[shown].select(text).to_series() for part in (answers.seen, answers.truth))
    answered = [Example(int(row), name, b, a) for row, b, a in zip(answers.rows[shown], before, after, strict=True)]
    more = (
        repairs.filter(pl.col("column") == name).unique("value", keep="first", maintain_order=True).head(EXAMPLES - 2)
    )
    more = more.join(sample.select(ROW, old=text), on=ROW, maintain_order="left")
    repaired = [Example(row, name, old, new) for row, old, new in more.select(ROW, "old", "value").rows()]
    return (*answered[: EXAMPLES - len(repaired)], *repaired)


def _rule(cause: Cause, place: Place | None, hits: Floats, values: Values, schema: Schema) -> Mapping[str, Any] | None:
    name = cause.columns[0]
    if cause.rule is None or schema[name].role != "number":
        return None
    rule = {"name": cause.description, **cause.rule, **({"otherwise": "keep"} if cause.rule["repair"][name] else {})}
    if "check" in rule:
        return {"rule": [rule]}
    among = np.ones(len(values), bool)
    columns = [segment.column for segment, _ in place[0]] if place else []
    sayable = all(c.name not in (schema.target, ROW) and c.role != "date" for c in columns)
    if place and sayable and "when" not in rule and hits[_inside(place, values)].sum() > PURITY * hits.sum():
        among = _inside(place, values)
        rule["when"] = (" AND " if place[1] else " OR ").join(segment.sql(inside) for segment, inside in place[0])
    if not (found := _range(values[name], hits, among)):
        return None
    return {"rule": [rule | {"check": f"{identifier(name)} NOT BETWEEN {literal(found[0])} AND {literal(found[1])}"}]}


def _range(numbers: Floats, hits: Floats, among: Mask) -> tuple[float, float] | None:
    """The range that holds the struck numbers, if little else lies in it."""
    sure = numbers[among & (hits > DEFAULT_CONFIDENCE) & ~np.isnan(numbers)]
    if not len(sure):
        return None
    low, high = float(sure.min()), float(sure.max())
    if hits[among & (numbers >= low) & (numbers <= high)].mean() < PURITY:
        return None
    below, above = (
        float(np.abs(numbers[side] - end).min(initial=np.inf))
        for side, end in ((numbers < low, low), (numbers > high, high))
    )
    reach = MARGIN * (high - low)
    return float(f"{low - min(reach, below / 2):.12g}"), float(f"{high + min(reach, above / 2):.12g}")
