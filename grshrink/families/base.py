"""What a family is: how a response is distributed about its linear predictor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from grshrink_bases.blocks import FloatArray


@dataclass(frozen=True)
class Family(ABC):
    """Subclasses are frozen dataclasses of their parameters. Arguments are arrays over rows."""

    #: Whether the working response and weights are the rows' own, so that one fit is enough.
    linear: ClassVar[bool] = False

    @abstractmethod
    def mean(self, predictor: FloatArray) -> FloatArray:
        """Invert the link."""

    @abstractmethod
    def working(self, response: FloatArray, predictor: FloatArray) -> FloatArray:
        """Give the working response and weights, (n, 2), of one step of Fisher scoring."""
