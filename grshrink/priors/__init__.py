"""The priors and rules that a model can be fitted under. Pass one, or its name, to ``fit``."""

from .adaptive import Adaptive
from .base import ComponentRule, Prior
from .beta import Beta
from .bma import BMA
from .dirichlet import DirichletProcess
from .registry import NAMED, label, resolve
from .ridge import Ridge
from .rules import GeneralizedRidge, JamesStein, LeastSquares, OrthogonalBayes, Strawderman

__all__ = [
    "BMA",
    "NAMED",
    "Adaptive",
    "Beta",
    "ComponentRule",
    "DirichletProcess",
    "GeneralizedRidge",
    "JamesStein",
    "LeastSquares",
    "OrthogonalBayes",
    "Prior",
    "Ridge",
    "Strawderman",
    "label",
    "resolve",
]
