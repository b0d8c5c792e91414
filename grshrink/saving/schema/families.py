"""The built-in families, as they are saved."""

from typing import Any

from ... import families

RECORDS: dict[str, tuple[type, str]] = {
    "Gaussian": (families.Gaussian, "link dispersion"),
    "Binomial": (families.Binomial, "link dispersion quasi averaged"),
    "Poisson": (families.Poisson, "link dispersion quasi averaged"),
    "NegativeBinomial": (families.NegativeBinomial, "link dispersion theta"),
    "Gamma": (families.Gamma, "link dispersion"),
    "InverseGaussian": (families.InverseGaussian, "link dispersion"),
    "Tweedie": (families.Tweedie, "link dispersion power"),
    "Beta": (families.Beta, "link dispersion precision"),
    "Student": (families.Student, "link dispersion nu"),
}

UPGRADES: dict[int, dict[str, Any]] = {}
