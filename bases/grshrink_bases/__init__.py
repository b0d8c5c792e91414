"""The spline toolkit: arrays in, arrays out."""

from .basis import Basis, Part
from .constrained import Constrained
from .errors import ConvergenceWarning, DataError, FormulaError, GRShrinkError, PriorError
from .knots import Cubic, KnotBasis, ThinPlate
from .mixture import Mix
from .periodic import Periodic
from .smooth import Smooth
from .surfaces import Interaction, Radial, Tensor
from .terms import BASES, SplineTerm, cubic, mix, s, spline_term, thin_plate

__all__ = [
    "BASES",
    "Basis",
    "Constrained",
    "ConvergenceWarning",
    "Cubic",
    "DataError",
    "FormulaError",
    "GRShrinkError",
    "Interaction",
    "KnotBasis",
    "Mix",
    "Part",
    "Periodic",
    "PriorError",
    "Radial",
    "Smooth",
    "SplineTerm",
    "Tensor",
    "ThinPlate",
    "cubic",
    "mix",
    "s",
    "spline_term",
    "thin_plate",
]
