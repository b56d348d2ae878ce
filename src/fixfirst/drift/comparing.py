"""Which signs have become commoner, by more than chance and by enough to matter; and what follows for the repairs.

Each share is compared by Fisher's exact test, with Bonferroni's correction for the number of tests.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import polars as pl

from fixfirst.arrays import Mask
from fixfirst.drift.signs import LEAST_SHARE, Sign, among, common, signs
from fixfirst.drift.views import Cells, Reference, View
from fixfirst.tables.names import listed
from fixfirst.tables.schema import ROW, Block, Column

FALSE_ALARMS = 0.02  # the most tables like the reviewed one that may raise an alarm
PLENTY = 0.05  # a change in so many of the rows always matters
Faults = Callable[[], Mapping[str, str]]
SAID = 0.7  # a sign adds nothing if so many of its rows are already accounted for


@dataclass(frozen=True, eq=False)
class Finding:
    sentence: str
    columns: tuple[Column, ...]
    rows: Callable[[View], Mask]
    source: str | None = None  # the rule or the pattern that it casts doubt on; None: on any repair of these cells
    wholly: bool = False  # none of that source's repairs is to be trusted
    vague: bool = False  # other rows may have drifted too, and not show it


@dataclass(frozen=True, eq=False)
class Drift:
    old: Reference
    columns: tuple[Column, ...]
    findings: tuple[Finding, ...]

    def screen(self, view: View) -> tuple[Mask, pl.DataFrame]:
        """The rows that drifted, and the `_row` and `source` of each repair or drop that is to be withheld.

        A drifted cell is unlike any that was reviewed, so it gets no repair. Elsewhere in its row, and under a fault
        that has changed, a repair stands only if the cell is plainly wrong. A source's cells in one row go together.
        """
        drifted, withheld = np.zeros(view.height, bool), [view.claims.clear()]
        for finding in self.findings:
            marked = finding.rows(view)
            claims = view.claims.filter(pl.col(ROW).is_in(view.raw.block[ROW].filter(marked).implode()))
            if finding.source is None:
                withheld.append(claims.filter(pl.col("column").is_in([column.name for column in finding.columns])))
            else:
                claims = claims.filter(source=finding.source)
            withheld.append(
                claims if finding.wholly else claims.join(self._not_plain(view), on=[ROW, "source"], how="semi")
            )
            if finding.vague:
                withheld.append(self._not_plain(view))
            drifted |= marked
        return drifted, pl.concat(withheld).select(ROW, "source").unique()

    def _not_plain(self, view: View) -> pl.DataFrame:
        """The claims on cells that could be right as they stand."""
        claims = [view.claims.filter(pl.col("column").is_null())]
        for column in self.columns:
            if (own := view.claims.filter(column=column.name)).height and column.role != "date":
                claims.append(own.join(view.raw.block.filter(_plausible(column, self.old, view)), on=ROW, how="semi"))
        return pl.concat(claims)


def _plausible(column: Column, old: Reference, view: View) -> Mask:
    """A usual value, which the repair would turn into another, and not merely write otherwise."""
    altered = view.raw.levels(column).ne_missing(view.repaired.levels(column)).to_numpy()
    return np.asarray(old.fits(column, view.raw) & altered)


def compare(
    old: Reference, new: View, columns: Sequence[Column], absent: Sequence[Column], spare: Block, faults: Faults
) -> Drift:
    """Compare samples of the two tables.

    Parameters
    ----------
    old, new : View
        The samples, with the same repairs proposed for both.
    columns, absent : sequence of Column
        Those that are compared, and those that the new table lacks.
    spare : Block
        The new sample's columns that the old table did not have, as text.
    faults : callable
        Gives a sentence for each source of repairs.
    """
    found = list(signs(columns, old, new))
    sources = sorted({*old.claims["source"], *new.claims["source"]})
    level = FALSE_ALARMS / max(len(found) + 2 * len(sources), 1)
    findings = [_absence(column, old, spare) for column in absent]

    def try_signs(*, vague: bool) -> None:
        for sign in (sign for sign in found if sign.vague == vague):
            before, now = sign.rows(old), sign.rows(new)
            if _rose(before, now, level, sign.surge) and not _said(now, sign.columns, findings, new):
                varied = _varied(sign.cells(new).levels(sign.columns[0]).filter(now))
                if varied or not sign.varied:
                    findings.append(_blamed(sign, now, old, new, faults) or _finding(sign, before, now, new, varied))

    try_signs(vague=False)
    for source in sources:
        claims = pl.concat([old.claims, new.claims]).filter(source=source)
        about = tuple(column for column in (*columns, *absent) if column.name in claims["column"])
        if not any(finding.source == source for finding in findings):
            findings += _changed_fault(source, about, old, new, level, faults, findings)
    try_signs(vague=True)
    return Drift(old, tuple(columns), tuple(findings))


def _varied(levels: pl.Series) -> bool:
    return bool((levels.unique_counts() < SAID * len(levels)).all())


def _rose(before: Mask, now: Mask, level: float, surge: float = 1, plenty: float = PLENTY) -> bool:
    from scipy.stats import hypergeom

    low, high = before.mean(), now.mean()
    if high - low < np.clip(1.5 * low, LEAST_SHARE, plenty) or high < surge * low:
        return False
    return bool(hypergeom.sf(now.sum() - 1, len(before) + len(now), before.sum() + now.sum(), len(now)) < level)


def _said(marked: Mask, columns: Sequence[Column], findings: Sequence[Finding], new: View) -> bool:
    earlier = [finding.rows(new) for finding in findings if set(finding.columns) & set(columns)]
    return bool(earlier and np.logical_or.reduce(earlier)[marked].mean() >= SAID)


def _size(before: Mask, now: Mask) -> str:
    return f"{_percent(now.mean())} of the rows, against {_percent(before.mean())} in the reviewed table"


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def _examples(columns: Sequence[Column], cells: Cells, marked: Mask) -> str:
    """Up to three rows that differ, with their cells."""
    names = [column.name for column in columns[:2]]
    shown = cells.given.filter(marked).unique(names or ROW, keep="first", maintain_order=True).head(3)
    return "; ".join(
        " and ".join("nothing" if text is None else listed([text]) for text in texts)
        + " in " * bool(texts)
        + f"row {row}"
        for row, *texts in shown.select(ROW, *names).rows()
    )


def _finding(sign: Sign, before: Mask, now: Mask, new: View, varied: bool) -> Finding:
    sentence = f"{sign.words} in {_size(before, now)} ({_examples(sign.columns, sign.cells(new), now)})."
    if varied and now.mean() > 0.8:  # the whole column has changed, though a few cells do not show it
        return Finding(sentence, sign.columns, lambda view: np.ones(view.height, bool))
    return Finding(sentence, sign.columns, sign.rows, vague=sign.vague)


def _claimed_by(source: str) -> Callable[[View], Mask]:
    return lambda view: view.among(view.claims.filter(source=source))


def _blamed(sign: Sign, now: Mask, old: Reference, new: View, faults: Faults) -> Finding | None:
    """If the odd values are of a repair's own making, its fault has stopped, and it now spoils sound cells."""
    column = sign.columns[0]
    spoilt = new.raw.block.filter(now & _plausible(column, old, new) & ~sign.marks(new.raw))
    made = new.patches.filter(column=column.name).join(spoilt, on=ROW, how="semi")
    if made.height < now.sum() / 2:
        return None
    source = str(made["source"].mode().sort()[0])
    claimed = _claimed_by(source)
    sound = claimed(new) & _plausible(column, old, new)
    sentence = (
        f"A known fault seems to have stopped: {faults().get(source, source)}. Its repair would change a usual value "
        f"of {column.name} in {_percent(sound.mean())} of the rows ({_examples([column], new.raw, sound)})."
    )
    return Finding(sentence, (column,), claimed, source, wholly=bool(sound.sum() > 0.8 * claimed(new).sum()))


def _changed_fault(
    source: str,
    about: tuple[Column, ...],
    old: Reference,
    new: View,
    level: float,
    faults: Faults,
    findings: Sequence[Finding],
) -> list[Finding]:
    claimed = _claimed_by(source)
    before, now = claimed(old), claimed(new)
    spread = now.mean() > before.mean()

    def differs(view: View) -> bool:
        return _rose(claimed(view), now, level) if spread else _rose(now, claimed(view), level)

    if not differs(old) or not differs(old.cross_fitted()) or _said(now | (not spread), about, findings, new):
        return []
    if len(about) == 1 and _only_a_model_says(
        about[0], now if spread else before, new if spread else old, old, new, level
    ):
        return []
    change = "spread" if spread else "become rarer" if now.mean() > before.mean() / 5 else "stopped"
    examples = _examples(about, new.raw, now) if spread else "there, " + _examples(about, old.raw, before)
    sentence = (
        f"A known fault has {change}: {faults().get(source, source)}. It is in {_size(before, now)} ({examples})."
    )
    wholly = change == "stopped" and any(column.role == "number" for column in about)  # the rest are just outliers
    return [Finding(sentence, about, claimed, source, wholly)]


def _only_a_model_says(column: Column, claimed: Mask, of: View, old: Reference, new: View, level: float) -> bool:
    """A model doubts more labels in new rows than in those that it has seen. So the levels' shares must move too.

    That the change matters is shown already, so the least move will do.
    """
    if column.role != "category" or old.fits(column, of.raw)[claimed].mean() < 0.5:
        return False
    values = pl.concat([common(view.raw.levels(column)) for view in (old, new)])["text"].unique()
    shares = [[among(view.raw.levels(column), [value]) for view in (old, new)] for value in values]
    return not any(_rose(a, b, level, plenty=LEAST_SHARE) for pair in shares for a, b in permutations(pair))


def _absence(column: Column, old: Reference, spare: Block) -> Finding:
    """A new name is only suggested: a column that merely looks alike may hold something else."""

    def likeness(name: str) -> float:
        other, cells = replace(column, name=name, numeric=False), Cells(spare, spare)
        if column.role in ("number", "date", "category"):
            return float(old.fits(column, cells, other).mean() / max(old.fits(column, old.raw).mean(), 0.01))
        return float(among(cells.shapes(other), old.raw.shapes(column).unique()).mean())

    alike = max(((likeness(name), name) for name in spare.columns if name != ROW), default=(0, ""))
    hint = (
        f" {listed([alike[1]])} is new and holds such values: if it is the same, rename it." if alike[0] > 0.7 else ""
    )
    used = column.role not in ("id", "ignored")
    sentence = f"The column {listed([column.name])} is missing, in all rows.{hint}"
    return Finding(sentence, (column,), lambda view: np.full(view.height, used))
