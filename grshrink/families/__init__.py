"""Distributions of the response. A family is one small file; docs/families.md shows one."""

from .base import Family, Parameter
from .beta import Beta
from .binomial import Binomial
from .gamma import Gamma
from .gaussian import Gaussian
from .inverse_gaussian import InverseGaussian
from .negative_binomial import NegativeBinomial
from .poisson import Poisson
from .registry import NAMED, resolve
from .student import Student
from .tweedie import Tweedie

__all__ = [
    "NAMED",
    "Beta",
    "Binomial",
    "Family",
    "Gamma",
    "Gaussian",
    "InverseGaussian",
    "NegativeBinomial",
    "Parameter",
    "Poisson",
    "Student",
    "Tweedie",
    "resolve",
]
