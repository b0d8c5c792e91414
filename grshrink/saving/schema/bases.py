"""The built-in bases, as they are saved."""

from typing import Any

from grshrink_bases import (
    Constrained,
    Cubic,
    Interaction,
    Mix,
    Periodic,
    Radial,
    Smooth,
    Tensor,
    ThinPlate,
)
from grshrink_bases.axis import Axis, Warp
from grshrink_bases.cycles import Cycle

RECORDS: dict[str, tuple[type, str]] = {
    "Cubic": (Cubic, "limits k knots bounds sites powers"),
    "ThinPlate": (ThinPlate, "limits k knots bounds sites powers"),
    "Smooth": (Smooth, "limits k breaks axes cycles trend_breaks"),
    "Constrained": (Constrained, "limits k breaks axes cycles trend_breaks shape"),
    "Cycle": (Cycle, "repeats probability"),
    "Axis": (Axis, "ends closed_ends warp size uneven"),
    "Warp": (Warp, "centre width"),
    "Periodic": (Periodic, "limits period k intervals origin phases"),
    "Tensor": (Tensor, "limits k period curves breaks axes"),
    "Interaction": (Interaction, "limits k period curves breaks axes"),
    "Radial": (Radial, "limits k sites centre radius"),
    "Mix": (Mix, "limits bases knots placement bounds sigma candidates"),
}

UPGRADES: dict[int, dict[str, Any]] = {
    # Format 1 has a warp and no `axes`. Neither serves to predict.
    1: {"Smooth": lambda old: {"Smooth": {k: v for k, v in old.items() if k != "warp"}}},
}
