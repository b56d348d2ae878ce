"""The four strategies, as their parameters. None means "choose it for me"."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from fixfirst.errors import WorkError
from fixfirst.models.solver import PENALTY
from fixfirst.strategies.activeclean.detector import Detector
from fixfirst.strategies.activeclean.dirtiness import DirtinessRanking
from fixfirst.strategies.activeclean.gradient import GradientLot
from fixfirst.strategies.activeclean.lesson import Descent
from fixfirst.strategies.activeclean.rounds import Settings
from fixfirst.strategies.activeclean.sampling import Sampler, UniformLot
from fixfirst.strategies.base import Learner, Work


@dataclass(frozen=True, kw_only=True)
class _Descending(ABC):
    name: ClassVar[str]
    rules_first: ClassVar[bool] = False

    step: float | None = None  # the paper's gamma; round t takes step / t^decay. None: from the curvature
    decay: float = 0.5
    batch_size: int | None = None  # when the caller names none. None: grows with the rows cleaned
    penalty: float = PENALTY  # on |W|^2 / 2, beside the loss summed over rows
    tolerance: float = 1e-3  # the training loss has converged when steps move it by less than this share; 0: never

    def __post_init__(self) -> None:
        self._require("step", lambda step: step is None or 0 < step < math.inf, "a positive number")
        self._require("decay", lambda decay: 0 <= decay <= 1, "between 0 and 1")
        self._require("batch_size", lambda size: size is None or operator.index(size) > 0, "a whole number above 0")
        self._require("penalty", lambda penalty: 0 < penalty < math.inf, "a positive number")
        self._require("tolerance", lambda tolerance: 0 <= tolerance < 1, "at least 0 and under 1")

    def _require(self, parameter: str, holds: Callable[[Any], bool], wanted: str) -> None:
        given = getattr(self, parameter)
        with suppress(TypeError):
            if holds(given):
                return
        raise WorkError(f"The strategy {self.name!r} cannot take {parameter}={given!r}: it must be {wanted}.")

    @abstractmethod
    def _sampler(self) -> Sampler: ...

    def start(self, work: Work) -> Learner:
        if work.schema.target is None:
            raise WorkError(f"The strategy {self.name!r} improves a model, so it needs a target. Name the column.")
        settings = Settings(self.step, self.decay, self.batch_size, self.penalty, self.tolerance)
        return Descent(work, settings, self._sampler())


@dataclass(frozen=True, kw_only=True)
class ActiveClean(_Descending):
    """Rows drawn uniformly by lot."""

    name: ClassVar[str] = "activeclean"

    def _sampler(self) -> Sampler:
        return UniformLot()


@dataclass(frozen=True, kw_only=True)
class ActiveCleanDetector(_Descending):
    """Rows drawn uniformly, after a classifier has set aside those that it takes for clean. Nobody checks those."""

    name: ClassVar[str] = "activeclean-detector"

    threshold: float = 0.9  # a row is set aside when its predicted chance of being clean is above this

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("threshold", lambda threshold: 0 < threshold < 1, "between 0 and 1")

    def _sampler(self) -> Sampler:
        return Detector(self.threshold)


@dataclass(frozen=True, kw_only=True)
class ActiveCleanGradient(_Descending):
    """Rows drawn in proportion to the gradient that they are expected to have once cleaned."""

    name: ClassVar[str] = "activeclean-gradient"

    uniform: float = 0.2  # the share of the chance that is spread evenly, so that every row has one

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("uniform", lambda share: 0 < share <= 1, "above 0 and at most 1")

    def _sampler(self) -> Sampler:
        return GradientLot(self.uniform)


def _are_alphas(alphas: Any) -> bool:
    return alphas is None or (len(alphas) == 3 and all(0 <= alpha < math.inf for alpha in alphas) and any(alphas))


@dataclass(frozen=True, kw_only=True)
class Dirtiness(_Descending):
    """The rows with the highest alpha_1 H + alpha_2 C + alpha_3 CR. No row is drawn by lot, so there is no audit."""

    name: ClassVar[str] = "dirtiness"

    alphas: tuple[float, float, float] | None = None  # None: 1 / each signal's range, round by round
    boost: float = 2.0  # the paper's F: H of a copy of a dirty row, against 1/N
    rise: float = 1.25  # C of a value is multiplied by this each time that it is changed,
    fall: float = 0.75  # and by this each time that it is left alone

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("alphas", _are_alphas, "three weights, for H, C and CR, none negative and not all 0")
        self._require("boost", lambda boost: 1 <= boost < math.inf, "1 or more")
        self._require("fall", lambda fall: 0 < fall < 1, "between 0 and 1")
        slower = "at least 1 and under 1 / fall: C falls faster than it rises"
        self._require("rise", lambda rise: 1 <= rise < 1 / self.fall, slower)

    def _sampler(self) -> Sampler:
        return DirtinessRanking(self.alphas, self.boost, self.rise, self.fall)
