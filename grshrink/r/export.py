"""A fit as an R object, through rpy2."""

from functools import cache
from typing import Any

from ..results import FitResults
from .answers import CLASS, answer
from .description import describe
from .session import callback, evaluate


def to_r(results: FitResults) -> Any:
    """Copy a fit into R, as a list of class "grshrink".

    R's ``summary``, ``predict``, ``coef``, ``confint``, ``vcov``, ``fitted``, ``residuals`` and
    ``AIC`` work on it as they do on a ``gam``. A fit that has no rows, such as a loaded one, has
    NULL for its fitted values and residuals.

    Returns
    -------
    rpy2.robjects.ListVector
    """
    return evaluate("as_grshrink(fit)", as_grshrink=_constructor(), fit=describe(results))


@cache
def _constructor() -> Any:
    """Register the class's methods, once."""
    code = "source(script, local = TRUE); as_grshrink"
    return evaluate(code, script=CLASS, python=callback(answer))
