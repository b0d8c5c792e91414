"""The families by name, and from statsmodels' objects."""

from typing import Any

from grshrink_bases.errors import GRShrinkError, unknown

from .base import Family
from .beta import Beta
from .binomial import Binomial
from .gamma import Gamma
from .gaussian import Gaussian
from .inverse_gaussian import InverseGaussian
from .negative_binomial import NegativeBinomial
from .poisson import Poisson
from .student import Student
from .tweedie import Tweedie

NAMED: dict[str, Family] = {
    "gaussian": Gaussian(),
    "binomial": Binomial(),
    "quasibinomial": Binomial(quasi=True),
    "poisson": Poisson(),
    "quasipoisson": Poisson(quasi=True),
    "negative_binomial": NegativeBinomial(),
    "gamma": Gamma(),
    "inverse_gaussian": InverseGaussian(),
    "tweedie": Tweedie(),
    "beta": Beta(),
    "student": Student(),
}
_FROM_MGCV = {
    "nb": "negative_binomial",
    "tw": "tweedie",
    "betar": "beta",
    "scat": "student",
    "inverse.gaussian": "inverse_gaussian",
}
_POWER_LINKS = {1: "identity", 0.5: "sqrt", -1: "inverse", -2: "inverse_squared"}
_POWER_FAMILIES = {
    0: Gaussian,
    1: lambda link: Poisson(link=link, quasi=True),
    2: Gamma,
    3: InverseGaussian,
}


def resolve(family: object) -> Family:
    """Turn a name or a statsmodels family into a family, and refuse anything else."""
    if isinstance(family, Family):
        return family
    if isinstance(family, type):
        name = family.__name__
        raise GRShrinkError(f"{name} is a class, not a family: pass {name}().")
    if type(family).__module__.startswith("statsmodels.genmod.families.family"):
        return _from_statsmodels(family)
    if isinstance(family, str) and (name := _FROM_MGCV.get(family, family.lower())) in NAMED:
        return NAMED[name]
    raise GRShrinkError(unknown("family", family, NAMED))


def _from_statsmodels(family: Any) -> Family:
    link, kind = _link_name(family.link), type(family).__name__
    if kind == "NegativeBinomial":
        return NegativeBinomial(link=link, theta=1 / family.alpha)
    if kind == "Tweedie":
        if same := _POWER_FAMILIES.get(family.var_power):
            return same(link=link)  # type: ignore[operator, no-any-return]
        return Tweedie(link=link, power=family.var_power)
    for each in Gaussian, Binomial, Poisson, Gamma, InverseGaussian:
        if each.__name__ == kind:
            return each(link=link)
    raise GRShrinkError(unknown("family", kind, NAMED))


def _link_name(link: Any) -> str:
    """Name a link by its class, not its parents: statsmodels' probit is a subclass of logit."""
    name = type(link).__name__.lower()
    if type(link).__module__.startswith("statsmodels."):
        if name in ("log", "logit", "probit", "cloglog", "loglog", "cauchy"):
            return name.replace("cauchy", "cauchit")
        if getattr(link, "power", None) in _POWER_LINKS:
            return _POWER_LINKS[link.power]
    raise GRShrinkError(
        f"statsmodels' link {type(link).__name__} has no counterpart here. The links are logit, "
        "probit, cloglog, loglog, Cauchy, log, and the powers 1, 1/2, -1 and -2."
    )
