"""What a row of the results is made of."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.benchmarks.systems import System
from tests.benchmarks.trial import Trial


@dataclass(frozen=True)
class Contender:
    """`jobs` is chosen for each system, so that its trial lasts a few seconds."""

    system: System
    measure: Callable[[Trial, int], float]
    jobs: int


@dataclass(frozen=True)
class AtLeast:
    ratio: float

    def met_by(self, ratio: float) -> bool:
        return ratio >= self.ratio

    def __str__(self) -> str:
        return f">= {self.ratio:g}x"


@dataclass(frozen=True)
class AtMost:
    ratio: float

    def met_by(self, ratio: float) -> bool:
        return ratio <= self.ratio

    def __str__(self) -> str:
        return f"<= {self.ratio:g}x"


Target = AtLeast | AtMost


@dataclass(frozen=True)
class Scenario:
    """Each peer maps to the target for nexjob's figure over its own; None is shown but not judged."""

    name: str
    description: str
    unit: str
    nexjob: Contender
    peers: dict[Contender, Target | None]
