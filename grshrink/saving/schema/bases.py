"""The built-in bases, as they are saved."""

from typing import Any

from grshrink_bases import Cubic, Mix, Periodic, Radial, Smooth, Tensor, ThinPlate

RECORDS: dict[str, tuple[type, str]] = {
    "Cubic": (Cubic, "limits k knots bounds sites powers"),
    "ThinPlate": (ThinPlate, "limits k knots bounds sites powers"),
    "Smooth": (Smooth, "limits k breaks warp"),
    "Periodic": (Periodic, "limits period k intervals origin phases"),
    "Tensor": (Tensor, "limits k breaks"),
    "Radial": (Radial, "limits k sites centre radius"),
    "Mix": (Mix, "limits bases knots placement bounds sigma candidates"),
}

UPGRADES: dict[int, dict[str, Any]] = {}
