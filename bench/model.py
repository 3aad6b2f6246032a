"""What the benchmark compares, and how it judges the samples."""
import operator
from dataclasses import dataclass, field
from statistics import median
from typing import Callable

from .lab import Measure

RELATIONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt}


def median_of_ratios(ours: list[float], theirs: list[float]) -> float:
    """Taken round by round: a machine's speed can jump, but seldom between two turns."""
    return median(our / their for our, their in zip(ours, theirs))


def ratio_of_least(ours: list[float], theirs: list[float]) -> float:
    """Each side's best round, where less is better."""
    return min(ours) / min(theirs)


@dataclass(frozen=True)
class Target:
    relation: str
    bound: float

    def holds(self, value: float) -> bool:
        return bool(RELATIONS[self.relation](value, self.bound))


@dataclass(frozen=True)
class Peer:
    name: str
    measure: Measure


@dataclass(frozen=True)
class Row:
    """The target bounds the ratio to the peer or, where there is none, the figure itself."""

    name: str
    title: str
    unit: str
    ours: Measure
    peer: Peer | None = None
    target: Target | None = None  # none: it only has to work
    compare: Callable[[list[float], list[float]], float] = median_of_ratios


@dataclass
class Result:
    row: Row
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)
    error: str | None = None

    @property
    def ratio(self) -> float | None:
        if self.error is not None or not self.theirs:
            return None
        return self.row.compare(self.ours, self.theirs)

    @property
    def met(self) -> bool:
        if self.error is not None:
            return False
        figure = median(self.ours) if self.ratio is None else self.ratio
        return self.row.target is None or self.row.target.holds(figure)
