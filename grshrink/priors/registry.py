"""The priors by name."""

from dataclasses import fields

from grshrink_bases.errors import PriorError, unknown

from ..families import NAMED as FAMILIES
from ..families import Family
from .adaptive.prior import Adaptive
from .base import Prior
from .beta import Beta
from .bma import BMA
from .dirichlet import DirichletProcess
from .ridge import Ridge
from .rules import GeneralizedRidge, JamesStein, LeastSquares, OrthogonalBayes, Strawderman

NAMED: dict[str, Prior] = {
    "adaptive": Adaptive(),
    "bgr1": Beta(1, 0.001),
    "bgr2": Beta(2, 0.001),
    "horseshoe": Beta(0.5, 0.5),
    **{rule: GeneralizedRidge(rule) for rule in ("grn", "gri1", "gri", "grp", "grc")},
    "strawderman": Strawderman(),
    "james_stein": JamesStein(),
    "orthogonal_bayes": OrthogonalBayes(),
    "ridge": Ridge(),
    "ols": LeastSquares(),
    "bma": BMA(),
    "dp": DirichletProcess(),
}


def resolve(prior: object) -> Prior:
    """Turn a prior's name into the prior, and refuse anything that is neither."""
    if isinstance(prior, Prior):
        return prior
    if isinstance(prior, type) and issubclass(prior, Prior):
        raise PriorError(f"{prior.__name__} is a class of priors: pass {prior.__name__}(...).")
    if isinstance(prior, str) and prior in NAMED:
        return NAMED[prior]
    if isinstance(prior, Family) or (isinstance(prior, str) and prior.lower() in FAMILIES):
        raise PriorError(
            f"{prior!r} is a family, not a prior. Give it to the model: "
            f"GRShrink.from_formula(formula, data, family={prior!r}).fit()."
        )
    raise PriorError(unknown("prior", prior, NAMED))


def label(prior: Prior) -> str:
    """Describe a prior briefly: by its name if it has one, else by the options that were set.

    >>> label(Beta(1, 0.001)), label(Beta(3, 2))
    ('bgr1', 'Beta(a=3, b=2)')
    """
    for name, named in NAMED.items():
        if prior == named:
            return name
    values = ((field, getattr(prior, field.name)) for field in fields(prior))
    options = [
        f"{field.name}={value!r}"
        for field, value in values
        if value != field.default or (isinstance(prior, Beta) and field.name in "ab")
    ]
    return f"{type(prior).__name__}({', '.join(options)})"
