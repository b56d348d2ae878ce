"""The rows that the trees, or a user's own learner, are trained on."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from fixfirst.loop.job import Job
from fixfirst.tables.schema import ROW, WEIGHT, Block

Step = Callable[[Block], Block]


def versions_of(job: Job, versioner: Step, *, whole: bool = False, arriving: Step | None = None) -> Block:
    """From the whole table. On a cluster, the sample's, unless the `whole` is asked for."""
    versions = _Versions(job.prepare, versioner, arriving, str(job.schema.target))
    blocks = job.loaded.fold(_apply, versions) if whole or not job.on_cluster else [versions(job.sample)]
    return pl.concat(blocks).sort(ROW, maintain_order=True)


@dataclass(frozen=True, eq=False)
class _Versions:
    prepare: Step
    versioner: Step
    arriving: Step | None  # if given, features are as new rows will have them: repaired, not true
    target: str

    def __call__(self, block: Block) -> Block:
        from fixfirst.training.imputation import merged

        versions = self.versioner(self.prepare(block))
        if self.arriving is not None:
            features = self.arriving(block).drop(self.target)
            versions = versions.select(ROW, self.target, WEIGHT).join(features, on=ROW, maintain_order="left")
        return merged(versions)


def _apply(block: Block, versions: _Versions) -> Block:
    return versions(block)
