"""What the benchmark compares, and how it judges the samples."""
import operator
from dataclasses import dataclass, field
from statistics import median

from .lab import Measure

RELATIONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt}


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


@dataclass
class Result:
    row: Row
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)
    error: str | None = None

    @property
    def ratio(self) -> float | None:
        """Taken round by round: a machine's speed can jump, but seldom between two turns."""
        if self.error is not None or not self.theirs:
            return None
        return median(ours / theirs for ours, theirs in zip(self.ours, self.theirs))

    @property
    def met(self) -> bool:
        if self.error is not None:
            return False
        figure = median(self.ours) if self.ratio is None else self.ratio
        return self.row.target is None or self.row.target.holds(figure)
